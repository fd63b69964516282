//! What `vsetvli` sets. The same vector instruction costs more or less under each setting.

use std::fmt;

use crate::assembly::Instruction;

#[derive(Clone, Copy)]
pub struct Setting {
    /// SEW.
    pub element_bits: f64,
    /// LMUL, which may be a fraction.
    pub registers: f64,
}

impl Setting {
    /// The setting that `inst` runs under, if it is a vector instruction of RISC-V.
    pub fn of(inst: &Instruction) -> Option<Self> {
        Self::read(inst.text.split_once(" # ")?.1)
    }

    /// The setting in a list of operands such as `a0, zero, e32, mf2, ta, ma`.
    pub fn read(operands: &str) -> Option<Self> {
        let mut words = operands.split(", ").skip_while(|word| !word.starts_with('e'));
        let element_bits = words.next()?[1..].parse().ok()?;
        let group = words.next()?.strip_prefix('m')?;
        let registers = match group.strip_prefix('f') {
            Some(parts) => 1.0 / parts.parse::<f64>().ok()?,
            None => group.parse().ok()?,
        };
        Some(Self { element_bits, registers })
    }

    pub fn lanes(self, register_bits: f64) -> f64 {
        register_bits * self.registers / self.element_bits
    }

    /// The comments that tell llvm-mca the setting.
    pub fn instruments(self) -> String {
        format!("# LLVM-MCA-RISCV-LMUL {}\n# LLVM-MCA-RISCV-SEW E{}\n", self.group().to_uppercase(), self.element_bits)
    }

    fn group(self) -> String {
        if self.registers < 1.0 { format!("mf{}", 1.0 / self.registers) } else { format!("m{}", self.registers) }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "e{}, {}", self.element_bits, self.group())
    }
}
