//! Why a loop is slow: costs, limits and names in `vplan dump` and `vplan explain`.

use itertools::Itertools;

use crate::sandbox::*;

const LOOKUP: &str = "void f(float *restrict out, unsigned char *code, float *table, long n) {
  for (long i = 0; i < n; i++) {
    float looked_up = table[code[i]];
    out[i] = looked_up / (1 + looked_up);
  }
}";

const ORDERED: &str = "float f(float *a, long n) {
  float total = 0;
  for (long i = 0; i < n; i++) total += a[i] * a[i];
  return total;
}";

fn run(source: &str, command: &str) -> String {
    Sandbox::new(&[("k.c", source)]).run(&format!("vplan {command} k.c -- -march=x86-64-v3")).quietly()
}

#[track_caller]
fn line_with<'t>(text: &'t str, part: &str) -> &'t str {
    text.lines().find(|line| line.contains(part)).unwrap_or_else(|| panic!("no {part:?} in:\n{text}"))
}

#[test]
fn work_by_lanes_stands_out_under_its_name_from_the_source() {
    let dump = run(LOOKUP, "dump");
    let lookup = line_with(&dump, "%looked_up: ");
    assert!(lookup.starts_with('!') && lookup.ends_with("; lane by lane, moves lanes"), "{dump}");
    let division = line_with(&dump, "widen fdiv %looked_up").split_whitespace().collect_vec();
    assert!(division[0].parse::<f64>().is_ok_and(|cycles| cycles > 1.0) && division[1] == "divide", "{dump}");
    assert_has(&dump, "vector-pointer %out");

    let explained = run(LOOKUP, "explain");
    assert_has(&explained, " done lane by lane: load");
    assert_has(&explained, line_with(&dump, "limited by").trim());
}

#[test]
fn a_refused_loop_shows_the_chain_that_its_vectors_would_wait_for() {
    let dump = run(ORDERED, "dump");
    assert_has(&dump, "\ncosts of rejected ");
    assert_has(&dump, "limited by a carried chain");
    let chain = dump.lines().filter(|line| line.ends_with("on the chain")).collect_vec();
    assert!(chain.len() == 2 && chain.iter().all(|line| line.contains("%total")), "{dump}");
    assert_has(&run(ORDERED, "explain"), "in vectors, this would be done lane by lane: fadd in order");
}

#[test]
fn each_kind_of_limit_is_named_and_the_parts_add_up() {
    let sums = (0..6).map(|k| format!("s{k} += a[i] >> {k};")).join(" ");
    let crowded = format!(
        "int f(int *a, long n) {{ int s0 = 0, s1 = 0, s2 = 0, s3 = 0, s4 = 0, s5 = 0;
           for (long i = 0; i < n; i++) {{ {sums} }} return s0 ^ s1 ^ s2 ^ s3 ^ s4 ^ s5; }}"
    );
    let delayed = "void f(float *a, long n) { for (long i = 11; i < n; i++) a[i] = a[i - 11] * 3; }";
    let branchy = "void f(int *a, int *b, long n) { for (long i = 0; i < n; i++) if (b[i] > 0) a[i] = 1; }";
    let columns = "void f(int *restrict sums, int *a, long n) {
        for (long j = 0; j < n; j++) { int s = 0; for (long i = 0; i < n; i++) s += a[i * n + j]; sums[j] = s; } }";
    for (source, flags, expected) in [
        (crowded.as_str(), "--force-vf 8 --force-uf 8", "limited by spills"),
        (delayed, "--force-vf 8 --force-uf 1", "limited by loads that wait for stores"),
        (branchy, "--candidate scalar", "limited by mispredicted branches"),
        (columns, "--force-vf 8 --force-uf 1", "limited by cache misses in an inner loop"),
    ] {
        let dump = run(source, &format!("dump {flags}"));
        assert_has(&dump, expected);
        for (total, parts) in dump.lines().filter_map(|line| line.split_once(" = the longest of ")) {
            let hundredths = |part: &str| part.rsplit(' ').next().unwrap().replace('.', "").parse::<u64>().unwrap();
            let (bounds, extras) = parts.split_once("; plus ").unwrap_or((parts, "0"));
            let longest = bounds.split(", ").map(hundredths).max().unwrap();
            assert_eq!(longest + extras.split(", ").map(hundredths).sum::<u64>(), hundredths(total), "{dump}");
        }
    }
}

#[test]
fn any_candidate_opens_by_its_number_or_its_width() {
    let sandbox = Sandbox::new(&[("k.ll", &module(&["f"]))]);
    let run = |flags: &str| sandbox.run(&format!("vplan dump k.ll --target x86-64-v3 {flags}"));
    let text = run("--candidate 4x2 --candidate scalar").quietly();
    let best =
        text.lines().map(|line| line.split_whitespace().collect_vec()).find(|it| it.get(1..3) == Some(&["4", "2"]));
    let number = best.unwrap()[0];
    assert_has(&text, &format!("\ncandidate {number}: 4x2, tail "));
    assert_has(&text, "%x: <4x2 i32> = widen-load");
    assert_has(&text, "\ncosts of scalar loop:\n");
    assert_lacks(&text, "final plan");
    assert_eq!(run(&format!("--candidate {number} --candidate 0")).quietly(), text);

    assert_has(&run("--candidate 9999").exits(0), "no loop has the candidate `9999`");
    assert_has(&run("--candidate 4x").exits(2), "a width such as 8x2");
    assert_has(&run("--candidate 1 --format html").exits(2), "--candidate is for text");
}

#[test]
fn only_a_value_that_is_a_whole_variable_gets_its_name() {
    let records = "
    #dbg_value(i32 %x, !1, !DIExpression(), !4)
    #dbg_value(i32 %x, !2, !DIExpression(), !4)
    #dbg_value(i32 %y, !2, !DIExpression(DW_OP_plus_uconst, 1, DW_OP_stack_value), !4)";
    let nodes = "!1 = !DILocalVariable(name: \"sample\", scope: !3)\n!2 = !DILocalVariable(name: \"copy\", scope: !3)
!3 = distinct !DISubprogram(name: \"f\")\n!4 = !DILocation(line: 1, scope: !3)\n";
    let sandbox = Sandbox::new(&[("k.ll", &[TRIPLE, &function("f", records, ""), nodes].concat())]);
    assert_has(
        &sandbox.run("vplan dump k.ll --force-vf 4 --force-uf 1").quietly(),
        "%y: <4x1 i32> = widen add %sample, 1",
    );
}
