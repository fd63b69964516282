//! The scalar part of a loop, spelled out for each lane.

use vplan_ir::Value;
use vplan_recipes::{Frame, Program, Statement, ValueId, Width};

use crate::Lowerer;

impl Lowerer<'_> {
    pub(crate) fn serial(
        &mut self,
        program: &Program,
        starts: &[ValueId],
        inputs: &[ValueId],
        mask: Option<ValueId>,
        results: &[ValueId],
        width: Width,
    ) {
        let mut state: Vec<Value> = starts.iter().map(|&start| self.scalar(start)).collect();
        for lane in 0..width.lanes() {
            let mut frame = Frame::new(state, inputs.iter().map(|&input| self.lane_of(input, lane)).collect());
            let is_on = mask.map(|mask| self.lane_of(mask, lane));
            for Statement { operation, flags, operands, mask, element, .. } in &program.statements {
                let work = |this: &mut Self| this.operation(operation, *flags, &frame.read(operands), *element);
                let masks = [is_on.filter(|_| !operation.effects().is_empty()), mask.map(|mask| frame[mask])];
                let value = match masks.into_iter().flatten().reduce(|first, second| self.logic(&[first, second])) {
                    Some(condition) => self.guarded(condition, work),
                    None => work(self),
                };
                frame.results.push(value);
            }
            results.iter().zip(&program.outputs).for_each(|(&result, &slot)| self.set_lane(result, lane, frame[slot]));
            state = frame.read(&program.next);
        }
    }
}
