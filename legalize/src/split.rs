//! Cuts vectors into pieces that each fit a register.
//!
//! ```text
//! %wide: <8 x i32> = zext %narrow    =>    %low:  <4 x i32> = zext (shuffle %narrow, <0 1 2 3>)
//!                                          %high: <4 x i32> = zext (shuffle %narrow, <4 5 6 7>)
//! ```
//!
//! The pieces of a value fill their registers, all but the last. A mask has no width of its own, so it keeps the pieces of
//! what was compared, and is cut anew for each user.

mod instructions;
mod pieces;
mod shuffles;

use itertools::Itertools;
use vplan_ir::{Block, Builder, CastOp, Function, Inst, InstKind, Op, Scalar, Type};

use self::pieces::{Pieces, fitting_lanes};
use crate::rewrite::{Editor, definitions_first, rebuild};

/// Whether a value fits one register of so many bits.
pub(crate) fn fits(ty: Type, register_bits: u32) -> bool {
    ty.lanes() <= fitting_lanes(ty.element(), register_bits)
}

/// Whether an instruction fits registers of so many bits, as it is or once it is split.
pub(crate) fn will_fit(function: &Function, inst: &Inst, ty: Type, register_bits: u32) -> bool {
    let operand = |index: usize| function.ty(inst.operands[index]);
    let has_constant_index = |index: usize| function.constant_bits(inst.operands[index]).is_some();
    let can_split = match &inst.kind {
        InstKind::Op(Op::Cast(CastOp::Bitcast)) if operand(0).lanes() != ty.lanes() => {
            let is_bits_of_mask = operand(0).element() == Scalar::BOOL && !ty.is_vector() && ty.element().is_int();
            is_bits_of_mask || (operand(0).element().is_regular() && ty.element().is_regular())
        }
        InstKind::Op(_) | InstKind::Gep(_) | InstKind::Phi | InstKind::Fence => true,
        InstKind::Shuffle(_) | InstKind::Reduce(_) | InstKind::GroupSum(_) => true,
        InstKind::Extract => has_constant_index(1),
        InstKind::Insert => has_constant_index(2),
        InstKind::Load(access) | InstKind::MaskedLoad(access) => ty.element().is_regular() && !access.is_packed,
        InstKind::Store(access) | InstKind::MaskedStore(access) => {
            operand(1).element().is_regular() && !access.is_packed
        }
        _ => false,
    };
    let fits = |ty: Type| fits(ty, register_bits);
    can_split || (fits(ty) && (0..inst.operands.len()).map(operand).all(fits))
}

/// Every instruction must be one that [will fit](will_fit).
pub(crate) fn split(editor: &mut Editor<'_>, register_bits: u32) {
    let function = &mut *editor.function;
    let blocks = definitions_first(function);

    let mut pieces = Pieces::new(register_bits);
    for &block in &blocks {
        split_phis(function, block, &mut pieces);
    }
    for &block in &blocks {
        rebuild(function, block, |ir, value| {
            instructions::split(ir, value, &mut pieces);
            None
        });
    }
    for &block in &blocks {
        join_phis(function, block, &mut pieces);
    }
    for &block in &blocks {
        function.retain_insts(block, |value| !pieces.is_replaced(value));
    }
    editor.is_changed |= !pieces.is_empty();
}

/// Makes a phi for each piece, with no edges yet.
fn split_phis(function: &mut Function, block: Block, pieces: &mut Pieces) {
    let wide = function.phis(block).map(|(phi, _)| phi).filter(|&phi| !pieces.fits(function.ty(phi))).collect_vec();
    let mut ir = Builder::new(function, block);
    for phi in wide {
        let ty = ir.ty(phi);
        let parts = pieces.registers(ty).map(|lanes| ir.phi(Type::vector(ty.element(), lanes.len() as u32), &[]));
        pieces.replace(phi, parts.collect());
    }
}

/// Gives each phi, or each of its pieces, its values at the ends of the blocks that lead to it.
fn join_phis(function: &mut Function, block: Block, pieces: &mut Pieces) {
    // The pieces themselves have no edges yet.
    let whole = function.phis(block).filter(|(_, inst)| !inst.blocks.is_empty());
    let phis = whole.map(|(phi, inst)| (phi, inst.clone())).collect_vec();
    for (phi, inst) in phis {
        let mut first = 0;
        for part in pieces.of(phi) {
            let lanes = first..first + function.ty(part).lanes();
            first = lanes.end;
            let edges = inst.operands.iter().zip(&inst.blocks);
            let operands = edges
                .map(|(&value, &from)| pieces.slice(&mut Builder::new(function, from), value, lanes.clone()))
                .collect();
            if let Some(joined) = function.inst_mut(part) {
                joined.operands = operands;
                joined.blocks = inst.blocks.clone();
            }
        }
    }
}
