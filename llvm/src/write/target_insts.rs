//! Prints a processor's own instructions as LLVM's intrinsics, and defines the tables that they read.

use itertools::Itertools;
use vplan_ir::{ConstantTable, Inst, TargetInst, Type, Value, ValueDef};

use super::Printer;
use super::calls::{Argument, mangled};
use crate::spelling::Quoted;
use crate::types::Ty;

fn intrinsic(inst: TargetInst, operand: Type, result: Type) -> String {
    let by_width = |[short, medium, long]: [&str; 3]| match operand.bits() {
        128 => format!("llvm.x86.{short}"),
        256 => format!("llvm.x86.{medium}"),
        _ => format!("llvm.x86.{long}"),
    };
    let arm = |name: &str| match result.is_scalable() {
        true => format!("llvm.aarch64.sve.{name}{}", mangled(result)),
        false => format!("llvm.aarch64.neon.{name}{}{}", mangled(result), mangled(operand)),
    };
    match inst {
        TargetInst::Psadbw => by_width(["sse2.psad.bw", "avx2.psad.bw", "avx512.psad.bw.512"]),
        TargetInst::Pmaddwd => by_width(["sse2.pmadd.wd", "avx2.pmadd.wd", "avx512.pmaddw.d.512"]),
        TargetInst::Pmaddubsw => by_width(["ssse3.pmadd.ub.sw.128", "avx2.pmadd.ub.sw", "avx512.pmaddubs.w.512"]),
        TargetInst::Vpdpbusd => format!("llvm.x86.avx512.vpdpbusd.{}", operand.bits()),
        TargetInst::Sdot => arm("sdot"),
        TargetInst::Udot => arm("udot"),
        TargetInst::Usdot => arm("usdot"),
        TargetInst::Pshufb => by_width(["ssse3.pshuf.b.128", "avx2.pshuf.b", "avx512.pshuf.b.512"]),
        TargetInst::Tbl => "llvm.aarch64.neon.tbl1.v16i8".into(),
        TargetInst::Dot => "llvm.wasm.dot".into(),
        TargetInst::Swizzle => "llvm.wasm.swizzle".into(),
        TargetInst::Vpermd => "llvm.x86.avx2.permd".into(),
        TargetInst::Vpcompress => format!("llvm.x86.avx512.mask.compress{}", mangled(result)),
        TargetInst::Vpexpand => format!("llvm.x86.avx512.mask.expand{}", mangled(result)),
        _ => "<unknown instruction>".into(),
    }
}

impl Printer<'_> {
    pub(super) fn target_inst(&mut self, value: Value, inst: TargetInst, operands: &[Value]) {
        let cx = self.cx;
        let result = cx.function.ty(value);
        let callee = intrinsic(inst, cx.function.ty(operands[0]), result);
        let mut arguments = operands.iter().map(|&operand| self.argument(operand)).collect_vec();

        // Before LLVM 22, `vpdpbusd` took its bytes as 32-bit lanes. LLVM 22 reads that form too.
        let takes_bytes = |types: Vec<Ty>| types.last().is_some_and(|ty| *ty.element() == Ty::Int(8));
        if inst == TargetInst::Vpdpbusd && !cx.module.parameter_types(&callee).is_some_and(takes_bytes) {
            let words = cx.ty(result);
            let mut cast = |bytes| self.temporary("words", format_args!("bitcast {} to {words}", cx.typed(bytes)));
            arguments = operands.iter().map(|&bytes| Argument::new(&words, cast(bytes))).collect();
        }
        // These also take a vector to add to, or one for the lanes that they leave over.
        let zeros = Argument::new(cx.ty(result), "zeroinitializer");
        match inst {
            TargetInst::Vpdpbusd | TargetInst::Sdot | TargetInst::Udot | TargetInst::Usdot => {
                arguments.insert(0, zeros)
            }
            TargetInst::Vpcompress | TargetInst::Vpexpand => arguments.insert(1, zeros),
            _ => {}
        }
        self.start(value);
        put!(self, "call ");
        self.callee(result, &callee, &arguments);
    }

    /// Adds the tables that an instruction names to the module, unless they are there.
    pub(super) fn define_tables(&mut self, inst: &Inst) {
        let cx = self.cx;
        for &operand in inst.operands.iter().filter(|&&operand| cx.function.has_value(operand)) {
            if let ValueDef::Global(global) = cx.function.def(operand)
                && let Some(table) = &global.table
                && cx.module.symbol(&global.name).is_none()
                && self.out.declarations.iter().all(|(known, _)| **known != *global.name)
            {
                self.out.declarations.push((global.name.to_string(), definition(&global.name, table)));
            }
        }
    }
}

fn definition(name: &str, table: &ConstantTable) -> String {
    let element = table.element;
    let ty = format!("[{} x {element}]", table.entries.len());
    let entries = table.entries.iter().format_with(", ", |entry, emit| emit(&format_args!("{element} {entry}")));
    format!("@{} = private unnamed_addr constant {ty} [{entries}], align {}", Quoted(name), ConstantTable::ALIGN)
}
