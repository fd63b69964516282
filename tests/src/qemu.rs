//! Starts qemu-user as a machine with vectors of some length, and keeps code clear of a fault in its version 7.2.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::Architecture;

/// An instruction that sets qemu's rounding mode and writes no register. LLVM never emits it.
pub(crate) const ROUNDING_PRIMER: &str = "fcvt.w.s zero, ft0";

/// `guest.c` on one emulated machine.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Qemu {
    pub architecture: Architecture,
    /// The length of its vectors, if they are scalable.
    pub vector_bits: Option<u32>,
    pub program: PathBuf,
}

impl Qemu {
    /// The command that runs the program, with more `options` for qemu.
    pub fn command(&self, options: &[&str]) -> Result<Command> {
        let name = self.architecture.qemu_name().context("qemu does not run this machine")?;
        let mut command = Command::new(format!("qemu-{name}"));
        command.args(["-cpu", &self.cpu()?, "-L", &format!("/usr/{name}-linux-gnu")]).args(options).arg(&self.program);
        Ok(command)
    }

    fn cpu(&self) -> Result<String> {
        let Some(bits) = self.vector_bits else { return Ok("cortex-a72".into()) };
        // For SVE, qemu would take another length without a word.
        let most = self.architecture.vector_bits().last().copied().unwrap_or(0);
        ensure!(
            bits.is_power_of_two() && (128..=most).contains(&bits),
            "the length of vectors must be a power of two from 128 to {most} bits, not {bits}"
        );
        Ok(if self.architecture == Architecture::RiscV {
            // Without the last two, agnostic lanes keep their values, and code that relies on that would pass.
            format!("rv64,v=true,vext_spec=v1.0,vlen={bits},rvv_ta_all_1s=true,rvv_ma_all_1s=true")
        } else {
            format!("max,sve-default-vector-length={}", bits / 8)
        })
    }
}

/// RISC-V assembly with [`ROUNDING_PRIMER`] before each vector conversion that rounds toward zero.
///
/// For `vfcvt.rtz` and its wide and narrow forms, qemu 7.2 sets the dynamic rounding mode and then the static one, and
/// fails an assertion in `decode_save_opc` if one instruction changes the mode twice. It skips the first change if the
/// last mode in the same block was the dynamic one. Blocks end with pages, so the pair is aligned to stay in one.
pub(crate) fn prime_conversions(assembly: &str) -> String {
    let mut primed = String::new();
    for line in assembly.lines() {
        let mnemonic = line.split_whitespace().next().unwrap_or_default();
        if mnemonic.starts_with("vf") && mnemonic.contains("cvt.rtz.") {
            primed += &format!(".p2align 3\n{ROUNDING_PRIMER}\n");
        }
        primed += line;
        primed += "\n";
    }
    primed
}
