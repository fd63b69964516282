//! Whether iterations may run twice, as some do in a last round that overlaps the one before it.
//!
//! They may if each load reads what it read the first time. The stores then write what they wrote, in the same order.

use super::pair::{MAX_STRIDE, Meeting};
use super::{Order, Pair};
use crate::loops::checks::{RepeatChecks, Window};
use crate::loops::source::Source;

/// An overlapping stage saves less than more checks would cost.
const MAX_CHECKS: usize = 8;

/// What must hold for that; `None` if it cannot be known, or never does.
pub(super) fn checks(source: &mut Source<'_>, pairs: &[&Pair<'_>], order: &Order) -> Option<RepeatChecks> {
    let mut checks = RepeatChecks::default();
    for pair in pairs {
        match pair.meeting {
            Meeting::Crossing(_) => return None,
            Meeting::Promised | Meeting::Overwritten => keep_apart(source, pair, &mut checks)?,
            _ if pair.first.writes && pair.second.writes => {}
            _ if pair.is_apart_in_round(order) => {}
            _ => pair.symmetric_window()?.add_to(&mut checks.windows),
        }
        if checks.len() > MAX_CHECKS {
            return None;
        }
    }
    Some(checks)
}

/// Adds a check for a load and a store that only types or `restrict` tell apart. Real code passes one array as both
/// input and output all the same. That survives vectors, which load before they store, but not a second run.
fn keep_apart(source: &mut Source<'_>, pair: &Pair<'_>, checks: &mut RepeatChecks) -> Option<()> {
    if let Some(window) = common_window(pair) {
        window.add_to(&mut checks.windows);
        return Some(());
    }
    // With two strides, arrays that start far apart may meet at their ends.
    let (first, first_fits) = pair.first.extent(source)?;
    let (second, second_fits) = pair.second.extent(source)?;
    let are_apart = first.apart_from(&second, &source.last);
    for condition in source.undecided([first_fits, second_fits, vec![are_apart]].concat())? {
        if !checks.ranges.contains(&condition) {
            checks.ranges.push(condition);
        }
    }
    Some(())
}

/// The window of two accesses that keep their distance.
fn common_window(pair: &Pair<'_>) -> Option<Window> {
    let [first, second] = pair.memories();
    let stride = first.stride().filter(|stride| stride.unsigned_abs() < MAX_STRIDE)?;
    let distance = &second.affine()?.start - &first.affine()?.start;
    let is_kept = second.stride() == Some(stride) && !distance.has_iteration();
    is_kept.then(|| Window::new(&distance, stride, pair.memories(), true))
}
