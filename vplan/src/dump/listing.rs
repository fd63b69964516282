//! A stage as lines of text, each recipe with its cost.

use std::fmt;

use itertools::Itertools;
use vplan_ir::Location;
use vplan_ir::target::{Cycles, Price};
use vplan_recipes::{Opcode, Operation, Recipe, Width};

use super::Printer;
use super::snapshot::printable;
use crate::cost::{Breakdown, Limit, RecipeCost, RoundTime, StageCost};
use crate::{BlockId, Plan, Stage};

/// A costed stage, which outlives its plan. It displays as what limits each loop, and then a table of the recipes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Listing {
    /// The iterations in one round.
    pub width: Width,
    /// If the stage is scalable, the `vscale` that it was costed at.
    pub vscale: Option<u32>,
    /// What the stage is expected to take.
    pub cost: StageCost,
    /// What limits it.
    pub limit: Limit,
    /// Its loop and then each inner one, with their names.
    pub loops: Vec<(String, RoundTime)>,
    /// What runs before the loop.
    pub before: Vec<Row>,
    /// The loop's body.
    pub body: Vec<Row>,
    /// What runs after it.
    pub after: Vec<Row>,
}

/// A recipe, or the start of a block or a region.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Row {
    /// How far it is indented.
    pub depth: usize,
    /// It as the plan prints it.
    pub text: String,
    /// What a recipe does in a word or two, such as `sdiv`. Empty for any other row.
    pub work: String,
    /// Only a recipe has one.
    pub cost: Option<RecipeCost>,
    /// Where in the source a recipe comes from.
    pub location: Option<Location>,
}

impl Row {
    /// What stands out about its cost, in a few words each.
    pub fn notes(&self) -> Vec<String> {
        let Some(cost) = self.cost else { return Vec::new() };
        let notes = [
            cost.is_lane_by_lane.then(|| "lane by lane".into()),
            cost.is_on_chain.then(|| "on the chain".into()),
            (cost.moves != Price::FREE).then(|| "moves lanes".into()),
            (cost.frequency < 1.0 && cost.unit().is_some())
                .then(|| format!("{:.0}% of rounds", cost.frequency * 100.0)),
        ];
        notes.into_iter().flatten().collect()
    }

    /// Its cycles, its busiest unit and its latency. Each is empty if there is nothing to say.
    pub fn cells(&self) -> [String; 3] {
        let Some((cost, unit)) = self.cost.and_then(|cost| Some((cost, cost.unit()?))) else {
            return Default::default();
        };
        let latency = Some(cost.price.latency).filter(|&latency| latency > Cycles::ZERO);
        let latency = latency.map(|latency| format!("{:.1}", latency.as_f64()));
        [format!("{:.2}", cost.cycles()), Limit::Unit(unit).name().into(), latency.unwrap_or_default()]
    }
}

impl Listing {
    /// Prints a stage with the breakdown that was made of it.
    pub fn new(plan: &Plan, stage: Stage, breakdown: &Breakdown) -> Self {
        let lister = Lister { plan, printer: Printer::new(plan), breakdown };
        let named = |time: &RoundTime| (printable(lister.printer.block(time.region)), time.clone());
        let outside = plan.shallow_order(None);
        let mut sides = outside.split(|&block| block == stage.region);
        Self {
            width: stage.width,
            vscale: breakdown.vscale,
            cost: breakdown.cost,
            limit: breakdown.limit(),
            loops: breakdown.round.with_inner().into_iter().map(named).collect(),
            before: lister.rows(sides.next().unwrap_or_default(), 0),
            body: lister.rows(&plan.shallow_order(Some(stage.region)), 0),
            after: lister.rows(sides.next().unwrap_or_default(), 0),
        }
    }

    /// Its time and its limit, in one line.
    pub fn summary(&self) -> String {
        let round = self.cost.round.as_f64();
        let lanes = self.width.lanes() * self.vscale.unwrap_or(1);
        let time = match lanes {
            1 => format!("{round:.2} cycles for each iteration"),
            _ => format!("{round:.2} cycles for each round of {lanes} iterations"),
        };
        let is_inside = self.loops.first().is_some_and(|(_, own)| own.limit() == Limit::InnerLoops);
        format!("{time}, limited by {}{}", self.limit, if is_inside { " in an inner loop" } else { "" })
    }

    /// A sentence on how its time depends on data, if it does.
    pub fn odds(&self) -> Option<String> {
        let [mean, random, always] =
            [self.cost.round, self.cost.round_at_random, self.cost.round_if_always].map(Cycles::as_f64);
        (mean != random).then(|| {
            format!("That is a mean over the odds of its conditions: {always:.2} if they always hold, and {random:.2} at random, as below.")
        })
    }
}

struct Lister<'a> {
    plan: &'a Plan,
    printer: Printer<'a>,
    breakdown: &'a Breakdown,
}

impl Lister<'_> {
    fn rows(&self, blocks: &[BlockId], depth: usize) -> Vec<Row> {
        let Self { plan, printer, breakdown } = self;
        let plain = |depth: usize, text: String| Row {
            depth,
            text: printable(&text),
            work: String::new(),
            cost: None,
            location: None,
        };
        let mut rows: Vec<Row> = Vec::new();
        for &block in blocks {
            rows.push(plain(depth, format!("{}:", printer.region_title(block))));
            if plan.region(block).is_some() {
                rows.extend(self.rows(&plan.shallow_order(Some(block)), depth + 1));
            }
            rows.extend(plan.recipes(block).map(|id| Row {
                work: printable(&self.work(&plan[id])),
                cost: breakdown.recipe(id),
                location: plan.location(id),
                ..plain(depth + 1, printer.recipe(id))
            }));
            if let ways @ [_, _, ..] = plan.successors(block) {
                rows.push(plain(depth + 1, format!("-> {}", ways.iter().map(|&to| printer.block(to)).format(", "))));
            }
        }
        rows
    }

    fn work(&self, recipe: &Recipe) -> String {
        match recipe {
            _ if let Some((op, ..)) = recipe.as_op() => op.to_string(),
            Recipe::Serial { .. } => "steps that wait for each other".into(),
            _ if recipe.memories().next().is_some() => if recipe.writes() { "store" } else { "load" }.into(),
            Recipe::Replicate { operation: Operation::Gep(_), .. } => "address".into(),
            Recipe::Replicate { operation: Operation::Opaque(opaque), .. } => opaque.name.to_string(),
            Recipe::BranchOnMask { .. } | Recipe::Instruction { opcode: Opcode::BranchOnCond, .. } => "branch".into(),
            Recipe::Reduction { op, .. } => format!("{op} in order"),
            _ => self.printer.mnemonic(recipe),
        }
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "  {}", self.summary())?;
        self.odds().iter().try_for_each(|odds| writeln!(f, "  {odds}"))?;
        let list = |parts: &[(Limit, Cycles)]| {
            parts.iter().map(|(limit, time)| format!("{} {:.2}", limit.name(), time.as_f64())).join(", ")
        };
        for (name, time) in &self.loops {
            let extras = if time.extras.is_empty() { String::new() } else { format!("; plus {}", list(&time.extras)) };
            writeln!(f, "  {name}: {:.2} = the longest of {}{extras}", time.total.as_f64(), list(&time.bounds))?;
        }
        writeln!(f, "\n   cycles unit      latency")?;
        let write_rows = |f: &mut fmt::Formatter<'_>, rows: &[Row], depth: usize| {
            rows.iter().try_for_each(|row| {
                let sign = if row.cost.is_some_and(|cost| cost.is_lane_by_lane) { '!' } else { ' ' };
                let [cycles, unit, latency] = row.cells();
                let indent = 2 * (depth + row.depth);
                write!(f, "{sign} {cycles:>7} {unit:9} {latency:>7}  {:indent$}{}", "", row.text)?;
                match row.notes().as_slice() {
                    [] => writeln!(f),
                    notes => writeln!(f, "  ; {}", notes.join(", ")),
                }
            })
        };
        write_rows(f, &self.before, 0)?;
        self.loops.iter().take(1).try_for_each(|(name, _)| writeln!(f, "{:29}{name}:", ""))?;
        write_rows(f, &self.body, 1)?;
        write_rows(f, &self.after, 0)
    }
}
