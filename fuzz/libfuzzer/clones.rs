//! A clone of a generated plan equals its source.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(failure) = vplan_fuzz::check_clones(bytes) {
        panic!("{failure}");
    }
});
