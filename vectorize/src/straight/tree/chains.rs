//! Widens chains of one associative operation on integers, whose terms come in another order in each lane.
//!
//! ```text
//! (s0 + p0) + w1
//! (s1 + w0) + p1        =>        (<p0, p1> + <w1, w0>) + <s0, s1>
//! ```

use itertools::Itertools;
use vplan_ir::{BinaryOp, Constant, Flags, Op, Value, low_bits};

use super::Tree;
use crate::straight::affinity::affinity;
use crate::straight::editor::Editor;
use crate::straight::schedule::Meeting;

/// What lies beyond this many terms is a chain of its own.
const MAX_TERMS: usize = 12;

/// The terms of one lane: those that are added, and those that are subtracted.
type Terms = [Vec<Value>; 2];

/// One term of every lane.
struct Column {
    is_subtracted: bool,
    lanes: Vec<Value>,
}

impl Tree<'_, '_> {
    /// Whether the bundle is such chains, and has been widened.
    pub(super) fn widen_chains(&mut self, bundle: &[Value], user: Option<Value>) -> bool {
        let editor = &self.slp.editor;
        let Ok(Some(op)) = bundle.iter().map(|&value| family(editor, value)).all_equal_value() else { return false };
        let Ok(Some(block)) = bundle.iter().map(|&value| editor.block(value)).all_equal_value() else { return false };
        let lanes = bundle.iter().map(|&value| terms(editor, value, op)).collect_vec();
        let is_long = lanes.iter().any(|[added, subtracted]| added.len() + subtracted.len() > 2);
        let is_allowed = !self.slp.strict_flags && self.slp.subject.cfg.is_reachable(block);
        if !is_long || !is_allowed || !bundle.iter().all_unique() {
            return false;
        }
        self.hints.has_chains = true;
        if !self.style.reassociates {
            return false;
        }
        let Ok(next) = self.schedule(Meeting { members: bundle, ..Meeting::default() }) else { return false };

        let mut columns = self.columns(&lanes, op, bundle[0]);
        // A carried value comes last, so that the next iteration waits for one operation only.
        let is_carried = |column: &Column| column.lanes.iter().any(|&lane| self.slp.editor.is_phi(lane));
        columns.sort_by_key(|column| (is_carried(column), column.is_subtracted));
        let first = columns.iter().position(|column| !column.is_subtracted).expect("the leftmost term is added");
        let mut total = self.request(&columns.remove(first).lanes, next);
        for column in columns {
            let term = self.request(&column.lanes, next);
            let op = if column.is_subtracted { BinaryOp::Sub } else { op };
            total = self.cursor(next, bundle[0]).op(op, Flags::empty(), &[total, term]);
        }
        self.replace_by_lanes(bundle, bundle, total, next, user);
        // The links must go now, or their operands would seem to have other users.
        bundle.iter().for_each(|&root| self.slp.editor.remove_unused_operands(root));
        true
    }

    /// Gives each term the column whose last term it suits best. A lane with too few gets neutral ones.
    fn columns(&mut self, lanes: &[Terms], op: BinaryOp, root: Value) -> Vec<Column> {
        let ty = self.slp.editor.ty(root);
        let bits = match op {
            BinaryOp::Mul => 1,
            BinaryOp::And => low_bits(ty.element().bits()),
            _ => 0,
        };
        let neutral = self.slp.editor.constant(ty, Constant::Bits(bits));
        let mut all = Vec::new();
        for side in 0..2 {
            let longest = lanes.iter().map(|terms| &terms[side]).rev().max_by_key(|terms| terms.len());
            let mut models = longest.cloned().unwrap_or_default();
            let mut columns = vec![Vec::new(); models.len()];
            for terms in lanes.iter().map(|terms| &terms[side]) {
                let slp = &mut *self.slp;
                let pairs = (0..models.len()).cartesian_product(0..terms.len());
                let mut pairs = pairs
                    .sorted_by_cached_key(|&(column, term)| {
                        std::cmp::Reverse(affinity(&slp.editor, &mut slp.memory, models[column], terms[term]))
                    })
                    .collect_vec();
                columns.iter_mut().for_each(|column| column.push(neutral));
                while let Some(&(column, term)) = pairs.first() {
                    models[column] = terms[term];
                    columns[column].pop();
                    columns[column].push(terms[term]);
                    pairs.retain(|pair| pair.0 != column && pair.1 != term);
                }
            }
            all.extend(columns.into_iter().map(|lanes| Column { is_subtracted: side == 1, lanes }));
        }
        all
    }
}

/// The associative operation that a scalar instruction is a link of.
fn family(editor: &Editor<'_>, value: Value) -> Option<BinaryOp> {
    use BinaryOp::*;
    match editor.op(value).filter(|_| !editor.ty(value).is_vector())? {
        (Op::Binary(Or), _) if editor.inst(value).flags.contains(Flags::DISJOINT) => None,
        (Op::Binary(Sub), _) => Some(Add),
        (Op::Binary(op @ (Add | Mul | And | Or | Xor)), _) => Some(op),
        _ => None,
    }
}

fn terms(editor: &Editor<'_>, root: Value, op: BinaryOp) -> Terms {
    let mut terms = Terms::default();
    let mut pending = vec![(root, false)];
    while let Some((value, is_subtracted)) = pending.pop() {
        let is_link = family(editor, value) == Some(op)
            && editor.block(value) == editor.block(root)
            && (value == root || editor.use_count(value) == 1)
            && terms[0].len() + terms[1].len() + pending.len() + 2 <= MAX_TERMS;
        match editor.op(value).filter(|_| is_link) {
            Some((own, &[left, right])) => {
                pending.push((right, is_subtracted != (own == BinaryOp::Sub.into())));
                pending.push((left, is_subtracted));
            }
            _ => terms[usize::from(is_subtracted)].push(value),
        }
    }
    terms
}
