//! Calls the library through its pointers, and copies what it gives.

use std::ffi::{CStr, CString, c_char};
use std::path::{Path, PathBuf};
use std::ptr;

use vplan_capi::*;

pub const LOOPS: &str = include_str!("../../../examples/loops.ll");

/// A path within this package.
pub fn package_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[derive(Debug, PartialEq)]
pub struct Failure {
    pub kind: VplanErrorKind,
    pub place: (usize, usize),
    pub message: String,
}

#[derive(Debug, PartialEq)]
pub struct Remark {
    pub pass: String,
    pub function: String,
    pub place: (String, u32, u32),
    pub vectorized: bool,
    pub vf: u32,
    pub uf: u32,
    pub scalable: bool,
    pub reason: String,
    pub message: String,
}

#[derive(Debug, PartialEq)]
pub struct Output {
    pub text: String,
    pub is_changed: bool,
    pub printed: String,
    pub remarks: Vec<Remark>,
}

pub struct Options(pub *mut VplanOptions);

// SAFETY: the header lets many threads read options at once.
unsafe impl Sync for Options {}

impl Options {
    pub fn new(settings: &[(&str, &str)]) -> Result<Self, Failure> {
        let mut options = Self(vplan_options_new());
        settings.iter().try_for_each(|(name, value)| options.set(name, value))?;
        Ok(options)
    }

    pub fn set(&mut self, name: &str, value: &str) -> Result<(), Failure> {
        let [name, value] = [name, value].map(|text| CString::new(text).unwrap());
        unsafe { check(vplan_options_set(self.0, name.as_ptr(), value.as_ptr())) }
    }

    pub fn run(&self, text: impl AsRef<[u8]>) -> Result<Output, Failure> {
        let text: &[u8] = text.as_ref();
        let mut result: *mut VplanResult = ptr::null_mut();
        unsafe {
            check(vplan_vectorize(text.as_ptr().cast(), text.len(), self.0, &mut result))?;
            let mut length = 0;
            let output = Output {
                text: copy(vplan_result_text(result, &mut length)),
                is_changed: vplan_result_changed(result),
                printed: copy(vplan_result_printed(result)),
                remarks: (0..).map_while(|index| copy_remark(vplan_result_remark(result, index))).collect(),
            };
            assert_eq!(length, output.text.len());
            assert_eq!(vplan_result_remark_count(result), output.remarks.len());
            vplan_result_free(result);
            Ok(output)
        }
    }
}

impl Drop for Options {
    fn drop(&mut self) {
        unsafe { vplan_options_free(self.0) }
    }
}

pub fn vectorize(text: impl AsRef<[u8]>, settings: &[(&str, &str)]) -> Result<Output, Failure> {
    Options::new(settings)?.run(text)
}

/// Copies an error, and frees it.
pub unsafe fn check(error: *mut VplanError) -> Result<(), Failure> {
    unsafe {
        let Some(&VplanError { kind, line, column, message, .. }) = error.as_ref() else { return Ok(()) };
        let failure = Failure { kind, place: (line, column), message: copy(message) };
        vplan_error_free(error);
        Err(failure)
    }
}

unsafe fn copy_remark(remark: *const VplanRemark) -> Option<Remark> {
    unsafe {
        let remark = remark.as_ref()?;
        Some(Remark {
            pass: copy(remark.pass),
            function: copy(remark.function),
            place: (copy(remark.file), remark.line, remark.column),
            vectorized: remark.vectorized,
            vf: remark.vf,
            uf: remark.uf,
            scalable: remark.scalable,
            reason: copy(remark.reason),
            message: copy(remark.message),
        })
    }
}

unsafe fn copy(text: *const c_char) -> String {
    assert!(!text.is_null());
    unsafe { CStr::from_ptr(text) }.to_str().unwrap().into()
}
