//! Transforms of a power of two, of mixed radix, and of a prime length.

use harness::{picture, repeat};
use rustfft::FftPlannerScalar;
use rustfft::num_complex::Complex;

fn main() {
    harness::run(|harness| {
        let rgb = picture(3);
        for (length, times) in [(1024, 4), (960, 4), (1009, 1)] {
            let fft = FftPlannerScalar::<f32>::new().plan_fft_forward(length);
            let signal: Vec<_> =
                (0..64 * length).map(|i| Complex::new(rgb[i].into(), rgb[i + length].into())).collect();
            harness.operation(&format!("forward-{length}"), &mut || {
                let spectrum = repeat(times, &mut || {
                    let mut spectrum = signal.clone();
                    fft.process(&mut spectrum);
                    spectrum
                });
                spectrum.iter().flat_map(|bin| [bin.re, bin.im]).collect()
            });
        }
    });
}
