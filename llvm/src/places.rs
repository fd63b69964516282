//! Places in the source, and which part of an inlined one is the user's.

mod loops;

use std::fmt;
use std::path::Path;

use vplan_ir::Location;

pub use self::loops::loop_places;
use crate::{Module, SourceLocation};

/// Stops a chain of inlined calls that ill-formed metadata has made circular.
const MAX_INLINE_DEPTH: usize = 256;

/// Parts of the paths of headers and crates that come with a compiler or a system.
const SYSTEM_PATHS: [&str; 6] =
    ["/usr/include/", "/include/c++/", "/lib/clang/", "/rustc/", "/rust/deps/", "/lib/rustlib/src/"];
/// Parts of the paths at which cargo keeps the crates that a project depends on.
const DEPENDENCY_PATHS: [&str; 3] = ["/registry/src/", "/git/checkouts/", "/vendor/"];

/// Knows where the locations of a function lie.
pub trait Places {
    fn source_location(&self, location: Location) -> Option<SourceLocation>;

    /// The call that the code at a location was inlined into.
    fn inlined_at(&self, _location: Location) -> Option<Location> {
        None
    }

    /// The crate of a location in Rust.
    fn crate_of(&self, _location: Location) -> Option<String> {
        None
    }
}

impl Places for Module<'_> {
    fn source_location(&self, location: Location) -> Option<SourceLocation> {
        Module::source_location(self, location)
    }

    fn inlined_at(&self, location: Location) -> Option<Location> {
        Module::inlined_at(self, location)
    }

    fn crate_of(&self, location: Location) -> Option<String> {
        self.root_namespace(location)
    }
}

/// Who wrote a file, from the nearest to the user on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Author {
    User,
    Dependency,
    System,
}

impl Author {
    pub fn of(location: &SourceLocation) -> Self {
        let path = Path::new(&location.directory).join(&location.file);
        let is_in = |parts: &[&str]| parts.iter().any(|part| path.to_string_lossy().contains(part));
        if is_in(&SYSTEM_PATHS) {
            Self::System
        } else if is_rust(location) && is_in(&DEPENDENCY_PATHS) {
            Self::Dependency
        } else {
            Self::User
        }
    }
}

fn is_rust(location: &SourceLocation) -> bool {
    location.file.ends_with(".rs")
}

/// A location, and then each call that it was inlined through.
fn frames(module: &dyn Places, location: Location) -> impl Iterator<Item = Location> {
    std::iter::successors(Some(location), |&location| module.inlined_at(location)).take(MAX_INLINE_DEPTH)
}

/// A place in the source.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Place {
    /// Where the code was written.
    pub written: SourceLocation,
    /// Where it is shown: the innermost part that is nearest to the user. In Rust and C++ a loop is often inside a
    /// library's iterator.
    pub shown: SourceLocation,
    /// In Rust, the crate of that.
    pub crate_name: Option<String>,
    /// The calls that it was inlined through, from the inside out. They tell its copies apart.
    calls: Vec<SourceLocation>,
}

impl Place {
    /// Looks up a location of one of the module's functions.
    pub fn new(module: &dyn Places, location: Option<Location>) -> Option<Self> {
        let known = frames(module, location?).filter_map(|frame| Some((frame, module.source_location(frame)?)));
        let known: Vec<_> = known.filter(|(_, place)| place.line > 0).collect();
        let (frame, shown) = known.iter().min_by_key(|(_, place)| Author::of(place))?.clone();
        let crate_name = if is_rust(&shown) { module.crate_of(frame) } else { None };
        let mut places = known.into_iter().map(|(_, place)| place);
        Some(Self { written: places.next()?, shown, crate_name, calls: places.collect() })
    }

    pub fn author(&self) -> Author {
        Author::of(&self.shown)
    }

    /// Whether it is shown at a closure that it runs, since nothing around it is as near to the user.
    pub fn is_at_closure(&self) -> bool {
        self.shown != self.written && !self.calls.contains(&self.shown)
    }

    /// Whether the two are shown in one file, and in one inlined call or in none.
    pub fn is_beside(&self, other: &Self) -> bool {
        self.shown.file == other.shown.file && self.outer_calls() == other.outer_calls()
    }

    /// The calls that the part which is shown was inlined through.
    fn outer_calls(&self) -> &[SourceLocation] {
        let inner = self.calls.iter().position(|call| *call == self.shown).map_or(0, |position| position + 1);
        &self.calls[inner..]
    }

    /// What a remark for programs gives. For C and C++ that is where clang's own remark would be.
    pub fn reported(&self) -> &SourceLocation {
        if is_rust(&self.shown) { &self.shown } else { &self.written }
    }

    /// For Rust, where the code was written, if it is shown elsewhere.
    pub fn written_elsewhere(&self) -> Option<String> {
        (is_rust(&self.shown) && self.shown != self.written).then(|| spelled(&self.written))
    }
}

/// As a remark in JSON has it.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&spelled(self.reported()))
    }
}

pub fn spelled(location: &SourceLocation) -> String {
    format!("{}:{}:{}", location.file, location.line, location.column)
}
