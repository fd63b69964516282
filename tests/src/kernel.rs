//! Reads the `// kernel NAME: a=f32[n] b=u8[3*n+1] overlap short n=256` lines of a source file.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use vplan_ir::Scalar;

use crate::tools::package_dir;

/// A function `long NAME(A *a, B *b, C *c, long n)`, and what it is to be called with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kernel {
    /// The function's name.
    pub name: String,
    pub(crate) buffers: [Buffer; 3],
    /// Whether it is also checked with `b` pointing into `a`.
    pub(crate) overlap: bool,
    /// Whether it is timed on a mix of trip counts from 1 to `timed_n`.
    pub(crate) short: bool,
    /// The timed trip count; 0 if it is only checked.
    pub timed_n: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Content {
    Bits,
    Floats,
    /// Floats so small and so whole that their sums are exact in any order.
    WholeFloats,
    /// `__bf16`, which its size does not tell from `_Float16`.
    BFloats,
}

/// An array of `per_square * n * n + per_n * n + extra` elements of `size` bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Buffer {
    pub content: Content,
    pub size: usize,
    pub per_square: usize,
    pub per_n: usize,
    pub extra: usize,
}

impl Buffer {
    const UNUSED: Self = Self { content: Content::Bits, size: 1, per_square: 0, per_n: 0, extra: 0 };

    fn parse(text: &str) -> Option<Self> {
        let (element, length) = text.strip_suffix(']')?.split_once('[')?;
        let content = match element {
            "u8" | "u16" | "u32" | "u64" => Content::Bits,
            "f16" | "f32" | "f64" => Content::Floats,
            "b16" => Content::BFloats,
            "w32" | "w64" => Content::WholeFloats,
            _ => return None,
        };
        let mut buffer = Self { content, size: element[1..].parse::<usize>().ok()? / 8, ..Self::UNUSED };
        for term in length.split('+') {
            let (unknowns, numbers): (Vec<&str>, Vec<&str>) = term.split('*').partition(|&factor| factor == "n");
            let factor = numbers.iter().map(|number| number.parse::<usize>().ok()).product::<Option<usize>>()?;
            **[&mut buffer.extra, &mut buffer.per_n, &mut buffer.per_square].get_mut(unknowns.len())? += factor;
        }
        Some(buffer)
    }

    /// The type of its elements, if they are floats.
    pub fn float(&self) -> Option<Scalar> {
        match (self.content, self.size) {
            (Content::Bits, _) => None,
            (Content::BFloats, _) => Some(Scalar::BF16),
            (_, 2) => Some(Scalar::F16),
            (_, 4) => Some(Scalar::F32),
            _ => Some(Scalar::F64),
        }
    }

    pub fn bytes(&self, n: usize) -> usize {
        ((self.per_square * n + self.per_n) * n + self.extra) * self.size
    }
}

impl Kernel {
    /// Whether a symbol is the kernel's own, or that of a Rust function inside it.
    pub fn owns(&self, symbol: &str) -> bool {
        symbol == self.name || symbol.contains(&format!("{}{}5inner", self.name.len(), self.name))
    }

    /// Whether `n` is the side of a matrix.
    pub(crate) fn is_square(&self) -> bool {
        self.buffers.iter().any(|buffer| buffer.per_square > 0)
    }

    /// The kernels that a source text declares.
    pub(crate) fn all_in(text: &str) -> Result<Vec<Self>> {
        let declarations = text.lines().filter_map(|line| line.strip_prefix("// kernel "));
        declarations.map(|line| Self::parse(line).with_context(|| format!("in `// kernel {line}`"))).collect()
    }

    fn parse(line: &str) -> Result<Self> {
        let (name, words) = line.split_once(':').context("no colon after the name")?;
        let mut kernel =
            Self { name: name.into(), buffers: [Buffer::UNUSED; 3], overlap: false, short: false, timed_n: 4096 };
        for word in words.split_whitespace() {
            let buffer = |text| Buffer::parse(text).with_context(|| format!("cannot read the buffer `{word}`"));
            match word.split_once('=') {
                Some(("a", text)) => kernel.buffers[0] = buffer(text)?,
                Some(("b", text)) => kernel.buffers[1] = buffer(text)?,
                Some(("c", text)) => kernel.buffers[2] = buffer(text)?,
                Some(("n", count)) => kernel.timed_n = count.parse().context("cannot read the trip count")?,
                None if word == "overlap" => kernel.overlap = true,
                None if word == "short" => kernel.short = true,
                _ => bail!("unknown word `{word}`"),
            }
        }
        Ok(kernel)
    }
}

/// The project's kernel files, in the order of their names.
pub fn kernel_sources() -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(package_dir().join("kernels"))?;
    let mut sources = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    sources.retain(|path| path.extension().is_some_and(|extension| extension != "h"));
    sources.sort();
    Ok(sources)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_declaration() {
        let kernels =
            Kernel::all_in("int x;\r\n// kernel k: a=f64[3*n+1] b=u8[2*n*n+n] c=u16[40] overlap n=9\r\n").unwrap();
        let [kernel] = &kernels[..] else { panic!("{kernels:?}") };
        assert_eq!(kernel.buffers.map(|buffer| buffer.bytes(10)), [248, 210, 80]);
        assert_eq!((&*kernel.name, kernel.overlap, kernel.short, kernel.timed_n), ("k", true, false, 9));
    }

    #[test]
    fn refuses_what_it_cannot_read() {
        for words in ["a=f8[n]", "a=u8[n-1]", "a=u8[2n]", "a=u8[n*n*n]", "d=u8[n]", "n=many", "overlaps"] {
            assert!(Kernel::all_in(&format!("// kernel k: {words}")).is_err(), "{words}");
        }
    }
}
