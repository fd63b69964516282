//! `vplan diff`, and the normal form of plans.

use crate::sandbox::*;

#[test]
fn spelling_and_order_do_not_count() {
    let other = module(&["g", "f"]).replace("%x", "%loaded").replace("add i32 %loaded, 1", "add i32 1, %loaded");
    let sandbox = Sandbox::new(&[("a.ll", &module(&["f", "g"])), ("b é.ll", &other.replace('\n', "\r\n"))]);
    assert_eq!(sandbox.run("vplan diff a.ll 'b é.ll'").quietly(), "");
}

#[test]
fn debug_information_does_not_count() {
    let sandbox = Sandbox::new(&[("add.c", ADD)]);
    sandbox.run("clang-22 -O1 -S -emit-llvm add.c -o a.ll").quietly();
    sandbox.run("clang-22 -O1 -S -emit-llvm -g -fno-discard-value-names add.c -o b.ll").quietly();
    assert_eq!(sandbox.run("vplan diff a.ll b.ll").quietly(), "");
}

#[test]
fn a_change_is_shown_under_its_function() {
    let changed = module(&["same"]) + &function("f", "", "").replace("%x, 1", "%x, 2") + &function("new", "", "");
    let sandbox = Sandbox::new(&[("a.ll", &module(&["same", "f"])), ("b.ll", &changed)]);
    let ran = sandbox.run("vplan diff a.ll b.ll");
    assert_eq!(ran.status, Some(1));
    ["`f` differs", "`new` is only in b.ll", ", 2\n"].iter().for_each(|part| assert_has(&ran.stdout, part));
    ["same", "\x1b"].iter().for_each(|part| assert_lacks(&ran.stdout, part));
    assert_has(&sandbox.run("CLICOLOR_FORCE=1 vplan diff a.ll b.ll").stdout, "\x1b[32m+");
}

#[test]
fn trouble_has_status_2() {
    let sandbox = Sandbox::new(&[("a.ll", &module(&["f"])), ("cut.ll", &module(&["f"])[..150])]);
    assert_has(&sandbox.run("vplan diff a.ll cut.ll").exits(2), "cut.ll:");
    assert_has(&sandbox.run("vplan diff none.ll a.ll").exits(2), "cannot read none.ll");
}

#[test]
fn two_spellings_of_a_loop_have_one_normal_plan() {
    let (first, step) = (module(&["f"]), "  %next = add nuw nsw i64 %i, 1\n");
    let second = first.replace(step, "").replace("  %p =", &format!("{step}  %p =")).replace("%x, 1", "1, %x");
    let dump = |text: &str| Sandbox::new(&[("k.ll", text)]).run("vplan dump k.ll --format normal").quietly();
    assert_eq!(dump(&first), dump(&second));
    assert_ne!(dump(&first), dump(&first.replace("%x, 1", "%x, 2")));
}

#[test]
fn scopes_that_look_alike_are_told_apart() {
    let file = |excluded: &str| {
        let text = module(&["f"]).replace("load i32, ptr %p, align 4", "load i32, ptr %p, align 4, !alias.scope !3");
        text.replace("%y, ptr %p, align 4", &format!("%y, ptr %p, align 4, !noalias {excluded}"))
            + "!0 = distinct !{!0}\n!1 = distinct !{!1, !0}\n!2 = distinct !{!2, !0}\n!3 = !{!1}\n!4 = !{!2}\n"
    };
    let sandbox = Sandbox::new(&[("a.ll", &file("!3")), ("b.ll", &file("!4"))]);
    assert_eq!(sandbox.run("vplan diff a.ll b.ll").exits(1), "");
}
