//! The view of a loop's candidates, each with the costs of its stages.

use std::sync::Arc;

use itertools::Itertools;
use maud::{Markup, html};
use vplan::cost::{Limit, RoundTime};
use vplan::dump::{Listing, Row};
use vplan_ir::target::Cycles;
use vplan_vectorize::Candidate;

use crate::dump::candidates::{HEADINGS, cells, figure, stage_name, title};
use crate::dump::trace::LoopTrace;
use crate::explain::excerpt;

pub struct Costs<'t> {
    trace: &'t LoopTrace,
    /// That of the loop's section.
    id: &'t str,
    /// Each stage once. The script copies it to the candidates that are open.
    listings: Vec<&'t Arc<Listing>>,
}

impl<'t> Costs<'t> {
    /// `None` if nothing was costed.
    pub fn new(trace: &'t LoopTrace, id: &'t str) -> Option<Self> {
        let all = trace.candidates.iter().flat_map(|candidate| &candidate.stages).chain(trace.main_loop());
        let listings = all.unique_by(|&listing| Arc::as_ptr(listing)).collect_vec();
        (!listings.is_empty()).then_some(Self { trace, id, listings })
    }

    /// The main loop, if it is of another version than the candidates are.
    fn other_version(&self) -> Option<&'t Arc<Listing>> {
        self.trace.main_loop().filter(|_| self.trace.taken().is_none())
    }

    /// What is open at first: the choice or, for a loop that stays scalar, the best vector candidate beside the scalar one.
    fn first_open(&self) -> String {
        match self.trace.taken() {
            Some(number) => format!("c{number}"),
            None if self.other_version().is_some() => "main".into(),
            None if self.trace.candidates.get(1).is_some_and(|best| best.vf > 1) => "c1-c0".into(),
            None => "c0".into(),
        }
    }

    pub fn render(&self) -> Markup {
        html! {
            div.view.costs data-first=(self.first_open()) {
                div.panes {
                    @if let Some(main) = self.other_version() {
                        article id={ (self.id) "-main" } {
                            header { b { "The version that is tried first" } span { "The candidates are those of another." } }
                            (self.stage(&format!("main {}", main.width), main))
                        }
                    }
                    @for (number, candidate) in self.trace.candidates.iter().enumerate() { (self.candidate(number, candidate)) }
                }
                @if !self.trace.candidates.is_empty() { (self.table()) }
                @for (number, listing) in self.listings.iter().enumerate() {
                    template id={ (self.id) "-s" (number) } { (self.listing(listing)) }
                }
            }
        }
    }

    fn table(&self) -> Markup {
        let bar = |candidate: &Candidate| format!("--share:{:.0}%", candidate.score.min(1.0) * 100.0);
        html! {
            aside.candidates {
                h3 { "Candidates" }
                p { "Click one to open it, or its " b { "vs" } " to set it beside the open one." }
                table {
                    thead { tr { @for heading in HEADINGS { th { (heading) } } th {} } }
                    tbody {
                        @for (number, candidate) in self.trace.candidates.iter().enumerate() {
                            @let [first, rest @ ..] = cells(number, candidate);
                            tr.chosen[candidate.is_chosen] data-name={ "c" (number) } style=(bar(candidate)) {
                                td { a href={ "#" (self.id) "-c" (number) } { (first) } }
                                @for cell in rest { td { (cell) } }
                                td { button aria-label={ "Compare with candidate " (number) } { "vs" } }
                            }
                        }
                    }
                }
                p {
                    b { "Cycles" } " are for one iteration of the source loop. The " b { "score" } " is the time of whole runs, "
                    "with checks and tails, as a share of the scalar loop's, plus a charge for code size. Lower is better."
                }
            }
        }
    }

    fn candidate(&self, number: usize, candidate: &Candidate) -> Markup {
        html! {
            article id={ (self.id) "-c" (number) } {
                header {
                    b { "#" (number) " " (title(candidate)) }
                    @if candidate.is_chosen { span.tag.done { "chosen" } }
                    span { (figure(candidate.cycles_per_iteration)) " cycles an iteration, score " (figure(candidate.score)) }
                }
                @for (position, listing) in candidate.stages.iter().enumerate() {
                    (self.stage(&stage_name(candidate, position), listing))
                }
            }
        }
    }

    fn stage(&self, name: &str, listing: &Arc<Listing>) -> Markup {
        let number = self.listings.iter().position(|known| Arc::ptr_eq(known, listing)).unwrap_or_default();
        html! { h4 { (name) } div.stage data-listing={ (self.id) "-s" (number) } {} }
    }

    fn listing(&self, listing: &Listing) -> Markup {
        let dearest = listing.body.iter().filter_map(|row| Some(row.cost?.cycles())).fold(0.01, f64::max);
        html! {
            p.verdict { (listing.summary()) }
            @if let Some(odds) = listing.odds() { p.odds { (odds) } }
            @for (name, time) in &listing.loops { (round((listing.loops.len() > 1).then_some(name), time)) }
            (self.rows(&listing.body, dearest))
            details {
                summary { "Before and after the loop: " (format!("{:.2}", listing.cost.overhead.as_f64())) " cycles" }
                (self.rows(listing.before.iter().chain(&listing.after), dearest))
            }
        }
    }

    /// `dearest` is the number of cycles that fills a bar.
    fn rows<'r>(&self, rows: impl IntoIterator<Item = &'r Row>, dearest: f64) -> Markup {
        html! {
            table.recipes {
                thead { tr { th { "cycles" } th { "unit" } th title="latency" { "lat." } th { "recipe" } th { "line" } } }
                @for row in rows {
                    @let place = row.location.and_then(|location| self.trace.places.get(&location));
                    @let share = row.cost.map_or(0.0, |cost| (cost.cycles() / dearest).min(1.0));
                    tr.lanes[row.cost.is_some_and(|cost| cost.is_lane_by_lane)]
                        .chained[row.cost.is_some_and(|cost| cost.is_on_chain)]
                        .label[row.cost.is_none()]
                        style=(format!("--share:{:.0}%;--depth:{}", share * 100.0, row.depth))
                    {
                        @for cell in row.cells() { td { (cell) } }
                        td { (words(&row.text)) @for note in row.notes() { " " small { (note) } } }
                        td title=[place.map(excerpt::shown)] { @if let Some(place) = place { (place.shown.line) } }
                    }
                }
            }
        }
    }
}

/// The parts of a round's time, as bars on one scale.
fn round(name: Option<&String>, time: &RoundTime) -> Markup {
    let bars = |caption: &str, parts: &[(Limit, Cycles)]| {
        html! {
            @if !parts.is_empty() {
                div {
                    i { (caption) }
                    @for &(limit, part) in parts {
                        @let share = (part.as_f64() / time.total.as_f64()).min(1.0);
                        span.limit[limit == time.limit()] title=(limit) style=(format!("--share:{:.0}%", share * 100.0)) {
                            (limit.name()) " " (format!("{:.2}", part.as_f64()))
                        }
                    }
                }
            }
        }
    };
    html! {
        div.round {
            @if let Some(name) = name { b { (name) ": " (format!("{:.2}", time.total.as_f64())) " cycles a round" } }
            (bars("the longest of", &time.bounds))
            (bars("plus", &time.extras))
        }
    }
}

/// A recipe's text, with its values marked.
fn words(text: &str) -> Markup {
    const SEPARATORS: [char; 5] = [' ', ',', ':', '(', ')'];
    html! {
        @for part in text.split_inclusive(SEPARATORS) {
            @let word = part.trim_end_matches(SEPARATORS);
            @if word.starts_with(['%', '$']) { span.value { (word) } (part[word.len()..]) } @else { (part) }
        }
    }
}
