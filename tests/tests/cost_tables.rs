//! The cost tables are what their tool measures.

use std::process::Command;

/// One table for each instruction set: all of them would take too long.
#[test]
fn the_tables_are_up_to_date() {
    let output = Command::new(env!("CARGO_BIN_EXE_cost-tables"))
        .args(["--check", "avx2", "neon", "sve", "rvv"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
