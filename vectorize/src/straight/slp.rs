//! What all the trees of one function share.

use vplan_ir::analysis::{Aliasing, Cfg, Escapes, Loops, Ranges};
use vplan_ir::target::Target;
use vplan_ir::{Function, Value};

use super::cost::Costs;
use super::editor::Editor;
use super::lanes::{Loaded, Source};
use super::memory::Memory;

/// The steps that scheduling and costing may take for each instruction of a function, and for any function. They keep
/// the pass linear.
const FUEL_PER_INST: u64 = 512;
const BASE_FUEL: u64 = 1 << 21;

/// A function as it is before the pass, with its analyses and its machine.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'f> {
    pub function: &'f Function,
    pub cfg: &'f Cfg,
    pub loops: &'f Loops,
    pub aliasing: Aliasing<'f>,
    pub target: &'f Target,
}

/// The owner of what a [`Subject`] borrows.
pub(super) struct Analyses<'f> {
    function: &'f Function,
    cfg: Cfg,
    loops: Loops,
    escapes: Escapes,
}

impl<'f> Analyses<'f> {
    pub fn new(function: &'f Function) -> Self {
        let cfg = Cfg::new(function);
        Self { function, loops: Loops::new(function, &cfg), cfg, escapes: Escapes::default() }
    }

    pub fn subject<'a>(&'a self, target: &'a Target) -> Subject<'a> {
        let Self { function, cfg, loops, escapes } = self;
        Subject { function, cfg, loops, aliasing: Aliasing::new(function, escapes), target }
    }
}

/// The state of the pass in one function.
pub(super) struct Slp<'f> {
    pub subject: Subject<'f>,
    /// Whether the flags of a bundle must be equal, where otherwise those that all share are kept.
    pub strict_flags: bool,
    pub editor: Editor<'f>,
    pub memory: Memory<'f>,
    pub ranges: Ranges<'f>,
    pub loaded: Loaded,
    pub costs: Costs<'f>,
    pub fuel: u64,
}

impl<'f> Slp<'f> {
    pub fn new(subject: Subject<'f>, strict_flags: bool) -> Self {
        let function = subject.function;
        let size: usize = function.blocks().map(|block| function.insts(block).len()).sum();
        Self {
            subject,
            strict_flags,
            editor: Editor::new(function),
            memory: Memory::new(function, subject.cfg, subject.loops, subject.aliasing),
            ranges: Ranges::new(function),
            loaded: Loaded::default(),
            costs: Costs::new(function, subject.cfg, subject.loops, subject.target),
            fuel: BASE_FUEL + FUEL_PER_INST * size as u64,
        }
    }

    /// Where to put together a vector that `user` needs: before the loops in which its lanes do not change.
    pub fn hoisted(&self, mut user: Value, sources: &[Source]) -> Value {
        let Subject { function, loops, .. } = self.subject;
        let homes = || sources.iter().filter_map(|source| self.editor.block(source.value()?));
        while let Some(id) = self.editor.block(user).and_then(|block| loops.of_block(block))
            && let Some((jump, _)) = loops[id].preheader.and_then(|block| function.terminator(block))
            && !homes().any(|home| loops.contains(id, home))
        {
            user = jump;
        }
        user
    }
}
