//! Runs a plan as it stands, at whatever widths it has, without lowering it.
//!
//! ```
//! use vplan::interpret::Interpreter;
//! use vplan::recipes::{Opcode, Recipe, ValueType, Width};
//! use vplan::{Plan, Symbol};
//! use vplan_ir::interpret::Memory;
//! use vplan_ir::{ReduceOp, Scalar};
//!
//! let mut plan = Plan::new("sum");
//! let index = plan.symbol(Symbol::First, Scalar::I64);
//! let mut builder = plan.at_end(plan.preheader());
//! let ty = ValueType::varying(Scalar::I32, Width { vf: 4, uf: 2 });
//! let numbers = builder.define(ty, |result| Recipe::WidenCanonicalIv { index, result });
//! let sum = builder.across_lanes(Opcode::ReductionResult(ReduceOp::Add), &[numbers]);
//! builder.push(Recipe::Leave { to: None, phis: Vec::new(), values: [sum][..].into() });
//!
//! let mut interpreter = Interpreter::new(&plan);
//! interpreter.set_symbol(Symbol::First, Some(10));
//! let outcome = interpreter.run(&mut Memory::default())?;
//! assert_eq!(outcome.values, [[Some((10..18).sum())]]);
//! # Ok::<(), vplan::interpret::Stop>(())
//! ```

mod across;
mod control;
mod lanes;
mod memory;
mod phis;

use rustc_hash::FxHashMap;
use slotmap::SecondaryMap;
use vplan_ir::interpret::{Lane, Memory, Trap};
use vplan_ir::{Block, Opaque, Scalar, Value};
use vplan_recipes::ValueId;

use crate::{BlockId, Def, Plan, RecipeId, Symbol};

/// Computes one lane of an instruction that only the host knows, from its operands and the type of its result.
pub type Host = fn(&Opaque, &[Lane], Scalar) -> Result<Lane, Trap>;

/// A plan that [verifies](Plan::verify), with its inputs.
#[derive(Debug)]
pub struct Interpreter<'p> {
    plan: &'p Plan,
    inputs: FxHashMap<Def, Lane>,
    /// The most basic blocks that one run may execute.
    pub fuel: u64,
    /// Runs calls. At first it supports none.
    pub host: Host,
    /// That of the machine, for a plan with scalable vectors. At first it is 1.
    pub vscale: u32,
}

/// How a run ended: the fields of the [`Leave`](vplan_recipes::Recipe::Leave) that it reached.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// The block of the function that it goes to, unless it hands its state on.
    pub to: Option<Block>,
    /// The phis of that block.
    pub phis: Vec<Value>,
    /// The lanes of each value; one for a uniform value.
    pub values: Vec<Vec<Lane>>,
}

/// Why a run has no outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// What would stop a function too.
    #[error(transparent)]
    Trap(#[from] Trap),
    /// The plan reads a live-in or a symbol that was not set.
    #[error("the input {0:?} has no value")]
    MissingInput(Def),
    /// The addresses of a vector's lanes are not where its pattern or its group says.
    #[error("the addresses do not lie as the recipe says")]
    WrongPattern,
    /// A loop runs more than its most rounds.
    #[error("a loop runs more rounds than it says it can")]
    TooManyRounds,
    /// A recipe needs a lane that is on.
    #[error("no lane is on")]
    NoActiveLane,
    /// A recipe needs the lanes that are on to come before all others.
    #[error("a lane is on after one that is off")]
    GapInMask,
    /// An early exit is due, and is not yet a branch.
    #[error("an exit is due that is not yet a branch")]
    Exit,
}

/// A cause, and where it came up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
#[non_exhaustive]
pub struct Stop {
    /// What happened.
    pub cause: Cause,
    /// The recipe that was started last.
    pub recipe: Option<RecipeId>,
}

impl<'p> Interpreter<'p> {
    /// Has no inputs yet, and fuel for a million blocks.
    pub fn new(plan: &'p Plan) -> Self {
        Self { plan, inputs: FxHashMap::default(), fuel: 1_000_000, host: |_, _, _| Err(Trap::Unsupported), vscale: 1 }
    }

    /// Gives a live-in its value.
    pub fn set_live_in(&mut self, value: Value, lane: Lane) {
        self.inputs.insert(Def::LiveIn(value), lane);
    }

    /// Gives a symbol its value.
    pub fn set_symbol(&mut self, symbol: Symbol, lane: Lane) {
        self.inputs.insert(Def::Symbol(symbol), lane);
    }

    /// Runs the plan from its preheader until it leaves.
    ///
    /// Where the plan allows several results, lanes are combined in order and a float induction is computed from the
    /// iteration's number. A vector whose lanes lie side by side is found through its lowest lane, so that one needs
    /// its address even if it is off.
    pub fn run(&self, memory: &mut Memory) -> Result<Outcome, Stop> {
        let mut lanes: SecondaryMap<ValueId, Vec<Lane>> = SecondaryMap::with_capacity(self.plan.values.len());
        for (value, data) in self.plan.values.iter().filter(|(_, data)| !data.users.is_empty()) {
            let missing = Stop { cause: Cause::MissingInput(data.def), recipe: Some(data.users[0]) };
            let lane = match data.def {
                Def::Constant(bits) => Some(bits),
                Def::Poison | Def::Recipe(_) => None,
                Def::Symbol(Symbol::VScale) => Some(self.vscale.into()),
                Def::LiveIn(_) | Def::Symbol(_) => *self.inputs.get(&data.def).ok_or(missing)?,
            };
            lanes.insert(value, vec![lane; self.plan.lane_count(value, self.vscale)]);
        }
        let Self { plan, fuel, host, vscale, .. } = *self;
        let mut machine = Machine { plan, fuel, host, vscale, memory, lanes, turn: None, recipe: None };
        machine.run().map_err(|cause| Stop { cause, recipe: machine.recipe })
    }
}

impl Plan {
    fn lane_count(&self, value: ValueId, vscale: u32) -> usize {
        let scale = if self.is_scalable_value(value) { vscale } else { 1 };
        self.ty(value).width.map_or(1, |width| (width.lanes() * scale) as usize)
    }
}

struct Machine<'a> {
    plan: &'a Plan,
    fuel: u64,
    host: Host,
    vscale: u32,
    memory: &'a mut Memory,
    /// The lanes of each value that anything reads.
    lanes: SecondaryMap<ValueId, Vec<Lane>>,
    /// In a replicator, the lane whose turn it is.
    turn: Option<usize>,
    recipe: Option<RecipeId>,
}

impl Machine<'_> {
    fn lane_count(&self, value: ValueId) -> usize {
        self.plan.lane_count(value, self.vscale)
    }

    /// What the lanes of a width count for in this block.
    fn scale(&self, block: BlockId) -> usize {
        if self.plan.is_scalable(block) { self.vscale as usize } else { 1 }
    }

    /// One lane of a value. A uniform one stands for all.
    fn get(&self, value: ValueId, lane: usize) -> Lane {
        let lanes = &self.lanes[value];
        lanes[if lanes.len() == 1 { 0 } else { lane }]
    }

    fn set(&mut self, value: ValueId, lane: usize, bits: Lane) {
        if let Some(lanes) = self.lanes.get_mut(value) {
            let last = lanes.len() - 1;
            lanes[lane.min(last)] = bits;
        }
    }

    /// Defines each lane of `result`, in order.
    fn fill(&mut self, result: ValueId, compute: impl Fn(&Self, usize) -> Result<Lane, Cause>) -> Result<(), Cause> {
        (0..self.lane_count(result)).try_for_each(|lane| compute(self, lane).map(|bits| self.set(result, lane, bits)))
    }

    fn is_on(&self, mask: Option<ValueId>, lane: usize) -> Result<bool, Trap> {
        mask.map_or(Ok(true), |mask| Ok(self.get(mask, lane).ok_or(Trap::PoisonMask)? == 1))
    }
}
