//! Prints the metadata after an instruction: from the IR where it has a place for it, and from the source otherwise.

use itertools::Itertools;
use vplan_ir::{Inst, InstKind, LoopHints, Value};

use super::Printer;
use super::merge::{LoopIdentity, Reference};
use crate::lexer::{Lexer, Token};
use crate::metadata::Item;

impl Printer<'_> {
    pub(super) fn attachments(&mut self, value: Value, inst: &Inst) {
        use InstKind::*;
        let cx = self.cx;
        // In a function with debug information, LLVM wants a location on every call that could be inlined.
        let location = match &inst.kind {
            Opaque(opaque) => inst.location.or(cx.source.templates[opaque.id.0 as usize].location),
            _ => inst.location,
        };
        self.node("dbg", location.map(|location| location.0));
        let mut has_access = false;
        let mut lacks_nontemporal = false;
        if let Load(access) | Store(access) | MaskedLoad(access) | MaskedStore(access) = &inst.kind
            && !access.is_packed
        {
            has_access = true;
            lacks_nontemporal = access.is_nontemporal;
            self.node("tbaa", access.tag.map(|tag| tag.0));
            self.node("alias.scope", access.scopes.map(|list| list.0));
            self.node("noalias", access.excluded_scopes.map(|list| list.0));
        }
        let mut weights = cx.function.branch_weights(value).filter(|weights| weights.len() == inst.blocks.len());
        let span = cx.original(value, inst).map(|source| source.attachments).unwrap_or_default();
        let mut lexer = Lexer::new(&cx.module.text[..span.end as usize], span.start);
        while lexer.eat(Token::Comma) {
            let (kind, operand) = (lexer, lexer.peek());
            lexer = operand;
            if cx.module.skip_metadata(&mut lexer).is_err() {
                break;
            }
            let is_kept = match (kind.spelling(), (operand.token == Token::Node).then(|| operand.id())) {
                ("!dbg", Some(_)) => false,
                ("!tbaa" | "!alias.scope" | "!noalias", Some(_)) => !has_access,
                ("!nontemporal", _) => !has_access || std::mem::take(&mut lacks_nontemporal),
                ("!llvm.loop", Some(_)) => !cx.source.loops.contains_key(&value),
                ("!prof", Some(Ok(node))) if inst.is_terminator() => match (cx.module.branch_weights(node), weights) {
                    (Some(old), Some(_)) => weights.take_if(|new| **new == old).is_some(),
                    (old, new) => new.is_none() && (old.is_none() || matches!(inst.kind, Opaque(_))),
                },
                _ => true,
            };
            if is_kept {
                put!(self, ", {}", cx.text(lexer.since(kind.span.start)));
            }
        }
        if lacks_nontemporal {
            put!(self, ", !nontemporal ");
            self.out.refer(Reference::Tuple("i32 1".into()));
        }
        if let Some(weights) = weights.filter(|weights| weights.len() > 1) {
            put!(self, ", !prof ");
            self.out.refer(Reference::Tuple(format!("!\"branch_weights\", i32 {}", weights.iter().format(", i32 "))));
        }
        if inst.is_terminator() {
            self.loop_hints(value);
        }
    }

    fn node(&mut self, kind: &str, node: Option<u32>) {
        if let Some(node) = node {
            put!(self, ", !{kind} !{node}");
        }
    }

    fn loop_hints(&mut self, branch: Value) {
        let Some(hints) = self.cx.function.loop_hints(branch) else { return };
        match self.cx.source.loops.get(&branch) {
            Some((node, old)) if old == hints => self.node("llvm.loop", Some(*node)),
            original => {
                let items = self.loop_items(hints, original).iter().map(|item| format!(", {item}")).join("");
                // The latches of one loop must go on sharing their node.
                let identity = match original {
                    Some((node, _)) => LoopIdentity::Replaces(*node),
                    None => LoopIdentity::New(self.out.references.len()),
                };
                put!(self, ", !llvm.loop ");
                self.out.refer(Reference::Loop { identity, items });
            }
        }
    }

    /// The contents of a new loop node, after its reference to itself.
    fn loop_items(&self, hints: &LoopHints, original: Option<&(u32, LoopHints)>) -> Vec<String> {
        let (cx, mut items) = (self.cx, Vec::new());
        let keeps_locations = original.is_some_and(|(_, old)| old.location == hints.location);
        items.extend(hints.location.filter(|_| !keeps_locations).map(|location| format!("!{}", location.0)));
        if let Some((node, old)) = original
            && let Some(tuple) = cx.module.tuples.get(Item::Node(*node))
        {
            let is_kept = |item: Item| match cx.module.tuples.property(item).0.strip_prefix("llvm.loop.") {
                Some("mustprogress" | "isvectorized" | "unroll.disable" | "interleave.count") => false,
                Some("vectorize.enable" | "vectorize.width" | "vectorize.predicate.enable") => false,
                Some("parallel_accesses") => hints.independent_accesses == old.independent_accesses,
                Some("unroll.runtime.disable") => !hints.is_vectorized,
                Some(name) if name.starts_with("vectorize.") || name.starts_with("interleave.") => !hints.is_vectorized,
                _ => {
                    item.node().is_none_or(|other| other != *node && (keeps_locations || !cx.module.is_location(other)))
                }
            };
            let kept = tuple.items.iter().zip(&tuple.spans).filter(|&(&item, _)| is_kept(item));
            items.extend(kept.map(|(_, &span)| cx.text(span).to_owned()));
        }
        let mut add = |name, value: Option<String>| {
            items.extend(value.map(|value| format!("!{{!\"llvm.loop.{name}\"{value}}}")));
        };
        add("mustprogress", hints.must_progress.then(String::new));
        add("unroll.disable", hints.no_unroll.then(String::new));
        if hints.is_vectorized {
            add("isvectorized", Some(", i32 1".into()));
            add("unroll.runtime.disable", Some(String::new()));
        } else {
            add("vectorize.enable", hints.vectorize.map(|is_on| format!(", i1 {is_on}")));
            add("vectorize.width", hints.width.map(|lanes| format!(", i32 {lanes}")));
            add("vectorize.predicate.enable", hints.fold_tail.map(|is_on| format!(", i1 {is_on}")));
            add("interleave.count", hints.interleave.map(|count| format!(", i32 {count}")));
        }
        items
    }
}
