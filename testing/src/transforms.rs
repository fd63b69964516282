//! Whether each transform keeps what the vectorizer's plans do.
//!
//! Plans run from the state in which the scalar function first reaches their loop, if the run-time checks pass there.

use slotmap::SecondaryMap;
use vplan::interpret::Cause;
use vplan::isomorphism::compare_plans;
use vplan::{Def, Plan, Stage, Symbol};
use vplan_ir::analysis::{Cfg, Loop, Loops, form_loops};
use vplan_ir::interpret::{Interpreter, Lane};
use vplan_ir::{Builder, Function, Inst, InstKind, Location, Value};
use vplan_recipes::Recipe;
use vplan_vectorize::{Context, Observer, Outcome, Pipeline, Reshaping};

use crate::failure::caught;
use crate::loops::{argument_behind, without_facts};
use crate::plan_refinement::{BEFORE_STOPS, refines, show_inputs};
use crate::{Failure, FunctionCase, Input, State};

/// The most rounds that a stage is run for, and the most iterations at width 1.
const ROUNDS: u64 = 3;
const SCALAR_ITERATIONS: u64 = 12;
/// The least that is possible on every target with scalable vectors.
const VSCALE: u32 = 2;

struct Snapshot {
    stage: String,
    transform: String,
    plan: Plan,
}

/// For each loop, the plans that a transform has changed.
#[derive(Default)]
pub struct Recorder(Vec<Vec<Snapshot>>);

impl Observer for Recorder {
    fn before_loop(&mut self, _: Option<Location>) {
        self.0.push(Vec::new());
    }

    fn after_transform(&mut self, stage: &str, transform: &str, plan: &Plan) {
        let snapshots = self.0.last_mut().expect("a plan belongs to a loop");
        if snapshots.last().is_none_or(|last| compare_plans(&last.plan, plan).is_err()) {
            snapshots.push(Snapshot { stage: stage.into(), transform: transform.into(), plan: plan.duplicate() });
        }
    }
}

/// The failure of the first transform that is seen to change what a plan does, when the pipeline runs on the case.
pub(crate) fn blame(case: &FunctionCase, pipeline: &Pipeline) -> Option<Failure> {
    let mut recorder = Recorder::default();
    let mut context = Context::new(Some(&case.target), &case.options);
    context.observer = Some(&mut recorder);
    let outcome = pipeline.run(&mut case.declared.clone(), &mut context).ok()?;
    // After an earlier pass or a schedule, the plans may be of loops that the case does not have. They do not run then.
    let checked = caught(|| Ok(recorder.check(case, &outcome, |_, _| Ok(())))).ok()?;
    checked.err().filter(|failure| failure.kind != BEFORE_STOPS)
}

impl Recorder {
    /// Checks that each recorded plan does what the first of its loop does. `visit` sees each that passes with the state
    /// that it ran from, and each plan of a loop that could not be run.
    pub fn check(
        &self,
        case: &FunctionCase,
        outcome: &Outcome,
        mut visit: impl FnMut(&Plan, Option<&State>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        // Forming loops is deterministic, so these are the values that the plans name.
        let mut function = case.declared.clone();
        let mut cfg = Cfg::new(&case.declared);
        let mut loops = Loops::new(&function, &cfg);
        form_loops(&mut function, &mut cfg, &mut loops);
        // A plan is run on the arguments' memory alone.
        let is_alloca = |(_, inst): (Value, &Inst)| matches!(inst.kind, InstKind::Alloca { .. });
        let has_frame = function.blocks().flat_map(|block| function.body(block)).any(is_alloca);
        for ((&id, snapshots), remark) in loops.ids().iter().zip(&self.0).zip(&outcome.remarks) {
            // The plans of a fast path name values that only the vectorizer's own copy of the function has.
            let is_fast_path = remark.decision.as_ref().is_some_and(|it| it.reshaping == Some(Reshaping::FastPath));
            // Those that unroll the inner loop of a nest may stand before another chain, which the remark is then about.
            let is_flat = |plan: &Plan| Stage::of(plan).is_some_and(|stage| stage.inner_loops(plan).is_empty());
            let is_unrolled = !loops[id].is_innermost && snapshots.first().is_some_and(|first| is_flat(&first.plan));
            let is_runnable = !is_fast_path && !is_unrolled && !has_frame;
            let chain = snapshots.iter().find(|snapshot| snapshot.stage == "chain" && is_runnable);
            let entry = |input: &Input| Entry::new(&function, &loops[id], input, &snapshots[0].plan);
            let entries = chain
                .into_iter()
                .flat_map(|chain| case.inputs.iter().filter_map(entry).filter(|entry| entry.enters(&chain.plan)));
            let Some(entry) = entries.max_by_key(|entry| entry.iterations) else {
                snapshots.iter().try_for_each(|snapshot| visit(&snapshot.plan, None))?;
                continue;
            };
            for (position, snapshot) in snapshots.iter().enumerate() {
                let reference = chain.filter(|_| snapshot.stage == "chain").unwrap_or(&snapshots[0]);
                let masks = |it: &Snapshot| matches!(&it.transform[..], "mask-tail" | "vary-length");
                let is_masked = snapshots[..=position].iter().any(|it| it.stage == snapshot.stage && masks(it));
                // The chains in a plan of versions have been checked by themselves.
                let state = entry.state_for(&snapshot.plan, is_masked).filter(|_| snapshot.stage != "versions");
                let Some(state) = state else { continue };
                refines(&snapshot.plan, &reference.plan, &state).map_err(|failure| {
                    let Snapshot { stage, transform, plan } = snapshot;
                    let before = &snapshots[position.saturating_sub(1)].plan;
                    let kind = if failure.kind == BEFORE_STOPS {
                        BEFORE_STOPS
                    } else {
                        &format!("{transform} changes the result")
                    };
                    let cause = format!("{}, in `{stage}`", failure.details());
                    let setting = format!("options: {case}\ninput of the plan: {}", show_inputs(plan, &state));
                    Failure::plain(kind, format!("{cause}\n{setting}\n\nbefore:\n{before}\nafter:\n{plan}\n{function}"))
                })?;
                visit(&snapshot.plan, Some(&state))?;
            }
        }
        Ok(())
    }
}

/// The first time that a run reaches a loop.
struct Entry {
    state: State,
    /// How many iterations then get as far as the latch.
    iterations: u64,
}

impl Entry {
    fn new(function: &Function, the_loop: &Loop, input: &Input, imported: &Plan) -> Option<Self> {
        let preheader = the_loop.preheader?;
        let mut plain = without_facts(function);
        let jump = function.terminator(preheader)?.0;
        let backedge = function.terminator(the_loop.latch()?)?.0;
        let (mut memory, arguments) = input.instantiate();
        let mut entries = 0;
        let mut iterations = 0;
        let count = |value: Value, _: &[Lane]| {
            entries += u32::from(value == jump);
            iterations += u64::from(entries == 1 && value == backedge);
        };
        Interpreter::new(&plain).run_observed(&mut memory.clone(), &arguments, count).ok()?;
        if iterations == 0 {
            return None;
        }

        plain.retain_insts(preheader, |value| value != jump);
        Builder::new(&mut plain, preheader).ret(None);
        let mut live_ins: SecondaryMap<Value, Lane> =
            function.arguments().iter().copied().zip(arguments.clone()).collect();
        let note = |value: Value, lanes: &[Lane]| _ = live_ins.insert(value, lanes.first().copied().flatten());
        Interpreter::new(&plain).run_observed(&mut memory, &arguments, note).ok()?;
        for &operand in function.blocks().flat_map(|block| function.body(block)).flat_map(|(_, inst)| &inst.operands) {
            let of_global = argument_behind(function, operand).map(|argument| live_ins[argument]);
            live_ins.extend(of_global.or(function.constant_bits(operand).map(Some)).map(|lane| (operand, lane)));
        }

        // A stage need not be able to run the last iteration of a loop with several exits.
        let iterations = iterations.min(imported.loop_shape(imported.main_loop()?)?.max_rounds.unwrap_or(u64::MAX));
        // An imported plan has the loop's phis in order, after its own count and before any that it adds.
        let header = imported.region(imported.main_loop()?)?.entry;
        let phis = imported.phis(header).filter(|&id| !matches!(imported[id], Recipe::CanonicalIvPhi { .. }));
        let symbols = phis.zip(function.phis(the_loop.header)).filter_map(|(id, (_, phi))| {
            let Def::Symbol(symbol) = imported.def(imported[id].operands()[0]) else { return None };
            Some((symbol, live_ins[phi.incoming(preheader)?]))
        });
        Some(Self { state: State { symbols: symbols.collect(), memory, live_ins, vscale: Some(VSCALE) }, iterations })
    }

    /// Whether a chain gets to its main loop, which it shows by overrunning a limit of no rounds.
    fn enters(&self, chain: &Plan) -> bool {
        let mut probe = chain.duplicate();
        probe.main_loop().into_iter().for_each(|region| probe.set_max_rounds(region, Some(0)));
        self.state.run(&probe).is_err_and(|stop| stop.cause == Cause::TooManyRounds)
    }

    /// The state with a range of iterations that a stage can run, if the loop has enough.
    fn state_for(&self, plan: &Plan, is_masked: bool) -> Option<State> {
        let region = plan.main_loop()?;
        let shape = plan.loop_shape(region)?;
        let lanes = u64::from(shape.width.lanes() * if plan.is_scalable(region) { VSCALE } else { 1 });
        let most =
            (ROUNDS * lanes).max(SCALAR_ITERATIONS).min(shape.max_rounds.unwrap_or(u64::MAX).saturating_mul(lanes));
        let end =
            if is_masked { self.iterations.min(most - lanes / 2) } else { self.iterations.min(most) / lanes * lanes };
        let mut state = self.state.clone();
        state.symbols.extend(
            [(Symbol::First, 0), (Symbol::Fresh, 0), (Symbol::Step, 1), (Symbol::Active, 1), (Symbol::End, end)]
                .map(|(symbol, number)| (symbol, Some(number))),
        );
        (end > 0).then_some(state)
    }
}
