//! The work that each target spells in its own way.

use vplan_ir::{GroupSum, Scalar, Type};

use super::writer::{Value, Writer};
use crate::machines::Arch;

impl Writer<'_> {
    /// The sum by the target's intrinsics, if it has any for this width.
    pub fn group_sum(&mut self, sum: GroupSum) -> Option<Value> {
        use GroupSum::*;
        let bits = self.shaped(self.probe.element).bits();
        let ty = Type::vector(Scalar::Int(sum.result_bits()), self.probe.lanes / sum.group());
        let operands = [self.operand(self.probe.element), self.operand(self.probe.element)];
        let from_zero = [vec![self.constant(ty, "zeroinitializer")], operands.to_vec()].concat();
        let arm_set = if self.machine.is_scalable() { "sve" } else { "neon" };
        let (set, suffix) = match bits {
            64 if self.machine.arch == Arch::Aarch64 => ("", ""),
            128 => ("sse2", ""),
            256 if self.machine.cpu != "x86-64-v2" => ("avx2", ""),
            512 => ("avx512", ".512"),
            _ => return None,
        };
        Some(match (self.machine.arch, sum) {
            (Arch::X86, AbsDiffBytes) => self.call(ty, &format!("x86.{set}.psad.bw{suffix}"), &operands),
            (Arch::X86, DotWords) if bits == 512 => self.call(ty, "x86.avx512.pmaddw.d.512", &operands),
            (Arch::X86, DotWords) => self.call(ty, &format!("x86.{set}.pmadd.wd"), &operands),
            (Arch::X86, DotMixedBytes) => self.call(ty, &format!("x86.avx512.vpdpbusd.{bits}"), &from_zero),
            (Arch::Wasm, DotWords) => self.call(ty, "wasm.dot", &operands),
            (Arch::Aarch64, DotSignedBytes) => self.call(ty, &format!("aarch64.{arm_set}.sdot"), &from_zero),
            (Arch::Aarch64, DotUnsignedBytes) => self.call(ty, &format!("aarch64.{arm_set}.udot"), &from_zero),
            (Arch::Aarch64, DotMixedBytes) => self.call(ty, &format!("aarch64.{arm_set}.usdot"), &from_zero),
            _ => return None,
        })
    }

    /// The loaded vector. The answer to where the load has stopped is used here.
    pub fn first_fault_load(&mut self) -> Value {
        let ty = self.shaped(self.probe.element);
        let address = self.parameter(Scalar::Ptr.into());
        let all = self.constant(self.shaped(Scalar::BOOL), "splat (i1 true)");
        if self.machine.arch == Arch::RiscV {
            let count = self.lane_count();
            let call = format!("@llvm.vp.load.ff({address}, {all}, {count})");
            let results = self.call_for_several(&[ty, Scalar::I32.into()], &call);
            self.consume(results[1].clone());
            return results[0].clone();
        }
        self.body.push("call void @llvm.aarch64.sve.setffr()".into());
        let value = self.call(ty, "aarch64.sve.ldff1", &[all, address]);
        let all_bytes = self.constant(Type::vector(Scalar::BOOL, 16), "splat (i1 true)");
        let loaded = self.call(all_bytes.ty, "aarch64.sve.rdffr.z", std::slice::from_ref(&all_bytes));
        let is_whole = self.call(Scalar::BOOL.into(), "aarch64.sve.ptest.last", &[all_bytes, loaded]);
        self.consume(is_whole);
        value
    }

    pub fn slide_up(&mut self) -> Value {
        let places = self.parameter(Scalar::I64.into());
        let idle = self.operand(self.probe.element);
        let value = self.operand(self.probe.element);
        if self.machine.arch == Arch::RiscV {
            let all_lanes = self.constant(places.ty, "-1");
            let any_tail = self.constant(places.ty, "1");
            return self.call(value.ty, "riscv.vslideup", &[idle, value, places, all_lanes, any_tail]);
        }
        let zero = self.constant(places.ty, "0");
        let first = self.call(self.shaped(Scalar::BOOL), "aarch64.sve.whilelo", &[zero, places]);
        self.call(value.ty, "aarch64.sve.splice", &[first, idle, value])
    }

    pub fn active_lanes(&mut self) -> Value {
        let ty = self.shaped(Scalar::BOOL);
        if self.machine.arch == Arch::RiscV {
            let steps = self.call(self.shaped(Scalar::I32), "stepvector", &[]);
            let count = self.broadcast(Scalar::I32);
            return self.define(ty, format!("icmp ult {steps}, {}", count.name));
        }
        let bounds = [self.parameter(Scalar::I64.into()), self.parameter(Scalar::I64.into())];
        self.call(ty, "get.active.lane.mask", &bounds)
    }
}
