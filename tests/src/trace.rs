//! Reads the instructions that kernels executed from qemu's log.
//!
//! qemu lists each block of code when it translates it, and names it again each time that it runs:
//!
//! ```text
//! IN:
//! 0x004000e0:  f1000421  subs     x1, x1, #1
//! 0x004000e4:  54ffffc1  b.ne     #0x4000dc
//!
//! Trace 0: 0x7f06080002c0 [0000000001009331/00000000004000e0/00000001/00000200] symbol
//! ```

use std::collections::HashMap;
use std::io::BufRead;
use std::mem;
use std::ops::Range;

use anyhow::{Context, Result};

/// The options that make qemu write such a log to its standard error.
pub(crate) const LOG_OPTIONS: [&str; 2] = ["-d", "in_asm,exec,nochain"];

/// The function of `guest.c` that does nothing but call a kernel.
const CALLER: &str = "call_kernel";

pub(crate) struct Instruction {
    pub address: u64,
    pub bytes: Vec<u8>,
}

/// What ran during some calls, in the kernel and in all that it called.
#[derive(Default)]
pub(crate) struct Trace {
    /// Blocks may overlap, so an address can be here more than once.
    pub instructions: Vec<Instruction>,
    /// Ranges of `instructions`.
    blocks: Vec<Range<usize>>,
    /// The blocks, in the order that they ran.
    order: Vec<u32>,
}

impl Trace {
    /// Reads a log to its end.
    pub fn read(log: impl BufRead) -> Result<Self> {
        let mut trace = Self::default();
        // A block's name is the address of its translation, since one piece of code can have several.
        let mut blocks = HashMap::new();
        let mut listed = Vec::new();
        let mut was_in_caller = false;
        let mut is_in_call = false;
        for line in log.lines() {
            let line = line?;
            if line.starts_with("0x") {
                listed.push(Instruction::parse(&line).with_context(|| format!("cannot read qemu's line `{line}`"))?);
            }
            let Some(rest) = line.strip_prefix("Trace 0: 0x") else { continue };
            let name = u64::from_str_radix(rest.split(' ').next().unwrap_or_default(), 16)?;
            let new = mem::take(&mut listed);

            // The caller runs once on the way in and once on the way out.
            let is_in_caller = rest.ends_with(CALLER);
            is_in_call ^= is_in_caller && !was_in_caller;
            was_in_caller = is_in_caller;

            if !new.is_empty() {
                blocks.insert(name, Block::Unused(new));
            }
            if is_in_call && !is_in_caller {
                let block = blocks.get_mut(&name).context("qemu ran a block that it did not list")?;
                trace.run(block);
            }
        }
        Ok(trace)
    }

    fn run(&mut self, block: &mut Block) {
        let number = match block {
            Block::Used(number) => *number,
            Block::Unused(instructions) => {
                let start = self.instructions.len();
                self.instructions.append(instructions);
                self.blocks.push(start..self.instructions.len());
                self.blocks.len() as u32 - 1
            }
        };
        *block = Block::Used(number);
        self.order.push(number);
    }

    /// Indices of `instructions`, in the order that they ran.
    pub fn executed(&self) -> impl Iterator<Item = usize> {
        self.order.iter().flat_map(|&block| self.blocks[block as usize].clone())
    }
}

/// Most blocks only start the program. They stay out of the trace, so that nothing has to disassemble them.
enum Block {
    Unused(Vec<Instruction>),
    Used(u32),
}

impl Instruction {
    /// qemu's own text for it is of no use: it knows no SVE, and LLVM cannot read its RISC-V.
    fn parse(line: &str) -> Option<Self> {
        let (address, rest) = line.strip_prefix("0x")?.split_once(':')?;
        let digits = rest.split_whitespace().next()?;
        let bytes = u32::from_str_radix(digits, 16).ok()?.to_le_bytes().get(..digits.len() / 2)?.to_vec();
        Some(Self { address: u64::from_str_radix(address, 16).ok()?, bytes })
    }
}
