//! Storage whose ids say which plan they belong to, so that an id of one plan names nothing in another.
//!
//! An id is a slotmap key, which lets it index a `SecondaryMap`. Where a slotmap keeps a version, it has the plan's stamp.
//! No slot is used twice, so the id of what has been removed names nothing either.

use std::hash::{BuildHasher, Hash};
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use rustc_hash::FxBuildHasher;
use slotmap::{Key, KeyData};

/// What all ids of one plan have in common. It is odd, as the version of a key is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stamp(u32);

impl Stamp {
    /// A hash, where a global counter would make ids depend on what other threads do.
    pub fn of(seed: impl Hash) -> Self {
        let hash = FxBuildHasher.hash_one(seed);
        Self((hash ^ (hash >> 32)) as u32 | 1)
    }
}

#[derive(Debug)]
pub(crate) struct Arena<K, T> {
    stamp: Stamp,
    slots: Vec<Option<T>>,
    len: usize,
    key: PhantomData<K>,
}

impl<K: Key, T> Arena<K, T> {
    pub fn new(stamp: Stamp, capacity: usize) -> Self {
        Self { stamp, slots: Vec::with_capacity(capacity), len: 0, key: PhantomData }
    }

    pub fn stamp(&self) -> Stamp {
        self.stamp
    }

    pub fn len(&self) -> usize {
        self.len
    }

    fn id_at(&self, slot: usize) -> K {
        KeyData::from_ffi(u64::from(self.stamp.0) << 32 | slot as u64).into()
    }

    /// `None` for an id of another plan.
    #[inline]
    fn slot_of(&self, id: K) -> Option<usize> {
        let bits = id.data().as_ffi();
        ((bits >> 32) as u32 == self.stamp.0).then_some(bits as u32 as usize)
    }

    pub fn insert(&mut self, item: T) -> K {
        self.slots.push(Some(item));
        self.len += 1;
        self.id_at(self.slots.len() - 1)
    }

    pub fn remove(&mut self, id: K) -> Option<T> {
        let slot = self.slot_of(id)?;
        let item = self.slots.get_mut(slot)?.take()?;
        self.len -= 1;
        Some(item)
    }

    #[inline]
    pub fn get(&self, id: K) -> Option<&T> {
        self.slots.get(self.slot_of(id)?)?.as_ref()
    }

    #[inline]
    pub fn get_mut(&mut self, id: K) -> Option<&mut T> {
        let slot = self.slot_of(id)?;
        self.slots.get_mut(slot)?.as_mut()
    }

    pub fn contains_key(&self, id: K) -> bool {
        self.get(id).is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = (K, &T)> {
        self.slots.iter().enumerate().filter_map(|(slot, item)| Some((self.id_at(slot), item.as_ref()?)))
    }

    pub fn keys(&self) -> impl Iterator<Item = K> {
        self.iter().map(|(id, _)| id)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.slots.iter().flatten()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.slots.iter_mut().flatten()
    }
}

#[cold]
#[track_caller]
fn reject(id: impl Key, is_own: bool) -> ! {
    if is_own || id.is_null() {
        panic!("{id:?} is not in the plan");
    }
    panic!("{id:?} belongs to another plan; `Plan::duplicate_with_ids` gives the ids of a clone");
}

impl<K: Key, T> Index<K> for Arena<K, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: K) -> &T {
        self.get(id).unwrap_or_else(|| reject(id, self.slot_of(id).is_some()))
    }
}

impl<K: Key, T> IndexMut<K> for Arena<K, T> {
    #[inline]
    fn index_mut(&mut self, id: K) -> &mut T {
        let is_own = self.slot_of(id).is_some();
        self.get_mut(id).unwrap_or_else(|| reject(id, is_own))
    }
}
