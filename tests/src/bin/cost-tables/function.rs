//! Writes the LLVM function that does the work of one cell, and as little else as possible.
//!
//! Operands are arguments and results go to a tail call or to empty inline assembly, so all of them are in registers.
//! A mask cannot be an argument where it has a layout of its own: it comes from a comparison, whose cost is taken off.

mod intrinsics;
mod lanes;
mod memory;
mod writer;

use itertools::Itertools;
use vplan_ir::target::Work;
use vplan_ir::{BinaryOp, GroupSum, Intrinsic, Op, Scalar};

use self::writer::{Value, Writer};
use crate::machines::{Arch, Machine};
use crate::probe::Probe;

/// The LLVM function of a probe.
pub struct Function {
    pub text: String,
    /// How many of its parameters are scalars that go in general registers.
    pub integer_parameters: usize,
}

impl Probe {
    /// The function, under this name.
    pub fn function(self, name: &str, machine: &Machine) -> Function {
        let mut writer = Writer::new(self, machine);
        if self.exists(machine) {
            writer.work();
        }
        let extra = match (self.work, machine.arch) {
            (Work::GroupSum(_), Arch::Aarch64) => "+dotprod,+i8mm",
            (Work::GroupSum(_), Arch::Wasm | Arch::RiscV) => "",
            (Work::GroupSum(GroupSum::DotMixedBytes), _) if machine.has_mask_registers => "+avx512vnni",
            (Work::GroupSum(GroupSum::DotMixedBytes), _) => "+avxvnni",
            // With the short cut for small operands, both ways through a division would be counted.
            (_, Arch::X86) => "-idivq-to-divl",
            (_, Arch::Aarch64 | Arch::RiscV | Arch::Wasm) => "",
        };
        let features = [machine.features, extra].into_iter().filter(|list| !list.is_empty()).join(",");
        let parameters = writer.parameters.join(", ");
        let body = writer.body.join("\n");
        let cpu = machine.cpu;
        let bits = machine.vector_bits;
        let widths = match machine.arch {
            Arch::RiscV => "vscale_range(2,1024)".to_owned(),
            _ if machine.is_scalable() => "vscale_range(1,16)".to_owned(),
            _ => format!("\"prefer-vector-width\"=\"{bits}\" \"min-legal-vector-width\"=\"{bits}\""),
        };
        let text = format!(
            "define void @{name}({parameters}) nounwind \"target-cpu\"=\"{cpu}\" \"target-features\"=\"{features}\" \
             {widths} {{\n{body}\nret void\n}}\n"
        );
        Function { text, integer_parameters: writer.integer_parameters }
    }
}

impl Writer<'_> {
    fn work(&mut self) {
        let Probe { work, element, lanes } = self.probe;
        let ty = self.shaped(element);
        let result = match work {
            Work::Op(op @ (Op::ICmp(_) | Op::FCmp(_))) => self.operation(op, element, Scalar::BOOL),
            Work::Op(op) => self.operation(op, element, element),
            Work::Convert(op, result) => self.operation(op, element, result),
            Work::ByConstant(op) => {
                let constant = if op.is_division() {
                    10
                } else if op.is_shift() {
                    5
                } else {
                    87
                };
                let constant = if lanes == 1 { constant.to_string() } else { format!("splat ({element} {constant})") };
                let left = self.operand(element);
                self.define(ty, format!("{op} {left}, {constant}"))
            }
            Work::Broadcast => self.broadcast(element),
            Work::Reverse => self.reverse(),
            Work::Splice => self.splice(),
            Work::Pack => self.pack(),
            Work::Unpack => return self.unpack(),
            Work::Compress => self.compress(),
            Work::SlideUp => self.slide_up(),
            Work::ActiveLanes => self.active_lanes(),
            Work::FirstFaultLoad => self.first_fault_load(),
            Work::OrderedSum => {
                let operands = [self.parameter(element.into()), self.operand(element)];
                self.call(element.into(), "vector.reduce.fadd", &operands)
            }
            Work::Reduce(op) => {
                let start = op.rounds().then(|| self.constant(element.into(), "-0.0"));
                let operands = start.into_iter().chain([self.operand(element)]).join(", ");
                let flags = if op.rounds() { "reassoc" } else { "" };
                let call = format!("call {flags} {} @llvm.vector.reduce.{op}({operands})", self.spell(element.into()));
                self.define(element.into(), call)
            }
            Work::TestMask => {
                let mask = self.operand(Scalar::BOOL);
                self.call(Scalar::BOOL.into(), "vector.reduce.or", &[mask])
            }
            Work::GroupSum(sum) => match self.group_sum(sum) {
                Some(result) => result,
                None => return,
            },
            // A branch is no instruction to time by itself. The engine's takes a slot, as an addition does.
            Work::Branch if self.machine.arch == Arch::Wasm => {
                self.operation(BinaryOp::Add.into(), Scalar::I32, Scalar::I32)
            }
            Work::Branch => {
                let branch = match self.machine.arch {
                    Arch::X86 => "jne .",
                    Arch::RiscV => "bnez a0, .",
                    _ => "b.ne .",
                };
                return self.body.push(format!("call void asm sideeffect \"{branch}\", \"\"()"));
            }
            _ => return self.memory(),
        };
        self.consume(result);
    }

    fn operation(&mut self, op: Op, element: Scalar, result: Scalar) -> Value {
        let is_mask = |index| op == Op::Select && index == 0;
        let types = (0..op.arity()).map(|index| if is_mask(index) { Scalar::BOOL } else { element });
        let mut operands = types.map(|element| self.operand(element)).collect_vec();
        let ty = self.shaped(result);
        match op {
            Op::Cast(_) => self.define(ty, format!("{op} {} to {}", operands[0], self.spell(ty))),
            Op::Select | Op::FNeg => self.define(ty, format!("{op} {}", operands.iter().format(", "))),
            Op::Intrinsic(intrinsic) => {
                if matches!(intrinsic, Intrinsic::Abs | Intrinsic::Ctlz | Intrinsic::Cttz) {
                    operands.push(self.constant(Scalar::BOOL.into(), "false"));
                }
                self.call(ty, intrinsic.name(), &operands)
            }
            _ => self.define(ty, format!("{op} {}, {}", operands[0], operands[1].name)),
        }
    }
}
