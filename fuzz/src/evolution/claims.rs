//! All that scalar evolution says about one loop.

use itertools::{Itertools, iproduct};
use slotmap::SecondaryMap;
use vplan_ir::analysis::{Affine, Atom, Bounds, Cfg, Condition, ExitCount, Expr, LoopId, Loops, NoWrap, Scev};
use vplan_ir::{Block, Function, IntPredicate, Scalar, Value};

/// How many invariant expressions are compared with each other.
const MAX_COMPARED: usize = 6;

pub(super) struct Claims {
    pub preheader: Block,
    pub header: Block,
    pub latch: Block,
    pub values: SecondaryMap<Value, Evolution>,
    /// These hold whenever the loop is entered.
    pub bounds: Vec<(Expr, Bounds)>,
    pub decisions: Vec<(Condition, bool)>,
    pub exits: Vec<Exit>,
    pub blocks: Vec<Block>,
}

pub(super) struct Evolution {
    pub expr: Expr,
    pub bounds: Bounds,
    /// The affine form in the current iteration, and what it needs to hold up to that iteration.
    pub affine: Option<(Expr, Vec<Condition>)>,
}

/// The first time that any of `blocks` leaves the loop.
pub(super) struct Exit {
    pub blocks: Vec<Block>,
    pub last: Expr,
    pub conditions: Vec<Condition>,
    pub must_end: bool,
}

impl Exit {
    fn new(blocks: Vec<Block>, count: ExitCount, must_end: bool) -> Self {
        let conditions = count.conditions.into_iter().chain(no_wrap_until(&count.assumed, &count.last)).collect();
        Self { blocks, last: count.last, conditions, must_end }
    }
}

fn no_wrap_until(assumed: &[NoWrap], last: &Expr) -> Vec<Condition> {
    assumed.iter().flat_map(|no_wrap| no_wrap.conditions(last)).collect()
}

impl Claims {
    pub fn new(function: &Function, cfg: &Cfg, loops: &Loops, id: LoopId) -> Self {
        let the_loop = &loops[id];
        let mut scev = Scev::new(function, cfg, loops, id);
        let iteration = Expr::atom(64, Atom::Iteration(id));
        let is_tracked = |&value: &Value| matches!(function.ty(value).element(), Scalar::Int(_) | Scalar::Ptr);
        let mut values = SecondaryMap::new();
        let mut invariants = Vec::new();
        for value in the_loop.blocks.iter().flat_map(|&block| function.insts(block)).copied().filter(is_tracked) {
            let expr = scev.of(value);
            let mut assumed = Vec::new();
            let affine: Option<Affine> = scev.affine(&expr, &mut assumed);
            invariants.extend(affine.iter().flat_map(|affine| [affine.start.clone(), affine.step.clone()]));
            let affine = affine.map(|affine| (affine.at(&iteration), no_wrap_until(&assumed, &iteration)));
            values.insert(value, Evolution { bounds: scev.bounds(&expr), expr, affine });
        }

        let exits = exits(&mut scev, function, &the_loop.blocks);
        let arguments = function.arguments().iter().copied().filter(is_tracked).map(|argument| scev.of(argument));
        let invariants = exits.iter().map(|exit| exit.last.clone()).chain(invariants).interleave(arguments);
        let invariants: Vec<Expr> = invariants.filter(|expr| expr.as_constant().is_none()).unique().collect();
        let conditions = exits.iter().flat_map(|exit| exit.conditions.clone()).chain(comparisons(&invariants));
        Self {
            preheader: the_loop.preheader.expect("the loop was formed"),
            header: the_loop.header,
            latch: the_loop.latch().expect("the loop was formed"),
            decisions: conditions.filter_map(|condition| Some((condition.clone(), scev.decide(&condition)?))).collect(),
            bounds: invariants.iter().map(|expr| (expr.clone(), scev.bounds(expr))).collect(),
            blocks: the_loop.blocks.clone(),
            values,
            exits,
        }
    }
}

/// The count of each exit, and that of all counted exits together.
fn exits(scev: &mut Scev<'_>, function: &Function, blocks: &[Block]) -> Vec<Exit> {
    let leaves = |&block: &Block| function.successors(block).iter().any(|to| !blocks.contains(to));
    let exiting: Vec<Block> = blocks.iter().copied().filter(leaves).collect();
    let counts = exiting.iter().filter_map(|&block| Some((vec![block], scev.exit_count(block, false)?))).collect_vec();
    let together = counts.iter().cloned().reduce(|(a, first), (b, later)| ([a, b].concat(), first.or(later)));
    let together = together.filter(|(blocks, _)| blocks.len() > 1);
    let mut exits = counts.into_iter().chain(together).map(|(from, count)| Exit::new(from, count, false)).collect_vec();
    if let [only] = exiting[..] {
        exits.extend(scev.exit_count(only, true).map(|count| Exit::new(exiting, count, true)));
    }
    exits
}

/// Questions that are near to what a guard may have established.
fn comparisons(invariants: &[Expr]) -> impl Iterator<Item = Condition> {
    let pairs = invariants.iter().take(MAX_COMPARED).tuple_combinations().filter(|(a, b)| a.bits() == b.bits());
    iproduct!(pairs, IntPredicate::ALL, [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])
        .map(|((left, right), &predicate, by)| Condition::new(left.plus(by.0), predicate, right.plus(by.1)))
}
