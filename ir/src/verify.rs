//! Checks that a function is well formed.
//!
//! - Every block ends in a terminator and has no other. No edge goes to the entry.
//! - An instruction is in one block, once. It names no value or block that has been removed or was never placed.
//! - Phis open their block, and a pad follows them directly. A phi has one entry for each edge into its block, and
//!   the same value for edges from the same block.
//! - Each instruction has the operands, successors and types that its [`InstKind`] lists. Constants fit their types,
//!   alignments are powers of two, and the cases of a switch differ.
//! - A definition dominates its uses. A phi uses a value at the end of the block that it comes from, where the result
//!   of that block's terminator is defined too. Code that cannot be reached may use any value.

mod types;

use std::fmt;

use slotmap::SecondaryMap;

use crate::analysis::Cfg;
use crate::{Block, Function, Inst, InstKind, Type, Value, ValueDef};

/// The first thing that [`verify`] found wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VerifyError {
    /// The instruction at fault, if it is one instruction.
    pub value: Option<Value>,
    /// The block at fault, or the one that holds the instruction.
    pub block: Option<Block>,
    /// What is wrong.
    pub cause: VerifyCause,
}

impl fmt::Display for VerifyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

impl std::error::Error for VerifyError {}

/// A broken invariant. A number is the position of an operand, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum VerifyCause {
    /// The function has no blocks.
    #[error("the function has no blocks")]
    NoBlocks,
    /// A block does not end in a terminator.
    #[error("the block does not end in a terminator")]
    NoTerminator,
    /// A terminator has instructions after it.
    #[error("a terminator is in the middle of its block")]
    EarlyTerminator,
    /// An edge goes to the entry.
    #[error("a branch goes to the entry block")]
    EdgeToEntry,
    /// A block lists something that is no instruction, or that is listed elsewhere too.
    #[error("a block holds a value that is not an instruction of that block alone")]
    Misplaced,
    /// A phi or a pad comes after another kind of instruction.
    #[error("a phi or a pad is not at the start of its block")]
    NotAtStart,
    /// A successor or an incoming block has been removed.
    #[error("the instruction names a block that is not in the function")]
    MissingBlock,
    /// An operand has been removed, or is an instruction in no block.
    #[error("operand {0} is not in the function")]
    MissingOperand(usize),
    /// A phi's entries are not the edges into its block.
    #[error("the phi does not have exactly one entry for each edge into its block")]
    PhiEdges,
    /// A phi has two values for one predecessor.
    #[error("the phi has different values for the same predecessor")]
    PhiConflict,
    /// There are too many or too few operands; holds how many there should be.
    #[error("the instruction needs {0} operands")]
    OperandCount(usize),
    /// There are too many or too few blocks; holds how many there should be.
    #[error("the instruction needs {0} blocks")]
    BlockCount(usize),
    /// An operand has a type that the instruction does not take.
    #[error("operand {0} cannot have type {1} here")]
    OperandType(usize, Type),
    /// The result has a type that the instruction does not give.
    #[error("the result cannot have type {0} here")]
    ResultType(Type),
    /// A constant does not fit its type.
    #[error("operand {0} is a constant that does not fit its type")]
    BadConstant(usize),
    /// A case of a switch is not an integer constant, or repeats another.
    #[error("operand {0} of the switch is not a constant of its own")]
    BadCase(usize),
    /// An alignment is not a power of two.
    #[error("the alignment {0} is not a power of two")]
    BadAlignment(u64),
    /// A shuffle picks a lane that its operands lack.
    #[error("the shuffle picks lane {0}, which its operands do not have")]
    BadLane(u32),
    /// Some path reaches a use without passing the definition.
    #[error("the definition of operand {0} does not dominate this use")]
    NotDominated(usize),
}

/// Checks the invariants that analyses and passes rely on: terminators, phis, types and dominance.
pub fn verify(function: &Function) -> Result<(), VerifyError> {
    if function.entry().is_none() {
        return Err(VerifyError { value: None, block: None, cause: VerifyCause::NoBlocks });
    }
    let positions = check_layout(function)?;
    let mut verifier = Verifier { function, cfg: Cfg::new(function), positions, edges: SecondaryMap::new() };
    for block in function.blocks() {
        for (value, inst) in function.body(block) {
            let at_fault = |cause| VerifyError { value: Some(value), block: Some(block), cause };
            verifier.check_inst(block, value, inst).map_err(at_fault)?;
        }
    }
    Ok(())
}

/// Checks all that [`Cfg`] takes for granted, and gives each instruction's block and position in it.
fn check_layout(function: &Function) -> Result<SecondaryMap<Value, (Block, u32)>, VerifyError> {
    let size = function.blocks().map(|block| function.insts(block).len()).sum();
    let mut positions: SecondaryMap<Value, (Block, u32)> = SecondaryMap::with_capacity(size);
    for block in function.blocks() {
        let insts = function.insts(block);
        let mut at_start = true;
        for (position, &value) in (0..).zip(insts) {
            let exists = function.has_value(value);
            let fail = |cause| Err(VerifyError { value: exists.then_some(value), block: Some(block), cause });
            let is_here = exists && function.block_of(value) == Some(block);
            let is_new = is_here && positions.insert(value, (block, position)).is_none();
            let Some(inst) = is_new.then(|| function.inst(value)).flatten() else {
                return fail(VerifyCause::Misplaced);
            };
            let is_phi = matches!(inst.kind, InstKind::Phi);
            if !at_start && (is_phi || matches!(&inst.kind, InstKind::Opaque(opaque) if opaque.is_pad)) {
                return fail(VerifyCause::NotAtStart);
            }
            at_start &= is_phi;
            if !inst.blocks.iter().all(|&named| function.has_block(named)) {
                return fail(VerifyCause::MissingBlock);
            }
            if inst.is_terminator() && position as usize + 1 < insts.len() {
                return fail(VerifyCause::EarlyTerminator);
            }
            if inst.is_terminator() && inst.blocks.iter().any(|&successor| Some(successor) == function.entry()) {
                return fail(VerifyCause::EdgeToEntry);
            }
        }
        if function.terminator(block).is_none() {
            return Err(VerifyError { value: None, block: Some(block), cause: VerifyCause::NoTerminator });
        }
    }
    Ok(positions)
}

struct Verifier<'f> {
    function: &'f Function,
    cfg: Cfg,
    positions: SecondaryMap<Value, (Block, u32)>,
    /// For the phi at hand: how many edges from each block still lack an entry, and the value of the earlier ones.
    edges: SecondaryMap<Block, (u32, Option<Value>)>,
}

impl Verifier<'_> {
    fn check_inst(&mut self, block: Block, value: Value, inst: &Inst) -> Result<(), VerifyCause> {
        if let Some(index) = inst.operands.iter().position(|&operand| !self.exists(operand)) {
            return Err(VerifyCause::MissingOperand(index));
        }
        types::check(self.function, inst, self.function.ty(value))?;
        let is_phi = matches!(inst.kind, InstKind::Phi);
        if is_phi {
            self.check_edges(block, inst)?;
        }
        let here = self.positions[value];
        for (index, &operand) in inst.operands.iter().enumerate() {
            let Some(&(def_block, def_position)) = self.positions.get(operand) else { continue };
            let (use_block, use_position) = if is_phi { (inst.blocks[index], u32::MAX) } else { here };
            let dominates = if def_block == use_block {
                def_position < use_position || !self.cfg.is_reachable(use_block)
            } else {
                self.cfg.dominates(def_block, use_block)
            };
            if !dominates {
                return Err(VerifyCause::NotDominated(index));
            }
        }
        Ok(())
    }

    fn exists(&self, value: Value) -> bool {
        self.function.has_value(value)
            && match self.function.def(value) {
                ValueDef::Inst(_) => self.positions.contains_key(value),
                ValueDef::GlobalOffset { base, .. } => self.function.has_value(*base),
                ValueDef::Argument(position) => self.function.arguments().get(*position as usize) == Some(&value),
                ValueDef::Constant(_) | ValueDef::Global(_) | ValueDef::Opaque(_) => true,
            }
    }

    fn check_edges(&mut self, block: Block, phi: &Inst) -> Result<(), VerifyCause> {
        let predecessors = self.cfg.predecessors(block);
        if predecessors.len() != phi.blocks.len() {
            return Err(VerifyCause::PhiEdges);
        }
        // Every phi that passed has left all counts at zero.
        for &from in predecessors {
            let open = self.edges.get(from).map_or(0, |&(open, _)| open);
            self.edges.insert(from, (open + 1, None));
        }
        for (&from, &value) in phi.blocks.iter().zip(&phi.operands) {
            let Some((open @ 1.., earlier)) = self.edges.get_mut(from) else { return Err(VerifyCause::PhiEdges) };
            *open -= 1;
            if earlier.replace(value).is_some_and(|earlier| !may_be_same(self.function, earlier, value)) {
                return Err(VerifyCause::PhiConflict);
            }
        }
        Ok(())
    }
}

/// A host may make a value for each mention of a constant expression.
fn may_be_same(function: &Function, a: Value, b: Value) -> bool {
    match (function.def(a), function.def(b)) {
        (ValueDef::Opaque(_), ValueDef::Opaque(_)) => true,
        (ValueDef::Inst(_), _) => a == b,
        (a, b) => a == b,
    }
}
