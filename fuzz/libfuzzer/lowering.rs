//! The code of a generated plan does what the plan does.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(failure) = vplan_fuzz::check_lowering(bytes) {
        panic!("{failure}");
    }
});
