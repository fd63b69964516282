//! The oracle against LLVM's own type-based alias analysis, and scopes.

use itertools::Itertools;
use vplan_ir::{AliasTag, InstKind, Scope, ScopeList};

use crate::support::{SYNTAX, inst, insts, read, run, run_for_both};

const STORES: &str = "
    struct inner { int a, b; float f; };
    struct outer { short s; struct inner first, second; int tail[4]; long *link; };
    struct twin { int a, b; float f; };
    union both { int i; float f; };
    void stores(struct inner *i, struct outer *o, struct twin *t, union both *u, int *n, float *f, char *c, long **l,
                void **v, struct inner *copy) {
      i->a = 0; i->b = 0; i->f = 0; t->a = 0; t->f = 0; u->i = 0; *n = 0; *f = 0; *c = 0; *l = 0; *v = 0;
      o->s = 0; o->first.a = 0; o->first.b = 0; o->second.a = 0; o->second.f = 0; o->tail[2] = 0; o->link = 0;
    }";

fn may_alias(metadata: &str, a: u32, b: u32) -> bool {
    let function = read(&format!("define void @f() {{ ret void }}\n{metadata}"), "f");
    function.alias_oracle.unwrap().tags_may_alias(AliasTag(a), AliasTag(b))
}

fn agrees_with_llvm(flags: &str) {
    let compile = format!("clang-22 -xc -O1 -Xclang -disable-llvm-passes {flags} -S -emit-llvm -o - -");
    let text = run("opt-22 -S -passes=mem2reg", &run(&compile, STORES));
    let evaluate = "opt-22 -disable-output -aa-pipeline=tbaa -passes=aa-eval -evaluate-aa-metadata -print-no-aliases";
    let tags_in = |line: &str| -> Option<(u32, u32)> {
        line.split("!tbaa !").skip(1).map(|rest| rest.split(' ').next().unwrap().parse().unwrap()).sorted().next_tuple()
    };
    let expected: Vec<_> = run_for_both(evaluate, &text).1.lines().filter_map(tags_in).sorted().dedup().collect();

    let function = read(&text, "stores");
    let tags = insts(&function).filter_map(|(_, inst)| if let InstKind::Store(to) = inst.kind { to.tag } else { None });
    let pairs: Vec<(_, _)> = tags.sorted().dedup().tuple_combinations().collect();
    let oracle = function.alias_oracle.as_ref().unwrap();
    let apart: Vec<_> = pairs.iter().filter(|&&(a, b)| !oracle.tags_may_alias(a, b)).map(|(a, b)| (a.0, b.0)).collect();
    assert_eq!(apart, expected);
    assert!((50..pairs.len() - 20).contains(&apart.len()), "{} of {} pairs are apart", apart.len(), pairs.len());
}

#[test]
fn struct_paths() {
    agrees_with_llvm("");
}

#[test]
fn struct_paths_with_sizes() {
    agrees_with_llvm("-Xclang -new-struct-path-tbaa");
}

#[test]
fn what_is_unclear_may_alias() {
    let types = r#"
        !0 = !{!"C"}
        !1 = !{!"int", !0, i64 0}
        !2 = !{!"float", !0, i64 0}
        !3 = !{!"float", !{!"another language"}, i64 0}
        !4 = !{!"int", !0, i64 0}
        !5 = !{!"its own parent", !5, i64 0}
        !11 = !{!1, !1, i64 0}
        !12 = !{!2, !2, i64 0}
        !13 = !{!3, !3, i64 0}
        !14 = !{!4, !4, i64 0}
        !15 = !{!5, !5, i64 0}
        !16 = !{!2}"#;
    assert!(!may_alias(types, 11, 12));
    for other in [13, 14, 15, 16, 2] {
        assert!(may_alias(types, 11, other), "!{other}");
    }
}

#[test]
fn an_aggregate_covers_its_fields() {
    let types = r#"
        !0 = !{!"C"}
        !1 = !{!0, i64 4, !"int"}
        !2 = !{!0, i64 4, !"float"}
        !3 = !{!0, i64 4, !"inner", !1, i64 0, i64 4}
        !4 = !{!0, i64 4, !"outer", !3, i64 0, i64 4}
        !11 = !{!1, !1, i64 0, i64 4}
        !12 = !{!2, !2, i64 0, i64 4}
        !14 = !{!4, !4, i64 0, i64 4}"#;
    assert!(may_alias(types, 14, 11));
    assert!(!may_alias(types, 14, 12));
}

#[test]
fn scopes() {
    let function = read(SYNTAX, "memory");
    assert!(insts(&function).any(|(_, inst)| inst.kind == InstKind::DeclareScopes(ScopeList(3))));
    let store =
        insts(&function).find_map(|(_, inst)| if let InstKind::Store(to) = inst.kind { Some(to) } else { None });
    assert_eq!(store.map(|to| (to.scopes, to.excluded_scopes)), Some((None, Some(ScopeList(3)))));
    assert!(matches!(inst(&function, "plain").kind, InstKind::Load(from) if from.excluded_scopes.is_none()));
    assert_eq!(function.alias_oracle.unwrap().scopes(ScopeList(3)), [Scope { id: 4, domain: 5 }]);
}
