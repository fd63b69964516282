//! The forms that a plan's value takes in IR: one scalar, a vector for each part, or a scalar for each lane.
//!
//! A recipe gives its result one form. Another is made when a user first asks for it, at the end of the block that
//! defined the value, so that it serves all later users too.

use vplan::{Def, Symbol};
use vplan_ir::{BinaryOp, Block, Constant, Flags, Scalar, Type, Value, low_bits};
use vplan_recipes::{ValueId, Width};

use crate::Lowerer;

#[derive(Clone, Debug)]
pub(crate) struct Forms {
    home: Block,
    /// Of a uniform value, at most its splat.
    parts: Vec<Value>,
    lanes: Vec<Option<Value>>,
    /// Lane 0 and the step to each next lane, for a value that is cheap to compute in either form.
    steps: Option<(Value, Value)>,
}

impl Lowerer<'_> {
    /// The width of a value. A uniform one has a single lane.
    pub(crate) fn width(&self, value: ValueId) -> Width {
        self.plan.ty(value).width.unwrap_or(Width::SCALAR)
    }

    /// The type of one vector of `vf` lanes in the current block.
    pub(crate) fn vector(&self, element: Scalar, vf: u32) -> Type {
        if self.is_scalable { Type::scalable(element, vf) } else { Type::vector(element, vf) }
    }

    /// Such a vector with `scalar` in each lane.
    pub(crate) fn spread(&mut self, scalar: Value, vf: u32) -> Value {
        self.ir.splat_like(scalar, self.vector(self.ir.ty(scalar).element(), vf))
    }

    /// What so many lanes of a width stand for in the current block, as an `i64`.
    pub(crate) fn lane_count(&mut self, lanes: u32) -> Value {
        if self.is_scalable && lanes > 0 { self.times_vscale(lanes) } else { self.ir.int(Scalar::I64, lanes.into()) }
    }

    /// Lane 0 and the step to each next lane, if the value was defined by those.
    pub(crate) fn steps_of(&self, value: ValueId) -> Option<(Value, Value)> {
        self.forms[value].steps
    }

    fn define(&mut self, value: ValueId, parts: Vec<Value>, steps: Option<(Value, Value)>) {
        self.forms.insert(value, Forms { home: self.ir.block, parts, lanes: Vec::new(), steps });
    }

    pub(crate) fn set_parts(&mut self, value: ValueId, parts: Vec<Value>) {
        self.define(value, parts, None);
    }

    pub(crate) fn set_steps(&mut self, value: ValueId, first: Value, step: Value) {
        self.define(value, Vec::new(), Some((first, step)));
    }

    pub(crate) fn set_scalar(&mut self, value: ValueId, scalar: Value) {
        self.set_lane(value, 0, scalar);
    }

    /// Gives a uniform value that has its scalar a splat too.
    pub(crate) fn set_splat(&mut self, value: ValueId, splat: Value) {
        self.forms[value].parts = vec![splat];
    }

    /// Lanes are set in order, so the block of the latest sees them all.
    pub(crate) fn set_lane(&mut self, value: ValueId, lane: u32, scalar: Value) {
        if lane == 0 {
            self.define(value, Vec::new(), None);
        }
        let forms = &mut self.forms[value];
        forms.home = self.ir.block;
        forms.lanes.push(Some(scalar));
    }

    /// Runs `work` at the end of another block.
    pub(crate) fn in_block<T>(&mut self, block: Block, work: impl FnOnce(&mut Self) -> T) -> T {
        let current = std::mem::replace(&mut self.ir.block, block);
        let result = work(self);
        self.ir.block = current;
        result
    }

    /// A uniform value, or the first lane of another.
    pub(crate) fn scalar(&mut self, value: ValueId) -> Value {
        self.lane_of(value, 0)
    }

    pub(crate) fn lane_of(&mut self, value: ValueId, lane: u32) -> Value {
        let element = self.plan.element(value);
        match self.plan.def(value) {
            Def::LiveIn(value) => return value,
            Def::Constant(bits) => return self.ir.function.splat_bits(element, bits),
            Def::Poison => return self.ir.poison(element),
            Def::Symbol(Symbol::VScale) => return self.times_vscale(1),
            Def::Recipe(_) => {}
            open => panic!("a plan with the open input {open:?} cannot be lowered"),
        }
        let lane = if self.plan.is_uniform(value) { 0 } else { lane };
        if let Some(&Some(known)) = self.forms[value].lanes.get(lane as usize) {
            return known;
        }
        let scalar = self.in_block(self.forms[value].home, |this| this.lane_here(value, lane));
        let count = self.width(value).lanes() as usize;
        self.forms[value].lanes.resize(count, None);
        self.forms[value].lanes[lane as usize] = Some(scalar);
        scalar
    }

    /// One lane of a varying value, made in the current block unless it exists.
    pub(crate) fn lane_here(&mut self, value: ValueId, lane: u32) -> Value {
        let forms = &self.forms[value];
        let vf = self.width(value).vf;
        match (forms.lanes.get(lane as usize), forms.steps) {
            (Some(&Some(known)), _) => known,
            (_, Some((first, _))) if lane == 0 => first,
            (_, Some((first, step))) => {
                let offset = self.times(step, lane.into());
                self.advance(first, offset)
            }
            _ => self.ir.extract(forms.parts[(lane / vf) as usize], lane % vf),
        }
    }

    /// One vector of a value. A uniform value is spread to the VF of `width`.
    pub(crate) fn part(&mut self, value: ValueId, part: u32, width: Width) -> Value {
        if self.plan.is_uniform(value) {
            return self.splat(value, width.vf);
        }
        if self.forms[value].parts.is_empty() {
            let parts = |this: &mut Self| (0..width.uf).map(|part| this.make_part(value, part, width.vf)).collect();
            self.forms[value].parts = self.in_block(self.forms[value].home, parts);
        }
        self.forms[value].parts[part as usize]
    }

    pub(crate) fn parts(&mut self, value: ValueId, width: Width) -> Vec<Value> {
        (0..width.uf).map(|part| self.part(value, part, width)).collect()
    }

    fn make_part(&mut self, value: ValueId, part: u32, vf: u32) -> Value {
        if let Some((first, step)) = self.forms[value].steps {
            return self.stepped(first, step, part * vf, vf);
        }
        let empty = self.ir.poison(Type::vector(self.plan.element(value), vf));
        (0..vf).fold(empty, |vector, lane| {
            let scalar = self.lane_of(value, part * vf + lane);
            self.ir.insert(vector, scalar, lane)
        })
    }

    /// The block before the outermost loop that does not define a value, or else the current one.
    pub(crate) fn block_before_loops(&self, value: ValueId) -> Block {
        let plan = self.plan;
        let home = plan.definer(value).map(|id| plan.block_of(id));
        let outside = self.loops.iter().find(|&&(region, _)| home.is_none_or(|home| !plan.is_inside(home, region)));
        outside.map_or(self.ir.block, |&(_, preheader)| preheader)
    }

    /// A splat goes before the outermost loop that does not define its value.
    fn splat(&mut self, value: ValueId, vf: u32) -> Value {
        let own = self.forms.get(value).and_then(|forms| forms.parts.first());
        let ty = self.vector(self.plan.element(value), vf);
        if let Some(&own) = own.filter(|&&own| self.ir.ty(own) == ty) {
            return own;
        }
        let scalar = self.scalar(value);
        let block = self.block_before_loops(value);
        if let Some(&known) = self.splats.get(&(scalar, ty, block)) {
            return known;
        }
        let splat = self.in_block(block, |this| this.spread(scalar, vf));
        self.splats.insert((scalar, ty, block), splat);
        self.mirrors.note_splat(splat);
        splat
    }

    /// The numbers from `first` on, as a constant vector of integers or floats, each times `scale`.
    pub(crate) fn counting(&mut self, element: Scalar, first: u32, lanes: u32, scale: u64) -> Value {
        let bits = |number: u32| match element {
            Scalar::Int(bits) => u64::from(number).wrapping_mul(scale) & low_bits(bits.into()),
            _ => element.float_bits(number.into()),
        };
        let numbers = (first..first + lanes).map(|number| Some(bits(number))).collect();
        self.ir.function.constant(Type::vector(element, lanes), Constant::Lanes(numbers))
    }

    /// The integers or addresses `first + lane * step`, for `lanes` lanes from `from` on.
    pub(crate) fn stepped(&mut self, first: Value, step: Value, from: u32, lanes: u32) -> Value {
        if self.is_scalable {
            return self.scalable_steps(first, step, from, lanes);
        }
        let element = self.ir.ty(step).element();
        let offsets = match self.ir.function.constant_bits(step) {
            Some(step) => self.counting(element, from, lanes, step),
            None => {
                let numbers = self.counting(element, from, lanes, 1);
                let steps = self.ir.splat(step, lanes);
                self.ir.op(BinaryOp::Mul, &[steps, numbers])
            }
        };
        let first = if self.ir.ty(first).element() == Scalar::Ptr { first } else { self.ir.splat(first, lanes) };
        self.advance(first, offsets)
    }

    /// An integer or an address, plus an integer.
    pub(crate) fn advance(&mut self, value: Value, by: Value) -> Value {
        match self.ir.ty(value).element() {
            _ if self.ir.function.constant_bits(by) == Some(0) && self.ir.ty(by).lanes() == 1 => value,
            Scalar::Ptr => self.ir.ptr_add(value, by, 1, Flags::empty()),
            _ => self.ir.op(BinaryOp::Add, &[value, by]),
        }
    }

    pub(crate) fn times(&mut self, value: Value, factor: i64) -> Value {
        let factor = self.ir.int(self.ir.ty(value), factor);
        self.product(value, factor)
    }

    pub(crate) fn product(&mut self, left: Value, right: Value) -> Value {
        match (self.ir.function.constant_bits(left), self.ir.function.constant_bits(right)) {
            (Some(a), Some(b)) => self.ir.int(self.ir.ty(left), a.wrapping_mul(b) as i64),
            (_, Some(1)) => left,
            (Some(1), _) => right,
            _ => self.ir.op(BinaryOp::Mul, &[left, right]),
        }
    }

    /// An integer or a float at the width of `element`, which is no wider.
    pub(crate) fn truncated(&mut self, value: Value, element: Scalar) -> Value {
        match self.ir.function.constant_bits(value) {
            Some(bits) => self.ir.function.splat_bits(element, bits),
            None => self.ir.resize(value, element, false),
        }
    }
}
