//! The functions that C calls. They check its pointers, and let no panic out.

use std::ffi::{CStr, c_char};
use std::{ptr, slice};

use vplan_llvm::{Cause, MAX_BYTES};

use crate::driver;
use crate::error::{Error, OwnedError, VplanError, VplanErrorKind, contain};
use crate::options::VplanOptions;
use crate::remark::VplanRemark;
use crate::result::VplanResult;

/// The release of the library, such as `0.1.0`. It is never freed.
#[unsafe(no_mangle)]
pub extern "C" fn vplan_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The default options, to be freed with `vplan_options_free`.
#[unsafe(no_mangle)]
pub extern "C" fn vplan_options_new() -> *mut VplanOptions {
    Box::into_raw(Box::default())
}

/// Sets an option, such as `target` to `x86-64-v3` or `force-vf` to `8`. The error for an unknown name lists all names.
///
/// Returns null, or an error. After an error, the options are as they were.
///
/// # Safety
///
/// `options` is from `vplan_options_new`, and no other thread is using it. `name` and `value` end in a zero byte.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn vplan_options_set(
    options: *mut VplanOptions,
    name: *const c_char,
    value: *const c_char,
) -> *mut VplanError {
    error_of(|| {
        // SAFETY: the caller's promise, for all three.
        let options = unsafe { options.as_mut() }.ok_or_else(|| is_null("options"))?;
        let name = unsafe { string(name, "name") }?;
        let value = unsafe { string(value, "value") }?;
        options.set(name, value)
    })
}

/// Frees options. Null is ignored.
///
/// # Safety
///
/// `options` is from `vplan_options_new`, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vplan_options_free(options: *mut VplanOptions) {
    // SAFETY: the caller's promise.
    unsafe { free(options) }
}

/// Vectorizes a module of LLVM IR, which is `length` bytes of text. With null for `options`, the defaults hold.
///
/// Returns null and sets `*result`, which is to be freed with `vplan_result_free`. Or it returns an error, and sets `*result`
/// to null. It keeps no pointer to `text` or to `options`. Many threads may call it at once, also with the same options.
///
/// # Safety
///
/// `text` has `length` bytes, `options` is from `vplan_options_new`, and neither changes during the call. `result` can be
/// written.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn vplan_vectorize(
    text: *const c_char,
    length: usize,
    options: *const VplanOptions,
    result: *mut *mut VplanResult,
) -> *mut VplanError {
    error_of(|| {
        if result.is_null() {
            return Err(is_null("result"));
        }
        // SAFETY: the caller's promise, here and below.
        unsafe { result.write(ptr::null_mut()) };
        let bytes = unsafe { bytes(text, length) }?;
        let done = match unsafe { options.as_ref() } {
            Some(options) => driver::run(bytes, options)?,
            None => driver::run(bytes, &VplanOptions::default())?,
        };
        unsafe { result.write(Box::into_raw(Box::new(done.into()))) };
        Ok(())
    })
}

/// The text of the module, with a zero byte after it. A function that has not changed is copied byte for byte.
///
/// Unless `length` is null, it gets the number of bytes before that zero. A null result gives null and 0.
///
/// # Safety
///
/// `result` is from `vplan_vectorize`, and outlives the use of the text. `length` can be written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vplan_result_text(result: *const VplanResult, length: *mut usize) -> *const c_char {
    // SAFETY: the caller's promise, here and below.
    let result = unsafe { result.as_ref() };
    if !length.is_null() {
        unsafe { length.write(result.map_or(0, |result| result.text.len() - 1)) };
    }
    result.map_or(ptr::null(), |result| result.text.as_ptr().cast())
}

/// Whether any function has changed. A null result gives false.
///
/// # Safety
///
/// `result` is from `vplan_vectorize`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vplan_result_changed(result: *const VplanResult) -> bool {
    // SAFETY: the caller's promise.
    unsafe { result.as_ref() }.is_some_and(|result| result.is_changed)
}

/// The lines that passes such as `print-instruction-count` have printed. A null result gives null.
///
/// # Safety
///
/// `result` is from `vplan_vectorize`, and outlives the use of the lines.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vplan_result_printed(result: *const VplanResult) -> *const c_char {
    // SAFETY: the caller's promise.
    unsafe { result.as_ref() }.map_or(ptr::null(), |result| result.printed)
}

/// The number of remarks. A null result has none.
///
/// # Safety
///
/// `result` is from `vplan_vectorize`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vplan_result_remark_count(result: *const VplanResult) -> usize {
    // SAFETY: the caller's promise.
    unsafe { result.as_ref() }.map_or(0, |result| result.remarks.len())
}

/// The remark with this index, from 0, or null if there is none. Remarks are in the order of their functions.
///
/// # Safety
///
/// `result` is from `vplan_vectorize`, and outlives the use of the remark.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vplan_result_remark(result: *const VplanResult, index: usize) -> *const VplanRemark {
    // SAFETY: the caller's promise.
    unsafe { result.as_ref() }.and_then(|result| result.remarks.get(index)).map_or(ptr::null(), ptr::from_ref)
}

/// Frees a result, with its text and its remarks. Null is ignored.
///
/// # Safety
///
/// `result` is from `vplan_vectorize`, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vplan_result_free(result: *mut VplanResult) {
    // SAFETY: the caller's promise.
    unsafe { free(result) }
}

/// Frees an error, with its message. Null is ignored.
///
/// # Safety
///
/// `error` was returned by this library, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vplan_error_free(error: *mut VplanError) {
    // SAFETY: each error that is returned is the first field of an `OwnedError` in a box.
    unsafe { free(error.cast::<OwnedError>()) }
}

/// Null if the work succeeds.
fn error_of(work: impl FnOnce() -> Result<(), Error>) -> *mut VplanError {
    contain(work).map_or_else(Error::into_raw, |()| ptr::null_mut())
}

fn is_null(argument: &str) -> Error {
    Error::new(VplanErrorKind::BadArgument, format!("`{argument}` is null"))
}

/// `pointer` is null, or a zero byte follows it.
unsafe fn string<'a>(pointer: *const c_char, argument: &str) -> Result<&'a str, Error> {
    if pointer.is_null() {
        return Err(is_null(argument));
    }
    // SAFETY: the caller's promise.
    let text = unsafe { CStr::from_ptr(pointer) }.to_str();
    text.map_err(|_| Error::new(VplanErrorKind::BadArgument, format!("`{argument}` is not UTF-8")))
}

/// `text` is null, or has `length` bytes.
unsafe fn bytes<'a>(text: *const c_char, length: usize) -> Result<&'a [u8], Error> {
    match length {
        // An empty array of C++ or Go may have no address.
        0 => Ok(&[]),
        _ if text.is_null() => Err(is_null("text")),
        // A length such as -1 would not even make a slice.
        _ if length > MAX_BYTES => Err(Error::new(VplanErrorKind::BadText, Cause::TooLarge)),
        // SAFETY: the caller's promise.
        _ => Ok(unsafe { slice::from_raw_parts(text.cast(), length) }),
    }
}

/// `pointer` is null, or is from `Box::into_raw` and is not used again.
unsafe fn free<T>(pointer: *mut T) {
    if !pointer.is_null() {
        // SAFETY: the caller's promise.
        drop(unsafe { Box::from_raw(pointer) });
    }
}
