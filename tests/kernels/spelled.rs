//! Early exits and carried values, as the iterators of Rust have them.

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

// kernel last_position: a=u16[n]
kernel!(last_position(v: [u16; 1]) {
    v.iter().rposition(|&x| x | 1 == 0x7fff).map_or(-1, |i| i as i64)
});

// kernel any_equal_pair: a=u32[n] b=u32[n]
kernel!(any_equal_pair(x: [u32; 1], y: [u32; 1]) {
    x.iter().zip(y.iter()).any(|(x, y)| x == y).into()
});

// kernel sum_while_valid: a=u32[n]
kernel!(sum_while_valid(v: [u32; 1]) {
    v.iter().take_while(|&&x| x != u32::MAX).map(|&x| u64::from(x)).sum::<u64>() as i64
});

// kernel max_by_key: a=u8[n]
kernel!(max_by_key(v: [u8; 1]) {
    v.iter().enumerate().map(|(i, &x)| (i, x)).max_by_key(|&(_, x)| x).map_or(-1, |(i, _)| i as i64)
});

// kernel running_xor: a=u32[n] b=u32[n]
kernel!(running_xor(out: [u32; 1], x: [u32; 1]) {
    let running = x.iter().scan(0, |state, &x| {
        *state ^= x;
        Some(*state)
    });
    out.iter_mut().zip(running).for_each(|(out, value)| *out = value);
    0
});

// kernel wide_hash: a=u16[n]
kernel!(wide_hash(v: [u16; 1]) {
    v.iter().fold(17_u32, |hash, &x| hash.wrapping_mul(65599).wrapping_add(x.into())).into()
});
