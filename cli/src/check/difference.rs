//! Compares two outcomes, and shows the input and both results if they differ.

use std::ops::Range;

use itertools::Itertools;
use vplan_ir::interpret::{Lane, Memory, Mismatch, Stop, lane_refines};
use vplan_ir::{Function, Scalar, sign_extend};

use super::inputs::{Expected, Outcome};
use super::sample::{Object, Sample, argument_name};

/// The most elements that are shown of one object, and how many go on a line.
const MAX_ELEMENTS: usize = 512;
const PER_LINE: usize = 16;

/// The outcomes of the scalar function and of the vectorized one, on one input.
pub struct Comparison<'a> {
    pub function: &'a Function,
    pub sample: &'a Sample,
    pub expected: &'a Expected,
    pub found: &'a Outcome,
}

impl Comparison<'_> {
    /// Nothing if the vectorized function did what the scalar one allows.
    pub fn report(&self, describe: &dyn Fn(Stop) -> String) -> Option<String> {
        let Expected { outcome: expected, leeway, .. } = self.expected;
        let mismatch = self.settled_memory().refines(&expected.memory).err();
        let ty = self.function.result.element();
        let address = match mismatch {
            Some(Mismatch::Byte { address, .. } | Mismatch::ExtraWrite(address)) => Some(address),
            _ => None,
        };
        let place = address.and_then(|address| self.locate(address));
        let element = || place.map(|(object, index)| format!("{}[{index}]", object.name)).unwrap_or("memory".into());
        let refines = |(&found, &expected): (&Lane, &Lane)| {
            lane_refines(found, expected, ty) || leeway.result.is_some_and(|spread| spread.allows(found, ty))
        };
        let summary = match (&self.found.result, &expected.result, mismatch) {
            (Err(stop), ..) => format!("in the vector code, {}", describe(*stop)),
            (_, _, Some(Mismatch::ExtraWrite(_))) => format!("only the vector code writes {}", element()),
            (_, _, Some(_)) => format!("{} differs", element()),
            (Ok(found), Ok(expected), None) if found.iter().zip(expected).all(refines) => return None,
            _ => "the result differs".into(),
        };

        let mut lines = vec![summary, "  input:".into()];
        for (position, (&argument, lanes)) in self.function.arguments().iter().zip(&self.sample.arguments).enumerate() {
            let name = argument_name(self.function, position);
            let ty = self.function.ty(argument).element();
            lines.push(format!("    {name} = {}", self.lanes(lanes, ty)));
        }
        let initial = self.sample.memory();
        for object in &self.sample.objects {
            let differing = place.filter(|(other, _)| other.address == object.address).map(|(_, index)| index);
            lines.extend(self.object(object, differing.unwrap_or(0), &initial));
        }
        for (title, outcome) in [("  scalar:", expected), ("  vectorized:", self.found)] {
            lines.push(title.into());
            lines.push(match &outcome.result {
                Ok(lanes) if lanes.is_empty() => "    returns nothing".into(),
                Ok(lanes) => format!("    returns {}", self.lanes(lanes, ty)),
                Err(stop) => format!("    stops: {}", describe(*stop)),
            });
            if let Some((object, index)) = place {
                let start = index / PER_LINE * PER_LINE;
                lines.push(self.row(object, start..length(object).min(start + PER_LINE), &outcome.memory));
            }
        }
        Some(lines.join("\n"))
    }

    /// The memory after the vector code, with the scalar code's float in place of each that is as right.
    fn settled_memory(&self) -> Memory {
        let mut memory = self.found.memory.clone();
        for (address, ty, spread) in self.expected.leeway.spreads() {
            if memory.load(address, ty, 1).is_ok_and(|found| spread.allows(found, ty))
                && let Ok(expected) = self.expected.outcome.memory.load(address, ty, 1)
            {
                memory.store(address, ty, 1, expected).expect("the scalar code has stored there");
            }
        }
        memory
    }

    /// The object that an address is in or at the end of, and the index of the element.
    fn locate(&self, address: u64) -> Option<(&Object, usize)> {
        let object =
            self.sample.objects.iter().find(|object| (object.address..=object.range().end).contains(&address))?;
        Some((object, ((address - object.address) / object.element.bytes()) as usize))
    }

    /// Of a long array, only the elements around the index `focus` are shown.
    fn object(&self, object: &Object, focus: usize, memory: &Memory) -> Vec<String> {
        let Object { name, element, .. } = object;
        let length = length(object);
        let first = if focus < MAX_ELEMENTS { 0 } else { (focus - MAX_ELEMENTS / 2) / PER_LINE * PER_LINE };
        let end = if object.is_array { length.min(first + MAX_ELEMENTS) } else { 0 };
        let rows =
            (first..end).step_by(PER_LINE).map(|start| self.row(object, start..end.min(start + PER_LINE), memory));
        let mut lines = vec![match object.is_array {
            true => format!("    {name} is {length} × {element}"),
            false => format!("    {name} is {} bytes", object.bytes.len()),
        }];
        lines.extend((0 < first && first < end).then(|| format!("    {name}[..{first}] is not shown")));
        lines.extend(rows);
        lines.extend((0 < end && end < length).then(|| format!("    {name}[{end}..] is not shown")));
        for &(at, ty) in &object.singles {
            let lane = memory.load(object.address + at as u64, ty, 1).ok();
            lines.extend(lane.map(|lane| format!("    {name} at byte {at}: {ty} = {}", self.lane(lane, ty))));
        }
        lines
    }

    fn row(&self, object: &Object, indices: Range<usize>, memory: &Memory) -> String {
        let ty = object.element;
        let load = |index| memory.load(object.address + index as u64 * ty.bytes(), ty, 1).ok();
        format!(
            "    {}[{indices:?}] = {}",
            object.name,
            self.lanes(&indices.clone().filter_map(load).collect_vec(), ty)
        )
    }

    fn lanes(&self, lanes: &[Lane], ty: Scalar) -> String {
        lanes.iter().map(|&lane| self.lane(lane, ty)).join(", ")
    }

    fn lane(&self, lane: Lane, ty: Scalar) -> String {
        let Some(bits) = lane else { return "poison".into() };
        match ty {
            Scalar::F16 | Scalar::BF16 | Scalar::F32 => format!("{:?}", ty.float_value(bits) as f32),
            Scalar::F64 => format!("{:?}", f64::from_bits(bits)),
            Scalar::BOOL => (bits == 1).to_string(),
            Scalar::Ptr => match self.locate(bits) {
                Some((object, index)) => format!("&{}[{index}]", object.name),
                None => format!("{bits:#x}"),
            },
            _ => sign_extend(bits, ty.bits()).to_string(),
        }
    }
}

fn length(object: &Object) -> usize {
    object.bytes.len() / object.element.bytes() as usize
}
