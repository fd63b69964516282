//! Prints the `!llvm.loop` of a branch.
//!
//! A loop whose hints changed gets a new node, which keeps the properties of its origin that the IR has no place for.
//! If it was vectorized and its origin has follow-ups, it gets theirs instead:
//!
//! ```text
//! origin                   mustprogress, vectorize.width 4, vectorize.followup_all { unroll.count 2 }
//! vector loop, remainder   unroll.count 2, mustprogress, isvectorized
//! ```

use itertools::Itertools;
use vplan_ir::{LoopHints, Value};

use super::Printer;
use super::merge::{LoopIdentity, Reference};
use crate::lexer::Span;
use crate::metadata::{Item, Tuples};

/// An item of a loop's node.
#[derive(Clone, Copy)]
struct Property<'a> {
    /// What follows `llvm.loop.`; empty for anything else, such as a location.
    name: &'a str,
    item: Item,
    span: Span,
}

/// The items of a tuple after the first, which is its name or, in a loop's node, the node itself.
fn properties(tuples: &Tuples, list: Item) -> impl Iterator<Item = Property<'_>> {
    let items = tuples.get(list).into_iter().flat_map(|tuple| tuple.items.iter().zip(&tuple.spans));
    items.skip(1).map(|(&item, &span)| {
        let name = tuples.property(item).0.strip_prefix("llvm.loop.").unwrap_or_default();
        Property { name, item, span }
    })
}

/// What the origin's follow-ups ask of a vector loop or of the remainder, if it has any for that loop.
fn follow_ups<'a>(tuples: &'a Tuples, origin: &[Property<'a>], is_remainder: bool) -> Option<Vec<Property<'a>>> {
    let own = if is_remainder { "vectorize.followup_epilogue" } else { "vectorize.followup_vectorized" };
    let lists = origin.iter().filter(|it| it.name == own || it.name == "vectorize.followup_all").collect_vec();
    if lists.is_empty() {
        return None;
    }
    let mut found = Vec::new();
    for property in lists.into_iter().flat_map(|list| properties(tuples, list.item)) {
        // clang 22 lists the properties in place. clang 19 lists one loop node, which holds them.
        let is_loop_node = tuples.items(property.item).first() == Some(&property.item);
        match is_loop_node {
            true => found.extend(properties(tuples, property.item)),
            false => found.push(property),
        }
    }
    Some(found)
}

impl Printer<'_> {
    pub(super) fn loop_hints(&mut self, branch: Value) {
        let Some(hints) = self.cx.function.loop_hints(branch) else { return };
        match self.cx.source.loops.get(&branch) {
            Some((node, old)) if old == hints => self.node("llvm.loop", Some(*node)),
            original => {
                let old = original.map(|(_, old)| old);
                let items = self.loop_items(hints, old).iter().map(|item| format!(", {item}")).join("");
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

    /// The contents of a new loop node, after its reference to itself. `old` is what the branch was read with.
    fn loop_items(&self, hints: &LoopHints, old: Option<&LoopHints>) -> Vec<String> {
        let module = self.cx.module;
        let tuples = &*module.tuples;
        let is_location = |property: &Property| property.item.node().is_some_and(|node| module.is_location(node));
        let origin = hints.origin.iter().flat_map(|node| properties(tuples, Item::Node(node.0))).collect_vec();

        let mut items: Vec<String> = match old.is_some_and(|old| old.location == hints.location) {
            true => origin.iter().filter(|it| is_location(it)).map(|it| self.cx.text(it.span).into()).collect(),
            false => hints.location.iter().map(|location| format!("!{}", location.0)).collect(),
        };

        let is_newly_vectorized = hints.is_vectorized && origin.iter().all(|it| it.name != "isvectorized");
        let follow_ups = follow_ups(tuples, &origin, hints.is_remainder).filter(|_| is_newly_vectorized);
        let has_follow_ups = follow_ups.is_some();
        let mut kept = follow_ups.unwrap_or(origin);
        let asks_for_unrolling = kept.iter().any(|it| matches!(it.name, "unroll.count" | "unroll.enable"));
        kept.retain(|property| match property.name {
            // These come from the hints.
            "mustprogress" | "isvectorized" | "interleave.count" => false,
            "vectorize.enable" | "vectorize.width" | "vectorize.scalable.enable" | "vectorize.predicate.enable" => {
                false
            }
            "unroll.disable" => has_follow_ups,
            "parallel_accesses" => old.is_some_and(|old| old.independent_accesses == hints.independent_accesses),
            // It counts the iterations of the loop as it was.
            "estimated_trip_count" => !is_newly_vectorized,
            // A remainder starts where the vector loops stop, so LLVM could not count its iterations, and would warn.
            "unroll.full" => !hints.is_remainder,
            // This leaves the count to LLVM, which declines most vector loops and short remainders, and would warn.
            // Without it, and without `unroll.runtime.disable`, LLVM still unrolls those that it finds worth it.
            "unroll.enable" => !is_newly_vectorized,
            name if name.starts_with("vectorize.") || name.starts_with("interleave.") => !hints.is_vectorized,
            _ => !is_location(property),
        });
        items.extend(kept.iter().map(|property| self.cx.text(property.span).to_owned()).unique());

        let mut add = |name, value: Option<String>| {
            items.extend(value.map(|value| format!("!{{!\"llvm.loop.{name}\"{value}}}")));
        };
        add("mustprogress", hints.must_progress.then(String::new));
        add("unroll.disable", (hints.no_unroll && !has_follow_ups).then(String::new));
        if hints.is_vectorized {
            add("isvectorized", Some(", i32 1".into()));
            let is_settled = asks_for_unrolling || kept.iter().any(|it| it.name == "unroll.runtime.disable");
            add("unroll.runtime.disable", (!is_settled && !has_follow_ups && !hints.is_fallback).then(String::new));
        } else {
            add("vectorize.enable", hints.vectorize.map(|is_on| format!(", i1 {is_on}")));
            add("vectorize.width", hints.width.map(|lanes| format!(", i32 {lanes}")));
            add("vectorize.scalable.enable", hints.scalable.map(|is_on| format!(", i1 {is_on}")));
            add("vectorize.predicate.enable", hints.fold_tail.map(|is_on| format!(", i1 {is_on}")));
            add("interleave.count", hints.interleave.map(|count| format!(", i32 {count}")));
        }
        items
    }
}
