//! The accesses of a nest, each as a pointer that it starts from and a polynomial of bytes.

use vplan_ir::analysis::{Atom, Expr};
use vplan_ir::{Access, Inst, InstKind, Scalar, Value, ValueDef};

use super::control::Control;
use super::numbers::Numbers;
use super::{Source, is_fill};
use crate::affine::Affine;
use crate::constraints::is_empty;

/// An access, before it has an array.
pub struct Reference {
    pub value: Value,
    pub pointer: Value,
    /// A pointer from before the nest, or the load of a pointer to a row.
    pub base: Value,
    pub offset: Expr,
    /// `None` for a fill, which goes by the other accesses.
    pub element: Option<Scalar>,
    pub access: Access,
    pub writes: bool,
    pub domain: Vec<Affine>,
    /// Whether data decides if it is made.
    pub is_conditional: bool,
}

/// Those that never run are left out.
pub fn find(numbers: &mut Numbers<'_>, control: &Control) -> Option<Vec<Reference>> {
    let Source { function, blocks, .. } = numbers.source;
    let is_access = |inst: &Inst| is_fill(inst) || matches!(inst.kind, InstKind::Load(_) | InstKind::Store(_));
    let mut references: Vec<Reference> = Vec::new();
    for &block in blocks {
        let place = &control.blocks[&block];
        let domain = place.domain();
        for (value, inst) in function.body(block).filter(|(_, inst)| is_access(inst)) {
            let pointer = inst.operands[0];
            let (base, offset) = take_apart(numbers, pointer, &domain)?;
            let (element, access) = match inst.kind {
                InstKind::Load(access) | InstKind::Store(access) => {
                    (Some(function.ty(*inst.operands.get(1).unwrap_or(&value)).element()), access)
                }
                _ => (None, Access::aligned(1)),
            };
            references.push(Reference {
                value,
                pointer,
                base,
                offset,
                element,
                access,
                writes: !matches!(inst.kind, InstKind::Load(_)),
                domain: domain.clone(),
                is_conditional: place.conditions().next().is_some(),
            });
        }
        numbers.settle(&domain)?;
    }
    references.retain(|it| !is_empty(numbers.known(&it.domain)));
    Some(references)
}

/// The base of a pointer, and the bytes from there.
fn take_apart(numbers: &mut Numbers<'_>, pointer: Value, domain: &[Affine]) -> Option<(Value, Expr)> {
    let function = numbers.source.function;
    let outer = |&pointer: &Value| match function.def(pointer) {
        ValueDef::GlobalOffset { base, .. } => Some(*base),
        ValueDef::Inst(Inst { kind: InstKind::Gep(_), operands, .. }) => Some(operands[0]),
        _ => None,
    };
    let address = numbers.scev.of(pointer);
    let is_loaded_pointer = |&value: &Value| {
        let is_load = function.inst(value).is_some_and(|inst| matches!(inst.kind, InstKind::Load(_)));
        is_load && function.ty(value).element() == Scalar::Ptr && numbers.is_inside(value)
    };
    let values = address.values();
    let row = values.iter().copied().find(is_loaded_pointer);
    // A pointer that is too far from its object for scalar evolution to follow is an object of its own.
    let base =
        row.or_else(|| std::iter::successors(numbers.scev.base_of(pointer), outer).find(|it| values.contains(it)))?;
    Some((base, numbers.widened(&(&address - &Expr::atom(64, Atom::Value(base))), domain)?))
}
