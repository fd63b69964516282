//! A function laid out for running: every value has its lanes in one array, and every edge its list of copies.

use std::ops::Range;

use rustc_hash::FxHashMap;
use slotmap::SecondaryMap;
use smallvec::SmallVec;

use super::Lane;
use crate::{Block, Constant, ConstantTable, Effects, Function, Inst, InstKind, Type, Value, ValueDef};

/// The most lanes that all values of a function may have together.
const MAX_LANES: usize = 1 << 24;

/// Where a value's lanes are. Its type is never scalable.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    start: u32,
    pub ty: Type,
}

impl Slot {
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.ty.lanes() as usize
    }

    /// The position of a lane. A scalar stands for all lanes.
    pub fn lane(self, lane: usize) -> usize {
        self.start as usize + if self.ty.is_vector() { lane } else { 0 }
    }
}

/// An instruction other than a phi.
#[derive(Debug)]
pub(super) struct Step<'f> {
    pub value: Value,
    pub inst: &'f Inst,
    /// `None` if the instruction cannot be run, as when only the host knows an operand.
    pub slots: Option<(Slot, SmallVec<[Slot; 3]>)>,
    /// For each successor, its index in [`Program::edges`].
    pub edges: SmallVec<[usize; 2]>,
}

#[derive(Debug, Default)]
pub(super) struct Edge {
    /// The first step of the block that it goes to.
    pub target: usize,
    /// Each phi of that block, with the slots to copy from and to, if it can be run.
    pub phis: Vec<(Value, Option<(Slot, Slot)>)>,
}

#[derive(Debug, Default)]
pub(super) struct Program<'f> {
    /// The array of lanes as a run starts: the constants, and otherwise poison.
    pub registers: Vec<Lane>,
    pub arguments: Vec<Option<Slot>>,
    pub steps: Vec<Step<'f>>,
    pub edges: Vec<Edge>,
    /// The tables that each run lays out, with the slots for their addresses.
    pub tables: Vec<(Slot, &'f ConstantTable)>,
}

impl<'f> Program<'f> {
    pub fn new(function: &'f Function, globals: &[(Value, u64)], vscale: u32) -> Self {
        let mut slots =
            Slots { function, globals, vscale, made: SecondaryMap::new(), registers: Vec::new(), tables: Vec::new() };
        let arguments = function.arguments().iter().map(|&argument| slots.of(argument)).collect();
        let mut program = Self { arguments, ..Self::default() };
        let mut edge_ids: FxHashMap<(Block, Block), usize> = FxHashMap::default();
        let mut edge = |edges: &mut Vec<Edge>, from: Block, to: Block| {
            *edge_ids.entry((from, to)).or_insert_with(|| {
                edges.push(Edge::default());
                edges.len() - 1
            })
        };
        let mut starts: SecondaryMap<Block, usize> = SecondaryMap::new();
        for block in function.blocks() {
            starts.insert(block, program.steps.len());
            for (value, inst) in function.body(block) {
                if matches!(inst.kind, InstKind::Phi) {
                    for (&from, &operand) in inst.blocks.iter().zip(&inst.operands) {
                        let id = edge(&mut program.edges, from, block);
                        let phis = &mut program.edges[id].phis;
                        if phis.last().is_none_or(|&(last, _)| last != value) {
                            phis.push((value, slots.of(operand).zip(slots.of(value))));
                        }
                    }
                } else {
                    let operands = if inst.effects().contains(Effects::HINT) { &[] } else { &inst.operands[..] };
                    let operands = operands.iter().map(|&operand| slots.of(operand)).collect();
                    let edges = inst.blocks.iter().map(|&to| edge(&mut program.edges, block, to)).collect();
                    // Objects lie further apart than short pointers reach.
                    let slots = slots.of(value).zip(operands).filter(|_| !function.attrs.has_short_pointers);
                    program.steps.push(Step { value, inst, slots, edges });
                }
            }
        }
        for ((_, to), id) in edge_ids {
            program.edges[id].target = starts[to];
        }
        Self { registers: slots.registers, tables: slots.tables, ..program }
    }
}

struct Slots<'f, 'a> {
    function: &'f Function,
    globals: &'a [(Value, u64)],
    vscale: u32,
    made: SecondaryMap<Value, Slot>,
    registers: Vec<Lane>,
    tables: Vec<(Slot, &'f ConstantTable)>,
}

impl Slots<'_, '_> {
    fn of(&mut self, value: Value) -> Option<Slot> {
        if let Some(&slot) = self.made.get(value) {
            return Some(slot);
        }
        let slot = Slot { start: self.registers.len() as u32, ty: self.function.ty(value).at_vscale(self.vscale) };
        if slot.range().end > MAX_LANES {
            return None;
        }
        let address = |global: Value| self.globals.iter().find(|bound| bound.0 == global).map(|bound| bound.1);
        let fill = match self.function.def(value) {
            ValueDef::Constant(Constant::Bits(bits)) => Some(*bits),
            ValueDef::Constant(Constant::Lanes(lanes)) => {
                self.registers.extend(lanes);
                None
            }
            ValueDef::Constant(Constant::Poison | Constant::Undef) | ValueDef::Argument(_) | ValueDef::Inst(_) => None,
            ValueDef::Global(global) if let Some(table) = &global.table => {
                self.tables.push((slot, table));
                None
            }
            ValueDef::Global(_) => Some(address(value)?),
            ValueDef::GlobalOffset { base, bytes } => Some(address(*base)?.wrapping_add_signed(*bytes)),
            ValueDef::Opaque(_) => return None,
        };
        self.registers.resize(slot.range().end, fill);
        self.made.insert(value, slot);
        Some(slot)
    }
}
