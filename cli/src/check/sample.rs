//! Makes up one input for a function: its arguments, and the objects that it reaches through them and through globals.

use std::ops::Range;

use fastrand::Rng;
use itertools::Itertools;
use vplan_ir::interpret::{Lane, Memory};
use vplan_ir::{Function, InstKind, Scalar, Value, ValueAttrs, ValueDef};

use super::numbers::{Style, confine};
use super::shape::{Field, Shapes};
use crate::symbol;
use crate::text::printable;

/// The most bytes in all the objects of an input.
const MAX_BYTES: usize = 16 << 20;
/// The most objects. Further pointers are null, which ends lists and trees.
const MAX_OBJECTS: usize = 48;
/// How many objects the elements of an array of pointers share.
const ROWS: usize = 3;
/// A heap starts at a page.
const HEAP_ALIGN: u64 = 4096;
/// The bytes that each array in a heap has for an element, at the least. No bound keeps it out of the next array.
const HEAP_BYTES_PER_ELEMENT: usize = 16;
/// The bytes before each array in a heap. This also keeps their elements from lying whole pages apart.
const HEAP_GAP: usize = 320;

/// An array or a record.
#[derive(Clone)]
pub struct Object {
    pub name: String,
    pub address: u64,
    pub bytes: Vec<u8>,
    /// What it is shown as an array of.
    pub element: Scalar,
    /// The types of the floats that it holds.
    pub floats: Vec<Scalar>,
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
        let function = shapes.function;
        let mut random = Rng::with_seed(seed);
        let drawn = (random.u64(..=longest), Style::choose(&mut random));
        let (length, style) =
            if is_typical { (longest, [Style::Small, Style::Signed][seed as usize % 2]) } else { drawn };
        let mut maker = Maker {
            shapes,
            seeks_mixed_overlap: !is_typical && random.bool(),
            random,
            length,
            style,
            is_typical,
            object_bytes,
            sample: Self::default(),
            addresses: Memory::default(),
            shared: Vec::new(),
            heap: None,
        };
        for &global in &shapes.globals {
            let ValueDef::Global(symbol) = function.def(global) else { continue };
            let name = symbol::demangle(&symbol.name);
            let attrs = function.value_attrs(global);
            let index = maker.sample.objects.len();
            let address = maker.object(name, &shapes.behind(&[global]), attrs, attrs.readable_bytes > 0)?;
            maker.sample.objects[index].is_constant = symbol.is_constant;
            maker.sample.globals.push((global, address));
        }
        let arguments = function.arguments();
        maker.sample.arguments = vec![Vec::new(); arguments.len()];
        let order = widest_first(shapes, arguments.iter().map(std::slice::from_ref));
        // The heap must be there before anything points into it.
        for position in order.into_iter().sorted_by_key(|&position| shapes.is_heap_pointer(arguments[position])) {
            let argument = arguments[position];
            let name = argument_name(function, position);
            let ty = function.ty(argument);
            let lanes = (0..ty.lanes()).map(|_| maker.single(&name, ty.element(), &[argument]));
            maker.sample.arguments[position] = lanes.collect::<Result<_, _>>()?;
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

/// The order to make some arguments or fields in. Arrays of wide elements come first, since a narrower one fits inside
/// at either end, and is aligned there. What is no array stays behind the one before it, whose end it may be.
fn widest_first<'v>(shapes: &Shapes<'_>, all: impl Iterator<Item = &'v [Value]>) -> Vec<usize> {
    let strides = all.scan(u64::MAX, |stride, values| {
        *stride = shapes.behind(values).first().and_then(Field::stride).unwrap_or(*stride);
        Some(*stride)
    });
    strides.enumerate().sorted_by_key(|&(_, stride)| std::cmp::Reverse(stride)).map(|(position, _)| position).collect()
}

/// A pointer that later ones may be placed near.
#[derive(Clone, Copy)]
struct Shared {
    object: usize,
    offset: usize,
    stride: u64,
    element: Scalar,
    is_exclusive: bool,
}

/// Where a pointer goes, beside the arrays that are there already.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Placement {
    /// Right after the last array.
    Adjacent,
    /// Into any of them.
    Overlapping,
    /// Into one of another element type, if the input is yet to have such a pair.
    ApartUnlessMixed,
    Apart,
    /// Apart, even if nothing is read through it.
    Alone,
}

impl Placement {
    fn draw(random: &mut Rng) -> Self {
        match random.u8(..16) {
            0 => Self::Adjacent,
            1..5 => Self::Overlapping,
            5..12 => Self::ApartUnlessMixed,
            12..14 => Self::Apart,
            _ => Self::Alone,
        }
    }
}

/// The object that 32-bit pointers point into. It has a part of equal size for each, after one for constant addresses.
#[derive(Clone, Copy)]
struct Heap {
    object: usize,
    parts_used: usize,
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
    /// Whether two arrays of different element types are yet to be laid over each other.
    seeks_mixed_overlap: bool,
    heap: Option<Heap>,
}

impl Maker<'_> {
    /// An argument or a field, which the function knows as `values`. Poison if its type is one that only LLVM knows.
    fn single(&mut self, name: &str, ty: Scalar, values: &[Value]) -> Result<Lane, String> {
        let attrs = self.shapes.function.value_attrs(values[0]);
        Ok(match ty {
            _ if let Some(&quiet) = values.iter().find_map(|value| self.shapes.quiet.get(value)) => Some(quiet),
            _ if values.iter().any(|value| self.shapes.heap_sizes.contains(value)) => Some(self.heap_bytes() as u64),
            _ if values.iter().any(|value| self.shapes.heap_bases.contains(value)) => Some(self.heap(name, values)?),
            _ if let Some(heap) = self.heap.filter(|_| self.shapes.is_heap_pointer(values[0])) => {
                Some(self.heap_pointer(heap, values)?)
            }
            _ if ty == Scalar::Ptr || self.shapes.is_address(values) => Some(self.pointer(name, values, attrs)?),
            Scalar::Int(32 | 64) if self.is_typical => Some(confine(self.length, ty, attrs.range)),
            _ => {
                ty.is_element().then(|| confine(self.style.single(ty, self.length, &mut self.random), ty, attrs.range))
            }
        })
    }

    fn pointer(&mut self, name: &str, values: &[Value], mut attrs: ValueAttrs) -> Result<u64, String> {
        let function = self.shapes.function;
        let fields = self.shapes.behind(values);
        if function.ty(values[0]) != Scalar::Ptr.into() {
            // Cranelift's IR does not say how large a record is, but lets a load of one be moved out of its guard.
            let singles = fields.iter().filter(|field| field.stride().is_none());
            let ends =
                singles.filter_map(|field| Some(u64::try_from(field.reach.offset).ok()? + field.element.bytes()));
            attrs.readable_bytes = ends.max().unwrap_or(0);
        }
        if let Some(address) = self.near_another(&fields, attrs, None)? {
            return Ok(address);
        }
        if self.sample.objects.len() >= MAX_OBJECTS + self.shapes.globals.len() + function.arguments().len() {
            return Ok(0);
        }
        self.object(name.into(), &fields, attrs, false)
    }

    /// Now and then, an address in an array that is there already: in the heap if one is given, and otherwise outside.
    fn near_another(&mut self, fields: &[Field], attrs: ValueAttrs, heap: Option<Heap>) -> Result<Option<u64>, String> {
        let is_in_heap = |other: &Shared| self.heap.is_some_and(|heap| heap.object == other.object);
        let others = self.shared.iter().copied().filter(|other| is_in_heap(other) == heap.is_some()).collect_vec();
        let Some((other, distance)) = self.choose_neighbour(fields, attrs, &others) else { return Ok(None) };
        let object = &mut self.sample.objects[other.object];
        let offset = (other.offset as i64).saturating_add(distance).max(0) as u64;
        let address = object.address + offset;
        let end = offset.saturating_add(attrs.readable_bytes);
        if end > object.bytes.len() as u64 || !address.is_multiple_of(alignment(fields, attrs)) {
            return Ok(None);
        }
        object.least_bytes = object.least_bytes.max(end as usize);
        object.floats = object.floats.iter().copied().chain(floats_of(fields)).unique().collect();

        // What is read there should be numbers of its own type.
        let function = self.shapes.function;
        let is_load = |&access: &Value| function.inst(access).is_some_and(|it| matches!(it.kind, InstKind::Load(_)));
        for field in fields.iter().filter(|field| field.element != other.element && field.accesses.iter().any(is_load))
        {
            if let Some(stride) = field.stride() {
                let end = offset.saturating_add(stride.saturating_mul(self.length));
                self.fill(other.object, offset as usize, field, offset as usize..end as usize)?;
            }
        }
        Ok(Some(address))
    }

    /// The array to be near, and the bytes from its start.
    fn choose_neighbour(&mut self, fields: &[Field], attrs: ValueAttrs, others: &[Shared]) -> Option<(Shared, i64)> {
        let length = self.length as i64;
        let bytes = |elements: i64, stride: u64| elements.saturating_mul(stride as i64);
        let behind_last = others.last().map(|&last| (last, bytes(length, last.stride)));
        let placement = if self.is_typical { Placement::ApartUnlessMixed } else { Placement::draw(&mut self.random) };
        // A pointer that nothing is read through is likely to be the end of the array before it.
        let Some(field) = fields.first() else { return behind_last.filter(|_| placement != Placement::Alone) };
        let stride = field.stride().filter(|_| !attrs.no_alias)?;

        // Overlap is what run-time checks are there for.
        let is_mixed = |other: &Shared| (other.element, other.stride) != (field.element, stride);
        let open = others.iter().copied().filter(|other| !other.is_exclusive).collect_vec();
        let mixed = open.iter().copied().filter(is_mixed).collect_vec();
        let other = match placement {
            Placement::Apart | Placement::Alone => return None,
            _ if self.seeks_mixed_overlap && !mixed.is_empty() => {
                self.seeks_mixed_overlap = false;
                self.random.choice(mixed)?
            }
            Placement::Adjacent => return behind_last.filter(|(last, _)| !last.is_exclusive),
            Placement::Overlapping => self.random.choice(open)?,
            Placement::ApartUnlessMixed => return None,
        };
        let elements = self.random.i64(-8..=8) * [1, 1, 1, 4][self.random.usize(..4)];
        if !is_mixed(&other) {
            return Some((other, bytes(elements, stride)));
        }
        // Unequal strides come closest at the first iteration or at the last.
        let same_end = bytes(length, other.stride).saturating_sub(bytes(length, stride));
        let anchor = if self.random.bool() { 0 } else { same_end };
        let shift = if self.random.bool() { 0 } else { bytes(elements, stride) };
        Some((other, anchor.saturating_add(shift)))
    }

    fn heap_part_bytes(&self) -> usize {
        HEAP_GAP + self.object_bytes.max(self.length as usize * HEAP_BYTES_PER_ELEMENT)
    }

    fn heap_bytes(&self) -> usize {
        let arguments = self.shapes.function.arguments().iter();
        self.heap_part_bytes() * (1 + arguments.filter(|&&argument| self.shapes.is_heap_pointer(argument)).count())
    }

    /// Makes a heap, and gives its address. Pointers go into the first one.
    fn heap(&mut self, name: &str, values: &[Value]) -> Result<u64, String> {
        let object = self.sample.objects.len();
        let fields = self.shapes.behind(values);
        let address = self.allocate(name.into(), &fields, self.heap_bytes(), HEAP_ALIGN)?;
        for field in &fields {
            self.fill(object, 0, field, 0..self.heap_part_bytes())?;
        }
        self.heap.get_or_insert(Heap { object, parts_used: 1 });
        Ok(address)
    }

    /// The offset of an array in the heap.
    fn heap_pointer(&mut self, heap: Heap, values: &[Value]) -> Result<u64, String> {
        let fields = self.shapes.behind(values);
        if let Some(address) = self.near_another(&fields, ValueAttrs::default(), Some(heap))? {
            return Ok(address - self.sample.objects[heap.object].address);
        }
        let part = heap.parts_used * self.heap_part_bytes();
        let offset = part + HEAP_GAP;
        self.heap = Some(Heap { parts_used: heap.parts_used + 1, ..heap });
        for field in &fields {
            self.fill(heap.object, offset, field, part..part + self.heap_part_bytes())?;
        }
        self.share(heap.object, offset, &fields, ValueAttrs::default());
        Ok(offset as u64)
    }

    /// Lets later pointers be placed near this one, if it is to an array.
    fn share(&mut self, object: usize, offset: usize, fields: &[Field], attrs: ValueAttrs) {
        if let Some(field) = fields.first()
            && let Some(stride) = field.stride()
        {
            self.shared.push(Shared { object, offset, stride, element: field.element, is_exclusive: attrs.no_alias });
        }
    }

    /// Makes an object that has these fields, and gives the address that they count from.
    fn object(&mut self, name: String, fields: &[Field], attrs: ValueAttrs, is_exact: bool) -> Result<u64, String> {
        let align = alignment(fields, attrs);
        let array = fields.first().and_then(Field::stride);
        // Some functions look behind their pointers, or walk down from them.
        let behind = if is_exact || array.is_none() || self.is_typical {
            0
        } else {
            [0, 0, 0, 64, self.object_bytes / 2][self.random.usize(..5)]
        };
        let start = behind.next_multiple_of(align as usize);
        let least_bytes = start.saturating_add(attrs.readable_bytes as usize);
        let size = if is_exact { least_bytes } else { least_bytes.max(start + self.object_bytes) };
        let index = self.sample.objects.len();
        let address = self.allocate(name, fields, size, align)?;
        self.sample.objects[index].least_bytes = least_bytes;
        // Arrays come first, and single fields are written over them.
        let (arrays, singles) = fields.split_at(fields.partition_point(|field| field.stride().is_some()));
        let order = widest_first(self.shapes, singles.iter().map(|field| field.accesses.as_slice()));
        for field in arrays.iter().chain(order.into_iter().map(|position| &singles[position])) {
            self.fill(index, start, field, 0..size)?;
        }
        if !is_exact {
            self.share(index, start, fields, attrs);
        }
        Ok(address + start as u64)
    }

    /// Adds an object that is full of zeros, and gives its address.
    fn allocate(&mut self, name: String, fields: &[Field], size: usize, align: u64) -> Result<u64, String> {
        if size.max(align as usize) > MAX_BYTES - self.sample.bytes() {
            return Err(format!("its data would take more than {} MiB", MAX_BYTES >> 20));
        }
        let address = self.addresses.allocate(0, align);
        self.sample.objects.push(Object {
            name,
            address,
            bytes: vec![0; size],
            element: fields.first().map_or(Scalar::I8, |field| field.element),
            floats: floats_of(fields).collect(),
            is_array: fields.first().and_then(Field::stride).is_some(),
            singles: Vec::new(),
            align,
            is_constant: false,
            least_bytes: 0,
        });
        Ok(address)
    }

    /// Gives values to a field that counts from byte `start` of an object. An array gets them only `within` some bytes.
    fn fill(&mut self, object: usize, start: usize, field: &Field, within: Range<usize>) -> Result<(), String> {
        let ty = field.element;
        let offset = field.reach.offset.wrapping_add(start as i64);
        let name = self.sample.objects[object].name.clone();
        let size = ty.bytes() as usize;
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
        let first = within.start + offset.wrapping_sub(within.start as i64).rem_euclid(stride as i64) as usize;
        for at in (first..within.end.min(last + 1)).step_by(stride as usize) {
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

fn floats_of(fields: &[Field]) -> impl Iterator<Item = Scalar> {
    fields.iter().map(|field| field.element).filter(|element| element.is_float()).unique()
}
