//! Turns dependences into assumptions: the tests that have to pass, and where spans have to end.

use super::extent::Extent;
use super::found::Dependences;
use super::pair::{Access, Dependence, Pair};
use super::subscripts::is_within_object;
use crate::loops::scalar::{Assumption, Assumptions, Check, Refuted, ScalarLoop};
use crate::remark::{Blocker, Reason};

/// No loop gains enough to pay for more.
const MAX_CHECKS: usize = 128;

/// Adds what these pairs need to `found`, and gives what blocks them.
pub fn add(scalar: &ScalarLoop<'_>, pairs: &[&Pair<'_>], found: &mut Dependences) -> Vec<Blocker> {
    let mut blockers: Vec<Blocker> = Vec::new();
    // Accesses near each other share an extent, so those are compared only once all are known.
    let mut extents: Vec<Extent> = Vec::new();
    // The positions of two extents to compare, with a pair to blame.
    let mut comparisons: Vec<([usize; 2], &Pair<'_>)> = Vec::new();
    for &pair in pairs {
        match &pair.dependence {
            Dependence::Window { distance, stride, is_symmetric } => {
                found.assumptions.push(Assumption::Outside(pair.window(distance, *stride, *is_symmetric)));
                found.narrows |= is_within_object(scalar, distance);
            }
            Dependence::Checked { conditions, max_lanes, .. } => {
                found.limit_lanes(*max_lanes, pair);
                match Assumptions::checking(&scalar.scev, Check::Apart(pair.places()), conditions.iter().cloned()) {
                    Ok(needed) => found.assumptions.extend(needed),
                    Err(Refuted) => blockers.push(pair.blame(Reason::Dependence)),
                }
            }
            Dependence::Crossing(room) => found.assumptions.push(Assumption::Room(room.clone())),
            Dependence::Ranges => {
                let mut place = |access: &Access| measure(scalar, access, &mut extents, &mut found.assumptions);
                let Some((first, second)) = place(pair.first).zip(place(pair.second)) else {
                    blockers.push(pair.blame(Reason::UnknownAlias));
                    continue;
                };
                let positions = [first.min(second), first.max(second)];
                if comparisons.len() <= MAX_CHECKS && comparisons.iter().all(|(known, _)| *known != positions) {
                    comparisons.push((positions, pair));
                }
            }
            Dependence::Never | Dependence::DeclaredApart | Dependence::Overwritten => {}
            Dependence::Known { .. } | Dependence::Forwarded | Dependence::Unknown(_) => {}
        }
    }
    for &([first, second], pair) in comparisons.iter().filter(|_| comparisons.len() <= MAX_CHECKS) {
        let are_apart = extents[first].apart_from(&extents[second], &scalar.last);
        match Assumptions::checking(&scalar.scev, Check::Apart(pair.places()), [are_apart]) {
            Ok(needed) => found.assumptions.extend(needed),
            Err(Refuted) => blockers.push(pair.blame(Reason::Dependence)),
        }
    }
    if comparisons.len().max(scalar.assumptions.len() + found.assumptions.len()) > MAX_CHECKS {
        blockers.push(Blocker::new(Reason::TooManyChecks, None));
    }
    blockers
}

/// The position of an access's extent, with the assumption that its length does not wrap.
fn measure(
    scalar: &ScalarLoop<'_>,
    access: &Access,
    extents: &mut Vec<Extent>,
    needed: &mut Assumptions,
) -> Option<usize> {
    let (extent, conditions) = access.extent(scalar)?;
    needed.extend(Assumptions::checking(&scalar.scev, Check::NoWrap, conditions).ok()?);
    Some(extent.add_to(extents))
}
