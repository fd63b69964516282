//! The place of buffers on the stack.

use vplan_ir::{Block, Effects, Function, Inst, InstKind, Scalar, Type, Value};

use super::Emitter;
use crate::term::ArrayId;

/// Each buffer starts a cache line.
const ALIGN: u64 = 64;

/// The slots in a function's frame. Its nests run one at a time, so they share them.
#[derive(Clone, Debug, Default)]
pub struct Slots(Vec<Value>);

/// The slots that one nest uses.
pub struct Stack<'s> {
    frame: &'s mut Slots,
    /// In a function that may recurse, the nest has slots of its own. Otherwise each of many frames would be large.
    own: Option<Slots>,
    /// The first block of the schedule, once the checks have been emitted.
    pub start: Block,
    /// How many slots are in use.
    pub live: usize,
}

impl<'s> Stack<'s> {
    pub fn new(function: &Function, frame: &'s mut Slots, start: Block) -> Self {
        let may_call =
            |inst: &Inst| matches!(inst.kind, InstKind::Opaque(_)) && inst.effects().contains(Effects::WRITES);
        let calls = function.blocks().flat_map(|block| function.body(block)).any(|(_, inst)| may_call(inst));
        Self { frame, own: (calls && function.attrs.may_recurse).then(Slots::default), start, live: 0 }
    }
}

impl Emitter<'_> {
    /// Gives a buffer the first slot that no other one is in.
    pub(super) fn place_buffer(&mut self, buffer: ArrayId) {
        let function = &mut *self.ir.function;
        let Stack { frame, own, start, live } = &mut self.stack;
        let entry = function.entry().expect("a function with a loop has a block");
        let (Slots(slots), block) = own.as_mut().map_or((&mut **frame, entry), |own| (own, *start));
        if slots.len() == *live {
            let empty = Inst::new(InstKind::Alloca { bytes: 0, align: ALIGN }, &[]);
            slots.push(function.insert(block, 0, empty, Scalar::Ptr.into()));
        }
        let slot = slots[*live];
        if let Some(Inst { kind: InstKind::Alloca { bytes, .. }, .. }) = function.inst_mut(slot) {
            *bytes = self.terms[buffer].buffer_bytes().max(*bytes);
        }
        self.origins.insert(buffer, slot);
        *live += 1;
    }

    /// Frees the slots that are the nest's own, at its end.
    pub(super) fn free_buffers(&mut self) {
        if self.stack.own.as_ref().is_some_and(|own| !own.0.is_empty()) {
            let saving = Inst::new(InstKind::SaveStack, &[]);
            let mark = self.ir.function.insert(self.stack.start, 0, saving, Scalar::Ptr.into());
            self.ir.push(Inst::new(InstKind::RestoreStack, &[mark]), Type::VOID);
        }
    }
}
