//! Writes vplan's IR as Cranelift's: a whole function, or what has been added to one that was imported.

mod bytes;
mod control;
mod convert;
mod lanes;
mod memory;
mod operate;
mod vectors;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self as clif, AbiParam, InstBuilder, Signature, UserFuncName, types};
use cranelift_codegen::isa::TargetIsa;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use slotmap::SecondaryMap;
use smallvec::{SmallVec, smallvec};
use vplan_ir::analysis::Cfg;
use vplan_ir::{Block, Constant, Effects, Function, Inst, InstKind, ReduceOp, Scalar, Type, Value, ValueDef};

use crate::Error;
use crate::import::Origins;
use crate::machine::Machine;

/// The registers that hold a value: one for a scalar, and for a vector as many as its lanes fill, from the lowest on.
///
/// An integer of an odd width is extended with zeros, so a condition is 0 or 1. But each lane of a vector of conditions
/// is all zeros or all ones, and as wide as whatever was compared.
type Parts = SmallVec<[clif::Value; 2]>;

struct Emitter<'a> {
    ir: &'a Function,
    origins: &'a Origins,
    isa: &'a dyn TargetIsa,
    machine: Option<Machine>,
    cursor: FuncCursor<'a>,
    blocks: SecondaryMap<Block, clif::Block>,
    parts: SecondaryMap<Value, Parts>,
    /// Constants, and steps inside imported instructions, as they have been made for the block at hand.
    local: FxHashMap<Value, Parts>,
    /// The phis of each block, in the order of its parameters.
    phis: SecondaryMap<Block, Vec<Value>>,
}

pub(crate) fn translate(function: Function, isa: &dyn TargetIsa) -> Result<clif::Function, Error> {
    let parameter = |ty: Type| match held(ty.element()).filter(|_| !ty.is_vector()) {
        Some(held) => Ok(AbiParam::new(held)),
        None => Err(Error::Unsupported(format!("a parameter or result of type {ty}"))),
    };
    let mut signature = Signature::new(isa.default_call_conv());
    signature.params = function.arguments().iter().map(|&it| parameter(function.ty(it))).try_collect()?;
    signature.returns =
        Some(function.result).into_iter().filter(|&ty| ty != Type::VOID).map(parameter).try_collect()?;
    let mut result = clif::Function::with_name_signature(UserFuncName::testcase(&function.name), signature);
    update(&mut result, function, &Origins::default(), isa)?;
    Ok(result)
}

/// Makes `target` what `function` is. `origins` says what it has already.
pub(crate) fn update(
    target: &mut clif::Function,
    mut function: Function,
    origins: &Origins,
    isa: &dyn TargetIsa,
) -> Result<(), Error> {
    let blocks = function.blocks().collect_vec();
    let is_test = |op: ReduceOp, element: Scalar| element == Scalar::BOOL && matches!(op, ReduceOp::And | ReduceOp::Or);
    vplan_lowering::expand_reductions(&mut function, &blocks, |op, element| !is_test(op, element));
    let (ir, cfg, cursor) = (&function, Cfg::new(&function), FuncCursor::new(target));
    let (blocks, parts, local, phis) = Default::default();
    let mut emitter = Emitter { ir, origins, isa, machine: Machine::of(isa), cursor, blocks, parts, local, phis };
    emitter.lay_out(&cfg)?;
    cfg.reverse_post_order().iter().try_for_each(|&block| emitter.block(block))
}

/// The type of a register, or of a lane, for a scalar.
fn held(element: Scalar) -> Option<clif::Type> {
    match element {
        Scalar::F32 => Some(types::F32),
        Scalar::F64 => Some(types::F64),
        _ if element.is_element() => clif::Type::int(element.bits().next_power_of_two().max(8) as u16),
        _ => None,
    }
}

impl Emitter<'_> {
    fn unsupported(&self, value: Value) -> Error {
        Error::Unsupported(match self.ir.def(value) {
            ValueDef::Inst(Inst { kind: InstKind::Opaque(opaque), .. }) => format!("`{}`", opaque.name),
            ValueDef::Inst(_) => format!("`{}`", self.ir.show_inst(value)),
            ValueDef::Global(global) => format!("the address of `{}`", global.name),
            _ => format!("a constant of type {}", self.ir.ty(value)),
        })
    }

    /// The type of each register for `value`, and their number. A mask is taken to fill one register if it can.
    fn registers(&self, value: Value) -> Result<(clif::Type, usize), Error> {
        let ty = self.ir.ty(value);
        let lane = match ty.element() {
            Scalar::Opaque(id) => self.origins.types.get(id.0 as usize).copied(),
            Scalar::BOOL if ty.is_vector() => {
                clif::Type::int((128 / ty.lanes().next_power_of_two()).clamp(8, 64) as u16)
            }
            element => held(element),
        };
        let lane = lane.ok_or_else(|| self.unsupported(value))?;
        Ok(if ty.is_vector() { (lanes::register_of(lane), lanes::registers_for(lane, ty.lanes())) } else { (lane, 1) })
    }

    fn type_of(&self, register: clif::Value) -> clif::Type {
        self.cursor.func.dfg.value_type(register)
    }

    fn block(&mut self, block: Block) -> Result<(), Error> {
        self.local.clear();
        self.cursor.goto_bottom(self.blocks[block]);
        let old_end = self.cursor.func.layout.last_inst(self.blocks[block]);
        old_end.into_iter().for_each(|end| self.cursor.goto_inst(end));
        for (value, inst) in self.ir.body(block) {
            if let Some(location) = inst.location.filter(|_| !self.origins.blocks.is_empty()) {
                self.cursor.use_srcloc(crate::instruction_at(location));
            }
            if let Some((original, operands)) = self.origins.anchors.get(value) {
                self.follow_anchor(*original, operands, &inst.operands)?;
            } else if inst.is_terminator() {
                self.terminator(block, value, inst, old_end)?;
            } else if inst.kind != InstKind::Phi && !self.origins.values.contains_key(value) {
                let parts = self.instruction(value, inst)?;
                self.parts.insert(value, parts);
            }
        }
        Ok(())
    }

    /// Gives an imported instruction the phis that its anchor has come to use.
    fn follow_anchor(&mut self, inst: clif::Inst, old: &[Value], new: &[Value]) -> Result<(), Error> {
        let changed = old.iter().zip(new).map(|(old, &new)| (*old != new).then(|| self.scalar(new)).transpose());
        let mut changed = changed.collect::<Result<Vec<_>, _>>()?.into_iter();
        self.cursor.func.dfg.map_inst_values(inst, |value| changed.next().flatten().unwrap_or(value));
        Ok(())
    }

    fn value(&mut self, value: Value) -> Result<Parts, Error> {
        if let Some(parts) = self.parts.get(value).or_else(|| self.local.get(&value)) {
            return Ok(parts.clone());
        }
        let (ty, (register, _)) = (self.ir.ty(value), self.registers(value)?);
        let parts = match (self.origins.values.get(value), self.ir.def(value)) {
            // It may be the result of an extending load.
            (Some(&Some(original)), _) if self.type_of(original) != register => {
                smallvec![self.resize(original, register, false)]
            }
            (Some(&Some(original)), _) => smallvec![original],
            (_, ValueDef::Inst(inst)) => self.instruction(value, inst)?,
            (_, ValueDef::Constant(Constant::Lanes(lanes))) => {
                self.constant(ty, register, |lane| lanes[lane].unwrap_or(0))
            }
            (_, ValueDef::Constant(_)) if ty.element().is_element() => {
                let bits = self.ir.constant_bits(value).unwrap_or(0);
                self.constant(ty, register, |_| bits)
            }
            (_, &ValueDef::GlobalOffset { base, bytes }) => {
                let (base, offset) = (self.scalar(base)?, self.number(types::I64, bytes as u64));
                smallvec![self.cursor.ins().iadd(base, offset)]
            }
            _ => return Err(self.unsupported(value)),
        };
        self.local.insert(value, parts.clone());
        Ok(parts)
    }

    fn scalar(&mut self, value: Value) -> Result<clif::Value, Error> {
        Ok(self.value(value)?[0])
    }

    fn instruction(&mut self, value: Value, inst: &Inst) -> Result<Parts, Error> {
        let parts = match &inst.kind {
            _ if inst.effects().contains(Effects::HINT) => Some(Parts::new()),
            &InstKind::Op(op) => self.operation(op, &inst.operands, value)?,
            InstKind::Gep(gep) => self.address(gep, &inst.operands, value)?,
            &InstKind::Alloca { bytes, align } => self.stack_slot(bytes, align),
            InstKind::Load(access) => self.load(access, inst.operands[0], value)?,
            InstKind::Store(access) => self.store(access, inst.operands[0], inst.operands[1])?,
            InstKind::Extract => Some(smallvec![self.extract(inst.operands[0], inst.operands[1])?]),
            InstKind::Insert => self.insert(&inst.operands)?,
            InstKind::Shuffle(picks) => Some(self.shuffle(value, &inst.operands, picks)?),
            &InstKind::Reduce(op) => self.test_mask(inst.operands[0], op == ReduceOp::And)?,
            &InstKind::GroupSum(sum) => self.group_sum(sum, &inst.operands)?,
            InstKind::Opaque(opaque) if !self.origins.blocks.is_empty() && opaque.effects.is_empty() => {
                let operands: Vec<_> = inst.operands.iter().map(|&operand| self.scalar(operand)).try_collect()?;
                let copy = self.cursor.func.dfg.clone_inst(clif::Inst::from_u32(opaque.id.0));
                self.cursor.func.dfg.overwrite_inst_values(copy, operands.into_iter());
                self.cursor.insert_inst(copy);
                Some(self.cursor.func.dfg.inst_results(copy).into())
            }
            _ => None,
        };
        parts.ok_or_else(|| self.unsupported(value))
    }
}
