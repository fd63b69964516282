//! Prints the metadata after an instruction: from the IR where it has a place for it, and from the source otherwise.

use itertools::Itertools;
use vplan_ir::{Inst, InstKind, LimitedOp, OpaqueKind, ScalableOp, Value};

use super::Printer;
use super::merge::Reference;
use crate::lexer::{Lexer, Token};

impl Printer<'_> {
    pub(super) fn attachments(&mut self, value: Value, inst: &Inst) {
        use InstKind::*;
        let cx = self.cx;
        // In a function with debug information, LLVM wants a location on every call that could be inlined.
        let location = match &inst.kind {
            Opaque(opaque) if matches!(opaque.kind, OpaqueKind::Probe | OpaqueKind::Count) => return,
            Opaque(opaque) => inst.location.or(cx.source.templates[opaque.id.0 as usize].location),
            _ => inst.location,
        };
        self.node("dbg", location.map(|location| location.0));
        let mut has_access = false;
        let mut lacks_nontemporal = false;
        // The value of a first-faulting load may be printed as a member of a pair, which can have no tags.
        let is_first_faulting =
            matches!(inst.kind, Scalable(ScalableOp::FirstFaultLoad(_)) | Limited(LimitedOp::FirstFaultLoad(_)));
        if let Some(access) = inst.kind.access().filter(|access| !access.is_packed && !is_first_faulting) {
            has_access = true;
            lacks_nontemporal = access.is_nontemporal;
            self.node("tbaa", access.tag.map(|tag| tag.0));
            self.node("alias.scope", access.scopes.map(|list| list.0));
            self.node("noalias", access.excluded_scopes.map(|list| list.0));
        }
        let mut weights = cx.function.branch_weights(value).filter(|weights| weights.len() == inst.blocks.len());
        let span = cx.original(value).map(|source| source.attachments).unwrap_or_default();
        let mut lexer = Lexer::new(&cx.module.text[..span.end as usize], span.start);
        while lexer.eat(Token::Comma) {
            let kind = lexer;
            let operand = lexer.peek();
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

    pub(super) fn node(&mut self, kind: &str, node: Option<u32>) {
        if let Some(node) = node {
            put!(self, ", !{kind} !{node}");
        }
    }
}
