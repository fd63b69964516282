//! Patches that the host has marked.

use std::collections::BTreeMap;

use vplan_ir::analysis::{Cfg, Loops};
use vplan_ir::{Block, Function, Value};

use super::cost::Pricer;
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
        let loops = &Loops::new(function, &Cfg::new(function));
        let mut outcome = Outcome::default();
        for members in patches {
            let values: Vec<Value> = members.iter().map(|&(value, _)| value).collect();
            let cost =
                context.target.map(|target| Pricer { function, loops, target }.total(members)).unwrap_or_default();
            self.0.run(&mut Patch::new(function, &values, (cost, cost), &mut outcome.printed));
        }
        Ok(outcome)
    }
}
