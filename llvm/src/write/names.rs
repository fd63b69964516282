//! Gives each value and block a name of its own.
//!
//! What was read keeps its name unless a pass gave it another. LLVM lets numbers skip but not fall, so what has moved
//! out of order gets a word instead. A block whose address is taken is named outside its function, and never changes.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};
use slotmap::SecondaryMap;
use vplan_ir::{Block, Function, Type, Value};

use crate::source::Name;
use crate::spelling::{Quoted, key, unquote};
use crate::{FunctionSource, Module};

/// LLVM cuts names at 1024 bytes, and a name that is cut may no longer be unique.
const MAX_STEM: usize = 900;

/// Each name is spelled as it stands after a `%`.
#[derive(Default)]
pub struct Names {
    values: SecondaryMap<Value, String>,
    blocks: SecondaryMap<Block, String>,
    /// Numbered blocks whose address is taken trade places, where that is needed to keep their numbers rising.
    stand_ins: SecondaryMap<Block, Block>,
    /// Whether the entry block has the number that it gets without a label.
    pub is_entry_label_implied: bool,
}

#[derive(Clone, Copy)]
enum Local {
    Value(Value),
    Block(Block),
}

impl Names {
    pub fn choose(module: &Module, source: &FunctionSource, function: &Function) -> (Self, FreshNames) {
        let (mut names, mut fresh) = (Self::default(), FreshNames::default());
        let addressed: FxHashSet<&str> = module.addressed_blocks(source.index).iter().map(String::as_str).collect();
        let spell = |name| match name {
            Name::Number(number) => Cow::Owned(number.to_string()),
            Name::Text(span) => Cow::Borrowed(span.of(module.text)),
        };
        let is_pinned = |name| !addressed.is_empty() && addressed.contains(key(&spell(name)));
        let pinned_number = |block| match source.labels.get(block) {
            Some(&name @ Name::Number(number)) if is_pinned(name) => Some((number, block)),
            _ => None,
        };
        let places: Vec<_> = function.blocks().filter_map(pinned_number).collect();
        let mut pinned = places.clone();
        pinned.sort_unstable();
        names.stand_ins = places.iter().zip(&pinned).map(|(place, pinned)| (place.1, pinned.1)).collect();
        let mut pinned_numbers = pinned.iter().map(|&(number, _)| number).peekable();

        let (mut next_number, mut nameless) = (0, Vec::new());
        for (local, name, wish) in names.locals(source, function) {
            let is_pinned = matches!(local, Local::Block(_)) && name.is_some_and(is_pinned);
            let is_kept = match name {
                Some(Name::Number(number)) => {
                    let fits = number >= next_number && pinned_numbers.peek().is_none_or(|&limit| number < limit);
                    let is_kept = pinned_numbers.next_if(|_| is_pinned).is_some() || wish.is_none() && fits;
                    if matches!(local, Local::Block(block) if function.entry() == Some(block)) {
                        names.is_entry_label_implied = is_kept && number == next_number;
                    }
                    next_number = if is_kept { number + 1 } else { next_number };
                    is_kept
                }
                Some(Name::Text(span)) => {
                    let text = unquote(span.of(module.text));
                    let is_kept = is_pinned || wish == Some(&text);
                    fresh.taken.extend(is_kept.then(|| (text.into_owned(), 0)));
                    is_kept
                }
                None => false,
            };
            match name.filter(|_| is_kept) {
                Some(name) => names.set(local, spell(name).into_owned()),
                None => nameless.push((local, wish)),
            }
        }
        for (local, wish) in nameless {
            let stem = wish.filter(|wish| !wish.is_empty());
            names.set(local, fresh.make(stem.unwrap_or(if matches!(local, Local::Block(_)) { "bb" } else { "v" })));
        }
        (names, fresh)
    }

    /// All that needs a name, in the order of the text, with its name in the source and its name in the IR.
    fn locals<'f>(
        &self,
        source: &FunctionSource,
        function: &'f Function,
    ) -> Vec<(Local, Option<Name>, Option<&'f str>)> {
        let value = |value, name| (Local::Value(value), name, function.value_name(value));
        let arguments = function.arguments().iter().zip(&source.arguments);
        let mut locals: Vec<_> = arguments.map(|(&argument, &(name, _))| value(argument, Some(name))).collect();
        for block in function.blocks().map(|block| self.block_in_place_of(block)) {
            locals.push((Local::Block(block), source.labels.get(block).copied(), function.block_name(block)));
            let results = function.insts(block).iter().filter(|&&inst| function.ty(inst) != Type::VOID);
            locals.extend(results.map(|&inst| value(inst, source.insts.get(inst).and_then(|source| source.name))));
        }
        locals
    }

    fn set(&mut self, local: Local, name: String) {
        match local {
            Local::Value(value) => self.values.insert(value, name),
            Local::Block(block) => self.blocks.insert(block, name),
        };
    }

    /// The block to print where the layout has this one.
    pub fn block_in_place_of(&self, block: Block) -> Block {
        self.stand_ins.get(block).copied().unwrap_or(block)
    }

    /// Nothing for a constant, or for an instruction that is gone.
    pub fn value(&self, value: Value) -> Option<&str> {
        self.values.get(value).map(String::as_str)
    }

    pub fn label(&self, block: Block) -> &str {
        self.blocks.get(block).map_or("<removed>", String::as_str)
    }
}

/// Makes names that the function does not have yet.
#[derive(Default)]
pub struct FreshNames {
    /// Each name that is taken, and the last suffix that was tried after it.
    taken: FxHashMap<String, u32>,
}

impl FreshNames {
    pub fn make(&mut self, stem: &str) -> String {
        let stem = &stem[..stem.floor_char_boundary(MAX_STEM)].replace('\0', "_");
        let mut name = stem.clone();
        while self.taken.contains_key(&name) {
            let suffix = self.taken.entry(stem.clone()).or_default();
            *suffix += 1;
            name = format!("{stem}.{suffix}");
        }
        let spelling = Quoted(&name).to_string();
        self.taken.insert(name, 0);
        spelling
    }
}
