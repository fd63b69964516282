//! Takes the exits of bounds checks out of scalar loops again, once the vectorizer has seen them. The guard alone makes an access trap.
//!
//! ```text
//! p = base + index
//! if index > limit { trap }         =>    p = select_spectre_guard index > limit, 0, base + index
//! x = load p                              x = load p
//! ```
//!
//! The source loop still has its guards. A copy of it gets them back, and then needs none [for vector code](crate::model::guards).

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan_ir::{BinaryOp, Block, Builder, Effects, Function, HostId, Inst, InstKind, Location, Opaque, Type, Value};

use crate::import::Origins;

/// The name of the hint that marks an exit. Its id is the guard, its location the access, and its operands the test and the address.
const MARK: &str = "bounds-check";

/// Marks the exit that ends a block. Only a whole copy of its loop takes the mark along.
pub(crate) fn mark(function: &mut Function, block: Block, guard: HostId, access: Location, operands: [Value; 2]) {
    let hint = Inst::new(InstKind::Opaque(Arc::new(Opaque::new(guard, MARK, Effects::HINT))), &operands);
    Builder::new(function, block).located(Some(access)).push(hint, Type::VOID);
}

/// Gives the new accesses that have their own guard now.
pub(crate) fn remove_all(function: &mut Function, origins: &Origins) -> FxHashSet<Value> {
    let mut guarded: FxHashSet<Value> = FxHashSet::default();
    for block in function.blocks().collect_vec() {
        let Some(exit) = Exit::ending(function, block) else { continue };
        if !origins.values.contains_key(exit.address) {
            // An address that does not change has been computed in front of the loop, where no guard is.
            let Some(access) = exit.access_by_address(function) else { continue };
            exit.restore_guard(function);
            guarded.insert(access);
        }
        exit.remove(function);
    }
    guarded
}

struct Exit {
    block: Block,
    fault: Block,
    onward: Block,
    guard: HostId,
    access: Option<Location>,
    is_outside: Value,
    address: Value,
}

impl Exit {
    fn ending(function: &Function, block: Block) -> Option<Self> {
        let &[.., mark, branch] = function.insts(block) else { return None };
        let [mark, branch] = [function.inst(mark)?, function.inst(branch)?];
        let InstKind::Opaque(hint) = &mark.kind else { return None };
        let (&[is_outside, address], &[fault, onward]) = (mark.operands.as_slice(), branch.blocks.as_slice()) else {
            return None;
        };
        (&*hint.name == MARK).then_some(Self {
            block,
            fault,
            onward,
            guard: hint.id,
            access: mark.location,
            is_outside,
            address,
        })
    }

    /// The access, if it goes to the marked address or to a constant offset from there.
    fn access_by_address(&self, function: &Function) -> Option<Value> {
        let is_plain_sum = |inst: &&Inst| {
            inst.op() == Some(BinaryOp::Add.into()) && function.constant_bits(inst.operands[1]) == Some(0)
        };
        function.inst(self.address).filter(is_plain_sum)?;
        let is_access = |inst: &Inst| matches!(inst.kind, InstKind::Load(_) | InstKind::Store(_));
        let (access, inst) = function.body(self.onward).find(|(_, inst)| is_access(inst))?;
        let sum = *function.inst(inst.operands[0])?.operands.get(1)?;
        let start = function.inst(sum).filter(|it| it.op() == Some(BinaryOp::Add.into())).map(|it| it.operands[0]);
        (inst.location == self.access && (sum == self.address || start == Some(self.address))).then_some(access)
    }

    /// The address is a sum of what the guard lets pass, and of zero.
    fn restore_guard(&self, function: &mut Function) {
        let address = function.inst_mut(self.address).expect("the address stands for a guard");
        let [inside, zero] = [address.operands[0], address.operands[1]];
        address.kind = InstKind::Opaque(Arc::new(Opaque::new(self.guard, "select_spectre_guard", Effects::empty())));
        address.operands = [self.is_outside, zero, inside][..].into();
    }

    fn remove(&self, function: &mut Function) {
        let branch = function.take_last(self.block).expect("the block ends in the exit");
        function.remove_value(branch);
        Builder::new(function, self.block).jump(self.onward);
        function.remove_incoming(self.fault, self.block);
    }
}
