//! The arguments of `loop-vectorize`.

use vplan::Form;
use vplan::transform::{Pass, Passes};
use vplan_vectorize::{Options, Pipeline, Registry};

use crate::support::*;

fn registry() -> Registry {
    let mut registry = Registry::default();
    for (name, form) in [("early", Form::Scalar), ("fuse", Form::Widened), ("late", Form::Sized)] {
        registry.add_plan_pass(name, "Fuses sums of products", move |arguments| {
            let [is_dear] = arguments.options(["dear"])?;
            let mac = if is_dear { mac(&[(8, 9000)]) } else { cheap_mac() };
            Ok(Pass::new(name, form, move |plan, _| fuse(plan, &mac)))
        });
    }
    registry
}

fn rows(text: &str) -> String {
    let table = registry().parse_plan_passes(text).unwrap();
    table.iter().map(Pass::name).collect::<Vec<&str>>().join(" ")
}

#[test]
fn passes_go_where_the_text_says() {
    for (text, expected) in [
        ("late, early, fuse", "early predicate"),
        ("late, early, fuse", "hoist fuse quiet-nans"),
        ("late,narrow,share", "late narrow share hoist-periodic"),
        ("before<look-up;fuse,simplify>", "fuse simplify look-up"),
        ("after<look-up;fuse,simplify>", "look-up fuse simplify merge-accesses"),
        ("early,after<early;remove-dead>", "early remove-dead predicate"),
        ("after<scalarize;late>", "scalarize late skip-updates"),
    ] {
        assert!(rows(text).contains(expected), "{text} gives {}", rows(text));
    }
    assert_eq!(rows(" "), rows("skip<narrow,interleave>"));
}

#[test]
fn a_pass_gets_its_arguments_and_runs_only_in_its_own_pipeline() {
    for (text, lanes) in [("loop-vectorize<fuse>", 8), ("loop-vectorize<fuse<dear>>", 0), ("loop-vectorize<>", 0)] {
        let mut function = kernel("plain");
        let outcome = run(&registry().parse(text).unwrap(), &mut function, &verifying()).unwrap();
        assert_eq!(widest_host_op(&function).min(8), lanes, "{text}");
        // At that price, the scalar loop is faster.
        assert_eq!(outcome.changed, !text.contains("dear"));
        assert_same(&kernel("plain"), &function);
    }
}

#[test]
fn the_text_changes_the_table_of_the_options() {
    let mut options = Options::default();
    options.plan_passes.add(Pass::on_stage("own", |_, _| {})).unwrap();
    let pipeline = registry().parse("loop-vectorize<late,simplify,skip<narrow>>").unwrap();
    let transforms: Vec<String> = dumps(&pipeline, &options).into_iter().map(|[_, transform, _]| transform).collect();
    let transforms = transforms.join(" ");
    assert!(transforms.contains("own late simplify hoist-periodic"), "{transforms}");
    assert!(!transforms.contains("narrow"), "{transforms}");
}

#[test]
fn a_mistake_has_its_place() {
    for (arguments, spot, cause) in [
        ("fuse,fuze", "fuze", "no plan pass is named `fuze`; did you mean `fuse`?"),
        ("fuse<deer>", "deer", "did you mean `dear`?"),
        ("fuse,,late", "", "the name of a pass is missing"),
        ("after<narow;late>", "narow", "has no row `narow`; did you mean `narrow`?"),
        ("after<;late>", "", "the name of a row is missing"),
        ("after<narrow>", "after<narrow>", "expected `after<ROW;PLAN PASSES>`"),
        ("before<narrow;>", "before<narrow;>", "expected `before<ROW;PLAN PASSES>`"),
        ("after<narrow;fuse>", "fuse", "fuse needs a plan in the form Widened"),
        ("after<interleave;narrow>", "narrow", "before reroll"),
        ("predicate", "predicate", "predicate runs only once"),
        ("skip<interleave,scalarize>", "scalarize", "can be skipped"),
        ("skip<widen>", "widen", "can be skipped"),
        ("skip", "skip", "expected `skip<ROWS>`"),
    ] {
        let error = registry().parse(&format!("loop-vectorize<{arguments}>")).unwrap_err();
        assert_eq!(&error.text[error.span.clone()], spot, "{error}");
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn each_built_in_pass_can_be_repeated_or_skipped_as_it_says() {
    let table = Passes::default();
    let registered: Vec<&str> = Registry::default().plan_passes().map(|pass| pass.name).collect();
    assert!(table.iter().filter(|row| row.is_repeatable()).all(|row| registered.contains(&row.name())));
    let optional: Vec<&str> = table.iter().map(Pass::name).filter(|name| table.clone().skip(name).is_ok()).collect();
    assert!(optional.contains(&"interleave"));
    let mut options = verifying();
    options.force_vf = Some(4);
    for arguments in [registered.join(","), format!("skip<{}>", optional.join(","))] {
        let pipeline = Pipeline::parse(&format!("loop-vectorize<{arguments}>")).unwrap();
        for name in ["sum", "guarded", "cold_call"] {
            let mut function = kernel(name);
            assert!(run(&pipeline, &mut function, &options).unwrap().changed, "{name} with {arguments}");
            assert_same(&kernel(name), &function);
        }
    }
}
