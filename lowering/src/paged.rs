//! A masked load, for a target that lacks one: all lanes are read wherever that cannot fault.
//!
//! ```text
//! if no lane is on:                               nothing is read
//! else if the vector lies in one page:            it is read whole
//! else if each of its two pages has a lane on:    it is read whole
//! else:                                           the lanes that are on are read one by one
//! ```

use vplan_ir::{
    Access, BinaryOp, Block, CastOp, Flags, Inst, InstKind, IntPredicate, Intrinsic, Op, Scalar, Type, Value,
};
use vplan_recipes::{Memory, ValueId};

use crate::Lowerer;
use crate::memory::access_of;

/// The weights of lying in one page, and across two.
const IN_ONE_PAGE: [u32; 2] = [127, 1];

impl Lowerer<'_> {
    pub(crate) fn load_paged(&mut self, memory: &Memory, address: ValueId, mask: ValueId, part: u32) -> Value {
        let width = self.width(address);
        let ty = Type::vector(memory.element, width.vf);
        let lowest = self.lowest(address, part, false);
        let lanes = self.part(mask, part, width);
        let on = self.bits_of(lanes);
        let [some, across, one_by_one, whole, after] = [(); 5].map(|()| self.ir.function.add_block());
        let before = self.ir.block;
        let is_any = self.with_constant(IntPredicate::Ne, on, 0);
        self.ir.branch(is_any, some, after);

        self.enter(some);
        let number = self.ir.cast(CastOp::PtrToInt, lowest, Scalar::I64);
        let offset = self.with_constant(BinaryOp::And, number, Access::PAGE_BYTES - 1);
        let fits = self.with_constant(IntPredicate::Ule, offset, Access::PAGE_BYTES - u64::from(ty.bits() / 8));
        let branch = self.ir.branch(fits, whole, across);
        self.ir.function.set_branch_weights(branch, &IN_ONE_PAGE);

        self.enter(across);
        let has_both = self.has_lanes_in_both_pages(on, offset, memory.element);
        self.ir.branch(has_both, whole, one_by_one);
        let gathered = self.load_one_by_one(memory, ty, [lowest, on], [across, one_by_one, after]);

        self.enter(whole);
        let mut access = Access::aligned(1);
        access.is_speculative = true;
        let hidden = self.ir.op_with(Op::Freeze, Flags::LAUNDER, &[lowest]);
        let all = self.ir.load(ty, hidden, access);
        self.ir.jump(after);

        self.enter(after);
        let none = self.ir.poison(ty);
        self.ir.phi(ty, &[(before, none), (one_by_one, gathered), (whole, all)])
    }

    /// An operation on an `i64` and a constant.
    fn with_constant(&mut self, op: impl Into<Op>, value: Value, constant: u64) -> Value {
        let constant = self.ir.int(Scalar::I64, constant as i64);
        self.ir.op(op, &[value, constant])
    }

    /// A lane that lies across the boundary counts for the second page.
    fn has_lanes_in_both_pages(&mut self, on: Value, offset: Value, element: Scalar) -> Value {
        let page = self.ir.int(Scalar::I64, Access::PAGE_BYTES as i64);
        let bytes_in_first = self.ir.op(BinaryOp::Sub, &[page, offset]);
        let lanes_in_first = self.with_constant(BinaryOp::UDiv, bytes_in_first, element.bytes());
        let first_on = self.ir.op(Intrinsic::Cttz, &[on]);
        let has_first = self.ir.op(IntPredicate::Ult, &[first_on, lanes_in_first]);
        let in_second = self.ir.op(BinaryOp::LShr, &[on, lanes_in_first]);
        let has_second = self.with_constant(IntPredicate::Ne, in_second, 0);
        self.ir.op(BinaryOp::And, &[has_first, has_second])
    }

    /// A loop of the one block `own` over the bits of `on`, of which there is at least one.
    fn load_one_by_one(
        &mut self,
        memory: &Memory,
        ty: Type,
        [lowest, on]: [Value; 2],
        [from, own, to]: [Block; 3],
    ) -> Value {
        self.enter(own);
        let none = self.ir.poison(ty);
        let loaded = self.ir.phi(ty, &[(from, none)]);
        let pending = self.ir.phi(Scalar::I64, &[(from, on)]);
        let lane = self.ir.op(Intrinsic::Cttz, &[pending]);
        let address = self.ir.ptr_add(lowest, lane, memory.element.bytes(), Flags::empty());
        let element = self.ir.load(memory.element, address, access_of(memory));
        let with_lane = self.ir.push(Inst::new(InstKind::Insert, &[loaded, element, lane]), ty);
        let below = self.with_constant(BinaryOp::Sub, pending, 1);
        let rest = self.ir.op(BinaryOp::And, &[pending, below]);
        self.ir.add_incoming(loaded, own, with_lane);
        self.ir.add_incoming(pending, own, rest);
        let has_more = self.with_constant(IntPredicate::Ne, rest, 0);
        let backedge = self.ir.branch(has_more, own, to);
        self.lowered.backedges.push(backedge);
        with_lane
    }
}
