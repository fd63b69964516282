//! The metadata in a function: attachments, debug records and metadata arguments.

use vplan_ir::{AliasTag, HostId, InstKind, Location, LoopHints, ScopeList, Value};

use super::Reader;
use crate::Module;
use crate::attributes::range;
use crate::error::Parse;
use crate::lexer::{Span, Token};
use crate::metadata::Item;

/// The attachments that the IR has a place for, each as the number of its node.
#[derive(Default)]
pub struct Attachments {
    pub span: Span,
    pub location: Option<Location>,
    tag: Option<u32>,
    scopes: Option<u32>,
    excluded_scopes: Option<u32>,
    access_groups: Option<u32>,
    range: Option<u32>,
    is_well_defined: bool,
    is_nontemporal: bool,
    profile: Option<u32>,
    hints: Option<u32>,
    patch: Option<u32>,
}

impl Attachments {
    pub fn fill_access(&self, kind: &mut InstKind) {
        use InstKind::*;
        if let Load(access) | Store(access) | MaskedLoad(access) | MaskedStore(access) = kind {
            access.tag = self.tag.map(AliasTag);
            access.scopes = self.scopes.map(ScopeList);
            access.excluded_scopes = self.excluded_scopes.map(ScopeList);
            access.is_nontemporal = self.is_nontemporal;
        }
    }
}

impl Reader<'_, '_> {
    #[inline]
    pub(super) fn attachments(&mut self) -> Parse<Attachments> {
        let mut found = Attachments::default();
        let start = self.lexer.span.start;
        while self.lexer.eat(Token::Comma) {
            let kind = self.lexer.expect(Token::MetaName, "a metadata attachment")?;
            let node = (self.lexer.token == Token::Node).then(|| self.lexer.id()).transpose()?;
            match node {
                Some(node) if self.module.nodes.contains_key(&node) => self.lexer.advance(),
                _ => self.module.skip_metadata(&mut self.lexer)?,
            }
            match kind.of(self.module.text) {
                "!dbg" => found.location = node.map(Location),
                "!tbaa" => found.tag = node,
                "!alias.scope" => found.scopes = node,
                "!noalias" => found.excluded_scopes = node,
                "!llvm.access.group" => found.access_groups = node,
                "!range" => found.range = node,
                "!noundef" => found.is_well_defined = true,
                "!nontemporal" => found.is_nontemporal = true,
                "!prof" => found.profile = node,
                "!llvm.loop" => found.hints = node,
                "!sandboxvec" => found.patch = node,
                _ => {}
            }
        }
        found.span = self.lexer.since(start);
        Ok(found)
    }

    /// Records the attachments that are no part of the instruction itself.
    #[inline]
    pub(super) fn attach(&mut self, value: Value, found: &Attachments, is_terminator: bool) {
        let module = self.module;
        let function = &mut self.function;
        if found.is_well_defined {
            function.value_attrs_mut(value).well_defined = true;
        }
        if let Some(node) = found.patch.filter(|&node| module.tuples.property(Item::Node(node)).0 == "sandboxregion") {
            function.value_attrs_mut(value).patch = Some(HostId(node));
        }
        // Several intervals are in order, so the first bound and the last enclose them all.
        if let Some(node) = found.range
            && let &[Item::Int(low), .., Item::Int(high)] = module.tuples.items(Item::Node(node))
            && function.ty(value).element().is_int()
        {
            function.value_attrs_mut(value).range = range(low, high, function.ty(value).element().bits());
        }
        if let Some(node) = found.access_groups {
            let list = module.tuples.items(Item::Node(node));
            for group in list.iter().filter_map(|group| group.node()).chain(list.is_empty().then_some(node)) {
                self.access_groups.entry(group).or_default().push(value);
            }
        }
        if !is_terminator {
            return;
        }
        if let Some(weights) = found.profile.and_then(|node| module.branch_weights(node))
            && function.inst(value).is_some_and(|inst| inst.blocks.len() == weights.len())
        {
            function.set_branch_weights(value, &weights);
        }
        if let Some(node) = found.hints {
            let mut hints = LoopHints::default();
            hints.origin = Some(HostId(node));
            self.source.loops.insert(value, (node, hints));
        }
    }

    /// Reads the loops' nodes, once the members of all access groups are known.
    pub(super) fn finish_loop_hints(&mut self) {
        for (&branch, (node, hints)) in &mut self.source.loops {
            let mut only_when_forced = false;
            for &item in self.module.tuples.items(Item::Node(*node)) {
                let (name, values) = self.module.tuples.property(item);
                let number = values.first().and_then(|value| value.int());
                let switch = number.map(|number| number != 0);
                let count = number.and_then(|number| number.try_into().ok());
                match name.strip_prefix("llvm.loop.").unwrap_or_default() {
                    "vectorize.enable" => hints.vectorize = switch,
                    "vectorize.width" => hints.width = count.filter(|&count| count > 0),
                    "vectorize.scalable.enable" => hints.scalable = switch,
                    "vectorize.predicate.enable" => hints.fold_tail = switch,
                    "interleave.count" => hints.interleave = count.filter(|&count| count > 0),
                    "isvectorized" => hints.is_vectorized = switch.unwrap_or(true),
                    "mustprogress" => hints.must_progress = true,
                    "unroll.disable" => hints.no_unroll = true,
                    "disable_nonforced" => only_when_forced = true,
                    "parallel_accesses" => {
                        let groups = values.iter().filter_map(|group| self.access_groups.get(&group.node()?));
                        hints.independent_accesses.extend(groups.flatten());
                    }
                    _ => {
                        let location = item.node().filter(|&node| self.module.is_location(node));
                        hints.location = hints.location.or(location.map(Location));
                    }
                }
            }
            // No scalable vector here has one lane, and such a width does not mean scalar code.
            hints.width = hints.width.filter(|&width| width > 1 || hints.scalable != Some(true));
            hints.vectorize = hints.vectorize.or(only_when_forced.then_some(false));
            self.function.loop_hints_mut(branch).clone_from(hints);
        }
    }

    #[inline]
    pub(super) fn debug_records(&mut self) -> Parse<Span> {
        let start = self.lexer.span.start;
        while self.lexer.token == Token::Record {
            if !self.lexer.spelling().starts_with("#dbg_") {
                return Err(self.lexer.unexpected("a debug record"));
            }
            self.lexer.advance();
            self.parenthesized(Self::metadata_operand)?;
        }
        Ok(self.lexer.since(start))
    }

    fn parenthesized(&mut self, item: fn(&mut Self) -> Parse<()>) -> Parse<()> {
        self.lexer.expect(Token::LeftParen, "`(`")?;
        let mut is_first = true;
        while self.lexer.next_item(Token::LeftParen, &mut is_first)? {
            item(self)?;
        }
        Ok(())
    }

    pub(super) fn metadata_operand(&mut self) -> Parse<()> {
        match self.lexer.token {
            Token::MetaName if self.lexer.spelling() == "!DIArgList" => {
                self.lexer.advance();
                self.parenthesized(Self::weak_operand)
            }
            Token::MetaName | Token::Node | Token::MetaText | Token::Tuple => {
                self.module.skip_metadata(&mut self.lexer)
            }
            _ => self.weak_operand(),
        }
    }

    fn weak_operand(&mut self) -> Parse<()> {
        let ty = self.ty()?;
        if self.lexer.token != Token::Local {
            return self.module.skip_constant(&mut self.lexer);
        }
        let span = self.lexer.span;
        let ty = self.lower(&ty);
        let value = self.local_value(ty)?;
        self.source.weak_uses.push((span, value, ty));
        Ok(())
    }
}

impl Module<'_> {
    /// The weights in a `!prof` node, if it has any.
    pub(crate) fn branch_weights(&self, node: u32) -> Option<Vec<u32>> {
        let ("branch_weights", values) = self.tuples.property(Item::Node(node)) else { return None };
        Some(values.iter().filter_map(|value| value.int()).map(|weight| weight as u32).collect())
    }
}
