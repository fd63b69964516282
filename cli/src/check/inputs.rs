//! Finds inputs on which a function has just one right outcome.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan_ir::interpret::{Interpreter, Lane, Memory, Stop, Trap};
use vplan_ir::{Function, InstKind, Value};

use super::audit::{Audit, Promises};
use super::sample::{Request, Sample};
use super::shape::Shapes;
use crate::report::{Place, Places, printable};

/// The sizes to try for each object, until the function stays inside.
const OBJECT_BYTES: [usize; 3] = [4 << 10, 32 << 10, 256 << 10];
/// The instructions that one scalar run may take.
pub const RUN_FUEL: u64 = 4_000_000;

/// What a run gave, and the memory after it.
pub struct Outcome {
    pub result: Result<Vec<Lane>, Stop>,
    pub memory: Memory,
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
    /// The work so far, in instructions.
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
    let (mut interpreter, mut memory) = (Interpreter::with_globals(function, &sample.globals), sample.memory());
    interpreter.fuel = fuel;
    Outcome { result: interpreter.run_observed(&mut memory, &sample.arguments.concat(), observe), memory }
}

impl<'a> Inputs<'a> {
    pub fn new(function: &'a Function, places: &'a dyn Places) -> Self {
        Self { function, places, shapes: Shapes::new(function), promises: Promises::new(function), steps: 0 }
    }

    /// An input, with the function's outcome on it. A typical one is only for timing, so promises are not checked.
    pub fn usable(&mut self, request: Request) -> Result<(Sample, Outcome), Unusable> {
        let mut unusable = Unusable { cause: String::new(), trap: None };
        for bytes in OBJECT_BYTES {
            let sample =
                Sample::generate(&self.shapes, request, bytes).map_err(|cause| Unusable { cause, trap: None })?;
            let mut audit = Audit::new(&self.promises, &sample);
            let outcome = run(self.function, &sample, RUN_FUEL, |value, lanes| {
                if !request.is_typical {
                    audit.observe(value, lanes);
                }
            });
            self.steps += audit.steps + sample.bytes() as u64 / 8;
            match (outcome.result.as_ref(), audit.objection) {
                (_, Some((objection, value))) => {
                    return Err(Unusable {
                        cause: format!("{objection}{}", self.place(self.function, value)),
                        trap: None,
                    });
                }
                (Ok(_), None) if request.is_typical => return Ok((sample, outcome)),
                (Ok(_), None) => {
                    // With objects that end where the scalar function stops, vector code that reads further traps.
                    let tight = sample.trimmed(&audit.touched);
                    let again = run(self.function, &tight, RUN_FUEL, |_, _| {});
                    return Ok(if again.result == outcome.result { (tight, again) } else { (sample, outcome) });
                }
                (Err(&stop), None) => {
                    unusable = Unusable { cause: self.describe(self.function, stop), trap: Some(stop.trap) };
                    if !matches!(stop.trap, Trap::OutOfBounds(_) | Trap::PoisonAddress) {
                        break;
                    }
                }
            }
        }
        Err(unusable)
    }

    /// An input with roomy objects, for a function that the interpreter cannot run.
    pub fn untried(&self, request: Request) -> Result<Sample, String> {
        Sample::generate(&self.shapes, request, OBJECT_BYTES[1])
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
