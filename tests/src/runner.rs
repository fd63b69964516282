//! Checks and times builds of a kernel file, each kernel in a process of its own.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fmt, fs, iter};

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use rayon::prelude::*;

use crate::case::Case;
use crate::machine::Guest;
use crate::tools::run;
use crate::worker::{Job, Task};
use crate::{Build, Estimate, Floats, Kernel, KernelFile};

/// How a build of a kernel went wrong, and on which input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Its result or its memory is not the reference's.
    Differs(String),
    /// It touched a page that it must not, trapped, or did not end.
    Crashes(String),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Differs(text) | Self::Crashes(text)) = self;
        f.write_str(text)
    }
}

/// Runs kernels in child processes.
pub struct Runner {
    /// A program that passes the argument of `--worker` to [`crate::worker::work`], as `bench` does.
    pub worker: PathBuf,
}

impl Runner {
    /// For each kernel of the file, the fault of each build, if it has one.
    pub fn check(&self, file: &KernelFile, builds: &[Build]) -> Result<Vec<Vec<Option<Fault>>>> {
        let libraries = builds.iter().map(|build| &*build.library).collect_vec();
        let check = |kernel| self.compare(file, kernel, &file.reference, &libraries);
        let mut faults = file.kernels.par_iter().map(check).collect::<Result<Vec<_>>>()?;
        if file.floats == Floats::Default {
            self.excuse_fusing(file, builds, &mut faults)?;
        }
        Ok(faults)
    }

    /// The same for one kernel, whose builds must round just as the source says.
    pub fn check_exactly(&self, file: &KernelFile, kernel: &Kernel, builds: &[Build]) -> Result<Vec<Option<Fault>>> {
        self.compare(file, kernel, &file.reference, &builds.iter().map(|build| &*build.library).collect_vec())
    }

    /// Nanoseconds a call for each build, all of which have passed the check. The first sets the length of a round.
    pub fn time(&self, file: &KernelFile, kernel: &Kernel, builds: &[&Build]) -> Result<Vec<f64>> {
        let libraries = builds.iter().map(|build| &*build.library);
        let guest = file.guests().into_iter().next();
        let answer = run(&mut self.command(guest, kernel, &file.reference, libraries, Task::Time)?)?;
        Ok(serde_json::from_str(&answer)?)
    }

    /// The cost of a call under qemu, at the file's first length of vectors, with the cycles of llvm-mca's model of `cpu`.
    pub fn estimate(&self, file: &KernelFile, kernel: &Kernel, build: &Build, cpu: &str) -> Result<Estimate> {
        let guest = file.guests().into_iter().next();
        let task = Task::Estimate { cpu: cpu.into() };
        let answer = run(&mut self.command(guest, kernel, &file.reference, iter::once(&*build.library), task)?)?;
        Ok(serde_json::from_str(&answer)?)
    }

    /// Each execution of a `fmuladd` may round once or twice, so a right build can differ from the reference, and from
    /// any other fixed set of answers. Rather than allow an error of some size, this takes the freedom away: the same
    /// IR is compiled with no `fmuladd` fused, and must match a reference with none fused, bit for bit.
    fn excuse_fusing(&self, file: &KernelFile, builds: &[Build], faults: &mut [Vec<Option<Fault>>]) -> Result<()> {
        let differs = |fault: &Option<Fault>| matches!(fault, Some(Fault::Differs(_)));
        let suspects = (0..builds.len()).filter(|&build| faults.iter().any(|row| differs(&row[build]))).collect_vec();
        if suspects.is_empty() {
            return Ok(());
        }
        let strict = file.unoptimized(Floats::Strict)?;
        let twins = suspects.par_iter().map(|&build| file.unfused(&builds[build])).collect::<Result<Vec<_>>>()?;
        let twins = twins.iter().map(|twin| &**twin).collect_vec();
        file.kernels.par_iter().zip(faults).filter(|(_, row)| row.iter().any(differs)).try_for_each(|(kernel, row)| {
            let fusing_matters = differs(&self.compare(file, kernel, &file.reference, &[&strict])?[0]);
            if fusing_matters {
                for (&build, fault) in suspects.iter().zip(self.compare(file, kernel, &strict, &twins)?) {
                    if differs(&row[build]) {
                        row[build] = fault;
                    }
                }
            }
            Ok(())
        })
    }

    /// Checks libraries against a reference at each length of vectors, and gives the first fault of each.
    fn compare(
        &self,
        file: &KernelFile,
        kernel: &Kernel,
        reference: &Path,
        libraries: &[&Path],
    ) -> Result<Vec<Option<Fault>>> {
        let mut faults = vec![None; libraries.len()];
        let guests = file.guests();
        if guests.is_empty() {
            self.compare_on(None, file, kernel, reference, libraries, &mut faults)?;
        }
        for guest in &guests {
            self.compare_on(Some(guest), file, kernel, reference, libraries, &mut faults)?;
        }
        Ok(faults)
    }

    /// Checks the libraries that have no fault yet. After a crash it starts again without the library that crashed.
    fn compare_on(
        &self,
        guest: Option<&Guest>,
        file: &KernelFile,
        kernel: &Kernel,
        reference: &Path,
        libraries: &[&Path],
        faults: &mut [Option<Fault>],
    ) -> Result<()> {
        let length = guest.and_then(Guest::vector_bits).map(|bits| format!(" bits={bits}")).unwrap_or_default();
        let progress = file.scratch_path("progress");
        loop {
            fs::write(&progress, [0; 8])?;
            let alive = faults.iter().positions(Option::is_none).collect_vec();
            let task = Task::Check { progress: progress.clone() };
            let mut worker =
                self.command(guest.cloned(), kernel, reference, alive.iter().map(|&index| libraries[index]), task)?;
            let output = worker.output().with_context(|| format!("cannot start {}", self.worker.display()))?;
            if output.status.success() {
                let differences: Vec<Option<String>> = serde_json::from_slice(&output.stdout)?;
                for (&index, text) in alive.iter().zip(differences) {
                    faults[index] = text.map(|text| Fault::Differs(text + &length));
                }
                return Ok(());
            }
            let what = match output.status.signal() {
                Some(libc::SIGALRM) => "does not end".into(),
                Some(_) => format!("ends with {}", output.status),
                None => bail!("cannot run {}: {}", kernel.name, String::from_utf8_lossy(&output.stderr).trim_end()),
            };
            let noted = fs::read(&progress)?;
            let [library, case] = [0, 1].map(|word| u32::from_le_bytes(noted.as_chunks().0[word]) as usize);
            let what = format!("{what} at {}{length}", Case::all(kernel, guest.is_some())[case]);
            let Some(build) = library.checked_sub(1) else { bail!("the unoptimized {} {what}", kernel.name) };
            faults[alive[build]] = Some(Fault::Crashes(what));
        }
    }

    fn command<'a>(
        &self,
        guest: Option<Guest>,
        kernel: &Kernel,
        reference: &'a Path,
        libraries: impl Iterator<Item = &'a Path>,
        task: Task,
    ) -> Result<Command> {
        let libraries = iter::once(reference).chain(libraries).map(Path::to_owned).collect();
        let job = Job { kernel: kernel.clone(), libraries, guest, task };
        let mut command = Command::new(&self.worker);
        command.arg("--worker").arg(serde_json::to_string(&job)?);
        Ok(command)
    }
}
