//! Nests in safe Rust, with a bounds check for each index.

use std::hint::black_box;

/// Exports `$body` as a kernel. Its slices pass through `black_box`, so their lengths are unrelated to the optimizer.
macro_rules! kernel {
    ($name:ident($($slice:ident: [$ty:ty; $per:expr]),*) $body:block) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(a: *mut u8, b: *mut u8, c: *mut u8, n: usize) -> i64 {
            #[inline(never)]
            fn inner($($slice: &mut [$ty]),*) -> i64 $body
            let (buffers, mut next) = ([a, b, c], 0);
            inner($(std::hint::black_box({
                next += 1;
                unsafe { std::slice::from_raw_parts_mut(buffers[next - 1].cast::<$ty>(), $per * n) }
            })),*)
        }
    };
}
// kernel matrix_by_vector: a=f32[64*n] b=f32[n] c=f32[n] n=96
kernel!(matrix_by_vector(matrix: [f32; 64], vector: [f32; 1], out: [f32; 1]) {
    let width = black_box(64).min(vector.len());
    for row in 0..out.len() {
        let mut sum = 0.0;
        for column in 0..width {
            sum += matrix[row * width + column] * vector[column];
        }
        out[row] = sum;
    }
    0
});

// kernel transpose_words: a=u32[48*n] b=u32[48*n] n=81
kernel!(transpose_words(from: [u32; 48], to: [u32; 48]) {
    transpose(from, to, black_box(48));
    0
});

// kernel transpose_bytes: a=u8[48*n] b=u8[48*n] n=81
kernel!(transpose_bytes(from: [u8; 48], to: [u8; 48]) {
    transpose(from, to, black_box(48));
    0
});

#[inline(always)]
fn transpose<T: Copy>(from: &[T], to: &mut [T], width: usize) {
    let height = from.len() / width;
    for y in 0..height {
        for x in 0..width {
            to[x * height + y] = from[y * width + x];
        }
    }
}

// kernel column_totals: a=f32[48*n] b=f32[n] n=81
kernel!(column_totals(matrix: [f32; 48], totals: [f32; 1]) {
    let width = totals.len();
    let height = black_box(48);
    for x in 0..width {
        let mut total = 0.0;
        for y in 0..height {
            total += matrix[y * width + x];
        }
        totals[x] = total;
    }
    0
});

// kernel filter_taps: a=f32[2*n] b=f32[n] c=f32[n] n=500
kernel!(filter_taps(signal: [f32; 2], taps: [f32; 1], out: [f32; 1]) {
    let taps = &taps[..black_box(15).min(taps.len())];
    for at in 0..out.len() {
        let mut sum = 0.0;
        for tap in 0..taps.len() {
            sum += signal[at + tap] * taps[tap];
        }
        out[at] = sum;
    }
    0
});

// kernel cycled_key: a=u8[n]
kernel!(cycled_key(payload: [u8; 1]) {
    let key = std::hint::black_box([0x37u8, 0xfa, 0x21, 0x3d]);
    payload.iter_mut().zip(key.iter().cycle()).for_each(|(byte, mask)| *byte ^= mask);
    0
});
