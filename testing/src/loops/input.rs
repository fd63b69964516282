//! Arguments and buffers for one run. A buffer has no more bytes than the scalar function needs.

use std::cmp::Reverse;
use std::fmt;
use std::ops::Range;

use fastrand::Rng;
use itertools::Itertools;
use slotmap::SecondaryMap;
use vplan_ir::interpret::{Interpreter, Lane, Memory, Trap};
use vplan_ir::{
    Access, CastOp, Constant, Function, Inst, InstKind, Intrinsic, Op, Scalar, Value, ValueDef, low_bits, sign_extend,
};

use super::source::{Array, Data, Parameter, Signature};
use crate::choices::random_stream;

/// No access may be further than this from the origin of its buffer.
const MAX_REACH: i64 = 1 << 20;

/// A longer run would take the time of many cases.
const MAX_STEPS: u64 = 400_000;

/// An object in memory.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Buffer {
    /// What it holds before the run.
    pub bytes: Vec<u8>,
    /// The widest type in it, which gives its alignment. A buffer of floats holds no other type.
    pub element: Scalar,
    /// How far it starts after the start of a page.
    pub page_offset: u64,
}

impl Buffer {
    /// One that holds these bytes, as elements of this type, and ends where a page does.
    pub fn new(element: Scalar, bytes: Vec<u8>) -> Self {
        let size = (bytes.len() as u64).next_multiple_of(element.bytes().max(1));
        Self { bytes, element, page_offset: size.wrapping_neg() % Access::PAGE_BYTES }
    }
}

/// One argument of a run. A vector takes one for each lane.
#[derive(Clone, Copy, Debug)]
pub enum Argument {
    /// The type and the bits of a number.
    Number(Scalar, u64),
    /// The position of a buffer, and a distance in bytes from its start. That may lie outside the buffer.
    Pointer(usize, i64),
}

/// What a function is run on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Input {
    /// The objects. Several arguments may point into one.
    pub buffers: Vec<Buffer>,
    /// The arguments.
    pub arguments: Vec<Argument>,
}

/// Endless data, of which a buffer is one part. Positions are in bytes from an origin.
struct Region {
    data: Data,
    seed: u64,
    is_shared: bool,
    /// What the buffer must have even if nothing touches it.
    needed: Option<Range<i64>>,
    /// Whether some of its NaNs are signalling ones.
    may_signal: bool,
}

impl Input {
    /// An input for a function of your own.
    pub fn new(buffers: Vec<Buffer>, arguments: Vec<Argument>) -> Self {
        Self { buffers, arguments }
    }

    /// Lays the buffers out in a new memory, and gives that with the arguments, as the interpreter takes them.
    ///
    /// # Panics
    ///
    /// If an argument points into a buffer that it does not have.
    pub fn instantiate(&self) -> (Memory, Vec<Lane>) {
        let (memory, _, arguments) = self.lay_out();
        (memory, arguments)
    }

    /// The same, with the address of each buffer in between.
    #[doc(hidden)]
    pub fn lay_out(&self) -> (Memory, Vec<u64>, Vec<Lane>) {
        let mut memory = Memory::default();
        let place = |buffer: &Buffer| {
            let start = memory.allocate_at(buffer.bytes.len(), buffer.page_offset);
            memory.initialize(start, &buffer.bytes).expect("the object has the size of the buffer");
            start
        };
        let starts: Vec<u64> = self.buffers.iter().map(place).collect();
        let arguments = self.arguments.iter().map(|&argument| match argument {
            Argument::Number(_, bits) => Some(bits),
            Argument::Pointer(buffer, offset) => Some(starts[buffer].wrapping_add_signed(offset)),
        });
        let arguments = arguments.collect();
        (memory, starts, arguments)
    }

    pub(super) fn generate(function: &Function, signature: &Signature, mut rng: Rng) -> Result<Self, Trap> {
        let numbers = signature.draw(&mut rng);
        let overlap_percent = [0, 30, 90][rng.usize(..3)];
        let mut regions: Vec<Region> = Vec::new();
        let counts = signature.trip_counts(&numbers);
        let mut arguments: Vec<Argument> = vec![Argument::Pointer(0, 0); signature.parameters.len()];
        // An array can share the region of one with wider elements, so those come first.
        let width =
            |parameter: &Parameter| if let Parameter::Pointer(it) = parameter { it.data.ty().bits() } else { 0 };
        for (slot, &parameter) in signature.parameters.iter().enumerate().sorted_by_key(|(_, it)| Reverse(width(it))) {
            arguments[slot] = match parameter {
                Parameter::Number(variable) => {
                    let ty = function.ty(function.arguments()[slot]).element();
                    Argument::Number(ty, numbers.get(variable) as u64 & low_bits(ty.bits()))
                }
                Parameter::Pointer(array) => {
                    let wants_overlap = rng.u8(..100) < overlap_percent;
                    let (region, position) = place(array, &mut regions, wants_overlap, &counts, &mut rng);
                    if signature.pointers_in_bounds || array.readable_bytes > 0 {
                        cover(&mut regions[region].needed, position..position + array.readable_bytes as i64);
                    }
                    Argument::Pointer(region, position)
                }
            };
        }
        // What a minimum makes of a signalling NaN differs between machines.
        let is_extremum =
            |inst: &Inst| matches!(inst.kind, InstKind::Op(Op::Intrinsic(Intrinsic::MinNum | Intrinsic::MaxNum)));
        let may_signal = !function.blocks().flat_map(|block| function.body(block)).any(|(_, inst)| is_extremum(inst));
        regions.iter_mut().for_each(|region| region.may_signal = may_signal);
        let touched = measure(function, &regions, &arguments)?;
        Ok(Self::cut(&regions, &arguments, &touched))
    }

    /// The input with these parts of the regions. The pointers in `arguments` count from the origins.
    fn cut(regions: &[Region], arguments: &[Argument], spans: &[Range<i64>]) -> Self {
        let arguments = arguments.iter().map(|&argument| match argument {
            Argument::Pointer(region, position) => Argument::Pointer(region, position - spans[region].start),
            number @ Argument::Number(..) => number,
        });
        let buffers = regions.iter().zip(spans).map(|(region, span)| region.buffer(span));
        Self { buffers: buffers.collect(), arguments: arguments.collect() }
    }

    /// Runs a function, and shows each instruction but a phi to `observe` with its operands and its result. An operation on
    /// vectors is shown once for each lane, and any other instruction with its first.
    pub(super) fn trace(
        &self,
        function: &Function,
        mut observe: impl FnMut(Value, &Inst, &[Lane], Lane),
    ) -> Result<(), Trap> {
        let (mut memory, arguments) = self.instantiate();
        let mut known: SecondaryMap<Value, Vec<Lane>> =
            function.arguments().iter().copied().zip(arguments.iter().map(|&lane| vec![lane])).collect();
        let mut operands: Vec<Lane> = Vec::new();
        let mut interpreter = Interpreter::new(function);
        interpreter.fuel = MAX_STEPS;
        let run = interpreter.run_observed(&mut memory, &arguments, |value, lanes| {
            if let Some(inst) = function.inst(value).filter(|inst| inst.kind != InstKind::Phi) {
                let is_lane_wise = inst.op().is_some_and(|op| op != Op::Cast(CastOp::Bitcast));
                for index in 0..if is_lane_wise { lanes.len() } else { 1 } {
                    let lane = |&operand: &Value| match (known.get(operand), function.def(operand)) {
                        (Some(all), _) => all[index.min(all.len() - 1)],
                        (None, ValueDef::Constant(Constant::Lanes(all))) => all[index],
                        (None, _) => function.constant_bits(operand),
                    };
                    operands.clear();
                    operands.extend(inst.operands.iter().map(lane));
                    observe(value, inst, &operands, lanes.get(index).copied().flatten());
                }
            }
            lanes.clone_into(known.entry(value).expect("the function has the value").or_default());
        });
        run.map(drop).map_err(|stop| stop.trap)
    }
}

/// Gives an array a region of its own, or a place in one that its elements can share. There the two start together or,
/// after one of `counts` elements, end together, give or take a few.
fn place(array: Array, regions: &mut Vec<Region>, wants_overlap: bool, counts: &[i64], rng: &mut Rng) -> (usize, i64) {
    let ty = array.data.ty();
    let fits = |region: &Region| {
        let is_narrower = ty.is_int() && region.data.ty().is_int() && ty.bits() < region.data.ty().bits();
        region.is_shared && (region.data == array.data || is_narrower)
    };
    let hosts: Vec<usize> = regions.iter().positions(fits).collect();
    if let Some(region) = rng.choice(hosts).filter(|_| wants_overlap && !array.no_alias) {
        let reach = [0, 2, 9, 40, 150][rng.usize(..5)];
        let count = rng.choice(counts).copied().unwrap_or(0) * [0, 0, 1, -1][rng.usize(..4)];
        let lead = count * (regions[region].size() - ty.bytes() as i64);
        return (region, lead + rng.i64(-reach..=reach) * ty.bytes() as i64);
    }
    regions.push(Region {
        data: array.data,
        seed: rng.u64(..),
        is_shared: !array.no_alias,
        needed: None,
        may_signal: false,
    });
    (regions.len() - 1, 0)
}

/// The size of a load or a store.
pub(super) fn accessed_bytes(function: &Function, value: Value) -> Option<u64> {
    let inst = function.inst(value).filter(|inst| matches!(inst.kind, InstKind::Load(_) | InstKind::Store(_)))?;
    let ty = function.ty(inst.operands.get(1).copied().unwrap_or(value));
    Some(ty.element().bytes() * u64::from(ty.lanes()))
}

fn cover(span: &mut Option<Range<i64>>, more: Range<i64>) {
    *span = Some(span.take().map_or(more.clone(), |span| span.start.min(more.start)..span.end.max(more.end)));
}

/// Finds the part of each region that a run needs, by running on larger and larger parts.
fn measure(function: &Function, regions: &[Region], arguments: &[Argument]) -> Result<Vec<Range<i64>>, Trap> {
    let mut spans: Vec<Range<i64>> = regions.iter().map(|region| -24 * region.size()..104 * region.size()).collect();
    loop {
        let input = Input::cut(regions, arguments, &spans);
        let starts = input.lay_out().1;
        let locate = |address: u64| {
            let region = starts.iter().position_min_by_key(|start| start.abs_diff(address)).unwrap_or(0);
            (region, (address.wrapping_sub(starts[region]) as i64).saturating_add(spans[region].start))
        };
        let mut touched: Vec<Option<Range<i64>>> = regions.iter().map(|region| region.needed.clone()).collect();
        let run = input.trace(function, |value, _, operands, _| {
            if let (Some(bytes), [Some(address), ..]) = (accessed_bytes(function, value), operands) {
                let (region, position) = locate(*address);
                // Any other is in the function's own frame.
                if spans[region].contains(&position) {
                    cover(&mut touched[region], position..position + bytes as i64);
                }
            }
        });
        match run {
            Ok(()) => {
                let spans = touched.into_iter().map(Option::unwrap_or_default).zip(regions);
                return Ok(spans.map(|(span, region)| span.start & -region.size()..span.end).collect());
            }
            Err(Trap::OutOfBounds(address)) if (-MAX_REACH..MAX_REACH).contains(&locate(address).1) => {
                let (region, position) = locate(address);
                cover(&mut touched[region], position..position + 8);
                // The other regions would soon run out too.
                for (span, touched) in spans.iter_mut().zip(touched.into_iter().map(Option::unwrap_or_default)) {
                    let far =
                        [touched.start, touched.end].map(|end| (4 * end).clamp(-2 * MAX_REACH, 2 * MAX_REACH) & -8);
                    *span = span.start.min(far[0])..span.end.max(far[1]);
                }
            }
            Err(trap) => return Err(trap),
        }
    }
}

/// A signalling NaN in the place of a quiet one. Any other element stays.
fn signalling(ty: Scalar, bits: u64) -> u64 {
    let is_nan = ty.is_float() && ty.float_value(bits).is_nan();
    if is_nan { ty.float_bits(f64::INFINITY) | 1 } else { bits }
}

impl Region {
    fn size(&self) -> i64 {
        self.data.ty().bytes() as i64
    }

    /// The span starts at an element.
    fn buffer(&self, span: &Range<i64>) -> Buffer {
        let size = self.size() as usize;
        let length = (span.end - span.start) as usize;
        let mut bytes: Vec<u8> = Vec::with_capacity(length + size);
        for position in span.clone().step_by(size) {
            let mut rng = random_stream(self.seed, position as u64);
            let drawn = self.data.draw(self.seed as u8, &mut rng);
            let bits = if self.may_signal && rng.bool() { signalling(self.data.ty(), drawn) } else { drawn };
            bytes.extend_from_slice(&bits.to_le_bytes()[..size]);
        }
        bytes.truncate(length);
        // Next to the start of a page, at the end of one, or across one.
        let in_first_page = match (self.seed >> 8) % 4 {
            0 => Access::PAGE_BYTES as usize - size,
            1 => length.next_multiple_of(size),
            _ => (self.seed >> 16) as usize % (length / size + 1) * size,
        };
        Buffer {
            bytes,
            element: self.data.ty(),
            page_offset: (in_first_page as u64).wrapping_neg() % Access::PAGE_BYTES,
        }
    }
}

pub(crate) fn show_number(ty: Scalar, bits: u64) -> String {
    match ty {
        Scalar::Ptr => format!("{bits:#x}"),
        _ if ty.is_float() => format!("{:?}", ty.float_value(bits)),
        _ => sign_extend(bits, ty.bits()).to_string(),
    }
}

/// The arguments, and how each buffer starts.
impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 24;
        let arguments = self.arguments.iter().enumerate().map(|(position, argument)| match *argument {
            Argument::Number(ty, bits) => format!("%{position} = {}", show_number(ty, bits)),
            Argument::Pointer(buffer, offset) => format!("%{position} = buffer{buffer}{offset:+}"),
        });
        write!(f, "{}", arguments.format(", "))?;
        for (position, (Buffer { bytes, element, .. }, start)) in self.buffers.iter().zip(self.lay_out().1).enumerate()
        {
            let elements = bytes.chunks(element.bytes() as usize);
            let more = if elements.len() > SHOWN { " ..." } else { "" };
            let words = elements.map(|chunk| chunk.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)));
            let shown = words.take(SHOWN).map(|bits| show_number(*element, bits)).format(" ");
            write!(f, "\nbuffer{position} at {start:#x}, {} bytes of {element}: {shown}{more}", bytes.len())?;
        }
        Ok(())
    }
}
