//! The sizes and alignments of types, by the module's `target datalayout`.

use std::collections::BTreeMap;

use crate::error::{Fault, Parse, quote};
use crate::types::{Ty, Types};
use crate::{Cause, MAX_NESTING};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The distance between neighbours in an array.
    pub stride: u64,
    /// The bytes that a store writes.
    pub bytes: u64,
    pub align: u64,
}

#[derive(Clone, Debug)]
pub struct DataLayout {
    pub is_little_endian: bool,
    /// False if the module leaves its layout to a target that is not known here.
    is_known: bool,
    /// Alignments in bytes, by the letter of a kind of type and its width in bits.
    aligns: BTreeMap<(u8, u64), u64>,
    /// The bits, the alignment and the bits of an index, by address space.
    pointers: BTreeMap<u32, (u64, u64, u64)>,
}

impl Default for DataLayout {
    fn default() -> Self {
        let aligns = [(1, 1), (8, 1), (16, 2), (32, 4), (64, 4)].map(|(bits, align)| ((b'i', bits), align)).into();
        let pointers = [(0, (64, 8, 64))].into();
        Self { is_little_endian: true, is_known: true, aligns, pointers }
    }
}

impl DataLayout {
    /// Reads the string of a `target datalayout`. What has no bearing on types is passed over.
    pub fn parse(text: &str) -> Option<Self> {
        let mut layout = Self::default();
        for part in text.split('-') {
            let Some((letter @ ("e" | "E" | "p" | "i" | "f" | "v" | "a"), rest)) = part.split_at_checked(1) else {
                continue;
            };
            let number = |field: &str| if field.is_empty() { Some(0) } else { field.parse().ok() };
            let fields = rest.trim_start_matches(char::is_alphabetic).split(':');
            let numbers: Vec<u32> = fields.map(number).collect::<Option<_>>()?;
            let bytes = |bits: u32| Some(u64::from(bits / 8).max(1)).filter(|bytes| bytes.is_power_of_two());
            match (letter, numbers.as_slice()) {
                ("e" | "E", _) => layout.is_little_endian = letter == "e",
                ("p", &[space, bits, align, ref rest @ ..]) => {
                    let index = rest.get(1).copied().unwrap_or(bits);
                    layout.pointers.insert(space, (bits.into(), bytes(align)?, index.into()));
                }
                ("i" | "f" | "v" | "a", &[bits, align, ..]) => {
                    layout.aligns.insert((letter.as_bytes()[0], bits.into()), bytes(align)?);
                }
                _ => return None,
            }
        }
        Some(layout)
    }

    /// The layout that LLVM's tools assume for a module that states none.
    pub fn implied_by(triple: &str) -> Self {
        let stated = match triple.split('-').next() {
            Some("") => Some(""),
            Some("x86_64" | "aarch64" | "arm64" | "riscv64") if !triple.ends_with("32") => {
                Some("i64:64-i128:128-f80:128")
            }
            Some("wasm32") => Some("p:32:32-i64:64-i128:128"),
            _ => None,
        };
        stated.and_then(Self::parse).unwrap_or_else(|| Self { is_known: false, ..Self::default() })
    }

    /// Whether `ptr` is what the IR takes it for: a number of 64 or 32 bits, into little-endian memory.
    pub fn has_plain_pointers(&self) -> bool {
        self.is_known && self.is_little_endian && matches!(self.pointers[&0], (64, _, 64) | (32, _, 32))
    }

    pub fn has_short_pointers(&self) -> bool {
        self.has_plain_pointers() && self.pointers[&0].0 == 32
    }

    /// The bits and the alignment of a type that can be a lane.
    fn scalar(&self, ty: &Ty) -> Option<(u64, u64)> {
        let float = |bits| Some((bits, self.stated_or_natural(b'f', bits)));
        match *ty {
            Ty::Int(bits) => {
                let bits = u64::from(bits);
                let wider = self.aligns.range((b'i', bits)..(b'j', 0)).next();
                Some((bits, *wider.or_else(|| self.aligns.range(..(b'j', 0)).next_back())?.1))
            }
            Ty::Ptr(space) => self.pointers.get(&space).or(self.pointers.get(&0)).map(|spec| (spec.0, spec.1)),
            Ty::Keyword("half" | "bfloat") => float(16),
            Ty::Float => float(32),
            Ty::Double => float(64),
            Ty::Keyword("x86_fp80") => float(80),
            Ty::Keyword("fp128" | "ppc_fp128") => float(128),
            _ => None,
        }
    }

    fn stated_or_natural(&self, letter: u8, bits: u64) -> u64 {
        self.aligns.get(&(letter, bits)).copied().unwrap_or(bits.div_ceil(8).next_power_of_two())
    }
}

impl Types<'_> {
    /// Nothing for a type that has no fixed size, or one beyond 64 bits.
    pub fn layout(&self, ty: &Ty) -> Option<Layout> {
        let (bits, align) = match *ty {
            Ty::Named(index) => return self.named[index as usize].layout,
            Ty::Struct { ref fields, is_packed } => return self.lay_out_fields(fields, is_packed, |_| {}),
            Ty::Array(length, ref element) => {
                let element = self.layout(element)?;
                let stride = element.stride.checked_mul(length)?;
                return Some(Layout { stride, bytes: stride, align: element.align });
            }
            Ty::Vector { lanes, is_scalable: false, ref element } => {
                let bits = self.data_layout.scalar(element)?.0.checked_mul(lanes.into())?;
                (bits, self.data_layout.stated_or_natural(b'v', bits))
            }
            _ => self.data_layout.scalar(ty)?,
        };
        let bytes = bits.div_ceil(8);
        Some(Layout { stride: bytes.checked_next_multiple_of(align)?, bytes, align })
    }

    fn lay_out_fields(&self, fields: &[Ty], is_packed: bool, mut place: impl FnMut(u64)) -> Option<Layout> {
        let mut end = 0u64;
        let mut align = 1;
        for field in fields {
            let field = self.layout(field)?;
            if !is_packed {
                end = end.checked_next_multiple_of(field.align)?;
                align = align.max(field.align);
            }
            place(end);
            end = end.checked_add(field.stride)?;
        }
        let bytes = end.checked_next_multiple_of(align)?;
        if !is_packed {
            align = align.max(self.data_layout.stated_or_natural(b'a', 0));
        }
        Some(Layout { stride: bytes.checked_next_multiple_of(align)?, bytes, align })
    }

    fn field_offsets(&self, ty: &Ty) -> Vec<u64> {
        let mut offsets = Vec::new();
        if let Ty::Struct { fields, is_packed } = ty {
            self.lay_out_fields(fields, *is_packed, |offset| offsets.push(offset));
        }
        offsets
    }

    pub fn field_offset(&self, ty: &Ty, field: usize) -> Option<u64> {
        match *ty {
            Ty::Named(index) => self.named[index as usize].field_offsets.get(field).copied(),
            _ => self.field_offsets(ty).get(field).copied(),
        }
    }

    /// Works out the layout of each named type, after those of the types that it contains.
    pub fn lay_out_named(&mut self) -> Parse<()> {
        let mut states = vec![State::Waiting; self.named.len()];
        (0..self.named.len() as u32).try_for_each(|index| self.lay_out_parts(&Ty::Named(index), index, 0, &mut states))
    }

    fn lay_out_parts(&mut self, ty: &Ty, root: u32, depth: usize, states: &mut [State]) -> Parse<()> {
        match *ty {
            Ty::Array(..) | Ty::Struct { .. } if depth >= MAX_NESTING => {
                Err(Fault::new(self.named[root as usize].offset, Cause::TooDeep))
            }
            Ty::Array(_, ref element) => self.lay_out_parts(element, root, depth + 1, states),
            Ty::Struct { ref fields, .. } => {
                fields.iter().try_for_each(|field| self.lay_out_parts(field, root, depth + 1, states))
            }
            Ty::Named(index) => {
                let named = &self.named[index as usize];
                match (states[index as usize], named.body.clone()) {
                    (State::Open, _) => Err(Fault::new(named.offset, Cause::RecursiveType(quote(named.spelling)))),
                    (State::Waiting, Some(body)) => {
                        states[index as usize] = State::Open;
                        self.lay_out_parts(&body, root, depth, states)?;
                        states[index as usize] = State::Done;
                        self.named[index as usize].layout = self.layout(&body);
                        self.named[index as usize].field_offsets = self.field_offsets(&body);
                        Ok(())
                    }
                    _ => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Copy)]
enum State {
    Waiting,
    Open,
    Done,
}
