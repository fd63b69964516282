//! Writes vplan's IR as Cranelift's: a whole function, or what has been added to one that was imported.
//!
//! The function is legalized first, so each value fits one register, from its lowest lane on. An integer of an odd width is
//! extended with zeros, so a condition is 0 or 1. But each lane of a mask is all zeros or all ones, and as wide as whatever was
//! compared.

mod bytes;
mod control;
mod convert;
mod lanes;
mod masks;
mod memory;
mod operate;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self as clif, AbiParam, Signature, UserFuncName, types};
use cranelift_codegen::isa::TargetIsa;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use slotmap::SecondaryMap;
use vplan_ir::analysis::Cfg;
use vplan_ir::{Block, Constant, Effects, Function, Inst, InstKind, ReduceOp, Scalar, Type, Value, ValueDef};
use vplan_legalize::legalize;

use crate::Error;
use crate::import::Origins;
use crate::machine::Machine;
use crate::model::exits;

struct Emitter<'a> {
    ir: &'a Function,
    origins: &'a Origins,
    /// The new accesses that have the guard of the one that they are a copy of.
    self_guarded: FxHashSet<Value>,
    /// The values that some code reads.
    read: SecondaryMap<Value, ()>,
    isa: &'a dyn TargetIsa,
    machine: Option<Machine>,
    cursor: FuncCursor<'a>,
    blocks: SecondaryMap<Block, clif::Block>,
    registers: SecondaryMap<Value, clif::Value>,
    /// Constants, and steps inside imported instructions, as they have been made for the block at hand.
    local: FxHashMap<Value, clif::Value>,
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
    let self_guarded = exits::remove_all(&mut function, origins);
    legalize(&mut function, &crate::contract(), |value| origins.values.contains_key(value))
        .map_err(|illegal| Error::Unsupported(format!("`{}`", illegal.text)))?;
    let cfg = Cfg::new(&function);
    let mut emitter = Emitter {
        ir: &function,
        origins,
        self_guarded,
        read: read_values(&function, origins),
        isa,
        machine: Machine::of(isa),
        cursor: FuncCursor::new(target),
        blocks: SecondaryMap::new(),
        registers: SecondaryMap::new(),
        local: FxHashMap::default(),
        phis: SecondaryMap::new(),
    };
    emitter.lay_out(&cfg)?;
    cfg.reverse_post_order().iter().try_for_each(|&block| emitter.block(block))
}

fn read_values(function: &Function, origins: &Origins) -> SecondaryMap<Value, ()> {
    let insts = function.blocks().flat_map(|block| function.body(block));
    let is_code = |&(value, inst): &(Value, &Inst)| {
        !inst.effects().contains(Effects::HINT) || origins.anchors.contains_key(value)
    };
    insts.filter(is_code).flat_map(|(_, inst)| &inst.operands).map(|&operand| (operand, ())).collect()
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
            ValueDef::Inst(Inst { kind: InstKind::Host(op), .. }) => format!("the host's operation `{}`", op.name()),
            ValueDef::Inst(_) => format!("`{}`", self.ir.show_inst(value)),
            ValueDef::Global(global) => format!("the address of `{}`", global.name),
            _ => format!("a constant of type {}", self.ir.ty(value)),
        })
    }

    /// The type of a register for `value`. A mask is taken to fill it if it can.
    fn register_type(&self, value: Value) -> Result<clif::Type, Error> {
        let ty = self.ir.ty(value);
        let lane = match ty.element() {
            Scalar::Opaque(id) => self.origins.types.get(id.0 as usize).copied(),
            Scalar::BOOL if ty.is_vector() => Some(masks::widest_lane(ty.lanes())),
            element => held(element),
        };
        let lane = lane.ok_or_else(|| self.unsupported(value))?;
        Ok(if ty.is_vector() { lanes::register_of(lane) } else { lane })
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
            if let Some(location) = inst.location.filter(|_| self.origins.is_imported()) {
                self.cursor.use_srcloc(crate::instruction_at(location));
            }
            if let Some((original, operands)) = self.origins.anchors.get(value) {
                self.follow_anchor(*original, operands, &inst.operands)?;
            } else if inst.is_terminator() {
                self.terminator(block, value, inst, old_end)?;
            } else if inst.kind != InstKind::Phi
                && !self.origins.values.contains_key(value)
                && !self.is_idle_load(value, inst)
                && let Some(register) = self.instruction(value, inst)?
            {
                self.registers.insert(value, register);
            }
        }
        Ok(())
    }

    /// Hoisting leaves loads that nothing reads. A copy of the loop does without them, since Cranelift would run them.
    fn is_idle_load(&self, value: Value, inst: &Inst) -> bool {
        matches!(inst.kind, InstKind::Load(access) if !access.may_trap) && !self.read.contains_key(value)
    }

    /// Gives an imported instruction the values that its anchor has come to use.
    fn follow_anchor(&mut self, inst: clif::Inst, old: &[Value], new: &[Value]) -> Result<(), Error> {
        if old == new {
            return Ok(());
        }
        // New code goes to the end of the block, but a constant for this instruction must come before it.
        let end = self.cursor.position();
        let made_later = std::mem::take(&mut self.local);
        self.cursor.goto_inst(inst);
        let changed = old.iter().zip(new).map(|(old, &new)| (*old != new).then(|| self.value(new)).transpose());
        let mut changed = changed.collect::<Result<Vec<_>, _>>()?.into_iter();
        self.cursor.func.dfg.map_inst_values(inst, |value| changed.next().flatten().unwrap_or(value));
        self.cursor.set_position(end);
        self.local = made_later;
        Ok(())
    }

    /// The register that holds a value.
    fn value(&mut self, value: Value) -> Result<clif::Value, Error> {
        if let Some(&register) = self.registers.get(value).or_else(|| self.local.get(&value)) {
            return Ok(register);
        }
        let ty = self.ir.ty(value);
        let held = self.register_type(value)?;
        let register = match (self.origins.values.get(value), self.ir.def(value)) {
            // It may be the result of an extending load.
            (Some(&Some(original)), _) if self.type_of(original) != held => self.resize(original, held, false),
            (Some(&Some(original)), _) => original,
            (_, ValueDef::Inst(inst)) => self.instruction(value, inst)?.ok_or_else(|| self.unsupported(value))?,
            (_, ValueDef::Constant(Constant::Lanes(lanes))) => self.constant(ty, held, |lane| lanes[lane].unwrap_or(0)),
            (_, ValueDef::Constant(_)) if ty.element().is_element() => {
                let bits = self.ir.constant_bits(value).unwrap_or(0);
                self.constant(ty, held, |_| bits)
            }
            (_, &ValueDef::GlobalOffset { base, bytes }) => {
                let base = self.value(base)?;
                self.with_immediate(clif::Opcode::Iadd, base, bytes as u64)
            }
            _ => return Err(self.unsupported(value)),
        };
        self.local.insert(value, register);
        Ok(register)
    }

    fn values(&mut self, values: &[Value]) -> Result<Vec<clif::Value>, Error> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    /// Gives the register of the result, if there is one.
    fn instruction(&mut self, value: Value, inst: &Inst) -> Result<Option<clif::Value>, Error> {
        let operands = inst.operands.as_slice();
        Ok(Some(match &inst.kind {
            _ if inst.effects().contains(Effects::HINT) => return Ok(None),
            &InstKind::Op(op) => self.operation(op, operands, value)?,
            InstKind::Gep(gep) => self.address(gep, operands)?,
            &InstKind::Alloca { bytes, align } => {
                self.stack_slot(bytes, align).ok_or_else(|| self.unsupported(value))?
            }
            // A slot is a fixed part of the frame here, wherever it is made.
            InstKind::SaveStack => self.stack_slot(1, 1).ok_or_else(|| self.unsupported(value))?,
            InstKind::RestoreStack => return Ok(None),
            InstKind::Load(access) => self.load(access, inst, value)?,
            InstKind::Store(access) => return self.store(access, inst, value).map(|()| None),
            InstKind::Extract => self.extract(operands[0], operands[1])?,
            InstKind::Insert => self.insert(operands[0], operands[1], operands[2])?,
            InstKind::Shuffle(picks) => self.shuffle(value, operands, picks)?,
            &InstKind::Reduce(op) => self.test_mask(operands[0], op == ReduceOp::And)?,
            InstKind::GroupSum(_) => self.dot_words(operands)?,
            InstKind::Opaque(opaque) if self.origins.is_imported() && opaque.effects.is_empty() => {
                let operands = self.values(operands)?;
                let copy = self.cursor.func.dfg.clone_inst(clif::Inst::from_u32(opaque.id.0));
                self.cursor.func.dfg.overwrite_inst_values(copy, operands.into_iter());
                self.cursor.insert_inst(copy);
                return Ok(self.cursor.func.dfg.inst_results(copy).first().copied());
            }
            _ => return Err(self.unsupported(value)),
        }))
    }
}
