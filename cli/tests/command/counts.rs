//! Programs that are built with `--count`, and what `vplan report` says of their runs.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::sandbox::*;

const CC: &str = "VPLAN_FLAGS=--count vplan cc -O2";

/// A loop at 2:3 that stays scalar.
const CHAIN: &str = "__attribute__((noinline)) unsigned chain(unsigned x, long n) {
  for (long i = 0; i < n; i++) x = x * x + 1;
  return x;
}
";

/// The loops of the report on `vplan.counts`.
pub fn reported(sandbox: &Sandbox) -> Vec<Value> {
    let report = json_lines(&sandbox.run("vplan report --format json vplan.counts").quietly());
    report[0]["loops"].as_array().unwrap().clone()
}

/// The one whose place has this text.
#[track_caller]
pub fn at<'a>(loops: &'a [Value], place: &str) -> &'a Value {
    let found = loops.iter().filter(|it| it["location"].as_str().is_some_and(|own| own.contains(place)));
    found.exactly_one().unwrap_or_else(|_| panic!("there is not one loop at {place} in {loops:#?}"))
}

/// Its runs and all its iterations.
pub fn runs(report: &Value) -> [u64; 2] {
    let number = |field: &str| report[field].as_u64().unwrap();
    [number("entries"), number("scalar_iterations") + number("vector_iterations")]
}

fn failures(report: &Value) -> Vec<(&str, u64)> {
    let checks = report["failed_checks"].as_array().unwrap().iter().filter(|check| check["fallback"] != "next-stage");
    // Each likely stride has a check of its own.
    checks.map(|check| (check["kind"].as_str().unwrap(), check["failures"].as_u64().unwrap())).dedup().collect()
}

const CHECKED: &str = "void add(int *a, int *b, long n) {
  for (long i = 0; i < n; i++)
    a[i] += b[i];
}
void spaced(int *restrict a, int *restrict b, long step, long n) {
  for (long i = 0; i < n; i++) a[i * step] = b[i] + 1;
}
void narrow(int *restrict a, int *restrict b, unsigned char from, long n) {
  for (long i = 0; i < n; i++) a[i] = b[from++];
}
void halve(short *a, short *b, long n) {
  for (long i = 0; i < n; i++) a[i] = b[2 * i];
}
";

#[test]
fn stages_scalar_iterations_and_each_failed_check_are_told_apart() {
    let main = "void add(), spaced(), narrow(), halve();
int a[4000], b[4000];
int main(void) {
  add(a, b, 1003L); add(a + 1, a, 500L); add(a + 1, a, 500L); add(a, b, 3L);
  spaced(a, b, 1L, 100L); spaced(a, b, 3L, 100L);
  narrow(a, b, 0, 200L); narrow(a, b, 100, 200L);
  halve(a, b, 100L); halve(a + 5, a, 100L);
}";
    let sandbox = Sandbox::new(&[("k.c", CHECKED), ("main.c", main)]);
    let flags = "--count --verify-each --force-vf 4 --force-uf 2 --tail scalar";
    sandbox.run(&format!("VPLAN_FLAGS='{flags}' vplan cc -O2 -w k.c main.c")).quietly();
    sandbox.run("./a.out").quietly();
    let loops = reported(&sandbox);
    let add = at(&loops, "k.c:2:3");
    assert_eq!([&add["entries"], &add["scalar_iterations"]], [4, 1006]);
    assert_eq!(add["stages"], json!([{"vf": 4, "uf": 2, "iterations": 1000}]));
    assert_eq!(failures(add), [("overlap", 2), ("too-few-iterations", 1)]);
    for (place, iterations, kind) in
        [("k.c:6:", 200, "stride"), ("k.c:9:", 400, "wrapping"), ("k.c:12:", 200, "overlap")]
    {
        assert_eq!(runs(at(&loops, place)), [2, iterations]);
        assert_eq!(failures(at(&loops, place)), [(kind, 1)]);
    }

    // The file needs nothing beside it.
    std::fs::remove_file(sandbox.path("k.c")).unwrap();
    let text = sandbox.run("vplan report").quietly();
    assert_has(&text, "%  k.c:2:3: loop in `add`\n");
    assert_has(
        &text,
        "failed 2 times, and the scalar loop ran: the store at k.c:3:10 and the access at k.c:3:13 overlap",
    );
    assert_has(&text, "too few iterations: vectors need at least 8");
    assert_has(&text, "the stride of the access at k.c:6:44 is not 1");
    assert_has(&text, "the ranges of the store at k.c:12:37 and the access at k.c:12:39 overlap");
}

#[test]
fn each_iteration_is_counted_once_under_any_tail_and_in_searches_and_nests() {
    let kernels = "void fill(int *restrict a, int *restrict b, long n) {
  for (long i = 0; i < n; i++) a[i] = b[i] + 1;
}
long find(char *a, long n) {
  for (long i = 0; i < n; i++) if (a[i] == 7) return i;
  return -1;
}
void columns(float *restrict out, float *restrict in, long n) {
  for (long j = 0; j < n; j++) {
    float sum = 0;
    for (long i = 0; i < n; i++) sum += in[i * n + j];
    out[j] = sum;
  }
}
";
    let main = "void fill(int *, int *, long), columns(float *, float *, long);
long find(char *, long);
int a[100], b[100];
float in[10000], out[100];
char text[10000];
int main(void) {
  for (long n = 1; n <= 100; n++) fill(a, b, n), columns(out, in, n);
  for (long n = 1; n <= 100; n++) {
    text[n * 90 - 1] = 7;
    if (find(text, 10000) != n * 90 - 1) return 1;
    text[n * 90 - 1] = 0;
  }
}";
    let sandbox = Sandbox::new(&[("k.c", kernels), ("main.c", main)]);
    for tail in ["scalar", "epilogue", "masked", "fold", "overlap"] {
        sandbox.run(&format!("VPLAN_FLAGS='--count --force-vf 4 --tail {tail}' vplan cc -O2 k.c main.c")).quietly();
        sandbox.write("vplan.counts", "");
        sandbox.run("./a.out").quietly();
        let loops = reported(&sandbox);
        for (place, iterations) in [("k.c:2:", 5050), ("k.c:5:", 5050 * 90), ("k.c:9:", 5050)] {
            assert_eq!(runs(at(&loops, place)), [100, iterations], "{place} with {tail}");
            assert_ne!(at(&loops, place)["vector_iterations"], 0, "{place} with {tail}");
        }
        assert_eq!(runs(at(&loops, "main.c:7:")), [1, 100]);
    }
}

#[test]
fn counting_changes_no_decision() {
    let kernels = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/kernels");
    let sandbox = Sandbox::new(&[]);
    for file in ["straight.c", "exits.c", "lanes.c"] {
        let remarks = |flags: &str| {
            let line =
                format!("VPLAN_FLAGS='--remarks json {flags}' vplan cc -O2 -march=x86-64-v3 -c '{kernels}/{file}'");
            sandbox.run(&line).exits(0)
        };
        let plain = remarks("");
        assert_has(&plain, r#""vectorized":true"#);
        assert_eq!(plain, remarks("--count"));
    }
}

#[test]
fn threads_forks_and_simultaneous_processes_add_up() {
    let main = "#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
unsigned chain(unsigned, long);
void *work(void *x) {
  for (int i = 0; i < 20000; i++) chain(i, 5);
  return x;
}
int main(void) {
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) pthread_create(&threads[i], 0, work, 0);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], 0);
  if (chdir(\"tmp\")) return 1;
  for (volatile int i = 0; i < 40; i++)
    if (i % 2 && !fork()) exit(chain(1, 1000) & 0);
  while (wait(0) > 0) {}
}";
    let sandbox = Sandbox::new(&[("k.c", CHAIN), ("main.c", main)]);
    sandbox.run(&format!("{CC} -pthread k.c main.c")).quietly();
    sandbox.run("./a.out").quietly();
    let loops = reported(&sandbox);
    assert_eq!(runs(at(&loops, "k.c:2:3")), [80_020, 420_000]);
    assert_eq!(runs(at(&loops, "main.c:15:")), [1, 40]);
    assert_eq!(loops[0], *at(&loops, "k.c:2:3"));
    assert_eq!(loops[0]["blockers"][0]["reason"], "carried-value");
}

#[test]
fn loops_that_exit_longjmp_or_throw_lose_nothing() {
    let source = "#include <csetjmp>
#include <cstdlib>
std::jmp_buf back;
volatile int stop = 70;
struct Last { ~Last() { for (int i = 0; i < stop; i++) std::rand(); } } last;
[[gnu::noinline]] void leave(int how) { if (how == 0) throw 1; if (how == 1) std::longjmp(back, 1); if (how == 2) std::exit(0); }
[[gnu::noinline]] void run(int how) {
  for (int i = 1; i < 1000; i++)
    if (i == stop) leave(how);
}
int main() {
  try { run(0); } catch (int) {}
  if (!setjmp(back)) run(1);
  for (int i = 1; i < 1000; i++)
    try { if (i % 100 == 0) leave(0); } catch (int) { std::rand(); }
  run(2);
}";
    let sandbox = Sandbox::new(&[("k.cpp", source)]);
    sandbox.run("VPLAN_FLAGS=--count vplan c++ -O2 -g k.cpp").quietly();
    sandbox.run("./a.out").quietly();
    let loops = reported(&sandbox);
    assert_eq!(runs(at(&loops, "k.cpp:8:")), [3, 210]);
    assert_eq!(runs(at(&loops, "k.cpp:14:")), [1, 999]);
    assert_eq!(runs(at(&loops, "k.cpp:5:")), [1, 70]);
}

#[test]
fn libraries_and_inline_functions_add_up() {
    let header = CHAIN.replace("__attribute__((noinline))", "inline");
    let user = |name: &str, header: &str| {
        format!("#include \"{header}\"\nextern \"C\" unsigned {name}(long n) {{ return chain(3, n); }}")
    };
    let main = r#"#include <dlfcn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
unsigned archived(long), shared(long);
int main(void) {
  archived(1), shared(20);
  for (int i = 0; i < 2; i++) {
    void *library = dlopen("./libopened.so", RTLD_NOW);
    ((unsigned (*)(long))dlsym(library, "opened"))(300);
    dlclose(library);
  }
  if (!fork()) exit(0);
  int status;
  return wait(&status) < 0 || status;
}"#;
    let sandbox = Sandbox::new(&[
        ("k.h", &header),
        ("sub/archived.cpp", &user("archived", "../k.h")),
        ("shared.cpp", &user("shared", "k.h")),
        ("opened.cpp", &user("opened", "./k.h")),
        ("main.c", main),
    ]);
    for line in [
        format!("{CC} -c sub/archived.cpp"),
        "ar rc libarchived.a archived.o".into(),
        format!("{CC} -fPIC -shared -fno-inline -Wl,--no-undefined shared.cpp -o libshared.so"),
        format!("{CC} -fPIC -shared -fno-inline opened.cpp -o libopened.so"),
        // The link needs nothing of vplan's.
        "clang-22 main.c -L. -larchived -lshared -Wl,-rpath,. -Wl,--gc-sections".into(),
        "./a.out".into(),
    ] {
        sandbox.run(&line).quietly();
    }
    assert_eq!(runs(at(&reported(&sandbox), "k.h:2:3")), [4, 621]);
}

#[test]
fn a_file_that_cannot_be_written_changes_nothing() {
    let main = "#include <stdio.h>\nunsigned chain(unsigned, long);\nint main(void) { printf(\"%u\", chain(1, 3)); return 7; }";
    let sandbox = Sandbox::new(&[("k.c", CHAIN), ("main.c", main), ("full", &" ".repeat(100))]);
    sandbox.run(&format!("{CC} -static k.c main.c")).quietly();
    sandbox.run("mkfifo pipe").quietly();
    let files = ["absent/file", "tmp", "/dev/full", "pipe", &"long".repeat(3000)]
        .map(|it| format!("VPLAN_COUNTS={it} ./a.out"));
    for line in files.iter().map(String::as_str).chain(["VPLAN_COUNTS=full prlimit --fsize=10 ./a.out"]) {
        assert_eq!(sandbox.run(line), Ran { status: Some(7), stdout: "26".into(), stderr: String::new() });
    }
    assert!(!sandbox.path("vplan.counts").exists());
    sandbox.run("VPLAN_COUNTS= ./a.out").exits(7);
    assert_eq!(runs(at(&reported(&sandbox), "k.c:2:3")), [1, 3]);
}

#[test]
fn odd_names_and_paths_stay_text() {
    let file = "é \"q\" \\00 %s\n{x}.c";
    let source = format!(
        "unsigned chain(unsigned, long) __asm__(\"a.b$ATTRIBUTES\");\n{CHAIN}static int write;\n\
         int main(int n, char **) {{ return (chain(1, n) + write) & 0; }}"
    );
    let sandbox = Sandbox::new(&[(file, &source)]);
    Ran::new(sandbox.command(&format!("{CC} -w")).arg(file)).quietly();
    sandbox.run("'VPLAN_COUNTS=mes données' ./a.out").quietly();
    let record = &json_lines(&sandbox.read("mes données"))[0];
    assert_eq!(record["function"], "a.b$ATTRIBUTES");
    assert!(record["place"]["file"].as_str().unwrap().ends_with(file), "{record}");
    assert_has(&sandbox.run("vplan report 'mes données'").quietly(), "%s\u{fffd}{x}.c:3:3: loop in `a.b$ATTRIBUTES`");
}

#[test]
fn a_scalar_loop_tells_of_its_straight_line_code() {
    let source = "void note(void) {}
void (*volatile call)(void) = note;
double a[2], b[2];
int main(void) {
  for (int i = 0; i < 100; i++) a[0] = 1 / b[0], a[1] = 2 / b[1], call();
}";
    let sandbox = Sandbox::new(&[("k.c", source)]);
    sandbox.run(&format!("{CC} k.c")).quietly();
    sandbox.run("./a.out").quietly();
    let loops = reported(&sandbox);
    assert_eq!([&loops[0]["vectorized"], &loops[0]["straight_line"]], [false, true]);
    assert_has(&sandbox.run("vplan report").quietly(), "hold vectorized straight-line code");
}

#[test]
fn loops_with_a_checked_block_or_wider_vectors_are_priced_by_those() {
    let source = "typedef int Pair __attribute__((vector_size(8)));
__attribute__((noinline)) void checked(float **out, float **in, int n) {
  for (int row = 0; row < n; row++) {
    float *a = out[row], *b = in[row];
    for (int k = 0; k < 16; k++) a[k] = b[k] / (b[k] + 3);
  }
}
__attribute__((noinline)) void widened(Pair *restrict a, Pair *b, int n) {
  for (int i = 0; i < n; i++) a[i] += b[i];
}
float x[16], y[16], *out[] = {x, x}, *in[] = {y, y};
Pair a[100], b[100];
int main(void) { checked(out, in, 2), widened(a, b, 100); }";
    let sandbox = Sandbox::new(&[("k.c", source)]);
    sandbox.run(&format!("{CC} -O3 -march=x86-64-v3 k.c")).quietly();
    sandbox.run("./a.out").quietly();
    let loops = reported(&sandbox);
    for (function, iterations) in [("checked", 2), ("widened", 100)] {
        let own = loops.iter().find(|it| it["functions"][0] == function).unwrap();
        assert_eq!(own["straight_line"], true, "{own}");
        assert_eq!(own["scalar_iterations"], iterations, "{own}");
    }
}

#[test]
fn it_works_on_aarch64_and_with_llvm_19() {
    let sandbox = Sandbox::new(&[("k.c", ADD), ("main.c", MAIN)]);
    sandbox.run(&format!("{CC} --target=aarch64-linux-gnu -static k.c main.c")).quietly();
    assert_eq!(sandbox.run("qemu-aarch64 a.out").quietly(), "1998\n");
    sandbox.run(&format!("LLVM_BIN={} {CC} k.c main.c", llvm_bin(19).display())).quietly();
    assert_eq!(sandbox.run("./a.out").quietly(), "1998\n");
    assert_eq!(runs(at(&reported(&sandbox), "k.c:2:3")), [2, 2000]);
}

#[test]
fn opt_counts_loops_with_no_place_no_preheader_or_two_entries() {
    let text = format!(
        "{TRIPLE}@llvm.global_ctors = appending global [0 x {{ i32, ptr, ptr }}] zeroinitializer
define i32 @main(i32 %argc) {{
entry:
  %odd = trunc i32 %argc to i1
  br i1 %odd, label %first, label %exit
first:
  %i = phi i32 [ 1, %entry ], [ %i.next, %first ]
  %i.next = mul i32 %i, 3
  %more = icmp ult i32 %i.next, 200
  br i1 %more, label %first, label %fork
fork:
  br i1 %odd, label %left, label %right
left:
  %l = phi i32 [ 0, %fork ], [ %r.next, %right ]
  br label %right
right:
  %r = phi i32 [ 0, %fork ], [ %l, %left ]
  %r.next = add i32 %r, 1
  %again = icmp ult i32 %r.next, 9
  br i1 %again, label %left, label %exit
exit:
  ret i32 0
}}
"
    );
    let sandbox = Sandbox::new(&[("k.ll", &text), ("mac.ll", &text.replace("unknown-linux-gnu", "apple-darwin"))]);
    assert_has(&sandbox.run("vplan opt --count k.ll -o counted.ll --print-after all").exits(0), "; probe");
    sandbox.run("clang-22 -w counted.ll").quietly();
    sandbox.run("./a.out").quietly();
    assert_eq!(reported(&sandbox).iter().map(runs).sorted().collect_vec(), [[1, 5], [1, 9]]);
    assert_has(&sandbox.run("vplan opt --count counted.ll").exits(0), "it counts its loops already");
    assert_has(&sandbox.run("vplan opt --count mac.ll").exits(0), "only programs for Linux");
}
