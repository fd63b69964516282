//! Gives each value and block a name of its own.
//!
//! What was read keeps its name unless a pass gave it another. LLVM lets numbers skip but not fall, so what has moved
//! out of order gets a word instead. A block whose address is taken is named outside its function, and never changes.

use std::borrow::Cow;
use std::collections::BTreeSet;

use itertools::Itertools;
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
    blocks: FxHashMap<Block, String>,
    /// The blocks in the order to print them. One whose address is taken is here even if it has been removed.
    pub layout: Vec<Block>,
    /// Whether the entry block has the number that it gets without a label.
    pub is_entry_label_implied: bool,
}

#[derive(Clone, Copy)]
enum Local {
    Value(Value),
    Block(Block),
}

/// Something that needs a name.
struct Entry<'f> {
    local: Local,
    /// Its name in the source, while it may keep that.
    old: Option<Name>,
    /// Its name in the IR.
    wish: Option<&'f str>,
    is_addressed: bool,
}

impl Entry<'_> {
    fn number(&self) -> Option<u32> {
        if let Some(Name::Number(number)) = self.old { Some(number) } else { None }
    }
}

impl Names {
    pub fn choose(module: &Module, source: &FunctionSource, function: &Function) -> (Self, FreshNames) {
        let spell = |name| match name {
            Name::Number(number) => Cow::Owned(number.to_string()),
            Name::Text(span) => Cow::Borrowed(span.of(module.text)),
        };
        let spellings: FxHashSet<&str> = module.addressed_blocks(source.index).iter().map(String::as_str).collect();
        let labels = source.labels.iter().filter(|_| !spellings.is_empty());
        let addressed = labels.filter(|&(_, &name)| spellings.contains(key(&spell(name)))).map(|(block, _)| block);
        let addressed: BTreeSet<Block> = addressed.collect();

        let mut names = Self { layout: layout(source, function, &addressed), ..Self::default() };
        let mut entries = entries(source, function, &names.layout, &addressed);
        for entry in entries.iter_mut().filter(|entry| !entry.is_addressed) {
            entry.old = entry.old.filter(|&name| match name {
                Name::Number(_) => entry.wish.is_none(),
                Name::Text(span) => entry.wish == Some(&unquote(span.of(module.text))),
            });
        }
        drop_falling_numbers(&mut entries);
        let (arguments, body) = entries.split_at(source.arguments.len());
        let implied = arguments.iter().rev().find_map(Entry::number).map_or(0, |last| last + 1);
        names.is_entry_label_implied = body.first().and_then(Entry::number) == Some(implied);

        let mut fresh = FreshNames::default();
        for entry in &entries {
            if let Some(Name::Text(span)) = entry.old {
                fresh.taken.insert(unquote(span.of(module.text)).into_owned(), 0);
            }
        }
        for Entry { local, old, wish, .. } in entries {
            let stem = wish.filter(|wish| !wish.is_empty());
            let mut name = |plain| old.map_or_else(|| fresh.make(stem.unwrap_or(plain)), |old| spell(old).into_owned());
            match local {
                Local::Value(value) => names.values.insert(value, name("v")),
                Local::Block(block) => names.blocks.insert(block, name("bb")),
            };
        }
        (names, fresh)
    }

    /// Nothing for a constant, or for an instruction that is gone.
    pub fn value(&self, value: Value) -> Option<&str> {
        self.values.get(value).map(String::as_str)
    }

    pub fn label(&self, block: Block) -> &str {
        self.blocks.get(&block).map_or("<removed>", String::as_str)
    }
}

/// The function's layout, except that numbered blocks whose address is taken trade places until their numbers rise.
fn layout(source: &FunctionSource, function: &Function, addressed: &BTreeSet<Block>) -> Vec<Block> {
    let number = |block| match source.labels.get(block) {
        Some(&Name::Number(number)) if addressed.contains(&block) => Some(number),
        _ => None,
    };
    let removed = addressed.iter().copied().filter(|&block| !function.has_block(block));
    let mut sorted = addressed.iter().filter_map(|&block| Some((number(block)?, block))).sorted();
    let blocks = function.blocks().chain(removed);
    blocks.map(|block| number(block).and_then(|_| sorted.next()).map_or(block, |(_, next)| next)).collect()
}

/// All that needs a name, in the order of the text.
fn entries<'f>(
    source: &FunctionSource,
    function: &'f Function,
    layout: &[Block],
    addressed: &BTreeSet<Block>,
) -> Vec<Entry<'f>> {
    let value =
        |value, old| Entry { local: Local::Value(value), old, wish: function.value_name(value), is_addressed: false };
    let arguments = function.arguments().iter().zip(&source.arguments);
    let mut entries: Vec<_> = arguments.map(|(&argument, &(name, _))| value(argument, Some(name))).collect();
    for &block in layout {
        let old = source.labels.get(block).copied();
        let wish = function.block_name(block);
        entries.push(Entry { local: Local::Block(block), old, wish, is_addressed: addressed.contains(&block) });
        let insts = if function.has_block(block) { function.insts(block) } else { &[] };
        let results = insts.iter().filter(|&&inst| function.ty(inst) != Type::VOID);
        entries.extend(results.map(|&inst| value(inst, source.insts.get(inst).and_then(|source| source.name))));
    }
    entries
}

/// Keeps as many numbers as can rise, which is their longest increasing subsequence. Numbers on the wrong side of an
/// addressed block are left out beforehand, so that the subsequence has all such blocks.
fn drop_falling_numbers(entries: &mut [Entry]) {
    let fixed: Vec<u32> = entries.iter().filter(|entry| entry.is_addressed).filter_map(Entry::number).collect();
    let mut passed = 0;
    // The least number that ends a subsequence of each length, and the length that each entry ends.
    let mut ends = Vec::new();
    let mut lengths = vec![None; entries.len()];
    for (entry, length) in entries.iter().zip(&mut lengths) {
        let Some(number) = entry.number() else { continue };
        if fixed.partition_point(|&other| other < number) == passed {
            let shorter = ends.partition_point(|&end| end < number);
            match ends.get_mut(shorter) {
                Some(end) => *end = number,
                None => ends.push(number),
            }
            *length = Some(shorter + 1);
        }
        passed += usize::from(entry.is_addressed);
    }
    let mut wanted = ends.len();
    for (entry, length) in entries.iter_mut().zip(lengths).rev().filter(|(entry, _)| entry.number().is_some()) {
        if length == Some(wanted) {
            wanted -= 1;
        } else {
            entry.old = None;
        }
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
