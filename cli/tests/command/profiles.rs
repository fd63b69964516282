//! A profile steers the choice, and the new code has weights of its own.

use itertools::Itertools;
use serde_json::Value;

use crate::sandbox::*;

const SOURCE: &str = r#"#define APART __attribute__((noinline))
#define SCALE(name) APART void name(int *a, int n) { for (int i = 0; i < n; i++) a[i] = a[i] * 3 + 1; }
SCALE(hot) SCALE(never) SCALE(brief)
APART void note(int *a) { a[0]++; }
#define CLIP(name) APART void name(int *restrict a, int *b, int n) { for (int i = 0; i < n; i++) { if (b[i] > 9) note(b + n); a[i] = b[i]; } }
CLIP(seldom) CLIP(often)
APART long search(const unsigned char *text, long n, int *a) {
#define MIX(k) if (a[k] == k) note(a + 2 * k); else a[k + 1] ^= a[3 * k];
#define TEN(k) MIX(k##0) MIX(k##1) MIX(k##2) MIX(k##3) MIX(k##4) MIX(k##5) MIX(k##6) MIX(k##7) MIX(k##8) MIX(k##9)
  TEN(1) TEN(2) TEN(3) TEN(4) TEN(5) TEN(6) TEN(7) TEN(8) TEN(9)
  long i = 0;
  while (i < n && text[i] != '!') i++;
  return i;
}
int a[4096], small[4097], large[4097];
unsigned char text[4096];
int main(int count, char **words) {
  for (int i = 0; i < 4096; i++) large[i] = i % 3 * 9;
  small[77] = 10, text[4000] = '!';
  if (count > 5) never(a, count);
  long sum = 0;
  for (int round = 0; round < 100; round++) {
    hot(a, 4000 + count), seldom(a, small, 4096), often(a, large, 4096), sum += search(text, 4095 + count, a);
    for (int k = 0; k < 2000; k++) brief(a, 1 + count);
  }
  return sum != 400000;
}"#;

fn vectorized(remarks: &str) -> Vec<String> {
    let is_loop = |remark: &Value| remark["pass"] == "loop-vectorize" && remark["vectorized"] == true;
    let functions =
        json_lines(remarks).into_iter().filter(is_loop).map(|remark| remark["function"].as_str().unwrap().to_owned());
    functions.filter(|name| name != "main").sorted().collect()
}

#[test]
fn a_profile_tells_which_loops_are_hot_how_long_they_run_and_which_calls_are_rare() {
    let sandbox = Sandbox::new(&[("k.c", SOURCE)]);
    let cc = "VPLAN_FLAGS='--remarks json --verify-each' vplan cc -O2 -march=x86-64-v3 k.c";
    assert_eq!(vectorized(&sandbox.run(cc).exits(0)), ["brief", "hot", "never", "often", "seldom"]);
    sandbox.run(&format!("{cc} -fprofile-generate")).exits(0);
    sandbox.run("LLVM_PROFILE_FILE=k.profraw ./a.out").quietly();
    sandbox.run("llvm-profdata-22 merge k.profraw -o k.profdata").quietly();

    for flags in ["", "-flto=thin", "-flto"] {
        let said = sandbox.run(&format!("{cc} -fprofile-use=k.profdata {flags}")).exits(0);
        assert_eq!(vectorized(&said), ["hot", "search", "seldom"], "{flags}");
        assert!(json_lines(&said).iter().any(|remark| remark["function"] == "never" && remark["reason"] == "cold"));
        sandbox.run("./a.out").quietly();
    }

    // LLVM's own estimate of how often each block runs, for one call.
    let forced = "VPLAN_FLAGS='--only-function hot --force-vf 8 --force-uf 1 --tail scalar'";
    sandbox.run(&format!("{forced} vplan cc -O2 -fno-unroll-loops -fno-discard-value-names -fprofile-use=k.profdata -S -emit-llvm k.c")).quietly();
    let printed = sandbox.run("opt-22 -passes=print<block-freq> -disable-output k.ll").exits(0);
    let (_, of_hot) = printed.split_once("block-frequency-info: hot").unwrap();
    let runs = |block: &str| {
        of_hot.split_once(&format!("- {block}: float = ")).unwrap().1.split(',').next().unwrap().parse::<f64>().unwrap()
    };
    assert!((400.0..600.0).contains(&runs("vector.body")), "{printed}");
    assert!(runs("for.body") < 8.0, "{printed}");
}
