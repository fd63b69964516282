//! Generated straight-line code keeps its results when it is vectorized.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(failure) = vplan_fuzz::check_blocks(bytes) {
        panic!("{failure}");
    }
});
