//! Unrolls an inner loop in which each lane walks along a row of its own, so that the elements of some turns make a record.
//! Such records are then [accessed together](super::interleave), and transposed in registers.
//!
//! ```text
//! loop { out[x][y] = in[y][x] }    =>    loop { out[x][y] = in[y][x]; ...; out[x][y + 3] = in[y + 3][x] }
//!                                        loop { out[x][y] = in[y][x] }    for the rounds that are left
//! ```

use itertools::Itertools;
use vplan_ir::analysis::{Atom, Expr};
use vplan_ir::target::Target;
use vplan_ir::{BinaryOp, IntPredicate, Op, Scalar};
use vplan_recipes::{Address, Group, Memory, Opcode, Pattern, Recipe, ValueId};

use super::interleave::MAX_SCATTERED_BYTES;
use super::mask_inner_loops::{is_outside, live_outs};
use crate::clone::Copied;
use crate::cost::Pricer;
use crate::{BlockId, Place, Plan, RecipeId, Stage};

const MAX_TURNS: u64 = 8;
/// The most recipes of the unrolled loop.
const MAX_RECIPES: usize = 160;

/// Unrolls those inner loops of a widened stage whose records the target accesses faster than their fields.
pub fn unroll_rows(plan: &mut Plan, stage: Stage, target: &Target) {
    for region in stage.inner_loops(plan) {
        let Some(counted) = Counted::of(plan, region) else { continue };
        if let Some(turns) = counted.best_turns(&Pricer::new(plan, target), stage) {
            counted.unroll(plan, turns);
        }
    }
}

/// A loop of one block, which counts up by one, alike in all lanes.
struct Counted {
    region: BlockId,
    body: BlockId,
    before: BlockId,
    after: BlockId,
    /// The counter in the first round, and after the last.
    range: [ValueId; 2],
    /// The counter at the end of a round.
    next: ValueId,
}

impl Counted {
    fn of(plan: &Plan, region: BlockId) -> Option<Self> {
        let body = plan.region(region).filter(|it| it.entry == it.exiting)?.entry;
        let (&[before], &[after]) = (plan.predecessors(region), plan.successors(region)) else { return None };
        let is_done = *plan[plan.terminator(body)?].operands().first()?;
        let (Op::ICmp(IntPredicate::Eq), _, &[next, end]) = plan.op_of(is_done)? else { return None };
        let (Op::Binary(BinaryOp::Add), _, &[counter, step]) = plan.op_of(next)? else { return None };
        let phi = plan.definer(counter).filter(|&id| plan[id].is_phi() && plan.block_of(id) == body)?;
        let &[start, carried] = plan[phi].operands().as_slice() else { return None };
        let is_counter = carried == next && plan.constant_bits(step) == Some(1) && plan.element(next) == Scalar::I64;
        let is_fixed = plan.is_uniform(is_done) && plan.definer(end).is_none_or(|id| is_outside(plan, id, region));
        let is_alone = plan.successors(before).len() == 1;
        let is_plain = plan.region(before).is_none()
            && plan.loop_shape(region)?.stagger == 0
            && plan.phis(body).chain(plan.phis(after)).all(|id| matches!(plan[id], Recipe::WidenPhi { .. }));
        (is_counter && is_fixed && is_alone && is_plain).then_some(Self {
            region,
            body,
            before,
            after,
            range: [start, end],
            next,
        })
    }

    /// The fields of the longest record that pays.
    fn best_turns(&self, pricer: &Pricer<'_>, stage: Stage) -> Option<u32> {
        let plan = pricer.plan;
        let most_rounds = plan.loop_shape(self.region)?.max_rounds.unwrap_or(u64::MAX);
        let room = (MAX_RECIPES / plan.recipes(self.body).count()) as u64;
        let fields = |id: RecipeId| {
            let (Recipe::WidenLoad { memory, pattern: Pattern::Scattered, .. }
            | Recipe::WidenStore { memory, pattern: Pattern::Scattered, .. }) = &plan[id]
            else {
                return None;
            };
            let bytes = memory.element.bytes();
            let step = in_turn(memory, 1).affine()?.start.distance_from(&memory.affine()?.start)?;
            let most = (MAX_SCATTERED_BYTES / bytes).min(MAX_TURNS).min(most_rounds).min(room);
            if plan[id].mask().is_some() || step.unsigned_abs() != bytes || most < 2 {
                return None;
            }
            let fields = 1 << most.ilog2();
            let mut group = Group::new(fields, (0..fields).map(|field| (field, memory.clone())).collect(), false);
            group.is_scattered = true;
            let together = pricer.group(&group, plan[id].writes(), None, stage.width);
            (together.weight() < (pricer.cheapest_access(id) * fields).weight()).then_some(fields)
        };
        plan.recipes(self.body).filter_map(fields).max()
    }

    /// Puts the unrolled loop in front. Either loop is skipped if no round is left for it.
    fn unroll(&self, plan: &mut Plan, turns: u32) {
        let results = live_outs(plan, self.region);
        let phis = plan.phis(self.body).collect_vec();
        let [start, end] = self.range;
        let mut builder = plan.at_end(self.before);
        let count = builder.op(BinaryOp::Sub, &[end, start]);
        let multiples = builder.count(-i64::from(turns));
        let whole = builder.op(BinaryOp::And, &[count, multiples]);
        let stop = builder.op(BinaryOp::Add, &[start, whole]);
        let (unrolled, last_turn) = self.unrolled(plan, turns, stop);
        let of_last_turn = |value: ValueId| last_turn.value(value).unwrap_or(value);

        plan.disconnect(self.before);
        self.make_last_way_in(plan);
        plan.disconnect(self.region);
        let between = run_unless_equal(plan, self.before, unrolled, [start, stop]);
        for phi in phis {
            let &[first, next] = plan[phi].operands().as_slice() else { continue };
            let reached = join(plan, between, [first, of_last_turn(next)], plan[phi].results()[0]);
            plan.replace(
                phi,
                Recipe::WidenPhi { incoming: [reached, next][..].into(), result: plan[phi].results()[0] },
            );
        }
        let done = run_unless_equal(plan, between, self.region, [stop, end]);
        plan.connect(done, self.after);
        for result in results {
            let nothing = plan.poison(plan.element(result));
            let so_far = join(plan, between, [nothing, of_last_turn(result)], result);
            let last = join(plan, done, [so_far, result], result);
            let is_later =
                |plan: &Plan, user: RecipeId| is_outside(plan, user, self.region) && plan.block_of(user) != done;
            plan.replace_uses_if(result, last, is_later);
        }
        let rest = plan.constant_bits(count).map_or(turns - 1, |count| count as u32 % turns);
        plan.set_max_rounds(self.region, Some(rest.max(1).into()));
    }

    /// Moves the loop's inputs of the phis after it to the end, where those of a new edge belong.
    fn make_last_way_in(&self, plan: &mut Plan) {
        let position = plan.predecessors(self.after).iter().position(|&from| from == self.region);
        for (phi, position) in plan.phis(self.after).cartesian_product(position).collect_vec() {
            let mut incoming = plan[phi].operands();
            incoming[position..].rotate_left(1);
            plan.replace(phi, Recipe::WidenPhi { incoming: incoming[..].into(), result: plan[phi].results()[0] });
        }
    }

    /// A loop whose body is that many copies of this one's, and which ends at `stop`; and the last of the copies.
    fn unrolled(&self, plan: &mut Plan, turns: u32, stop: ValueId) -> (BlockId, Turn) {
        let parent = plan.parent(self.region);
        let first = plan.clone_region(self.region, parent);
        let [region, body] = [self.region, self.body].map(|old| first.block(old).expect("all of the region is copied"));
        let phis = plan.phis(self.body).map(|id| (plan[id].results()[0], plan[id].operands()[1])).collect_vec();
        let own_phis = plan.phis(body).collect_vec();
        plan.terminator(body).into_iter().for_each(|branch| plan.remove(branch));
        let mut latest = Turn { copied: first, inputs: Vec::new() };
        for turn in 1..turns {
            let inputs = phis.iter().map(|&(phi, next)| (phi, latest.value(next).unwrap_or(next))).collect();
            latest = self.add_turn(plan, body, turn, inputs);
        }
        for (id, &(_, next)) in own_phis.into_iter().zip_eq(&phis) {
            let incoming = [plan[id].operands()[0], latest.value(next).unwrap_or(next)][..].into();
            plan.replace(id, Recipe::WidenPhi { incoming, result: plan[id].results()[0] });
        }
        let counter = latest.value(self.next).expect("the counter is copied");
        let mut builder = plan.at_end(body);
        let is_done = builder.op(IntPredicate::Eq, &[counter, stop]);
        builder.branch(Opcode::BranchOnCond, &[is_done]);
        plan.set_turns(region, turns as u8);
        count_first(plan, body);
        (region, latest)
    }

    /// Appends a copy of the body to `block`. It reads the `inputs` in the place of its phis.
    fn add_turn(&self, plan: &mut Plan, block: BlockId, turn: u32, inputs: Vec<(ValueId, ValueId)>) -> Turn {
        let copied = plan.clone_region(self.region, plan.parent(self.region));
        let [region, body] =
            [self.region, self.body].map(|old| copied.block(old).expect("all of the region is copied"));
        for &(phi, input) in &inputs {
            plan.replace_uses(copied.value(phi).expect("each phi is copied"), input);
        }
        for id in plan.recipes(body).collect_vec() {
            if plan[id].is_phi() || plan[id].is_terminator() {
                plan.remove(id);
                continue;
            }
            plan.move_to(id, Place::End(block));
            plan.edit(id, |recipe| recipe.memory_mut().into_iter().for_each(|memory| *memory = in_turn(memory, turn)));
        }
        [body, region].into_iter().for_each(|block| plan.remove_block(block));
        Turn { copied, inputs }
    }
}

/// One copy of the body.
struct Turn {
    copied: Copied,
    /// Each phi of the body, with what it is in this turn. The first turn has phis of its own.
    inputs: Vec<(ValueId, ValueId)>,
}

impl Turn {
    fn value(&self, old: ValueId) -> Option<ValueId> {
        self.inputs.iter().find(|&&(phi, _)| phi == old).map(|&(_, input)| input).or(self.copied.value(old))
    }
}

/// The same access, so many turns of its inner loop later.
fn in_turn(memory: &Memory, turn: u32) -> Memory {
    let mut later = memory.clone();
    if let (Address::Affine(affine), Some(inner)) = (&mut later.address, memory.inner_loop) {
        let counter = Atom::Iteration(inner);
        let moved = Expr::atom(64, counter.clone()).plus(turn.into());
        affine.start = affine.start.substituted(&mut |atom| (*atom == counter).then(|| moved.clone()));
    }
    later
}

/// Leads from `from` through a loop, or around it if two counters are equal. Gives the block where both ways meet.
fn run_unless_equal(plan: &mut Plan, from: BlockId, region: BlockId, counters: [ValueId; 2]) -> BlockId {
    let parent = plan.parent(region);
    let [enter, leave, meet] = ["rounds", "rounds-done", "after-rounds"].map(|name| plan.add_block(name, parent));
    let mut builder = plan.at_end(from);
    let has_rounds = builder.op(IntPredicate::Ne, &counters);
    builder.branch(Opcode::BranchOnCond, &[has_rounds]);
    for (from, to) in [(from, enter), (from, meet), (enter, region), (region, leave), (leave, meet)] {
        plan.connect(from, to);
    }
    meet
}

/// A phi of the values from around a loop and from within it, with the type of `like`.
fn join(plan: &mut Plan, block: BlockId, incoming: [ValueId; 2], like: ValueId) -> ValueId {
    let ty = plan.ty(like);
    let place = plan.after_phis(block);
    plan.at(place).define(ty, |result| Recipe::WidenPhi { incoming: incoming[..].into(), result })
}

/// Moves the counters and addresses of all turns to the front, since a record is loaded where its first field was.
fn count_first(plan: &mut Plan, body: BlockId) {
    let mut others: Vec<RecipeId> = Vec::new();
    for id in plan.recipes(body).filter(|&id| !plan[id].is_phi()).collect_vec() {
        let is_ready = plan[id].operands().iter().all(|&it| plan.definer(it).is_none_or(|it| !others.contains(&it)));
        let is_scalar = matches!(plan[id].results(), &[result] if plan.is_uniform(result));
        match others.first() {
            _ if !is_ready || !is_scalar || !plan[id].effects().is_empty() => others.push(id),
            Some(&first) => plan.move_to(id, Place::Before(first)),
            None => {}
        }
    }
}
