//! Operands: constants, globals, and constant expressions on them.

use vplan_ir::{Constant, GepStep, Global, HostId, Scalar, Type, Value, ValueDef, low_bits, sign_extend};

use super::{Reader, invalid};
use crate::error::Parse;
use crate::lexer::{Lexer, Token};
use crate::source::Hole;
use crate::spelling::{key, unquote};
use crate::types::Ty;
use crate::{Cause, flags};

/// An address made of more nested offsets than this is an opaque constant. LLVM folds them into one.
const MAX_OFFSETS: usize = 8;

impl Reader<'_, '_> {
    /// Reads a type and a value of it, and adds that to the instruction's operands.
    #[inline]
    pub(super) fn typed_operand(&mut self) -> Parse<Ty> {
        let ty = self.ty()?;
        self.operand(&ty)?;
        Ok(ty)
    }

    /// The same, after a comma.
    #[inline]
    pub(super) fn next_operand(&mut self) -> Parse<Ty> {
        self.lexer.comma()?;
        self.typed_operand()
    }

    /// Reads a value of this type, and adds it to the instruction's operands.
    pub(super) fn operand(&mut self, ty: &Ty) -> Parse<Value> {
        let start = self.lexer.span.start;
        let ty = self.lower(ty);
        let value = match self.lexer.token {
            _ if ty == Type::VOID => return Err(invalid(start, "no value has type `void`")),
            Token::Local => self.local_value(ty)?,
            _ => self.constant(ty, 0)?,
        };
        self.draft.operands.push(value);
        self.source.holes.push(Hole::Operand(self.lexer.since(start)));
        Ok(value)
    }

    fn constant(&mut self, ty: Type, depth: usize) -> Parse<Value> {
        let first = self.lexer;
        if let Some(constant) = self.literal(ty)? {
            return Ok(self.function.constant(ty, constant));
        }
        self.lexer = first;
        if first.token == Token::Global && ty == Scalar::Ptr.into() {
            return self.global();
        }
        let is_address = first.word() == "getelementptr" && ty == Scalar::Ptr.into() && depth < MAX_OFFSETS;
        self.module.skip_constant(&mut self.lexer)?;
        let rest = self.lexer;
        let span = self.lexer.since(first.span.start);
        if let Some(&value) = self.spelled.get(&(ty, span.of(first.text))) {
            return Ok(value);
        }
        self.lexer = first;
        let offset = if is_address { self.global_offset(depth)? } else { None };
        self.lexer = rest;
        let value = self.function.add_value(offset.unwrap_or(ValueDef::Opaque(HostId(span.start))), ty);
        self.spelled.insert((ty, span.of(first.text)), value);
        self.source.addresses.insert(value, span);
        Ok(value)
    }

    /// Reads a constant that the IR has, or else stops anywhere in the constant.
    fn literal(&mut self, ty: Type) -> Parse<Option<Constant>> {
        let constant = match self.lexer.word() {
            "poison" => Constant::Poison,
            "undef" => Constant::Undef,
            _ if !ty.element().is_element() => return Ok(None),
            "zeroinitializer" => Constant::Bits(0),
            _ if ty.is_vector() => return self.vector(ty),
            _ => match scalar_bits(&self.lexer, ty.element())? {
                Some(bits) => Constant::Bits(bits),
                None => return Ok(None),
            },
        };
        self.lexer.advance();
        Ok(Some(constant))
    }

    fn vector(&mut self, ty: Type) -> Parse<Option<Constant>> {
        let first = self.lexer;
        let is_splat = self.lexer.eat_word("splat");
        let opener = if is_splat { Token::LeftParen } else { Token::Less };
        if !self.lexer.eat(opener) {
            let is_expression = first.token == Token::Word && first.peek().token != Token::Comma;
            return if is_expression { Ok(None) } else { Err(first.unexpected("a vector")) };
        }
        let mut lanes = Vec::new();
        let mut is_first = true;
        while self.lexer.next_item(opener, &mut is_first)? {
            let lane = self.lexer;
            if self.module.types.model(&self.ty()?) != Some(ty.element().into()) {
                return Err(lane.unexpected("the type of the vector's lanes"));
            }
            lanes.push(match self.literal(ty.element().into())? {
                Some(Constant::Bits(bits)) => Some(bits),
                Some(Constant::Poison) => None,
                _ => return Ok(None),
            });
        }
        if lanes.len() != if is_splat { 1 } else { ty.lanes() as usize } {
            return Err(invalid(first.span.start, "the constant has the wrong number of lanes"));
        }
        Ok(Some(match lanes.iter().all(|&lane| lane == lanes[0]) {
            true => lanes[0].map_or(Constant::Poison, Constant::Bits),
            false => Constant::Lanes(lanes.into()),
        }))
    }

    fn global(&mut self) -> Parse<Value> {
        let name = self.lexer;
        let ty = Scalar::Ptr.into();
        let spelling = &name.spelling()[1..];
        let symbol = self.module.symbol(spelling).ok_or_else(|| name.blame(Cause::Undefined))?;
        if symbol.address_space != 0 {
            return Err(self.wrong_type(name.span, &format!("ptr addrspace({})", symbol.address_space), "ptr"));
        }
        self.lexer.advance();
        if let Some(&value) = self.globals.get(key(spelling)) {
            return Ok(value);
        }
        let mut global = Global::new(&unquote(spelling));
        (global.is_distinct, global.is_constant) = (symbol.is_distinct, symbol.is_constant);
        global.has_known_size = symbol.has_known_size;
        let value = self.function.add_value(ValueDef::Global(global), ty);
        if symbol.function.is_none() {
            self.set_attrs(value, symbol.attrs);
        }
        self.globals.insert(key(spelling), value);
        self.source.addresses.insert(value, name.span);
        Ok(value)
    }

    /// Reads `getelementptr (...)` as far as it is a fixed distance from a global.
    fn global_offset(&mut self, depth: usize) -> Parse<Option<ValueDef>> {
        self.lexer.advance();
        let may_wrap = self.function.attrs.has_short_pointers && self.lexer.word() != "inbounds";
        while flags::from_word(self.lexer.word()).is_some() {
            self.lexer.advance();
        }
        if may_wrap || !self.lexer.eat(Token::LeftParen) {
            return Ok(None);
        }
        let source = self.ty()?;
        let mut operands = Vec::new();
        while self.lexer.eat(Token::Comma) {
            let ty = self.ty()?;
            let ty = self.lower(&ty);
            if !operands.is_empty() && self.lexer.token != Token::Number {
                return Ok(None);
            }
            operands.push(self.constant(ty, depth + 1)?);
        }
        let Some((&base, indices)) = operands.split_first() else { return Ok(None) };
        let (base, mut bytes) = match *self.function.def(base) {
            ValueDef::Global(_) => (base, 0),
            ValueDef::GlobalOffset { base, bytes } => (base, bytes),
            _ => return Ok(None),
        };
        let Some(steps) = self.gep_steps(&source, indices) else { return Ok(None) };
        for (step, &index) in steps.into_iter().zip(indices) {
            let Some(bits) = self.function.constant_bits(index) else { return Ok(None) };
            bytes = bytes.wrapping_add(match step {
                GepStep::Scaled(stride) => {
                    sign_extend(bits, self.function.ty(index).bits()).wrapping_mul(stride as i64)
                }
                GepStep::Field(offset) => offset as i64,
            });
        }
        Ok(Some(ValueDef::GlobalOffset { base, bytes }))
    }
}

/// The bits of the token as a scalar of this type; nothing if it starts an expression.
#[inline]
fn scalar_bits(lexer: &Lexer, ty: Scalar) -> Parse<Option<u64>> {
    let spelling = lexer.spelling();
    let bits = match (lexer.token, ty) {
        (Token::Number, Scalar::Int(bits)) => {
            let number = spelling.parse::<i64>().map(|number| number as u64).or_else(|_| spelling.parse());
            number.ok().map(|number| number & low_bits(bits.into()))
        }
        (Token::Number, Scalar::F16) if let Some(digits) = spelling.strip_prefix("0xH") => half_bits(digits),
        (Token::Number, Scalar::BF16) if let Some(digits) = spelling.strip_prefix("0xR") => half_bits(digits),
        (Token::Number, _) if ty.is_float() => {
            let double = match spelling.strip_prefix("0x") {
                Some(digits) => u64::from_str_radix(digits, 16).ok(),
                None => spelling.parse().ok().filter(|_| spelling.contains('.')).map(f64::to_bits),
            };
            if ty == Scalar::F64 { double } else { double.and_then(|double| narrow(double, ty)) }
        }
        (Token::Word, _) => match spelling {
            "true" | "false" => (ty == Scalar::BOOL).then_some((spelling == "true").into()),
            "null" => (ty == Scalar::Ptr).then_some(0),
            "none" | "c" | "splat" => None,
            _ => return Ok(None),
        },
        (Token::Global, Scalar::Ptr) => return Ok(None),
        _ => None,
    };
    let expected = match ty {
        Scalar::Int(_) => "an integer value",
        Scalar::F16 => "a value that a `half` holds exactly",
        Scalar::BF16 => "a value that a `bfloat` holds exactly",
        Scalar::F32 => "a value that a `float` holds exactly",
        Scalar::F64 => "a floating-point value",
        _ => "a pointer",
    };
    bits.map(Some).ok_or_else(|| lexer.unexpected(expected))
}

fn half_bits(digits: &str) -> Option<u64> {
    u16::from_str_radix(digits, 16).ok().map(u64::from)
}

/// The narrower float that a double stands for, if one does. A cast would make a signalling NaN quiet.
fn narrow(double: u64, ty: Scalar) -> Option<u64> {
    let number = f64::from_bits(double);
    if number.is_nan() {
        let dropped = f64::MANTISSA_DIGITS - 1 - ty.float_format()?.fraction_bits;
        let sign = double >> 63 << (ty.bits() - 1);
        return (double & low_bits(dropped) == 0).then_some(sign | double >> dropped & low_bits(ty.bits() - 1));
    }
    Some(ty.float_bits(number)).filter(|&bits| ty.float_value(bits) == number)
}
