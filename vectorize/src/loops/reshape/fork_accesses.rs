//! An access whose address is one of a few affine ones becomes an access to each, under a mask.
//!
//! ```text
//! %p = select %c, %a, %b          %x = load %a + i if %c
//! %v = load %p + i          =>    %y = load %b + i if not %c
//!                                 %v = select %c, %x, %y
//! ```
//!
//! Compilers make the first form out of the second, when both arms of a branch end in a load or a store.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::{Block, Inst, InstKind, Op, Value};

use crate::loops::scalar::{Fork, Forked, ScalarLoop, Way};

/// With more, a gather is as good.
const MAX_WAYS: usize = 4;
/// How many choices, and ends of them, are looked at for one address.
const MAX_STEPS: u32 = 16;

pub fn applies(scalar: &ScalarLoop<'_>) -> bool {
    scalar.loads_and_stores().any(|(_, inst)| find(scalar, inst.operands[0]).is_some())
}

pub fn apply(scalar: ScalarLoop<'_>) -> Option<ScalarLoop<'_>> {
    let forked = |(value, inst): (Value, &Inst)| Some((value, find(&scalar, inst.operands[0])?));
    let forks: FxHashMap<Value, Forked> = scalar.loads_and_stores().filter_map(forked).collect();
    (!forks.is_empty()).then_some(ScalarLoop { forks, ..scalar })
}

/// The ways of a pointer in an innermost loop, if it is not affine itself and each of them is.
fn find(scalar: &ScalarLoop<'_>, pointer: Value) -> Option<Forked> {
    let function = scalar.analyses.function;
    let is_choice = |value: Value| {
        let Some((inst, home)) = function.inst(value).zip(function.block_of(value)) else { return false };
        let is_join = inst.kind == InstKind::Phi && home != scalar.header();
        (is_join || inst.op() == Some(Op::Select)) && scalar.blocks.contains(&home)
    };
    let mut varying = scalar.scev.of(pointer).values();
    varying.retain(|&value| scalar.is_inside(value));
    if varying.is_empty() || !varying.into_iter().all(is_choice) {
        return None;
    }
    let choices = scalar.instructions().filter(|&(value, _)| is_choice(value)).collect_vec();
    let none_made = vec![None; choices.len()];
    let mut explorer = Explorer { scalar, pointer, choices, ways: Vec::new(), steps: MAX_STEPS };
    let choice = explorer.explore(&none_made)?;
    Some(Forked { choice, ways: explorer.ways })
}

struct Explorer<'s, 'a> {
    scalar: &'s ScalarLoop<'a>,
    pointer: Value,
    /// The selects and the phis of the body, in order.
    choices: Vec<(Value, &'a Inst)>,
    ways: Vec<Way>,
    steps: u32,
}

impl Explorer<'_, '_> {
    /// `made` has the operand that each choice is taken to give.
    fn explore(&mut self, made: &[Option<Value>]) -> Option<Fork> {
        self.steps = self.steps.checked_sub(1)?;
        let mut scev = self.scalar.analyses.scev(self.scalar.id);
        for (&(value, _), operand) in self.choices.iter().zip(made) {
            operand.iter().for_each(|&operand| scev.alias(value, operand));
        }
        let expr = scev.of(self.pointer);
        if scev.affine(&expr, &mut Vec::new()).is_some() {
            return self.add_way(Way { expr, base: scev.base_of(self.pointer)? });
        }
        // All that the address depends on dominates the latest of it.
        let values = expr.values();
        let mut open = self.choices.iter().zip(made).filter(|(_, made)| made.is_none()).map(|(choice, _)| *choice);
        let (value, inst) = open.rfind(|(value, _)| values.contains(value))?;
        let block = self.scalar.analyses.function.block_of(value)?;
        match inst.kind {
            InstKind::Phi => self.explore_join(made, block, inst),
            _ => self.explore_select(made, block, inst.operands[0]),
        }
    }

    fn add_way(&mut self, way: Way) -> Option<Fork> {
        let position = self.ways.iter().position(|known| *known == way).unwrap_or(self.ways.len());
        if position == self.ways.len() {
            self.ways.push(way);
        }
        (position < MAX_WAYS).then_some(Fork::Way(position))
    }

    /// All phis of a block go by the same edge.
    fn explore_join(&mut self, made: &[Option<Value>], block: Block, phi: &Inst) -> Option<Fork> {
        let scalar = self.scalar;
        let is_taken = |from: &Block| scalar.analyses.cfg.is_reachable(*from) && scalar.may_take(*from, block);
        let mut arms: Vec<(Block, Fork)> = Vec::new();
        for from in phi.blocks.iter().copied().unique().filter(is_taken) {
            let operand = |value: Value, other: &Inst| {
                let is_twin = other.kind == InstKind::Phi && scalar.analyses.function.block_of(value) == Some(block);
                if is_twin { other.incoming(from) } else { None }
            };
            arms.push((from, self.explore_with(made, &operand)?));
        }
        Some(Fork::Join(block, arms))
    }

    /// All selects on a condition go the same way.
    fn explore_select(&mut self, made: &[Option<Value>], block: Block, condition: Value) -> Option<Fork> {
        let is_twin = |other: &Inst| other.kind != InstKind::Phi && other.operands[0] == condition;
        let mut arm = |side: usize| self.explore_with(made, &|_, other| is_twin(other).then(|| other.operands[side]));
        Some(Fork::Select(block, condition, Box::new([arm(1)?, arm(2)?])))
    }

    /// Goes on with the choices made that `operand` has an answer for.
    fn explore_with(
        &mut self,
        made: &[Option<Value>],
        operand: &dyn Fn(Value, &Inst) -> Option<Value>,
    ) -> Option<Fork> {
        let more = self.choices.iter().zip(made).map(|(&(value, inst), made)| made.or(operand(value, inst)));
        self.explore(&more.collect_vec())
    }
}
