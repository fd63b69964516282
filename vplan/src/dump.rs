//! Plans as text.

mod text;

pub use text::Printer;
