//! Calls kernels, on this CPU or under an emulator, with page protection around their buffers.
//!
//! The buffers lie in a file in memory that is mapped twice. The checker fills and compares them through a plain
//! view. Kernels get a view in which only the pages of the buffers are mapped, and of those only the ones that the
//! reference has stored to are writable. So a stray access ends the process, and [`crate::Runner`] reports it.

#![expect(unsafe_code, reason = "maps memory and calls compiled code")]

use std::arch::asm;
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{self, Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{io, mem, ptr, thread};

use anyhow::{Context, Result, anyhow, bail, ensure};
use itertools::chain;
use libloading::Library;
use memmap2::{MmapMut, MmapRaw};
use serde::{Deserialize, Serialize};

use crate::case::{Input, PAGE};
use crate::qemu::Qemu;
use crate::tools::package_dir;
use crate::trace::{LOG_OPTIONS, Trace};

/// How long a call may take before it counts as endless.
const PATIENCE_SECONDS: u32 = 60;

/// A kernel ignores the last argument, and the result of a `_prepare` function means nothing.
type Function = unsafe extern "C" fn(*mut u8, *mut u8, *mut u8, usize, u64) -> i64;

/// The functions that a machine can call: the kernel's `_prepare`, which may be absent, then the kernel in each library.
pub(crate) const PREPARE: usize = 0;
pub(crate) const REFERENCE: usize = 1;

pub(crate) trait Machine {
    /// Calls a function. Up to [`REFERENCE`], it first sets which pages are mapped and finds which are stored to.
    fn call(&mut self, function: usize, input: &Input) -> Result<i64>;
}

/// A file of zeros in memory, which a child process inherits.
pub(crate) fn memory_file(bytes: usize) -> Result<File> {
    // SAFETY: the name is a C string, and nothing else owns the new descriptor.
    let file = unsafe {
        let descriptor = libc::memfd_create(c"buffers".as_ptr(), 0);
        ensure!(descriptor >= 0, io::Error::last_os_error());
        File::from_raw_fd(descriptor)
    };
    file.set_len(bytes as u64)?;
    Ok(file)
}

pub(crate) fn map(file: &File) -> Result<MmapMut> {
    // SAFETY: only a kernel changes the file behind this view, and no slice of it is held across a call.
    Ok(unsafe { MmapMut::map_mut(file) }?)
}

/// Crashes are expected here, and should leave no files.
pub(crate) fn forbid_core_dumps() {
    // SAFETY: the pointer is to a valid limit.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
}

/// The start and end of each window while the reference runs, and zeros otherwise.
static LEARNING: [[AtomicUsize; 2]; 3] = [const { [const { AtomicUsize::new(0) }; 2] }; 3];

extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: `info` comes from the system, and a page is changed only if it is in the kernels' view.
    unsafe {
        let address = (*info).si_addr() as usize;
        if LEARNING.iter().any(|[start, end]| (start.load(SeqCst)..end.load(SeqCst)).contains(&address)) {
            libc::mprotect((address / PAGE * PAGE) as *mut c_void, PAGE, libc::PROT_READ | libc::PROT_WRITE);
        } else {
            libc::signal(signal, libc::SIG_DFL);
        }
    }
}

pub(crate) struct Native {
    view: MmapRaw,
    functions: Vec<Option<Function>>,
    _libraries: Vec<Library>,
}

impl Native {
    pub fn new(memory: &File, kernel: &str, libraries: &[PathBuf]) -> Result<Self> {
        // SAFETY: the libraries were built from kernel files, whose functions have this type. The handler calls only
        // what a handler may.
        unsafe {
            let libraries = libraries.iter().map(|path| Library::new(path)).collect::<Result<Vec<_>, _>>()?;
            let mut functions = vec![libraries[0].get(format!("{kernel}_prepare").as_bytes()).ok().map(|found| *found)];
            for library in &libraries {
                functions.push(Some(*library.get::<Function>(kernel.as_bytes())?));
            }
            let handler = on_fault as *const () as usize;
            let action = libc::sigaction { sa_sigaction: handler, sa_flags: libc::SA_SIGINFO, ..mem::zeroed() };
            libc::sigaction(libc::SIGSEGV, &action, ptr::null_mut());
            Ok(Self { view: MmapRaw::map_raw(memory)?, functions, _libraries: libraries })
        }
    }

    /// Times `calls` calls on the plain view, taking trip counts from `counts` in turn.
    pub fn time(
        &self,
        function: usize,
        memory: &mut [u8],
        input: &Input,
        counts: &[usize; 256],
        calls: usize,
    ) -> Duration {
        /// Repeated updates in place must not end up timing denormals, so those are read and written as zero.
        const FLUSHING: u32 = 0x9fc0;
        const USUAL: u32 = 0x1f80;
        let Some(function) = self.functions[function] else { return Duration::ZERO };
        let base = memory.as_mut_ptr();
        let [a, b, c] = input.pointers.map(|offset| base.wrapping_add(offset));
        let start = Instant::now();
        // SAFETY: the buffers are as large as the kernel declares, and no Rust code uses floats in the changed mode.
        unsafe {
            libc::alarm(PATIENCE_SECONDS);
            asm!("ldmxcsr [{}]", in(reg) &FLUSHING);
            for call in 0..calls {
                function(a, b, c, counts[call % 256], 0);
            }
            asm!("ldmxcsr [{}]", in(reg) &USUAL);
        }
        start.elapsed()
    }
}

impl Machine for Native {
    fn call(&mut self, index: usize, input: &Input) -> Result<i64> {
        let Some(function) = self.functions[index] else { return Ok(0) };
        let at = |offset| self.view.as_mut_ptr().wrapping_add(offset);
        // SAFETY: Rust never reads or writes through this view, and a call that leaves its windows ends the process.
        unsafe {
            if index <= REFERENCE {
                libc::alarm(PATIENCE_SECONDS);
                ensure!(libc::mprotect(at(0).cast(), self.view.len(), libc::PROT_NONE) == 0, "cannot unmap pages");
                for (window, [start, end]) in input.windows.iter().zip(&LEARNING) {
                    libc::mprotect(at(window.start).cast(), window.len(), libc::PROT_READ);
                    start.store(at(window.start) as usize, SeqCst);
                    end.store(at(window.end) as usize, SeqCst);
                }
            }
            let [a, b, c] = input.pointers.map(at);
            let result = function(a, b, c, input.n, input.seed);
            LEARNING.as_flattened().iter().for_each(|bound| bound.store(0, SeqCst));
            Ok(result)
        }
    }
}

/// What runs the libraries of another machine.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Guest {
    /// `guest.c`, under qemu-user.
    Qemu(Qemu),
    /// `guest.js`, which can time them too.
    Node,
}

impl Guest {
    /// The length of its vectors, if they are scalable.
    pub fn vector_bits(&self) -> Option<u32> {
        match self {
            Self::Qemu(qemu) => qemu.vector_bits,
            Self::Node => None,
        }
    }
}

/// A [`Guest`] that does what [`Native`] does, on requests through a pipe.
pub(crate) struct Emulated(Child);

impl Emulated {
    pub fn new(guest: &Guest, memory: &File, kernel: &str, libraries: &[PathBuf]) -> Result<Self> {
        let memory = memory.as_raw_fd().to_string();
        let mut command;
        match guest {
            Guest::Qemu(qemu) => {
                command = qemu.command(&[])?;
                command.args([memory, PATIENCE_SECONDS.to_string()]);
            }
            Guest::Node => {
                // Without its first tier, the engine optimizes each function before it runs.
                command = Command::new("timeout");
                command.args(["--signal=KILL", &(10 * PATIENCE_SECONDS).to_string(), "node", "--no-liftoff"]);
                command.arg(package_dir().join("src/guest.js")).arg(memory);
            }
        }
        Self::start(command, kernel, libraries)
    }

    /// Calls the kernel of the library after the reference with each of `counts`, and gives all that it executed.
    pub fn trace(
        qemu: &Qemu,
        memory: &File,
        kernel: &str,
        libraries: &[PathBuf],
        input: &Input,
        counts: &[usize],
    ) -> Result<Trace> {
        let mut command = qemu.command(&LOG_OPTIONS)?;
        command.args([memory.as_raw_fd().to_string(), PATIENCE_SECONDS.to_string()]).stderr(Stdio::piped());
        let mut guest = Self::start(command, kernel, libraries)?;
        let log = guest.0.stderr.take().context("qemu has no log")?;
        // qemu stops whenever the pipe is full.
        let reader = thread::spawn(|| Trace::read(BufReader::new(log)));
        for &n in counts {
            guest.call(REFERENCE + 1, &Input { n, ..input.clone() })?;
        }
        drop(guest);
        reader.join().map_err(|_| anyhow!("cannot read qemu's log"))?
    }

    fn start(mut command: Command, kernel: &str, libraries: &[PathBuf]) -> Result<Self> {
        command.arg(kernel).args(libraries).stdin(Stdio::piped()).stdout(Stdio::piped());
        Ok(Self(command.spawn().with_context(|| format!("cannot start {}", command.get_program().display()))?))
    }

    /// As [`Native::time`].
    pub fn time(&mut self, function: usize, input: &Input, counts: &[usize; 256], calls: usize) -> Result<Duration> {
        Ok(Duration::from_nanos(self.request(function, input, calls, counts)? as u64))
    }

    fn exchange(&mut self, request: &[u8]) -> Option<i64> {
        let mut reply = [0; 8];
        self.0.stdin.as_mut()?.write_all(request).ok()?;
        self.0.stdout.as_mut()?.read_exact(&mut reply).ok()?;
        Some(i64::from_le_bytes(reply))
    }

    /// With no `calls`, it asks for one call and its result.
    fn request(&mut self, function: usize, input: &Input, calls: usize, counts: &[usize]) -> Result<i64> {
        let windows = input.windows.iter().flat_map(|window| [window.start, window.end]);
        let words =
            chain!([function, input.n, input.seed as usize, calls], input.pointers, windows, counts.iter().copied());
        if let Some(result) = self.exchange(&words.flat_map(usize::to_le_bytes).collect::<Vec<_>>()) {
            return Ok(result);
        }
        let status = self.0.wait()?;
        let Some(signal) = status.signal() else { bail!("the emulator ended with {status}") };
        // SAFETY: ends this process as the kernel would have, had it run here.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
        process::abort()
    }
}

impl Machine for Emulated {
    fn call(&mut self, function: usize, input: &Input) -> Result<i64> {
        self.request(function, input, 0, &[])
    }
}

impl Drop for Emulated {
    fn drop(&mut self) {
        // Waiting closes the pipe, at which the guest ends.
        let _ = self.0.wait();
    }
}
