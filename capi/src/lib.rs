//! The C API of vplan: LLVM's text in, vectorized text and remarks out.
//!
//! This crate builds `libvplan_capi` as a shared and a static library. Their header, `include/vplan.h`, is generated from
//! the items here. A host in Rust is better served by `vplan-llvm` and `vplan-vectorize`, but can make the same calls:
//!
//! ```
//! use std::ffi::CStr;
//! use std::ptr;
//!
//! use vplan_capi::*;
//!
//! let text = "define void @f() {\n  ret i32 %x\n}\n";
//! let mut result = ptr::null_mut();
//! // SAFETY: the text has this length, and the error is not used after it is freed.
//! unsafe {
//!     let error = vplan_vectorize(text.as_ptr().cast(), text.len(), ptr::null(), &mut result);
//!     assert_eq!(((*error).kind, (*error).line), (VplanErrorKind::BadText, 2));
//!     println!("{:?}", CStr::from_ptr((*error).message));
//!     vplan_error_free(error);
//! }
//! ```

mod driver;
mod error;
#[allow(unsafe_code, reason = "foreign code calls it, with its own pointers")]
mod exports;
mod options;
mod remark;
mod result;
mod strings;

pub use error::{VplanError, VplanErrorKind};
pub use exports::*;
pub use options::VplanOptions;
pub use remark::VplanRemark;
pub use result::VplanResult;
