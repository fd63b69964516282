//! Tells instructions by their opcode, and reads those that only compute.

use vplan_ir::{
    BinaryOp, Block, CastOp, Constant, Effects, FloatPredicate, InstKind, IntPredicate, Op, Scalar, Type, ValueDef,
};

use super::{Parsed, Reader, invalid};
use crate::error::{Fault, Parse};
use crate::flags;
use crate::lexer::{Lexer, Token};
use crate::types::{Ty, is_type_word};

impl Reader<'_, '_> {
    /// Reads from the opcode up to the attachments.
    pub(super) fn operation(&mut self, block: Block) -> Parse<Parsed> {
        let first = self.lexer;
        let opcode = first.word();
        self.draft.name = opcode.into();
        self.lexer.advance();
        match opcode {
            "load" => self.load(),
            "store" => self.store(),
            "getelementptr" => self.gep(),
            "alloca" => self.alloca(block),
            "fence" | "cmpxchg" | "atomicrmw" | "va_arg" => self.other_access(opcode),
            "call" | "tail" | "musttail" | "notail" | "invoke" | "callbr" => self.call(first),
            "br" => self.branch(),
            "switch" => self.switch(),
            "ret" => self.ret(),
            "unreachable" => Ok((Some(InstKind::Unreachable), Type::VOID)),
            "phi" => self.phi(),
            "indirectbr" | "resume" | "catchret" | "cleanupret" | "catchswitch" => self.other_terminator(opcode),
            "landingpad" | "catchpad" | "cleanuppad" => self.pad(opcode),
            "icmp" => self.compare(|word| IntPredicate::from_name(word).map(Op::ICmp)),
            "fcmp" => self.compare(|word| FloatPredicate::from_name(word).map(Op::FCmp)),
            "select" => self.listed(Op::Select),
            "fneg" => self.listed(Op::FNeg),
            "freeze" => self.listed(Op::Freeze),
            "addrspacecast" | "ptrtoaddr" => self.cast(None),
            "extractelement" | "insertelement" => self.lane(opcode),
            "shufflevector" => self.shuffle(),
            "extractvalue" | "insertvalue" => self.member(opcode),
            _ if let Some(op) = BinaryOp::from_name(opcode) => self.binary(op),
            _ if let Some(op) = CastOp::from_name(opcode) => self.cast(Some(op)),
            _ => Err(not_an_instruction(&first)),
        }
    }

    pub(super) fn known_flags(&mut self) {
        while let Some(flags) = flags::from_word(self.lexer.word()) {
            self.draft.flags |= flags;
            self.lexer.advance();
        }
    }

    /// Reads flags up to a type, or up to a word that `ends` them. An unknown word before one of those is a flag too.
    #[inline]
    pub(super) fn flags_until(&mut self, ends: impl Fn(&str) -> bool) {
        while self.lexer.token == Token::Word && !ends(self.lexer.word()) {
            match flags::from_word(self.lexer.word()) {
                Some(flags) => self.draft.flags |= flags,
                None => {
                    let next = self.lexer.peek();
                    let is_type_next = next.token != Token::Word && self.module.types.parse(&mut { next }).is_ok();
                    if !ends(next.word()) && flags::from_word(next.word()).is_none() && !is_type_next {
                        return;
                    }
                    self.draft.has_unknown_flags = true;
                }
            }
            self.lexer.advance();
        }
    }

    /// Reads `type left, right`.
    fn pair(&mut self) -> Parse<Ty> {
        let ty = self.typed_operand()?;
        self.lexer.comma()?;
        self.operand(&ty)?;
        Ok(ty)
    }

    fn binary(&mut self, op: BinaryOp) -> Parse<Parsed> {
        self.flags_until(is_type_word);
        let ty = self.pair()?;
        self.draft.effects.set(Effects::NEEDS_GUARD, op.is_division());
        Ok((Some(InstKind::Op(op.into())), self.lower(&ty)))
    }

    fn compare(&mut self, predicate: impl Fn(&str) -> Option<Op>) -> Parse<Parsed> {
        self.flags_until(|word| predicate(word).is_some());
        let op = predicate(self.lexer.word()).ok_or_else(|| self.lexer.unexpected("a predicate"))?;
        self.lexer.advance();
        let ty = self.pair()?.with_element(Ty::Int(1));
        Ok((Some(InstKind::Op(op)), self.lower(&ty)))
    }

    /// An operation that gives a type for each operand, and whose result has the last.
    fn listed(&mut self, op: Op) -> Parse<Parsed> {
        self.flags_until(is_type_word);
        let mut ty = self.typed_operand()?;
        for _ in 1..op.arity() {
            ty = self.next_operand()?;
        }
        Ok((Some(InstKind::Op(op)), self.lower(&ty)))
    }

    fn cast(&mut self, op: Option<CastOp>) -> Parse<Parsed> {
        self.flags_until(is_type_word);
        self.typed_operand()?;
        self.lexer.expect_word("`to`")?;
        let ty = self.ty()?;
        // The IR takes lane 0 for the lowest bits.
        let op = op.filter(|&op| op != CastOp::Bitcast || self.module.types.data_layout.is_little_endian);
        Ok((op.map(|op| InstKind::Op(op.into())), self.lower(&ty)))
    }

    fn lane(&mut self, opcode: &str) -> Parse<Parsed> {
        let vector = self.typed_operand()?;
        self.next_operand()?;
        if opcode == "extractelement" {
            return Ok((Some(InstKind::Extract), self.lower(vector.element())));
        }
        self.next_operand()?;
        Ok((Some(InstKind::Insert), self.lower(&vector)))
    }

    fn shuffle(&mut self) -> Parse<Parsed> {
        let vector = self.typed_operand()?;
        self.next_operand()?;
        let mask_type = self.next_operand()?;
        let ty = self.lower(&mask_type.with_element(vector.element().clone()));
        let mask = self.draft.operands[2];
        let lanes = match self.function.def(mask) {
            _ if self.function.ty(mask).element() != Scalar::I32 => None,
            ValueDef::Constant(Constant::Bits(lane)) => Some(vec![Some(*lane as u32); ty.lanes() as usize]),
            ValueDef::Constant(Constant::Lanes(lanes)) => {
                Some(lanes.iter().map(|lane| lane.map(|lane| lane as u32)).collect())
            }
            ValueDef::Constant(_) => Some(vec![None; ty.lanes() as usize]),
            _ => None,
        };
        self.draft.order = Some(&[0, 1]);
        Ok((lanes.map(|lanes| InstKind::Shuffle(lanes.into())), ty))
    }

    fn member(&mut self, opcode: &str) -> Parse<Parsed> {
        let aggregate = self.typed_operand()?;
        if opcode == "insertvalue" {
            self.next_operand()?;
        }
        self.lexer.comma()?;
        let mut member = &aggregate;
        loop {
            let start = self.lexer.span.start;
            let index = self.lexer.integer("an index")?;
            let is_first = std::ptr::eq(member, &aggregate);
            let is_plain = is_first && opcode == "extractvalue";
            self.draft.meaning = u32::try_from(index).ok().filter(|_| is_plain).map(vplan_ir::Meaning::Member);
            let found = self.module.types.member(member, index);
            member = found.ok_or_else(|| invalid(start, "the type has no member with this index"))?;
            if !self.more() {
                return Ok((None, self.lower(if opcode == "insertvalue" { &aggregate } else { member })));
            }
        }
    }
}

#[cold]
/// Whether a word starts an instruction.
pub(super) fn is_opcode(word: &str) -> bool {
    matches!(word, "load" | "store" | "getelementptr" | "alloca" | "fence" | "cmpxchg" | "atomicrmw" | "va_arg")
        || matches!(word, "call" | "tail" | "musttail" | "notail" | "invoke" | "callbr")
        || matches!(word, "br" | "switch" | "ret" | "unreachable" | "phi" | "indirectbr" | "resume")
        || matches!(word, "catchret" | "cleanupret" | "catchswitch" | "landingpad" | "catchpad" | "cleanuppad")
        || matches!(word, "icmp" | "fcmp" | "select" | "fneg" | "freeze" | "addrspacecast" | "ptrtoaddr")
        || matches!(word, "extractelement" | "insertelement" | "shufflevector" | "extractvalue" | "insertvalue")
        || BinaryOp::from_name(word).is_some()
        || CastOp::from_name(word).is_some()
}

fn not_an_instruction(lexer: &Lexer) -> Fault {
    match lexer.token {
        Token::Label | Token::RightBrace => lexer.unexpected("an instruction that ends the block"),
        _ => lexer.unexpected("an instruction"),
    }
}
