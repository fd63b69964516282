//! Run-time checks for blocks whose vectors only aliasing prevents.
//!
//! ```text
//! head:   the addresses;  are they far enough apart?
//! fast:   the accesses, which may now be reordered        slow:   a copy, which stays scalar
//! tail:   the rest of the block
//! ```
//!
//! A check excludes only the distances at which some reordered pair would overlap. So an update in place still passes.

mod segment;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::{BinaryOp, Block, Builder, CastOp, Function, Inst, InstKind, IntPredicate, Op, Scalar, Type, Value};

use self::segment::Segment;
use super::memory::{Aliases, Gap, Memory};
use super::rehearsal::{Rehearsal, Rehearsed};
use super::slp::{Slp, Subject};

/// A block has at most this many checks.
pub(super) const MAX_CHECKS: usize = 16;
/// The cycles of one check.
const CHECK_TIME: f64 = 0.75;
/// Those of one that gives the same in every iteration. The host moves all but its branch out of the loop.
const INVARIANT_CHECK_TIME: f64 = 0.125;
/// The copy makes the code larger, so it has to save this many cycles, and this share of the work that is copied.
const MIN_GAIN: f64 = 4.0;
const MIN_SHARE: f64 = 0.25;
/// How often the checks are taken to pass, and to fail.
const ODDS: [u32; 2] = [127, 1];

/// That the address of the access `to`, less that of `from`, does not lie strictly between `low` and `high`.
///
/// It names accesses and not their addresses, since making one version may put a phi in the place of another's address.
#[derive(Clone, Copy)]
struct Check {
    from: Value,
    to: Value,
    low: i64,
    high: i64,
}

/// A part of a block, and the checks that it is to be put behind.
pub(super) struct Version {
    segment: Segment,
    checks: Vec<Check>,
}

/// A version that has been made.
pub(super) struct Checked {
    pub head: Block,
    pub fast: Block,
    pub slow: Block,
    pub tail: Block,
    checks: Vec<Check>,
}

/// The cycles that the checks for these gaps take in each run of a block.
pub(super) fn time(subject: Subject<'_>, block: Block, gaps: &[Gap]) -> f64 {
    let Subject { function, loops, .. } = subject;
    let is_invariant = |pointer: Value| {
        loops.of_block(block).is_some_and(|id| function.block_of(pointer).is_none_or(|home| !loops.contains(id, home)))
    };
    let of_gap = |gap: &Gap| match without_common_steps(function, gap.pointers).into_iter().all(is_invariant) {
        true => INVARIANT_CHECK_TIME,
        false => CHECK_TIME,
    };
    gaps.iter().map(of_gap).sum()
}

/// Two pointers that are as far apart as these: `a` and `b` for `a + i` and `b + i`.
fn without_common_steps(function: &Function, mut pointers: [Value; 2]) -> [Value; 2] {
    while let [Some(left), Some(right)] = pointers.map(|pointer| function.inst(pointer))
        && let (InstKind::Gep(first), InstKind::Gep(second)) = (&left.kind, &right.kind)
        && first.steps == second.steps
        && left.operands[1..] == right.operands[1..]
    {
        pointers = [left.operands[0], right.operands[0]];
    }
    pointers
}

/// The version of a block, if that pays. `unchecked_gain` is what its vectors save without one, in each run of the function.
pub(super) fn plan(rehearsal: &mut Rehearsal<'_>, block: Block, unchecked_gain: f64) -> Option<Version> {
    let Rehearsed { gain, gaps } = rehearsal.run(&[block], Aliases::Assumed(Vec::new()));
    // Such a block is there only for its vectors, which have been found to pay for their checks.
    let is_unrolled = rehearsal.driver.unrolled.contains(&block);
    let Slp { subject, memory, costs, .. } = &mut rehearsal.driver.slp;
    let frequency = costs.frequency(block);
    let gain = gain - unchecked_gain / frequency - time(*subject, block, &gaps);
    if !(1..=MAX_CHECKS).contains(&gaps.len()) || (gain < MIN_GAIN && !is_unrolled) {
        return None;
    }

    let bases = gaps.iter().flat_map(|gap| [gap.from, gap.to]).unique().collect_vec();
    let segment = Segment::around(subject.function, memory, block, &bases)?;
    let work = costs.work_of(subject.function, segment.insts.iter().map(|&value| (value, block))) / frequency;
    let check = |gap: &Gap| {
        let (from, from_place) = segment.anchors[&gap.from];
        let (to, to_place) = segment.anchors[&gap.to];
        let shift = to_place.offset - from_place.offset;
        Check { from, to, low: gap.low + shift, high: gap.high + shift }
    };
    let checks = gaps.iter().map(check).collect();
    (gain >= MIN_SHARE * work || is_unrolled).then_some(Version { segment, checks })
}

impl Version {
    pub fn make(self, function: &mut Function) -> Checked {
        let Self { segment, checks } = self;
        let head = segment.block;
        let after = function.block_after(head);
        let [fast, slow, tail] = std::array::from_fn(|_| function.add_block());
        [fast, slow, tail].into_iter().for_each(|block| function.move_block(block, after));
        segment.split(function, fast, tail);

        let mut copies: FxHashMap<Value, Value> = FxHashMap::default();
        let originals = function.insts(fast).to_vec();
        for &value in &originals {
            let mut inst = function.inst(value).expect("a block holds instructions").clone();
            inst.operands.iter_mut().for_each(|operand| *operand = copies.get(operand).copied().unwrap_or(*operand));
            let ty = function.ty(value);
            copies.insert(value, Builder::new(function, slow).push(inst, ty));
        }
        join(function, [fast, slow, tail], &copies);

        let location = originals.iter().find_map(|&value| function.inst(value)?.location);
        Builder::new(function, fast).located(location).jump(tail);
        Builder::new(function, slow).located(location).jump(tail);
        let mut builder = Builder::new(function, head).located(location);
        let tests = checks.iter().map(|check| check.test(&mut builder)).collect_vec();
        let all = tests.into_iter().reduce(|all, test| builder.op(BinaryOp::And, &[all, test]));
        // An address may be poison where the block would have left before its access.
        let all = builder.op(Op::Freeze, &[all.expect("a version has a check")]);
        let branch = builder.branch(all, fast, slow);
        function.set_branch_weights(branch, &ODDS);
        Checked { head, fast, slow, tail, checks }
    }
}

/// Has what follows the two versions take their values through phis.
fn join(function: &mut Function, [fast, slow, tail]: [Block; 3], copies: &FxHashMap<Value, Value>) {
    let others = function.blocks().filter(|&block| block != fast);
    let users = others.flat_map(|block| function.body(block));
    let users = users.filter(|(_, inst)| inst.operands.iter().any(|operand| copies.contains_key(operand)));
    let mut phis: FxHashMap<Value, Value> = FxHashMap::default();
    for (user, mut operands) in users.map(|(user, inst)| (user, inst.operands.clone())).collect_vec() {
        for operand in operands.iter_mut().filter(|operand| copies.contains_key(operand)) {
            *operand = *phis.entry(*operand).or_insert_with(|| {
                let phi = Inst::new(InstKind::Phi, &[*operand, copies[operand]]).with_blocks(&[fast, slow]);
                let ty: Type = function.ty(*operand);
                Builder::new(function, tail).push(phi, ty)
            });
        }
        function.inst_mut(user).expect("a user is an instruction").operands = operands;
    }
}

impl Check {
    fn addresses(self, function: &Function) -> [Value; 2] {
        [self.from, self.to].map(|access| function.inst(access).expect("an access is an instruction").operands[0])
    }

    fn test(self, builder: &mut Builder<'_>) -> Value {
        let pointers = without_common_steps(builder.function, self.addresses(builder.function));
        // Without their common steps, short pointers may lie on either side of the end of all addresses.
        let ty = if builder.function.attrs.has_short_pointers { Scalar::I32 } else { Scalar::I64 };
        let [from, to] = pointers.map(|pointer| builder.cast(CastOp::PtrToInt, pointer, ty));
        let distance = builder.op(BinaryOp::Sub, &[to, from]);
        let first_excluded = builder.int(ty, self.low + 1);
        let past_it = builder.op(BinaryOp::Sub, &[distance, first_excluded]);
        let excluded = builder.int(ty, self.high - self.low - 1);
        builder.op(IntPredicate::Uge, &[past_it, excluded])
    }
}

impl Checked {
    /// Tells the analysis of the new function what holds in the fast block.
    pub fn declare(&self, function: &Function, memory: &mut Memory<'_>) {
        let as_gap = |check: &Check| {
            let pointers = check.addresses(function);
            let [(from, from_offset), (to, to_offset)] = pointers.map(|pointer| memory.address(pointer));
            let shift = to_offset - from_offset;
            Gap { from, to, low: check.low - shift, high: check.high - shift, pointers }.ordered()
        };
        let gaps = self.checks.iter().map(as_gap).collect();
        memory.checked.insert(self.fast, gaps);
    }
}
