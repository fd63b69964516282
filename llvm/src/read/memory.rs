//! Instructions that make addresses or use them.

use smallvec::SmallVec;
use vplan_ir::{Access, Block, Effects, Gep, GepStep, InstKind, Type, Value};

use super::{Parsed, Reader};
use crate::error::Parse;
use crate::lexer::Token;
use crate::types::{Ty, address_space, is_type_word};

impl Reader<'_, '_> {
    /// Passes words such as `volatile` and `atomic`, and says whether there were none.
    fn is_simple(&mut self) -> bool {
        let start = self.lexer.span.start;
        while matches!(self.lexer.word(), "volatile" | "atomic" | "weak" | "inalloca" | "swifterror") {
            self.lexer.advance();
        }
        self.lexer.span.start == start
    }

    /// Passes `syncscope(...)` and orderings.
    fn orderings(&mut self) -> Parse<()> {
        if self.lexer.eat_word("syncscope") {
            self.lexer.skip()?;
        }
        while matches!(self.lexer.word(), "unordered" | "monotonic" | "acquire" | "release" | "acq_rel" | "seq_cst") {
            self.lexer.advance();
        }
        Ok(())
    }

    /// Reads `, align N`, or takes the alignment of the type.
    fn access(&mut self, ty: &Ty) -> Parse<Option<Access>> {
        if self.more() {
            self.lexer.expect_word("`align`")?;
            return Ok(Some(Access::aligned(self.lexer.alignment()?)));
        }
        Ok(self.module.types.layout(ty).map(|layout| Access::aligned(layout.align)))
    }

    /// Reads what follows the address of a load or a store. Gives nothing unless the access is simple.
    fn finish_access(&mut self, ty: &Ty, is_simple: bool, effect: Effects) -> Parse<Option<Access>> {
        if !is_simple {
            self.orderings()?;
        }
        self.draft.effects = if is_simple { effect | Effects::NEEDS_GUARD } else { Effects::UNKNOWN };
        Ok(self.access(ty)?.filter(|_| is_simple))
    }

    /// The same for a load or a store, whose name then says why it is opaque.
    fn is_simple_access(&mut self) -> bool {
        let first = self.lexer.word();
        let is_simple = self.is_simple();
        if !is_simple {
            self.draft.name = format!("{first} {}", self.draft.name).into();
        }
        is_simple
    }

    pub(super) fn load(&mut self) -> Parse<Parsed> {
        let is_simple = self.is_simple_access();
        let ty = self.ty()?;
        self.next_operand()?;
        Ok((self.finish_access(&ty, is_simple, Effects::READS)?.map(InstKind::Load), self.lower(&ty)))
    }

    pub(super) fn store(&mut self) -> Parse<Parsed> {
        let is_simple = self.is_simple_access();
        let ty = self.typed_operand()?;
        self.next_operand()?;
        self.draft.order = Some(&[1, 0]);
        Ok((self.finish_access(&ty, is_simple, Effects::WRITES)?.map(InstKind::Store), Type::VOID))
    }

    pub(super) fn other_access(&mut self, opcode: &str) -> Parse<Parsed> {
        self.draft.effects = Effects::UNKNOWN;
        self.is_simple();
        let ty = match opcode {
            "va_arg" => {
                self.typed_operand()?;
                self.lexer.comma()?;
                self.ty()?
            }
            "cmpxchg" => {
                self.typed_operand()?;
                self.next_operand()?;
                Ty::Struct { fields: [self.next_operand()?, Ty::Int(1)].into(), is_packed: false }
            }
            "atomicrmw" => {
                self.lexer.expect(Token::Word, "an atomic operation")?;
                self.typed_operand()?;
                self.next_operand()?
            }
            _ => Ty::Void,
        };
        self.orderings()?;
        self.access(&ty)?;
        Ok((None, self.lower(&ty)))
    }

    pub(super) fn alloca(&mut self, block: Block) -> Parse<Parsed> {
        let start = self.lexer.span.start;
        let is_static = self.is_simple() && self.function.entry() == Some(block);
        let layout = self.module.types.layout(&self.ty()?);
        let mut count = Some(1);
        let mut align = None;
        let mut space = 0;
        while self.more() {
            match self.lexer.word() {
                "align" => {
                    self.lexer.advance();
                    align = Some(self.lexer.alignment()?);
                }
                "addrspace" => space = address_space(&mut self.lexer)?,
                _ => {
                    let ty = self.ty()?;
                    let operand = self.operand(&ty)?;
                    count = self.function.constant_bits(operand);
                }
            }
        }
        self.draft.effects = Effects::UNKNOWN;
        self.draft.order = Some(&[]);
        let kind = layout.zip(count).filter(|_| is_static).and_then(|(layout, count)| {
            Some(InstKind::Alloca { bytes: layout.stride.checked_mul(count)?, align: align.unwrap_or(layout.align) })
        });
        self.draft.alloca = kind.clone().map(|kind| (kind, self.lexer.since(start)));
        Ok((kind, self.lower(&Ty::Ptr(space))))
    }

    pub(super) fn gep(&mut self) -> Parse<Parsed> {
        self.flags_until(is_type_word);
        let source = self.ty()?;
        let mut ty = self.next_operand()?;
        while self.more() {
            let index = self.typed_operand()?;
            if matches!(index, Ty::Vector { .. }) {
                ty = index.with_element(ty.element().clone());
            }
        }
        let steps = self.gep_steps(&source, &self.draft.operands[1..]);
        let kind = steps.map(|steps| InstKind::Gep(Gep::new(steps, Some(self.type_id(&source)))));
        Ok((kind, self.lower(&ty)))
    }

    /// What each index adds to an address; nothing if that is not a fixed number of bytes.
    pub(super) fn gep_steps(&self, source: &Ty, indices: &[Value]) -> Option<SmallVec<[GepStep; 4]>> {
        let types = &self.module.types;
        let mut steps = SmallVec::new();
        let mut ty = source;
        for &index in indices {
            if !self.function.ty(index).element().is_int() {
                return None;
            }
            match types.body(ty) {
                _ if steps.is_empty() => {}
                Ty::Array(_, element) => ty = element,
                Ty::Struct { fields, .. } => {
                    let field = usize::try_from(self.function.constant_bits(index)?).ok()?;
                    steps.push(GepStep::Field(types.field_offset(ty, field)?));
                    ty = fields.get(field)?;
                    continue;
                }
                _ => return None,
            }
            steps.push(GepStep::Scaled(if *ty == Ty::Int(8) { 1 } else { types.layout(ty)?.stride }));
        }
        Some(steps)
    }
}
