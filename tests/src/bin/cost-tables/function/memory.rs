//! Loads and stores.

use itertools::Itertools;
use vplan_ir::target::Work;
use vplan_ir::{Scalar, Type};

use super::writer::Writer;
use crate::probe::Probe;

impl Writer<'_> {
    pub fn memory(&mut self) {
        let Probe { work, element, lanes } = self.probe;
        let ty = self.shaped(element);
        let align = element.bytes();
        let mut address = self.parameter(Scalar::Ptr.into());
        let mut mask = self.constant(self.shaped(Scalar::BOOL), "splat (i1 true)");
        if matches!(work, Work::Gather | Work::Scatter) {
            let indices = self.operand(Scalar::I32);
            address = self.define(self.shaped(Scalar::Ptr), format!("getelementptr {element}, {address}, {indices}"));
        } else if matches!(work, Work::MaskedLoad | Work::MaskedStore) {
            mask = self.operand(Scalar::BOOL);
        }
        // Without it an intrinsic promises no alignment, and RISC-V then goes lane by lane.
        let aligned = address.with_attribute(&format!("align {align}"));
        match work {
            Work::Load => {
                let value = self.define(ty, format!("load {}, {address}, align {align}", self.spell(ty)));
                self.consume(value);
            }
            Work::Store => {
                let value = self.operand(element);
                self.body.push(format!("store {value}, {address}, align {align}"));
            }
            Work::MaskedLoad | Work::Gather => {
                let name = if work == Work::Gather { "masked.gather" } else { "masked.load" };
                let value = self.call(ty, name, &[aligned, mask, self.constant(ty, "poison")]);
                self.consume(value);
            }
            Work::MaskedStore | Work::Scatter => {
                let name = if work == Work::Scatter { "scatter" } else { "store" };
                let value = self.operand(element);
                self.body.push(format!("call void @llvm.masked.{name}({value}, {aligned}, {mask})"));
            }
            Work::StridedLoad => {
                let operands = [aligned, self.parameter(Scalar::I64.into()), mask, self.lane_count()];
                let value = self.call(ty, "experimental.vp.strided.load", &operands);
                self.consume(value);
            }
            Work::StridedStore => {
                let stride = self.parameter(Scalar::I64.into());
                let operands = [self.operand(element), aligned, stride, mask, self.lane_count()];
                self.body
                    .push(format!("call void @llvm.experimental.vp.strided.store({})", operands.iter().format(", ")));
            }
            Work::Deinterleave(fields) => {
                let wide = Type::vector(element, lanes * fields);
                let all = self.define(wide, format!("load {}, {address}, align {align}", self.spell(wide)));
                let values = self.deinterleave(&all, fields);
                self.body.push(format!("tail call void {}({})", self.sink(), values.iter().format(", ")));
            }
            Work::Interleave(fields) => {
                let parts = (0..fields).map(|_| self.operand(element)).collect_vec();
                let all = self.interleave(parts);
                self.body.push(format!("store {all}, {address}, align {align}"));
            }
            _ => unreachable!("no probe for {work}"),
        }
    }
}
