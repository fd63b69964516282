//! The property of whole loops: on every input, the vectorized function does what the scalar one allows.

use std::sync::LazyLock;

use vplan::Plan;
use vplan_ir::interpret::Trap;
use vplan_ir::target::Target;
use vplan_ir::{CastOp, Function, InstKind, Location, Scalar};
use vplan_legalize::{Contract, legalize};
use vplan_testing::fuzzing::{caught, check_valid, is_integer_code, kind_of, refines, without_facts};
use vplan_testing::{Failure, FunctionCase};
use vplan_vectorize::{Context, Observer, Outcome, Remark, Seed};

use crate::Census;
use crate::native::machine::{MACHINES, Machine};

/// How a case that did not fail went.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// The results agree. These are the remarks on its loops, and the parts of their plans.
    Passed(Vec<Remark>, Census),
    /// The same in the interpreter, and clang compiles the code, but nothing here can run that.
    CompiledOnly(Vec<Remark>, Census),
    /// The scalar function traps, so the case shows nothing.
    Discarded(Trap),
    /// clang miscompiles the scalar function too, so the case shows nothing.
    Spoiled,
}

/// Generates the case that `bytes` describe, vectorizes it, and interprets both versions.
pub fn check_loops(bytes: &[u8]) -> Result<Verdict, Failure> {
    check_case(FunctionCase::generate(bytes))
}

/// The same for a nest and its schedule.
pub fn check_nests(bytes: &[u8]) -> Result<Verdict, Failure> {
    check_case(FunctionCase::generate_nest(bytes))
}

fn check_case(generated: Result<FunctionCase, Trap>) -> Result<Verdict, Failure> {
    let case = match generated {
        Ok(case) => case,
        Err(trap) => return Ok(Verdict::Discarded(trap)),
    };
    let Vectorized { function, remarks, census, .. } = vectorize(&case)?;
    match compare(&case, &function) {
        Ok(()) => Ok(Verdict::Passed(remarks, census)),
        Err(mut failure) => {
            failure.report.extend(remarks.iter().map(|remark| format!("{:?}\n", remark.decision)));
            Err(failure)
        }
    }
}

/// What its pipeline made of a case.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Vectorized {
    /// The function, in a form that can be run.
    pub function: Function,
    /// The remarks on its loops.
    pub remarks: Vec<Remark>,
    /// The remarks on its straight-line code.
    pub seeds: Vec<Seed>,
    /// The parts of the plans that were lowered.
    pub census: Census,
}

/// For each loop, the parts of its latest chain.
struct Chains(Vec<Census>);

impl Observer for Chains {
    fn before_loop(&mut self, _: Option<Location>) {
        self.0.push(Census::default());
    }

    fn after_transform(&mut self, stage: &str, _: &str, plan: &Plan) {
        if let Some(latest) = self.0.last_mut().filter(|_| stage == "chain") {
            *latest = Census::of(plan);
        }
    }
}

/// Runs the case's pipeline on a copy of its function.
pub fn vectorize(case: &FunctionCase) -> Result<Vectorized, Failure> {
    let mut chains = Chains(Vec::new());
    let mut census = Census::default();
    let (after, Outcome { remarks, seeds, .. }) = run_pipeline(case, &mut chains)?;
    chains.0.into_iter().for_each(|chain| census += chain);
    Ok(Vectorized { function: without_facts(&after), remarks, seeds, census })
}

pub(crate) fn run_pipeline(case: &FunctionCase, observer: &mut dyn Observer) -> Result<(Function, Outcome), Failure> {
    check_valid("the generator made invalid code", case, &case.declared)?;
    let target = &case.target;
    let mut after = case.declared.clone();
    let mut context = Context::new(Some(target), &case.options);
    context.observer = Some(observer);
    let pipeline = crate::blocks::registry().parse(case.passes).expect("cases name known passes");
    match caught(|| Ok(pipeline.run(&mut after, &mut context))) {
        Ok(Ok(outcome)) => Ok((after, outcome)),
        Ok(Err(error)) => {
            Err(Failure::new(&kind_of("invalid", &error.cause), &error.to_string(), case, None, Some(&after)))
        }
        Err(panic) => Err(Failure::new(&panic.kind, panic.details(), case, None, None)),
    }
}

/// What `native` compiles for: [`Target::NAMES`], and some CPUs by name.
pub fn native_targets() -> impl Iterator<Item = &'static str> {
    MACHINES.iter().map(|machine| machine.name)
}

/// One of [`native_targets`]. Reading its costs anew for each case would take as long as the case.
pub(crate) fn target_named(name: &str) -> &'static Target {
    static TARGETS: LazyLock<Vec<Target>> = LazyLock::new(|| MACHINES.iter().map(Machine::target).collect());
    &TARGETS[native_targets().position(|known| known == name).expect("cases name known targets")]
}

/// Checks that `after` verifies, and refines the case's function on each of its inputs. So must what legalization makes of it
/// for LLVM and, in a share of the cases, for Cranelift.
pub fn compare(case: &FunctionCase, after: &Function) -> Result<(), Failure> {
    let target = &case.target;
    let watched_target = is_integer_code(&case.function).then_some(target);
    refines(case, after, watched_target)?;
    if let Some(processor) = target.processor {
        refines_legalized(case, after, "LLVM", &Contract::llvm(processor), watched_target)?;
    }
    // Pieces take several times as long to interpret. The size of a function is as good as a random number.
    let insts = || after.blocks().flat_map(|block| after.body(block));
    let has_masked_access =
        insts().any(|(_, it)| matches!(it.kind, InstKind::MaskedLoad(_) | InstKind::MaskedStore(_)));
    let has_odd_integer = insts().any(|(value, _)| after.ty(value).element() == Scalar::Int(24));
    // Only a target with mask registers gets one, and Cranelift's has none.
    let has_mask_from_bits = insts().any(|(value, inst)| {
        inst.op() == Some(CastOp::Bitcast.into())
            && after.ty(value).element() == Scalar::BOOL
            && target.has_mask_registers
    });
    let is_fixed = after.attrs.vscale_range.is_none();
    if is_fixed && !has_masked_access && !has_mask_from_bits && !has_odd_integer && insts().count().is_multiple_of(4) {
        refines_legalized(case, after, "Cranelift", &vplan_cranelift::contract(), None)?;
    }
    Ok(())
}

fn refines_legalized(
    case: &FunctionCase,
    after: &Function,
    host: &str,
    contract: &Contract,
    watched_target: Option<&Target>,
) -> Result<(), Failure> {
    let mut legal = after.clone();
    let outcome = caught(|| Ok(legalize(&mut legal, contract, |_| false))).and_then(|changed| match changed {
        Ok(true) => refines(case, &legal, watched_target),
        Ok(false) => Ok(()),
        Err(illegal) => Err(Failure::new("illegal code", &illegal.to_string(), case, None, Some(after))),
    });
    outcome
        .map_err(|failure| Failure::plain(&format!("legalized for {host}: {}", failure.kind), failure.details().into()))
}
