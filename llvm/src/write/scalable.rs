//! Prints the instructions for scalable vectors as the intrinsics of LLVM 22. One that LLVM has no general form of is printed as that of
//! SVE, since legalization has replaced it for RISC-V.

use std::fmt::Display;

use itertools::Itertools;
use vplan_ir::target::Feature;
use vplan_ir::{Access, Block, Inst, InstKind, LimitedOp, ScalableOp, Scalar, Type, Value};

use super::Printer;
use super::calls::{Argument, mangled};
use crate::flags::Words;

/// SVE's mask with a lane for each byte, which its register of first faults is.
const BYTE_MASK: Type = Type::scalable(Scalar::BOOL, 16);

impl<'a> Printer<'a> {
    pub(super) fn scalable(&mut self, value: Value, op: ScalableOp, operands: &[Value]) {
        let cx = self.cx;
        let ty = cx.function.ty(value);
        let first = operands.first().map_or(ty, |&first| cx.function.ty(first));
        let mut arguments = operands.iter().map(|&operand| self.argument(operand)).collect_vec();
        let callee = match op {
            ScalableOp::VScale => "vscale.i64".into(),
            ScalableOp::Splat => return self.splat(value, operands[0]),
            ScalableOp::LaneNumbers => format!("stepvector{}", mangled(ty)),
            ScalableOp::ActiveLanes => format!("aarch64.sve.whilelo{}.i64", mangled(ty)),
            ScalableOp::RoundLength(lanes) => {
                arguments.extend([Argument::new("i32", lanes), Argument::new("i1", true)]);
                let length = self.step("length", "i32", "experimental.get.vector.length.i64", &arguments);
                self.start(value);
                return put!(self, "zext i32 {length} to i64");
            }
            ScalableOp::Reverse => format!("vector.reverse{}", mangled(ty)),
            ScalableOp::Splice => {
                arguments.push(Argument::new("i32", 1));
                format!("vector.splice.right{}", mangled(ty))
            }
            ScalableOp::SlideUp => self.slide_up(ty, &mut arguments),
            ScalableOp::Compress => {
                arguments.push(Argument::new(cx.ty(ty), "poison"));
                format!("experimental.vector.compress{}", mangled(ty))
            }
            ScalableOp::FirstOn => {
                arguments.push(Argument::new("i1", false));
                format!("experimental.cttz.elts.i64{}", mangled(first))
            }
            ScalableOp::CountOn => {
                arguments.insert(0, Argument::new(first, "splat (i1 true)"));
                format!("aarch64.sve.cntp{}", mangled(first))
            }
            ScalableOp::Field { factor, field } => return self.field(value, operands[0], factor, field),
            ScalableOp::Interleave => format!("vector.interleave{}{}", operands.len(), mangled(ty)),
            ScalableOp::FirstFaultLoad(_) => return self.load_first_faulting(value, operands[0], operands[1]),
            ScalableOp::LanesRead => {
                let read = self.companions.get(&(operands[0], self.home(operands[0]))).cloned().unwrap_or_default();
                arguments = vec![Argument::new(BYTE_MASK, read)];
                format!("aarch64.sve.convert.from.svbool{}", mangled(ty))
            }
            _ => "<unknown instruction>".into(),
        };
        self.intrinsic(value, "", &callee, &arguments);
    }

    pub(super) fn limited(&mut self, value: Value, op: LimitedOp, operands: &[Value], flags: &Words) {
        let cx = self.cx;
        let ty = cx.function.ty(value);
        let type_of = |index: usize| cx.function.ty(operands[index]);
        let mut arguments = operands.iter().map(|&operand| self.argument(operand)).collect_vec();
        let align = |address: &mut Argument, access: Access| address.attributes = format!("align {} ", access.align);
        let callee = match op {
            LimitedOp::Load(access) => {
                align(&mut arguments[0], access);
                let name = if type_of(0).is_vector() { "gather" } else { "load" };
                format!("vp.{name}{}{}", mangled(ty), mangled(type_of(0)))
            }
            LimitedOp::Store(access) => {
                align(&mut arguments[0], access);
                arguments.swap(0, 1);
                let name = if type_of(0).is_vector() { "scatter" } else { "store" };
                format!("vp.{name}{}{}", mangled(type_of(1)), mangled(type_of(0)))
            }
            LimitedOp::FirstFaultLoad(access) => {
                align(&mut arguments[0], access);
                arguments.insert(1, Argument::new(ty.with_element(Scalar::BOOL), "splat (i1 true)"));
                let pair =
                    self.step("pair", pair_type(cx.ty(ty)), &format!("vp.load.ff{}.p0", mangled(ty)), &arguments);
                self.companions.insert((value, self.home(value)), pair.clone());
                self.start(value);
                return put!(self, "extractvalue {} {pair}, 0", pair_type(cx.ty(ty)));
            }
            LimitedOp::LengthRead => {
                let pair = self.companions.get(&(operands[0], self.home(operands[0]))).cloned().unwrap_or_default();
                self.start(value);
                return put!(self, "extractvalue {} {pair}, 1", pair_type(cx.ty(type_of(0))));
            }
            LimitedOp::Select => format!("vp.merge{}", mangled(ty)),
            LimitedOp::Reduce(op) => format!("vp.reduce.{op}{}", mangled(type_of(1))),
            LimitedOp::CountOn => {
                let length = self.temporary("length", format_args!("zext {} to i64", cx.typed(operands[1])));
                arguments[1] = Argument::new("i64", length);
                format!("riscv.vcpop{}.i64", mangled(type_of(0)))
            }
            _ => "<unknown instruction>".into(),
        };
        self.intrinsic(value, flags, &callee, &arguments);
    }

    fn home(&self, value: Value) -> Block {
        self.cx.function.block_of(value).unwrap_or_default()
    }

    /// Defines a value by a call of `llvm.NAME`.
    fn intrinsic(&mut self, value: Value, flags: impl Display, name: &str, arguments: &[Argument]) {
        self.start(value);
        put!(self, "call{flags} ");
        self.callee(self.cx.function.ty(value), &format!("llvm.{name}"), arguments);
    }

    /// Prints such a call on the way to a value, and gives its `%name`.
    fn step(&mut self, stem: &str, result: impl Display, name: &str, arguments: &[Argument]) -> String {
        let list = arguments.iter().map(|it| format!("{} {}{}", it.ty, it.attributes, it.value)).format(", ");
        let step = self.temporary(stem, format_args!("call {result} @llvm.{name}({list})"));
        self.declare(&format!("llvm.{name}"), result, arguments.iter().map(|argument| &argument.ty).format(", "));
        step
    }

    fn splat(&mut self, value: Value, scalar: Value) {
        let cx = self.cx;
        let shape = cx.function.ty(value);
        let ty = cx.ty(shape);
        let first = self.temporary("first", format_args!("insertelement {ty} poison, {}, i64 0", cx.typed(scalar)));
        self.start(value);
        put!(self, "shufflevector {ty} {first}, {ty} poison, {} zeroinitializer", shape.with_element(Scalar::I32));
    }

    /// Gives the intrinsic, and turns `idle, vector, amount` into its arguments.
    fn slide_up(&mut self, ty: Type, arguments: &mut Vec<Argument>) -> String {
        if self.is_riscv() {
            // All lanes, and no promise for those past them.
            arguments.extend([Argument::new("i64", -1), Argument::new("i64", 3)]);
            return format!("riscv.vslideup{}.i64", mangled(ty));
        }
        let mask = ty.with_element(Scalar::BOOL);
        let bounds = [Argument::new("i64", 0), arguments.remove(2)];
        let idle_lanes = self.step("idle", mask, &format!("aarch64.sve.whilelo{}.i64", mangled(mask)), &bounds);
        arguments.insert(0, Argument::new(mask, idle_lanes));
        format!("aarch64.sve.splice{}", mangled(ty))
    }

    /// All fields in a block share one call, since LLVM makes a load of records only of a load that has one user.
    fn field(&mut self, value: Value, records: Value, factor: u32, field: u32) {
        let cx = self.cx;
        let all = fields_type(cx.ty(cx.function.ty(value)), factor);
        let key = (records, self.home(value));
        if !self.companions.contains_key(&key) {
            let name = format!("vector.deinterleave{factor}{}", mangled(cx.function.ty(records)));
            let fields = self.step("fields", &all, &name, &[self.argument(records)]);
            self.companions.insert(key, fields);
        }
        let fields = self.companions[&key].clone();
        self.start(value);
        put!(self, "extractvalue {all} {fields}, {field}");
    }

    /// The register of first faults is read at once, before another load can overwrite it.
    fn load_first_faulting(&mut self, value: Value, address: Value, wanted: Value) {
        let function = self.cx.function;
        let first_wanted = self.first_wanted(value);
        if first_wanted == wanted {
            put!(self, "  call ");
            self.callee(Type::VOID, "llvm.aarch64.sve.setffr", &[]);
            put!(self, "\n");
        }
        let arguments = [first_wanted, address].map(|operand| self.argument(operand));
        let ty = self.cx.ty(function.ty(value));
        let loaded = self.step("loaded", &ty, &format!("aarch64.sve.ldff1{}", mangled(function.ty(value))), &arguments);
        let widen = format!("aarch64.sve.convert.to.svbool{}", mangled(function.ty(wanted)));
        let by_bytes = self.step("wanted", BYTE_MASK, &widen, &arguments[..1]);
        let read = self.step("read", BYTE_MASK, "aarch64.sve.rdffr.z", &[Argument::new(BYTE_MASK, by_bytes)]);
        self.companions.insert((value, self.home(value)), read);
        self.start(value);
        put!(self, "bitcast {ty} {loaded} to {ty}");
    }

    /// The register of first faults only ever loses lanes. So a load of the lanes that the last one has read can go on with it, under
    /// the mask of the first load in that row.
    fn first_wanted(&self, load: Value) -> Value {
        let function = self.cx.function;
        let is_load = |inst: &Inst| matches!(inst.kind, InstKind::Scalable(ScalableOp::FirstFaultLoad(_)));
        let backwards = function.body(self.home(load)).rev().skip_while(|&(value, _)| value != load);
        let mut loads = backwards.filter(|(_, inst)| is_load(inst));
        let mut wanted = loads.next().map_or(load, |(_, inst)| inst.operands[1]);
        for (earlier, inst) in loads {
            let is_its_lanes =
                |mask: &Inst| mask.kind == InstKind::Scalable(ScalableOp::LanesRead) && mask.operands[0] == earlier;
            if !function.inst(wanted).is_some_and(is_its_lanes) {
                break;
            }
            wanted = inst.operands[1];
        }
        wanted
    }

    /// The mask of each field, if this is SVE's access to records of three. LLVM 22 crashes on its general form.
    pub(super) fn mask_of_triples(&self, inst: &Inst) -> Option<Value> {
        let function = self.cx.function;
        let mask = match inst.kind {
            InstKind::MaskedLoad(_) => inst.operands[1],
            InstKind::MaskedStore(_) => self.interleaved(inst.operands[1]).map(|_| inst.operands[2])?,
            _ => return None,
        };
        let masks = self.interleaved(mask).filter(|masks| masks.len() == 3 && !self.is_riscv())?;
        function.ty(mask).is_scalable().then(|| masks.iter().copied().all_equal_value().ok())?
    }

    fn interleaved(&self, records: Value) -> Option<&'a [Value]> {
        let inst = self.cx.function.inst(records)?;
        (inst.kind == InstKind::Scalable(ScalableOp::Interleave)).then_some(&inst.operands)
    }

    pub(super) fn access_triples(&mut self, value: Value, inst: &Inst, mask: Value) {
        let cx = self.cx;
        let place = [mask, inst.operands[0]].map(|operand| self.argument(operand));
        if let InstKind::MaskedStore(_) = inst.kind {
            let fields = self.interleaved(inst.operands[1]).unwrap_or_default();
            let arguments = fields.iter().map(|&field| self.argument(field)).chain(place).collect_vec();
            return self.intrinsic(
                value,
                "",
                &format!("aarch64.sve.st3{}", mangled(cx.function.ty(fields[0]))),
                &arguments,
            );
        }
        let records = cx.function.ty(value);
        let field = records.with_lanes(records.lanes() / 3);
        let all = fields_type(cx.ty(field), 3);
        let fields = self.step("fields", &all, &format!("aarch64.sve.ld3.sret{}", mangled(field)), &place);
        let take = |number: u32| {
            Argument::new(cx.ty(field), self.temporary("field", format_args!("extractvalue {all} {fields}, {number}")))
        };
        // Its users in this block take the fields as they are, so that the records are mostly dead.
        let arguments = (0..3).map(take).collect_vec();
        self.intrinsic(value, "", &format!("vector.interleave3{}", mangled(records)), &arguments);
        self.companions.insert((value, self.home(value)), fields);
    }

    fn is_riscv(&self) -> bool {
        self.cx.module.machine(self.cx.source.index).processor().allows(Feature::RiscvV)
    }
}

fn fields_type(field: impl Display, factor: u32) -> String {
    format!("{{ {} }}", std::iter::repeat_n(&field, factor as usize).format(", "))
}

/// What a first-faulting load gives: the vector, and its length.
fn pair_type(vector: impl Display) -> String {
    format!("{{ {vector}, i32 }}")
}
