//! Snapshots of plans: their marks, their DOT and their drawings. The tests of DOT need Graphviz.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;

use itertools::Itertools;
use vplan::dump::{History, Snapshot};
use vplan::recipes::{Opcode, Operation, Recipe, ValueId, Width};
use vplan::{BlockId, LoopShape, Place, Plan, RegionKind, Symbol};
use vplan_ir::{BinaryOp, Effects, Flags, HostId, IntPredicate, Location, Opaque, Scalar};

/// A plan whose preheader has the values `$first + 1` to `$first + 4`.
fn sums() -> (Plan, Vec<ValueId>) {
    let mut plan = Plan::new("sums");
    let first = plan.symbol(Symbol::First, Scalar::I64);
    let mut builder = plan.at_end(plan.preheader());
    let add = |number| {
        let number = builder.count(number);
        builder.op(BinaryOp::Add, &[first, number])
    };
    let values = (1..=4).map(add).collect();
    (plan, values)
}

fn end_with_branch(plan: &mut Plan, block: BlockId, successors: &[BlockId]) {
    let (first, end) = (plan.symbol(Symbol::First, Scalar::I64), plan.symbol(Symbol::End, Scalar::I64));
    let mut builder = plan.at_end(block);
    let condition = builder.op(IntPredicate::Eq, &[first, end]);
    builder.branch(Opcode::BranchOnCond, &[condition]);
    successors.iter().for_each(|&to| plan.connect(block, to));
}

/// A bypass round a loop that has a diamond, a side exit and a replicator.
fn nest() -> Plan {
    let (mut plan, _) = sums();
    let width = Width { vf: 4, uf: 2 };
    let (outer, header) = plan.add_region("main", "header", RegionKind::Loop(LoopShape::new(width)), None);
    let (inner, guard) = plan.add_region("lanes", "guard", RegionKind::Replicator(Some(width)), Some(outer));
    let [body, join] = ["body", "join"].map(|name| plan.add_block(name, Some(inner)));
    let [left, right, latch] = ["left", "right", "latch"].map(|name| plan.add_block(name, Some(outer)));
    let [middle, early, exit] = ["middle", "early", "exit"].map(|name| plan.add_block(name, None));
    plan.set_exiting(outer, latch);
    plan.set_exiting(inner, join);
    let preheader = plan.preheader();
    for (from, to) in
        [(preheader, [exit, outer]), (header, [left, right]), (left, [early, inner]), (guard, [body, join])]
    {
        end_with_branch(&mut plan, from, &to);
    }
    for (from, to) in [(right, inner), (body, join), (inner, latch), (outer, middle), (middle, exit), (early, exit)] {
        plan.connect(from, to);
    }
    end_with_branch(&mut plan, latch, &[]);
    plan
}

/// What Graphviz makes of a graph. It must have nothing to warn of.
fn graphviz(dot: &str, format: &str) -> String {
    let mut command = Command::new("dot");
    command.arg(format!("-T{format}")).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().expect("this test needs Graphviz");
    child.stdin.take().unwrap().write_all(dot.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{}\n{dot}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn texts(svg: &str) -> Vec<String> {
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    let document = roxmltree::Document::parse_with_options(svg, options).unwrap();
    let texts = document.descendants().filter(|node| node.has_tag_name("text") || node.has_tag_name("title"));
    texts
        .map(|text| text.descendants().filter(|node| node.is_text()).filter_map(|node| node.text()).collect())
        .collect()
}

#[test]
fn an_unmarked_snapshot_is_the_text_of_the_plan_with_a_margin() {
    let plan = nest();
    let indented: String = plan.to_string().lines().map(|line| format!("  {line}\n")).collect();
    assert_eq!(Snapshot::new(&plan).to_string(), indented);
    let mut history = History::default();
    for _ in 0..2 {
        let snapshot = history.record(&plan);
        assert!(snapshot.changes().is_empty());
        assert_eq!(snapshot.to_string(), indented);
    }
}

#[test]
fn each_kind_of_change_is_marked_and_values_keep_their_numbers() {
    let ((mut plan, values), mut history) = (sums(), History::default());
    history.record(&plan);
    let ids = values.iter().map(|&value| plan.definer(value).unwrap()).collect_vec();
    let end = plan.symbol(Symbol::End, Scalar::I64);
    let square = plan.before(ids[0]).op(BinaryOp::Mul, &[end, end]);
    plan.edit(ids[2], |recipe| recipe.map_operands(&mut |_| square));
    plan.remove(ids[1]);
    plan.move_to(ids[0], Place::End(plan.preheader()));

    let snapshot = history.record(&plan);
    let expected = [
        "-   %1: i64 = add $first, 2",
        "+   %4: i64 = mul $end, $end",
        "~   %2: i64 = add %4, %4",
        "    %3: i64 = add $first, 4",
        ">   %0: i64 = add $first, 1",
    ];
    let text = snapshot.to_string();
    assert_eq!(text.lines().skip(2).sorted().collect_vec(), expected.into_iter().sorted().collect_vec());
    let changes = snapshot.changes();
    assert_eq!([changes.added, changes.changed, changes.moved, changes.removed, changes.blocks], [1, 1, 1, 1, 0]);
    assert!(texts(&snapshot.svg(&|_| None)).contains(&"was: %2: i64 = add $first, 3".into()));
    assert!(history.record(&plan).changes().is_empty());
}

#[test]
fn blocks_that_come_and_go_are_counted_and_their_recipes_are_still_shown() {
    let ((mut plan, values), mut history) = (sums(), History::default());
    history.record(&plan);
    let tail = plan.split_block(plan.definer(values[2]).unwrap(), "tail");
    plan.connect(plan.preheader(), tail);
    let split = history.record(&plan);
    assert_eq!((split.changes().moved, split.changes().blocks), (2, 2));
    assert!(split.to_string().contains("\n+ tail:\n>   %2"), "{split}");

    plan.remove_block(tail);
    let removed = history.record(&plan);
    assert_eq!((removed.changes().removed, removed.changes().blocks), (2, 2));
    assert!(
        removed.to_string().ends_with("2\n-   %2: i64 = add $first, 3\n-   %3: i64 = add $first, 4\n"),
        "{removed}"
    );
}

#[test]
fn graphviz_finds_each_block_in_the_clusters_of_its_regions() {
    let graph: serde_json::Value =
        serde_json::from_str(&graphviz(&Snapshot::new(&nest()).dot("nest"), "json0")).unwrap();
    let objects = graph["objects"].as_array().unwrap();
    let clusters =
        objects.iter().filter_map(|object| Some((object["label"].as_str()?, object["nodes"].as_array()?.len())));
    assert_eq!(clusters.collect_vec(), [("loop main (VF 4, UF 2)", 7), ("replicator lanes (lanes 8)", 3)]);
    assert_eq!(objects.len(), 2 + 11);
    // The edge back is drawn too.
    assert_eq!(graph["edges"].as_array().unwrap().len(), 14 + 1);
}

#[test]
fn a_drawing_has_every_recipe_and_edge() {
    let plan = nest();
    let svg = Snapshot::new(&plan).svg(&|_| None);
    let (drawn, printer) = (texts(&svg), vplan::dump::Printer::new(&plan));
    assert!(plan.recipes_in(None).into_iter().all(|id| drawn.contains(&printer.recipe(id))), "{drawn:?}");
    let count = |class| svg.matches(&format!("class=\"{class}\"")).count();
    assert_eq!([count("region"), count("block"), count("edge")], [2, 11, 15]);
}

#[test]
fn names_stay_text() {
    let name = r#"</td></text><b>&amp;"\N\"é"#;
    let mut plan = Plan::new(name);
    let (region, block) = plan.add_region(name, name, RegionKind::Loop(LoopShape::new(Width::SCALAR)), None);
    plan.connect(plan.preheader(), region);
    let operation = Operation::Opaque(Arc::new(Opaque::new(HostId(0), &format!("{name}\n\0"), Effects::UNKNOWN)));
    let call =
        Recipe::Replicate { operation, flags: Flags::empty(), operands: [][..].into(), mask: None, result: None };
    plan.insert(Place::End(block), call, Some(Location(0)));

    let (snapshot, line) = (Snapshot::new(&plan), format!("{name}\u{fffd}\u{fffd}"));
    for svg in [snapshot.svg(&|_| Some(name.into())), graphviz(&snapshot.dot(name), "svg")] {
        let drawn = texts(&svg).iter().map(|text| text.trim().to_owned()).collect_vec();
        for expected in [name, &line, &format!("{name}.2"), &format!("loop {name} (VF 1, UF 1)")] {
            assert!(drawn.iter().any(|text| text == expected), "{expected} is not in {drawn:#?}");
        }
    }
}

#[test]
fn names_outlive_clones_and_replacements_and_never_clash() {
    let (mut plan, values) = sums();
    for (&value, name) in values.iter().zip(["sum", "sum", "0"]) {
        plan.set_name(value, name);
    }
    let labels = |plan: &Plan| {
        let text = plan.to_string();
        text.lines().filter_map(|line| Some(line.trim().strip_prefix('%')?.split_once(':')?.0.to_owned())).collect_vec()
    };
    assert_eq!(labels(&plan.duplicate()), ["sum", "sum.1", "0.1", "0"]);
    assert!(!vplan::dump::normal_form(&plan).contains("%sum"));

    plan.replace_uses(values[0], values[3]);
    assert_eq!(plan.name_of(values[3]), Some("sum"));
}

#[test]
fn a_long_recipe_is_drawn_whole() {
    let mut plan = Plan::new("long");
    let name = "word ".repeat(50) + "end";
    let operation = Operation::Opaque(Arc::new(Opaque::new(HostId(0), &name, Effects::UNKNOWN)));
    let call =
        Recipe::Replicate { operation, flags: Flags::empty(), operands: [][..].into(), mask: None, result: None };
    plan.insert(Place::End(plan.preheader()), call, None);
    let mut rows = texts(&Snapshot::new(&plan).svg(&|_| None));
    rows.retain(|row| row.contains("word"));
    assert_eq!(rows.len(), 3);
    assert_eq!(rows.concat(), name);
}
