//! Turns a [`Plan`] into IR. It compares no costs: whatever the plan says is emitted, one vector for each part.
//!
//! This plan adds up eight numbers from an argument on, in two vectors. The [guide to plans](vplan::guide) lowers one with a loop.
//!
//! ```
//! use vplan::Plan;
//! use vplan::recipes::{Opcode, Recipe, ValueType, Width};
//! use vplan_ir::interpret::{Interpreter, Memory};
//! use vplan_ir::target::Target;
//! use vplan_ir::{Builder, Function, ReduceOp, Scalar};
//!
//! // The plan will go between these two blocks, and give the phi its value.
//! let mut function = Function::new("sum", &[Scalar::I64.into()], Scalar::I32.into());
//! let [entry, exit] = [(); 2].map(|()| function.add_block());
//! let mut ir = Builder::new(&mut function, exit);
//! let phi = ir.phi(Scalar::I32, &[]);
//! ir.ret(Some(phi));
//!
//! let mut plan = Plan::new("sum");
//! let index = plan.live_in(function.arguments()[0], Scalar::I64, None);
//! let mut at = plan.at_end(plan.preheader());
//! let lanes = ValueType::varying(Scalar::I32, Width { vf: 4, uf: 2 });
//! let numbers = at.define(lanes, |result| Recipe::WidenCanonicalIv { index, result });
//! let sum = at.across_lanes(Opcode::ReductionResult(ReduceOp::Add), &[numbers]);
//! at.push(Recipe::Leave { to: Some(exit), phis: vec![phi], values: [sum][..].into() });
//!
//! let lowered = vplan_lowering::lower(&plan, &mut function, &Target::named("x86-64")?);
//! Builder::new(&mut function, entry).jump(lowered.blocks[0]);
//! vplan_ir::verify(&function)?;
//! assert!(function.to_string().contains("<4 x i32>"));
//! assert_eq!(Interpreter::new(&function).run(&mut Memory::default(), &[Some(10)])?, [Some((10..18).sum())]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod across;
mod control;
mod expand;
mod interleave;
mod lookup;
mod masks;
mod memory;
mod mirrors;
mod paged;
mod phis;
mod recipes;
mod scalable;
mod scan;
mod serial;
#[cfg(test)]
mod tests;
mod values;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use slotmap::SecondaryMap;
use vplan::{BlockId, Plan};
use vplan_ir::analysis::Expr;
use vplan_ir::target::Target;
use vplan_ir::{Block, Builder, Effects, Function, Type, Value};
use vplan_recipes::ValueId;

pub use vplan_legalize::expand_reductions;

/// What lowering added to a function.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Lowered {
    /// The new blocks, in order. They are the last in the function's layout.
    pub blocks: Vec<Block>,
    /// The branch that closes each new loop.
    pub backedges: Vec<Value>,
    /// Those of them that close a loop which lies in no other loop of the plan.
    pub outer_backedges: Vec<Value>,
}

/// Emits a plan that verifies and has no open symbols. The first new block is where it starts; nothing leads there yet.
/// The plan's live-ins, and the blocks and phis that it leaves to, are those of `function`.
///
/// # Panics
///
/// If the plan has a symbol other than `vscale`, or hands its state on instead of leaving to a block. It may also panic if the plan
/// [lacks a scalable form](Plan::check_scalable_form).
pub fn lower(plan: &Plan, function: &mut Function, target: &Target) -> Lowered {
    let entry = function.add_block();
    function.set_block_name(entry, "vector.entry");
    let mut lowerer = Lowerer {
        plan,
        target,
        iteration: None,
        is_scalable: false,
        vscale_multiples: FxHashMap::default(),
        ir: Builder::new(function, entry),
        lowered: Lowered { blocks: vec![entry], ..Lowered::default() },
        entered: [entry].into_iter().collect(),
        forms: SecondaryMap::new(),
        splats: FxHashMap::default(),
        mirrors: mirrors::Mirrors::new(plan),
        scan_totals: SecondaryMap::new(),
        expansions: FxHashMap::default(),
        first: [(plan.preheader(), entry)].into_iter().collect(),
        last: SecondaryMap::new(),
        loops: Vec::new(),
        lane: None,
        kept: Vec::new(),
    };
    lowerer.blocks_in(None);
    let Lowerer { lowered, entered, kept, .. } = lowerer;
    remove_unused(function, &lowered.blocks, &entered, kept);
    expand_reductions(function, &lowered.blocks, |op, _| target.expanded_reductions.contains(&op));
    if target.shifts_through_floats {
        vplan_legalize::guard_shifts(function, &lowered.blocks, |_| false);
    }
    lowered
}

struct Lowerer<'a> {
    plan: &'a Plan,
    target: &'a Target,
    /// What the iteration number stands for in expressions.
    iteration: Option<Value>,
    /// Whether the current block of the plan has scalable vectors.
    is_scalable: bool,
    /// By their factor. They are all in the first block.
    vscale_multiples: FxHashMap<u32, Value>,
    ir: Builder<'a>,
    lowered: Lowered,
    entered: FxHashSet<Block>,
    forms: SecondaryMap<ValueId, values::Forms>,
    /// By scalar, type and the block that holds the splat.
    splats: FxHashMap<(Value, Type, Block), Value>,
    mirrors: mirrors::Mirrors,
    /// For the result of a scan, its last lane in every lane.
    scan_totals: SecondaryMap<ValueId, Value>,
    /// By expression and the block that holds it.
    expansions: FxHashMap<(Expr, Block), Value>,
    /// The block of the function in which each block of the plan starts, and that in which it ends.
    first: SecondaryMap<BlockId, Block>,
    last: SecondaryMap<BlockId, Block>,
    /// The loops around the current block, each with the block that enters it.
    loops: Vec<(BlockId, Block)>,
    /// In a replicator, the lane whose turn it is.
    lane: Option<u32>,
    /// The values that phis outside the new blocks read.
    kept: Vec<Value>,
}

/// Recipes emit every part and lane, though a user may want just one.
fn remove_unused(function: &mut Function, blocks: &[Block], is_new: &FxHashSet<Block>, mut pending: Vec<Value>) {
    for (value, inst) in blocks.iter().flat_map(|&block| function.body(block)) {
        if inst.is_terminator() || inst.effects().intersects(Effects::WRITES | Effects::MAY_LEAVE) {
            pending.push(value);
        }
    }
    let size = blocks.iter().map(|&block| function.insts(block).len()).sum();
    let mut used: FxHashSet<Value> = FxHashSet::with_capacity_and_hasher(size, FxBuildHasher);
    while let Some(value) = pending.pop() {
        if function.block_of(value).is_some_and(|block| is_new.contains(&block)) && used.insert(value) {
            pending.extend(function.inst(value).into_iter().flat_map(|inst| &inst.operands));
        }
    }
    for &block in blocks {
        function.retain_insts(block, |value| used.contains(&value));
    }
}
