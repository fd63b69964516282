//! Gives every value a type of an [`InstructionSet`], once its vectors are no longer than a register.
//!
//! ```text
//! %wide: <4 x i32> = zext %narrow    =>    %bytes: <16 x i8> = shuffle %narrow, 0, <0 16 16 16 1 16 16 16 ...>
//!                                          %wide:  <4 x i32> = bitcast %bytes
//! ```
//!
//! The value that stands for another is its *carrier*:
//!
//! | A value that the set lacks | Is carried |
//! |---|---|
//! | A short vector or mask | In the lowest lanes of a longer one. The *spare* lanes hold anything |
//! | A 16-bit float, or a vector of pointers | As integers |
//! | An integer of an odd width | In a wider one, with zeros above |
//! | A vector of any other element | As a scalar for each lane |

mod instructions;
mod memory;
mod values;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan_ir::{
    Block, Builder, CastOp, Constant, Effects, Function, Inst, InstKind, Op, ReduceOp, Scalar, Type, Value,
};

use self::values::{Carried, Carriers, Fitter};
use crate::InstructionSet;
use crate::rewrite::{Editor, definitions_first, rebuild};

/// Whether an instruction can be fitted to a set, or has to be expanded first.
pub(crate) fn can_fit(set: &InstructionSet, function: &Function, inst: &Inst, ty: Type) -> bool {
    let Some(&last) = inst.operands.last() else { return set.has_operation(function, inst, ty) };
    let from = function.ty(last).element();
    let are_regular = from.is_regular() && ty.element().is_regular();
    let is_spelled_out_here = match inst.kind {
        InstKind::Op(Op::Cast(CastOp::Bitcast)) => return are_regular || function.ty(last) == ty,
        InstKind::Op(Op::Cast(CastOp::Trunc | CastOp::ZExt | CastOp::SExt)) => are_regular,
        InstKind::Op(Op::Cast(CastOp::PtrToInt | CastOp::IntToPtr)) => from.bits() == ty.element().bits(),
        InstKind::Extract | InstKind::Insert => function.constant_bits(last).is_some(),
        InstKind::Shuffle(_) => true,
        InstKind::Reduce(ReduceOp::Or | ReduceOp::And) => from == Scalar::BOOL,
        _ => false,
    };
    is_spelled_out_here || set.has_operation(function, inst, ty)
}

/// Whether an instruction has to get just the types that it has, since the host gives it its meaning.
pub(crate) fn has_fixed_types(inst: &Inst) -> bool {
    matches!(inst.kind, InstKind::Opaque(_) | InstKind::CallVariant(_) | InstKind::Return)
}

/// Every instruction must be one that [can fit](can_fit). What passes to or from the host's own code must have a type of the set.
pub(crate) fn fit(editor: &mut Editor<'_>, set: &InstructionSet) {
    let is_kept = editor.is_kept;
    let function = &mut *editor.function;
    let blocks = definitions_first(function);
    let mut carriers = Carriers::default();
    let phis = blocks.iter().flat_map(|&block| function.phis(block).map(move |(phi, _)| (block, phi))).collect_vec();
    for &(block, phi) in phis.iter().filter(|&&(_, phi)| !is_kept(phi)) {
        Fitter { ir: &mut Builder::new(function, block), set, carriers: &mut carriers }.open_phi(phi);
    }
    for &block in &blocks {
        rebuild(function, block, |ir, value| {
            Fitter { ir, set, carriers: &mut carriers }.instruction(value, is_kept(value));
            None
        });
    }
    for &(block, phi) in &phis {
        Fitter { ir: &mut Builder::new(function, block), set, carriers: &mut carriers }.close_phi(phi);
    }
    if !carriers.is_empty() {
        remove_unused(function, &blocks, &carriers, is_kept);
        editor.is_changed = true;
    }
}

impl Fitter<'_, '_> {
    /// Makes the phis that carry one, with no edges yet.
    fn open_phi(&mut self, phi: Value) {
        let ty = self.ir.ty(phi);
        if self.set.has_type(ty) {
            return;
        }
        let scalar = self.set.scalar_carrier(ty.element());
        let carried = match self.set.carrier(ty) {
            _ if !ty.is_vector() => Carried::Whole(self.ir.phi(scalar, &[])),
            Some(carrier) => Carried::Whole(self.ir.phi(carrier, &[])),
            None => Carried::Lanes((0..ty.lanes()).map(|_| self.ir.phi(scalar, &[])).collect()),
        };
        self.carriers.replace(phi, carried);
    }

    /// Gives a phi, or those that carry it, their values at the ends of the blocks that lead there.
    fn close_phi(&mut self, phi: Value) {
        let old = self.ir.function.inst(phi).expect("a phi is an instruction").clone();
        let carried = self.carriers.get(phi).cloned().unwrap_or(Carried::Whole(phi));
        let parts = match &carried {
            Carried::Whole(whole) => std::slice::from_ref(whole),
            Carried::Lanes(lanes) => lanes,
        };
        for (lane, &part) in (0..).zip(parts) {
            let mut new = old.clone();
            for (operand, &from) in new.operands.iter_mut().zip(&old.blocks) {
                self.ir.block = from;
                *operand = match carried {
                    Carried::Whole(_) => self.whole_as(*operand, self.ir.ty(part)),
                    Carried::Lanes(_) => self.lane(*operand, lane),
                };
            }
            *self.ir.function.inst_mut(part).expect("a phi is an instruction") = new;
        }
    }
}

/// Removes what has been replaced, and the steps that later ones have looked through.
fn remove_unused(function: &mut Function, blocks: &[Block], carriers: &Carriers, is_kept: &dyn Fn(Value) -> bool) {
    let must_stay = |&(value, inst): &(Value, &Inst)| {
        let has_effect = !(Effects::READS | Effects::NEEDS_GUARD).contains(inst.effects());
        let stays =
            is_kept(value) || has_effect || inst.is_terminator() || has_fixed_types(inst) || inst.kind == InstKind::Phi;
        stays && carriers.get(value).is_none()
    };
    let roots = blocks.iter().flat_map(|&block| function.body(block)).filter(must_stay);
    let mut pending = roots.map(|(value, _)| value).collect_vec();
    let mut used: FxHashSet<Value> = pending.iter().copied().collect();
    while let Some(value) = pending.pop() {
        let Some(inst) = function.inst(value) else { continue };
        for (position, operand) in inst.operands.clone().into_iter().enumerate() {
            if carriers.get(operand).is_some() {
                // Only dead code can use a value before it is replaced.
                let poison = function.constant(function.ty(operand), Constant::Poison);
                function.inst_mut(value).expect("it is an instruction").operands[position] = poison;
            } else if used.insert(operand) {
                pending.push(operand);
            }
        }
    }
    for &block in blocks {
        function.retain_insts(block, |value| used.contains(&value));
    }
}
