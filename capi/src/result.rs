//! What a run gives, in the form that C reads.

use std::ffi::c_char;

use crate::driver::Done;
use crate::remark::VplanRemark;
use crate::strings::Strings;

/// A module after the passes, with its remarks. It owns all that it points to, and never changes.
pub struct VplanResult {
    /// With a zero byte after it.
    pub(crate) text: Vec<u8>,
    pub(crate) is_changed: bool,
    pub(crate) printed: *const c_char,
    pub(crate) remarks: Vec<VplanRemark>,
    _strings: Strings,
}

impl From<Done> for VplanResult {
    fn from(done: Done) -> Self {
        let Done { mut text, is_changed, printed, reports } = done;
        text.push(0);
        let mut strings = Strings::default();
        let printed = strings.keep(&printed);
        let remarks = reports.iter().map(|report| report.export(&mut strings)).collect();
        Self { text, is_changed, printed, remarks, _strings: strings }
    }
}
