//! The attributes of functions, calls, parameters and results.

use rustc_hash::FxHashMap;
use vplan_ir::{Effects, FunctionAttrs, Goal, ValueAttrs, low_bits};

use crate::error::Parse;
use crate::lexer::{Lexer, Span, Token};
use crate::types::{Types, is_type_word};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default)]
    pub struct Traits: u16 {
        const NO_READS = 1;
        const NO_WRITES = 1 << 1;
        const NO_UNWIND = 1 << 2;
        const WILL_RETURN = 1 << 3;
        const SPECULATABLE = 1 << 4;
        const CONVERGENT = 1 << 5;
        const STRICT_FLOAT = 1 << 6;
        const OPT_SIZE = 1 << 7;
        const MIN_SIZE = 1 << 8;
        const OPT_NONE = 1 << 9;
        const NO_IMPLICIT_FLOAT = 1 << 10;
        const MUST_PROGRESS = 1 << 11;
        const SANITIZED = 1 << 12;
        const NO_BUILTIN = 1 << 13;
        const LOOSE_FLOAT = 1 << 14;
        const NO_RECURSE = 1 << 15;
    }
}

impl Traits {
    /// What a call with these attributes may do.
    pub fn effects(self) -> Effects {
        let mut effects = Effects::UNKNOWN;
        if !self.contains(Self::STRICT_FLOAT) {
            effects.set(Effects::READS, !self.contains(Self::NO_READS));
            effects.set(Effects::WRITES, !self.contains(Self::NO_WRITES));
        }
        effects.set(Effects::MAY_LEAVE, !self.contains(Self::NO_UNWIND | Self::WILL_RETURN));
        effects.set(Effects::NEEDS_GUARD, !self.contains(Self::SPECULATABLE));
        effects.set(Effects::CONVERGENT, self.contains(Self::CONVERGENT));
        effects
    }

    pub fn function_attrs(self) -> FunctionAttrs {
        let goals =
            [(Self::OPT_NONE, Goal::Unoptimized), (Self::MIN_SIZE, Goal::MinSize), (Self::OPT_SIZE, Goal::Size)];
        let mut attrs = FunctionAttrs::default();
        attrs.goal = goals.into_iter().find(|&(flag, _)| self.contains(flag)).map_or(Goal::Speed, |(_, goal)| goal);
        attrs.no_implicit_float = self.contains(Self::NO_IMPLICIT_FLOAT);
        attrs.strict_float = self.contains(Self::STRICT_FLOAT);
        attrs.loose_float = self.contains(Self::LOOSE_FLOAT);
        attrs.must_progress = self.contains(Self::MUST_PROGRESS);
        attrs.may_recurse = !self.contains(Self::NO_RECURSE);
        attrs.sanitized = self.contains(Self::SANITIZED);
        attrs
    }
}

/// Where a function's `"min-legal-vector-width"` is written.
#[derive(Clone, Copy, Debug)]
pub struct MinWidth {
    /// The number, with its quotes.
    pub value: Span,
    /// The `#1` in the function's header and its number, unless the header itself has the attribute.
    pub group: Option<(Span, u32)>,
}

/// The attributes of a function or a call. Each span is a string with its quotes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attributes {
    pub traits: Traits,
    pub cpu: Option<Span>,
    pub tune_cpu: Option<Span>,
    pub features: Option<Span>,
    pub prefer_width: Option<Span>,
    pub variants: Option<Span>,
    pub min_width: Option<MinWidth>,
    /// The least `vscale`, and the most.
    pub vscale_range: Option<(u32, u32)>,
    /// The node that is attached as `!prof`.
    pub profile: Option<u32>,
}

/// What `#1` stands for.
#[derive(Debug, Default)]
pub struct Group {
    pub attributes: Attributes,
    /// The text inside the braces of each of its definitions.
    pub contents: Vec<Span>,
}

/// The attribute groups by number.
pub type Groups = FxHashMap<u32, Group>;

impl Attributes {
    /// Reads one attribute or one use of a group, and passes over anything else.
    pub fn parse_one(&mut self, lexer: &mut Lexer, groups: &Groups) -> Parse<()> {
        let first = *lexer;
        lexer.skip()?;
        match first.token {
            Token::Group => {
                // LLVM takes a group that is never defined for an empty one.
                let number = first.id()?;
                let Some(Group { attributes: group, .. }) = groups.get(&number) else { return Ok(()) };
                let min_width = group.min_width.map(|width| MinWidth { group: Some((first.span, number)), ..width });
                *self = Self {
                    traits: self.traits | group.traits,
                    cpu: group.cpu.or(self.cpu),
                    tune_cpu: group.tune_cpu.or(self.tune_cpu),
                    features: group.features.or(self.features),
                    prefer_width: group.prefer_width.or(self.prefer_width),
                    variants: group.variants.or(self.variants),
                    min_width: min_width.or(self.min_width),
                    vscale_range: group.vscale_range.or(self.vscale_range),
                    profile: self.profile,
                };
            }
            Token::Text if lexer.eat(Token::Equals) => {
                let is_false = lexer.spelling() == "\"false\"";
                let value = lexer.expect(Token::Text, "a string")?;
                match first.spelling().trim_matches('"') {
                    "target-cpu" => self.cpu = Some(value),
                    "tune-cpu" => self.tune_cpu = Some(value),
                    "target-features" => self.features = Some(value),
                    "prefer-vector-width" => self.prefer_width = Some(value),
                    "vector-function-abi-variant" => self.variants = Some(value),
                    "min-legal-vector-width" => self.min_width = Some(MinWidth { value, group: None }),
                    "unsafe-fp-math" | "reciprocal-estimates" if !is_false => self.traits |= Traits::LOOSE_FLOAT,
                    _ => {}
                }
            }
            Token::MetaName if first.spelling() == "!prof" && lexer.token == Token::Node => {
                self.profile = Some(lexer.id()?)
            }
            // NEON is illegal in SME's streaming mode.
            Token::Text if first.spelling().starts_with("\"aarch64_pstate_sm_") => {
                self.traits |= Traits::NO_IMPLICIT_FLOAT
            }
            Token::Word if first.word() == "vscale_range" && lexer.eat(Token::LeftParen) => {
                let least = lexer.integer("a number")?;
                let most = if lexer.eat(Token::Comma) { lexer.integer("a number")? } else { least };
                lexer.expect(Token::RightParen, "`)`")?;
                self.vscale_range = Some((least, if most == 0 { u32::MAX } else { most }));
            }
            Token::Word if lexer.token == Token::LeftParen => {
                let mut traits = Traits::NO_READS | Traits::NO_WRITES;
                lexer.skip_with(|inner| {
                    traits -= match inner.word() {
                        "" | "none" => Traits::empty(),
                        "read" => Traits::NO_READS,
                        "write" => Traits::NO_WRITES,
                        _ => Traits::all(),
                    };
                    Ok(())
                })?;
                if first.word() == "memory" {
                    self.traits |= traits;
                }
            }
            _ => self.traits |= traits_of(first.word()),
        }
        Ok(())
    }
}

fn traits_of(word: &str) -> Traits {
    match word {
        "readnone" => Traits::NO_READS | Traits::NO_WRITES,
        "readonly" => Traits::NO_WRITES,
        "writeonly" => Traits::NO_READS,
        "nounwind" => Traits::NO_UNWIND,
        "willreturn" => Traits::WILL_RETURN,
        "speculatable" => Traits::SPECULATABLE,
        "convergent" | "noduplicate" | "returns_twice" => Traits::CONVERGENT,
        "strictfp" => Traits::STRICT_FLOAT,
        "optsize" => Traits::OPT_SIZE,
        "minsize" => Traits::MIN_SIZE,
        "optnone" => Traits::OPT_NONE,
        "noimplicitfloat" => Traits::NO_IMPLICIT_FLOAT,
        "mustprogress" => Traits::MUST_PROGRESS,
        "norecurse" => Traits::NO_RECURSE,
        "nobuiltin" => Traits::NO_BUILTIN,
        _ if word.starts_with("sanitize_") => Traits::SANITIZED,
        _ => Traits::empty(),
    }
}

/// Whether a word starts a constant.
pub fn is_constant_word(word: &str) -> bool {
    matches!(word, "true" | "false" | "null" | "none" | "undef" | "poison" | "zeroinitializer" | "c")
        || matches!(word, "splat" | "blockaddress" | "dso_local_equivalent" | "no_cfi" | "ptrauth" | "getelementptr")
        || matches!(word, "trunc" | "ptrtoint" | "ptrtoaddr" | "inttoptr" | "bitcast" | "addrspacecast")
        || matches!(word, "add" | "sub" | "mul" | "shl" | "xor" | "extractelement" | "insertelement" | "shufflevector")
        || word.starts_with("u0x")
        || word.starts_with("s0x")
}

/// The attributes of a parameter, an argument or a result.
#[derive(Clone, Copy, Debug, Default)]
pub struct Parameter {
    pub attrs: ValueAttrs,
    /// Whether the callee gets a copy of the memory that the argument points to.
    pub is_copied: bool,
    pub span: Span,
}

impl Parameter {
    /// Reads words up to the next type or value. Before a result, they take in linkage and the calling convention.
    pub fn parse(lexer: &mut Lexer, types: &Types) -> Parse<Self> {
        let mut parameter = Self::default();
        let start = lexer.span.start;
        loop {
            match lexer.token {
                Token::Word if !is_type_word(lexer.word()) && !is_constant_word(lexer.word()) => {
                    parameter.parse_word(lexer, types)?;
                }
                Token::Text => Attributes::default().parse_one(lexer, &Groups::default())?,
                _ => return Ok(Self { span: lexer.since(start), ..parameter }),
            }
        }
    }

    /// Whether some values are undefined behaviour here.
    pub fn is_strict(&self) -> bool {
        self.attrs.well_defined || self.attrs.readable_bytes > 0
    }

    fn parse_word(&mut self, lexer: &mut Lexer, types: &Types) -> Parse<()> {
        let word = lexer.word();
        lexer.advance();
        let mut inner = *lexer;
        if inner.eat(Token::LeftParen) {
            lexer.skip()?;
        }
        let attrs = &mut self.attrs;
        match word {
            "noundef" => attrs.well_defined = true,
            "noalias" => attrs.no_alias = true,
            "align" | "cc" => {
                if word == "align" {
                    attrs.align = inner.alignment()?;
                }
                lexer.eat(Token::Number);
            }
            "dereferenceable" => {
                attrs.readable_bytes = attrs.readable_bytes.max(inner.integer("a number of bytes")?);
            }
            "byval" | "sret" => {
                let bytes = types.layout(&types.parse(&mut inner)?).map_or(0, |layout| layout.bytes);
                attrs.readable_bytes = attrs.readable_bytes.max(bytes);
                self.is_copied |= word == "byval";
                attrs.no_alias |= self.is_copied;
            }
            "range" => {
                if let Some(ty) = types.model(&types.parse(&mut inner)?) {
                    let low = inner.integer::<i128>("a bound")?;
                    inner.comma()?;
                    attrs.range = range(low as u64, inner.integer::<i128>("a bound")? as u64, ty.element().bits());
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// A range of integers of this width, unless it is empty or full.
pub fn range(low: u64, high: u64, bits: u32) -> Option<(u64, u64)> {
    Some((low & low_bits(bits), high & low_bits(bits))).filter(|(low, high)| low != high)
}
