//! What the plugin cannot see in a function, and is told in a variable of the environment.

use std::process::Command;

use regex_lite::Regex;

use crate::flags::Scope;

/// The shim reads this too.
const VARIABLE: &str = "VPLAN_FACTS";

#[derive(Clone, Copy, Default)]
pub struct Facts {
    /// Whether the source may have an `omp ordered simd` region; `None` if nobody has looked. A loop with one is not as free of
    /// order as it claims, and clang leaves no trace of that in the IR.
    pub has_ordered_region: Option<bool>,
    /// The N of the glibc 2.N whose vector functions may be called; `None` if nobody has looked.
    pub glibc: Option<u32>,
    /// Whether the user has turned all warnings off.
    pub is_quiet: bool,
}

impl Facts {
    /// From words among which the shim has passed them on.
    pub fn parse(words: &[&str]) -> Self {
        let order = |word: &&str| match *word {
            "ordered" => Some(true),
            "free" => Some(false),
            _ => None,
        };
        Self {
            has_ordered_region: words.iter().find_map(order),
            glibc: words.iter().find_map(|word| word.strip_prefix("glibc=")?.parse().ok()),
            is_quiet: words.contains(&"quiet"),
        }
    }

    /// Tells them to the plugin in a compiler.
    pub fn tell(self, compiler: &mut Command) {
        let order = self.has_ordered_region.map(|has_one| if has_one { "ordered" } else { "free" }.to_owned());
        let words = [order, self.glibc.map(|minor| format!("glibc={minor}")), self.is_quiet.then(|| "quiet".into())];
        compiler.env(VARIABLE, words.into_iter().flatten().collect::<Vec<String>>().join(" "));
    }

    /// What may be vectorized, by the shim's words on the pipeline and by these facts.
    pub fn scope(self, words: &[&str]) -> Scope {
        Scope {
            loops: words.contains(&"loops"),
            all_loops: words.contains(&"unasked"),
            straight_line: words.contains(&"straight"),
            promised_loops: self.has_ordered_region != Some(true),
            glibc: self.glibc,
        }
    }

    /// Whether the text of a source has an `omp ordered simd` region.
    pub fn shows_ordered_region(source: &[u8]) -> bool {
        let region = Regex::new(r"^ordered[\s,\\]+(threads[\s,\\]+)?simd\b").expect("the pattern is valid");
        let source = String::from_utf8_lossy(source);
        source.match_indices("ordered").any(|(start, _)| region.is_match(&source[start..]))
    }
}
