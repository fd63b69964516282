//! Scalar evolution and ranges against execution.

use vplan_fuzz::{Compared, assert_holds, check_counter_analyses, check_loop_analyses};

fn assert_many(compared: Compared) {
    assert!(
        [compared.affine, compared.assuming, compared.decisions, compared.exits].iter().all(|&n| n > 1000),
        "{compared}"
    );
}

#[test]
fn claims_about_narrow_counters_hold() {
    assert_many(assert_holds("counters", check_counter_analyses, 5000));
}

#[test]
fn claims_about_whole_loops_hold() {
    assert_many(assert_holds("analyses", check_loop_analyses, 250));
}
