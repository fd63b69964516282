//! The vplan command: a vectorizer in the place of LLVM's.

fn main() {}
