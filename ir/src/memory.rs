//! What a load or store knows about the memory that it touches.

use std::fmt;

/// A host's class of memory, such as a TBAA tag or an alias region. Only its [`AliasOracle`] knows what it means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AliasTag(pub u32);

/// A host's list of [`Scope`]s, which its [`AliasOracle`] spells out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ScopeList(pub u32);

/// A no-alias scope. Two accesses are apart if, in some domain, one lies in scopes and the other excludes them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Scope {
    /// Tells this scope from all others.
    pub id: u32,
    /// The group of scopes that it belongs to.
    pub domain: u32,
}

/// A host's own knowledge about aliasing.
pub trait AliasOracle: fmt::Debug + Send + Sync {
    /// Whether an access with one tag may touch a byte that an access with the other touches.
    fn tags_may_alias(&self, a: AliasTag, b: AliasTag) -> bool;

    /// Whether a store may still overwrite memory that was last accessed with a tag that it cannot alias. In C and C++
    /// it may, since it gives allocated memory a new type.
    fn stores_change_tags(&self) -> bool {
        false
    }

    /// The scopes in a list.
    fn scopes(&self, _list: ScopeList) -> &[Scope] {
        &[]
    }
}

/// The facts of one access to memory. Volatile and atomic accesses are opaque instructions instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Access {
    /// The address is a multiple of this power of two.
    pub align: u64,
    /// The class of the memory.
    pub tag: Option<AliasTag>,
    /// The scopes that the access lies in.
    pub scopes: Option<ScopeList>,
    /// The scopes that it stays out of.
    pub excluded_scopes: Option<ScopeList>,
    /// Whether a bad address makes it trap, which the program can observe, instead of being undefined behaviour.
    /// Whether an address is bad is the same throughout each aligned page of [`Self::PAGE_BYTES`].
    pub may_trap: bool,
    /// For a load: whether it may leave its object, as long as each page that it touches holds some of that object.
    /// The lanes outside are poison.
    pub is_speculative: bool,
    /// For a masked access at one address: whether the lanes that are on lie end to end there. Such a store compresses
    /// its vector, and such a load expands.
    pub is_packed: bool,
    /// Whether it is to bypass the cache.
    pub is_nontemporal: bool,
    /// For a store: whether the back end must keep it as it is, and hand no stored value past it.
    pub is_pinned: bool,
}

impl Access {
    /// The least unit in which memory can be protected.
    pub const PAGE_BYTES: u64 = 4096;

    /// An access of which only the alignment is known.
    pub const fn aligned(align: u64) -> Self {
        Self {
            align,
            tag: None,
            scopes: None,
            excluded_scopes: None,
            may_trap: false,
            is_speculative: false,
            is_packed: false,
            is_nontemporal: false,
            is_pinned: false,
        }
    }
}
