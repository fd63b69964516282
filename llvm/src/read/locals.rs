//! The names of a function's values and blocks, which may be used before they are defined.

use rustc_hash::FxHashMap;
use vplan_ir::{Block, Constant, Inst, Type, Value, ValueDef};

use super::{Reader, invalid};
use crate::Cause;
use crate::error::{Fault, Parse, quote};
use crate::lexer::{Span, Token};
use crate::source::{Hole, Name};
use crate::spelling::{key, unquote};

#[derive(Clone, Copy)]
enum Local {
    Value(Value),
    Block(Block),
}

#[derive(Clone, Copy)]
struct Entry {
    local: Local,
    /// Its first use, while it has no definition; then empty.
    early_use: Span,
}

#[derive(Default)]
pub struct Locals<'t> {
    numbered: FxHashMap<u32, Entry>,
    named: FxHashMap<&'t str, Entry>,
    next_number: u32,
    undefined: usize,
}

impl<'t> Locals<'t> {
    #[inline]
    fn get(&self, name: Name, text: &'t str) -> Option<Entry> {
        match name {
            Name::Number(number) => self.numbered.get(&number).copied(),
            Name::Text(span) => self.named.get(key(span.of(text))).copied(),
        }
    }

    #[inline]
    fn set(&mut self, name: Name, text: &'t str, local: Local, early_use: Span) {
        self.undefined += usize::from(!early_use.is_empty());
        match name {
            Name::Number(number) => self.numbered.insert(number, Entry { local, early_use }),
            Name::Text(span) => self.named.insert(key(span.of(text)), Entry { local, early_use }),
        };
    }

    /// Checks the name of a definition, or gives it the next number. Returns what earlier uses took the name for.
    #[inline]
    fn claim(&mut self, name: Option<Name>, place: Span, text: &'t str) -> Parse<(Name, Option<Entry>)> {
        let blame = |cause: fn(String) -> Cause| Fault::new(place.start, cause(quote(place.of(text))));
        let name = name.unwrap_or(Name::Number(self.next_number));
        let earlier = self.get(name, text);
        if earlier.is_some_and(|entry| entry.early_use.is_empty()) {
            return Err(blame(Cause::Redefined));
        }
        if let Name::Number(number) = name {
            let next = number.checked_add(1).filter(|_| number >= self.next_number);
            self.next_number = next.ok_or_else(|| blame(Cause::Misnumbered))?;
        }
        self.undefined -= usize::from(earlier.is_some());
        Ok((name, earlier))
    }

    pub fn check_all_defined(&self, text: &str) -> Parse<()> {
        if self.undefined == 0 {
            return Ok(());
        }
        let uses = self.numbered.values().chain(self.named.values()).map(|entry| entry.early_use);
        let first = uses.filter(|span| !span.is_empty()).min_by_key(|span| span.start).unwrap_or_default();
        Err(Fault::new(first.start, Cause::Undefined(quote(first.of(text)))))
    }
}

#[inline]
fn name_at(start: u32, end: u32, text: &str) -> Name {
    let span = Span::new(start, end);
    let digits = &text.as_bytes()[start as usize..end as usize];
    let number = digits
        .iter()
        .try_fold(0u32, |number, &digit| number.checked_mul(10)?.checked_add(char::from(digit).to_digit(10)?));
    number.map_or(Name::Text(span), Name::Number)
}

impl Reader<'_, '_> {
    /// The name that a `%name` spells.
    #[inline]
    fn local_name(&self, span: Span) -> Name {
        name_at(span.start + 1, span.end, self.module.text)
    }

    /// Reads a `%name` that stands for a value of this type.
    #[inline]
    pub(super) fn local_value(&mut self, ty: Type) -> Parse<Value> {
        let span = self.lexer.span;
        let text = self.module.text;
        let name = self.local_name(span);
        self.lexer.advance();
        match self.locals.get(name, text).map(|entry| entry.local) {
            Some(Local::Value(value)) if self.function.ty(value) == ty => Ok(value),
            Some(other) => Err(self.wrong_type(span, &self.type_of(other), &self.type_name(ty))),
            None => {
                let value = self.function.add_value(ValueDef::Constant(Constant::Poison), ty);
                self.locals.set(name, text, Local::Value(value), span);
                Ok(value)
            }
        }
    }

    /// Reads a `%name` that stands for a block, and adds it to the instruction's blocks.
    pub(super) fn block_operand(&mut self) -> Parse<()> {
        let span = self.lexer.expect(Token::Local, "the name of a block")?;
        let text = self.module.text;
        let name = self.local_name(span);
        let block = match self.locals.get(name, text).map(|entry| entry.local) {
            Some(Local::Block(block)) => block,
            Some(other) => return Err(self.wrong_type(span, &self.type_of(other), "label")),
            None => {
                let block = self.function.add_block();
                self.locals.set(name, text, Local::Block(block), span);
                block
            }
        };
        self.draft.blocks.push(block);
        self.source.holes.push(Hole::Successor(span));
        Ok(())
    }

    fn type_of(&self, local: Local) -> String {
        match local {
            Local::Value(value) => self.type_name(self.function.ty(value)),
            Local::Block(_) => "label".into(),
        }
    }

    /// Starts a block, with its label if it has one.
    pub(super) fn define_block(&mut self) -> Parse<Block> {
        let span = self.lexer.span;
        let text = self.module.text;
        let label = self.lexer.eat(Token::Label).then(|| name_at(span.start, span.end - 1, text));
        let (name, earlier) = self.locals.claim(label, Span::new(span.start, span.end.saturating_sub(1)), text)?;
        let block = match earlier {
            None => self.function.add_block(),
            Some(Entry { local: Local::Block(block), .. }) => {
                self.function.move_block(block, None);
                block
            }
            Some(entry) => return Err(self.wrong_type(entry.early_use, "label", &self.type_of(entry.local))),
        };
        self.locals.set(name, text, Local::Block(block), Span::default());
        self.source.labels.insert(block, name);
        if let Name::Text(span) = name {
            self.function.set_block_name(block, &unquote(span.of(text)));
        }
        Ok(block)
    }

    pub(super) fn define_argument(&mut self, value: Value, span: Span) -> Parse<Name> {
        let name = (!span.is_empty()).then(|| self.local_name(span));
        let (name, _) = self.locals.claim(name, span, self.module.text)?;
        self.bind(name, value);
        Ok(name)
    }

    /// Makes the value of an instruction at `offset`, whose result has this `%name` if any.
    #[inline]
    pub(super) fn define_inst(
        &mut self,
        result: Option<Span>,
        offset: u32,
        inst: Inst,
        ty: Type,
    ) -> Parse<(Value, Option<Name>)> {
        if ty == Type::VOID {
            return match result {
                Some(_) => Err(invalid(offset, "an instruction that gives no value cannot have a name")),
                None => Ok((self.function.add_value(ValueDef::Inst(inst), ty), None)),
            };
        }
        let name = result.map(|span| self.local_name(span));
        let place = result.unwrap_or(Span::new(offset, offset));
        let (name, earlier) = self.locals.claim(name, place, self.module.text)?;
        let value = match earlier {
            None => self.function.add_value(ValueDef::Inst(inst), ty),
            Some(Entry { local: Local::Value(value), .. }) if self.function.ty(value) == ty => {
                self.function.redefine(value, ValueDef::Inst(inst), ty);
                value
            }
            Some(entry) => {
                return Err(self.wrong_type(entry.early_use, &self.type_name(ty), &self.type_of(entry.local)));
            }
        };
        self.bind(name, value);
        Ok((value, Some(name)))
    }

    #[inline]
    fn bind(&mut self, name: Name, value: Value) {
        self.locals.set(name, self.module.text, Local::Value(value), Span::default());
        if let Name::Text(span) = name {
            self.function.set_value_name(value, &unquote(span.of(self.module.text)));
        }
    }
}
