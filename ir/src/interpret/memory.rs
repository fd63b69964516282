//! Separate objects, far apart, whose bytes know whether they are poison and whether they were written.

use std::ops::Range;

use super::{Lane, Trap};
use crate::{Access, ConstantTable, Scalar, low_bits};

/// Each object lies in the middle of a region of its own, so no 32-bit index over elements of up to 1 KiB leads from
/// one to another. That leaves room for two million objects, twice as many as one run may allocate.
const REGION_BITS: u32 = 43;

#[derive(Clone, Copy, Debug, Default)]
struct Byte {
    bits: Option<u8>,
    is_written: bool,
    /// It was stored as part of a NaN, whose payload is free.
    in_nan: bool,
    /// If that NaN is quiet, the bits that every quiet one sets in this byte.
    quiet_nan_bits: Option<u8>,
}

impl Byte {
    /// Whether both are parts of NaNs. This one may have been stored as an integer, as legalization does with 16-bit floats.
    fn is_nan_like(&self, reference: &Self) -> bool {
        let is_quiet_too = self.bits.zip(reference.quiet_nan_bits).is_some_and(|(bits, set)| bits & set == set);
        (self.in_nan && reference.in_nan) || is_quiet_too
    }
}

#[derive(Clone, Debug)]
struct Object {
    start: u64,
    bytes: Vec<Byte>,
    is_read_only: bool,
}

/// The memory of a run. It is little-endian.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    objects: Vec<Object>,
    /// If speculative loads are held to aligned vectors, the size of the widest.
    widest_read_ahead: Option<u64>,
}

/// The first byte at which one memory does not refine another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Mismatch {
    /// A byte is different.
    #[error("the byte at {address:#x} is {}, not {expected:#04x}", found.map_or("poison".into(), |bits| format!("{bits:#04x}")))]
    Byte {
        /// Where it is.
        address: u64,
        /// What the reference has.
        expected: u8,
        /// What the other has; `None` is poison.
        found: Option<u8>,
    },
    /// A byte was written that the reference did not write. Another thread may own it, whatever its value.
    #[error("the byte at {0:#x} is written, and should not be")]
    ExtraWrite(u64),
    /// The two do not have the same objects.
    #[error("the objects differ")]
    Objects,
}

impl Memory {
    /// Makes an object full of poison. Its address is a multiple of `align`, a power of two, and of no greater one.
    pub fn allocate(&mut self, bytes: usize, align: u64) -> u64 {
        self.allocate_at(bytes, align)
    }

    /// The same, `offset` bytes after the start of a page.
    pub fn allocate_at(&mut self, bytes: usize, offset: u64) -> u64 {
        let start = ((self.objects.len() as u64 + 1) << REGION_BITS) + (1 << (REGION_BITS - 1)) + offset;
        self.objects.push(Object { start, bytes: vec![Byte::default(); bytes], is_read_only: false });
        start
    }

    /// Makes an object that holds a table, and may only be read.
    pub(super) fn allocate_table(&mut self, table: &ConstantTable) -> u64 {
        let size = table.element.bytes() as usize;
        let bytes = table.entries.iter().flat_map(|entry| entry.to_le_bytes().into_iter().take(size));
        let start = self.allocate(0, ConstantTable::ALIGN);
        let object = self.objects.last_mut().expect("it has just been made");
        object.bytes = bytes.map(|bits| Byte { bits: Some(bits), ..Byte::default() }).collect();
        object.is_read_only = true;
        start
    }

    /// Sets bytes before a run. They do not count as written.
    pub fn initialize(&mut self, address: u64, bytes: &[u8]) -> Result<(), Trap> {
        let (object, span) = self.locate(address, bytes.len() as u64, 1)?;
        for (byte, &bits) in self.objects[object].bytes[span].iter_mut().zip(bytes) {
            *byte = Byte { bits: Some(bits), ..Byte::default() };
        }
        Ok(())
    }

    /// Forbids stores to the object that `address` is in bounds of.
    pub fn protect(&mut self, address: u64) -> Result<(), Trap> {
        let (object, _) = self.locate(address, 0, 1)?;
        self.objects[object].is_read_only = true;
        Ok(())
    }

    /// The object that `address` is in bounds of: it points into the object, or to its end.
    pub fn object(&self, address: u64) -> Option<Range<u64>> {
        let object = &self.objects[self.locate(address, 0, 1).ok()?.0];
        Some(object.start..object.start + object.bytes.len() as u64)
    }

    /// Reads a value, which is poison if any of its bytes is.
    #[inline]
    pub fn load(&self, address: u64, ty: Scalar, align: u64) -> Result<Lane, Trap> {
        let (object, span) = self.locate(address, size_of(ty)?, align)?;
        let mut bytes = self.objects[object].bytes[span].iter().rev();
        Ok(bytes
            .try_fold(0, |word, byte| Some(word << 8 | u64::from(byte.bits?)))
            .map(|word| word & low_bits(ty.bits())))
    }

    /// Reads as an access with these facts does. A [speculative](Access::is_speculative) one gives poison outside an
    /// object, and traps only outside its pages.
    #[inline]
    pub fn load_as(&self, address: u64, ty: Scalar, access: &Access) -> Result<Lane, Trap> {
        match self.load(address, ty, access.align) {
            Err(Trap::OutOfBounds(_)) if access.is_speculative && self.is_mapped(address, ty.bytes()) => Ok(None),
            outcome => outcome,
        }
    }

    /// From now on, a speculative load that leaves its object traps unless it is aligned to its own size, has from 4 to
    /// `most_bytes` bytes, and holds a byte of the object. Such a load passes Valgrind, and memory tags of that granule.
    pub fn allow_only_aligned_reads_ahead(&mut self, most_bytes: u64) {
        self.widest_read_ahead = Some(most_bytes);
    }

    /// Checks that for one load of `size` bytes.
    pub(super) fn check_read_ahead(&self, address: u64, size: u64) -> Result<(), Trap> {
        let Some(most_bytes) = self.widest_read_ahead else { return Ok(()) };
        let is_inside = |offset: u64, size: u64| self.locate(address.wrapping_add(offset), size, 1).is_ok();
        let is_aligned = (4..=most_bytes).contains(&size) && address.is_multiple_of(size);
        if is_inside(0, size) || (is_aligned && (0..size).any(|offset| is_inside(offset, 1))) {
            return Ok(());
        }
        Err(Trap::OutOfBounds(address))
    }

    fn is_mapped(&self, address: u64, size: u64) -> bool {
        let object = self.objects.get(((address >> REGION_BITS) as usize).wrapping_sub(1));
        object.filter(|object| !object.bytes.is_empty()).is_some_and(|object| {
            let end = (object.start + object.bytes.len() as u64).next_multiple_of(Access::PAGE_BYTES);
            object.start - object.start % Access::PAGE_BYTES <= address && address + size <= end
        })
    }

    /// Writes a value.
    #[inline]
    pub fn store(&mut self, address: u64, ty: Scalar, align: u64, value: Lane) -> Result<(), Trap> {
        let (object, span) = self.locate(address, size_of(ty)?, align)?;
        let object = &mut self.objects[object];
        if object.is_read_only {
            return Err(Trap::ReadOnly(address));
        }
        let in_nan = is_nan(value, ty);
        let quiet_nan = ty.float_format().map(|format| format.infinity() | format.quiet_bit());
        let quiet_nan = quiet_nan.filter(|&set| value.is_some_and(|bits| bits & set == set));
        for (index, byte) in object.bytes[span].iter_mut().enumerate() {
            let part = |word: u64| (word >> (8 * index)) as u8;
            *byte = Byte { bits: value.map(part), is_written: true, in_nan, quiet_nan_bits: quiet_nan.map(part) };
        }
        Ok(())
    }

    /// Whether a store has touched the byte at `address`.
    pub fn is_written(&self, address: u64) -> bool {
        self.locate(address, 1, 1).is_ok_and(|(object, span)| self.objects[object].bytes[span.start].is_written)
    }

    /// Checks that this is an outcome that `reference` allows. Where that has poison, anything goes; a stored NaN
    /// stands for any other; and no byte is written here that is not written there.
    pub fn refines(&self, reference: &Self) -> Result<(), Mismatch> {
        let shape = |object: &Object| (object.start, object.bytes.len());
        if !self.objects.iter().map(shape).eq(reference.objects.iter().map(shape)) {
            return Err(Mismatch::Objects);
        }
        for (ours, theirs) in self.objects.iter().zip(&reference.objects) {
            for (address, (found, wanted)) in (ours.start..).zip(ours.bytes.iter().zip(&theirs.bytes)) {
                if found.is_written && !wanted.is_written {
                    return Err(Mismatch::ExtraWrite(address));
                }
                if let Some(expected) = wanted.bits
                    && found.bits != wanted.bits
                    && !found.is_nan_like(wanted)
                {
                    return Err(Mismatch::Byte { address, expected, found: found.bits });
                }
            }
        }
        Ok(())
    }

    /// Runs `body`, then frees the objects that it made.
    pub(super) fn with_frame<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let outside = self.objects.len();
        let result = body(self);
        self.objects.truncate(outside);
        result
    }

    /// The object that holds `size` bytes at `address`, and their place in it.
    #[inline]
    fn locate(&self, address: u64, size: u64, align: u64) -> Result<(usize, Range<usize>), Trap> {
        let index = ((address >> REGION_BITS) as usize).wrapping_sub(1);
        let offset = self.objects.get(index).and_then(|object| {
            address.checked_sub(object.start).filter(|offset| offset + size <= object.bytes.len() as u64)
        });
        let offset = offset.ok_or(Trap::OutOfBounds(address))?;
        check_alignment(address, align)?;
        Ok((index, offset as usize..(offset + size) as usize))
    }
}

pub(super) fn check_alignment(address: u64, align: u64) -> Result<(), Trap> {
    if address & align.wrapping_sub(1) == 0 { Ok(()) } else { Err(Trap::Misaligned(address)) }
}

fn size_of(ty: Scalar) -> Result<u64, Trap> {
    if ty.is_element() { Ok(ty.bytes()) } else { Err(Trap::Unsupported) }
}

fn is_nan(lane: Lane, ty: Scalar) -> bool {
    ty.is_float() && lane.is_some_and(|bits| ty.float_value(bits).is_nan())
}

/// Whether `lane` is a result that `reference` allows: poison allows anything, and a NaN any other NaN.
pub fn lane_refines(lane: Lane, reference: Lane, ty: Scalar) -> bool {
    reference.is_none() || lane == reference || (is_nan(lane, ty) && is_nan(reference, ty))
}
