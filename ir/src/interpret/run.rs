//! Runs a function from its entry to a return.

use super::machine::{Flow, Machine};
use super::program::{Edge, Program};
use super::{Lane, Memory, Trap};
use crate::{Function, Value};

/// A trap, and where it happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{trap}")]
#[non_exhaustive]
pub struct Stop {
    /// What happened.
    pub trap: Trap,
    /// The instruction that was running.
    pub value: Value,
}

/// A function that [verifies](crate::verify), ready to run any number of times.
///
/// Undef counts as poison. Hints are not checked: neither attributes, nor alias tags, nor assumptions.
#[derive(Debug)]
pub struct Interpreter<'f> {
    program: Program<'f>,
    vscale: u32,
    /// The most instructions that one run may execute, phis aside.
    pub fuel: u64,
}

impl<'f> Interpreter<'f> {
    /// Prepares a function that uses no globals, with fuel for ten million instructions.
    pub fn new(function: &'f Function) -> Self {
        Self::with_globals(function, &[])
    }

    /// The same, with an address for each global. Using any other is [`Trap::Unsupported`].
    pub fn with_globals(function: &'f Function, globals: &[(Value, u64)]) -> Self {
        Self::at_vscale(function, globals, function.attrs.vscale_range.map_or(1, |(least, _)| least))
    }

    /// The same on a machine with this `vscale`, where the others take the [least](crate::FunctionAttrs::vscale_range) that the
    /// function is right for.
    pub fn at_vscale(function: &'f Function, globals: &[(Value, u64)], vscale: u32) -> Self {
        Self { program: Program::new(function, globals, vscale), vscale, fuel: 10_000_000 }
    }

    /// Runs the function on the lanes of its arguments, laid end to end, and gives the lanes of its result.
    /// Arguments that are left out are poison.
    pub fn run(&self, memory: &mut Memory, arguments: &[Lane]) -> Result<Vec<Lane>, Stop> {
        self.run_observed(memory, arguments, |_, _| {})
    }

    /// The same, but `observe` sees each instruction that has run, with the lanes of its result. The phis of a block
    /// are seen after the terminator that led there.
    pub fn run_observed(
        &self,
        memory: &mut Memory,
        arguments: &[Lane],
        mut observe: impl FnMut(Value, &[Lane]),
    ) -> Result<Vec<Lane>, Stop> {
        let mut registers = self.program.registers.clone();
        let positions = self.program.arguments.iter().flatten().flat_map(|slot| slot.range());
        positions.zip(arguments).for_each(|(position, &lane)| registers[position] = lane);
        memory.with_frame(|memory| {
            for &(slot, table) in &self.program.tables {
                registers[slot.lane(0)] = Some(memory.allocate_table(table));
            }
            let lanes_read = Default::default();
            self.run_steps(Machine { registers, memory, frame_bytes: 0, vscale: self.vscale, lanes_read }, &mut observe)
        })
    }

    fn run_steps(&self, mut machine: Machine<'_>, observe: &mut impl FnMut(Value, &[Lane])) -> Result<Vec<Lane>, Stop> {
        let mut incoming: Vec<Lane> = Vec::new();
        let mut next = 0;
        for _ in 0..self.fuel {
            let step = &self.program.steps[next];
            let stop = |trap| Stop { trap, value: step.value };
            let (result, operands) = step.slots.as_ref().ok_or(stop(Trap::Unsupported))?;
            let flow = machine.execute(step.inst, *result, operands).map_err(stop)?;
            observe(step.value, if result.ty == crate::Type::VOID { &[] } else { machine.lanes(*result) });
            match flow {
                Flow::Next => next += 1,
                Flow::Successor(successor) => {
                    let edge = &self.program.edges[step.edges[successor]];
                    cross(edge, &mut machine.registers, &mut incoming, observe)?;
                    next = edge.target;
                }
                Flow::Return => return Ok(operands.first().map_or(Vec::new(), |&slot| machine.lanes(slot).to_vec())),
            }
        }
        Err(Stop { trap: Trap::OutOfFuel, value: self.program.steps[next].value })
    }
}

/// Sets the phis after an edge. All read before any is written, since one may be the operand of another.
fn cross(
    edge: &Edge,
    registers: &mut [Lane],
    incoming: &mut Vec<Lane>,
    observe: &mut impl FnMut(Value, &[Lane]),
) -> Result<(), Stop> {
    incoming.clear();
    for &(value, slots) in &edge.phis {
        let (from, _) = slots.ok_or(Stop { trap: Trap::Unsupported, value })?;
        incoming.extend_from_slice(&registers[from.range()]);
    }
    let mut pending = &incoming[..];
    for (phi, (_, to)) in edge.phis.iter().filter_map(|&(phi, slots)| Some((phi, slots?))) {
        let (lanes, rest) = pending.split_at(to.range().len());
        registers[to.range()].copy_from_slice(lanes);
        observe(phi, lanes);
        pending = rest;
    }
    Ok(())
}
