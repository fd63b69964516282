//! Finds inputs on which a function is defined, and the outcomes that are right on them.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan_ir::interpret::{Interpreter, Lane, Memory, Stop, Trap};
use vplan_ir::{Block, Function, InstKind, Value};

use super::audit::{Audit, Promises, Tags};
use super::leeway::Leeway;
use super::sample::{Request, Sample};
use super::shape::Shapes;
use crate::remarks::{Place, Places};
use crate::text::printable;

/// The sizes to try for each object, until the function stays inside.
const OBJECT_BYTES: [usize; 3] = [4 << 10, 32 << 10, 256 << 10];
/// The instructions that one scalar run may take.
pub const RUN_FUEL: u64 = 4_000_000;

/// What a run gave, and the memory after it.
pub struct Outcome {
    pub result: Result<Vec<Lane>, Stop>,
    pub memory: Memory,
}

/// The outcome of the scalar function, and how far another may differ from it.
pub struct Expected {
    pub outcome: Outcome,
    pub leeway: Leeway,
    /// For the user: why a greater difference would show nothing either, if that is so.
    pub doubt: Option<String>,
}

/// Why an input shows nothing.
pub struct Unusable {
    /// For the user.
    pub cause: String,
    /// What stopped the run, if something did.
    pub trap: Option<Trap>,
}

pub struct Inputs<'a> {
    function: &'a Function,
    places: &'a dyn Places,
    shapes: Shapes<'a>,
    promises: Promises<'a>,
    /// The work so far, in audited instructions. An eighth as much is charged for any other, and for a byte of input.
    pub steps: u64,
}

/// They only let a back end share stack slots, and the interpreter would stop at them.
pub fn drop_lifetime_markers(function: &mut Function) {
    for block in function.blocks().collect_vec() {
        let is_marker =
            |kind: &InstKind| matches!(kind, InstKind::Opaque(it) if it.name.starts_with("call llvm.lifetime."));
        let markers = function.body(block).filter(|(_, inst)| is_marker(&inst.kind)).map(|(value, _)| value);
        let markers: FxHashSet<Value> = markers.collect();
        function.retain_insts(block, |value| !markers.contains(&value));
    }
}

pub fn run(function: &Function, sample: &Sample, fuel: u64, observe: impl FnMut(Value, &[Lane])) -> Outcome {
    run_at(function, sample, 1, fuel, observe)
}

/// The same with scalable vectors, at this `vscale` or the nearest that the function is for.
pub fn run_at(
    function: &Function,
    sample: &Sample,
    vscale: u32,
    fuel: u64,
    observe: impl FnMut(Value, &[Lane]),
) -> Outcome {
    let (least, most) = function.attrs.vscale_range.unwrap_or((1, 1));
    let mut interpreter = Interpreter::at_vscale(function, &sample.globals, vscale.clamp(least, most));
    let mut memory = sample.memory();
    interpreter.fuel = fuel;
    Outcome { result: interpreter.run_observed(&mut memory, &sample.arguments.concat(), observe), memory }
}

impl<'a> Inputs<'a> {
    pub fn new(function: &'a Function, tags: Tags, places: &'a dyn Places) -> Self {
        Self { function, places, shapes: Shapes::new(function), promises: Promises::new(function, tags), steps: 0 }
    }

    /// An input, with what the function may do on it.
    pub fn usable(&mut self, request: Request) -> Result<(Sample, Expected), Unusable> {
        let mut unusable = Unusable { cause: String::new(), trap: None };
        for bytes in OBJECT_BYTES {
            let sample =
                Sample::generate(&self.shapes, request, bytes).map_err(|cause| Unusable { cause, trap: None })?;
            // An audit is slow, so the run is first seen to end.
            let mut steps = 0;
            let outcome = run(self.function, &sample, RUN_FUEL, |_, _| steps += 1);
            self.steps += (steps + sample.bytes() as u64) / 8;
            let Err(mut stop) = outcome.result else { return self.audited(sample, outcome, request) };
            if self.is_failed_bounds_check(stop) {
                stop.trap = Trap::PoisonAddress;
            }
            unusable = Unusable { cause: self.describe(self.function, stop), trap: Some(stop.trap) };
            if !matches!(stop.trap, Trap::OutOfBounds(_) | Trap::PoisonAddress) {
                break;
            }
        }
        Err(unusable)
    }

    /// In a function that checks the bounds of a heap, a block that only traps stands for an access outside it.
    fn is_failed_bounds_check(&self, stop: Stop) -> bool {
        let only_traps = |block: Block| self.function.insts(block) == [stop.value];
        !self.shapes.heap_sizes.is_empty() && self.function.block_of(stop.value).is_some_and(only_traps)
    }

    fn audited(&mut self, sample: Sample, outcome: Outcome, request: Request) -> Result<(Sample, Expected), Unusable> {
        let mut audit = Audit::new(&self.promises, &sample);
        run(self.function, &sample, RUN_FUEL, |value, lanes| audit.observe(value, lanes));
        let Audit { steps, touched, objection, leeway, .. } = audit;
        self.steps += steps;
        if let Some((objection, value)) = objection {
            return Err(Unusable { cause: self.with_place(objection, value), trap: None });
        }
        let (sample, outcome) =
            if request.is_typical { (sample, outcome) } else { self.tightened(sample, outcome, &touched) };
        let doubt = leeway.doubt.map(|(doubt, value)| self.with_place(doubt.cause(), value));
        Ok((sample, Expected { outcome, leeway, doubt }))
    }

    /// With objects that end where the scalar function stops, vector code that reads further traps.
    fn tightened(&self, sample: Sample, outcome: Outcome, touched: &[usize]) -> (Sample, Outcome) {
        let tight = sample.trimmed(touched);
        let again = run(self.function, &tight, RUN_FUEL, |_, _| {});
        if again.result == outcome.result { (tight, again) } else { (sample, outcome) }
    }

    /// An input with roomy objects, for a function that the interpreter cannot run. Nothing audits it, so it is a
    /// typical one: an overlap might break a promise, and a NaN might have other bits.
    pub fn untried(&self, request: Request) -> Result<Sample, String> {
        Sample::generate(&self.shapes, Request { is_typical: true, ..request }, OBJECT_BYTES[1])
    }

    fn with_place(&self, cause: &str, value: Value) -> String {
        format!("{cause}{}", self.place(self.function, value))
    }

    fn place(&self, function: &Function, value: Value) -> String {
        // A phi has no place of its own.
        let block = function.block_of(value).map_or(&[][..], |block| function.insts(block));
        let mut from_here = block.iter().skip_while(|&&other| other != value);
        let place = from_here.find_map(|&value| Place::new(self.places, function.inst(value)?.location));
        place.map(|place| format!(" at {}", crate::explain::excerpt::shown(&place))).unwrap_or_default()
    }

    /// Why a run of either version stopped, for the user.
    pub fn describe(&self, function: &Function, stop: Stop) -> String {
        let what = match (stop.trap, function.inst(stop.value).map(|inst| &inst.kind)) {
            (Trap::Unsupported, _) if function.attrs.has_short_pointers => {
                "the interpreter has no pointers of 32 bits".into()
            }
            (Trap::Unsupported, Some(InstKind::Opaque(opaque))) => match opaque.name.split_once(' ') {
                Some(("call" | "invoke", callee)) => {
                    format!("the interpreter cannot call `{}`", crate::symbol::demangle(callee))
                }
                _ => format!("the interpreter cannot run `{}`", printable(&opaque.name)),
            },
            (Trap::Unsupported, _) => {
                format!("the interpreter cannot run `{}`", printable(&function.show_inst(stop.value)))
            }
            (Trap::OutOfBounds(_) | Trap::PoisonAddress, _) => "an access is out of bounds".into(),
            (Trap::Misaligned(_), _) => "an access is misaligned".into(),
            (Trap::ReadOnly(_), _) => "a constant is written".into(),
            (trap, _) => trap.to_string(),
        };
        what + &self.place(function, stop.value)
    }
}
