//! Terminators, phis and the instructions of exception handling.

use vplan_ir::{Effects, InstKind, Type};

use super::{Parsed, Reader};
use crate::error::Parse;
use crate::lexer::Token;
use crate::types::Ty;

const TOKEN: Ty = Ty::Keyword("token");

impl Reader<'_, '_> {
    /// Reads `label %name`.
    pub(super) fn successor(&mut self) -> Parse<()> {
        self.lexer.expect_word("`label`")?;
        self.block_operand()
    }

    /// Reads `[item, ...]`.
    pub(super) fn list(&mut self, mut item: impl FnMut(&mut Self) -> Parse<()>) -> Parse<()> {
        self.lexer.expect(Token::LeftBracket, "`[`")?;
        let mut is_first = true;
        while self.lexer.next_item(Token::LeftBracket, &mut is_first)? {
            item(self)?;
        }
        Ok(())
    }

    pub(super) fn branch(&mut self) -> Parse<Parsed> {
        self.draft.is_terminator = true;
        if self.lexer.word() == "label" {
            self.successor()?;
            return Ok((Some(InstKind::Jump), Type::VOID));
        }
        self.lexer.expect_word("`i1`")?;
        self.operand(&Ty::Int(1))?;
        for _ in 0..2 {
            self.lexer.comma()?;
            self.successor()?;
        }
        Ok((Some(InstKind::Branch), Type::VOID))
    }

    pub(super) fn switch(&mut self) -> Parse<Parsed> {
        self.draft.is_terminator = true;
        self.typed_operand()?;
        self.lexer.comma()?;
        self.successor()?;
        self.lexer.expect(Token::LeftBracket, "`[`")?;
        while !self.lexer.eat(Token::RightBracket) {
            self.typed_operand()?;
            self.lexer.comma()?;
            self.successor()?;
        }
        Ok((Some(InstKind::Switch), Type::VOID))
    }

    pub(super) fn ret(&mut self) -> Parse<Parsed> {
        if !self.lexer.eat_word("void") {
            self.typed_operand()?;
        }
        Ok((Some(InstKind::Return), Type::VOID))
    }

    pub(super) fn phi(&mut self) -> Parse<Parsed> {
        self.known_flags();
        let ty = self.ty()?;
        let mut has_more = self.lexer.token == Token::LeftBracket;
        while has_more {
            self.lexer.expect(Token::LeftBracket, "`[`")?;
            self.operand(&ty)?;
            self.lexer.comma()?;
            self.block_operand()?;
            self.lexer.expect(Token::RightBracket, "`]`")?;
            has_more = self.more();
        }
        Ok((Some(InstKind::Phi), self.lower(&ty)))
    }

    pub(super) fn other_terminator(&mut self, opcode: &str) -> Parse<Parsed> {
        (self.draft.is_terminator, self.draft.effects) = (true, Effects::UNKNOWN | Effects::CONVERGENT);
        match opcode {
            "resume" => drop(self.typed_operand()?),
            "indirectbr" => {
                self.typed_operand()?;
                self.lexer.comma()?;
                self.list(Self::successor)?;
            }
            "catchret" => {
                self.parent("`from`")?;
                self.lexer.expect_word("`to`")?;
                self.successor()?;
            }
            "cleanupret" => {
                self.parent("`from`")?;
                self.unwind_target()?;
            }
            _ => {
                self.draft.is_pad = true;
                self.parent("`within`")?;
                self.list(Self::successor)?;
                self.unwind_target()?;
                return Ok((None, self.lower(&TOKEN)));
            }
        }
        Ok((None, Type::VOID))
    }

    pub(super) fn pad(&mut self, opcode: &str) -> Parse<Parsed> {
        (self.draft.is_pad, self.draft.effects) = (true, Effects::UNKNOWN | Effects::CONVERGENT);
        if opcode != "landingpad" {
            self.parent("`within`")?;
            self.list(|reader| reader.typed_operand().map(drop))?;
            return Ok((None, self.lower(&TOKEN)));
        }
        let ty = self.ty()?;
        self.lexer.eat_word("cleanup");
        while self.lexer.eat_word("catch") || self.lexer.eat_word("filter") {
            self.typed_operand()?;
        }
        Ok((None, self.lower(&ty)))
    }

    /// Reads a word and the pad after it.
    fn parent(&mut self, word: &'static str) -> Parse<()> {
        self.lexer.expect_word(word)?;
        self.operand(&TOKEN).map(drop)
    }

    fn unwind_target(&mut self) -> Parse<()> {
        self.lexer.expect_word("`unwind`")?;
        if self.lexer.eat_word("to") { self.lexer.expect_word("`caller`") } else { self.successor() }
    }
}
