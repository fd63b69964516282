//! The search for a schedule, from the outermost loop inward.
//!
//! For each loop it compares leaving the loop as it is, distributing or fusing it, and the [arrangements](arrangement) that the
//! reuse in its hottest statement suggests. Each is finished with [registers and lanes](lanes), and costed.
//!
//! ```text
//! best ─► distributed, fused ─► best_part ─┐   for each loop that comes of them
//!      └► undivided ◄──────────────────────┘
//!           ├► arranged ─► settle           the lanes of each loop of an arrangement
//!           ├► with_own_lanes
//!           └► descend ─► best, best_part   the loop stays, and the search goes on inside it
//! ```

mod arrangement;
mod lanes;
pub mod random;

use itertools::Itertools;
use vplan_ir::target::{Feature, Target};

use self::arrangement::{Arrangement, Offer, Reuse};
use crate::affine::{Affine, Role};
use crate::cost::{Costing, Point};
use crate::dependence::Dependence;
use crate::steps::{Refusal, Scheduler, Step};
use crate::term::{Term, Terms};
use crate::tree::{Body, Loop, Statement, StatementId};

/// The most buffers at a time.
const MAX_BUFFERS: usize = 4;
/// How many alternatives are costed for one nest.
const BUDGET: u32 = 96;
/// A loop that is distributed in strips of this length finds the rows of one part still in a cache for the next.
const SHARED_ROWS: i64 = 16;
/// This many more statements and loops cost as much as all the time of a nest. It keeps a gain that is all but nothing from
/// being taken.
const DEAR_SIZE: f64 = 1500.0;
/// A loop's own code counts as so many statements.
const LOOP_SIZE: usize = 2;
/// A loop with lanes gets about so many more copies.
const STAGES: usize = 2;

/// Where in a nest a loop stands.
#[derive(Clone)]
pub struct Site {
    pub given: Vec<Affine>,
    /// At a small size and at a large one.
    pub points: [Point; 2],
    /// The cells that loops further out keep in registers.
    pub held: Vec<Term>,
    /// How many buffers are in use around it.
    pub buffers: usize,
}

impl Site {
    pub fn outermost(given: &[Affine], points: [Point; 2]) -> Self {
        Self { given: given.to_vec(), points, held: Vec::new(), buffers: 0 }
    }
}

/// A way to run a loop.
#[derive(Clone, Debug)]
pub struct Found {
    pub body: Body,
    pub steps: Vec<Step>,
    /// At each point of its site.
    pub cycles: [f64; 2],
}

impl Found {
    /// What alternatives are compared by.
    pub fn score(&self) -> f64 {
        let loops = self.body.all_loops();
        let stages =
            loops.iter().filter(|it| it.lanes.is_some()).map(|it| STAGES * (it.body.statements().len() + LOOP_SIZE));
        let size = self.body.statements().len() + LOOP_SIZE * loops.len() + stages.sum::<usize>();
        (self.cycles[0] * self.cycles[1]).sqrt() * (1.0 + size as f64 / DEAR_SIZE)
    }

    fn or(self, other: Option<Self>) -> Self {
        other.filter(|other| other.score() < self.score()).unwrap_or(self)
    }
}

/// A dependence that has kept the search from its first choice.
#[derive(Clone, Copy, Debug)]
pub struct Obstacle {
    pub dependence: Dependence,
    pub goal: &'static str,
}

pub struct Search<'s> {
    pub terms: &'s mut Terms,
    pub target: &'s Target,
    pub obstacle: Option<Obstacle>,
    budget: u32,
}

impl<'s> Search<'s> {
    pub fn new(terms: &'s mut Terms, target: &'s Target) -> Self {
        Self { terms, target, obstacle: None, budget: BUDGET }
    }

    fn costing<'c>(&'c self, site: &'c Site) -> Costing<'c> {
        Costing { terms: self.terms, target: self.target, held: &site.held, planned: &[] }
    }

    fn costed(&self, body: Body, steps: Vec<Step>, site: &Site) -> Found {
        Found { cycles: self.costing(site).cycles(&body, &site.points), body, steps }
    }

    fn inside(&self, the_loop: &Loop, site: &Site) -> Site {
        Site {
            given: the_loop.inside(&site.given),
            points: site.points.each_ref().map(|point| self.costing(site).inside(the_loop, point)),
            held: [&site.held[..], &the_loop.registers.kept].concat(),
            buffers: site.buffers,
        }
    }

    /// `body`, with what `improve` finds for each loop directly in it.
    fn improve_each(
        &mut self,
        body: Body,
        site: &Site,
        improve: impl Fn(&mut Self, &Loop, &Site) -> Found,
    ) -> (Body, Vec<Step>) {
        let own = body.locals.iter().filter(|&&local| !self.terms[local].is_scalar()).count();
        let site = Site { buffers: site.buffers + own, ..site.clone() };
        let mut steps: Vec<Step> = Vec::new();
        let body = body.map_loops(|inner| {
            let found = improve(self, &inner, &site);
            steps.extend(found.steps);
            found.body
        });
        (body, steps)
    }

    /// The loop as it is, around what `improve` finds for the loops in it.
    fn descend(&mut self, the_loop: &Loop, site: &Site, improve: impl Fn(&mut Self, &Loop, &Site) -> Found) -> Found {
        if the_loop.is_innermost() {
            return self.costed(Body::of(the_loop.clone()), Vec::new(), site);
        }
        let inside = self.inside(the_loop, site);
        let (body, steps) = self.improve_each(the_loop.body.clone(), &inside, improve);
        self.costed(Body::of(Loop { body, ..the_loop.clone() }), steps, site)
    }

    /// Takes some steps, and has `improve` go on with each loop that comes of them.
    fn attempt(
        &mut self,
        site: &Site,
        steps: impl FnOnce(&mut Scheduler<'_>) -> Result<Body, Refusal>,
        improve: impl Fn(&mut Self, &Loop, &Site) -> Found,
    ) -> Result<Found, Refusal> {
        let mut scheduler = Scheduler::new(self.terms);
        let mut body = steps(&mut scheduler)?;
        if !fits_stack(&body, site.buffers, scheduler.terms, self.target) {
            return Err(Refusal::Form);
        }
        scheduler.allocate_registers(&mut body, &site.held, &site.given);
        let taken = scheduler.steps;
        let (body, more) = self.improve_each(body, site, improve);
        Ok(self.costed(body, taken.into_iter().chain(more).unique().collect(), site))
    }

    fn spend(&mut self) -> Option<()> {
        self.budget = self.budget.checked_sub(1)?;
        Some(())
    }

    /// The best way that is found to run a loop whose registers are allocated.
    pub fn best(&mut self, the_loop: &Loop, site: &Site) -> Found {
        let distributed = self.distributed(the_loop, site);
        // Any other order would distribute it anyway.
        let offer = if distributed.is_some() { Offer::InPlace } else { Offer::All };
        let whole = self.undivided(the_loop, site, offer, Self::best);
        let in_strips = self.distributed_in_strips(the_loop, site);
        whole.or(distributed).or(in_strips).or(self.fused(the_loop, site))
    }

    /// The same for a loop that is distributed as far as it goes.
    fn best_part(&mut self, the_loop: &Loop, site: &Site) -> Found {
        self.undivided(the_loop, site, Offer::All, Self::best_part)
    }

    fn undivided(
        &mut self,
        the_loop: &Loop,
        site: &Site,
        offer: Offer,
        inner: fn(&mut Self, &Loop, &Site) -> Found,
    ) -> Found {
        let arranged = self.arranged(the_loop, site, offer);
        let as_it_is = self.descend(the_loop, site, inner);
        let with_lanes = self.with_own_lanes(the_loop, site);
        as_it_is.or(with_lanes).or(arranged)
    }

    fn distributed(&mut self, the_loop: &Loop, site: &Site) -> Option<Found> {
        let distribute =
            |scheduler: &mut Scheduler<'_>| separated(scheduler.distribute_all(the_loop.clone(), &site.given));
        self.attempt(site, distribute, Self::best_part).ok()
    }

    /// That also lets a scalar pass from one part to the next, in a buffer.
    fn distributed_in_strips(&mut self, the_loop: &Loop, site: &Site) -> Option<Found> {
        // A deeper nest has enough reuse within each part.
        if the_loop.depth() != 2 || the_loop.body.statements().len() < 2 {
            return None;
        }
        let distribute = |scheduler: &mut Scheduler<'_>| {
            let mut strips = scheduler.tile(the_loop.clone(), SHARED_ROWS, Role::Tile, &site.given)?;
            let inside = strips.inside(&site.given);
            strips.body = strips.body.map_loops(|rows| scheduler.distribute_all(rows, &inside));
            let nests = strips.body.loops().filter(|part| !part.is_innermost());
            if nests.count() > 1 { Ok(Body::of(strips)) } else { Err(Refusal::Form) }
        };
        self.attempt(site, distribute, |this, strips, site| this.descend(strips, site, Self::best_part)).ok()
    }

    fn fused(&mut self, the_loop: &Loop, site: &Site) -> Option<Found> {
        let fuse = |scheduler: &mut Scheduler<'_>| {
            let mut fused = the_loop.clone();
            scheduler.fuse_all(&mut fused.body, &the_loop.inside(&site.given));
            if scheduler.steps.is_empty() { Err(Refusal::Form) } else { Ok(Body::of(fused)) }
        };
        self.attempt(site, fuse, Self::best_part).ok()
    }

    fn arranged(&mut self, the_loop: &Loop, site: &Site, offer: Offer) -> Option<Found> {
        let id = self.hottest(the_loop, site)?;
        let mut best: Option<(Found, Arrangement)> = None;
        let mut obstacle: Option<Obstacle> = None;
        let mut try_all = |this: &mut Self, best: &mut Option<(Found, Arrangement)>, arrangements: Vec<Arrangement>| {
            for arrangement in arrangements {
                this.spend()?;
                let steps = |scheduler: &mut Scheduler<'_>| arrangement.apply(scheduler, the_loop, id, &site.given);
                let attempt = this.attempt(site, steps, Self::settle);
                match attempt {
                    Ok(found) if best.as_ref().is_none_or(|best| found.score() < best.0.score()) => {
                        *best = Some((found, arrangement))
                    }
                    Err(Refusal::Dependence(dependence)) if best.is_none() => {
                        obstacle.get_or_insert(Obstacle { dependence, goal: arrangement.goal() });
                    }
                    _ => {}
                }
            }
            Some(())
        };
        let suggested = Reuse::new(the_loop, id, self.terms, self.target)?.suggested(offer);
        try_all(self, &mut best, suggested);
        let reuse = Reuse::new(the_loop, id, self.terms, self.target)?;
        let variants = best.iter().flat_map(|(_, arrangement)| reuse.clone().variants(arrangement)).collect();
        try_all(self, &mut best, variants);
        self.obstacle = self.obstacle.or(obstacle);
        best.map(|(found, _)| found)
    }

    /// The largest statement of the innermost loop that takes the most time.
    fn hottest(&self, the_loop: &Loop, site: &Site) -> Option<StatementId> {
        let innermost = *self.hot_path(&the_loop.body, &self.inside(the_loop, site)).last()?;
        let statements = innermost.body.statements().into_iter();
        let weight = |it: &&Statement| (self.terms[it.value].reads.len(), std::cmp::Reverse(it.id.0));
        statements.max_by_key(weight).map(|statement| statement.id)
    }

    /// The loop of a body that takes the most time, and again and again the one in that.
    pub fn hot_path<'t>(&self, body: &'t Body, site: &Site) -> Vec<&'t Loop> {
        let time = |inner: &&Loop| self.costing(site).cycles(&Body::of((*inner).clone()), &site.points)[1] as u64;
        let Some(hottest) = body.loops().exactly_one().ok().or_else(|| body.loops().max_by_key(time)) else {
            return Vec::new();
        };
        let inner =
            if hottest.is_innermost() { Vec::new() } else { self.hot_path(&hottest.body, &self.inside(hottest, site)) };
        [vec![hottest], inner].concat()
    }
}

fn separated(parts: Body) -> Result<Body, Refusal> {
    if parts.nodes.len() > 1 { Ok(parts) } else { Err(Refusal::Form) }
}

/// The most bytes in one buffer.
fn max_buffer_bytes(target: &Target) -> u64 {
    // WebAssembly's linker gives a program 64 KiB of stack, and no guard page.
    if target.has(Feature::Simd128) { 1 << 10 } else { 16 << 10 }
}

/// `live` buffers are in use around the body.
pub fn fits_stack(body: &Body, live: usize, terms: &Terms, target: &Target) -> bool {
    let sizes = body.locals.iter().map(|&local| terms[local].buffer_bytes()).filter(|&bytes| bytes > 0).collect_vec();
    let live = live + sizes.len();
    live <= MAX_BUFFERS
        && sizes.iter().all(|&bytes| bytes <= max_buffer_bytes(target))
        && body.loops().all(|inner| fits_stack(&inner.body, live, terms, target))
}
