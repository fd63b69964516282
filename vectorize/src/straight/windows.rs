//! Finds consecutive loads that cover loads which are not.
//!
//! ```text
//! wanted    p[0]      p[2]      p[4]      p[6]
//! window    p[0] p[1] p[2] p[3] p[4] p[5] p[6] p[7]
//! ```
//!
//! A window holds only loads that the block has anyway, so no byte is read that was not read before.

use itertools::Itertools;
use vplan_ir::Value;

use super::memory::Place;
use super::slp::Slp;

/// A window has at most this many elements for each lane of the bundle that it serves.
const MAX_SPREAD: i64 = 4;
/// How far back the start of a run of loads is looked for.
const MAX_RUN: i64 = 64;

/// Bundles of consecutive loads, each of which gives several of `loads` to the request `user`.
pub(super) fn windows(slp: &mut Slp<'_>, loads: &[Value], user: Value) -> Vec<Vec<Value>> {
    let lacking = loads.iter().filter(|&&load| slp.loaded.holder(&slp.editor, load, user).is_none());
    let placed = lacking.filter_map(|&load| Some((slp.memory.place(load)?, load)));
    let placed = placed.filter(|(place, _)| place.is_dense() && !place.ty.is_vector());
    let placed = placed.sorted_by_key(|(place, _)| (place.base, place.offset)).collect_vec();
    let mut windows = Vec::new();
    for cluster in placed.chunk_by(|(a, _), (b, _)| a.base == b.base).filter(|cluster| cluster.len() > 1) {
        let runs = cluster.chunk_by(|(a, _), (b, _)| a.adjoins(*b)).collect_vec();
        match covering(slp, cluster).filter(|_| runs.len() > 1) {
            Some(window) => windows.push(window),
            None => {
                let long = runs.into_iter().filter(|run| run.len() > 1 && 4 * run.len() >= loads.len());
                windows.extend(long.map(|run| run.iter().map(|&(_, load)| load).collect()));
            }
        }
    }
    windows
}

/// A window of a power of two of elements around loads of one base, sorted by address.
fn covering(slp: &mut Slp<'_>, cluster: &[(Place, Value)]) -> Option<Vec<Value>> {
    let (first, member) = cluster[0];
    let (last, _) = cluster[cluster.len() - 1];
    let block = slp.editor.block(member)?;
    let element = first.ty.element();
    let size = element.bytes() as i64;
    let needed = (last.offset - first.offset) / size + 1;
    let count = (needed as u64).next_power_of_two() as i64;
    let fits =
        count <= MAX_SPREAD * cluster.len() as i64 && count * size <= i64::from(slp.subject.target.vector_bits / 4);
    if !fits || cluster.iter().any(|(place, _)| (place.offset - first.offset) % size != 0) {
        return None;
    }
    let mut load = |index: i64| {
        let offset = first.offset + index * size;
        let own = cluster.iter().find(|(place, _)| place.offset == offset).map(|&(_, load)| load);
        own.or_else(|| slp.memory.load_at(&slp.editor, block, (first.base, offset, element)))
    };
    // Windows that tile the run are the ones that other bundles will ask for.
    let before = (1..MAX_RUN).take_while(|&back| load(-back).is_some()).count() as i64;
    let backs = [before % count].into_iter().chain(0..=before).filter(|back| back + needed <= count);
    backs.take(MAX_SPREAD as usize * 2).find_map(|back| (-back..count - back).map(&mut load).collect())
}
