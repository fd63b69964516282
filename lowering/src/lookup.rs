//! Lookups in a table that is held in registers.

use vplan_ir::{Access, Flags, Inst, InstKind, Op, Type, Value};
use vplan_recipes::{Table, ValueId};

use crate::Lowerer;

impl Lowerer<'_> {
    /// The table is loaded before the outermost loop that does not compute its address.
    pub(crate) fn look_up(&mut self, table: Table, index: ValueId, address: ValueId, result: ValueId) {
        let element = self.plan.element(result);
        let width = self.width(result);
        let start = self.scalar(address);
        let whole = Type::vector(element, table.entries.into());
        let entries = self.in_block(self.block_before_loops(address), |this| this.load_table(table, start, whole));
        self.each_part(result, |this, part| {
            let indices = this.part(index, part, width);
            this.ir.push(Inst::new(InstKind::Lookup, &[entries, indices]), Type::vector(element, width.vf))
        });
    }

    fn load_table(&mut self, table: Table, start: Value, ty: Type) -> Value {
        let mut access = Access::aligned(1);
        access.is_speculative = table.is_speculative;
        let start = if table.is_speculative { self.ir.op_with(Op::Freeze, Flags::LAUNDER, &[start]) } else { start };
        self.ir.load(ty, start, access)
    }
}
