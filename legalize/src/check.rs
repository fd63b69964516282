//! Finds the instructions that are outside a contract.

use std::fmt;

use vplan_ir::{Function, Inst, Type, Value, ValueDef};

use crate::contract::Takes;
use crate::{Contract, InstructionSet, fit, split};

/// An instruction that the host does not take. As the error of [`legalize`](crate::legalize), it has no other form.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the host does not take `{text}`{}", Because(*lack))]
#[non_exhaustive]
pub struct Illegal {
    /// The instruction. It may be a step in the expansion of another.
    pub value: Value,
    /// The instruction, as a function displays it.
    pub text: String,
    /// What the host lacks for it.
    pub lack: Lack,
}

/// Why a host does not take an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lack {
    /// It does not have this type, which is that of the result or of an operand.
    Type(Type),
    /// It does not have the operation for those types, or for such operands.
    Operation,
}

struct Because(Lack);

impl fmt::Display for Because {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Lack::Type(ty) => write!(f, ": it has no type `{ty}`"),
            Lack::Operation => Ok(()),
        }
    }
}

impl Illegal {
    pub(crate) fn new(function: &Function, value: Value, lack: Lack) -> Self {
        Self { value, text: function.show_inst(value), lack }
    }
}

impl Contract {
    /// The instructions of a function that the host does not take, in the order of its layout. The function must
    /// [verify](vplan_ir::verify). `is_hosts_own` names the instructions that came from the host, which it takes as they are.
    pub fn check(&self, function: &Function, is_hosts_own: impl Fn(Value) -> bool) -> Vec<Illegal> {
        let illegal = |(value, inst): (Value, &Inst)| {
            let lack = self.lack(function, inst, function.ty(value))?;
            Some(Illegal::new(function, value, lack))
        };
        insts(function).filter(|&(value, _)| !is_hosts_own(value)).filter_map(illegal).collect()
    }

    pub(crate) fn lack(&self, function: &Function, inst: &Inst, ty: Type) -> Option<Lack> {
        let takes = match &self.takes {
            Takes::Set(set) => return set.lack(function, inst, ty),
            Takes::Answered(takes) => takes,
        };
        let mut types = [ty].into_iter().chain(inst.operands.iter().map(|&operand| function.ty(operand)));
        let too_wide = self.register_bits.and_then(|bits| types.find(|&ty| !split::fits(ty, bits)));
        too_wide.map(Lack::Type).or_else(|| (!takes(function, inst, ty)).then_some(Lack::Operation))
    }
}

fn insts(function: &Function) -> impl Iterator<Item = (Value, &Inst)> {
    function.blocks().flat_map(|block| function.body(block))
}

/// A value that passes between the host's own code and the rest cannot change its type, so the set must have that.
pub(crate) fn check_boundary(
    function: &Function,
    set: &InstructionSet,
    is_hosts_own: &dyn Fn(Value) -> bool,
) -> Result<(), Illegal> {
    for (value, inst) in insts(function) {
        let is_own = is_hosts_own(value);
        let is_fixed = !is_own && fit::has_fixed_types(inst);
        let crosses = |&operand: &Value| match function.def(operand) {
            _ if is_fixed => true,
            ValueDef::Constant(_) => false,
            ValueDef::Inst(_) => is_hosts_own(operand) != is_own,
            _ => !is_own,
        };
        let crossing = inst.operands.iter().copied().filter(crosses).chain(is_fixed.then_some(value));
        if let Some(missing) = crossing.map(|it| function.ty(it)).find(|&ty| !set.has_type(ty)) {
            return Err(Illegal::new(function, value, Lack::Type(missing)));
        }
    }
    Ok(())
}
