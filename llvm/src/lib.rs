//! Reads and writes LLVM's textual IR for the vplan vectorizer.
