//! Takes lanes out of a vector where they are needed, if that is less often than the vector is made.

use vplan_ir::{InstKind, Value};

use super::editor::Mark;
use super::lanes::extracted;
use super::slp::Slp;

/// A user counts as colder if it runs at most this share as often.
const COLDER: f64 = 0.5;

/// Gives each colder user of an extract that was made since `mark` a copy of its own.
pub(super) fn sink(slp: &mut Slp<'_>, mark: Mark) {
    let trial = slp.editor.mark();
    for extract in slp.editor.added(mark) {
        if extracted(&slp.editor, extract).is_none() {
            continue;
        }
        let users = slp.editor.users(extract);
        if users.iter().all(|&user| place_for(slp, extract, user).is_some()) {
            for user in users {
                let Some(next) = place_for(slp, extract, user) else { continue };
                let editor = &mut slp.editor;
                let copy = editor.create(editor.inst(extract).clone(), editor.ty(extract), next);
                if editor.is_phi(user) && editor.block(next) == editor.block(user) {
                    editor.replace(user, copy);
                } else {
                    editor.replace_in(user, extract, copy);
                }
            }
        }
    }
    slp.editor.remove_dead(trial);
}

/// The instruction before which the copy for `user` would go, if that is colder.
fn place_for(slp: &Slp<'_>, extract: Value, user: Value) -> Option<Value> {
    let editor = &slp.editor;
    let inst = editor.inst(user);
    let next = match (&inst.kind, &inst.blocks[..]) {
        (InstKind::Phi, [_]) => editor.after_phis(user),
        (InstKind::Phi, blocks) => {
            let mut edges = blocks.iter().zip(&inst.operands).filter(|&(_, &value)| value == extract);
            let (&from, _) = edges.next().filter(|_| edges.next().is_none())?;
            let (end, _) = editor.function().terminator(from)?;
            Some(end).filter(|_| editor.block(user) != Some(from))?
        }
        _ => user,
    };
    let is_pad = matches!(&editor.inst(next).kind, InstKind::Opaque(opaque) if opaque.is_pad);
    let frequency = |value: Value| editor.block(value).map(|block| slp.costs.frequency(block));
    let is_reachable = editor.block(next).is_some_and(|block| slp.subject.cfg.is_reachable(block));
    (is_reachable
        && !is_pad
        && editor.block(next) != editor.block(extract)
        && frequency(next)? < COLDER * frequency(extract)?)
    .then_some(next)
}
