//! Builds a function from variables that are assigned many times, and places its phis.

mod live_ins;

use std::ops::{Deref, DerefMut};

use rustc_hash::FxHashMap;

use self::live_ins::{LiveIns, Source};
use crate::analysis::Cfg;
use crate::{Block, Builder, Constant, Function, Inst, InstKind, Type, Value, ValueDef, VerifyError, verify};

/// A variable of the [`VariableBuilder`] that declared it. It means nothing to any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Variable(usize);

/// Why [`VariableBuilder::finish`] has no function to give.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum VariableError {
    /// A variable is read where no path has given it a value.
    #[error("`{name}` is read before it is assigned")]
    #[non_exhaustive]
    Unassigned {
        /// The variable.
        variable: Variable,
        /// Its name.
        name: String,
        /// The block that reads it.
        block: Block,
    },
    /// A variable is assigned a value of another type.
    #[error("`{name}` has type {declared}, and is assigned a value of type {assigned}")]
    #[non_exhaustive]
    WrongType {
        /// The variable.
        variable: Variable,
        /// Its name.
        name: String,
        /// The block that assigns it.
        block: Block,
        /// The type of the variable.
        declared: Type,
        /// The type of the value.
        assigned: Type,
    },
    /// The function does not [`verify`].
    #[error(transparent)]
    Invalid(#[from] VerifyError),
}

/// A [`Builder`] with variables, for a front end that does not want to place phis.
///
/// Fill the blocks in any order, and go back to any of them. Nothing has to be sealed: [`finish`](Self::finish) places
/// the phis once all edges are known. Split or merge blocks only after that.
///
/// ```
/// use vplan_ir::interpret::{Interpreter, Memory};
/// use vplan_ir::{BinaryOp, Function, IntPredicate, Scalar, VariableBuilder};
///
/// // power = 1; while (power < limit) power += power; return power;
/// let mut function = Function::new("round_up", &[Scalar::I32.into()], Scalar::I32.into());
/// let limit = function.arguments()[0];
/// let [entry, header, body, exit] = [(); 4].map(|()| function.add_block());
/// let mut ir = VariableBuilder::new(&mut function, entry);
/// let one = ir.int(Scalar::I32, 1);
/// let power = ir.define("power", one);
/// ir.jump(header);
///
/// ir.block = header;
/// let old = ir.get(power);
/// let is_less = ir.op(IntPredicate::Ult, &[old, limit]);
/// ir.branch(is_less, body, exit);
///
/// ir.block = body;
/// let doubled = ir.op(BinaryOp::Add, &[old, old]);
/// ir.set(power, doubled);
/// ir.jump(header);
///
/// ir.block = exit;
/// let result = ir.get(power);
/// ir.ret(Some(result));
/// ir.finish()?;
///
/// assert_eq!(function.phis(header).count(), 1);
/// assert_eq!(Interpreter::new(&function).run(&mut Memory::default(), &[Some(100)])?, [Some(128)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use = "the function has no phis until `finish` is called"]
pub struct VariableBuilder<'f> {
    builder: Builder<'f>,
    declarations: Vec<Declaration>,
    /// What each block has last assigned to a variable, or else has read from it.
    latest: FxHashMap<(Variable, Block), Value>,
    /// The reads that need a value from before their block, in the order that they were made.
    reads: Vec<Read>,
    /// The first assignment of a wrong type.
    error: Option<VariableError>,
}

#[derive(Debug)]
struct Declaration {
    name: String,
    ty: Type,
}

/// What stands for a variable at the start of a block, until that is known.
#[derive(Clone, Copy, Debug)]
struct Read {
    variable: Variable,
    block: Block,
    /// An empty phi in no block.
    placeholder: Value,
}

impl<'f> VariableBuilder<'f> {
    /// A builder that adds to `block`.
    pub fn new(function: &'f mut Function, block: Block) -> Self {
        let builder = Builder::new(function, block);
        Self { builder, declarations: Vec::new(), latest: FxHashMap::default(), reads: Vec::new(), error: None }
    }

    /// A new variable, which has no value yet. Its phis and errors get the name, which need not be unique.
    pub fn declare(&mut self, name: &str, ty: impl Into<Type>) -> Variable {
        self.declarations.push(Declaration { name: name.into(), ty: ty.into() });
        Variable(self.declarations.len() - 1)
    }

    /// Declares a variable with the type of `value`, and assigns that to it.
    pub fn define(&mut self, name: &str, value: Value) -> Variable {
        let variable = self.declare(name, self.builder.ty(value));
        self.set(variable, value);
        variable
    }

    /// Assigns a variable, after all that the current block has so far.
    pub fn set(&mut self, variable: Variable, value: Value) {
        let block = self.builder.block;
        let declaration = &self.declarations[variable.0];
        let declared = declaration.ty;
        let assigned = self.builder.ty(value);
        if assigned != declared && self.error.is_none() {
            let name = declaration.name.clone();
            self.error = Some(VariableError::WrongType { variable, name, block, declared, assigned });
        }
        self.latest.insert((variable, block), value);
    }

    /// The value of a variable, after all that the current block has so far.
    ///
    /// It is poison on a path that has not assigned the variable, and in a block that cannot be reached. If no path to
    /// the read assigns it, [`finish`](Self::finish) fails.
    pub fn get(&mut self, variable: Variable) -> Value {
        let block = self.builder.block;
        *self.latest.entry((variable, block)).or_insert_with(|| {
            let placeholder = empty_phi(self.builder.function, self.declarations[variable.0].ty);
            self.reads.push(Read { variable, block, placeholder });
            placeholder
        })
    }

    /// Places the phis, and [verifies](verify) the function. After an error, the function must not be used.
    ///
    /// A phi goes only where a variable is still to be read, and where edges bring different values. So most values
    /// that [`get`](Self::get) gave are now replaced. The result says by what, for a host that has kept some.
    pub fn finish(self) -> Result<Replacements, VariableError> {
        let Self { builder: Builder { function, .. }, declarations, latest, reads, error } = self;
        if let Some(error) = error {
            return Err(error);
        }
        let cfg = Cfg::new(function);
        let live_ins = LiveIns::new(&cfg, &latest, &reads);
        let is_unassigned = |read: &&Read| cfg.is_reachable(read.block) && live_ins.source_of(read) == Source::Nothing;
        if let Some(&Read { variable, block, .. }) = reads.iter().find(is_unassigned) {
            let name = declarations[variable.0].name.clone();
            return Err(VariableError::Unassigned { variable, name, block });
        }

        let mut phis = Phis { function, declarations: &declarations, values: FxHashMap::default() };
        // A read that needs a phi becomes that phi, and so keeps its id.
        phis.values.extend(reads.iter().map(|read| ((read.variable, read.block), read.placeholder)));
        phis.place(&cfg, &live_ins);
        let found = reads.iter().map(|read| (read.placeholder, phis.value(read.variable, live_ins.source_of(read))));
        let replacements = Replacements(found.filter(|(old, new)| old != new).collect());
        replacements.apply(function);
        // The order of removal decides the ids of later values, so it is not that of the map.
        for read in reads.iter().filter(|read| replacements.0.contains_key(&read.placeholder)) {
            function.remove_value(read.placeholder);
        }
        verify(function)?;
        Ok(replacements)
    }
}

impl<'f> Deref for VariableBuilder<'f> {
    type Target = Builder<'f>;

    fn deref(&self) -> &Builder<'f> {
        &self.builder
    }
}

impl<'f> DerefMut for VariableBuilder<'f> {
    fn deref_mut(&mut self) -> &mut Builder<'f> {
        &mut self.builder
    }
}

/// What became of the values that [`VariableBuilder::get`] gave.
#[derive(Clone, Debug)]
pub struct Replacements(FxHashMap<Value, Value>);

impl Replacements {
    /// The value that stands in the place of this one, which is itself if it was not replaced.
    pub fn resolve(&self, value: Value) -> Value {
        self.0.get(&value).copied().unwrap_or(value)
    }

    fn apply(&self, function: &mut Function) {
        let users: Vec<Value> = function.blocks().flat_map(|block| function.insts(block)).copied().collect();
        for user in users {
            for operand in function.inst_mut(user).into_iter().flat_map(|inst| &mut inst.operands) {
                *operand = self.resolve(*operand);
            }
        }
    }
}

/// Makes the phis that [`LiveIns`] has found to be needed.
struct Phis<'a> {
    function: &'a mut Function,
    declarations: &'a [Declaration],
    values: FxHashMap<(Variable, Block), Value>,
}

impl Phis<'_> {
    fn place(&mut self, cfg: &Cfg, live_ins: &LiveIns) {
        let mut of_block: FxHashMap<Block, Vec<Value>> = FxHashMap::default();
        for (variable, block, sources) in live_ins.phis() {
            let phi = self.value(variable, Source::Phi(variable, block));
            let mut inst = Inst::new(InstKind::Phi, &[]).with_blocks(cfg.predecessors(block));
            inst.operands = sources.map(|source| self.value(variable, source)).collect();
            let Declaration { name, ty } = &self.declarations[variable.0];
            self.function.redefine(phi, ValueDef::Inst(inst), *ty);
            if self.function.value_name(phi).is_none() && !name.is_empty() {
                self.function.set_value_name(phi, name);
            }
            of_block.entry(block).or_default().push(phi);
        }
        for (block, mut insts) in of_block {
            insts.extend(self.function.insts(block));
            self.function.replace_insts(block, insts);
        }
    }

    /// The value that a variable gets from a source.
    fn value(&mut self, variable: Variable, source: Source) -> Value {
        let ty = self.declarations[variable.0].ty;
        match source {
            Source::Nothing => self.function.constant(ty, Constant::Poison),
            Source::Value(value) => value,
            Source::Phi(owner, block) => {
                *self.values.entry((owner, block)).or_insert_with(|| empty_phi(self.function, ty))
            }
        }
    }
}

fn empty_phi(function: &mut Function, ty: Type) -> Value {
    function.add_value(ValueDef::Inst(Inst::new(InstKind::Phi, &[])), ty)
}
