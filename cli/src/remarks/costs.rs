//! What a vector loop costs, with its places in the source.

use std::sync::Arc;

use vplan::dump::Listing;

use super::{Place, Places};

/// The main loop of a decision, or the vector loop that the scalar one was chosen over.
#[derive(Clone)]
pub struct CostReport {
    pub listing: Arc<Listing>,
    /// In the order of the loop's body, with one entry for each place.
    pub lane_work: Vec<LaneWork>,
}

/// What is done lane by lane at one place.
#[derive(Clone)]
pub struct LaneWork {
    pub place: Option<Place>,
    /// Each kind of work once, such as `load`.
    pub kinds: Vec<String>,
}

impl CostReport {
    pub(super) fn new(module: &dyn Places, listing: Arc<Listing>) -> Self {
        let mut lane_work: Vec<LaneWork> = Vec::new();
        for row in listing.body.iter().filter(|row| row.cost.is_some_and(|cost| cost.is_lane_by_lane)) {
            let place = Place::new(module, row.location);
            let is_here =
                |known: &&mut LaneWork| known.place.as_ref().map(|it| &it.shown) == place.as_ref().map(|it| &it.shown);
            match lane_work.iter_mut().find(is_here) {
                Some(known) if known.kinds.contains(&row.work) => {}
                Some(known) => known.kinds.push(row.work.clone()),
                None => lane_work.push(LaneWork { place, kinds: vec![row.work.clone()] }),
            }
        }
        Self { listing, lane_work }
    }
}
