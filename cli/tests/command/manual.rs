//! The manual keeps up with the command.

use vplan_vectorize::{PackReason, Reason, Registry, Reshaping, Tail};

use crate::sandbox::*;

const MANUAL: &str = include_str!("../../../docs/command-line.md");

#[test]
fn it_has_every_reason_tail_and_pass() {
    let names = Reason::ALL.iter().map(|reason| reason.name()).chain(Tail::ALL.iter().map(|tail| tail.name()));
    let registry = Registry::default();
    for name in names.chain(registry.function_passes().chain(registry.patch_passes()).map(|pass| pass.name)) {
        assert!(MANUAL.contains(&format!("\n| `{name}` | ")), "docs/command-line.md lacks `{name}`");
    }
}

#[test]
fn it_has_every_reason_to_pack() {
    let page = include_str!("../../../docs/straight-line.md");
    PackReason::ALL.iter().for_each(|reason| assert_has(page, &format!("\n| `{reason}` | ")));
}

#[test]
fn it_has_every_reshaping() {
    let page = include_str!("../../../docs/architecture.md");
    Reshaping::ALL.iter().for_each(|reshaping| assert_has(page, &format!("\n| `{reshaping}` | ")));
}

#[test]
fn it_has_every_option() {
    let sandbox = Sandbox::new(&[]);
    let lines = ["opt", "run", "explain", "dump", "check"].map(|command| format!("vplan {command} -h"));
    for line in lines.iter().map(String::as_str).chain(["VPLAN_FLAGS=-h vplan cc"]) {
        let help = sandbox.run(line).quietly();
        assert_has(&help, "--force-vf");
        for option in help.lines().filter_map(|line| line.split_whitespace().next()).filter(|it| it.starts_with("--")) {
            assert!(MANUAL.contains(option), "docs/command-line.md lacks {option}");
        }
    }
}
