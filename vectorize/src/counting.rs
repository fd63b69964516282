//! Makes a function count what its loops do when it runs.
//!
//! Counting must not change what is counted, so it takes two steps. The loop vectorizer, once it has decided, leaves
//! *probes*: hints that cost nothing, and that only read values which are there already. After the last pass,
//! [`Counters::instrument`] turns them into arithmetic.

mod estimate;
mod probes;
mod promote;
mod records;

use std::sync::Arc;

use itertools::Itertools;
use vplan_ir::analysis::{Cfg, Loops};
use vplan_ir::target::Target;
use vplan_ir::{Block, Function, InstKind, OpaqueKind, Value};

use self::estimate::Body;
pub(crate) use self::probes::{Amount, Probes};
pub use self::records::{CheckKind, CountedCheck, CountedLoop, CountedStage, Counter, Fallback, IterationCost};

/// The counters of one function. Give it to a pipeline in its [`Context`](crate::Context), and
/// [instrument](Self::instrument) the function afterwards.
#[derive(Debug, Default)]
pub struct Counters {
    pub(crate) probes: Probes,
    loops: Vec<Pending>,
}

/// A loop that has its counters, and lacks its cost.
#[derive(Debug)]
struct Pending {
    header: Block,
    counted: CountedLoop,
    body: Body,
}

impl Counters {
    /// Adds a loop, which gets the stages and the checks that have been probed since the one before.
    pub(crate) fn add_loop(&mut self, header: Block) {
        let counted = self.probes.close_loop();
        self.loops.push(Pending { header, counted, body: Body::default() });
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.loops.is_empty()
    }

    /// Whether each loop has its header in this function.
    pub(crate) fn fits(&self, function: &Function) -> bool {
        self.loops.iter().all(|pending| function.has_block(pending.header))
    }

    /// Probes the entries and the iterations of each loop, before any vector code stands in front of it.
    pub(crate) fn plant(&mut self, function: &mut Function) {
        let cfg = Cfg::new(function);
        let loops = Loops::new(function, &cfg);
        for Pending { header, counted, body } in &mut self.loops {
            let the_loop = loops.of_block(*header).filter(|&id| loops[id].header == *header);
            *body = Body::new(function, &cfg, &loops, *header, the_loop);
            let start = probes::start_of(function, *header);
            self.probes.insert(function, *header, start, counted.scalar_iterations, Amount::One);
            match the_loop.and_then(|id| loops[id].preheader) {
                Some(preheader) => {
                    let end = function.insts(preheader).len() - 1;
                    self.probes.insert(function, preheader, end, counted.entries, Amount::One);
                }
                None => self.probes.insert(function, *header, start, counted.entries, Amount::OnEntry),
            }
        }
    }

    /// Notes that what was in `block` now goes on in `parts`.
    pub(crate) fn note_split(&mut self, block: Block, parts: &[Block]) {
        self.loops.iter_mut().for_each(|pending| pending.body.split(block, parts));
    }

    /// Notes that the loop of `header` runs mostly in `blocks`, so many iterations at once.
    pub(crate) fn note_unrolled(&mut self, header: Block, blocks: &[Block], iterations: u32) {
        let own = self.loops.iter_mut().filter(|pending| pending.header == header);
        own.for_each(|pending| pending.body.unroll(blocks, iterations));
    }

    /// Makes hints of the probes that plans have held. There they had to be writes, or they would have been dropped.
    pub(crate) fn soften(function: &mut Function) {
        for probe in probes_of(function) {
            if let Some(InstKind::Opaque(opaque)) = function.inst_mut(probe).map(|inst| &mut inst.kind) {
                Arc::make_mut(opaque).effects = vplan_ir::Effects::HINT;
            }
        }
    }

    /// Makes the function add to its counters, by [`OpaqueKind::Count`]. Gives one record for each remark of the first
    /// run of the loop vectorizer, in the same order. A function with no loop stays as it is.
    pub fn instrument(self, function: &mut Function, target: &Target) -> Vec<CountedLoop> {
        if self.is_empty() {
            return Vec::new();
        }
        let priced = |pending: Pending| CountedLoop { cost: pending.body.cost(function, target), ..pending.counted };
        let loops = self.loops.into_iter().map(priced).collect();
        let cfg = Cfg::new(function);
        for probe in probes_of(function) {
            self.probes.expand(function, &cfg, probe);
        }
        promote::promote(function, &cfg);
        loops
    }
}

fn probes_of(function: &Function) -> Vec<Value> {
    let insts = function.blocks().flat_map(|block| function.body(block));
    let probes = insts.filter(|(_, inst)| matches!(&inst.kind, InstKind::Opaque(it) if it.kind == OpaqueKind::Probe));
    probes.map(|(probe, _)| probe).collect_vec()
}
