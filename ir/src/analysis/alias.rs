//! Whether two accesses can ever touch the same byte, in any iterations of a loop.

use std::sync::OnceLock;

use rustc_hash::FxHashSet;

use crate::{Access, AliasTag, Function, Inst, InstKind, Op, Scalar, Scope, ScopeList, Value, ValueDef};

/// How many pointers are visited on the way to an access's objects.
const MAX_VISITS: usize = 64;

/// Where a pointer's arithmetic starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Origin {
    /// A stack slot, a fresh allocation or a no-alias argument, and whether other pointers can be made from it.
    Local { escapes: bool },
    /// A global that is no alias of another.
    Global { is_constant: bool },
    /// A pointer that existed before the function ran.
    Outside,
    /// One that was loaded, returned by a call or made from an integer.
    Other,
}

/// What is known about the memory that one access may touch. It needs no function to be compared with another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    /// `None` if there are too many to follow.
    origins: Option<Vec<(Value, Origin)>>,
    tag: Option<AliasTag>,
    scopes: Vec<Scope>,
    excluded_scopes: Vec<Scope>,
}

/// The pointers of one function that may be copied unseen. They are found when they are first needed.
#[derive(Debug, Default)]
pub struct Escapes(OnceLock<FxHashSet<Value>>);

/// Alias analysis by objects, by the host's tags and by scopes.
#[derive(Clone, Copy, Debug)]
pub struct Aliasing<'f> {
    function: &'f Function,
    escaped: &'f OnceLock<FxHashSet<Value>>,
}

/// The operands that a pointer is made from without leaving their objects.
fn sources(def: &ValueDef) -> Option<&[Value]> {
    match def {
        ValueDef::GlobalOffset { base, .. } => Some(std::slice::from_ref(base)),
        ValueDef::Inst(Inst { kind: InstKind::Gep(_), operands, .. }) => Some(&operands[..1]),
        ValueDef::Inst(Inst { kind: InstKind::Op(Op::Select), operands, .. }) => Some(&operands[1..]),
        ValueDef::Inst(Inst { kind: InstKind::Phi, operands, .. }) => Some(operands),
        _ => None,
    }
}

impl<'f> Aliasing<'f> {
    /// Keeps what it learns about `function` in `escapes`.
    pub fn new(function: &'f Function, escapes: &'f Escapes) -> Self {
        Self { function, escaped: &escapes.0 }
    }

    /// The footprint of an access through `pointer`. Scopes in `renewed` start anew in each iteration, so they say
    /// nothing across iterations and are left out.
    pub fn footprint(&self, pointer: Value, access: &Access, renewed: &[ScopeList]) -> Footprint {
        let spell = |list: ScopeList| self.function.alias_oracle.as_ref().map_or(&[][..], |oracle| oracle.scopes(list));
        let all = |list: Option<ScopeList>| list.map_or(&[][..], spell).to_vec();
        // An access in a renewed scope stays in it: that only makes it harder to exclude.
        let mut excluded_scopes = all(access.excluded_scopes);
        excluded_scopes.retain(|scope| !renewed.iter().any(|&list| spell(list).contains(scope)));
        Footprint { origins: self.origins(pointer), tag: access.tag, scopes: all(access.scopes), excluded_scopes }
    }

    /// Whether a store and another access may touch the same byte.
    pub fn may_conflict(&self, a: &Footprint, b: &Footprint) -> bool {
        let tags = a.tag.zip(b.tag).zip(self.function.alias_oracle.as_ref());
        let tags_differ = tags.is_some_and(|((left, right), oracle)| !oracle.tags_may_alias(left, right));
        !tags_differ && !are_separate(a, b)
    }

    /// Whether a store may overwrite what an earlier access has read or written. Tags may not rule that out: in C and
    /// C++, a store gives allocated memory a new type, so an array may be converted in place.
    pub fn may_overwrite(&self, a: &Footprint, b: &Footprint) -> bool {
        match &self.function.alias_oracle {
            Some(oracle) if oracle.stores_change_tags() => !are_separate(a, b),
            _ => self.may_conflict(a, b),
        }
    }

    /// Whether two accesses may touch the same byte if nothing that the source promises is believed: no tag, no scope, and no `restrict` argument.
    pub fn may_share_object(&self, a: &Footprint, b: &Footprint) -> bool {
        !objects_differ(a, b, |(value, origin)| match self.function.def(value) {
            ValueDef::Argument(_) => (value, Origin::Outside),
            _ => (value, origin),
        })
    }

    /// Whether an access may touch a stack slot of the function that it is made from.
    pub fn may_be_in_frame(&self, footprint: &Footprint) -> bool {
        let is_slot =
            |value: Value| self.function.inst(value).is_some_and(|it| matches!(it.kind, InstKind::Alloca { .. }));
        footprint.origins.as_ref().is_none_or(|origins| origins.iter().any(|&(value, _)| is_slot(value)))
    }

    fn origins(&self, pointer: Value) -> Option<Vec<(Value, Origin)>> {
        let mut seen = vec![pointer];
        let mut origins = Vec::new();
        for index in 0..MAX_VISITS {
            let Some(&value) = seen.get(index) else { return Some(origins) };
            match sources(self.function.def(value)) {
                Some(sources) if sources.len() > MAX_VISITS => return None,
                Some(sources) => {
                    for source in sources {
                        if !seen.contains(source) {
                            seen.push(*source);
                        }
                    }
                }
                None => origins.push((value, self.origin(value))),
            }
        }
        None
    }

    fn origin(&self, value: Value) -> Origin {
        let local = || Origin::Local { escapes: self.escaped.get_or_init(|| self.find_escaped()).contains(&value) };
        match self.function.def(value) {
            ValueDef::Global(global) if global.is_distinct => Origin::Global { is_constant: global.is_constant },
            ValueDef::Inst(Inst { kind: InstKind::Alloca { .. }, .. }) => local(),
            _ if self.function.value_attrs(value).no_alias => local(),
            ValueDef::Inst(_) => Origin::Other,
            _ => Origin::Outside,
        }
    }

    /// The pointers that something may copy or turn into another pointer, unseen by [`sources`].
    fn find_escaped(&self) -> FxHashSet<Value> {
        let function = self.function;
        let mut pending: Vec<Value> = Vec::new();
        for (value, inst) in function.blocks().flat_map(|block| function.body(block)) {
            let operands = match inst.kind {
                InstKind::Load(_) | InstKind::Op(Op::ICmp(_)) => continue,
                InstKind::Opaque(ref opaque) if opaque.keeps_no_pointer => continue,
                InstKind::Store(_) => &inst.operands[1..],
                _ if sources(function.def(value)).is_some() => continue,
                _ => &inst.operands[..],
            };
            pending.extend(operands.iter().filter(|&&operand| function.ty(operand).element() == Scalar::Ptr));
        }
        let mut escaped: FxHashSet<Value> = FxHashSet::default();
        while let Some(value) = pending.pop() {
            if escaped.insert(value) {
                pending.extend(sources(function.def(value)).unwrap_or_default());
            }
        }
        escaped
    }
}

/// Whether objects or scopes tell two accesses apart.
fn are_separate(a: &Footprint, b: &Footprint) -> bool {
    objects_differ(a, b, |origin| origin) || excludes(a, b) || excludes(b, a)
}

fn objects_differ(a: &Footprint, b: &Footprint, view: impl Fn((Value, Origin)) -> (Value, Origin)) -> bool {
    a.origins.as_ref().zip(b.origins.as_ref()).is_some_and(|(left, right)| {
        let mut pairs = left.iter().flat_map(|&left| right.iter().map(move |&right| (left, right)));
        pairs.all(|(left, right)| are_apart(view(left), view(right)) || are_apart(view(right), view(left)))
    })
}

fn are_apart((left, left_origin): (Value, Origin), (right, right_origin): (Value, Origin)) -> bool {
    match (left_origin, right_origin) {
        // Whichever access is the store, it cannot be to a constant.
        (Origin::Global { is_constant: true }, _) => true,
        (Origin::Local { escapes }, Origin::Other) => !escapes,
        (Origin::Local { .. }, _) | (Origin::Global { .. }, Origin::Global { .. }) => left != right,
        _ => false,
    }
}

/// Whether, in some domain, `a` excludes every scope that `b` lies in.
fn excludes(a: &Footprint, b: &Footprint) -> bool {
    b.scopes.iter().any(|some| {
        b.scopes.iter().filter(|scope| scope.domain == some.domain).all(|scope| a.excluded_scopes.contains(scope))
    })
}
