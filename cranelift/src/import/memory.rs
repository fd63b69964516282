//! Loads and stores. An integer address is an offset from the null pointer, so it may point anywhere.

use cranelift_codegen::entity::EntityRef;
use cranelift_codegen::ir::{self as clif, Endianness, MemFlags, MemFlagsData, Opcode};
use vplan_ir::{Access, AliasOracle, AliasTag, BinaryOp, Flags, Scalar, Value};

use super::Importer;

/// The flags of each access, whose index is its tag.
#[derive(Debug)]
pub(super) struct Regions(Vec<MemFlagsData>);

impl Regions {
    pub fn new(function: &clif::Function) -> Self {
        let flags = &function.dfg.mem_flags;
        let all = (0..).map_while(|index| MemFlags::with_number(index).filter(|&it| flags.is_valid(it)));
        Self(all.map(|it| flags[it]).collect())
    }
}

impl AliasOracle for Regions {
    fn tags_may_alias(&self, a: AliasTag, b: AliasTag) -> bool {
        let [a, b] = [a, b].map(|tag| self.0[tag.0 as usize]);
        !a.readonly() && !b.readonly() && a.alias_region().zip(b.alias_region()).is_none_or(|(a, b)| a == b)
    }
}

impl Importer<'_> {
    /// Models the instruction if it is a plain load or store, and tells whether it is.
    pub(super) fn access(&mut self, inst: clif::Inst, operands: &[Value]) -> bool {
        use Opcode::*;
        let dfg = &self.source.dfg;
        let data = self.source.dfg.insts[inst];
        let (Some(flags), Some(offset), Some(&address)) = (data.memflags(), data.load_store_offset(), operands.last())
        else {
            return false;
        };
        let in_memory = match data.opcode() {
            Load | Store => None,
            Uload8 | Sload8 | Istore8 => Some(Scalar::I8),
            Uload16 | Sload16 | Istore16 => Some(Scalar::I16),
            Uload32 | Sload32 | Istore32 => Some(Scalar::I32),
            _ => return false,
        };
        if dfg.mem_flags[flags].explicit_endianness() == Some(Endianness::Big)
            || self.ir.ty(address) != Scalar::I64.into()
        {
            return false;
        }
        let mut access = Access::aligned(1);
        (access.tag, access.may_trap) = (Some(AliasTag(flags.index() as u32)), !dfg.mem_flags[flags].notrap());
        let null = self.ir.int(Scalar::Ptr, 0);
        let offset = (offset != 0).then(|| self.ir.int(Scalar::I64, offset.into()));
        let address = offset.map_or(address, |offset| self.ir.op(BinaryOp::Add, &[address, offset]));
        let pointer = self.ir.ptr_add(null, address, 1, Flags::empty());
        if let &[result] = dfg.inst_results(inst) {
            let ty = self.ty(result);
            let signed = matches!(data.opcode(), Sload8 | Sload16 | Sload32);
            let loaded = self.ir.load(in_memory.unwrap_or(ty), pointer, access);
            let value = self.ir.resize(loaded, ty, signed);
            self.define(result, value);
            // New code must not read the memory again for the narrow value.
            self.origins.values.insert(loaded, Some(result));
        } else {
            let value = in_memory.map_or(operands[0], |narrow| self.ir.resize(operands[0], narrow, false));
            self.ir.store(pointer, value, access);
        }
        true
    }
}
