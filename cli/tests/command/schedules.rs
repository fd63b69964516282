//! Nests that get a schedule: what users are told, and the programs that a schedule could break.

use itertools::Itertools;

use crate::sandbox::*;

const FLAGS: &str = "-O3 -march=x86-64-v3 -ffp-contract=off";

fn product(order: &str) -> String {
    let loops: String = order.chars().map(|it| format!("for (int {it} = 0; {it} < n; {it}++)\n")).collect();
    format!("void f(float *c, const float *a, const float *b, int n) {{\n{loops}c[i*n+j] += a[i*n+k] * b[k*n+j]; }}")
}

/// The remarks on `k.c` that have a schedule.
fn schedules(sandbox: &Sandbox, flags: &str) -> Vec<serde_json::Value> {
    sandbox.run(&format!("VPLAN_FLAGS='--remarks json --remarks-output r' vplan cc {flags} -c k.c")).quietly();
    json_lines(&sandbox.read("r")).into_iter().filter(|remark| remark["schedule"].is_object()).collect()
}

/// Asserts that a program prints this, and gives how many of its nests have a schedule.
fn schedules_of_program(source: &str, expected: &str) -> usize {
    let sandbox = Sandbox::new(&[("k.c", source)]);
    let count = schedules(&sandbox, FLAGS).len();
    sandbox.run("vplan cc k.o -lm").quietly();
    assert_eq!(sandbox.run("prlimit --stack=8388608 --cpu=60 ./a.out").quietly(), expected);
    count
}

#[test]
fn a_matrix_product_gets_a_tile_of_registers_in_every_order() {
    for (flags, order) in ["-O3", FLAGS].into_iter().cartesian_product(["ijk", "ikj", "jik", "jki", "kij", "kji"]) {
        let found = schedules(&Sandbox::new(&[("k.c", &product(order))]), flags);
        let steps = found[0]["schedule"]["steps"].to_string();
        let name = |counter: char| format!("L{}", 1 + order.find(counter).unwrap());
        assert_has(&steps, &format!("unroll and jam {}", name('i')));
        assert_has(&steps, &format!("keep cells across {}", name('k')));
        assert_has(&steps, &format!("lanes from {}", name('j')));
        assert_eq!(found[0]["reshaping"], if order == "ijk" { "schedule" } else { "interchange" }, "{order}");
    }
}

#[test]
fn explain_and_the_page_show_the_new_nest() {
    let sandbox = Sandbox::new(&[("k.c", &product("ikj"))]);
    for command in ["explain k.c", "dump k.c --format html"] {
        let text = sandbox.run(&format!("vplan {command} -- {FLAGS}")).quietly();
        for part in ["permute to L1 L3 L2", "tile L2 by ", "copy a strip into a buffer", "cells in registers"] {
            assert_has(&text, part);
        }
    }
}

#[test]
fn a_remark_names_the_dependence_that_forbade_a_better_schedule() {
    let source = "void f(double *a, long n) {
        for (long i = 1; i < n - 1; i++)
          for (long j = 1; j < n - 1; j++)
            a[i*n+j] = (a[(i-1)*n+j+1] + a[i*n+j-1] + a[i*n+j] + a[(i+1)*n+j]) / 4; }";
    let schedule = &schedules(&Sandbox::new(&[("k.c", source)]), FLAGS)[0]["schedule"];
    assert_has(&schedule["steps"].to_string(), "skew L2");
    assert_eq!(schedule["blocker"]["reason"], "dependence");
    assert_has(&schedule["blocker"]["location"].to_string(), "k.c:4:");
}

#[test]
fn errno_is_read_after_each_square_root() {
    let source = r#"#include <errno.h>
        #include <math.h>
        #include <stdio.h>
        enum { N = 100 };
        double a[N][N], b[N][N], c[N][N], r[N];
        int bad[N];
        __attribute__((noinline)) void f(int n, double (*c)[N], double (*a)[N], double (*b)[N], double *r, int *bad) {
          for (int i = 0; i < n; i++) {
            errno = 0;
            r[i] = sqrt(r[i]);
            bad[i] = errno;
            for (int j = 0; j < n; j++)
              for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
          }
        }
        int main(int one, char **words) {
          int count = 0;
          for (int i = 0; i < N; i++) r[i] = i % 3 ? i : -1;
          f(N * one, c, a, b, r, bad);
          for (int i = 0; i < N; i++) count += bad[i] == EDOM;
          printf("%d\n", count);
        }"#;
    schedules_of_program(source, "34\n");
}

#[test]
fn a_buffer_takes_no_stack_while_its_function_recurses_or_repeats() {
    let source = r#"#include <stdio.h>
        enum { N = 40 };
        double a[N * N], b[N * N], c[N * N];
        __attribute__((noinline)) int walk(int depth, int n, double *c, double *a, double *b) {
          do {
            for (int i = 0; i < n; i++)
              for (int j = 0; j < n; j++)
                for (int k = 0; k < n; k++) c[i*n+j] += a[i*n+k] * b[j*n+k];
          } while (!depth && fflush(stdout) == 0 && c[0] < 4000);
          return depth ? walk(depth - 1, n, c, a, b) ^ (c[0] > 0) : 0;
        }
        int main(int one, char **words) {
          a[0] = b[0] = 1;
          int parity = walk(2001 * one, N * one, c, a, b);
          printf("%d %g\n", parity, c[0]);
        }"#;
    assert!(schedules_of_program(source, "1 4000\n") > 0);
}

#[test]
fn the_rows_of_a_tall_matrix_are_not_compared_in_pairs() {
    let source = r#"#include <stdio.h>
        enum { ROWS = 1000000, N = 24 };
        float cells[ROWS][N], ones[N], *c[ROWS], *a[ROWS];
        __attribute__((noinline)) void f(float **c, float **a, float **b, int rows, int n) {
          for (int i = 0; i < rows; i++)
            for (int j = 0; j < n; j++)
              for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
        }
        int main(int one, char **words) {
          for (int i = 0; i < ROWS; i++) c[i] = cells[i], a[i] = ones, ones[i % N] = 1;
          f(c, a, a, ROWS * one, N * one);
          printf("%g\n", cells[ROWS - 1][N - 1]);
        }"#;
    assert_eq!(schedules_of_program(source, "24\n"), 1);
}

#[test]
fn no_pointer_is_read_for_a_row_that_the_nest_takes_out_of_its_own_count() {
    let source = r#"#include <stdio.h>
        #include <sys/mman.h>
        enum { N = 200 };
        long a[N * N], b[N * N], row[N] = {[5] = N};
        __attribute__((noinline)) void f(long *rows, int n, long **c, long *restrict a, long *restrict b) {
          for (long i = 0; i < *rows; i++)
            for (int j = 0; j < n; j++) {
              long sum = 0;
              for (int k = 0; k < n; k++) sum += a[i*n+k] * b[k*n+j];
              c[i][j] = sum;
            }
        }
        int main(int one, char **words) {
          char *pages = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
          mprotect(pages + 4096, 4096, PROT_NONE);
          long **c = (long **)(pages + 4096) - 1;
          c[0] = row;
          f(&row[5], N * one, c, a, b);
          printf("%ld\n", row[5]);
        }"#;
    schedules_of_program(source, "0\n");
}

#[test]
fn long_chains_of_arithmetic_in_addresses_compile() {
    let masks: String = (24..48).map(|bits| format!("h = (h * h + h * g + h) & ((1ul << {bits}) - 1);\n")).collect();
    let hashes = "h = (h ^ h >> 29) * 0x9e3779b97f4a7c15; sum += w[t[h >> 56]];\n".repeat(32);
    let source = format!(
        "void f(int n, unsigned long h, unsigned long g, double *a, double *b) {{ {masks}
           for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[h + j*n + i] += b[j*n + i]; }}
         void g(int n, unsigned long *seed, unsigned char *t, double *w, unsigned long *out) {{
           for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) {{
             unsigned long h = *seed; double sum = 0; {hashes} out[i*n + j] = sum; }} }}"
    );
    Sandbox::new(&[("k.c", &source)]).run(&format!("prlimit --cpu=100 {VPLAN} cc {FLAGS} -c k.c")).quietly();
}
