//! Finds the branches of a tree that cost more than it would to leave them scalar and pack their results.

use rustc_hash::FxHashSet;
use vplan_ir::target::Work;
use vplan_ir::{InstKind, Value};

use super::cost::work;
use super::editor::Mark;
use super::tree::Tree;

/// How far up the operands a branch is followed.
const MAX_DEPTH: u32 = 64;

/// The scalars at which the tree that was grown since `mark` should stop.
pub(super) fn cuts(tree: &Tree<'_, '_>, mark: Mark) -> FxHashSet<Value> {
    let editor = &tree.slp.editor;
    let added = editor.added(mark);
    let mut trimmer = Trimmer {
        tree,
        open: added.iter().copied().collect(),
        removed: editor.removed(mark).into_iter().map(|(value, _)| value).collect(),
        cuts: Vec::new(),
    };
    // Users are mostly made before their operands, so the seed comes first.
    for value in added.into_iter().filter(|&value| editor.inst(value).kind != InstKind::Extract) {
        if tree.members.contains_key(&value) || editor.users(value).iter().all(|user| !trimmer.open.contains(user)) {
            trimmer.kept(value, 0);
        }
    }
    trimmer.cuts.into_iter().collect()
}

struct Trimmer<'t, 'a, 'f> {
    tree: &'t Tree<'a, 'f>,
    /// The new instructions that no branch has been charged with yet.
    open: FxHashSet<Value>,
    removed: FxHashSet<Value>,
    cuts: Vec<Value>,
}

impl Trimmer<'_, '_, '_> {
    /// The work that a new instruction and its best operands add, less that of the scalars which they stand for.
    fn kept(&mut self, value: Value, depth: u32) -> f64 {
        let slp = &self.tree.slp;
        let editor = &slp.editor;
        let Some(block) = editor.block(value).filter(|_| depth < MAX_DEPTH && self.open.remove(&value)) else {
            return 0.0;
        };
        let is_extract = |&user: &Value| editor.inst(user).kind == InstKind::Extract && self.open.remove(&user);
        let own = editor.users(value).into_iter().filter(is_extract).chain([value]);
        let spent = slp.costs.work_of(editor.function(), own.filter_map(|it| Some((it, editor.block(it)?))));
        let members = self.tree.members.get(&value).into_iter().flatten().filter(|member| self.removed.remove(member));
        let saved = slp.costs.work_of(editor.function(), members.map(|&member| (member, block)));
        let operands: f64 = editor.inst(value).operands.iter().map(|&operand| self.best(operand, depth + 1)).sum();
        spent - saved + operands
    }

    /// The same, or the work of packing its scalars if that is less.
    fn best(&mut self, value: Value, depth: u32) -> f64 {
        let earlier_cuts = self.cuts.len();
        let kept = self.kept(value, depth);
        let slp = &self.tree.slp;
        let Some((members, block)) = self.tree.members.get(&value).zip(slp.editor.block(value)) else { return kept };
        let ty = slp.editor.ty(value);
        let packed = work(slp.subject.target.price(Work::Pack, ty.element(), ty.lanes())) * slp.costs.frequency(block);
        if kept <= packed {
            return kept;
        }
        self.cuts.truncate(earlier_cuts);
        self.cuts.extend(members);
        packed
    }
}
