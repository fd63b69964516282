//! Loads and stores, and how their addresses move from one iteration to the next.

use vplan_ir::{Access, BinaryOp, Flags, Gep, GepStep, Inst, InstKind, Scalar, Value};

use super::maker::Maker;
use super::source::{Data, Source};

/// Which element of its array an iteration touches.
#[derive(Clone, Copy, Debug)]
enum Walk {
    /// The loop's index times a constant.
    Stride(i64),
    /// The index times an argument, which is most often 1.
    RuntimeStride(Value),
    /// A constant minus the index.
    Reversed,
    /// The index plus an argument, in a narrower type where it may wrap, then extended with or without sign.
    Narrow(Value, bool),
    /// Some of the bits of any value.
    Indexed,
    /// The base itself, which is an invariant address or a pointer induction.
    Base,
}

/// An array as one loop walks it. Accesses to one stream are a known distance apart, unless it is indexed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stream {
    base: Value,
    data: Data,
    walk: Walk,
    /// Whether each iteration of an enclosing loop starts further on.
    has_rows: bool,
}

impl Maker<'_> {
    pub fn load(&mut self, data: Data) -> Value {
        let address = self.usual_address(data);
        self.load_at(address, data.ty())
    }

    pub fn store(&mut self, value: Value) {
        let address = self.usual_address(Data::Any(self.ty(value)));
        self.store_at(address, value);
    }

    fn usual_address(&mut self, data: Data) -> Value {
        if let Some(lane) = self.lane {
            return self.lane_address(lane, data);
        }
        let stream = self.stream(data, 35);
        self.near_address(stream)
    }

    pub fn load_at(&mut self, address: Value, ty: Scalar) -> Value {
        self.build().load(ty, address, Access::aligned(ty.bytes()))
    }

    pub fn store_at(&mut self, address: Value, value: Value) {
        let align = self.ty(value).bytes();
        self.build().store(address, value, Access::aligned(align));
    }

    /// An address that is good for both reading and writing.
    pub fn any_address(&mut self, ty: Scalar) -> Value {
        let stream = self.stream(Data::Any(ty), 20);
        self.near_address(stream)
    }

    /// The address of element `index` of a new array.
    pub fn element_address(&mut self, ty: Scalar, index: Value) -> Value {
        let array = self.array(Data::Any(ty), false);
        self.build().ptr_add(array, index, ty.bytes(), Flags::empty())
    }

    /// Records of `members` elements, one for each iteration, forwards or backwards.
    pub fn record_stream(&mut self, ty: Scalar, members: i64) -> Stream {
        let walk = Walk::Stride(if self.choices.chance(20) { -members } else { members });
        let stream = Stream { base: self.array(Data::Any(ty), false), data: Data::Any(ty), walk, has_rows: false };
        self.current.streams.push(stream);
        stream
    }

    pub fn add_pointer_stream(&mut self, pointer: Value, ty: Scalar) {
        self.current.streams.push(Stream { base: pointer, data: Data::Any(ty), walk: Walk::Base, has_rows: false });
    }

    pub fn advance(&mut self, pointer: Value, elements: i64, ty: Scalar) -> Value {
        let bytes = self.number(Scalar::I64, elements * ty.bytes() as i64);
        self.build().ptr_add(pointer, bytes, 1, Flags::empty())
    }

    /// The loop's index: the counter if that will do, and otherwise an induction of its own.
    pub fn index(&mut self) -> Value {
        if let Some(index) = self.current.index {
            return index;
        }
        let zero = self.number(Scalar::I64, 0);
        let phi = self.header_phi(zero);
        let next = self.at(self.current.header, |this| this.op_number(BinaryOp::Add, phi, 1));
        self.carry(phi, next);
        *self.current.index.insert(phi)
    }

    fn stream(&mut self, data: Data, reuse_percent: usize) -> Stream {
        let known: Vec<Stream> = self.current.streams.iter().copied().filter(|stream| stream.data == data).collect();
        if !known.is_empty() && (self.choices.chance(reuse_percent) || self.current.streams.len() >= 6) {
            return self.choices.pick(&known);
        }
        let mut base = self.shared_array(data);
        let walk = match self.choices.below(43) {
            0..23 => Walk::Stride(1),
            23..26 => Walk::Reversed,
            26..29 => Walk::Stride(self.choices.pick(&[2, 3, 4, -1, -2, 5, 8, 17])),
            29..33 => {
                base = self.pointer_induction(base, data.ty());
                Walk::Base
            }
            33 | 34 => Walk::Base,
            35 | 36 => Walk::Indexed,
            37 => Walk::RuntimeStride(self.argument(Source::OneOf(&[1, 1, 1, 2, 0, -1, 3]), Scalar::I64)),
            _ => match self.choices.chance(50) {
                false => Walk::Narrow(self.argument(Source::Between(8, 20), Scalar::I32), self.choices.chance(50)),
                true => Walk::Narrow(
                    self.argument(Source::OneOf(&[0, 3, 100, 110, 120, 126, 200, 236, 248, 254]), Scalar::I8),
                    self.choices.chance(50),
                ),
            },
        };
        let stream = Stream { base, data, walk, has_rows: self.row.is_some() && self.choices.chance(60) };
        self.current.streams.push(stream);
        stream
    }

    /// A new array, or one that is walked already: seldom by this loop, and often by an earlier one.
    fn shared_array(&mut self, data: Data) -> Value {
        let known: Vec<Value> = self.arrays.iter().filter(|array| array.1 == data).map(|array| array.0).collect();
        if !known.is_empty() && self.choices.chance(if self.current.streams.is_empty() { 60 } else { 8 }) {
            return self.choices.pick(&known);
        }
        let array = self.array(data, false);
        self.arrays.push((array, data));
        array
    }

    pub fn pointer_induction(&mut self, start: Value, ty: Scalar) -> Value {
        let phi = self.header_phi(start);
        let step = self.choices.pick(&[1, 1, 1, -1, 2, 3]);
        let next = self.at(self.current.header, |this| this.advance(phi, step, ty));
        self.carry(phi, next);
        if self.choices.chance(25) {
            self.keep_carried(next, phi, start);
        }
        phi
    }

    /// The iteration's own element, or one at a constant or a run-time distance from it.
    fn near_address(&mut self, stream: Stream) -> Value {
        let distance = match self.choices.below(20) {
            0..14 => None,
            14..19 => {
                let distance = self.choices.pick(&[1, -1, 2, -2, 3, 4, -4, 7, 8, -8, 9, 16, -16, 33, -64]);
                Some(self.number(Scalar::I64, distance))
            }
            _ => {
                Some(self.argument(Source::OneOf(&[0, 1, -1, 2, -3, 4, -7, 8, -8, 15, 16, -32, 70, -300]), Scalar::I64))
            }
        };
        self.address(stream, distance)
    }

    /// The address that is `distance` elements after the iteration's own.
    pub fn address(&mut self, stream: Stream, distance: Option<Value>) -> Value {
        let size = stream.data.ty().bytes();
        let mut steps: Vec<(u64, Value)> = Vec::new();
        steps.extend(self.row.filter(|_| stream.has_rows).map(|row| (37 * size, row)));
        steps.extend(self.walk(stream.walk, size));
        match (distance, steps.last_mut()) {
            (Some(distance), Some((scale, index))) if *scale == size && self.choices.chance(50) => {
                *index = self.op(BinaryOp::Add, &[*index, distance]);
            }
            _ => steps.extend(distance.map(|distance| (size, distance))),
        }
        if steps.len() > 1 && self.choices.chance(40) {
            let gep = Gep::new(steps.iter().map(|step| GepStep::Scaled(step.0)), None);
            let operands: Vec<Value> = [stream.base].into_iter().chain(steps.iter().map(|step| step.1)).collect();
            return self.build().push(Inst::new(InstKind::Gep(gep), &operands), Scalar::Ptr);
        }
        steps.iter().fold(stream.base, |base, &(scale, index)| self.build().ptr_add(base, index, scale, Flags::empty()))
    }

    /// A scale in bytes and an `i64` index.
    fn walk(&mut self, walk: Walk, size: u64) -> Option<(u64, Value)> {
        let index = match walk {
            Walk::Base => return None,
            Walk::Indexed => {
                let ty = self.int_type();
                let value = self.value(ty);
                let mask = self.choices.pick(&[63, 7, 1]);
                let bits = self.op_number(BinaryOp::And, value, mask);
                return Some((size, self.build().resize(bits, Scalar::I64, false)));
            }
            _ => self.index(),
        };
        let element = match walk {
            Walk::Stride(1) | Walk::Base | Walk::Indexed => index,
            Walk::Stride(stride @ 2..) if self.choices.chance(50) => return Some((size * stride as u64, index)),
            Walk::Stride(stride @ (2 | 4 | 8)) => self.op_number(BinaryOp::Shl, index, stride.ilog2().into()),
            Walk::Stride(stride) => self.op_number(BinaryOp::Mul, index, stride),
            Walk::RuntimeStride(stride) => self.op(BinaryOp::Mul, &[index, stride]),
            Walk::Reversed => {
                let last = self.number(Scalar::I64, 20);
                self.op(BinaryOp::Sub, &[last, index])
            }
            Walk::Narrow(offset, signed) => {
                let ty = self.ty(offset);
                let narrow = self.build().resize(index, ty, false);
                let sum = self.op(BinaryOp::Add, &[narrow, offset]);
                self.build().resize(sum, Scalar::I64, signed)
            }
        };
        Some((size, element))
    }
}
