//! Keeps the strings that C is given pointers to.

use std::ffi::c_char;

/// Strings that end in a zero byte. Each stays at its address until all are dropped.
#[derive(Default)]
pub(crate) struct Strings(Vec<String>);

impl Strings {
    /// Keeps a copy. A zero byte within it, which a name in LLVM's text may have, becomes U+FFFD.
    pub fn keep(&mut self, text: &str) -> *const c_char {
        let copy = text.replace('\0', "\u{fffd}") + "\0";
        let start = copy.as_ptr().cast();
        self.0.push(copy);
        start
    }
}
