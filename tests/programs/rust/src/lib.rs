//! What the drivers of Rust crates share. They take the arguments and variables that `../harness.c` describes.

use std::hint::black_box;
use std::path::PathBuf;
use std::{env, fs, process};

/// The width and the height of [`picture`].
pub const SIDE: usize = 512;

/// Runs the operations that the command line names, or lists them all.
pub struct Harness {
    is_listing: bool,
    /// Those that have not run yet.
    names: Vec<String>,
    seconds: f64,
    outputs: Option<PathBuf>,
}

/// The whole of a driver's `main`.
pub fn run(operations: fn(&mut Harness)) {
    let names: Vec<String> = env::args().skip(1).collect();
    let seconds = env::var("DRIVER_SECONDS").map_or(1.0, |text| text.parse().expect("DRIVER_SECONDS is a number"));
    let outputs = env::var_os("DRIVER_OUTPUTS").map(PathBuf::from);
    let mut harness = Harness { is_listing: names.is_empty(), names, seconds, outputs };
    operations(&mut harness);
    if let Some(name) = harness.names.first() {
        eprintln!("there is no operation {name}");
        process::exit(1);
    }
}

impl Harness {
    /// `work` should take 1 to 5 milliseconds. What it returns is compared with the other side's.
    #[inline(never)]
    pub fn operation<T: Element>(&mut self, name: &str, work: &mut dyn FnMut() -> Vec<T>) {
        if self.is_listing {
            println!("{name}");
        }
        let Some(position) = self.names.iter().position(|wanted| wanted == name) else { return };
        self.names.remove(position);
        let mut output = Vec::new();
        self.time(name, &mut || output = work());
        if let Some(folder) = &self.outputs {
            fs::write(folder.join(name), T::bytes(output)).expect("DRIVER_OUTPUTS is a folder");
        }
    }

    #[inline(never)]
    fn time(&self, name: &str, work: &mut dyn FnMut()) {
        let mut best = f64::MAX;
        let mut total = 0.0;
        let mut runs = 0;
        // The first run only warms the caches.
        while runs < 2 || total < self.seconds {
            let started = cpu_seconds();
            black_box(&mut *work)();
            let seconds = cpu_seconds() - started;
            best = best.min(seconds);
            total += seconds;
            runs += 1;
        }
        println!("{name} {best:.9}");
    }
}

/// What outputs are made of.
pub trait Element: Sized {
    fn bytes(all: Vec<Self>) -> Vec<u8>;
}

impl Element for u8 {
    fn bytes(all: Vec<u8>) -> Vec<u8> {
        all
    }
}

impl Element for f32 {
    fn bytes(all: Vec<f32>) -> Vec<u8> {
        all.into_iter().flat_map(f32::to_le_bytes).collect()
    }
}

/// Makes work that is too short to time longer. Returns its last result.
pub fn repeat<T>(times: usize, work: &mut dyn FnMut() -> T) -> T {
    for _ in 1..times {
        black_box(black_box(&mut *work)());
    }
    black_box(work)()
}

/// Time in which another process had the core does not count.
fn cpu_seconds() -> f64 {
    const CLOCK_THREAD_CPUTIME_ID: i32 = 3;
    unsafe extern "C" {
        fn clock_gettime(clock: i32, time: &mut [i64; 2]) -> i32;
    }
    let mut time = [0; 2];
    // SAFETY: the standard library has no such clock. On x86-64 Linux, a `timespec` is two 64-bit integers.
    unsafe { clock_gettime(CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time[0] as f64 + time[1] as f64 * 1e-9
}

/// Smooth shapes under a little noise, which compress as a photograph does.
#[inline(never)]
pub fn picture(channels: usize) -> Vec<u8> {
    let wave = |phase: usize| (phase % 200).abs_diff(100);
    let mut noise = 1u32;
    let mut samples = Vec::with_capacity(SIDE * SIDE * channels);
    for y in 0..SIDE {
        for x in 0..SIDE {
            for channel in 0..channels {
                noise = noise.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
                let shade = wave(x * x / 300 + y + 40 * channel) + wave(x * y / 170 + 7 * channel);
                samples.push(shade as u8 + (noise >> 29) as u8);
            }
        }
    }
    samples
}
