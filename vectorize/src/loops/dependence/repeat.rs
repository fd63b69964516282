//! Whether iterations may run twice, as some do in a last round that overlaps the one before it.
//!
//! They may if each load reads what it read the first time. The stores then write what they wrote, in the same order.
//! The iterations that run twice lie within one round of each other, so a symmetric window is enough for one stride.

use super::found::Dependences;
use super::pair::{Dependence, Pair};
use super::subscripts::MAX_STRIDE;
use crate::loops::scalar::{Assumption, Assumptions, Check, ScalarLoop, Window};

/// An overlapping stage saves less than more checks would cost.
const MAX_CHECKS: usize = 8;

/// What must hold for that, beyond what the other stages need; `None` if it cannot be known, or never does.
pub fn assumptions(scalar: &ScalarLoop<'_>, pairs: &[&Pair<'_>], found: &Dependences) -> Option<Assumptions> {
    let mut needed = Assumptions::default();
    for pair in pairs {
        match pair.dependence {
            Dependence::Crossing(_) => return None,
            Dependence::DeclaredApart | Dependence::Overwritten => needed.extend(keeping_apart(scalar, pair)?),
            _ if pair.first.writes && pair.second.writes => {}
            _ if found.keeps_apart(pair) => {}
            _ => needed.push(Assumption::Outside(pair.symmetric_window()?)),
        }
        if needed.len() > MAX_CHECKS {
            return None;
        }
    }
    Some(needed)
}

/// For a load and a store that only types or `restrict` tell apart. Real code passes one array as both input and output
/// all the same. That survives vectors, which load before they store, but not a second run.
fn keeping_apart(scalar: &ScalarLoop<'_>, pair: &Pair<'_>) -> Option<Assumptions> {
    if let Some(window) = common_window(pair) {
        return Some(Assumptions::from_iter([Assumption::Outside(window)]));
    }
    // With two strides, arrays that start far apart may meet at their ends.
    let (first, first_fits) = pair.first.extent(scalar)?;
    let (second, second_fits) = pair.second.extent(scalar)?;
    let are_apart = first.apart_from(&second, &scalar.last);
    let conditions = [first_fits, second_fits, vec![are_apart]].concat();
    Assumptions::checking(&scalar.scev, Check::Apart(pair.places()), conditions).ok()
}

/// The window of two accesses that keep their distance.
fn common_window(pair: &Pair<'_>) -> Option<Window> {
    let [first, second] = pair.memories();
    let stride = first.stride().filter(|stride| stride.unsigned_abs() < MAX_STRIDE)?;
    let distance = &second.affine()?.start - &first.affine()?.start;
    let is_kept = second.stride() == Some(stride) && !distance.has_iteration();
    is_kept.then(|| pair.window(&distance, stride, true))
}
