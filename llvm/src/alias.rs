//! What `!tbaa`, `!alias.scope` and `!noalias` mean. Tags and lists are the numbers of their nodes.
//!
//! A TBAA tag names the type of an object, an offset in it, and the type that is accessed there. Two accesses may
//! alias if one of them may lie within the object of the other. Whatever is ill-formed may alias anything.

use std::cell::Cell;

use smallvec::SmallVec;
use vplan_ir::{AliasOracle, AliasTag, Scope, ScopeList};

use crate::metadata::{Item, Tuples};

/// The most types that one query looks at, which ends it on metadata with cycles.
const MAX_STEPS: u32 = 1000;

impl AliasOracle for Tuples {
    fn tags_may_alias(&self, a: AliasTag, b: AliasTag) -> bool {
        a == b || Query { tuples: self, steps: Cell::new(MAX_STEPS) }.may_alias(a, b).unwrap_or(true)
    }

    fn stores_change_tags(&self) -> bool {
        true
    }

    fn scopes(&self, list: ScopeList) -> &[Scope] {
        let Some(list) = self.get(Item::Node(list.0)) else { return &[] };
        let scope = |&item: &Item| Some(Scope { id: item.node()?, domain: self.items(item).get(1)?.node()? });
        list.scopes.get_or_init(|| list.items.iter().map(scope).collect::<Option<_>>().unwrap_or_default())
    }
}

#[derive(Clone, Copy)]
struct Tag {
    object: Item,
    access: Item,
    offset: u64,
    /// Whether types are `parent, size, name, (type, offset, size)...` and not `name, (type, offset)...`, where the
    /// first field of a scalar is its parent.
    is_sized: bool,
}

/// Each method gives nothing when it cannot tell.
struct Query<'a> {
    tuples: &'a Tuples,
    steps: Cell<u32>,
}

impl Query<'_> {
    fn may_alias(&self, a: AliasTag, b: AliasTag) -> Option<bool> {
        let a = self.tag(a)?;
        let b = self.tag(b)?;
        if a.is_sized != b.is_sized {
            return None;
        }
        let common = self.common_ancestor(a, b)?;
        Some(self.encloses(a, b, common)? || self.encloses(b, a, common)?)
    }

    fn items(&self, node: Item) -> Option<&[Item]> {
        self.steps.set(self.steps.get().checked_sub(1)?);
        Some(&self.tuples.get(node)?.items)
    }

    fn tag(&self, tag: AliasTag) -> Option<Tag> {
        let &[object, access, Item::Int(offset), ..] = self.items(Item::Node(tag.0))? else { return None };
        self.items(object)?;
        let is_sized = matches!(self.items(access)?, [Item::Node(_) | Item::Inline(_), _, _, ..]);
        Some(Tag { object, access, offset, is_sized })
    }

    /// LLVM merges nodes with equal contents, whatever their numbers.
    fn same(&self, a: Item, b: Item) -> Option<bool> {
        let (Some(left), Some(right), false) = (self.tuples.get(a), self.tuples.get(b), a == b) else {
            return Some(a == b);
        };
        if left.is_distinct || right.is_distinct || left.items.len() != right.items.len() {
            return Some(false);
        }
        for (&a, &b) in self.items(a)?.iter().zip(&right.items) {
            if !self.same(a, b)? {
                return Some(false);
            }
        }
        Some(true)
    }

    fn ancestors(&self, tag: Tag) -> Option<SmallVec<[Item; 8]>> {
        let mut path = SmallVec::new();
        let mut ty = tag.access;
        loop {
            path.push(ty);
            ty = match (self.items(ty)?, tag.is_sized) {
                (&[parent, _, _, ..], true) | (&[_, parent, ..], false) => parent,
                _ => return Some(path),
            };
        }
    }

    /// Types with different roots come from different languages, and say nothing about each other.
    fn common_ancestor(&self, a: Tag, b: Tag) -> Option<Item> {
        let mut common = None;
        for (a, b) in self.ancestors(a)?.into_iter().rev().zip(self.ancestors(b)?.into_iter().rev()) {
            if !self.same(a, b)? {
                break;
            }
            common = Some(a);
        }
        common
    }

    fn fields(&self, ty: Item, is_sized: bool) -> Option<SmallVec<[(Item, u64); 8]>> {
        let (skipped, width) = if is_sized { (3, 3) } else { (1, 2) };
        let fields = self.items(ty)?.get(skipped..).unwrap_or_default().chunks(width);
        fields.map(|field| Some((field[0], field.get(1).map_or(Some(0), |offset| offset.int())?))).collect()
    }

    /// Whether `inner` may touch what `outer` accesses, by way of an object on the path of `outer`.
    fn encloses(&self, outer: Tag, inner: Tag, common: Item) -> Option<bool> {
        if self.same(outer.object, outer.access)? && self.same(outer.access, common)? {
            return Some(true);
        }
        let mut ty = outer.object;
        let mut offset = outer.offset;
        loop {
            let is_accessed = self.same(ty, outer.access)?;
            if self.same(ty, inner.object)? {
                return Some(offset == inner.offset || is_accessed || self.same(inner.object, inner.access)?);
            }
            if outer.is_sized && is_accessed {
                return self.contains(ty, inner.object);
            }
            let fields = self.fields(ty, outer.is_sized)?;
            if fields.is_empty() && !outer.is_sized {
                return Some(false);
            }
            let &(field, start) = fields.iter().rfind(|&&(_, start)| start <= offset)?;
            (ty, offset) = (field, offset - start);
        }
    }

    fn contains(&self, aggregate: Item, part: Item) -> Option<bool> {
        for (field, _) in self.fields(aggregate, true)? {
            if self.same(field, part)? || self.contains(field, part)? {
                return Some(true);
            }
        }
        Some(false)
    }
}
