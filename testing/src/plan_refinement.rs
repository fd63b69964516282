//! Whether one plan does what another allows.

use itertools::{Itertools, izip};
use vplan::dump::Printer;
use vplan::interpret::{Outcome, Stop};
use vplan::{Def, Plan};
use vplan_ir::Scalar;
use vplan_ir::interpret::{Lane, lane_refines};
use vplan_recipes::Recipe;

use crate::failure::{caught, kind_of, text_of};
use crate::function_refinement::{kind_of_mismatch, show_lanes};
use crate::{Failure, PlanCase, State};

/// The kind of failure for which the plan under test is not to blame.
pub(crate) const BEFORE_STOPS: &str = "the plan before stops";

impl PlanCase {
    /// Runs `transform` on a clone of the plan, and checks that the result [refines](check_plan_refines) the plan.
    /// Gives what `transform` gave. A panic in it is a failure too.
    pub fn check<T>(&self, transform: impl FnOnce(&mut Plan) -> T) -> Result<T, Failure> {
        let mut after = self.plan.duplicate();
        let result = caught(|| Ok(transform(&mut after)))
            .map_err(|panic| Failure::plain(&panic.kind, format!("{}\n\nbefore:\n{}", panic.details(), self.plan)))?;
        check_plan_refines(&after, &self.plan, &self.state)?;
        Ok(result)
    }
}

/// Checks that both plans verify, and that from this state `after` does what `before` allows.
///
/// It must not trap, must leave to the same place with the same values, and must leave the same memory. It may differ
/// where `before` has poison, and in the payload of a NaN. It may write no byte that `before` does not write.
pub fn check_plan_refines(after: &Plan, before: &Plan, state: &State) -> Result<(), Failure> {
    before.verify().map_err(|error| {
        Failure::plain("the plan before is invalid", format!("{error}\n\nbefore:\n{}", text_of(before)))
    })?;
    let compare = || {
        after.verify().map_err(|error| Failure::plain("invalid plan", error.to_string()))?;
        refines(after, before, state)
    };
    caught(compare).map_err(|mut failure| {
        let inputs = show_inputs(before, state);
        failure.report += &format!("\ninput: {inputs}\n\nbefore:\n{before}\nafter:\n{}", text_of(after));
        failure
    })
}

/// The same for plans that verify. The report has only the cause.
pub(crate) fn refines(after: &Plan, before: &Plan, state: &State) -> Result<(), Failure> {
    let (wanted, allowed) = state.run(before).map_err(|stop| Failure::plain(BEFORE_STOPS, show_stop(before, stop)))?;
    let (found, memory) =
        state.run(after).map_err(|stop| Failure::plain(&kind_of("trap", &stop.to_string()), show_stop(after, stop)))?;
    memory.refines(&allowed).map_err(|mismatch| Failure::plain(kind_of_mismatch(&mismatch), mismatch.to_string()))?;
    if (found.to, &found.phis, found.values.len()) != (wanted.to, &wanted.phis, wanted.values.len()) {
        return Err(Failure::plain("wrong exit", "it leaves to another place, or with other live-outs".into()));
    }
    // An outcome does not say which of a stage's exits was taken. Types only tell which lanes are NaNs, so any may serve.
    let mut first_difference = None;
    for types in live_out_types(before, &wanted) {
        let mut values = izip!(&found.values, &wanted.values, &types);
        let Some(position) = values.position(|(found, wanted, &ty)| !lanes_refine(found, wanted, ty)) else {
            return Ok(());
        };
        first_difference.get_or_insert((position, types[position]));
    }
    let (position, ty) = first_difference.expect("the plan has the exit that it took");
    let [found, wanted] = [found, wanted].map(|outcome| show_lanes(ty, &outcome.values[position]));
    Err(Failure::plain("wrong result", format!("live-out {position} is {found}, not {wanted}")))
}

/// The types of the live-outs, for each exit that may have given this outcome.
fn live_out_types(plan: &Plan, outcome: &Outcome) -> impl Iterator<Item = Vec<Scalar>> {
    plan.recipes_in(None).into_iter().filter_map(move |id| match &plan[id] {
        Recipe::Leave { to, values, .. } if *to == outcome.to && values.len() == outcome.values.len() => {
            Some(values.iter().map(|&value| plan.element(value)).collect())
        }
        _ => None,
    })
}

/// A uniform value has one lane, which stands for all.
fn lanes_refine(found: &[Lane], wanted: &[Lane], ty: Scalar) -> bool {
    let is_comparable = found.len() == wanted.len() || found.len() == 1 || wanted.len() == 1;
    let mut pairs = found.iter().cycle().zip(wanted.iter().cycle()).take(found.len().max(wanted.len()));
    is_comparable && pairs.all(|(&found, &wanted)| lane_refines(found, wanted, ty))
}

fn show_stop(plan: &Plan, stop: Stop) -> String {
    let place = stop.recipe.map(|id| format!(", at `{}`", Printer::new(plan).recipe(id)));
    format!("{stop}{}", place.unwrap_or_default())
}

/// The live-ins and symbols that a plan reads, under the names that its text gives them.
pub(crate) fn show_inputs(plan: &Plan, state: &State) -> String {
    let printer = Printer::new(plan);
    let operands = plan.recipes_in(None).into_iter().flat_map(|id| plan[id].operands()).unique();
    let mut inputs = operands.filter_map(|value| {
        let lane = match plan.def(value) {
            Def::LiveIn(live_in) => *state.live_ins.get(live_in)?,
            Def::Symbol(symbol) => state.symbols.iter().rfind(|it| it.0 == symbol)?.1,
            _ => return None,
        };
        Some(format!("{} = {}", printer.value(value), show_lanes(plan.element(value), &[lane])))
    });
    let text = inputs.join(", ");
    if text.is_empty() { "none".into() } else { text }
}
