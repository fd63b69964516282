//! The price of each way to do an access, which transforms choose by.

use rustc_hash::FxHashSet;
use vplan_ir::target::{Cycles, Feature, Price, Unit, Work};
use vplan_ir::{BinaryOp, CastOp, Scalar, Type};
use vplan_legalize::price;
use vplan_recipes::{Address, Group, Memory, Pattern, Recipe, ValueId, Width};

use super::Pricer;
use super::frequencies::is_by_counters;
use crate::{Plan, RecipeId};

/// The tables have no rows for longer records.
const MAX_LISTED_FACTOR: u32 = 8;

/// The most fields that NEON loads as a record.
const MAX_NEON_FACTOR: u32 = 4;

impl Pricer<'_> {
    /// A widened load or store, as the target's own instruction.
    pub fn widened_access(&self, id: RecipeId) -> Price {
        match self.plan[id] {
            Recipe::WidenLoad { pattern, .. } | Recipe::WidenStore { pattern, .. } => self.access_as(id, pattern),
            _ => Price::IMPOSSIBLE,
        }
    }

    /// The same, if its addresses were taken to lie in this way.
    pub fn access_as(&self, id: RecipeId, pattern: Pattern) -> Price {
        let recipe = &self.plan[id];
        let Width { vf, uf } = self.width(id);
        let Some(memory) = recipe.memory() else { return Price::IMPOSSIBLE };
        let mask = recipe.mask();
        let price = |work: Work| self.target.price(work, memory.element, vf);
        let [plain, masked, scattered] = match recipe.writes() {
            true => [Work::Store, Work::MaskedStore, Work::Scatter],
            false => [Work::Load, Work::MaskedLoad, Work::Gather],
        };
        let access = match (pattern, mask) {
            (Pattern::Scattered, _) | (_, Some(_)) if memory.access.is_speculative || !self.is_aligned(memory) => {
                Price::IMPOSSIBLE
            }
            (Pattern::Scattered, _) => self.strided(memory, recipe.writes(), vf).unwrap_or_else(|| price(scattered)),
            (Pattern::Shared(lanes), _) => self.shared(memory, vf, lanes),
            (Pattern::Paged, Some(mask)) => return self.paged(memory, mask, vf) * uf,
            (Pattern::Packed, _) if self.is_scalable() => self.scalable_packed(recipe.writes(), memory.element, vf),
            (Pattern::Packed, _) => self.packed(recipe.writes(), memory.element, vf),
            (_, Some(mask)) if !self.is_length(mask) => price(masked),
            _ => price(plain),
        };
        // That is the most: lowering leaves out those that cancel.
        let reversals = if pattern == Pattern::Reverse { 1 + u32::from(mask.is_some()) } else { 0 };
        (access
            + price(Work::Reverse) * reversals
            + mask.map_or(Price::FREE, |mask| self.fit_mask(mask, memory.element, vf)))
            * uf
    }

    /// Whether its elements are as aligned as the target needs them.
    pub fn is_aligned(&self, memory: &Memory) -> bool {
        memory.access.align >= memory.element.bytes() || !self.target.needs_aligned_elements()
    }

    /// One vector of a load in which so many `lanes` share each element.
    fn shared(&self, memory: &Memory, vf: u32, lanes: u32) -> Price {
        let element = memory.element;
        let elements = vf.div_ceil(lanes);
        let is_dense = matches!(&memory.address, Address::Shared(shared) if shared.stride == element.bytes());
        let loads = match is_dense {
            true => self.target.price(Work::Load, element, elements),
            false => {
                self.target.price(Work::Load, element, 1) * elements
                    + self.target.price_of_loaded_pack(element, elements)
            }
        };
        loads + self.target.price(if elements == 1 { Work::Broadcast } else { Work::Reverse }, element, vf)
    }

    /// One vector of a masked load that is read whole. Its branch on the pages nearly always goes one way, and so does that on
    /// any lane's being on, if there are many.
    pub fn paged(&self, memory: &Memory, mask: ValueId, vf: u32) -> Price {
        // Those branches take longer than this can tell, and never beat a mask that the target has.
        let can_mask = self.target.price(Work::MaskedLoad, memory.element, vf) != Price::IMPOSSIBLE;
        if can_mask
            || !memory.may_read_page
            || vf == 1
            || self.plan.is_uniform(mask)
            || has_counted_part(self.plan, mask)
        {
            return Price::IMPOSSIBLE;
        }
        let branch = self.target.price(Work::Branch, Scalar::BOOL, 1);
        let on_any_lane = if vf < 16 { self.branch_on_data() } else { branch };
        let tests = self.target.price(Work::TestMask, self.held_as(mask), vf) + self.scalar(BinaryOp::And) * 3;
        self.target.price(Work::Load, memory.element, vf) + tests + on_any_lane + branch
    }

    /// One vector of a packed access: in each register, lanes of at least 32 bits change places.
    fn packed(&self, is_store: bool, element: Scalar, vf: u32) -> Price {
        let target = self.target;
        let carrier = Scalar::Int(element.bits().max(32) as u8);
        let lanes = (target.vector_bits / carrier.bits()).clamp(1, vf);
        let least_bits = if target.has_mask_registers { 128 } else { 256 };
        if !target.packs_lanes || element == Scalar::Ptr || lanes * carrier.bits() < least_bits {
            return Price::IMPOSSIBLE;
        }
        let register = Type::vector(element, lanes);
        let access =
            if is_store { price::packed_store(target, register) } else { price::packed_load(target, register) };
        // The address moves on by the lanes that are on.
        (access + self.scalar(BinaryOp::Add) * 2) * (vf / lanes)
    }

    /// The same access done for each lane, with the moves between vectors and scalars that it would take.
    pub fn access_by_lanes(&self, id: RecipeId) -> Price {
        let recipe = &self.plan[id];
        let width = self.width(id);
        let Some(memory) = recipe.memory().filter(|memory| !memory.is_vector_aligned && !self.is_scalable()) else {
            return Price::IMPOSSIBLE;
        };
        let access = if recipe.writes() { Work::Store } else { Work::Load };
        let moves = match (access, recipe.mask()) {
            (Work::Store, _) => self.target.price(Work::Unpack, memory.element, width.vf),
            (_, Some(_)) => self.target.price(Work::Pack, memory.element, width.vf),
            (_, None) => self.target.price_of_loaded_pack(memory.element, width.vf),
        };
        let addresses = if memory.affine().is_some() {
            Price::FREE
        } else {
            self.target.price(Work::Unpack, Scalar::I32, width.vf)
        };
        let each =
            self.lane_access(access, memory, width.vf) + recipe.mask().map_or(Price::FREE, |_| self.branch_on_data());
        each * width.lanes() + (moves + addresses) * width.uf
    }

    /// The load or store of one lane, in a loop of `vf` lanes.
    pub(super) fn lane_access(&self, work: Work, memory: &Memory, vf: u32) -> Price {
        let access = self.target.price(work, memory.element, 1);
        if vf == 1 || memory.affine().is_none() {
            return access;
        }
        let stride = memory.stride();
        // No mode of addressing has a multiple of a stride that is known only at run time.
        let price = if stride.is_none() { access + self.scalar(BinaryOp::Add) } else { access };
        // A core writes to one line in a cycle.
        let leaves_line = stride.is_none_or(|bytes| bytes.unsigned_abs() >= self.target.caches.line_bytes);
        if work == Work::Store && leaves_line {
            return price.with(Unit::Store, price.busy(Unit::Store).max(Cycles::whole(1)));
        }
        price
    }

    pub fn cheapest_access(&self, id: RecipeId) -> Price {
        std::cmp::min_by_key(self.widened_access(id), self.access_by_lanes(id), Price::weight)
    }

    /// A back end without registers for masks shuffles their lanes as bytes. It then extends those, and shifts their bit up.
    fn widen_mask_bytes(&self, element: Scalar, vf: u32) -> Price {
        let lane = Scalar::Int(element.bits().max(8) as u8);
        let extension = self.target.price(Work::Convert(CastOp::ZExt.into(), lane), Scalar::I8, vf);
        let shift = self.target.price(Work::ByConstant(BinaryOp::Shl), lane, vf);
        (extension + shift) * (!self.target.has_mask_registers).into()
    }

    /// The price of a group for which legalization has shuffles of its own.
    fn selected(&self, group: &Group, is_store: bool, is_masked: bool, vf: u32) -> Option<Price> {
        let ty = Type::vector(group.element(), vf);
        match is_store {
            _ if group.is_reverse => None,
            true if group.has_gaps() => None,
            true => price::zipped_store(self.target, ty, group.factor),
            false => {
                let wanted: Vec<u32> = group.members.iter().map(|&(field, _)| field).collect();
                let shift = if is_masked { 0 } else { group.trailing_gap() };
                price::transposed_load(self.target, ty, group.factor, &wanted, shift)
            }
        }
    }

    /// The shuffles of records that lie end to end, with an access and a move for each record in the place of their accesses.
    fn scattered_group(&self, group: &Group, is_store: bool, vf: u32) -> Price {
        let mut dense = group.clone();
        dense.is_scattered = false;
        let shuffles =
            self.fixed_group(&dense, is_store, None, vf).with(Unit::Load, Cycles::ZERO).with(Unit::Store, Cycles::ZERO);
        let bits = group.factor * group.element().bits();
        let word = Scalar::Int(bits.min(64) as u8);
        let moves = match is_store {
            // Half of a register goes to or from memory with one more step at most.
            _ if bits > 64 => {
                self.target.price(Work::Op(BinaryOp::Or.into()), word, 2)
                    * (vf - vf * bits / self.target.vector_bits.max(bits))
            }
            true => self.target.price(Work::Unpack, word, vf),
            false => self.target.price_of_loaded_pack(word, vf),
        };
        let access = self.lane_access(if is_store { Work::Store } else { Work::Load }, &group.members[0].1, vf);
        shuffles + moves + access * vf
    }

    /// All vectors of each member of a group.
    pub fn group(&self, group: &Group, is_store: bool, mask: Option<ValueId>, width: Width) -> Price {
        // A scattered record is accessed as one element.
        let element_bytes = group.element().bytes() * if group.is_scattered { group.factor.into() } else { 1 };
        let each = if self.target.needs_aligned_elements() && group.access().align < element_bytes {
            Price::IMPOSSIBLE
        } else if self.is_scalable() {
            self.scalable_group(group, is_store, mask, width)
        } else if group.is_scattered {
            self.scattered_group(group, is_store, width.vf)
        } else {
            self.fixed_group(group, is_store, mask, width.vf)
        };
        each * width.uf
    }

    /// A plain `load` for each field of a record, and then rounds of unzips for each that is wanted.
    pub(super) fn unzipped(&self, group: &Group, load: Work, vf: u32) -> Price {
        let price = |work: Work| self.target.price(work, group.element(), vf);
        let unzips = (group.factor - 1) * group.members.len() as u32;
        price(load) * group.factor + price(Work::Op(BinaryOp::Or.into())) * unzips
    }

    /// One vector of each member, of records that lie end to end.
    fn fixed_group(&self, group: &Group, is_store: bool, mask: Option<ValueId>, vf: u32) -> Price {
        let price = |work: Work| self.target.price(work, group.element(), vf);
        let work = if is_store { Work::Interleave(group.factor) } else { Work::Deinterleave(group.factor) };
        let whole = if group.factor <= MAX_LISTED_FACTOR { price(work) } else { Price::IMPOSSIBLE };
        // A field that nobody wants takes no shuffles.
        let share = |unit: Unit| match unit {
            Unit::Load | Unit::Store => whole.busy(unit),
            _ if is_store => whole.busy(unit),
            _ => whole.busy(unit) * (group.members.len() as u64 + 1) / (u64::from(group.factor) + 1),
        };
        let by_table = || match whole {
            Price::IMPOSSIBLE => whole,
            _ => Unit::ALL.iter().fold(whole, |total, &unit| total.with(unit, share(unit))),
        };
        // The tables have NEON's loads of records, which would read the gap after the last.
        let is_in_pieces = self.target.has(Feature::Neon) && !is_store && group.trailing_gap() > 0;
        let mut total = match self.selected(group, is_store, mask.is_some(), vf) {
            Some(selected) => selected,
            None if is_in_pieces && group.factor <= MAX_NEON_FACTOR => self.unzipped(group, Work::Load, vf),
            None => by_table(),
        };
        if mask.is_some() || (is_store && group.has_gaps()) {
            total += price(if is_store { Work::MaskedStore } else { Work::MaskedLoad }) * group.factor;
        }
        // Each of the wide vectors takes its own lanes of the mask, which are then brought to its width.
        let masking = mask.map_or(Price::FREE, |_| price(Work::Reverse) + self.widen_mask_bytes(group.element(), vf));
        let reversals = u32::from(group.is_reverse) * group.members.len() as u32;
        total + masking * group.factor + price(Work::Reverse) * reversals
    }
}

/// Whether counters alone turn some lanes of a mask off. Those may lie past the end of a buffer, where a checker of memory would
/// see a read.
fn has_counted_part(plan: &Plan, mask: ValueId) -> bool {
    let mut pending = vec![mask];
    let mut seen: FxHashSet<ValueId> = FxHashSet::default();
    while let Some(part) = pending.pop() {
        if plan.is_uniform(part) || plan.element(part) != Scalar::BOOL || !seen.insert(part) {
            continue;
        }
        if is_by_counters(plan, part) {
            return true;
        }
        pending.extend(plan.recipe_of(part).into_iter().flat_map(Recipe::operands));
    }
    false
}
