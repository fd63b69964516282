//! Makes up one input for a function: its arguments, and the objects that it reaches through them and through globals.

use std::ops::Range;

use fastrand::Rng;
use vplan_ir::interpret::{Lane, Memory};
use vplan_ir::{Function, Scalar, Value, ValueAttrs, ValueDef};

use super::numbers::{Style, confine};
use super::shape::{Field, Shapes};
use crate::report::printable;
use crate::symbol;

/// The most bytes in all the objects of an input.
const MAX_BYTES: usize = 16 << 20;
/// The most objects. Further pointers are null, which ends lists and trees.
const MAX_OBJECTS: usize = 48;
/// How many objects the elements of an array of pointers share.
const ROWS: usize = 3;

/// An array or a record.
#[derive(Clone)]
pub struct Object {
    pub name: String,
    pub address: u64,
    pub bytes: Vec<u8>,
    /// What it is shown as an array of.
    pub element: Scalar,
    pub holds_floats: bool,
    /// Whether the function indexes it.
    pub is_array: bool,
    /// The places that it reads or writes by themselves, each with its type.
    pub singles: Vec<(usize, Scalar)>,
    align: u64,
    is_constant: bool,
    /// The function may rely on this many bytes, whether it touches them or not.
    least_bytes: usize,
}

impl Object {
    pub fn range(&self) -> Range<u64> {
        self.address..self.address + self.bytes.len() as u64
    }
}

/// Which input to make.
#[derive(Clone, Copy)]
pub struct Request {
    pub seed: u64,
    /// The greatest length.
    pub longest: u64,
    /// Whether it is for timing: all lengths are the greatest, nothing overlaps, and the numbers are small.
    pub is_typical: bool,
}

/// One input.
#[derive(Clone, Default)]
pub struct Sample {
    /// The lanes of each argument.
    pub arguments: Vec<Vec<Lane>>,
    pub globals: Vec<(Value, u64)>,
    pub objects: Vec<Object>,
}

impl Sample {
    /// The input for a request. Objects of unknown size get `object_bytes`.
    pub fn generate(shapes: &Shapes<'_>, request: Request, object_bytes: usize) -> Result<Self, String> {
        let Request { seed, longest, is_typical } = request;
        let (function, mut random) = (shapes.function, Rng::with_seed(seed));
        let drawn = (random.u64(..=longest), Style::choose(&mut random));
        let (length, style) =
            if is_typical { (longest, [Style::Small, Style::Signed][seed as usize % 2]) } else { drawn };
        let (sample, addresses) = (Self::default(), Memory::default());
        let mut maker =
            Maker { shapes, random, length, style, is_typical, object_bytes, sample, addresses, shared: Vec::new() };
        for &global in &shapes.globals {
            let ValueDef::Global(symbol) = function.def(global) else { continue };
            let (name, attrs) = (symbol::demangle(&symbol.name), function.value_attrs(global));
            let index = maker.sample.objects.len();
            let address = maker.object(name, &shapes.behind(&[global]), attrs, attrs.readable_bytes > 0)?;
            maker.sample.objects[index].is_constant = symbol.is_constant;
            maker.sample.globals.push((global, address));
        }
        for (position, &argument) in function.arguments().iter().enumerate() {
            let (name, ty) = (argument_name(function, position), function.ty(argument));
            let lanes = (0..ty.lanes()).map(|_| maker.single(&name, ty.element(), &[argument]));
            let lanes = lanes.collect::<Result<_, _>>()?;
            maker.sample.arguments.push(lanes);
        }
        Ok(maker.sample)
    }

    pub fn bytes(&self) -> usize {
        self.objects.iter().map(|object| object.bytes.len()).sum()
    }

    /// The memory that a run starts with.
    pub fn memory(&self) -> Memory {
        let mut memory = Memory::default();
        for object in &self.objects {
            let address = memory.allocate(object.bytes.len(), object.align);
            let protect = |memory: &mut Memory| if object.is_constant { memory.protect(address) } else { Ok(()) };
            let done = memory.initialize(address, &object.bytes).and_then(|()| protect(&mut memory));
            done.expect("an object holds its own bytes");
        }
        memory
    }

    /// The same input, with each object cut off after the number of bytes that `touched` has for it.
    pub fn trimmed(&self, touched: &[usize]) -> Self {
        let mut trimmed = self.clone();
        let objects = trimmed.objects.iter_mut().zip(touched);
        objects.for_each(|(object, &touched)| object.bytes.truncate(touched.max(object.least_bytes)));
        trimmed
    }
}

/// What reports call an argument.
pub fn argument_name(function: &Function, position: usize) -> String {
    let name = function.value_name(function.arguments()[position]);
    name.map_or_else(|| format!("arg{position}"), printable)
}

/// A pointer that later ones may be placed near.
#[derive(Clone, Copy)]
struct Shared {
    object: usize,
    offset: usize,
    stride: usize,
    is_exclusive: bool,
}

struct Maker<'s> {
    shapes: &'s Shapes<'s>,
    random: Rng,
    /// What most counts are.
    length: u64,
    /// What most data is like.
    style: Style,
    is_typical: bool,
    object_bytes: usize,
    sample: Sample,
    /// Has an empty object for each of the sample's, to learn its address.
    addresses: Memory,
    shared: Vec<Shared>,
}

impl Maker<'_> {
    /// An argument or a field, which the function knows as `values`. Poison if its type is one that only LLVM knows.
    fn single(&mut self, name: &str, ty: Scalar, values: &[Value]) -> Result<Lane, String> {
        let attrs = self.shapes.function.value_attrs(values[0]);
        Ok(match ty {
            _ if ty == Scalar::Ptr || self.shapes.is_address(values) => Some(self.pointer(name, values, attrs)?),
            Scalar::Int(32 | 64) if self.is_typical => Some(confine(self.length, ty, attrs.range)),
            _ => {
                ty.is_element().then(|| confine(self.style.single(ty, self.length, &mut self.random), ty, attrs.range))
            }
        })
    }

    fn pointer(&mut self, name: &str, values: &[Value], attrs: ValueAttrs) -> Result<u64, String> {
        let fields = self.shapes.behind(values);
        let is_array = fields.first().is_some_and(|field| field.stride().is_some());
        let can_share = |other: &&Shared| !other.is_exclusive && !attrs.no_alias && is_array;
        let near = match (if self.is_typical { 8 } else { self.random.u8(..16) }, self.shared.last()) {
            // A pointer that nothing is read through is likely to be the end of the array before it.
            (0..14, Some(&last)) if fields.is_empty() => Some((last, self.length as i64)),
            (0, Some(last)) if can_share(&last) => Some((*last, self.length as i64)),
            // Overlap is what run-time checks are there for.
            (1..5, _) => {
                let other = self.random.choice(self.shared.iter().filter(can_share).collect::<Vec<_>>());
                other.map(|&other| (other, self.random.i64(-8..=8) * [1, 1, 1, 4][self.random.usize(..4)]))
            }
            _ => None,
        };
        if let Some((other, elements)) = near {
            let (object, offset) = (&mut self.sample.objects[other.object], other.offset as i64);
            let offset = (offset + elements.saturating_mul(other.stride as i64)).max(0) as u64;
            let (address, end) = (object.address + offset, offset.saturating_add(attrs.readable_bytes));
            if end <= object.bytes.len() as u64 && address.is_multiple_of(alignment(&fields, attrs)) {
                object.least_bytes = object.least_bytes.max(end as usize);
                return Ok(address);
            }
        }
        if self.sample.objects.len() >= MAX_OBJECTS + self.shapes.globals.len() + self.shapes.function.arguments().len()
        {
            return Ok(0);
        }
        self.object(name.into(), &fields, attrs, false)
    }

    /// Makes an object that has these fields, and gives the address that they count from.
    fn object(&mut self, name: String, fields: &[Field], attrs: ValueAttrs, is_exact: bool) -> Result<u64, String> {
        let (align, array) = (alignment(fields, attrs), fields.first().and_then(Field::stride));
        // Some functions look behind their pointers, or walk down from them.
        let behind = if is_exact || array.is_none() || self.is_typical {
            0
        } else {
            [0, 0, 0, 64, self.object_bytes / 2][self.random.usize(..5)]
        };
        let start = behind.next_multiple_of(align as usize);
        let least_bytes = start.saturating_add(attrs.readable_bytes as usize);
        let size = if is_exact { least_bytes } else { least_bytes.max(start + self.object_bytes) };
        if size.max(align as usize) > MAX_BYTES - self.sample.bytes() {
            return Err(format!("its data would take more than {} MiB", MAX_BYTES >> 20));
        }

        let (index, address) = (self.sample.objects.len(), self.addresses.allocate(0, align));
        let (bytes, element) = (vec![0; size], fields.first().map_or(Scalar::I8, |field| field.element));
        let (singles, is_array, is_constant) = (Vec::new(), array.is_some(), false);
        self.sample.objects.push(Object {
            name,
            address,
            bytes,
            element,
            holds_floats: fields.iter().any(|field| field.element.is_float()),
            is_array,
            singles,
            align,
            is_constant,
            least_bytes,
        });
        for field in fields {
            self.fill(index, start, field)?;
        }
        if let Some(stride) = array.filter(|_| !is_exact) {
            self.shared.push(Shared {
                object: index,
                offset: start,
                stride: stride as usize,
                is_exclusive: attrs.no_alias,
            });
        }
        Ok(address + start as u64)
    }

    fn fill(&mut self, object: usize, start: usize, field: &Field) -> Result<(), String> {
        let (ty, offset) = (field.element, field.reach.offset.wrapping_add(start as i64));
        let (name, size) = (self.sample.objects[object].name.clone(), ty.bytes() as usize);
        let Some(last) = self.sample.objects[object].bytes.len().checked_sub(size) else { return Ok(()) };
        let put = |maker: &mut Self, at: usize, bits: u64| {
            maker.sample.objects[object].bytes[at..at + size].copy_from_slice(&bits.to_le_bytes()[..size]);
        };
        let Some(stride) = field.stride().filter(|&stride| stride <= MAX_BYTES as u64) else {
            if let Ok(at) = usize::try_from(offset)
                && at <= last
                && let Some(bits) = self.single(&format!("{name}.{at}"), ty, &field.accesses)?
            {
                put(self, at, bits);
                self.sample.objects[object].singles.push((at, ty));
            }
            return Ok(());
        };

        let attrs = self.shapes.function.value_attrs(field.accesses[0]);
        let rows = (0..if ty == Scalar::Ptr { ROWS } else { 0 }).map(|row| format!("{name}.row{row}"));
        let rows = rows.map(|name| self.pointer(&name, &field.accesses, attrs)).collect::<Result<Vec<_>, _>>()?;
        let style =
            if self.random.u8(..4) == 0 && !self.is_typical { Style::choose(&mut self.random) } else { self.style };
        // A stream of its own keeps the rest of the input the same at any size of object.
        let mut random = self.random.fork();
        for at in (offset.rem_euclid(stride as i64) as usize..=last).step_by(stride as usize) {
            let row = random.choice(&rows).copied();
            put(self, at, row.unwrap_or_else(|| confine(style.element(ty, &mut random), ty, attrs.range)));
        }
        Ok(())
    }
}

/// No more than the function asks for, so that vector code which assumes more traps.
fn alignment(fields: &[Field], attrs: ValueAttrs) -> u64 {
    fields.iter().map(|field| field.align).fold(attrs.align.max(1), u64::max)
}
