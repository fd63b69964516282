//! Widens phis. Each edge asks for a vector at the end of the block that it comes from.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::{Block, Constant, Value};

use super::Tree;
use crate::straight::legality::Judge;
use crate::straight::shapes::shape;

/// How many levels of operands a phi must have in common with those whose idle lanes it takes.
const SHAPE_DEPTH: u32 = 1;

impl Tree<'_, '_> {
    pub(super) fn widen_phis(&mut self, asked: &[Value]) {
        let filled = self.filled(asked);
        self.hints.has_idle_phis |= filled.is_some();
        let phis = filled.as_deref().filter(|_| self.style.fills).unwrap_or(asked);

        let mut phi = self.slp.editor.inst(phis[0]).clone();
        phi.flags = phis.iter().fold(phi.flags, |all, &other| all & self.slp.editor.inst(other).flags);
        let mut requests: FxHashMap<Block, Value> = FxHashMap::default();
        for (operand, &from) in phi.operands.iter_mut().zip(&phi.blocks) {
            *operand = *requests.entry(from).or_insert_with(|| self.incoming(phis, from));
        }
        let ty = self.padded_type(phis);
        let vector = self.cursor(phis[0], phis[0]).push(phi, ty);
        let next = self.slp.editor.after_phis(vector);
        self.replace_by_lanes(phis, phis, vector, next, None);
    }

    fn incoming(&mut self, phis: &[Value], from: Block) -> Value {
        // Code that cannot be reached may use its own results, so no tree grows into it.
        if !self.slp.subject.cfg.is_reachable(from) {
            return self.slp.editor.constant(self.padded_type(phis), Constant::Poison);
        }
        let editor = &self.slp.editor;
        let incoming = phis.iter().filter_map(|&phi| editor.inst(phi).incoming(from)).collect_vec();
        let (end, _) = editor.function().terminator(from).expect("the function verifies");
        self.request(&incoming, end)
    }

    /// These phis and like ones of their block, if those fill just the lanes that are idle. So the alpha of a pixel goes along
    /// with its colours, though only those are stored.
    fn filled(&mut self, phis: &[Value]) -> Option<Vec<Value>> {
        let editor = &self.slp.editor;
        let block = editor.block(phis[0]).filter(|_| !phis.len().is_power_of_two())?;
        let kind = |phi: Value| {
            let incoming = editor.inst(phi).operands.iter().map(|&it| shape(editor, editor.uncopied(it), SHAPE_DEPTH));
            (editor.ty(phi), incoming.collect_vec())
        };
        let model = kind(phis[0]);
        let others = self.slp.subject.function.phis(block).map(|(phi, _)| phi);
        let like = others.filter(|phi| editor.is_placed(*phi) && !phis.contains(phi) && kind(*phi) == model);
        let all = phis.iter().copied().chain(like).collect_vec();
        let fits = all.len() == phis.len().next_power_of_two();
        (fits && Judge::new(self.slp).judge(&all, false).is_ok()).then_some(all)
    }
}
