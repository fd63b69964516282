//! Any bytes are read as LLVM text or refused, and a reprint can be read again.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(failure) = vplan_fuzz::check_reader(bytes) {
        panic!("{failure}");
    }
});
