//! Whether one function does on every input what another allows.

use itertools::Itertools;
use vplan_ir::interpret::{Interpreter, Lane, Mismatch, lane_refines};
use vplan_ir::target::Target;
use vplan_ir::{Function, Scalar, verify};
use vplan_vectorize::{Context, Outcome, Pipeline};

use crate::exceptions::may_raise;
use crate::failure::{caught, kind_of, text_of};
use crate::loops::{show_number, without_facts};
use crate::transforms::blame;
use crate::{Argument, Failure, FunctionCase, Input};

/// Scalable code runs at another `vscale` for each input: the least that it is right for, doubled so often.
const VSCALE_DOUBLINGS: [u32; 4] = [1, 0, 4, 2];

impl FunctionCase {
    /// Runs `transform` on a copy of the function, and checks that the result [refines](check_function_refines) the
    /// function. Gives what `transform` gave. A panic in it is a failure too.
    ///
    /// The copy may have more than [`Self::function()`] has, as a front end's would: alias tags, globals, calls of pure
    /// functions, and hints. All of it is true on the inputs.
    pub fn check<T>(&self, transform: impl FnOnce(&mut Function) -> T) -> Result<T, Failure> {
        let mut after = self.declared.clone();
        let report = |flaw: Flaw<'_>, after: Option<&Function>| flaw.report(None, &self.declared, after);
        let result = caught(|| Ok(transform(&mut after))).map_err(|panic| report(panic.into(), None))?;
        self.compare_declared(&after).map_err(|flaw| report(flaw, Some(&after)))?;
        Ok(result)
    }

    /// The same for a pipeline, which runs with the case's [`target`](Self::target) and [`options`](Self::options).
    /// Change those to test your own. The outcome tells which loops were vectorized.
    ///
    /// If the result is wrong, the plans are interpreted after each pass on them. The report then names the first
    /// such pass that is seen to change a result, and shows the plan before and after it.
    ///
    /// ```
    /// use vplan::Form;
    /// use vplan::transform::{Pass, simplify};
    /// use vplan_testing::proptest::prelude::*;
    /// use vplan_testing::{config, loops};
    /// use vplan_vectorize::Pipeline;
    ///
    /// proptest!(ProptestConfig { cases: 8, ..config() }, |(mut case in loops())| {
    ///     let pass = Pass::new("simplify-again", Form::Sized, |plan, _| simplify(plan));
    ///     case.options.plan_passes.insert_after("narrow", pass)?;
    ///     case.check_pipeline(&Pipeline::default())?;
    /// });
    /// ```
    pub fn check_pipeline(&self, pipeline: &Pipeline) -> Result<Outcome, Failure> {
        let mut after = self.declared.clone();
        let report =
            |flaw: Flaw<'_>, after: Option<&Function>| flaw.report(Some(self.to_string()), &self.declared, after);
        let run = caught(|| Ok(pipeline.run(&mut after, &mut Context::new(Some(&self.target), &self.options))));
        let outcome = run
            .map_err(|panic| report(panic.into(), None))?
            .map_err(|error| report(Flaw::new(&kind_of("invalid", &error.cause), error.to_string()), Some(&after)))?;
        let Err(flaw) = self.compare_declared(&after) else { return Ok(outcome) };
        Err(match blame(self, pipeline) {
            Some(culprit) => {
                let input = flaw.input.map(|input| format!("input: {input}\n")).unwrap_or_default();
                Failure::plain(&flaw.kind, format!("{}\n{input}\n{culprit}", flaw.cause))
            }
            None => report(flaw, Some(&after)),
        })
    }

    /// For what was made of `declared`, and so cannot be run as it is.
    fn compare_declared(&self, after: &Function) -> Result<(), Flaw<'_>> {
        validate("invalid code", after)?;
        compare(&without_facts(after), &self.function, &self.inputs, Limits::of(self))
    }
}

/// Checks that both functions verify, and that on each input `after` does what `before` allows.
///
/// It must not trap, must return the same, and must leave the same memory. It may differ where `before` has poison,
/// and in the payload of a NaN. It may write no byte that `before` does not write.
///
/// ```
/// use vplan_ir::{BinaryOp, Builder, Function, Scalar};
/// use vplan_testing::{Argument, Input, check_function_refines};
///
/// let function = |op: BinaryOp, constant: i64| {
///     let mut function = Function::new("half", &[Scalar::I8.into()], Scalar::I8.into());
///     let (argument, entry) = (function.arguments()[0], function.add_block());
///     let mut ir = Builder::new(&mut function, entry);
///     let constant = ir.int(Scalar::I8, constant);
///     let half = ir.op(op, &[argument, constant]);
///     ir.ret(Some(half));
///     function
/// };
/// let bytes: Vec<Input> = (0..256).map(|bits| Input::new(vec![], vec![Argument::Number(Scalar::I8, bits)])).collect();
/// check_function_refines(&function(BinaryOp::LShr, 1), &function(BinaryOp::UDiv, 2), &bytes)?;
///
/// let failure = check_function_refines(&function(BinaryOp::AShr, 1), &function(BinaryOp::SDiv, 2), &bytes).unwrap_err();
/// assert!(failure.report.starts_with("wrong result: it returns -64, not -63\ninput: %0 = -127\n"));
/// # Ok::<(), vplan_testing::Failure>(())
/// ```
pub fn check_function_refines(after: &Function, before: &Function, inputs: &[Input]) -> Result<(), Failure> {
    let check = || {
        validate("the function before is invalid", before)?;
        validate("invalid code", after)?;
        if inputs.is_empty() {
            return Err(Flaw::new("bad input", "there are no inputs, so nothing would be compared".into()));
        }
        for (position, input) in inputs.iter().enumerate() {
            check_fit(input, before).map_err(|cause| Flaw::new("bad input", format!("input {position} {cause}")))?;
        }
        compare(after, before, inputs, Limits::default())
    };
    check().map_err(|flaw| flaw.report(None, before, Some(after)))
}

fn check_fit(input: &Input, function: &Function) -> Result<(), String> {
    // A vector takes one argument for each lane.
    let types = function.arguments().iter().map(|&argument| function.ty(argument));
    let types: Vec<Scalar> = types.flat_map(|ty| vec![ty.element(); ty.lanes() as usize]).collect();
    if input.arguments.len() != types.len() {
        return Err(format!("has {} arguments, and the function takes {}", input.arguments.len(), types.len()));
    }
    if let Some(position) = input.buffers.iter().position(|buffer| buffer.element.bytes() == 0) {
        return Err(format!("has elements of no size in buffer {position}"));
    }
    for (position, (&argument, wanted)) in input.arguments.iter().zip(types).enumerate() {
        let found = match argument {
            Argument::Number(ty, bits) if bits.checked_shr(ty.bits()).is_some_and(|rest| rest != 0) => {
                return Err(format!("has {bits:#x} as argument {position}, which does not fit {ty}"));
            }
            Argument::Number(ty, _) => ty,
            Argument::Pointer(buffer, _) if buffer >= input.buffers.len() => {
                return Err(format!("has no buffer {buffer}, which argument {position} points into"));
            }
            Argument::Pointer(..) => Scalar::Ptr,
        };
        if found != wanted {
            return Err(format!("has {found} as argument {position}, and the function takes {wanted}"));
        }
    }
    Ok(())
}

/// A failure that has no report yet.
struct Flaw<'a> {
    kind: String,
    cause: String,
    input: Option<&'a Input>,
}

impl Flaw<'_> {
    fn new(kind: &str, cause: String) -> Self {
        Self { kind: kind.into(), cause, input: None }
    }

    fn report(&self, options: Option<String>, before: &Function, after: Option<&Function>) -> Failure {
        let mut details = format!("{}\n", self.cause);
        details.extend(options.map(|options| format!("options: {options}\n")));
        details.extend(self.input.map(|input| format!("input: {input}\n")));
        details += &format!("\nbefore:\n{}\n", text_of(before));
        details.extend(after.map(|after| format!("\nafter:\n{}\n", text_of(after))));
        Failure::plain(&self.kind, details)
    }
}

impl From<Failure> for Flaw<'_> {
    fn from(panic: Failure) -> Self {
        Self::new(&panic.kind, panic.details().into())
    }
}

impl Failure {
    /// A failure of the case's own pipeline.
    #[doc(hidden)]
    pub fn new(kind: &str, cause: &str, case: &FunctionCase, input: Option<&Input>, after: Option<&Function>) -> Self {
        let options = format!("{case} --passes '{}'", case.passes);
        Flaw { kind: kind.into(), cause: cause.into(), input }.report(Some(options), &case.declared, after)
    }
}

/// What the function under test must keep to, besides the results.
#[derive(Clone, Copy, Default)]
struct Limits<'a> {
    /// A load ahead of an exit must stay in an aligned vector of at most this size.
    granule: Option<u64>,
    /// No instruction may raise a floating-point exception there.
    watched_target: Option<&'a Target>,
}

impl Limits<'_> {
    fn of(case: &FunctionCase) -> Self {
        Self { granule: case.target.tag_granule.filter(|_| !case.options.read_whole_pages), watched_target: None }
    }
}

/// Checks that a function verifies, and fails as `kind` if not.
pub fn check_valid(kind: &str, case: &FunctionCase, function: &Function) -> Result<(), Failure> {
    validate(kind, function).map_err(|flaw| Failure::new(kind, &flaw.cause, case, None, Some(function)))
}

/// Checks what the case's own pipeline made, once that can be run. With a target, no instruction may raise a
/// floating-point exception there.
pub fn refines(case: &FunctionCase, after: &Function, watched_target: Option<&Target>) -> Result<(), Failure> {
    check_valid("invalid code", case, after)?;
    compare(after, &case.function, &case.inputs, Limits { watched_target, ..Limits::of(case) })
        .map_err(|flaw| Failure::new(&flaw.kind, &flaw.cause, case, flaw.input, Some(after)))
}

fn validate(kind: &str, function: &Function) -> Result<(), Flaw<'static>> {
    verify(function).map_err(|error| {
        let place = error.value.and_then(|value| caught(|| Ok(function.show_inst(value))).ok());
        Flaw::new(kind, format!("{error}{}", place.map(|inst| format!(", in `{inst}`")).unwrap_or_default()))
    })
}

fn compare<'a>(after: &Function, before: &Function, inputs: &'a [Input], limits: Limits<'_>) -> Result<(), Flaw<'a>> {
    let signature = |it: &Function| (it.arguments().iter().map(|&argument| it.ty(argument)).collect_vec(), it.result);
    if signature(after) != signature(before) {
        return Err(Flaw::new("wrong signature", "it takes or returns other types".into()));
    }
    let old = Interpreter::new(before);
    let new = Interpreter::new(after);
    for (input, doublings) in inputs.iter().zip(VSCALE_DOUBLINGS.iter().cycle()) {
        let vscale = after.attrs.vscale_range.map(|(least, most)| (least << doublings).min(most));
        let scaled = vscale.map(|vscale| Interpreter::at_vscale(after, &[], vscale));
        let new = scaled.as_ref().unwrap_or(&new);
        let on_machine = vscale.map(|vscale| format!(", at vscale {vscale}")).unwrap_or_default();
        let flaw =
            |kind: &str, cause: String| Flaw { kind: kind.into(), cause: cause + &on_machine, input: Some(input) };
        let (mut allowed, arguments) = input.instantiate();
        let mut memory = allowed.clone();
        if let Some(granule) = limits.granule {
            memory.allow_only_aligned_reads_ahead(granule);
        }
        let wanted = old.run(&mut allowed, &arguments).map_err(|stop| {
            flaw("the function before traps", format!("{stop}, in `{}`", before.show_inst(stop.value)))
        })?;
        let mut raising = None;
        let watch = |value, lanes: &[_]| {
            if limits.watched_target.is_some_and(|target| may_raise(after, target, value, lanes)) {
                raising.get_or_insert(value);
            }
        };
        let found = new.run_observed(&mut memory, &arguments, watch).map_err(|stop| {
            flaw(&kind_of("trap", &stop.to_string()), format!("{stop}, in `{}`", after.show_inst(stop.value)))
        })?;
        if let Some(value) = raising {
            return Err(flaw("floating-point exception in integer code", format!("in `{}`", after.show_inst(value))));
        }
        memory.refines(&allowed).map_err(|mismatch| flaw(kind_of_mismatch(&mismatch), mismatch.to_string()))?;
        let ty = before.result.element();
        if !found.iter().zip(&wanted).all(|(&found, &wanted)| lane_refines(found, wanted, ty)) {
            let cause = format!("it returns {}, not {}", show_lanes(ty, &found), show_lanes(ty, &wanted));
            return Err(flaw("wrong result", cause));
        }
    }
    Ok(())
}

pub(crate) fn kind_of_mismatch(mismatch: &Mismatch) -> &'static str {
    match mismatch {
        Mismatch::Byte { found: None, .. } => "poison result",
        Mismatch::ExtraWrite(_) => "extra write",
        _ => "wrong result",
    }
}

pub(crate) fn show_lanes(ty: Scalar, lanes: &[Lane]) -> String {
    let text = lanes.iter().map(|lane| lane.map_or("poison".into(), |bits| show_number(ty, bits))).join(", ");
    if lanes.len() == 1 { text } else { format!("<{text}>") }
}
