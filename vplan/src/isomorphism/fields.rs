//! Every field of every recipe, by name. A new field does not compile until it is listed here.

use std::slice::from_ref as one;

use vplan_ir::analysis::Expr;
use vplan_ir::{Block, Flags, Op, ReduceOp, Value};
use vplan_recipes::{Callee, Group, Memory, Opcode, Operation, Pattern, Program, Recipe, Step, ValueId};

/// The fields that are neither flags nor values of the plan.
#[derive(Debug, PartialEq)]
pub(super) enum Payload<'r> {
    None,
    Opcode(Opcode),
    Op(Op),
    Callee(&'r Callee),
    Scale(u64),
    Access(&'r Memory, Pattern),
    Group(&'r Group),
    Direction(Step),
    Reduce(ReduceOp),
    Operation(&'r Operation),
    Program(&'r Program),
    Expr(&'r Expr),
    Exit(Option<Block>, &'r [Value]),
}

pub(super) struct Fields<'r> {
    pub payload: Payload<'r>,
    pub flags: Option<&'r Flags>,
    /// One list for each field, so that a value cannot move from one field to the next unseen.
    pub operands: Vec<&'r [ValueId]>,
    pub results: &'r [ValueId],
}

impl<'r> Fields<'r> {
    #[deny(clippy::wildcard_enum_match_arm)]
    #[rustfmt::skip]
    pub fn of(recipe: &'r Recipe) -> Self {
        use Recipe::*;
        let (payload, flags, operands, results): (_, _, Vec<&[ValueId]>, &[ValueId]) = match recipe {
            Instruction { opcode, flags, operands, result } =>
                (Payload::Opcode(*opcode), Some(flags), vec![operands], result.as_slice()),
            Widen { op, flags, operands, result } =>
                (Payload::Op(*op), Some(flags), vec![operands], one(result)),
            WidenCast { op, flags, operand, result } =>
                (Payload::Op(Op::Cast(*op)), Some(flags), vec![one(operand)], one(result)),
            WidenCall { callee, flags, operands, result } =>
                (Payload::Callee(callee), Some(flags), vec![operands], one(result)),
            WidenSelect { flags, operands, result } =>
                (Payload::None, Some(flags), vec![operands], one(result)),
            WidenGep { scale, flags, base, index, result } =>
                (Payload::Scale(*scale), Some(flags), vec![one(base), one(index)], one(result)),
            VectorPointer { flags, base, index, stride, result } =>
                (Payload::None, Some(flags), vec![one(base), one(index), one(stride)], one(result)),
            Blend { default, values, masks, result } =>
                (Payload::None, None, vec![one(default), values, masks], one(result)),
            WidenLoad { memory, pattern, address, mask, result } =>
                (Payload::Access(memory, *pattern), None, vec![one(address), mask.as_slice()], one(result)),
            WidenStore { memory, pattern, address, value, mask } =>
                (Payload::Access(memory, *pattern), None, vec![one(address), one(value), mask.as_slice()], &[]),
            Interleave { group, address, stored, mask, results } =>
                (Payload::Group(group), None, vec![one(address), stored, mask.as_slice()], results),
            FirstFaultLoad { memory, address, mask, results } =>
                (Payload::Access(memory, Pattern::Consecutive), None, vec![one(address), mask.as_slice()], results),
            CanonicalIvPhi { start, next, result } | FirstOrderRecurrencePhi { start, next, result } =>
                (Payload::None, None, vec![one(start), one(next)], one(result)),
            ActiveLaneMaskPhi { start, end, next, result } =>
                (Payload::None, None, vec![one(start), one(end), one(next)], one(result)),
            WidenIntOrFpInduction { direction, flags, start, step, result } =>
                (Payload::Direction(*direction), Some(flags), vec![one(start), one(step)], one(result)),
            WidenPointerInduction { start, step, result } | ScalarIvSteps { base: start, step, result } =>
                (Payload::None, None, vec![one(start), one(step)], one(result)),
            ReductionPhi { op, start, next, result } =>
                (Payload::Reduce(*op), None, vec![one(start), one(next)], one(result)),
            WidenPhi { incoming, result } =>
                (Payload::None, None, vec![incoming], one(result)),
            WidenCanonicalIv { index: value, result } | PredInstPhi { value, result } =>
                (Payload::None, None, vec![one(value)], one(result)),
            DerivedIv { direction, flags, start, step, index, result } =>
                (Payload::Direction(*direction), Some(flags), vec![one(start), one(step), one(index)], one(result)),
            Replicate { operation, flags, operands, mask, result } =>
                (Payload::Operation(operation), Some(flags), vec![operands, mask.as_slice()], result.as_slice()),
            Serial { program, starts, inputs, mask, results } =>
                (Payload::Program(program), None, vec![starts, inputs, mask.as_slice()], results),
            BranchOnMask { mask } =>
                (Payload::None, None, vec![one(mask)], &[]),
            Reduction { op, flags, chain, vector, condition, result } =>
                (Payload::Reduce(*op), Some(flags), vec![one(chain), one(vector), condition.as_slice()], one(result)),
            ExpandScev { expr, operands, result } =>
                (Payload::Expr(expr), None, vec![operands], one(result)),
            Leave { to, phis, values } =>
                (Payload::Exit(*to, phis), None, vec![values], &[]),
            _ => unreachable!("the lint on this function finds a variant that is not listed"),
        };
        Self { payload, flags, operands, results }
    }
}
