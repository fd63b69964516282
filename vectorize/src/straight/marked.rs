//! Patches that the host has marked.

use std::collections::BTreeMap;

use vplan_ir::analysis::{Cfg, Loops};
use vplan_ir::target::Cycles;
use vplan_ir::{Block, Function, Value};

use super::cost::Costs;
use crate::patch::{Patch, PatchPipeline};
use crate::pipeline::{Context, FunctionPass, Outcome, PassError};

/// Runs patch passes on the sets of instructions that the host has marked, in the order of their first members.
pub(crate) struct MarkedPatches(pub PatchPipeline);

impl FunctionPass for MarkedPatches {
    fn run(&self, function: &mut Function, context: &mut Context<'_>) -> Result<Outcome, PassError> {
        let (mut patches, mut positions): (Vec<Vec<(Value, Block)>>, _) = (Vec::new(), BTreeMap::new());
        for block in function.blocks() {
            for &value in function.insts(block) {
                let Some(mark) = function.value_attrs(value).patch else { continue };
                let position = *positions.entry(mark).or_insert(patches.len());
                patches.resize(patches.len().max(position + 1), Vec::new());
                patches[position].push((value, block));
            }
        }
        let cfg = &Cfg::new(function);
        let loops = &Loops::new(function, cfg);
        let costs = context.target.map(|target| Costs::new(function, cfg, loops, target));
        let mut outcome = Outcome::default();
        for members in patches {
            let values: Vec<Value> = members.iter().map(|&(value, _)| value).collect();
            let cost = costs.as_ref().map_or(Cycles::ZERO, |costs| {
                let most_often = members.iter().map(|&(_, block)| costs.frequency(block)).fold(0.0, f64::max);
                Cycles::from_f64(costs.work_of(function, members) / most_often)
            });
            self.0.run(&mut Patch::new(function, &values, (cost, cost), &mut outcome.printed));
        }
        Ok(outcome)
    }
}
