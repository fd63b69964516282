//! What the IR does not hold about a function, kept as ranges of the module's text for the writer.

use std::mem::{Discriminant, discriminant};
use std::ops::Range;

use rustc_hash::FxHashMap;
use slotmap::SecondaryMap;
use smallvec::SmallVec;
use vplan_ir::{Block, Function, InstKind, Location, LoopHints, Op, Type, Value};

use crate::lexer::Span;
use crate::types::Ty;

/// A function of a [`Module`](crate::Module), in vplan's IR.
#[derive(Debug)]
#[non_exhaustive]
pub struct ReadFunction {
    /// The function, for passes to change.
    pub function: Function,
    /// What writing it back needs. It is a field of its own so that it can be lent to
    /// [`Module::write_function_as`](crate::Module::write_function_as) while a pass holds `function`.
    pub source: FunctionSource,
}

/// The parts of a function's text that the IR does not model. It serves only the module that it was read from.
#[derive(Debug, Default)]
pub struct FunctionSource {
    pub(crate) index: usize,
    /// The opaque types and the source types of address arithmetic, by `HostId`.
    pub(crate) types: Vec<Ty>,
    /// The name of each argument, and its place in the header.
    pub(crate) arguments: Vec<(Name, Span)>,
    pub(crate) labels: SecondaryMap<Block, Name>,
    pub(crate) insts: SecondaryMap<Value, InstSource>,
    pub(crate) calls: FxHashMap<Value, CallSource>,
    /// What each `alloca` was read as, and all that follows its opcode.
    pub(crate) allocas: FxHashMap<Value, (InstKind, Span)>,
    /// The opaque instructions, by `HostId`. The `HostId` of an opaque constant is its offset in the text.
    pub(crate) templates: Vec<Template>,
    pub(crate) holes: Vec<Hole>,
    /// The text of each global, and of each offset from one.
    pub(crate) addresses: FxHashMap<Value, Span>,
    /// Where metadata names a value, in the order of the text. Such a use does not keep the value alive.
    pub(crate) weak_uses: Vec<(Span, Value, Type)>,
    /// The `!llvm.loop` node of each branch, and what was read from it.
    pub(crate) loops: FxHashMap<Value, (u32, LoopHints)>,
}

impl FunctionSource {
    /// The source of an instruction that was read, and is still what it was.
    pub(crate) fn of_inst(&self, function: &Function, value: Value) -> Option<&InstSource> {
        let source = self.insts.get(value)?;
        (source.shape == Shape::of(&function.inst(value)?.kind, function.ty(value))).then_some(source)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Name {
    Number(u32),
    /// Without the `%` or the `:`.
    Text(Span),
}

/// Tells whether a pass has turned an instruction into another, which the rest of its text would not fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape(Discriminant<InstKind>, Option<Op>, Type);

impl Shape {
    pub fn of(kind: &InstKind, ty: Type) -> Self {
        Self(discriminant(kind), if let InstKind::Op(op) = kind { Some(*op) } else { None }, ty)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct InstSource {
    pub offset: u32,
    pub name: Option<Name>,
    pub shape: Shape,
    pub ends_block: bool,
    /// The debug records before it.
    pub records: Span,
    /// Each `, !kind !1`.
    pub attachments: Span,
}

/// The trimmings of a call to an intrinsic that the IR models.
#[derive(Clone, Debug, Default)]
pub(crate) struct CallSource {
    /// `tail` or `notail`
    pub tail: Span,
    pub result_attributes: Span,
    /// One for each argument, except for the alignment of a masked access.
    pub argument_attributes: SmallVec<[Span; 4]>,
    pub attributes: Span,
    /// Shows whether the operands have changed places since.
    pub first_operand: Option<Value>,
}

/// The text of an opaque instruction, from its opcode up to its attachments.
#[derive(Clone, Debug)]
pub(crate) struct Template {
    pub span: Span,
    pub holes: Range<usize>,
    pub location: Option<Location>,
}

/// Where the next operand or the next successor stands in a template.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Hole {
    Operand(Span),
    Successor(Span),
}
