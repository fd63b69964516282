//! Recognizes the calls of C's library, and of the compiler's own, whose meaning the IR can state.

use vplan_ir::{Effects, Intrinsic, Meaning, Scalar, Type};

use super::Reader;
use super::intrinsics::without_types;
use crate::attributes::Traits;

impl Reader<'_, '_> {
    /// Adds to the draft of a plain call what its callee's name says.
    pub(super) fn describe_library_call(&mut self, name: &str, traits: Traits, result: Type) {
        if traits.contains(Traits::STRICT_FLOAT) || self.draft.effects.contains(Effects::CONVERGENT) {
            return;
        }
        if let Some(intrinsic) = name.strip_prefix("llvm.") {
            let is_volatile =
                self.draft.operands.get(3).is_none_or(|&flag| self.function.constant_bits(flag) != Some(0));
            self.describe_math_call(name, result);
            self.draft.meaning = self.draft.meaning.or(match without_types(intrinsic) {
                "memcpy" | "memmove" if !is_volatile => Some(Meaning::Copy),
                "memset" if !is_volatile => Some(Meaning::Fill),
                name => rounding(name),
            });
            return;
        }
        if traits.contains(Traits::NO_BUILTIN) {
            return;
        }
        // Clang calls these for `*` and `/` of complex numbers, and says nothing of their effects. They have none, unless
        // the result is given through a pointer, as on Windows.
        if matches!(name, "__mulsc3" | "__muldc3" | "__divsc3" | "__divdc3")
            && self.draft.operands.len() == 4
            && result != Type::VOID
        {
            self.draft.effects = Effects::NEEDS_GUARD;
            let has_floats = self.draft.operands.iter().all(|&operand| self.function.ty(operand) == Scalar::F32.into());
            let is_quotient = name == "__divsc3" && has_floats && result == Type::vector(Scalar::F32, 2);
            self.draft.meaning = is_quotient.then_some(Meaning::ComplexQuotient);
            return;
        }
        if !traits.contains(Traits::NO_UNWIND) || !self.is_declaration(name) {
            return;
        }
        // LLVM gives these traits to most functions that it takes for the library's, but not to those that round to an integer.
        let is_known = traits.contains(Traits::NO_READS | Traits::WILL_RETURN);
        if is_known {
            self.describe_math_call(name, result);
        }
        self.draft.meaning = match name.strip_suffix('f').unwrap_or(name) {
            "sqrt" => is_known.then_some(Meaning::SquareRoot),
            name => rounding(name),
        };
    }

    fn is_declaration(&self, name: &str) -> bool {
        self.module.symbol(name).and_then(|symbol| symbol.function.as_ref()).is_some_and(|callee| !callee.is_defined)
    }
}

fn rounding(name: &str) -> Option<Meaning> {
    match name {
        "lrint" | "llrint" => Some(Meaning::RoundToInteger(Intrinsic::Rint)),
        "lround" | "llround" => Some(Meaning::RoundToInteger(Intrinsic::Round)),
        _ => None,
    }
}
