//! The text form of a plan. Values and blocks are labelled in deep order, so equal plans print alike.

use std::fmt::{self, Write};

use itertools::Itertools;
use rustc_hash::FxHashMap;
use slotmap::SecondaryMap;
use vplan_ir::{Flags, Scalar, Value, sign_extend};
use vplan_recipes::{Callee, Memory, Opcode, Operation, Pattern, Program, Recipe, Slot, Step, ValueId};

use super::labels::Labels;
use crate::{BlockId, Def, Plan, RecipeId, RegionKind, Symbol};

/// Names the values and blocks of a plan, and prints its recipes.
#[derive(Debug)]
pub struct Printer<'p> {
    plan: &'p Plan,
    pub(super) labels: Labels,
    blocks: SecondaryMap<BlockId, String>,
    /// Names that stand in the place of labels.
    names: FxHashMap<ValueId, String>,
}

impl<'p> Printer<'p> {
    /// Labels the values of a plan: by their [names](Plan::set_name), or else by numbers.
    pub fn new(plan: &'p Plan) -> Self {
        Self::continuing(plan, Labels::default())
    }

    /// The same, but values keep the labels that they had in an earlier state of the plan.
    pub(super) fn continuing(plan: &'p Plan, mut labels: Labels) -> Self {
        labels.extend(plan);
        let mut uses: FxHashMap<&str, usize> = FxHashMap::default();
        let blocks = plan.deep_order(None).into_iter().map(|block| {
            let name = plan.block_name(block);
            let count = uses.entry(name).and_modify(|count| *count += 1).or_insert(1);
            (block, if *count == 1 { name.to_owned() } else { format!("{name}.{count}") })
        });
        Self { plan, labels, blocks: blocks.collect(), names: FxHashMap::default() }
    }

    pub(super) fn with_names(plan: &'p Plan, names: FxHashMap<ValueId, String>) -> Self {
        Self { names, ..Self::new(plan) }
    }

    /// The plan's name, and the widths that it is for.
    pub(super) fn title(&self) -> String {
        let Plan { name, vfs, ufs, .. } = self.plan;
        let main = self.plan.main_loop().unwrap_or(self.plan.preheader());
        format!("plan {name:?} for VF {}{}, UF {}", self.scale(main), vfs.iter().join("|"), ufs.iter().join("|"))
    }

    /// What stands before a number of lanes in this block.
    fn scale(&self, block: BlockId) -> &'static str {
        if self.plan.is_scalable(block) { "vscale x " } else { "" }
    }

    /// The type of a value, such as `<8x2 i32>` or `<vscale x 4x2 i32>`.
    pub(super) fn ty(&self, value: ValueId) -> String {
        let fixed = self.plan.ty(value).to_string();
        if self.plan.is_scalable_value(value) { fixed.replacen('<', "<vscale x ", 1) } else { fixed }
    }

    /// A block's name, made unique.
    pub fn block(&self, block: BlockId) -> &str {
        self.blocks.get(block).map_or("?", String::as_str)
    }

    /// What a region is and how it runs.
    pub fn region_title(&self, block: BlockId) -> String {
        let name = self.block(block);
        match self.plan.region(block).map(|region| region.kind) {
            Some(RegionKind::Loop(shape)) => {
                let rounds = shape.max_rounds.map(|rounds| format!(", rounds <= {rounds}")).unwrap_or_default();
                let kind = if name.starts_with("loop") { "" } else { "loop " };
                let stagger = if shape.stagger > 0 { format!(", stagger {}", shape.stagger) } else { String::new() };
                let turns = if shape.turns > 1 { format!(", {} turns", shape.turns) } else { String::new() };
                let scale = self.scale(block);
                format!("{kind}{name} (VF {scale}{}, UF {}{rounds}{stagger}{turns})", shape.width.vf, shape.width.uf)
            }
            Some(RegionKind::Replicator(width)) => {
                format!("replicator {name} (lanes {})", width.map_or(1, |width| width.lanes()))
            }
            None => name.to_owned(),
        }
    }

    fn live_in(&self, value: Value) -> String {
        format!("%{}", self.labels.live_in(value).unwrap_or("in?"))
    }

    /// A value as an operand.
    pub fn value(&self, value: ValueId) -> String {
        match (self.plan.def(value), self.plan.element(value)) {
            (Def::LiveIn(value), _) => self.live_in(value),
            (Def::Constant(bits), Scalar::BOOL) => (bits == 1).to_string(),
            (Def::Constant(bits), float @ (Scalar::F16 | Scalar::BF16 | Scalar::F32)) => {
                format!("{:?}", float.float_value(bits) as f32)
            }
            (Def::Constant(bits), Scalar::F64) => format!("{:?}", f64::from_bits(bits)),
            (Def::Constant(bits), element) => sign_extend(bits, element.bits()).to_string(),
            (Def::Poison, _) => "poison".into(),
            (Def::Symbol(Symbol::Resume(index)), _) => format!("$resume{index}"),
            (Def::Symbol(symbol), _) => format!("${symbol:?}").to_lowercase(),
            (Def::Recipe(_), _) if let Some(name) = self.names.get(&value) => format!("%{name}"),
            (Def::Recipe(_), _) => format!("%{}", self.labels.result(value).unwrap_or("?")),
        }
    }

    fn list(&self, values: &[ValueId]) -> String {
        values.iter().map(|&value| self.value(value)).join(", ")
    }

    /// A recipe on one line.
    pub fn recipe(&self, id: RecipeId) -> String {
        let recipe = &self.plan[id];
        let mut line =
            recipe.results().iter().map(|&value| format!("{}: {}", self.value(value), self.ty(value))).join(", ");
        line += if line.is_empty() { "" } else { " = " };
        line += &self.mnemonic(recipe);
        let operands = recipe.operands();
        let operands = match recipe {
            Recipe::ExpandScev { expr, .. } => expr.display(&|value| self.live_in(value)).to_string(),
            Recipe::Blend { default, values, masks, .. } => {
                let choices = values
                    .iter()
                    .zip(masks)
                    .map(|(&value, &mask)| format!("{} if {}", self.value(value), self.value(mask)));
                std::iter::once(self.value(*default)).chain(choices).join(", ")
            }
            _ if recipe.mask().is_some() => {
                let (plain, mask) = operands.split_at(operands.len() - 1);
                format!("{} if {}", self.list(plain), self.list(mask))
            }
            _ => self.list(&operands),
        };
        format!("{line} {operands}").trim_end().to_owned()
    }

    /// What a recipe does, without its operands and results.
    pub fn mnemonic(&self, recipe: &Recipe) -> String {
        let shaped = |pattern: Pattern, plain: &str, scattered: &str| match pattern {
            Pattern::Consecutive => plain.to_owned(),
            Pattern::Reverse => format!("{plain} reverse"),
            Pattern::Scattered => scattered.to_owned(),
            Pattern::Packed => format!("{plain} packed"),
            Pattern::Shared(lanes) => format!("{plain} shared by {lanes}"),
            Pattern::Paged => format!("{plain} paged"),
            _ => format!("{plain} {pattern:?}"),
        };
        let stepping = |name: &str, direction: Step, flags: Flags| {
            format!("{name}{}{flags}", if direction == Step::Subtract { " down" } else { "" })
        };
        match recipe {
            Recipe::Instruction { opcode, flags, .. } => format!("{}{flags}", opcode_name(*opcode)),
            Recipe::Widen { op, flags, .. } => format!("widen {op}{flags}"),
            Recipe::WidenCast { op, flags, .. } => format!("widen-cast {op}{flags}"),
            Recipe::WidenCall { callee: Callee::Intrinsic(intrinsic), flags, .. } => {
                format!("widen-call {intrinsic}{flags}")
            }
            Recipe::WidenCall { callee: Callee::Library(function), flags, .. } => {
                format!("widen-{}{flags}", function.name)
            }
            Recipe::WidenCall { callee: Callee::Host(op), .. } => format!("widen-{op}"),
            Recipe::WidenSelect { flags, .. } => format!("widen-select{flags}"),
            Recipe::WidenGep { scale, flags, .. } => format!("widen-gep x{scale}{flags}"),
            Recipe::VectorPointer { flags, .. } => format!("vector-pointer{flags}"),
            Recipe::Blend { .. } => "blend".into(),
            Recipe::WidenLoad { memory, pattern, .. } => access(&shaped(*pattern, "widen-load", "gather"), memory),
            Recipe::WidenStore { memory, pattern, .. } => access(&shaped(*pattern, "widen-store", "scatter"), memory),
            Recipe::Interleave { group, stored, .. } => format!(
                "interleave-{}{} fields {} of {}",
                if stored.is_empty() { "load" } else { "store" },
                match (group.is_reverse, group.is_scattered) {
                    (true, _) => " reverse",
                    (_, true) => " scattered",
                    _ => "",
                },
                group.members.iter().map(|(field, _)| field).join("+"),
                group.factor
            ),
            Recipe::FirstFaultLoad { memory, .. } => access("first-fault-load", memory),
            Recipe::CanonicalIvPhi { .. } => "canonical-iv-phi".into(),
            Recipe::ActiveLaneMaskPhi { .. } => "active-lane-mask-phi".into(),
            Recipe::WidenIntOrFpInduction { direction, flags, .. } => stepping("widen-induction", *direction, *flags),
            Recipe::WidenPointerInduction { .. } => "widen-pointer-induction".into(),
            Recipe::FirstOrderRecurrencePhi { .. } => "recurrence-phi".into(),
            Recipe::ReductionPhi { op, .. } => format!("reduction-phi {op}"),
            Recipe::WidenPhi { .. } => "phi".into(),
            Recipe::WidenCanonicalIv { .. } => "widen-canonical-iv".into(),
            Recipe::DerivedIv { direction, flags, .. } => stepping("derived-iv", *direction, *flags),
            Recipe::ScalarIvSteps { .. } => "scalar-iv-steps".into(),
            Recipe::Replicate { operation, flags, .. } => operation_name(operation, *flags),
            Recipe::Serial { program, .. } => format!("serial {{{}}}", program_text(program)),
            Recipe::BranchOnMask { .. } => "branch-on-mask".into(),
            Recipe::PredInstPhi { .. } => "pred-inst-phi".into(),
            Recipe::Reduction { op, flags, .. } => format!("reduce {op}{flags}"),
            Recipe::ExpandScev { .. } => "expand-scev".into(),
            Recipe::Leave { to: Some(_), .. } => "leave".into(),
            Recipe::Leave { to: None, .. } => "hand-on".into(),
            _ => format!("{:?}", recipe.kind()),
        }
    }

    fn write_blocks(&self, out: &mut impl Write, region: Option<BlockId>, indent: usize) -> fmt::Result {
        let plan = self.plan;
        let names = |blocks: &[BlockId]| blocks.iter().map(|&block| self.block(block)).join(", ");
        for block in plan.shallow_order(region) {
            if plan.region(block).is_some() {
                writeln!(out, "{:indent$}{} {{", "", self.region_title(block))?;
                self.write_blocks(out, Some(block), indent + 2)?;
                writeln!(out, "{:indent$}}}", "")?;
            } else if let from @ [_, _, ..] = plan.predecessors(block) {
                writeln!(out, "{:indent$}{}: from {}", "", self.block(block), names(from))?;
            } else {
                writeln!(out, "{:indent$}{}:", "", self.block(block))?;
            }
            for id in plan.recipes(block) {
                writeln!(out, "{:indent$}  {}", "", self.recipe(id))?;
            }
            if !plan.successors(block).is_empty() {
                writeln!(out, "{:indent$}  -> {}", "", names(plan.successors(block)))?;
            }
        }
        Ok(())
    }
}

fn access(verb: &str, memory: &Memory) -> String {
    let speculative = if memory.access.is_speculative { " speculative" } else { "" };
    format!("{verb}{speculative} #{} align {}", memory.id.0, memory.access.align)
}

fn operation_name(operation: &Operation, flags: Flags) -> String {
    match operation {
        Operation::Op(op) => format!("{op}{flags}"),
        Operation::Gep(scale) => format!("gep x{scale}{flags}"),
        Operation::Load(memory) => access("load", memory),
        Operation::Store(memory) => access("store", memory),
        Operation::Host(op) => op.to_string(),
        Operation::Opaque(opaque) => opaque.name.to_string(),
        _ => format!("{operation:?}"),
    }
}

/// The parts of the state are `s0` and on, the inputs `x0` and on, and the results of the statements `t0` and on.
fn program_text(program: &Program) -> String {
    let name = |slot: &Slot| match slot {
        Slot::State(index) => format!("s{index}"),
        Slot::Input(index) => format!("x{index}"),
        Slot::Result(index) => format!("t{index}"),
    };
    let statements = program.statements.iter().enumerate().map(|(index, statement)| {
        let operation = operation_name(&statement.operation, statement.flags);
        let operands = &statement.operands;
        let mask = statement.mask.map(|mask| format!(" if {}", name(&mask))).unwrap_or_default();
        format!("t{index} = {operation} {}{mask}", operands.iter().map(name).join(", "))
    });
    let ends = [("next", &program.next), ("gives", &program.outputs)].into_iter().filter(|(_, list)| !list.is_empty());
    statements.chain(ends.map(|(word, slots)| format!("{word} {}", slots.iter().map(name).join(", ")))).join("; ")
}

fn opcode_name(opcode: Opcode) -> String {
    match opcode {
        Opcode::ActiveLaneMask(bits) => format!("active-lane-mask i{bits}"),
        Opcode::ReductionResult(op) => format!("reduction-result {op}"),
        Opcode::Scan(op) => format!("scan {op}"),
        Opcode::Lookup(table) => format!("lookup of {}", table.entries),
        Opcode::UnpackBits { order, bits } => format!("unpack-bits {} i{bits}", kebab(&format!("{order:?}"))),
        Opcode::GroupSum(sum) => format!("group-sum {}", kebab(&format!("{sum:?}"))),
        _ => kebab(&format!("{opcode:?}")),
    }
}

fn kebab(camel: &str) -> String {
    let words =
        camel.char_indices().flat_map(|(at, c)| (at > 0 && c.is_uppercase()).then_some('-').into_iter().chain([c]));
    words.collect::<String>().to_lowercase()
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Printer::new(self).fmt(f)
    }
}

impl fmt::Display for Printer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.title())?;
        self.write_blocks(f, None, 0)
    }
}
