//! The manual keeps up with the command.

use vplan_vectorize::{Reason, Tail};

use crate::sandbox::*;

const MANUAL: &str = include_str!("../../../docs/command-line.md");

#[test]
fn it_has_every_reason_and_tail() {
    let names = Reason::ALL.iter().map(|reason| reason.name()).chain(Tail::ALL.iter().map(|tail| tail.name()));
    for name in names {
        assert!(MANUAL.contains(&format!("\n| `{name}` | ")), "docs/command-line.md lacks `{name}`");
    }
}

#[test]
fn it_has_every_option() {
    let sandbox = Sandbox::new(&[]);
    let lines = ["opt", "explain", "dump", "check"].map(|command| format!("vplan {command} -h"));
    for line in lines.iter().map(String::as_str).chain(["VPLAN_FLAGS=-h vplan cc"]) {
        let help = sandbox.run(line).quietly();
        assert_has(&help, "--force-vf");
        for option in help.lines().filter_map(|line| line.split_whitespace().next()).filter(|it| it.starts_with("--")) {
            assert!(MANUAL.contains(option), "docs/command-line.md lacks {option}");
        }
    }
}
