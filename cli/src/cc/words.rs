//! What a compiler's command line shows at a glance. The compiler gets it as it is.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Files of arguments may name each other in a circle.
const MAX_NESTING: u32 = 8;

/// The arguments, with those of each `@file` in its place.
pub struct Words(Vec<OsString>);

impl Words {
    pub fn new(arguments: &[OsString]) -> Self {
        Self(arguments.iter().flat_map(|argument| expanded(argument.clone(), MAX_NESTING)).collect())
    }

    pub fn all(&self) -> &[OsString] {
        &self.0
    }

    /// Those that are text.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().filter_map(|word| word.to_str())
    }

    pub fn has(&self, flag: &str) -> bool {
        self.0.iter().any(|word| word == flag)
    }

    pub fn has_start(&self, start: &str) -> bool {
        self.value_after(start).is_some()
    }

    /// The rest of the last word that has this start.
    pub fn value_after(&self, start: &str) -> Option<&str> {
        self.iter().rev().find_map(|word| word.strip_prefix(start))
    }

    /// Whether LLVM's optimizer may run, in the compiler or in the linker.
    pub fn may_optimize(&self) -> bool {
        let is_job = self.iter().next().is_some_and(|first| first.starts_with("-cc1") || first == "-fc1");
        let makes_no_code = ["-E", "-M", "-MM", "-fsyntax-only"].iter().any(|flag| self.has(flag));
        let is_level = |word: &str| word.starts_with("-O") && word != "-O0" || word.starts_with("--optimize");
        let may_link_bitcode = self.links() && (self.wants_lto() || self.linker().is_some_and(|it| it.contains("lld")));
        !is_job && !makes_no_code && (may_link_bitcode || self.hides_flags() || self.iter().any(is_level))
    }

    /// Whether the compiler reads flags that are not shown here.
    pub fn hides_flags(&self) -> bool {
        self.has_start("@") || self.has_start("--config")
    }

    /// With no file at all, as in `cc -v`, nothing is linked.
    pub fn links(&self) -> bool {
        let is_file = |word: &OsString| word == "-" || Path::new(word).is_file();
        !self.has("-c") && !self.has("-S") && self.0.iter().any(is_file)
    }

    pub fn is_for_wasm(&self) -> bool {
        let apart = self.iter().skip_while(|&word| word != "-target").nth(1);
        self.value_after("--target=").or(apart).is_some_and(|triple| triple.starts_with("wasm"))
    }

    /// Whether the link may get bitcode. A linker may optimize such objects even if no flag says so.
    pub fn wants_lto(&self) -> bool {
        match self.iter().rfind(|word| word.starts_with("-flto") || *word == "-fno-lto") {
            Some(last) if last != "-fno-lto" => true,
            _ => self.0.iter().map(Path::new).any(is_bitcode_object),
        }
    }

    /// The name of the linker that the user has chosen.
    pub fn linker(&self) -> Option<&str> {
        let chosen = self.value_after("--ld-path=").or(self.value_after("-fuse-ld="))?;
        chosen.rsplit('/').next()
    }

    /// Whether it links, and compiles no source on the way.
    pub fn names_only_objects(&self) -> bool {
        let is_source = |extension: &str| extension.starts_with(['f', 'F']) || ["ll", "bc", "cuf"].contains(&extension);
        let mut extensions = self.iter().filter_map(|word| Path::new(word).extension()?.to_str());
        self.links() && !self.has_start("-x") && !extensions.any(is_source)
    }

    /// Each option after `-mllvm` that is meant for one of LLVM's vectorizers.
    pub fn vectorizer_options(&self) -> impl Iterator<Item = &str> {
        let is_for_vectorizer = |option: &&str| {
            ["vector", "slp", "interleave", "tail-folding", "predicate-over"].iter().any(|word| option.contains(word))
                && !["vector-combine", "vector-library"].iter().any(|word| option.contains(word))
        };
        self.0
            .windows(2)
            .filter(|pair| pair[0] == "-mllvm")
            .filter_map(|pair| pair[1].to_str())
            .filter(is_for_vectorizer)
    }
}

fn is_bitcode_object(path: &Path) -> bool {
    let mut magic = [0; 4];
    let is_object = path.extension().is_some_and(|it| it == "o") && path.is_file();
    is_object && File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && &magic == b"BC\xC0\xDE"
}

/// A pipe cannot be read twice, so only a plain file is looked into.
fn expanded(word: OsString, depth: u32) -> Vec<OsString> {
    let path = word.to_str().and_then(|word| word.strip_prefix('@')).filter(|it| depth > 0 && Path::new(it).is_file());
    let text = path.and_then(|path| std::fs::read_to_string(path).ok());
    match text.and_then(|text| shlex::split(&text.trim_start_matches('\u{feff}').replace('\r', ""))) {
        Some(words) => words.into_iter().flat_map(|word| expanded(word.into(), depth - 1)).collect(),
        None => vec![word],
    }
}
