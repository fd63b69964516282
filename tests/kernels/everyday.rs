//! Loops in safe Rust, each in the manner of a different crate.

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

/// Exports `$body` as the function that shapes one buffer of a kernel.
macro_rules! prepare {
    ($name:ident($slice:ident: [$ty:ty; $per:expr] = $which:expr, $seed:ident) $body:block) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(a: *mut u8, b: *mut u8, c: *mut u8, n: usize, $seed: u64) {
            let $slice = unsafe { std::slice::from_raw_parts_mut([a, b, c][$which].cast::<$ty>(), $per * n) };
            $body
        }
    };
}

struct Picture<'a, const CHANNELS: usize> {
    width: u32,
    height: u32,
    data: &'a mut [u8],
}

impl<'a, const CHANNELS: usize> Picture<'a, CHANNELS> {
    fn new(width: usize, height: usize, data: &'a mut [u8]) -> Self {
        black_box(Self { width: width as u32, height: height as u32, data })
    }

    fn offset(&self, x: u32, y: u32) -> usize {
        assert!(x < self.width && y < self.height, "pixel ({x}, {y}) is outside the picture");
        (y as usize * self.width as usize + x as usize) * CHANNELS
    }

    fn get_pixel(&self, x: u32, y: u32) -> [u8; CHANNELS] {
        let at = self.offset(x, y);
        self.data[at..at + CHANNELS].try_into().unwrap()
    }

    fn put_pixel(&mut self, x: u32, y: u32, pixel: [u8; CHANNELS]) {
        let at = self.offset(x, y);
        self.data[at..at + CHANNELS].copy_from_slice(&pixel);
    }
}

// Colour becomes gray through accessors that assert their bounds.
// kernel gray_by_get_pixel: a=u8[4*n] b=u8[16*n] n=640
kernel!(gray_by_get_pixel(gray: [u8; 4], rgba: [u8; 16]) {
    let width = gray.len() / 4;
    let (source, mut target) = (Picture::<4>::new(width, 4, rgba), Picture::<1>::new(width, 4, gray));
    for y in 0..source.height {
        for x in 0..source.width {
            let [r, g, b, _] = source.get_pixel(x, y);
            let luma = (54 * r as u32 + 183 * g as u32 + 19 * b as u32) >> 8;
            target.put_pixel(x, y, [luma as u8]);
        }
    }
    0
});

// The peak of one channel, found with `skip` and a run-time `step_by`.
// kernel channel_peak: a=u16[2*n] n=2048
kernel!(channel_peak(samples: [i16; 2]) {
    let (channel, channels) = black_box((1, 2));
    samples.iter().skip(channel).step_by(channels).map(|s| s.unsigned_abs()).max().unwrap_or(0).into()
});

// An opaque alpha is added to each pixel with `extend` and `flat_map`.
// kernel extend_with_alpha: a=u8[4*n] b=u8[3*n] n=1024
kernel!(extend_with_alpha(out: [u8; 4], bgr: [u8; 3]) {
    let mut rgba = Vec::with_capacity(out.len());
    rgba.extend(bgr.chunks(3).flat_map(|p| [p[2], p[1], p[0], 0xff]));
    out.copy_from_slice(&rgba);
    0
});

// A total of the rows whose validity bit is set, with `enumerate` and `filter`.
// kernel total_of_present: a=u32[8*n] b=u8[n] n=512
kernel!(total_of_present(values: [i32; 8], validity: [u8; 1]) {
    let is_valid = |row: usize| validity[row / 8] & (1 << (row % 8)) != 0;
    values.iter().enumerate().filter(|&(row, _)| is_valid(row)).map(|(_, &v)| i64::from(v)).sum()
});
prepare!(total_of_present_prepare(validity: [u8; 1] = 1, seed) {
    if seed == 0 {
        validity.iter_mut().for_each(|byte| *byte |= byte.rotate_left(3) | byte.rotate_left(1));
    }
});

// Comparisons are folded into a bitmap, eight at a time, and the last piece is short.
// kernel ink_to_bitmap: a=u8[n] b=u8[8*n] n=512
kernel!(ink_to_bitmap(bitmap: [u8; 1], gray: [u8; 8]) {
    let row = &gray[..gray.len().saturating_sub(3)];
    let level = black_box(128u8);
    for (byte, pixels) in bitmap.iter_mut().zip(row.chunks(8)) {
        *byte = pixels.iter().enumerate().fold(0, |acc, (bit, &p)| acc | u8::from(p < level) << bit);
    }
    0
});

// White balance takes its gains from a cycle of the four colours of a sensor.
// kernel cycled_white_balance: a=u16[n]
kernel!(cycled_white_balance(raw: [u16; 1]) {
    let (gains, phase) = black_box(([498u32, 256, 401, 259], 1));
    for (sample, gain) in raw.iter_mut().zip(gains.iter().cycle().skip(phase)) {
        *sample = ((u32::from(*sample) * gain) >> 8).min(0x3fff) as u16;
    }
    0
});
prepare!(cycled_white_balance_prepare(raw: [u16; 1] = 0, seed) {
    if seed == 0 {
        raw.iter_mut().for_each(|sample| *sample &= 0x1fff);
    }
});

// A strand of DNA is reversed and complemented through a table of 32 bytes.
// kernel reverse_complement: a=u8[n] b=u8[n]
kernel!(reverse_complement(out: [u8; 1], bases: [u8; 1]) {
    const COMPLEMENT: &[u8; 32] = b"NTVGHNNCDNNMNKNNNNYSAABWNRNNNNNN";
    for (to, &base) in out.iter_mut().zip(bases.iter().rev()) {
        *to = COMPLEMENT[usize::from(base & 31)] | (base & 0x20);
    }
    0
});
prepare!(reverse_complement_prepare(bases: [u8; 1] = 1, seed) {
    if seed == 0 {
        bases.iter_mut().for_each(|base| *base = b"ACGT"[usize::from(*base % 4)]);
    }
});

// A depth map of 16-bit samples is turned a quarter to the left.
// kernel rotate_depth_left: a=u16[48*n] b=u16[48*n] n=80
kernel!(rotate_depth_left(dst: [u16; 48], src: [u16; 48]) {
    let width = black_box(48);
    let height = src.len() / width;
    for (y, row) in src.chunks_exact(width).enumerate() {
        for (x, &depth) in row.iter().enumerate() {
            dst[(width - 1 - x) * height + y] = depth;
        }
    }
    0
});

// Pairs of 12-bit samples are packed into three bytes, high bits first.
// kernel pack_sample_pairs: a=u8[3*n] b=u16[2*n] n=2048
kernel!(pack_sample_pairs(out: [u8; 3], samples: [u16; 2]) {
    let mut pos = 0;
    for i in (0..samples.len()).step_by(2) {
        let (first, second) = (samples[i] & 0xfff, samples[i + 1] & 0xfff);
        out[pos] = (first >> 4) as u8;
        out[pos + 1] = (first << 4 | second >> 8) as u8;
        out[pos + 2] = second as u8;
        pos += 3;
    }
    0
});

// Linear values are clamped and rounded to 16 bits.
// kernel round_to_unorm16: a=u16[n] b=f32[n]
kernel!(round_to_unorm16(out: [u16; 1], linear: [f32; 1]) {
    out.iter_mut().zip(linear.iter()).for_each(|(o, v)| *o = (v.clamp(0.0, 1.0) * 65535.0).round() as u16);
    0
});
prepare!(round_to_unorm16_prepare(linear: [f32; 1] = 1, seed) {
    if seed % 2 == 0 {
        for (i, v) in linear.iter_mut().enumerate() {
            *v = ((i as u32 ^ seed as u32).wrapping_mul(0x9e37_79b1) >> 15) as f32 / 131_070.0;
        }
    }
});

// Integers are narrowed to 16 bits, and the few that do not fit are pushed to a list of patches.
// kernel narrow_with_patches: a=u16[n] b=u32[n]
kernel!(narrow_with_patches(narrow: [u16; 1], values: [u32; 1]) {
    let base = black_box(1000u32);
    let mut patches = Vec::new();
    for (i, (slot, &value)) in narrow.iter_mut().zip(values.iter()).enumerate() {
        match u16::try_from(value.wrapping_sub(base)) {
            Ok(small) => *slot = small,
            Err(_) => {
                *slot = 0;
                patches.push((i as u32, value));
            }
        }
    }
    patches.iter().fold(0i64, |hash, &(i, value)| hash.wrapping_mul(31) ^ i64::from(i ^ value))
});
prepare!(narrow_with_patches_prepare(values: [u32; 1] = 1, seed) {
    if seed % 3 != 1 {
        values.iter_mut().filter(|v| **v % 701 != 0).for_each(|v| *v = 1000 + (*v >> 16));
    }
});

// Line ends of two bytes are counted from a `u32` offset; the second byte is read only after the first.
// kernel count_crlf_from: a=u8[n]
kernel!(count_crlf_from(text: [u8; 1]) {
    let (start, end) = (black_box(3u32), text.len().saturating_sub(1) as u32);
    let mut lines = 0u32;
    for at in start..end {
        if text[at as usize] == b'\r' && text[(at + 1) as usize] == b'\n' {
            lines += 1;
        }
    }
    lines.into()
});
prepare!(count_crlf_from_prepare(text: [u8; 1] = 0, seed) {
    let (mut after_return, rate) = (false, if seed % 3 == 1 { 100 } else { 6 });
    for byte in text {
        *byte = match *byte {
            b if after_return && (seed == 0 || b % 4 != 0) => b'\n',
            b if b < rate => b'\r',
            b => b' ' + b % 95,
        };
        after_return = *byte == b'\r';
    }
});
