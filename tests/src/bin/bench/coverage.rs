//! Which of the kernels that are vectorized for x86-64-v3 get scalable vectors on another machine.

use std::fmt;
use std::path::Path;

use anyhow::Result;
use vplan_tests::{Floats, KernelFile};

#[derive(Default)]
pub struct Coverage {
    scalable: usize,
    /// The kernels that get vectors of a fixed length instead.
    fixed: Vec<String>,
    /// Those that get none.
    scalar: Vec<String>,
}

impl Coverage {
    /// Adds the kernels of `file`, which was built from `source` with `floats`.
    pub fn add(
        &mut self,
        vplan: &Path,
        file: &KernelFile,
        options: &[String],
        source: &Path,
        floats: Floats,
    ) -> Result<()> {
        let (_, on_x86) = KernelFile::new(source, "x86-64-v3", floats)?.vectorize(vplan, &[])?;
        let (_, remarks) = file.vectorize(vplan, options)?;
        for kernel in &file.kernels {
            if !on_x86.iter().any(|remark| remark.vectorized && kernel.owns(&remark.function)) {
                continue;
            }
            let own = || remarks.iter().filter(|remark| kernel.owns(&remark.function));
            if own().any(|remark| remark.scalable == Some(true)) {
                self.scalable += 1;
            } else if own().any(|remark| remark.vectorized) {
                self.fixed.push(kernel.name.clone());
            } else {
                self.scalar.push(kernel.name.clone());
            }
        }
        Ok(())
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = self.scalable + self.fixed.len() + self.scalar.len();
        write!(f, "{} of the {all} kernels that are vectorized for x86-64-v3 get scalable vectors", self.scalable)?;
        for (what, names) in [("fixed vectors", &self.fixed), ("no vectors", &self.scalar)] {
            if !names.is_empty() {
                write!(f, "\n    {what}: {}", names.join(" "))?;
            }
        }
        Ok(())
    }
}
