//! Widens loads and stores. They touch exactly the bytes that their members do, so their lanes may be any number.

use itertools::Itertools;
use vplan_ir::{Access, Inst, InstKind, Type, Value};

use super::Tree;
use crate::PackReason;
use crate::straight::memory::access_of;
use crate::straight::schedule::Meeting;

impl Tree<'_, '_> {
    /// Loads a vector in time for these requests.
    pub(super) fn widen_loads(&mut self, sorted: &[Value], users: &[Value]) -> Result<(), PackReason> {
        let next = self.schedule(Meeting { members: sorted, members_stay: true, below: users, above: &[] })?;
        let access = self.shared_access(sorted);
        let ty = self.exact_type(sorted);
        let load = Inst::new(InstKind::Load(access), &self.slp.editor.inst(sorted[0]).operands);
        let vector = self.cursor(next, sorted[0]).push(load, ty);
        self.slp.memory.add(vector, ty, sorted[0]);
        self.members.insert(vector, sorted.to_vec());
        let mut lane = 0;
        for &member in sorted {
            self.slp.loaded.add(&self.slp.editor, member, vector, lane);
            lane += self.slp.editor.ty(member).lanes();
        }
        Ok(())
    }

    pub(super) fn widen_stores(&mut self, stores: &[Value]) -> Result<(), PackReason> {
        let next = self.schedule(Meeting { members: stores, ..Meeting::default() })?;
        let stored = stores.iter().map(|&store| self.slp.editor.inst(store).operands[1]).collect_vec();
        let ty = self.exact_type(&stored);
        let request = self.request(&stored, next);
        let operands =
            [self.slp.editor.inst(stores[0]).operands[0], self.cursor(next, stores[0]).extract(request, 0, ty)];
        let store = Inst::new(InstKind::Store(self.shared_access(stores)), &operands);
        let store = self.cursor(next, stores[0]).push(store, Type::VOID);
        self.slp.memory.add(store, ty, stores[0]);
        stores.iter().for_each(|&store| self.slp.editor.erase(store));
        Ok(())
    }

    /// What holds for all of these loads or stores, of which the first has the lowest address.
    fn shared_access(&self, accesses: &[Value]) -> Access {
        let accesses = accesses.iter().filter_map(|&access| access_of(self.slp.editor.inst(access)));
        let merged = accesses.reduce(|mut all, other| {
            all.tag = all.tag.filter(|_| all.tag == other.tag);
            all.scopes = all.scopes.filter(|_| all.scopes == other.scopes);
            all.excluded_scopes = all.excluded_scopes.filter(|_| all.excluded_scopes == other.excluded_scopes);
            all
        });
        merged.expect("a bundle has members")
    }
}
