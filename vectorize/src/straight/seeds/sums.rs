//! Trees of one associative operation. Leaves that are alike become a vector, which is reduced.
//!
//! ```text
//! ((a0 + a1) + s) + (a2 + a3)        =>        reduce.add(<a0, a1, a2, a3>) + s
//! ```

use std::cell::Cell;
use std::cmp::Reverse;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan_ir::{BinaryOp, Block, Constant, Flags, Inst, InstKind, Op, ReduceOp, Scalar, Value};

use super::group_sums::{self, Grouped};
use crate::SeedKind;
use crate::straight::driver::{Attempt, Driver};
use crate::straight::editor::Editor;
use crate::straight::fields::join;
use crate::straight::shapes::{may_reorder, origins};
use crate::straight::slp::Slp;
use crate::straight::tree::Tree;

/// Fewer leaves than this never pay for the reduction.
const MIN_LANES: usize = 4;
/// What lies beyond this many leaves is a tree of its own.
pub(super) const MAX_LEAVES: usize = 256;

struct Sum {
    op: ReduceOp,
    root: Value,
    /// The fast-math flags of all its nodes. No flag about wrapping survives a new order.
    flags: Flags,
    /// Whether some node is a `select`, which hides poison in the leaves after one that decides.
    short_circuits: bool,
    leaves: Vec<Value>,
}

/// One way to reduce some of the leaves.
struct Form<'l> {
    taken: &'l [Value],
    /// The leaves in each vector.
    lanes: usize,
    grouped: Option<&'l Grouped>,
}

pub(super) fn try_all(driver: &mut Driver<'_, '_>, block: Block) {
    let mut inner: FxHashSet<Value> = FxHashSet::default();
    for &root in driver.slp.subject.function.insts(block).iter().rev() {
        let mut next = Some(root).filter(|root| !inner.contains(root));
        while let Some(sum) = next.and_then(|root| flatten(&driver.slp.editor, root, &mut inner)) {
            let editor = &driver.slp.editor;
            let is_one_load = join(editor, sum.root).is_some_and(|join| join.is_of_loads(editor));
            next = if is_one_load { None } else { try_sum(driver, &sum) };
        }
    }
}

/// Reduces one group of leaves in its best form, and gives the root of what is left.
fn try_sum(driver: &mut Driver<'_, '_>, sum: &Sum) -> Option<Value> {
    // Each tree that is grown sets this, and the one that stands is the last.
    let root = &Cell::new(sum.root);
    for group in groups(&mut driver.slp, &sum.leaves) {
        let grouped = if sum.op == ReduceOp::Add { group_sums::find(&mut driver.slp, &group) } else { Vec::new() };
        let mut trials = Vec::new();
        for form in forms(&driver.slp, sum, &group, &grouped) {
            let taken = form.taken;
            let seeder = move |tree: &mut Tree<'_, '_>| root.set(rebuild(tree, sum, &form));
            let trial = driver.assess(&seeder);
            let is_hopeless = trial.is_hopeless();
            trials.push((taken, seeder, trial));
            if is_hopeless && grouped.is_empty() && taken.len() == group.len() {
                break;
            }
        }
        if driver.decides_by_cost() {
            trials.sort_by(|(.., a), (.., b)| b.gain().total_cmp(&a.gain()));
        }
        for (taken, seeder, trial) in trials {
            if driver.settle(SeedKind::Reduction, taken, &seeder, trial) == Attempt::Kept {
                return Some(root.get());
            }
        }
    }
    None
}

/// The ways to reduce a group of like leaves, widest first.
fn forms<'l>(slp: &Slp<'_>, sum: &Sum, group: &'l [Value], grouped: &'l [Grouped]) -> Vec<Form<'l>> {
    let register = slp.subject.target.vector_bits;
    let bits = slp.editor.ty(sum.root).element().bits().max(8);
    let form = |lanes: usize, grouped: Option<&'l Grouped>| Form {
        taken: &group[..group.len() / lanes * lanes],
        lanes,
        grouped,
    };
    let widths =
        |most: u32| [64, 32, 16, 8, MIN_LANES].into_iter().filter(move |&it| it <= group.len().min(most as usize));
    let by_groups = grouped.iter().flat_map(|it| {
        let fitting = widths(register / u32::from(it.sum.operand_bits())).filter(|&lanes| it.suits(slp, lanes));
        fitting.take(2).map(|lanes| form(lanes, Some(it))).collect_vec()
    });
    // Leaves are often extended from narrower lanes, which should fill a register too.
    by_groups.chain(widths(4 * register / bits).map(|lanes| form(lanes, None))).collect()
}

/// Replaces the tree by a reduction of some leaves, and a chain of the others.
fn rebuild(tree: &mut Tree<'_, '_>, sum: &Sum, form: &Form<'_>) -> Value {
    let mut vectors = Vec::new();
    for positions in tree.free_order(form.taken).chunks(form.lanes) {
        vectors.push(match form.grouped {
            Some(grouped) => grouped.build(tree, positions, sum.root),
            None => tree.request(&positions.iter().map(|&position| form.taken[position]).collect_vec(), sum.root),
        });
    }
    let mut rest = sum.leaves.clone();
    for leaf in form.taken {
        rest.iter().position(|other| other == leaf).map(|position| rest.remove(position));
    }
    // A carried value comes last, so that the next iteration waits for one operation only.
    rest.sort_by_key(|&leaf| tree.slp.editor.is_phi(leaf));

    let ty = tree.slp.editor.ty(sum.root);
    let mut cursor = tree.cursor(sum.root, sum.root);
    if sum.short_circuits {
        vectors.iter_mut().chain(&mut rest).for_each(|it| *it = cursor.op(Op::Freeze, Flags::empty(), &[*it]));
    }
    let start = sum.op.rounds().then(|| cursor.editor.constant(ty, Constant::Bits(sum.op.identity(ty.element()))));
    let vector = vectors.into_iter().tree_reduce(|left, right| cursor.op(sum.op.op(), sum.flags, &[left, right]));
    let vector = vector.expect("some leaves are taken");
    let reduce = Inst::new(InstKind::Reduce(sum.op), &start.into_iter().chain([vector]).collect_vec());
    let mut reduced = cursor.push(reduce.with_flags(sum.flags), cursor.editor.ty(vector).element().into());
    if let Some(grouped) = form.grouped {
        reduced = cursor.resize(reduced, ty.bits(), grouped.extension());
    }
    let root = rest.into_iter().fold(reduced, |total, leaf| cursor.op(sum.op.op(), sum.flags, &[total, leaf]));
    tree.slp.editor.replace(sum.root, root);
    root
}

/// The two conditions that a `select` joins, and whether it needs both or either.
fn logical_step(editor: &Editor<'_>, value: Value) -> Option<(ReduceOp, [Value; 2])> {
    let (Op::Select, &[first, if_true, if_false]) = editor.op(value)? else { return None };
    let constant = |value: Value| editor.function().constant_bits(value);
    match (constant(if_true), constant(if_false)) {
        _ if editor.ty(value) != Scalar::BOOL.into() => None,
        (_, Some(0)) => Some((ReduceOp::And, [first, if_true])),
        (Some(1), _) => Some((ReduceOp::Or, [first, if_false])),
        _ => None,
    }
}

/// The reduction that a scalar instruction may be a step of.
fn step_of(editor: &Editor<'_>, value: Value) -> Option<ReduceOp> {
    let inst = editor.function().inst(value).filter(|_| editor.is_placed(value) && !editor.ty(value).is_vector())?;
    let own = inst.op()?;
    if own == Op::Select {
        return logical_step(editor, value).map(|(op, _)| op);
    }
    ReduceOp::ALL.iter().copied().find(|op| op.op() == own).filter(|&op| may_reorder(op, inst.flags))
}

/// The tree under `root`, if it is large enough. Its nodes are added to `inner`.
fn flatten(editor: &Editor<'_>, root: Value, inner: &mut FxHashSet<Value>) -> Option<Sum> {
    let mut sum =
        Sum { op: step_of(editor, root)?, root, flags: Flags::FAST, short_circuits: false, leaves: Vec::new() };
    let mut pending = vec![root];
    while let Some(value) = pending.pop() {
        let is_node = step_of(editor, value) == Some(sum.op)
            && editor.block(value) == editor.block(root)
            && (value == root || editor.use_count(value) == 1)
            && sum.leaves.len() + pending.len() + 2 <= MAX_LEAVES;
        if is_node {
            inner.insert(value);
            sum.flags &= editor.inst(value).flags;
            let conditions = logical_step(editor, value).map(|(_, conditions)| conditions);
            sum.short_circuits |= conditions.is_some();
            pending.extend(conditions.as_ref().map_or(&editor.inst(value).operands[..], |both| both).iter().rev());
        } else {
            sum.leaves.push(value);
        }
    }
    (sum.leaves.len() >= MIN_LANES).then_some(sum)
}

/// What makes leaves alike.
#[derive(PartialEq, Eq, Hash)]
enum Leaf {
    /// A load, or the extract that has taken its place.
    Lane,
    Other(InstKind),
}

/// The leaves that are alike, the largest group first. Each is in the order of the memory behind it.
fn groups(slp: &mut Slp<'_>, leaves: &[Value]) -> Vec<Vec<Value>> {
    let mut keyed = Vec::new();
    for &leaf in leaves {
        let source = slp.editor.uncopied(leaf);
        let Some(block) = slp.editor.block(source) else { continue };
        let inst = slp.editor.inst(source).clone();
        let behind = origins(slp, source);
        let kind = match inst.kind {
            InstKind::Op(Op::Binary(BinaryOp::Shl)) => Leaf::Other(InstKind::Op(BinaryOp::Mul.into())),
            InstKind::Load(_) | InstKind::Extract => Leaf::Lane,
            other => Leaf::Other(other),
        };
        keyed.push(((block, kind), behind, leaf));
    }
    let kinds = keyed.iter().map(|(kind, ..)| kind).unique();
    let groups = kinds.map(|kind| {
        let members = keyed.iter().filter(|(other, ..)| other == kind).sorted_by_key(|(_, behind, _)| behind);
        members.map(|&(_, _, leaf)| leaf).collect_vec()
    });
    groups.filter(|group| group.len() >= MIN_LANES).sorted_by_key(|group| Reverse(group.len())).collect()
}
