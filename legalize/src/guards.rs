//! Keeps new code from forms that LLVM compiles wrongly, very badly or not at all. Each file names its fault.

mod comparisons;
mod constants;
mod fence;
mod forwarding;
mod halves;
mod masked;
mod registers;
mod shifts;
mod shuffles;

use vplan_ir::target::Processor;

pub(crate) use fence::{fenced, remade_mask};
pub(crate) use halves::mask_halves_as_integers;
pub use shifts::guard_shifts;

use crate::rewrite::Editor;

pub(crate) fn guard(editor: &mut Editor<'_>, processor: &Processor) {
    // This comes first, since the other guards add comparisons that need none.
    comparisons::guard(editor, processor);
    halves::guard(editor, processor);
    masked::guard(editor, processor);
    constants::guard(editor, processor);
    shuffles::guard(editor, processor);
    forwarding::guard(editor);
    registers::guard(editor, processor);
}
