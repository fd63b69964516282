//! `call`, `invoke` and `callbr`, and what their attributes say that they do.

use vplan_ir::{Effects, ValueAttrs};

use super::operations::is_opcode;
use super::{Parsed, Reader};
use crate::Cause;
use crate::attributes::{Attributes, Parameter, Traits};
use crate::error::Parse;
use crate::lexer::{Lexer, Token};
use crate::machine::variant;
use crate::source::CallSource;
use crate::spelling::{key, unquote};
use crate::types::{Ty, address_space, is_type_word};

/// What is gathered along the text of a call.
#[derive(Default)]
struct Call<'t> {
    /// The callee's spelling, if the call is direct.
    callee: Option<&'t str>,
    attributes: Attributes,
    /// Effects that no attribute of the function takes away.
    effects: Effects,
    has_bundles: bool,
    /// The last argument, if it is a numbered metadata node.
    node: Option<u32>,
    source: CallSource,
}

impl<'t> Reader<'_, 't> {
    /// Reads a call whose first word has been taken.
    pub(super) fn call(&mut self, first: Lexer<'t>) -> Parse<Parsed> {
        let mut call = Call::default();
        let mut opcode = first.word();
        if opcode.ends_with("tail") {
            if opcode == "musttail" {
                call.effects = Effects::UNKNOWN | Effects::CONVERGENT;
            }
            self.lexer.expect_word("`call`")?;
            (call.source.tail, opcode) = (first.span, "call");
        }
        self.known_flags();
        let result = Parameter::parse(&mut self.lexer, &self.module.types)?;
        (self.draft.attrs, call.source.result_attributes) = (result.attrs, result.span);
        if result.is_strict() {
            call.effects |= Effects::NEEDS_GUARD;
        }
        let ty = self.ty()?;
        if self.lexer.token == Token::LeftParen {
            self.lexer.skip()?;
        }
        self.callee(&mut call, opcode, result)?;
        self.arguments(&mut call)?;
        self.call_attributes(&mut call)?;
        if self.lexer.token == Token::LeftBracket {
            call.has_bundles = true;
            self.list(Self::bundle)?;
        }
        if opcode != "call" {
            self.call_targets(opcode)?;
        }

        if ty == Ty::Keyword("token") {
            call.effects |= Effects::CONVERGENT;
        }
        let ty = self.lower(&ty);
        let intrinsic = call.callee.filter(|_| opcode == "call").and_then(|name| key(name).strip_prefix("llvm."));
        self.describe(&call, intrinsic);
        if let Some(name) = call.callee.map(key).filter(|_| !call.has_bundles && !self.draft.is_terminator) {
            self.describe_library_call(name, call.attributes.traits, ty);
        }
        let kind = intrinsic.filter(|_| !call.has_bundles && !call.effects.contains(Effects::CONVERGENT));
        let kind = kind.and_then(|name| self.intrinsic(name, &mut call.source, call.node));
        self.draft.call = kind.is_some().then(|| Box::new(call.source));
        Ok((kind, ty))
    }

    fn callee(&mut self, call: &mut Call<'t>, opcode: &'t str, result: Parameter) -> Parse<()> {
        if self.lexer.eat_word("asm") {
            self.draft.name = format!("{opcode} asm").into();
            while self.lexer.token == Token::Word {
                if self.lexer.word() != "inteldialect" {
                    call.effects |= Effects::UNKNOWN | Effects::CONVERGENT;
                }
                self.lexer.advance();
            }
            self.lexer.expect(Token::Text, "the text of the assembly")?;
            self.lexer.comma()?;
            return self.lexer.expect(Token::Text, "the constraints").map(drop);
        }
        if self.lexer.token != Token::Global {
            self.draft.name = opcode.into();
            let mut words = Lexer::new(self.lexer.text, result.span.start);
            while words.span.start < result.span.end && words.word() != "addrspace" {
                words.advance();
            }
            let space = match words.span.start < result.span.end {
                true => address_space(&mut words)?,
                false => 0,
            };
            return self.operand(&Ty::Ptr(space)).map(drop);
        }
        let spelling = &self.lexer.spelling()[1..];
        match self.module.symbol(spelling) {
            Some(symbol) if let Some(callee) = &symbol.function => {
                call.attributes = callee.attributes;
                if callee.has_strict_parameters {
                    call.effects |= Effects::NEEDS_GUARD;
                }
                self.draft.attrs = merge(self.draft.attrs, symbol.attrs);
            }
            // LLVM declares intrinsics by itself.
            None if !key(spelling).starts_with("llvm.") => return Err(self.lexer.blame(Cause::Undefined)),
            _ => {}
        }
        self.draft.name = [opcode, " ", &unquote(spelling)].concat().into();
        call.callee = Some(spelling);
        self.lexer.advance();
        Ok(())
    }

    fn arguments(&mut self, call: &mut Call) -> Parse<()> {
        self.lexer.expect(Token::LeftParen, "`(`")?;
        let mut is_first = true;
        while self.lexer.next_item(Token::LeftParen, &mut is_first)? {
            if self.lexer.eat_word("...") {
                continue;
            }
            if self.lexer.eat_word("metadata") {
                call.node = (self.lexer.token == Token::Node).then(|| self.lexer.id()).transpose()?;
                self.metadata_operand()?;
                continue;
            }
            let ty = self.ty()?;
            let parameter = Parameter::parse(&mut self.lexer, &self.module.types)?;
            self.operand(&ty)?;
            call.source.argument_attributes.push(parameter.span);
            if parameter.is_strict() {
                call.effects |= Effects::NEEDS_GUARD;
            }
            if parameter.is_copied {
                call.effects |= Effects::READS;
            }
        }
        Ok(())
    }

    fn call_attributes(&mut self, call: &mut Call) -> Parse<()> {
        let start = self.lexer.span.start;
        while match self.lexer.token {
            Token::Group | Token::Text => true,
            Token::Word => {
                // A word that starts a line, with a type after it, is more likely a misspelled instruction.
                let is_stray = self.lexer.starts_line() && is_type_word(self.lexer.peek().word());
                !is_stray && !is_opcode(self.lexer.word()) && !matches!(self.lexer.word(), "to" | "uselistorder")
            }
            _ => false,
        } {
            call.attributes.parse_one(&mut self.lexer, &self.module.groups)?;
        }
        call.source.attributes = self.lexer.since(start);
        Ok(())
    }

    fn bundle(&mut self) -> Parse<()> {
        self.lexer.expect(Token::Text, "the tag of an operand bundle")?;
        self.arguments(&mut Call::default())
    }

    fn call_targets(&mut self, opcode: &str) -> Parse<()> {
        self.draft.is_terminator = true;
        self.lexer.expect_word("`to`")?;
        self.successor()?;
        if opcode == "callbr" {
            return self.list(Self::successor);
        }
        self.lexer.expect_word("`unwind`")?;
        self.successor()
    }

    /// Fills in what the call's opaque form needs.
    fn describe(&mut self, call: &Call, intrinsic: Option<&str>) {
        // A later call may free the result, so its bytes are readable only here.
        self.draft.attrs.readable_bytes = 0;
        self.draft.effects = match intrinsic {
            Some("assume" | "sideeffect" | "pseudoprobe") => Effects::HINT,
            Some(name) if name.starts_with("dbg.") => Effects::HINT,
            Some(name) if name.starts_with("lifetime.") => Effects::WRITES,
            _ if call.has_bundles => Effects::UNKNOWN | call.attributes.traits.effects() | call.effects,
            _ => call.attributes.traits.effects() | call.effects,
        };
        if intrinsic.is_some_and(|name| name.starts_with("lifetime.")) && !self.draft.is_terminator {
            self.draft.meaning = Some(vplan_ir::Meaning::Lifetime);
        }
        let only_uses =
            |name: &str| matches!(name.split('.').next(), Some("lifetime" | "memcpy" | "memmove" | "memset"));
        self.draft.keeps_no_pointer = intrinsic.is_some_and(only_uses) && !call.has_bundles;
        self.draft.is_inline = intrinsic.is_some();
        let is_plain = call.callee.is_some() && !call.has_bundles && !self.draft.is_terminator;
        if let Some(list) = call.attributes.variants
            && is_plain
            && !call.attributes.traits.intersects(Traits::NO_BUILTIN | Traits::STRICT_FLOAT)
        {
            let processor = self.module.machine(self.source.index).processor();
            let arguments = self.draft.operands.len();
            let list = unquote(list.of(self.module.text));
            self.draft.variants = list.split(',').filter_map(|entry| variant(&processor, entry, arguments)).collect();
        }
    }
}

fn merge(mut site: ValueAttrs, callee: ValueAttrs) -> ValueAttrs {
    site.no_alias |= callee.no_alias;
    site.well_defined |= callee.well_defined;
    site.align = site.align.max(callee.align);
    site.range = site.range.or(callee.range);
    site
}
