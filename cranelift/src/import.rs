//! Models a prepared Cranelift function in vplan's IR.
//!
//! One instruction of Cranelift's may become several, or none. Those stay as they are when the result is written back,
//! except that forming loops gives some of them other operands. An *anchor* learns of that: it is a hint that uses
//! exactly what its instruction uses.

mod memory;
pub(crate) mod operations;

use std::sync::Arc;

use cranelift_codegen::entity::SecondaryMap as ClifMap;
use cranelift_codegen::ir::{self as clif, Opcode, types};
use cranelift_codegen::traversals::Dfs;
use itertools::Itertools;
use rustc_hash::FxHashSet;
use slotmap::SecondaryMap;
use vplan_ir::{
    BinaryOp, Block, Builder, Effects, Function, HostId, Inst, InstKind, Location, Opaque, Scalar, Type, Value,
};

use crate::model::guards::Ranges;

/// What the parts of an imported function were made from.
#[derive(Default)]
pub(crate) struct Origins {
    pub blocks: SecondaryMap<Block, clif::Block>,
    /// The terminator that each of those blocks had at first.
    pub terminators: SecondaryMap<Block, Value>,
    /// Every instruction and argument, with the value that holds it if one does. A condition is held as 0 or 1.
    pub values: SecondaryMap<Value, Option<clif::Value>>,
    /// Each anchor's instruction, and the operands that the anchor had at first.
    pub anchors: SecondaryMap<Value, (clif::Inst, Vec<Value>)>,
    /// The types that are opaque, by their id.
    pub types: Vec<clif::Type>,
    /// What new accesses are guarded with.
    pub heaps: Ranges,
    /// The headers of the loops that only make the call of a poll.
    pub polling: Vec<Block>,
}

impl Origins {
    /// Whether the function came from Cranelift's IR, and is not being translated whole.
    pub fn is_imported(&self) -> bool {
        !self.blocks.is_empty()
    }
}

pub(crate) struct Imported {
    pub function: Function,
    pub origins: Origins,
    /// What has been made of each of Cranelift's.
    pub blocks: ClifMap<clif::Block, Block>,
    pub values: ClifMap<clif::Value, Value>,
}

struct Importer<'a> {
    source: &'a clif::Function,
    ir: Builder<'a>,
    origins: Origins,
    blocks: ClifMap<clif::Block, Block>,
    values: ClifMap<clif::Value, Value>,
    /// Each `select_spectre_guard` that an exit stands in for.
    lifted: FxHashSet<clif::Inst>,
}

/// The type of a scalar that vplan models.
fn modelled(ty: clif::Type) -> Option<Scalar> {
    match ty {
        types::I8 | types::I16 | types::I32 | types::I64 => Some(Scalar::Int(ty.bits() as u8)),
        types::F32 => Some(Scalar::F32),
        types::F64 => Some(Scalar::F64),
        _ => None,
    }
}

/// `lifted` has each `select_spectre_guard` that an exit stands in for.
pub(crate) fn import(source: &clif::Function, lifted: FxHashSet<clif::Inst>) -> Imported {
    let result = match source.signature.returns.as_slice() {
        [only] => modelled(only.value_type).map_or(Type::VOID, Type::from),
        _ => Type::VOID,
    };
    let mut function = Function::new(source.name.to_string().trim_start_matches('%'), &[], result);
    function.alias_oracle = Some(Arc::new(memory::Regions::new(source)));
    let ir = Builder::new(&mut function, Block::default());
    let mut this =
        Importer { source, ir, origins: Origins::default(), blocks: ClifMap::new(), values: ClifMap::new(), lifted };
    source.layout.blocks().for_each(|block| this.open_block(block));
    // In this order a definition comes before its uses.
    let order = Dfs::new().pre_order_iter(source).collect_vec();
    for inst in order.iter().flat_map(|&block| source.layout.block_insts(block)) {
        this.instruction(inst);
    }
    let Importer { mut origins, blocks, values, .. } = this;
    for &value in function.blocks().flat_map(|block| function.insts(block)) {
        origins.values.entry(value).map(|entry| entry.or_default());
    }
    origins.terminators = function.blocks().filter_map(|block| Some((block, function.terminator(block)?.0))).collect();
    Imported { function, origins, blocks, values }
}

impl Importer<'_> {
    fn ty(&mut self, value: clif::Value) -> Scalar {
        let ty = self.source.dfg.value_type(value);
        let known = &mut self.origins.types;
        modelled(ty).unwrap_or_else(|| {
            known.extend((!known.contains(&ty)).then_some(ty));
            Scalar::Opaque(HostId(known.iter().take_while(|&&other| other != ty).count() as u32))
        })
    }

    /// Notes that `value`, which has just been made, is Cranelift's `original`.
    fn define(&mut self, original: clif::Value, value: Value) {
        self.values[original] = value;
        self.origins.values.insert(value, Some(original));
    }

    /// Parameters are arguments in the entry, and phis elsewhere.
    fn open_block(&mut self, block: clif::Block) {
        self.ir.block = self.ir.function.add_block();
        self.blocks[block] = self.ir.block;
        self.origins.blocks.insert(self.ir.block, block);
        for &parameter in self.source.dfg.block_params(block) {
            let ty = self.ty(parameter);
            let is_entry = self.source.layout.entry_block() == Some(block);
            let value = if is_entry { self.ir.function.add_argument(ty.into()) } else { self.ir.phi(ty, &[]) };
            self.ir.function.set_value_name(value, &parameter.to_string());
            self.define(parameter, value);
        }
    }

    fn instruction(&mut self, inst: clif::Inst) {
        let dfg = &self.source.dfg;
        let opcode = self.source.dfg.insts[inst].opcode();
        let home = self.source.layout.inst_block(inst).expect("the instruction is in the layout");
        (self.ir.block, self.ir.location) = (self.blocks[home], Some(Location(inst.as_u32())));
        let is_plain_branch = matches!(opcode, Opcode::Jump | Opcode::Brif | Opcode::BrTable);
        let used = if is_plain_branch { dfg.inst_args(inst).to_vec() } else { dfg.inst_values(inst).collect() };
        let operands = used.iter().map(|&value| self.values[value]).collect_vec();
        if operands.iter().any(|&operand| self.ir.function.block_of(operand).is_some_and(|it| it != self.ir.block)) {
            let anchor = Opaque::new(HostId(inst.as_u32()), "anchor", Effects::HINT);
            let anchor = self.ir.push(Inst::new(InstKind::Opaque(Arc::new(anchor)), &operands), Type::VOID);
            self.origins.anchors.insert(anchor, (inst, operands.clone()));
        }
        let is_modelled = used.iter().chain(dfg.inst_results(inst)).all(|&it| modelled(dfg.value_type(it)).is_some());
        if opcode.is_terminator() {
            self.terminator(inst, &operands);
        } else if self.lifted.contains(&inst) {
            // The address without its guard. The sum gives it an instruction of its own, of which `model::exits` can make a guard again.
            let zero = self.ir.int(Scalar::I64, 0);
            let address = self.ir.op(BinaryOp::Add, &[operands[2], zero]);
            self.define(dfg.first_result(inst), address);
        } else if !(is_modelled && (self.access(inst, &operands) || self.operation(inst, &operands))) {
            self.opaque(inst, &operands, &[]);
        }
    }

    fn terminator(&mut self, inst: clif::Inst, operands: &[Value]) {
        let dfg = &self.source.dfg;
        let from = self.ir.block;
        let calls = dfg.insts[inst].branch_destination(&dfg.jump_tables, &dfg.exception_tables);
        let targets = calls.iter().map(|call| self.blocks[call.block(&dfg.value_lists)]).collect_vec();
        for call in calls {
            for (argument, &parameter) in
                call.args(&dfg.value_lists).zip(dfg.block_params(call.block(&dfg.value_lists)))
            {
                let phi = self.values[parameter];
                match argument.as_value() {
                    Some(argument) => self.ir.add_incoming(phi, from, self.values[argument]),
                    // What a call hands to the block behind it is no value of the caller's block.
                    None => self.pin(phi, inst),
                }
            }
        }
        match (dfg.insts[inst].opcode(), operands) {
            (Opcode::Jump, _) => _ = self.ir.jump(targets[0]),
            (Opcode::Brif, &[test]) if self.ir.ty(test).element().is_int() => {
                let condition = self.truth(test);
                self.ir.branch(condition, targets[0], targets[1]);
            }
            (Opcode::BrTable, &[index]) => {
                self.ir.switch(index, targets[0], &(0..).zip(targets[1..].to_vec()).collect_vec());
            }
            (Opcode::Return, _) => {
                self.ir.ret(operands.first().copied().filter(|_| self.ir.function.result != Type::VOID));
            }
            _ => self.opaque(inst, operands, &targets),
        }
    }

    /// Makes `value` a result of `inst` that is never computed again.
    fn pin(&mut self, value: Value, inst: clif::Inst) {
        let result = Opaque::new(HostId(inst.as_u32()), "result", Effects::CONVERGENT);
        if let Some(pinned) = self.ir.function.inst_mut(value) {
            pinned.kind = InstKind::Opaque(Arc::new(result));
        }
    }

    fn opaque(&mut self, inst: clif::Inst, operands: &[Value], targets: &[Block]) {
        let opcode = self.source.dfg.insts[inst].opcode();
        let results = self.source.dfg.inst_results(inst);
        let facts = [
            (opcode.is_call() || opcode.other_side_effects(), Effects::UNKNOWN),
            (opcode.can_load(), Effects::READS | Effects::NEEDS_GUARD | Effects::MAY_LEAVE),
            (opcode.can_store(), Effects::WRITES | Effects::NEEDS_GUARD | Effects::MAY_LEAVE),
            (opcode.can_trap(), Effects::MAY_LEAVE),
            // A copy would give only the first result; and a guard against speculation must stay what it is.
            (results.len() > 1 || opcode == Opcode::SelectSpectreGuard, Effects::CONVERGENT),
            (opcode == Opcode::Nop, Effects::HINT),
        ];
        let effects = facts.into_iter().filter(|&(holds, _)| holds).map(|(_, effects)| effects).collect();
        let name = if opcode.is_call() { "call".into() } else { opcode.to_string() };
        let mut opaque = Opaque::new(HostId(inst.as_u32()), &name, effects);
        opaque.is_terminator = opcode.is_terminator();
        let whole = Inst::new(InstKind::Opaque(Arc::new(opaque)), operands).with_blocks(targets);
        if results.is_empty() {
            self.ir.push(whole.clone(), Type::VOID);
        }
        for &result in results {
            let ty = self.ty(result);
            let value = self.ir.push(whole.clone(), ty);
            self.define(result, value);
            if result != results[0] {
                self.pin(value, inst);
            }
        }
    }
}
