//! Which loads may run ahead of an early exit.
//!
//! A round tests its exits for all lanes, so it loads for iterations that the scalar loop never gets to. Unless such a
//! load stays in an object of known size, it is *speculative*, and safe for one of two reasons:
//!
//! - **Its page.** The scalar loop has just read from that page, and a [span](super::span) ends where the page does.
//! - **Its alignment.** A round reads one aligned vector, whose first lane the scalar loop reads too. A vector that is no
//!   larger than the target's granule lies in one granule, so it cannot fault. Valgrind accepts it as well.

use rustc_hash::FxHashSet;
use vplan_ir::analysis::{Affine, Expr};
use vplan_ir::target::Target;
use vplan_ir::{Block, Inst, InstKind, Value};

use super::access::lies_in_object;
use super::source::Source;
use super::span::{AlignedStream, umin};
use crate::Options;

/// Most searches end sooner than this, so they never get to the vector code.
const SEARCH_WAIT: u64 = 16;
/// The length of a span that nothing else limits.
const LONGEST: i64 = 1 << 20;
/// A count that is always this large guards against overflow, and says nothing about any buffer.
const HUGE_COUNT: i128 = 1 << 30;

/// A place that can be read for every iteration of a span.
#[derive(PartialEq)]
pub(super) struct Ahead {
    pub address: Affine,
    pub bytes: u64,
    /// Whether that is thanks to its page or its alignment, and not to its object.
    pub is_speculative: bool,
}

/// How a speculative load is kept safe.
#[derive(Clone, Copy)]
enum Speculation {
    Forbidden,
    ToPageEnd,
    /// By reading aligned vectors of at most this many bytes.
    AlignedVectors(u64),
}

/// Why the early exits cannot be tested ahead.
#[derive(Clone, Copy)]
pub(super) enum Unsafe {
    Load,
    /// Reading to the end of a page would have been enough.
    Unaligned,
}

impl Unsafe {
    pub fn detail(self) -> &'static str {
        match self {
            Self::Load => "",
            Self::Unaligned => "only aligned vectors of one array may be read ahead here",
        }
    }
}

impl<'a> Source<'a> {
    /// Makes the loads that the early exits depend on safe to run ahead of them. From then on, the end of the span is
    /// the last iteration.
    pub(super) fn read_ahead(&mut self, target: &Target, options: &Options) -> Result<(), Unsafe> {
        self.span.get_or_insert_default().wait = SEARCH_WAIT;
        let speculation = self.speculation(target, options);
        let mut unsafe_loads: Vec<(Option<Affine>, u64, Unsafe)> = Vec::new();
        for (value, inst) in self.exit_loads() {
            let address = self.affine_address(inst);
            let bytes = self.analyses.function.ty(value).element().bytes();
            let Some(address) = address else {
                unsafe_loads.push((None, bytes, Unsafe::Load));
                continue;
            };
            if self.is_always_readable(value, &address, bytes) {
                self.ahead.push(Ahead { address, bytes, is_speculative: false });
                continue;
            }
            match self.speculate(value, inst, &address, speculation) {
                Ok(()) => self.ahead.push(Ahead { address, bytes, is_speculative: true }),
                Err(cause) => unsafe_loads.push((Some(address), bytes, cause)),
            }
        }
        self.end_with_span();
        let has_twin = |address: &Option<Affine>, bytes: u64| {
            self.ahead.iter().any(|twin| Some(&twin.address) == address.as_ref() && twin.bytes == bytes)
        };
        let left = unsafe_loads.into_iter().find(|(address, bytes, _)| !has_twin(address, *bytes));
        left.map_or(Ok(()), |(.., cause)| Err(cause))
    }

    fn speculation(&mut self, target: &Target, options: &Options) -> Speculation {
        let Some(granule) = target.granule() else { return Speculation::Forbidden };
        if options.stay_in_objects || self.analyses.function.attrs.sanitized {
            return Speculation::Forbidden;
        }
        // Within an honest count, the reads stay in their buffers, so that no checker of memory sees them. The page
        // keeps a count that is too large, as `strnlen` may get, from a fault.
        let least_count = self.scev.bounds(&self.last.clone()).range(false).0;
        let is_counted = self.exits.count.is_some() && least_count < HUGE_COUNT;
        if options.read_whole_pages || (is_counted && target.has_plain_pages) {
            return Speculation::ToPageEnd;
        }
        // The back end would split a wider vector, and one half might then hold nothing that the scalar loop reads.
        Speculation::AlignedVectors(granule.min((target.vector_bits / 8).into()))
    }

    fn is_always_readable(&mut self, load: Value, address: &Affine, bytes: u64) -> bool {
        let stands_still = address.step.as_constant() == Some(0) && self.always_runs(load);
        stands_still || (!self.analyses.function.attrs.sanitized && lies_in_object(self, address, bytes))
    }

    fn speculate(&mut self, load: Value, inst: &Inst, address: &Affine, how: Speculation) -> Result<(), Unsafe> {
        match how {
            Speculation::Forbidden => Err(Unsafe::Load),
            Speculation::ToPageEnd => self.stay_in_page(load, inst).ok_or(Unsafe::Load),
            Speculation::AlignedVectors(_) if !self.always_runs(load) => Err(Unsafe::Load),
            Speculation::AlignedVectors(most_bytes) => self.align(load, inst, address, most_bytes),
        }
    }

    /// Lets the stages start only where the vectors of this load are aligned. That can be so for one array alone.
    fn align(&mut self, load: Value, inst: &Inst, address: &Affine, most_bytes: u64) -> Result<(), Unsafe> {
        let element = self.analyses.function.ty(load).element();
        let is_dense = u64::from(element.bits()) == 8 * element.bytes() && element.bytes().is_power_of_two();
        // Otherwise no iteration might ever be at the start of a vector.
        let is_element_aligned = matches!(inst.kind, InstKind::Load(access) if access.align >= element.bytes());
        let stride = address.step.as_signed().filter(|stride| stride.unsigned_abs() == element.bytes());
        let Some(stride) = stride.filter(|_| is_dense && is_element_aligned && self.precedes_early_exits(load)) else {
            return Err(Unsafe::Unaligned);
        };
        let stream = AlignedStream { address: address.clone(), stride, most_bytes };
        let span = self.span.get_or_insert_default();
        if *span.aligned.get_or_insert_with(|| stream.clone()) != stream {
            return Err(Unsafe::Unaligned);
        }
        // A stage that ends with the last iteration starts anywhere.
        span.may_overlap = false;
        Ok(())
    }

    /// Whether an iteration that starts runs this load, whichever early exit it then takes.
    fn precedes_early_exits(&self, load: Value) -> bool {
        let Some(home) = self.analyses.function.block_of(load) else { return false };
        self.exits.early.iter().all(|&exiting| self.analyses.cfg.dominates(home, exiting))
    }

    /// The run may end anywhere, so checks look no further than the span.
    fn end_with_span(&mut self) {
        let is_counted = self.exits.count.is_some();
        let room = self.span.get_or_insert_default().rooms.drain(..).reduce(umin);
        if let Some(room) = room.or((!is_counted).then(|| Expr::int(64, LONGEST))) {
            let end = &self.first() + &room;
            self.last = if is_counted { umin(self.last.clone(), end) } else { end };
        }
    }

    /// The loads that decide whether the loop leaves early, in order.
    fn exit_loads(&self) -> Vec<(Value, &'a Inst)> {
        let (function, cfg, header) = (self.analyses.function, self.analyses.cfg, self.blocks[0]);
        let condition = |block: &Block| function.terminator(*block).and_then(|(_, end)| end.operands.first().copied());
        let is_fork = |block: &&Block| {
            function.successors(**block).iter().filter(|&&to| self.analyses.loops.contains(self.id, to)).count() > 1
        };
        let mut forks = Some(self.blocks.iter().filter(is_fork).filter_map(condition));
        let (mut pending, mut seen): (Vec<Value>, FxHashSet<Value>) =
            (self.exits.early.iter().filter_map(condition).collect(), FxHashSet::default());
        if self.exits.early.iter().any(|&block| !cfg.dominates(block, self.latch)) {
            pending.extend(forks.take().into_iter().flatten());
        }
        while let Some(value) = pending.pop() {
            let Some(inst) = function.inst(value).filter(|_| self.is_inside(value) && seen.insert(value)) else {
                continue;
            };
            if inst.kind == InstKind::Phi && function.block_of(value) != Some(header) {
                pending.extend(forks.take().into_iter().flatten());
            }
            pending.extend(&inst.operands);
        }
        let is_wanted = |(value, inst): &(Value, &Inst)| matches!(inst.kind, InstKind::Load(_)) && seen.contains(value);
        self.instructions().into_iter().filter(is_wanted).collect()
    }
}
