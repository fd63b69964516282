//! Damaged text is refused or read, and never makes the reader, the oracle or the writer panic.

use vplan_ir::{AliasTag, Function, Location, ScopeList};
use vplan_llvm::{Module, ReadError};

use crate::support::{SYNTAX, run};

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }
}

const ODDITIES: &[&str] = &[
    "\"",
    "}",
    "{",
    "(",
    ")",
    "<",
    "]",
    ";",
    "\n",
    ",",
    ":",
    "!",
    "%",
    "@",
    "#",
    "\\",
    "é",
    "-1",
    "0",
    "i0",
    "i1 ",
    "void ",
    "i128 ",
    "label ",
    "metadata ",
    "poison",
    "4294967295",
    "18446744073709551616",
    "%4294967295",
    "!{",
    "...",
    "align ",
];

fn mutate(words: &[&str], random: &mut Random) -> String {
    let mut words = words.to_vec();
    for _ in 0..=random.below(2) {
        let (here, there) = (random.below(words.len()), random.below(words.len()));
        let kind = |word: &str| word.bytes().next().map(|first| if first.is_ascii_digit() { b'0' } else { first });
        match random.below(8) {
            0 => words[here] = "",
            1 => words[here] = ODDITIES[random.below(ODDITIES.len())],
            2 => words.insert(here, ODDITIES[random.below(ODDITIES.len())]),
            3 => words.swap(here, there),
            // A word like the old one often gets past the grammar.
            _ => {
                words[here] = words[there..].iter().find(|word| kind(word) == kind(words[here])).unwrap_or(&words[here])
            }
        }
    }
    words.concat()
}

fn ask_about_metadata(module: &Module, function: &Function, random: &mut Random) {
    let oracle = function.alias_oracle.as_ref().unwrap();
    for _ in 0..20 {
        let [a, b] = [(); 2].map(|()| random.below(150) as u32);
        assert_eq!(oracle.tags_may_alias(AliasTag(a), AliasTag(b)), oracle.tags_may_alias(AliasTag(b), AliasTag(a)));
        oracle.scopes(ScopeList(a));
        module.source_location(Location(a));
    }
}

fn reprint(text: &str, random: &mut Random) -> Result<Vec<u8>, ReadError> {
    let module = Module::parse(text)?;
    let mut rewritten = Vec::new();
    for index in 0..module.function_count() {
        let read = module.read_function(index)?;
        ask_about_metadata(&module, &read.function, random);
        rewritten.push(Some(module.write_function(&read)));
    }
    let mut output = Vec::new();
    module.write(rewritten, &mut output).unwrap();
    Ok(output)
}

fn check(text: &str, rounds: usize) {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"%@!#._".contains(byte);
    let words = text.as_bytes().chunk_by(|a, b| is_word(a) && is_word(b) || *b == b' ' || !b.is_ascii());
    let words: Vec<_> = words.map(|word| str::from_utf8(word).unwrap()).collect();
    let mut accepted = 0;
    for seed in 0..rounds {
        let mut random = Random(seed as u64);
        let mutant = mutate(&words, &mut random);
        match std::panic::catch_unwind(move || reprint(&mutant, &mut random)).unwrap_or_else(|_| panic!("seed {seed}"))
        {
            Ok(_) => accepted += 1,
            Err(error) => assert!(error.caret <= error.source_line.chars().count(), "seed {seed}"),
        }
    }
    assert!((rounds / 10..rounds * 9 / 10).contains(&accepted), "{accepted} of {rounds} mutants were read");
}

#[test]
fn damaged_instructions() {
    check(SYNTAX, 6000);
}

#[test]
fn damaged_metadata() {
    let command = "clang-22 -xc --target=x86_64-linux-gnu -O1 -g -S -emit-llvm -o - -";
    check(&run(command, include_str!("../inputs/features.c")), 2000);
}
