//! vplan's own passes, in their order.

use vplan_ir::target::Work;
use vplan_ir::{BinaryOp, Goal, Scalar};

use super::pass::{Context, Obstacle, Pass};
use crate::transform::*;
use crate::{Coverage, Form, Plan, Stage, Symbol};

pub(super) fn built_in() -> Vec<Pass> {
    [for_template(), for_stages()].concat()
}

/// The row in front of which a pass for this form goes, unless it is given another place. There, the plan is clean.
pub(super) fn usual_place(form: Form) -> &'static str {
    match form {
        Form::Scalar => "predicate",
        Form::Predicated => "widen",
        Form::Widened => "quiet-nans",
        Form::Open => "set-width",
        Form::Sized | Form::Fixed => "hoist-periodic",
    }
}

/// From this row on, accesses and masks take their final form, and the passes before it no longer understand them.
pub(super) const END_OF_REPEATS: &str = "reroll";

fn row(name: &'static str, form: Form, work: fn(&mut Plan, Stage, &Context<'_>)) -> Pass {
    Pass::fallible(name, form, move |plan, stage, context| {
        work(plan, stage, context);
        Ok(())
    })
}

/// From a scalar plan to one that can run at any width. Before `mask-inner-loops`, whoever knows the addresses puts the
/// accesses in an order that their dependences allow.
fn for_template() -> Vec<Pass> {
    use Form::{Open, Predicated, Scalar, Widened};
    let simplify = row("simplify", Widened, |plan, _, _| simplify(plan)).repeatable();
    let share = row("share", Widened, |plan, _, _| share(plan)).repeatable();
    let hoist = row("hoist", Widened, |plan, stage, _| hoist(plan, stage)).repeatable();
    let dead = |form: Form| row("remove-dead", form, |plan, _, _| remove_dead(plan)).repeatable();
    vec![
        dead(Scalar),
        row("predicate", Scalar, |plan, stage, _| predicate::predicate(plan, stage)).leaving(Predicated),
        row("mask-inner-loops", Predicated, |plan, stage, it| {
            mask_inner_loops::mask_inner_loops(plan, stage, it.target)
        })
        .when(|_, stage, _| !stage.is_flat()),
        row("widen", Predicated, |plan, stage, _| widen::widen(plan, stage)).leaving(Widened),
        hoist.clone(),
        simplify.clone(),
        share.clone(),
        dead(Widened),
        row("look-up", Widened, |plan, stage, _| look_up::look_up(plan, stage)),
        // These two leave fewer cycles through memory for the next to see.
        row("merge-accesses", Widened, |plan, stage, _| merge_accesses::merge_accesses(plan, stage)).when(is_flat),
        row("sink-stores", Widened, |plan, stage, _| sink_stores::sink_stores(plan, stage)).when(is_flat),
        Pass::fallible("widen-carried", Widened, widen_carried),
        Pass::fallible("hoist-exits", Widened, hoist_exits),
        row("clamp-conversions", Widened, |plan, stage, it| clamp_conversions(plan, stage, it.target)).repeatable(),
        row("fold-inductions", Widened, |plan, stage, _| fold_inductions(plan, stage)).repeatable(),
        simplify,
        share,
        dead(Widened),
        hoist,
        // It comes last, so that nothing simplifies its selects away.
        row("quiet-nans", Widened, |plan, stage, it| quiet_nans::quiet_nans(plan, stage, it.target)).leaving(Open),
    ]
}

/// From a clone of the template to a stage of one width, for one target.
fn for_stages() -> Vec<Pass> {
    use Form::{Open, Sized};
    let dead = row("remove-dead", Sized, |plan, _, _| remove_dead(plan)).when(has_changed).repeatable();
    vec![
        Pass::fallible("set-width", Open, set_width).leaving(Sized),
        row("solve-linear", Sized, |plan, stage, it| solve_linear::solve_linear(plan, stage, it.target, is_whole(it)))
            .fixed_only(),
        row("resize-reductions", Sized, |plan, stage, it| resize_reductions::resize_reductions(plan, stage, it.target)),
        // One of these four says which lanes count.
        row("mask-nothing", Sized, |plan, _, _| mask_tail::mask_nothing(plan)).when(|_, _, it| is_whole(it)).required(),
        row("mask-tail", Sized, mask_tail).when(|_, _, it| it.stage.coverage == Coverage::Masked).required(),
        Pass::fallible("vary-length", Sized, |plan, stage, _| Ok(vary_length::vary_length(plan, stage)?))
            .when(|_, _, it| it.stage.coverage == Coverage::Variable)
            .required(),
        row("mask-repeats", Sized, |plan, stage, _| mask_tail::mask_repeats(plan, stage))
            .when(|_, _, it| overlaps(it))
            .required(),
        row("forward-stores", Sized, |plan, stage, _| forward_stores::forward_stores(plan, stage))
            .when(|_, stage, it| has_whole_rounds(it) && stage.is_flat())
            .fixed_only(),
        row("share-elements", Sized, |plan, stage, _| share_elements::share_elements(plan, stage))
            .when(|_, stage, it| is_whole(it) && stage.is_flat())
            .fixed_only(),
        row("pack-bits", Sized, |plan, stage, _| pack_bits::pack_bits(plan, stage)).when(is_flat).fixed_only(),
        row("reroll-sums", Sized, |plan, stage, _| reroll_sums::reroll_sums(plan, stage))
            .when(|_, stage, it| is_whole(it) && stage.is_flat())
            .fixed_only(),
        row("sum-groups", Sized, |plan, stage, it| sum_groups::sum_groups(plan, stage, it.target)),
        row("reduce-in-loop", Sized, |plan, stage, _| reduce_in_loop::reduce_in_loop(plan, stage))
            .when(|_, stage, it| it.stage.is_one_round() && stage.width.uf == 1),
        row("divide", Sized, |plan, stage, it| divide(plan, stage, divides_as_floats(stage, it))).repeatable(),
        // A dead user would demand bits.
        dead.clone(),
        row("narrow", Sized, |plan, stage, _| narrow(plan, stage)).repeatable(),
        row("simplify", Sized, |plan, _, _| simplify(plan)).when(has_changed).repeatable(),
        row("share", Sized, |plan, _, _| share(plan)).when(has_changed).repeatable(),
        Pass::fallible("remove-dead", Sized, finish_cleaning).when(has_changed),
        row("hoist-periodic", Sized, |plan, stage, it| {
            hoist_periodic::hoist_periodic(plan, stage, it.stage.is_one_round())
        })
        .when(is_flat)
        .fixed_only(),
        row("unroll-rows", Sized, |plan, stage, it| unroll_rows::unroll_rows(plan, stage, it.target))
            .when(|_, stage, it| !stage.is_flat() && it.may_unroll && it.attrs.goal == Goal::Speed)
            .fixed_only(),
        // From here on, each pass takes the accesses that those before it have left.
        row("reroll", Sized, |plan, stage, _| reroll::reroll(plan, stage)).fixed_only(),
        row("interleave", Sized, |plan, stage, it| interleave::interleave(plan, stage, it.target, !it.attrs.sanitized)),
        row("hoist", Sized, |plan, stage, _| hoist(plan, stage)),
        // The target may lack some accesses, and no gather may read ahead.
        row("scalarize", Sized, |plan, stage, it| scalarize::scalarize(plan, stage, it.target)).required(),
        // The rest make branches, which the others could not handle.
        row("skip-updates", Sized, |plan, stage, _| skip_updates::skip_updates(plan, stage)),
        row("bypass-masks", Sized, |plan, stage, it| bypass_masks::bypass_masks(plan, stage, it.target))
            .when(|plan, stage, it| has_whole_rounds(it) || !stage.inner_loops(plan).is_empty())
            .fixed_only(),
        row("form-replicators", Sized, |plan, stage, _| form_replicators::form_replicators(plan, stage)),
        row("form-exit", Sized, |plan, stage, it| form_exit::form_exit(plan, stage, overlaps(it))).required(),
        dead,
        Pass::fallible("check-scalable", Sized, |plan, _, it| Ok(plan.check_scalable_form(it.target)?))
            .when(|_, stage, _| stage.is_scalable)
            .required(),
    ]
}

fn is_flat(_: &Plan, stage: Stage, _: &Context<'_>) -> bool {
    stage.is_flat()
}

fn is_whole(context: &Context<'_>) -> bool {
    context.stage.coverage == Coverage::Whole
}

fn overlaps(context: &Context<'_>) -> bool {
    context.stage.coverage == Coverage::Overlapping
}

/// Whether one full round may follow another.
fn has_whole_rounds(context: &Context<'_>) -> bool {
    is_whole(context) && !context.stage.is_one_round()
}

/// The template is clean, and most passes find nothing to do in a clone of it. So most clean-ups can be left out.
fn has_changed(plan: &Plan, _: Stage, context: &Context<'_>) -> bool {
    context.clean_at != Some(plan.revision())
}

fn finish_cleaning(plan: &mut Plan, _: Stage, context: &mut Context<'_>) -> Result<(), Obstacle> {
    remove_dead(plan);
    context.clean_at = Some(plan.revision());
    Ok(())
}

/// Machines with scalable vectors can divide integers as they are, which may be faster.
fn divides_as_floats(stage: Stage, context: &Context<'_>) -> bool {
    let time =
        |op: BinaryOp, element: Scalar| context.target.price(Work::Op(op.into()), element, stage.width.vf).throughput();
    let is_faster =
        context.target.scalable().is_none() || time(BinaryOp::FDiv, Scalar::F32) < time(BinaryOp::UDiv, Scalar::I32);
    is_faster && !context.attrs.strict_float && !context.attrs.loose_float
}

fn widen_carried(plan: &mut Plan, stage: Stage, context: &mut Context<'_>) -> Result<(), Obstacle> {
    context.carried = carried::widen_carried(plan, stage);
    if context.is_refused || !context.carried.failed.is_empty() { Err(Obstacle::Refused) } else { Ok(()) }
}

fn hoist_exits(plan: &mut Plan, stage: Stage, _: &mut Context<'_>) -> Result<(), Obstacle> {
    remove_dead(plan);
    hoist_exits::hoist_exits(plan, stage).map_err(|_| Obstacle::EarlyExit)
}

fn set_width(plan: &mut Plan, stage: Stage, context: &mut Context<'_>) -> Result<(), Obstacle> {
    // A step that more than the index reads may fold.
    let step = plan.symbol(Symbol::Step, Scalar::I64);
    let stays_clean = plan.users(step).len() <= 1;
    match context.stage.is_scalable {
        true => plan.try_set_scalable_width(context.stage.width)?,
        false => plan.try_set_width(context.stage.width)?,
    }
    plan.set_max_rounds(stage.region, context.stage.max_rounds);
    context.clean_at = stays_clean.then(|| plan.revision());
    Ok(())
}

fn mask_tail(plan: &mut Plan, stage: Stage, context: &Context<'_>) {
    // A length can take the place only of a mask that is made in its own round.
    let carries_mask = context.target.has_mask_registers && !context.target.has_lengths();
    mask_tail::mask_tail(plan, stage, carries_mask && !context.stage.is_one_round());
}
