//! Gives a plan its width, or another one.
//!
//! ```text
//! loop (VF 8, UF 2, rounds <= 4) {            loop (VF 4, UF 1, rounds <= 20) {
//!   %x: <8x2 i32> = widen-load %p      =>       %x: <4x1 i32> = widen-load %p
//!   %next: i64 = add %index, 16                 %next: i64 = add %index, 4
//! ```
//!
//! A recipe means the same for any number of lanes. So the types, the step and the limits on rounds are all that has to
//! change, unless a transform has built the width into constants. Such a transform says so, by [`Form::Fixed`].

use itertools::Itertools;
use vplan_ir::{BinaryOp, Flags, Op, Scalar};
use vplan_recipes::{Callee, Opcode, Recipe, ValueId, Width};

use crate::{Coverage, Def, Form, LoopShape, Plan, RecipeId, Region, RegionKind, Stage, Symbol};

/// Why a plan cannot have a width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WidthError {
    /// The VF or the UF is 0, or their product overflows.
    #[error("that is no number of lanes")]
    Lanes,
    /// The plan has not got to [`Form::Open`] yet.
    #[error("the plan is still scalar")]
    Scalar,
    /// The plan is in [`Form::Fixed`], lists its lanes one by one, or is a chain of stages.
    #[error("the plan's recipes hold only for the width that it has; give the new width to a clone of the template")]
    Fixed,
    /// An iteration depends on an earlier one that would be in the same round. Holds the most lanes that are legal.
    #[error("the loop's dependences allow at most {0} lanes")]
    TooWide(u32),
    /// A recipe has no form for this VF, as a call has none without a vector variant. Another UF may do.
    #[error("a recipe has no form for that VF")]
    Vf,
}

/// The addition that takes the number of a round's first iteration to that of the next round.
#[derive(Clone, Copy)]
pub(crate) struct Increment {
    id: RecipeId,
    index: ValueId,
    pub step: ValueId,
    next: ValueId,
}

impl Plan {
    /// Does what [`Self::try_set_width`] does. If that is refused, the recipes stay as they are, and
    /// [`verify`](Self::verify) gives the error until the plan gets a width that it can have.
    pub fn set_width(&mut self, width: Width) {
        self.specialization.refusal = self.try_set_width(width).err();
    }

    /// Makes the plan run at this width, whether or not it has had one: its types, its step and its limits on rounds all
    /// follow. On an error, nothing changes.
    pub fn try_set_width(&mut self, width: Width) -> Result<(), WidthError> {
        self.resize(width, false)
    }

    /// The same with scalable vectors, each of which has `vscale` times the VF. A limit on rounds then holds for any `vscale`. One on
    /// [lanes](Self::limit_lanes) is tested for a `vscale` of 1, and must be checked for the machine's own before the plan runs.
    ///
    /// The plan can be lowered only if it [has a scalable form](Self::check_scalable_form).
    pub fn try_set_scalable_width(&mut self, width: Width) -> Result<(), WidthError> {
        self.resize(width, true)
    }

    fn resize(&mut self, width: Width, is_scalable: bool) -> Result<(), WidthError> {
        let main = self.main_loop();
        let was_scalable = main.is_some_and(|region| self.is_scalable(region));
        let old = main.and_then(|region| self.loop_shape(region)).map(|shape| shape.width);
        let old = old.filter(|_| was_scalable == is_scalable);
        let is_settled = old == Some(width) && matches!(self.form(), Form::Sized | Form::Fixed);
        if !is_settled {
            if is_scalable && width.vf == 1 {
                return Err(WidthError::Vf);
            }
            self.check_width(old, width)?;
            self.change_types(old, width, is_scalable);
        }
        // Such a stage steps by the length of each round.
        if self.coverage() != Some(Coverage::Variable) {
            self.change_step(width, is_scalable);
        }
        self.vfs = vec![width.vf];
        self.ufs = vec![width.uf];
        self.specialization.width = Some(width);
        self.specialization.refusal = None;
        Ok(())
    }

    fn check_width(&self, old: Option<Width>, new: Width) -> Result<(), WidthError> {
        let lanes = new.vf.checked_mul(new.uf).filter(|&lanes| lanes > 0).ok_or(WidthError::Lanes)?;
        match self.form() {
            Form::Scalar | Form::Predicated | Form::Widened if lanes > 1 => return Err(WidthError::Scalar),
            Form::Fixed => return Err(WidthError::Fixed),
            _ => {}
        }
        if lanes > self.specialization.most_lanes {
            return Err(WidthError::TooWide(self.specialization.most_lanes));
        }
        if !new.vf.is_multiple_of(self.specialization.vf_multiple) {
            return Err(WidthError::Vf);
        }
        let keeps_vf = old.is_some_and(|old| old.vf == new.vf);
        for (id, node) in self.recipes.iter() {
            match &node.recipe {
                Recipe::Instruction { opcode: Opcode::Lanes | Opcode::UnpackBits { .. }, .. } => {
                    return Err(WidthError::Fixed);
                }
                Recipe::CanonicalIvPhi { .. } if !self.can_change_step(id) => return Err(WidthError::Fixed),
                // A target has these for some VFs only.
                Recipe::Instruction { opcode: Opcode::GroupSum(_), .. } if !keeps_vf => return Err(WidthError::Vf),
                Recipe::Interleave { .. } if new.vf == 1 => return Err(WidthError::Vf),
                Recipe::WidenCall { callee: Callee::Library(function), .. }
                    if function.variant_for(new.vf).is_none() =>
                {
                    return Err(WidthError::Vf);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The increment of a canonical induction, if it is a plain addition.
    pub(crate) fn increment(&self, phi: RecipeId) -> Option<Increment> {
        let Recipe::CanonicalIvPhi { next, result: index, .. } = self[phi] else { return None };
        let (Op::Binary(BinaryOp::Add), _, &[left, right]) = self.op_of(next)? else { return None };
        let step = [(left, right), (right, left)].into_iter().find(|&(own, _)| own == index)?.1;
        Some(Increment { id: self.definer(next)?, index, step, next })
    }

    fn can_change_step(&self, phi: RecipeId) -> bool {
        let Some(Increment { index, step, next, .. }) = self.increment(phi) else { return false };
        if self.def(step) == Def::Symbol(Symbol::Step) {
            return true;
        }
        // Around the loops of a chain, the step is in the guards too.
        let is_stage = Stage::of(self).is_some_and(|stage| stage.index == index);
        let is_plain = self.constant_bits(step).or(self.multiple_of_vscale(step)).is_some();
        is_stage && is_plain && self.users(next).iter().all(|&user| self.starts_round(user))
    }

    /// The constant that a value is `vscale` times.
    pub(crate) fn multiple_of_vscale(&self, value: ValueId) -> Option<u64> {
        let (Op::Binary(BinaryOp::Mul), _, &[vscale, factor]) = self.op_of(value)? else { return None };
        self.constant_bits(factor).filter(|_| self.def(vscale) == Def::Symbol(Symbol::VScale))
    }

    /// Whether a recipe only serves to start the next round. Any other that reads `index + 16` may mean just that number.
    fn starts_round(&self, id: RecipeId) -> bool {
        let is_control = |id: RecipeId| {
            let recipe = &self[id];
            recipe.is_header_phi() || recipe.as_instruction().is_some() && recipe.is_terminator()
        };
        let is_test = matches!(self[id].as_op(), Some((Op::ICmp(_), ..)))
            || matches!(self[id].as_instruction(), Some((Opcode::ActiveLaneMask(_), _)));
        is_control(id) || (is_test && self.users(self[id].results()[0]).iter().all(|&user| is_control(user)))
    }

    fn change_types(&mut self, old: Option<Width>, new: Width, is_scalable: bool) {
        // A sum of groups has a VF of its own, which stays with that of the loop.
        let keeps_vf = old.is_some_and(|old| old.vf == new.vf);
        let changed = |own: Width| if keeps_vf { Width { vf: own.vf, uf: new.uf } } else { new };
        self.values.values_mut().for_each(|value| value.ty.width = value.ty.width.map(changed));
        for block in self.blocks.keys().collect_vec() {
            let was_scalable = std::mem::replace(&mut self.blocks[block].is_scalable, is_scalable);
            let Some(region) = self.region(block) else { continue };
            let counts_iterations = self.phis(region.entry).any(|id| matches!(self[id], Recipe::CanonicalIvPhi { .. }));
            let kind = match region.kind {
                RegionKind::Loop(shape) => {
                    let max_rounds = match counts_iterations {
                        // Nothing here tells how many iterations the old rounds held.
                        true if was_scalable => None,
                        true => outer_rounds(shape, new),
                        false if is_scalable && shape.stagger > 0 => None,
                        false => inner_rounds(shape, new),
                    };
                    RegionKind::Loop(LoopShape { width: new, max_rounds, ..shape })
                }
                RegionKind::Replicator(lanes) => RegionKind::Replicator(lanes.map(changed)),
            };
            self.blocks[block].region = Some(Region { kind, ..region });
        }
    }

    /// The iterations in a round, from the start of the plan on.
    fn step_of(&mut self, width: Width, is_scalable: bool) -> ValueId {
        let lanes = self.int(Scalar::I64, width.lanes().into());
        if !is_scalable {
            return lanes;
        }
        let vscale = self.symbol(Symbol::VScale, Scalar::I64);
        let start = self.start_of(self.preheader());
        self.at(start).op_with(BinaryOp::Mul, Flags::NUW, &[vscale, lanes])
    }

    fn change_step(&mut self, width: Width, is_scalable: bool) {
        let symbol = self.symbol(Symbol::Step, Scalar::I64);
        let lanes = self.step_of(width, is_scalable);
        for Increment { id, step, .. } in self.recipes.keys().filter_map(|id| self.increment(id)).collect_vec() {
            self.edit(id, |add| add.map_operands(&mut |operand| if operand == step { lanes } else { operand }));
        }
        if matches!(self.form(), Form::Open | Form::Sized) {
            // Anywhere else, the number cannot be told from other constants, and may be folded into them.
            self.set_form(if self.users(symbol).is_empty() { Form::Sized } else { Form::Fixed });
        }
        self.replace_uses(symbol, lanes);
    }
}

/// The limit of a stage's loop. It covers the iterations that the old rounds held, and those too few for one more.
fn outer_rounds(old: LoopShape, new: Width) -> Option<u64> {
    let lanes = u64::from(old.width.lanes());
    if old.width.lanes() == new.lanes() {
        return old.max_rounds;
    }
    let iterations = old.max_rounds?.checked_mul(lanes)?.checked_add(lanes - 1)?;
    Some(iterations.div_ceil(new.lanes().into()))
}

/// The limit of an inner loop, which grows only if lanes join it one by one.
fn inner_rounds(old: LoopShape, new: Width) -> Option<u64> {
    let added_lanes = new.lanes().saturating_sub(old.width.lanes());
    old.max_rounds?.checked_add(u64::from(old.stagger) * u64::from(added_lanes))
}
