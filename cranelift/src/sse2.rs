//! Takes a shuffle of bytes apart into what SSE2 has: unpacking, shuffles of 32-bit words, shifts and masks.
//!
//! Each byte of the result lies in some word of the sources. A *term* brings one such word to each word of the result,
//! shifts all four alike, and keeps the bytes that are then in place. To reverse 16-bit lanes takes two terms:
//!
//! ```text
//! words 3 2 1 0, right by 2 bytes, keep the low halves  |  words 3 2 1 0, left by 2 bytes, keep the high halves
//! ```
//!
//! The emitter writes these steps, and the target counts them for its prices.

use itertools::Itertools;

/// For each byte of a result, its place in some registers that are laid end to end. `None` if any byte will do.
pub(crate) type Picks = [Option<usize>; 16];

/// The same for 32-bit words.
pub(crate) type Words = [Option<usize>; 4];

/// How to make one register.
pub(crate) enum Shuffle {
    /// One `punpck` of two registers, as the operand of Cranelift's `shuffle`.
    Unpack { registers: [usize; 2], bytes: [u8; 16] },
    /// The union of some terms.
    Terms(Vec<Term>),
}

pub(crate) struct Term {
    pub words: Words,
    /// By how many bytes each word moves to the left.
    pub shift: isize,
    /// The bytes of the result that it gives.
    pub keeps: [bool; 16],
}

impl Shuffle {
    pub fn new(picks: &Picks) -> Self {
        let mut unpacks = [1, 2, 4].into_iter().cartesian_product([0, 8]);
        unpacks.find_map(|(size, start)| unpack(picks, size, start)).unwrap_or_else(|| Self::Terms(terms(picks)))
    }

    /// How many instructions it takes.
    pub fn length(&self) -> usize {
        let Self::Terms(terms) = self else { return 1 };
        // Cranelift shares equal shuffles among the terms.
        let shuffles: usize = terms.iter().map(|term| term.words).unique().map(word_shuffles).sum();
        let shifts = terms.iter().filter(|term| term.shift != 0).count();
        let masks_and_unions = if terms.len() > 1 { 2 * terms.len() - 1 } else { 0 };
        shuffles + shifts + masks_and_unions
    }
}

/// The register that all these words are in, unless there are several.
pub(crate) fn only_register(words: &[Option<usize>]) -> Option<usize> {
    let mut registers = words.iter().flatten().map(|word| word / 4);
    let first = registers.next().unwrap_or(0);
    registers.all(|register| register == first).then_some(first)
}

/// `shufps` takes each half of its result from one register, so a half that has two needs one more.
fn word_shuffles(words: Words) -> usize {
    1 + words.chunks(2).filter(|half| only_register(half).is_none()).count()
}

/// The shuffle, if it takes lanes of `size` bytes from two registers in turn, beginning at byte `start` of each.
fn unpack(picks: &Picks, size: usize, start: usize) -> Option<Shuffle> {
    let mut registers = [None; 2];
    let mut bytes = [0; 16];
    for (position, pick) in picks.iter().enumerate() {
        let lane = position / size;
        let side = lane % 2;
        let byte = start + lane / 2 * size + position % size;
        if let Some(pick) = pick
            && (pick % 16 != byte || *registers[side].get_or_insert(pick / 16) != pick / 16)
        {
            return None;
        }
        bytes[position] = (16 * side + byte) as u8;
    }
    Some(Shuffle::Unpack { registers: [registers[0]?, registers[1]?], bytes })
}

/// Each byte joins the first term that has its shift, and that brings its word or has yet to choose one there.
fn terms(picks: &Picks) -> Vec<Term> {
    let mut terms: Vec<Term> = Vec::new();
    for (position, pick) in picks.iter().enumerate() {
        let Some(pick) = pick else { continue };
        let word = pick / 4;
        let shift = (position % 4) as isize - (pick % 4) as isize;
        let fits = |term: &Term| term.shift == shift && term.words[position / 4].is_none_or(|taken| taken == word);
        let index = terms.iter().position(fits).unwrap_or_else(|| {
            terms.push(Term { words: [None; 4], shift, keeps: [false; 16] });
            terms.len() - 1
        });
        terms[index].words[position / 4] = Some(word);
        terms[index].keeps[position] = true;
    }
    terms
}
