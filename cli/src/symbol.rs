//! The names of functions, as a linker has them and as people write them.

use cpp_demangle::{DemangleOptions, Symbol};

use crate::text::printable;

/// The name of a function as its source has it.
pub fn demangle(symbol: &str) -> String {
    printable(&demangle_with(symbol, &DemangleOptions::new()).unwrap_or_else(|| symbol.into()))
}

/// Whether `name` is the symbol, its [demangled](demangle) form, or the end of that form's path, such as `b::f` or `f`.
pub fn is_named(symbol: &str, name: &str) -> bool {
    let ends_in_name =
        |path: String| path.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with("::"));
    let forms = [DemangleOptions::new(), DemangleOptions::new().no_params().no_return_type()];
    symbol == name || forms.iter().filter_map(|options| demangle_with(symbol, options)).any(ends_in_name)
}

fn demangle_with(symbol: &str, options: &DemangleOptions) -> Option<String> {
    let rust = rustc_demangle::try_demangle(symbol).ok().map(|name| format!("{name:#}"));
    // The C++ demangler would read a short name such as `f` as a type.
    rust.or_else(|| Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"))?.demangle_with_options(options).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_goes_by_its_symbol_or_by_the_end_of_its_path() {
        for name in ["_ZN1k5twiceEPii", "k::twice(int*, int)", "k::twice", "twice"] {
            assert!(is_named("_ZN1k5twiceEPii", name), "{name}");
        }
        for name in ["ice", "k", "j::twice", "twice(int)", ""] {
            assert!(!is_named("_ZN1k5twiceEPii", name), "{name}");
        }
        assert!(is_named("_ZN4main3add17h0123456789abcdefE", "add"));
        assert!(!is_named("f", "float"));
    }
}
