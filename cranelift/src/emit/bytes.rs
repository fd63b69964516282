//! Shuffles of bytes. On x86-64 without SSSE3 they keep to the patterns that Cranelift has an SSE2 instruction for.

use cranelift_codegen::ir::{self as clif, InstBuilder, Opcode, Value, types};
use itertools::Itertools;

use super::Emitter;
use crate::machine::Machine;
use crate::sse2::{Picks, Shuffle, Term, Words, only_register};

impl Emitter<'_> {
    /// A register of type `ty`, with these bytes of two laid end to end.
    pub(super) fn gather_bytes(&mut self, mut inputs: [Value; 2], picks: &Picks, ty: clif::Type) -> Value {
        // One that gives nothing need not be made.
        match picks.iter().flatten().map(|pick| pick / 16).all_equal_value() {
            Ok(only) => inputs = [inputs[only]; 2],
            Err(None) => return inputs[0],
            Err(Some(_)) => {}
        }
        let picks = picks.map(|pick| pick.map(|pick| if inputs[0] == inputs[1] { pick % 16 } else { pick }));
        let bytes = std::array::from_fn(|place| picks[place].unwrap_or(place) as u8);
        let gathered = if bytes.into_iter().eq(0..16) || self.machine.is_none_or(Machine::shuffles_bytes) {
            self.shuffle_bytes(inputs[0], inputs[1], bytes)
        } else {
            self.gather_with_sse2(&inputs, &picks)
        };
        self.reinterpret(gathered, ty)
    }

    fn gather_with_sse2(&mut self, inputs: &[Value], picks: &Picks) -> Value {
        let terms = match Shuffle::new(picks) {
            Shuffle::Unpack { registers: [left, right], bytes } => {
                return self.shuffle_bytes(inputs[left], inputs[right], bytes);
            }
            Shuffle::Terms(terms) => terms,
        };
        if let [only] = terms.as_slice() {
            return self.shifted_words(inputs, only);
        }
        let mut union = None;
        for term in &terms {
            let shifted = self.shifted_words(inputs, term);
            let shifted = self.reinterpret(shifted, types::I8X16);
            let mask = self.register_constant(types::I8X16, |byte| if term.keeps[byte] { 0xff } else { 0 });
            let kept = self.cursor.ins().band(shifted, mask);
            union = Some(union.map_or(kept, |earlier| self.cursor.ins().bor(earlier, kept)));
        }
        union.unwrap_or(inputs[0])
    }

    fn shifted_words(&mut self, inputs: &[Value], term: &Term) -> Value {
        let words = self.gather_words(inputs, term.words);
        if term.shift == 0 {
            return words;
        }
        let words = self.reinterpret(words, types::I32X4);
        let opcode = if term.shift > 0 { Opcode::Ishl } else { Opcode::Ushr };
        self.with_immediate(opcode, words, 8 * term.shift.unsigned_abs() as u64)
    }

    fn gather_words(&mut self, inputs: &[Value], words: Words) -> Value {
        let lanes: [usize; 4] = std::array::from_fn(|position| words[position].unwrap_or(position) % 4);
        if let Some(register) = only_register(&words) {
            // This is `pshufd`.
            return self.shuffle_words(inputs[register], inputs[register], lanes);
        }
        // `shufps` takes its low half from its first operand, and its high half from its second.
        let (low, low_lanes) = self.in_one_register(inputs, &words[..2], [lanes[0], lanes[1]]);
        let (high, high_lanes) = self.in_one_register(inputs, &words[2..], [lanes[2], lanes[3]]);
        self.shuffle_words(low, high, [low_lanes[0], low_lanes[1], 4 + high_lanes[0], 4 + high_lanes[1]])
    }

    /// A register that holds both words of `half`, and their lanes in it. `lanes` are those that they have now.
    fn in_one_register(&mut self, inputs: &[Value], half: &[Option<usize>], lanes: [usize; 2]) -> (Value, [usize; 2]) {
        if let Some(register) = only_register(half) {
            return (inputs[register], lanes);
        }
        let source = |word: Option<usize>| inputs[word.unwrap_or(0) / 4];
        let picks = [lanes[0], lanes[0], 4 + lanes[1], 4 + lanes[1]];
        (self.shuffle_words(source(half[0]), source(half[1]), picks), [0, 2])
    }

    fn shuffle_words(&mut self, left: Value, right: Value, words: [usize; 4]) -> Value {
        self.shuffle_bytes(left, right, std::array::from_fn(|byte| (4 * words[byte / 4] + byte % 4) as u8))
    }

    /// Cranelift's `shuffle`. The result may be of any vector type.
    fn shuffle_bytes(&mut self, left: Value, right: Value, bytes: [u8; 16]) -> Value {
        if bytes.into_iter().eq(0..16) {
            return left;
        }
        let [left, right] = [left, right].map(|side| self.reinterpret(side, types::I8X16));
        let mask = self.cursor.func.dfg.immediates.push(bytes.as_slice().into());
        self.cursor.ins().shuffle(left, right, mask)
    }
}
