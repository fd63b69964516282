//! Solves a recurrence `s' = A s + b` over wrapping integers, where the matrix `A` is invariant.
//!
//! ```text
//! %h = serial {t0 = mul s0, 31; t1 = add t0, x1} %s, %x    =>    loop:   %v' = widen add (widen mul %v, 31^8), %x
//!                                                                middle: reduction-result add (widen mul %v', <31^7 ... 1>)
//! ```
//!
//! If only the final state is used, each lane sums its own terms, and the powers of `A` weigh the lanes afterwards. If
//! `b` is invariant too, each lane comes straight from the state at the start of the round.

mod groups;

use itertools::Itertools;
use vplan_ir::target::Target;
use vplan_ir::{BinaryOp, Flags, Op, ReduceOp, Scalar, low_bits};
use vplan_recipes::{Frame, Opcode, Operation, Program, Recipe, Slot, ValueId, ValueType, Width};

use crate::{Builder, Plan, RecipeId, Stage};

/// The work grows with the square of this.
const MAX_STATE: usize = 4;

/// A factor for each part of the state, and last what is added.
type Form = Vec<ValueId>;

/// Solves the recurrences of a flat stage that has its width. Weights need whole rounds, so `is_whole` must say that the
/// stage has no others.
pub fn solve_linear(plan: &mut Plan, stage: Stage, target: &Target, is_whole: bool) {
    for id in stage.body(plan) {
        let Some(is_closed) = plan.has_recipe(id).then(|| solvable(plan, stage, id)).flatten() else { continue };
        let Recipe::Serial { program, starts, inputs, results, .. } = plan[id].clone() else { continue };
        if is_closed && !is_whole {
            continue;
        }
        plan.set_form(crate::Form::Fixed);
        let system = System { stage, id, element: plan.element(starts[0]), starts: &starts };
        let frame = system.forms(plan, &program, &inputs);
        let step = frame.read(&program.next);
        if is_closed {
            let parts = program.outputs.iter().filter_map(|slot| program.next.iter().position(|next| next == slot));
            system.sum_up(plan, &step, &results.iter().copied().zip_eq(parts).collect_vec(), target);
        } else {
            system.jump(plan, &step, &results.iter().copied().zip(frame.read(&program.outputs)).collect_vec());
        }
        plan.remove(id);
    }
}

/// Whether an operation is linear in the operands that depend on the state. `others` has the rest, in their places.
pub(super) fn is_linear(plan: &Plan, stage: Stage, op: Op, flags: Flags, others: &[Option<ValueId>]) -> bool {
    let is_invariant = |other: &Option<ValueId>| other.is_some_and(|it| stage.is_invariant(plan, it));
    let constant = |side: usize| others.get(side).copied().flatten().and_then(|it| Some((it, plan.constant_bits(it)?)));
    match op {
        Op::Binary(BinaryOp::Add | BinaryOp::Sub) => true,
        Op::Binary(BinaryOp::Or) => flags.contains(Flags::DISJOINT),
        Op::Binary(BinaryOp::Mul) => others.iter().any(is_invariant),
        Op::Binary(BinaryOp::Shl) => constant(1).is_some_and(|(by, bits)| bits < plan.element(by).bits().into()),
        Op::Binary(BinaryOp::Xor) => {
            constant(1).is_some_and(|(ones, bits)| bits == low_bits(plan.element(ones).bits()))
        }
        _ => false,
    }
}

/// If a recipe is a recurrence that can be solved, whether that is because only its final state is used.
pub(super) fn solvable(plan: &Plan, stage: Stage, id: RecipeId) -> Option<bool> {
    let Recipe::Serial { program, starts, inputs, results, .. } = &plan[id] else { return None };
    let element = starts.iter().map(|&start| plan.element(start)).all_equal_value().ok()?;
    let input = |slot: &Slot| if let Slot::Input(index) = slot { Some(inputs[*index]) } else { None };
    let all_linear = program.statements.iter().all(|statement| {
        let others = statement.operands.iter().map(input).collect_vec();
        matches!(statement.operation, Operation::Op(op) if is_linear(plan, stage, op, statement.flags, &others))
    });
    if !(all_linear && element.is_int() && starts.len() <= MAX_STATE) {
        return None;
    }
    if inputs.iter().all(|&input| stage.is_invariant(plan, input)) {
        return Some(false);
    }
    let is_final = |&user: &RecipeId| matches!(plan[user].as_instruction(), Some((Opcode::ExtractLast, _)));
    let is_closed = program.outputs.iter().all(|slot| program.next.contains(slot))
        && results.iter().all(|&result| plan.users(result).iter().all(is_final));
    is_closed.then_some(true)
}

struct System<'a> {
    stage: Stage,
    id: RecipeId,
    element: Scalar,
    /// The uniform phis.
    starts: &'a [ValueId],
}

/// The sum of the products of pairs.
fn dot(builder: &mut Builder<'_>, pairs: impl Iterator<Item = (ValueId, ValueId)>, rest: ValueId) -> ValueId {
    pairs.fold(rest, |sum, (factor, value)| {
        let product = builder.op(BinaryOp::Mul, &[value, factor]);
        builder.op(BinaryOp::Add, &[product, sum])
    })
}

impl System<'_> {
    /// The form of a part of the state, or with no part, of `rest` alone.
    fn unit(&self, plan: &mut Plan, part: Option<usize>, rest: ValueId) -> Form {
        (0..self.starts.len()).map(|other| plan.int(self.element, (Some(other) == part).into())).chain([rest]).collect()
    }

    fn identity(&self, plan: &mut Plan) -> Vec<Form> {
        let zero = plan.int(self.element, 0);
        (0..self.starts.len()).map(|part| self.unit(plan, Some(part), zero)).collect()
    }

    /// Invariant work goes before the loop, so that the factors are there for the tables.
    fn apply(&self, plan: &mut Plan, op: BinaryOp, operands: [ValueId; 2]) -> ValueId {
        match operands.iter().all(|&operand| self.stage.is_invariant(plan, operand)) {
            true => plan.at_end(self.stage.preheader).op(op, &operands),
            false => plan.before(self.id).op(op, &operands),
        }
    }

    fn forms(&self, plan: &mut Plan, program: &Program, inputs: &[ValueId]) -> Frame<Form> {
        let state = self.identity(plan);
        let last = self.starts.len();
        let mut frame = Frame::new(state, inputs.iter().map(|&input| self.unit(plan, None, input)).collect());
        for statement in &program.statements {
            let (Operation::Op(Op::Binary(op)), &[first, second]) = (&statement.operation, &statement.operands[..])
            else {
                unreachable!("a linear operation has two operands")
            };
            let left = &frame[first];
            let right = &frame[second];
            let mut each = |op: BinaryOp, left: &Form, right: &Form| -> Form {
                left.iter().zip(right).map(|(&left, &right)| self.apply(plan, op, [left, right])).collect()
            };
            let form = match op {
                BinaryOp::Mul if matches!(first, Slot::Input(_)) => each(*op, right, &vec![left[last]; last + 1]),
                BinaryOp::Mul | BinaryOp::Shl => each(*op, left, &vec![right[last]; last + 1]),
                BinaryOp::Sub => each(*op, left, right),
                BinaryOp::Xor => each(BinaryOp::Sub, right, left),
                _ => each(BinaryOp::Add, left, right),
            };
            frame.results.push(form);
        }
        frame
    }

    /// `form` of the state that `state` gives.
    fn compose(&self, plan: &mut Plan, form: &Form, state: &[Form]) -> Form {
        let zero = plan.int(self.element, 0);
        let last = self.starts.len();
        let mut builder = plan.at_end(self.stage.preheader);
        let entry = |column: usize| {
            let pairs = form.iter().copied().zip(state.iter().map(|row| row[column]));
            dot(&mut builder, pairs, if column == last { form[last] } else { zero })
        };
        (0..=last).map(entry).collect()
    }

    /// The state after each number of steps, from none to a whole round.
    fn powers(&self, plan: &mut Plan, step: &[Form]) -> Vec<Vec<Form>> {
        let mut powers = vec![self.identity(plan)];
        for lane in 0..self.stage.width.lanes() as usize {
            let next = step.iter().map(|row| self.compose(plan, row, &powers[lane])).collect();
            powers.push(next);
        }
        powers
    }

    /// A factor of 0 keeps no poison out of another part of the state.
    fn frozen(&self, builder: &mut Builder<'_>, value: ValueId) -> ValueId {
        if self.starts.len() > 1 { builder.op(Op::Freeze, &[value]) } else { value }
    }

    fn phi(&self, plan: &Plan, part: usize) -> (RecipeId, ValueId) {
        let id = plan.definer(self.starts[part]).expect("a state comes from a phi");
        (id, plan[id].operands()[0])
    }

    fn jump(&self, plan: &mut Plan, step: &[Form], outputs: &[(ValueId, Form)]) {
        let mut powers = self.powers(plan, step);
        let Stage { width, preheader, .. } = self.stage;
        let whole = powers.pop().expect("a round has a lane");
        let evaluate = |plan: &mut Plan, form: &Form| {
            let pairs = form.iter().copied().zip(self.starts.iter().copied());
            dot(&mut plan.before(self.id), pairs, form[self.starts.len()])
        };
        for (part, form) in whole.iter().enumerate() {
            let (id, start) = self.phi(plan, part);
            let next = evaluate(plan, form);
            let incoming = [self.frozen(&mut plan.at_end(preheader), start), next][..].into();
            plan.replace(id, Recipe::WidenPhi { incoming, result: self.starts[part] });
        }
        for (result, form) in outputs {
            let by_lane = powers.iter().map(|state| self.compose(plan, form, state)).collect_vec();
            let table = |column: usize| by_lane.iter().map(|form| form[column]).collect_vec();
            let tables = (0..form.len()).map(|column| plan.at_end(preheader).lanes(&table(column), width)).collect();
            let value = evaluate(plan, &tables);
            let value = plan.before(self.id).spread(value, width);
            plan.replace_uses(*result, value);
        }
    }

    /// The two parts of a state, if one is a plain sum and the other adds up that sum. The loop then need only add up the
    /// first as it was before each round: the factor, and the terms that both have, can wait until it has ended.
    fn checksum(&self, plan: &Plan, step: &[Form], terms: &[ValueId]) -> Option<[usize; 2]> {
        let is = |row: usize, column: usize, number: u64| plan.constant_bits(step[row][column]) == Some(number);
        let fits = |&[low, high]: &[usize; 2]| is(low, low, 1) && is(low, high, 0) && is(high, high, 1);
        (step.len() == 2 && terms[0] == terms[1]).then(|| [[0, 1], [1, 0]].into_iter().find(fits))?
    }

    /// `outputs` has the part of the state that each result is the next value of.
    fn sum_up(&self, plan: &mut Plan, step: &[Form], outputs: &[(ValueId, usize)], target: &Target) {
        let Stage { width, preheader, header, middle, .. } = self.stage;
        let last = self.starts.len();
        let zero = plan.int(self.element, 0);
        let terms = step.iter().map(|row| row[last]).collect_vec();
        let homogeneous = step.iter().map(|row| [&row[..last], &[zero]].concat()).collect_vec();
        let mut powers = self.powers(plan, &homogeneous);
        let whole = powers.pop().expect("a round has a lane");
        let (terms, group) = self.grouped_terms(plan, &terms, &powers, target).unwrap_or((terms, 1));
        // From here on, a lane stands for a group of iterations.
        let width = Width { vf: width.vf / group, ..width };
        let powers = powers.iter().step_by(group as usize);
        let ty = ValueType::varying(self.element, width);
        let sums = step.iter().map(|_| plan.fresh(ty)).collect_vec();
        let mut nexts = Vec::new();
        let checksum = self.checksum(plan, step, &terms);
        let mut firsts = Vec::new();
        for part in 0..last {
            // The start stands where the term of the iteration before the first would.
            let (id, start) = self.phi(plan, part);
            let mut builder = plan.at_end(preheader);
            let mut lanes = vec![zero; width.lanes() as usize - 1];
            lanes.push(self.frozen(&mut builder, start));
            firsts.push(builder.lanes(&lanes, width));
            let mut builder = plan.before(self.id);
            let (start, next) = match checksum {
                Some([low, high]) if part == high => (zero, builder.op(BinaryOp::Add, &[sums[high], sums[low]])),
                _ => {
                    let term = self.frozen(&mut builder, terms[part]);
                    (firsts[part], dot(&mut builder, whole[part].iter().copied().zip(sums.iter().copied()), term))
                }
            };
            nexts.push(builder.spread(next, width));
            plan.add_header_phi(header, start, nexts[part], sums[part]);
            plan.remove(id);
        }
        let first_use = plan.start_of(middle);
        if let Some([low, high]) = checksum {
            let mut builder = plan.at(first_use);
            let terms = builder.op(BinaryOp::Sub, &[nexts[low], firsts[low]]);
            let rest = builder.op(BinaryOp::Add, &[terms, firsts[high]]);
            nexts[high] = dot(&mut builder, [(whole[high][low], nexts[high])].into_iter(), rest);
        }
        let mut totals: Vec<(ValueId, ValueId)> = Vec::new();
        for &(result, part) in outputs {
            let mut builder = plan.at(first_use);
            let weights = |column: usize| powers.clone().rev().map(|state| state[part][column]).collect_vec();
            let weights = (0..last).map(|column| builder.lanes(&weights(column), width)).collect_vec();
            let weighted = dot(&mut builder, weights.into_iter().zip(nexts.iter().copied()), zero);
            let weighted = builder.spread(weighted, width);
            totals.push((result, builder.across_lanes(Opcode::ReductionResult(ReduceOp::Add), &[weighted])));
        }
        for (result, total) in totals {
            for user in plan.users(result).to_vec() {
                plan.replace_uses(plan[user].results()[0], total);
                plan.remove(user);
            }
        }
    }
}
