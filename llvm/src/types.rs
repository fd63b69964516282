//! LLVM's types, of which the IR models a few.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::{Scalar, Type};

use crate::Cause;
use crate::error::Parse;
use crate::layout::{DataLayout, Layout};
use crate::lexer::{Lexer, Token};
use crate::spelling::key;

/// Longer vectors are opaque, so that no pass spends time or memory on each of their lanes.
const MAX_LANES: u32 = 4096;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    Void,
    Int(u32),
    Float,
    Double,
    /// A pointer into this address space.
    Ptr(u32),
    /// Any other type of one word, such as `half` or `token`.
    Keyword(&'static str),
    /// `target(...)`, as it was written.
    Target(Arc<str>),
    Vector {
        lanes: u32,
        is_scalable: bool,
        element: Arc<Ty>,
    },
    Array(u64, Arc<Ty>),
    Struct {
        fields: Arc<[Ty]>,
        is_packed: bool,
    },
    /// An index into [`Types::named`].
    Named(u32),
}

impl Ty {
    /// The type of one word, if the word is one.
    #[inline]
    fn from_word(word: &str) -> Option<Self> {
        const OTHERS: [&str; 10] =
            ["half", "bfloat", "x86_fp80", "fp128", "ppc_fp128", "x86_amx", "x86_mmx", "label", "metadata", "token"];
        Some(match word {
            "ptr" => Self::Ptr(0),
            "i32" => Self::Int(32),
            "i64" => Self::Int(64),
            "void" => Self::Void,
            "float" => Self::Float,
            "double" => Self::Double,
            _ => match word.strip_prefix('i') {
                Some(bits) => Self::Int(bits.parse().ok().filter(|bits| (1..=1 << 23).contains(bits))?),
                None => Self::Keyword(OTHERS.into_iter().find(|&other| other == word)?),
            },
        })
    }

    /// The same shape with another element, or that element if this is no vector.
    pub fn with_element(&self, element: Self) -> Self {
        match *self {
            Self::Vector { lanes, is_scalable, .. } => Self::Vector { lanes, is_scalable, element: element.into() },
            _ => element,
        }
    }

    pub fn element(&self) -> &Self {
        if let Self::Vector { element, .. } = self { element } else { self }
    }
}

#[inline]
pub fn is_type_word(word: &str) -> bool {
    Ty::from_word(word).is_some() || word == "target"
}

#[derive(Debug)]
pub struct NamedType<'t> {
    /// Its name, with the `%`.
    pub spelling: &'t str,
    /// Where its definition starts.
    pub offset: u32,
    /// Nothing for `type opaque`.
    pub body: Option<Ty>,
    pub layout: Option<Layout>,
    pub field_offsets: Vec<u64>,
}

/// The named types of a module, and its data layout.
#[derive(Debug, Default)]
pub struct Types<'t> {
    pub data_layout: DataLayout,
    pub named: Vec<NamedType<'t>>,
    pub by_name: FxHashMap<&'t str, u32>,
}

impl Types<'_> {
    #[inline]
    pub fn parse(&self, lexer: &mut Lexer) -> Parse<Ty> {
        self.parse_nested(lexer, 0)
    }

    fn parse_nested(&self, lexer: &mut Lexer, depth: usize) -> Parse<Ty> {
        let mut ty = match Ty::from_word(lexer.word()) {
            Some(ty) => {
                lexer.advance();
                ty
            }
            None => self.parse_compound(lexer, depth)?,
        };
        if matches!(ty, Ty::Ptr(_)) && lexer.word() == "addrspace" {
            ty = Ty::Ptr(address_space(lexer)?);
        }
        // LLVM still reads the typed pointers of its older versions, as `ptr`.
        while let Some(space) = pointer_suffix(lexer) {
            ty = Ty::Ptr(space);
        }
        Ok(ty)
    }

    fn parse_compound(&self, lexer: &mut Lexer, depth: usize) -> Parse<Ty> {
        lexer.check_depth(depth)?;
        let first = *lexer;
        lexer.advance();
        Ok(match first.token {
            Token::Local => {
                let index = self.by_name.get(key(&first.spelling()[1..]));
                let index = *index.ok_or_else(|| first.blame(Cause::Undefined))?;
                match &self.named[index as usize].body {
                    None | Some(Ty::Struct { .. } | Ty::Array(..)) => Ty::Named(index),
                    // As in `%word = type i32`.
                    Some(aliased) => aliased.clone(),
                }
            }
            Token::LeftBracket => {
                let length = lexer.integer("the length of an array")?;
                lexer.expect_word("`x`")?;
                let element = self.parse_nested(lexer, depth + 1)?.into();
                lexer.expect(Token::RightBracket, "`]`")?;
                Ty::Array(length, element)
            }
            Token::LeftBrace => Ty::Struct { fields: self.parse_fields(lexer, depth)?, is_packed: false },
            Token::Less => {
                let ty = match lexer.eat(Token::LeftBrace) {
                    true => Ty::Struct { fields: self.parse_fields(lexer, depth)?, is_packed: true },
                    false => self.parse_vector(lexer, depth)?,
                };
                lexer.expect(Token::Greater, "`>`")?;
                ty
            }
            Token::Word if first.word() == "target" && lexer.token == Token::LeftParen => {
                lexer.skip()?;
                Ty::Target(lexer.since(first.span.start).of(lexer.text).into())
            }
            _ => return Err(first.unexpected("a type")),
        })
    }

    fn parse_vector(&self, lexer: &mut Lexer, depth: usize) -> Parse<Ty> {
        let is_scalable = lexer.eat_word("vscale");
        if is_scalable {
            lexer.expect_word("`x`")?;
        }
        let lanes = lexer.integer::<std::num::NonZeroU32>("a number of lanes")?.get();
        lexer.expect_word("`x`")?;
        if lexer.token != Token::Word || lexer.word() == "void" {
            return Err(lexer.unexpected("the type of a lane"));
        }
        Ok(Ty::Vector { lanes, is_scalable, element: self.parse_nested(lexer, depth + 1)?.into() })
    }

    fn parse_fields(&self, lexer: &mut Lexer, depth: usize) -> Parse<Arc<[Ty]>> {
        let mut fields = Vec::new();
        let mut is_first = true;
        while lexer.next_item(Token::LeftBrace, &mut is_first)? {
            fields.push(self.parse_nested(lexer, depth + 1)?);
        }
        Ok(fields.into())
    }

    /// The IR's type for one of LLVM's, if it has one. The source's own scalable vectors stay opaque, since no pass has anything to do
    /// with those.
    #[inline]
    pub fn model(&self, ty: &Ty) -> Option<Type> {
        let element = match *ty.element() {
            Ty::Void => Scalar::Void,
            Ty::Int(bits @ ..=64) => Scalar::Int(bits as u8),
            Ty::Keyword("half") => Scalar::F16,
            Ty::Keyword("bfloat") => Scalar::BF16,
            Ty::Float => Scalar::F32,
            Ty::Double => Scalar::F64,
            Ty::Ptr(0) if self.data_layout.has_plain_pointers() => Scalar::Ptr,
            _ => return None,
        };
        match *ty {
            Ty::Vector { lanes, is_scalable, .. } => {
                (!is_scalable && lanes <= MAX_LANES).then_some(Type::vector(element, lanes))
            }
            _ => Some(element.into()),
        }
    }

    /// The body of a named type, or any other type itself.
    pub fn body<'a>(&'a self, ty: &'a Ty) -> &'a Ty {
        if let Ty::Named(index) = *ty { self.named[index as usize].body.as_ref().unwrap_or(ty) } else { ty }
    }

    /// The type of a field of a structure, or of an element of an array.
    pub fn member<'a>(&'a self, ty: &'a Ty, index: u64) -> Option<&'a Ty> {
        match self.body(ty) {
            Ty::Struct { fields, .. } => fields.get(usize::try_from(index).ok()?),
            Ty::Array(length, element) => (index < *length).then_some(element),
            _ => None,
        }
    }

    pub fn display<'a>(&'a self, ty: &'a Ty) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| self.print(ty, f))
    }

    fn print(&self, ty: &Ty, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match ty {
            Ty::Void => f.write_str("void"),
            Ty::Int(bits) => write!(f, "i{bits}"),
            Ty::Float => f.write_str("float"),
            Ty::Double => f.write_str("double"),
            Ty::Ptr(0) => f.write_str("ptr"),
            Ty::Ptr(space) => write!(f, "ptr addrspace({space})"),
            Ty::Keyword(word) => f.write_str(word),
            Ty::Target(text) => f.write_str(text),
            Ty::Vector { lanes, is_scalable, element } => {
                write!(f, "<{}{lanes} x {}>", if *is_scalable { "vscale x " } else { "" }, self.display(element))
            }
            Ty::Array(length, element) => write!(f, "[{length} x {}]", self.display(element)),
            Ty::Struct { fields, is_packed } => {
                let (open, close) = if *is_packed { ("<{", "}>") } else { ("{", "}") };
                write!(f, "{open} {} {close}", fields.iter().map(|field| self.display(field)).format(", "))
            }
            Ty::Named(index) => f.write_str(self.named[*index as usize].spelling),
        }
    }

    /// Displays a type of the IR, whose opaque types are indices into `opaque`.
    pub fn display_model<'a>(&'a self, ty: Type, opaque: &'a [Ty]) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| {
            if ty.is_vector() {
                write!(f, "<{}{} x ", if ty.is_scalable() { "vscale x " } else { "" }, ty.lanes())?;
            }
            match ty.element() {
                Scalar::F16 => f.write_str("half")?,
                Scalar::BF16 => f.write_str("bfloat")?,
                Scalar::F32 => f.write_str("float")?,
                Scalar::F64 => f.write_str("double")?,
                Scalar::Opaque(id) => self.print(&opaque[id.0 as usize], f)?,
                element => write!(f, "{element}")?,
            }
            if ty.is_vector() { f.write_str(">") } else { Ok(()) }
        })
    }
}

/// Takes the `*`, `addrspace(1)*` or `(i32)*` that makes a type a typed pointer, and gives its address space.
#[inline]
fn pointer_suffix(lexer: &mut Lexer) -> Option<u32> {
    if !matches!(lexer.token, Token::Star | Token::LeftParen) && lexer.word() != "addrspace" {
        return None;
    }
    let mut ahead = *lexer;
    if ahead.token == Token::LeftParen {
        ahead.skip().ok()?;
    }
    let space = if ahead.word() == "addrspace" { address_space(&mut ahead).ok()? } else { 0 };
    ahead.expect(Token::Star, "`*`").ok()?;
    *lexer = ahead;
    Some(space)
}

/// Reads `addrspace(N)`.
pub fn address_space(lexer: &mut Lexer) -> Parse<u32> {
    lexer.advance();
    lexer.expect(Token::LeftParen, "`(`")?;
    let space = lexer.integer("the number of an address space")?;
    lexer.expect(Token::RightParen, "`)`")?;
    Ok(space)
}
