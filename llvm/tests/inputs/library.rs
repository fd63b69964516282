//! Collections, unwinding, atomics and wide integers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

pub fn tally(text: &str, totals: &Arc<Mutex<Vec<u128>>>) -> String {
    let mut counts = HashMap::<String, u128>::new();
    for word in text.split_whitespace() {
        *counts.entry(word.to_owned()).or_default() += 1;
    }
    totals.clone().lock().unwrap().extend(counts.values().map(|count| count * count / 3));
    format!("größe: {}", counts.len())
}

pub fn scale(out: &mut [u8], input: &[f32]) {
    for (out, input) in out.iter_mut().zip(input) {
        *out = out.saturating_add((input * 255.0) as u8);
    }
}
