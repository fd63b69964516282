//! The three ways that a recipe's field holds values: exactly one, at most one, or any number.

use crate::{ValueId, Values};

pub(crate) trait Slots: Clone {
    fn slots(&self) -> &[ValueId];

    fn slots_mut(&mut self) -> &mut [ValueId];

    fn copied(&self) -> Self {
        self.clone()
    }

    fn mapped(&self, map: &mut dyn FnMut(ValueId) -> ValueId) -> Self {
        let mut copy = self.copied();
        copy.slots_mut().iter_mut().for_each(|slot| *slot = map(*slot));
        copy
    }
}

impl Slots for ValueId {
    #[inline]
    fn slots(&self) -> &[ValueId] {
        std::slice::from_ref(self)
    }

    #[inline]
    fn slots_mut(&mut self) -> &mut [ValueId] {
        std::slice::from_mut(self)
    }
}

impl Slots for Option<ValueId> {
    #[inline]
    fn slots(&self) -> &[ValueId] {
        self.as_slice()
    }

    #[inline]
    fn slots_mut(&mut self) -> &mut [ValueId] {
        self.as_mut_slice()
    }
}

impl Slots for Values {
    #[inline]
    fn slots(&self) -> &[ValueId] {
        self
    }

    #[inline]
    fn slots_mut(&mut self) -> &mut [ValueId] {
        self
    }

    /// Cloning would go through an iterator.
    fn copied(&self) -> Self {
        Self::from_slice(self)
    }
}
