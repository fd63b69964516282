//! Rewrites any control flow into nested constructs with one entry and one exit, by SPIR-V's rules.
//!
//! Nothing is duplicated. An edge that would leave several constructs at once sets a *label* to the block that it is
//! bound for, and leaves them one by one. Before each block that some such edges pass by, a guard tests the label.

mod build;
mod nest;
mod reducible;
mod ssa;

use std::ops::Range;

use itertools::Itertools;
use slotmap::SecondaryMap;
use vplan_ir::analysis::Cfg;
use vplan_ir::{Block, Builder, Function, Inst, InstKind, OpaqueKind, Type};

pub(crate) use reducible::split_entries;

use crate::{Context, FunctionPass, Outcome, PassError, Skip};

pub(crate) const NAME: &str = "structurize";

/// Why a function is left alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unstructurable {
    /// It has a landing pad or the like.
    #[error("the function handles exceptions")]
    Exceptions,
    /// It has a branch whose edges cannot be moved.
    #[error("the function has an indirect branch")]
    IndirectBranch,
    /// A value that no phi can hold, such as a token, would need one.
    #[error("a token would have to pass through a phi")]
    Token,
    /// So would a stack object of fixed size that is not made at the function's entry.
    #[error("a stack slot would have to pass through a phi")]
    StackSlot,
}

/// What a construct is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConstructKind {
    /// A branch with two ways.
    Selection,
    /// A branch with any number of ways.
    Switch,
    /// A loop.
    #[non_exhaustive]
    Loop {
        /// The one block that goes back to the header. It may be the header.
        continue_block: Block,
    },
}

/// A header, and the blocks after it up to its merge block.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Construct {
    /// What it is.
    pub kind: ConstructKind,
    /// The block that it is entered through.
    pub header: Block,
    /// The block that follows it, and no other construct. A loop that is never left has none.
    pub merge: Option<Block>,
    /// The position in [`Structure::constructs`] of the construct around it.
    pub parent: Option<usize>,
    span: Range<usize>,
}

/// The constructs of a function whose control flow is structured.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Structure {
    order: Vec<Block>,
    constructs: Vec<Construct>,
}

impl Structure {
    /// The structure of a function that [verifies](vplan_ir::verify), if it needs no new block to have one.
    pub fn of(function: &Function) -> Option<Self> {
        let (structure, changed) = analyze(function).ok()?;
        changed.is_none().then_some(structure)
    }

    /// The tree of constructs, each before those inside it.
    pub fn constructs(&self) -> &[Construct] {
        &self.constructs
    }

    /// The blocks that can be reached. Each comes after all that lead to it other than by a back edge, and each
    /// construct is contiguous.
    pub fn partial_order(&self) -> &[Block] {
        &self.order
    }

    /// The blocks of a construct, in that order. For a loop they are its convergence region: the cycle, and the blocks
    /// on its way out, which only the lanes that leave in one iteration run together.
    pub fn blocks(&self, construct: &Construct) -> &[Block] {
        &self.order[construct.span.clone()]
    }

    fn new(order: Vec<Block>, found: Vec<build::Found>) -> Self {
        let positions: SecondaryMap<Block, usize> = order.iter().copied().zip(0..).collect();
        let (mut constructs, mut open): (Vec<Construct>, Vec<usize>) = Default::default();
        for build::Found { kind, header, last, has_merge } in found.into_iter().sorted_by_key(|it| positions[it.header])
        {
            let span = positions[header]..positions[last] + 1;
            while open.pop_if(|outer| constructs[*outer].span.end <= span.start).is_some() {}
            let merge = has_merge.then(|| order[span.end]);
            let parent = open.last().copied();
            open.push(constructs.len());
            constructs.push(Construct { kind, header, merge, parent, span });
        }
        Self { order, constructs }
    }
}

/// Structures a function that [verifies](vplan_ir::verify), and lays its blocks out in their partial order. If it needs
/// new blocks, it also loses those that cannot be reached. On an error it stays as it was.
pub fn structurize(function: &mut Function) -> Result<Structure, Unstructurable> {
    rewrite(function).map(|(structure, _)| structure)
}

/// The same, and tells whether the function has changed.
fn rewrite(function: &mut Function) -> Result<(Structure, bool), Unstructurable> {
    let (structure, changed) = analyze(function)?;
    let mut is_changed = changed.map(|changed| *function = changed).is_some();
    let cfg = Cfg::new(function);
    if !function.blocks().filter(|&block| cfg.is_reachable(block)).eq(structure.order.iter().copied()) {
        let dead = function.blocks().filter(|&block| !cfg.is_reachable(block)).collect_vec();
        structure.order.iter().chain(&dead).for_each(|&block| function.move_block(block, None));
        is_changed = true;
    }
    Ok((structure, is_changed))
}

/// The structure, and the function that has it unless that is `original`.
fn analyze(original: &Function) -> Result<(Structure, Option<Function>), Unstructurable> {
    let opaque = || {
        original.blocks().flat_map(|block| original.body(block)).filter_map(|(_, inst)| match &inst.kind {
            InstKind::Opaque(opaque) => Some((opaque, inst)),
            _ => None,
        })
    };
    if opaque().any(|(opaque, _)| opaque.is_pad) {
        return Err(Unstructurable::Exceptions);
    }
    if opaque().any(|(_, inst)| !inst.blocks.is_empty()) {
        return Err(Unstructurable::IndirectBranch);
    }
    let mut function = original.clone();
    ssa::remove_dead_blocks(&mut function);
    let before = function.blocks().count();
    reducible::add_dispatchers(&mut function);
    let (order, found) = build::build(&mut function);
    let is_changed = order.len() > before;
    if is_changed {
        ssa::repair(&mut function, &Default::default())?;
    }
    Ok((Structure::new(order, found), is_changed.then_some(function)))
}

pub(crate) struct Structurize {
    /// Whether each header gets an instruction that names its merge block.
    pub markers: bool,
}

/// Whether an instruction names the merge block of the branch that follows it.
pub(crate) fn is_marker(inst: &Inst) -> bool {
    match &inst.kind {
        InstKind::Opaque(opaque) => opaque.kind == OpaqueKind::Merge,
        kind => *kind == InstKind::Merge,
    }
}

impl FunctionPass for Structurize {
    fn run(&self, function: &mut Function, _: &mut Context<'_>) -> Result<Outcome, PassError> {
        let mut outcome = Outcome::default();
        // Markers name blocks, and would no longer be true of other constructs.
        if function.blocks().flat_map(|block| function.body(block)).any(|(_, inst)| is_marker(inst)) {
            return Ok(outcome);
        }
        match rewrite(function) {
            Ok((structure, is_changed)) => {
                // SPIR-V has rules even for blocks that cannot be reached, so those go.
                let has_dead_blocks = function.blocks().count() > structure.order.len();
                let marks = self.markers && (has_dead_blocks || !structure.constructs.is_empty());
                outcome.changed = is_changed || marks;
                marks.then(|| mark(function, &structure));
            }
            Err(cause) => {
                let reason = match cause {
                    Unstructurable::Exceptions => "exception-handling",
                    Unstructurable::IndirectBranch => "indirect-branch",
                    Unstructurable::Token => "token",
                    Unstructurable::StackSlot => "stack-slot",
                };
                outcome.skips.push(Skip { pass: NAME, reason, message: cause.to_string() });
            }
        }
        Ok(outcome)
    }
}

fn mark(function: &mut Function, structure: &Structure) {
    ssa::remove_dead_blocks(function);
    for construct in &structure.constructs {
        let merge = construct.merge.unwrap_or_else(|| {
            let never = function.add_block();
            function.move_block(never, structure.order.get(construct.span.end).copied());
            Builder::new(function, never).push(Inst::new(InstKind::Unreachable, &[]), Type::VOID);
            never
        });
        let mut marker = Inst::new(InstKind::Merge, &[]).with_blocks(&[merge]);
        if let ConstructKind::Loop { continue_block } = construct.kind {
            marker.blocks.push(continue_block);
        }
        marker.location = function.terminator(construct.header).and_then(|(_, branch)| branch.location);
        Builder::new(function, construct.header).push(marker, Type::VOID);
    }
}
