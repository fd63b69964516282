//! A module: the index of its top level, over the text that it borrows.

mod profile;
mod scan;
mod symbols;
mod variables;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use vplan_ir::Location;

pub(crate) use self::symbols::Symbol;
use crate::attributes::{Attributes, Groups, Traits};
use crate::error::{refuse, without_byte_order_mark};
use crate::lexer::{Lexer, Span, Token};
use crate::metadata::{Item, Tuples};
use crate::spelling::{key, unquote};
use crate::types::{Ty, Types};
use crate::{Cause, MAX_BYTES, Machine, ReadError};

/// More scopes than lie around any place in a source.
const MAX_SCOPES: usize = 1024;

/// A file of LLVM IR whose top level has been checked. Its functions are read one by one, from any thread.
///
/// Methods panic when given an index that is not below [`Self::function_count`].
#[derive(Debug, Default)]
pub struct Module<'t> {
    pub(crate) text: &'t str,
    pub(crate) triple: Cow<'t, str>,
    /// The N of the glibc 2.N that it is known to be linked with.
    pub(crate) glibc: Option<u32>,
    pub(crate) types: Types<'t>,
    pub(crate) groups: Groups,
    pub(crate) symbols: Vec<Symbol>,
    pub(crate) symbol_indices: FxHashMap<&'t str, u32>,
    pub(crate) definitions: Vec<Definition<'t>>,
    /// Where the contents of each numbered metadata node start.
    pub(crate) nodes: FxHashMap<u32, u32>,
    pub(crate) tuples: Arc<Tuples>,
    /// The `uselistorder` directives outside functions.
    pub(crate) use_list_orders: Vec<Span>,
    /// The spelling of each block whose address is taken, by the name of its function.
    addressed_blocks: OnceLock<FxHashMap<String, Vec<String>>>,
    /// What the profiles of all its functions share, if the module has a summary of one.
    summary: OnceLock<Option<vplan_ir::Profile>>,
    /// Where each intrinsic is first named.
    intrinsic_uses: OnceLock<FxHashMap<String, u32>>,
}

/// A function with a body.
#[derive(Debug)]
pub(crate) struct Definition<'t> {
    pub name: Cow<'t, str>,
    pub key: &'t str,
    /// From `define` to the closing brace.
    pub span: Span,
    /// Just after the opening brace.
    pub body: u32,
    pub attributes: Attributes,
}

/// A place in the program that a module was compiled from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct SourceLocation {
    /// The file, as the compiler was given it.
    pub file: String,
    /// The directory that a relative `file` starts from.
    pub directory: String,
    /// The line, from 1; 0 for code that belongs to none.
    pub line: u32,
    /// The column, from 1; 0 if it is not known.
    pub column: u32,
}

impl SourceLocation {
    /// A place in a file whose path, if it is relative, starts from the current directory.
    pub fn new(file: &str, line: u32, column: u32) -> Self {
        Self { file: file.into(), directory: String::new(), line, column }
    }
}

impl<'t> Module<'t> {
    /// Checks and indexes everything but the bodies of functions. A byte-order mark, which LLVM refuses, is dropped.
    pub fn parse(text: &'t str) -> Result<Self, ReadError> {
        if text.len() > MAX_BYTES {
            return Err(refuse(Cause::TooLarge));
        }
        let text = without_byte_order_mark(text);
        scan::scan(text).map_err(|fault| fault.locate(text))
    }

    /// Says that the module will be linked with glibc 2.`minor` or a later one, so that calls under `-ffast-math` may use the
    /// vector functions of that release. Otherwise they use only those of 2.22.
    pub fn assume_glibc(&mut self, minor: u32) {
        self.glibc = Some(minor);
    }

    /// The number of functions that have a body. They are indexed in the order of the text.
    pub fn function_count(&self) -> usize {
        self.definitions.len()
    }

    /// The symbol of a function, without `@`, quotes or escapes.
    pub fn function_name(&self, index: usize) -> &str {
        &self.definitions[index].name
    }

    /// Its `target triple`; empty if it has none.
    pub fn triple(&self) -> &str {
        &self.triple
    }

    /// The oldest release of LLVM that it names as its maker, as clang does in `!llvm.ident`.
    pub(crate) fn release(&self) -> Option<u32> {
        let of_node = |&node: &u32| {
            let &[only] = self.tuples.items(Item::Node(node)) else { return None };
            let text = self.tuples.text(only)?;
            let (_, version) = text.split_once("clang version ").or(text.split_once("LLVM version "))?;
            version.split('.').next()?.parse().ok()
        };
        self.nodes.keys().filter_map(of_node).min()
    }

    /// Whether its data layout puts the lowest byte first, as every target of vplan does.
    pub fn is_little_endian(&self) -> bool {
        self.types.data_layout.is_little_endian
    }

    /// The processor that a function is compiled for.
    pub fn machine(&self, index: usize) -> Machine {
        let attributes = &self.definitions[index].attributes;
        let string = |span: Option<Span>| span.map(|span| unquote(span.of(self.text)).into_owned());
        Machine {
            triple: self.triple.to_string(),
            cpu: string(attributes.cpu),
            tune_cpu: string(attributes.tune_cpu),
            features: string(attributes.features),
            prefer_vector_width: string(attributes.prefer_width).and_then(|width| width.parse().ok()),
            vscale_range: attributes.vscale_range,
        }
    }

    pub(crate) fn is_sanitized(&self, index: usize) -> bool {
        self.definitions[index].attributes.traits.contains(Traits::SANITIZED)
    }

    /// The place that a location of one of this module's functions stands for. For inlined code, it is in the callee.
    pub fn source_location(&self, location: Location) -> Option<SourceLocation> {
        let node = |node, name| self.field(node, name).filter(|value| value.token == Token::Node)?.id().ok();
        let number = |name| self.field(location.0, name).and_then(|value| value.spelling().parse().ok()).unwrap_or(0);
        let file = node(node(location.0, "scope:")?, "file:")?;
        let string = |name| self.field(file, name).map(|value| unquote(value.spelling()).into_owned());
        Some(SourceLocation {
            file: string("filename:")?,
            directory: string("directory:").unwrap_or_default(),
            line: number("line:"),
            column: number("column:"),
        })
    }

    /// The call that the code at a location was inlined into, if it was.
    pub fn inlined_at(&self, location: Location) -> Option<Location> {
        self.field(location.0, "inlinedAt:").filter(|value| value.token == Token::Node)?.id().ok().map(Location)
    }

    /// The outermost namespace around the function that a location is in. In Rust, that is its crate.
    pub fn root_namespace(&self, location: Location) -> Option<String> {
        let scope = |&node: &u32| self.field(node, "scope:").filter(|value| value.token == Token::Node)?.id().ok();
        let is_namespace = |node: &u32| {
            self.nodes.get(node).is_some_and(|&offset| self.text[offset as usize..].starts_with("!DINamespace("))
        };
        // Ill-formed metadata may be circular.
        let root = std::iter::successors(Some(location.0), scope).take(MAX_SCOPES).filter(is_namespace).last()?;
        Some(unquote(self.field(root, "name:")?.spelling()).into_owned())
    }

    /// The module's text, in which each pointer argument of each function is `noalias`. It lets the command try its
    /// advice, and is no part of the stable API.
    #[doc(hidden)]
    pub fn with_noalias_arguments(&self) -> String {
        let mut text = String::new();
        let mut copied = 0;
        for definition in &self.definitions {
            let header = self.header(&mut Lexer::new(self.text, definition.span.start));
            for (ty, parameter, name) in header.into_iter().flat_map(|header| header.parameters) {
                // clang names so the members of a struct that is passed by value, which no `restrict` can reach.
                let is_member = name.of(self.text).contains(".coerce");
                if matches!(ty, Ty::Ptr(_)) && !parameter.attrs.no_alias && !is_member {
                    text.extend([Span::new(copied, name.start).of(self.text), " noalias "]);
                    copied = name.start;
                }
            }
        }
        text + &self.text[copied as usize..]
    }

    /// The value of a field of a node such as `!DIFile(...)`.
    fn field(&self, node: u32, name: &str) -> Option<Lexer<'t>> {
        let mut lexer = Lexer::new(self.text, *self.nodes.get(&node)?);
        if !(lexer.eat(Token::MetaName) && lexer.eat(Token::LeftParen)) {
            return None;
        }
        while lexer.spelling() != name {
            lexer.skip().ok()?;
        }
        Some(lexer.peek())
    }

    pub(crate) fn is_location(&self, node: u32) -> bool {
        self.nodes.get(&node).is_some_and(|&offset| self.text[offset as usize..].starts_with("!DILocation("))
    }

    /// Looks up a global by its spelling after the `@`.
    pub(crate) fn symbol(&self, spelling: &str) -> Option<&Symbol> {
        self.symbol_indices.get(key(spelling)).map(|&index| &self.symbols[index as usize])
    }

    /// A lexer at each place outside comments where `text` occurs.
    fn occurrences(&self, text: &'static str) -> impl Iterator<Item = Lexer<'t>> {
        let module = self.text;
        // `blockaddress` may follow a string that holds a semicolon, so only whole lines count as comments. They are
        // short, which keeps the search from going over a long line again and again.
        let is_in_comment = move |offset: usize| {
            let before = &module.as_bytes()[offset.saturating_sub(256)..offset];
            let line = memchr::memrchr(b'\n', before).map(|newline| &before[newline..]);
            line.or((offset <= 256).then_some(before)).is_some_and(|line| line.trim_ascii_start().starts_with(b";"))
        };
        let offsets = memchr::memmem::find_iter(module.as_bytes(), text).filter(move |&offset| !is_in_comment(offset));
        offsets.map(move |offset| Lexer::new(module, offset as u32))
    }

    /// The blocks of a function that a `blockaddress` names, as they are spelled after the `%`.
    pub(crate) fn addressed_blocks(&self, index: usize) -> &[String] {
        let by_function = self.addressed_blocks.get_or_init(|| {
            let mut by_function = FxHashMap::<_, Vec<_>>::default();
            for lexer in self.occurrences("blockaddress") {
                let function = lexer.peek().peek();
                let block = function.peek().peek();
                if function.token == Token::Global && block.token == Token::Local {
                    let [function, block] = [function, block].map(|name| key(&name.spelling()[1..]).to_owned());
                    by_function.entry(function).or_default().push(block);
                }
            }
            by_function
        });
        by_function.get(self.definitions[index].key).map_or(&[], Vec::as_slice)
    }

    /// The types in the declaration of an intrinsic, or in its first call, since LLVM asks for no declaration.
    pub(crate) fn parameter_types(&self, intrinsic: &str) -> Option<Vec<Ty>> {
        let first_use = || {
            let uses = self.intrinsic_uses.get_or_init(|| {
                let mut uses = FxHashMap::default();
                for lexer in self.occurrences("@llvm.").filter(|lexer| lexer.peek().token == Token::LeftParen) {
                    uses.entry(lexer.spelling()[1..].to_owned()).or_insert(lexer.span.start);
                }
                uses
            });
            uses.get(intrinsic).copied()
        };
        let offset = self.symbol(intrinsic).map(|symbol| symbol.name.start).or_else(first_use)?;
        let mut lexer = Lexer::new(self.text, offset).peek().peek();
        let mut types = Vec::new();
        let mut is_first = true;
        while lexer.next_item(Token::LeftParen, &mut is_first).ok()? {
            types.push(self.types.parse(&mut lexer).ok()?);
            while !matches!(lexer.token, Token::Comma | Token::RightParen) {
                lexer.skip().ok()?;
            }
        }
        Some(types)
    }
}
