//! Generates plans that verify and run without a trap, each with the function that it could be lowered into.
//!
//! The `maker` keeps a pool of the values that may be used at the current place, and knows which of them are never
//! poison. Only those become masks, conditions, divisors and addresses. What may be reassociated gets small whole
//! numbers, so a plan has just one result.
//!
//! A new kind of recipe is one function and one line in the table of `statement`.

mod access;
mod control;
mod header;
mod maker;
mod statement;

use std::fmt;

use slotmap::SecondaryMap;
use vplan::interpret::{Interpreter, Outcome, Stop};
use vplan::{Plan, Symbol};
use vplan_ir::interpret::{Lane, Memory};
use vplan_ir::{Function, Value};

use crate::calls;
use crate::choices::Choices;

/// A plan, and a state from which it runs without a trap. [`plans`](crate::plans()) makes them.
#[non_exhaustive]
pub struct PlanCase {
    /// The plan.
    pub plan: Plan,
    /// Its live-ins are this function's arguments, and it leaves to this function's blocks. The entry is still empty.
    #[doc(hidden)]
    pub host: Function,
    /// Whether it has symbols and hands its state on, so that it cannot be lowered.
    #[doc(hidden)]
    pub is_stage: bool,
    /// Its input.
    pub state: State,
}

impl PlanCase {
    /// The case that these bytes describe, for a fuzzer of bytes. Any will do. Another release may give another case.
    pub fn generate(bytes: &[u8]) -> Self {
        maker::Maker::new(Choices::new(bytes), None).finish()
    }

    /// The same with scalable vectors, for a machine whose `vscale` is 1, 2 or 4.
    #[doc(hidden)]
    pub fn generate_scalable(bytes: &[u8], vscale: u32) -> Self {
        maker::Maker::new(Choices::new(bytes), Some(vscale)).finish()
    }
}

/// The plan as text, which is what proptest shows of a failing case.
impl fmt::Debug for PlanCase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.plan)
    }
}

/// All that a run of a plan starts from. For a plan of your own, fill in the default.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct State {
    /// The memory.
    pub memory: Memory,
    /// What each [live-in](Plan::live_in) is.
    pub live_ins: SecondaryMap<Value, Lane>,
    /// What each [symbol](Plan::symbol) is.
    pub symbols: Vec<(Symbol, Lane)>,
    /// That of the machine, for a plan with scalable vectors.
    pub vscale: Option<u32>,
}

impl State {
    /// Interprets a plan on a copy of this state, and gives how it left and the memory then.
    pub fn run(&self, plan: &Plan) -> Result<(Outcome, Memory), Stop> {
        let mut interpreter = Interpreter::new(plan);
        let mut memory = self.memory.clone();
        interpreter.host = calls::host;
        interpreter.vscale = self.vscale.unwrap_or(1);
        self.live_ins.iter().for_each(|(value, &lane)| interpreter.set_live_in(value, lane));
        self.symbols.iter().for_each(|&(symbol, lane)| interpreter.set_symbol(symbol, lane));
        Ok((interpreter.run(&mut memory)?, memory))
    }
}
