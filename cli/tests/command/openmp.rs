//! clang marks more loops as free of dependences than OpenMP says are.

use crate::sandbox::*;

/// Each function adds `N` to a histogram of four bins, which lanes that ran together would not.
const HISTOGRAMS: &str = r#"#include <omp.h>
#include <stdio.h>
#include <vector>
enum { N = 4096 };
unsigned char x[N];
#define KERNEL(name) extern "C" __attribute__((noinline)) void name(int *h, int k)
#define EACH for (int i = 0; i < N; i++)
KERNEL(dynamic) {
#pragma omp parallel num_threads(2)
  { int *mine = h + 4 * omp_get_thread_num();
#pragma omp for schedule(dynamic, 256)
    EACH mine[x[i]]++; }
}
KERNEL(guided) {
#pragma omp parallel for schedule(guided) reduction(+ : h[:k]) num_threads(2)
  EACH h[x[i]]++;
}
KERNEL(with_pragma) {
#pragma omp for schedule(runtime)
#pragma clang loop vectorize(enable)
  EACH h[x[i]]++;
}
KERNEL(in_chunks) {
#pragma omp for schedule(nonmonotonic : static, 64)
#pragma clang loop vectorize(enable)
  EACH h[x[i]]++;
}
KERNEL(distributed) {
#pragma omp teams num_teams(1)
#pragma omp distribute dist_schedule(static, 64)
#pragma clang loop vectorize(enable)
  EACH h[x[i]]++;
}
KERNEL(section) {
#pragma omp simd reduction(+ : h[:k])
  EACH h[x[i]]++;
}
KERNEL(fixed_section) {
#pragma omp simd reduction(+ : h[:4])
  EACH h[x[i]]++;
}
// In these, an iteration reads back its own store to a private array, which other lanes store to as well.
int out[N];
#define OWN_STORE { t[x[i]] = i; t[x[i] ^ k] = 0; out[i] = t[x[i]] == i; }
KERNEL(in_task) {
  int t[8];
#pragma omp taskloop simd private(t)
  EACH OWN_STORE
  EACH h[0] += out[i];
}
KERNEL(on_stack) {
  int t[8];
#pragma omp simd private(t)
  EACH OWN_STORE
  EACH h[0] += out[i];
}
KERNEL(of_variable_size) {
  int t[2 * k];
#pragma omp simd private(t)
  EACH OWN_STORE
  EACH h[0] += out[i];
}
KERNEL(in_body) {
#pragma omp simd
  EACH { int t[8]; OWN_STORE }
  EACH h[0] += out[i];
}
struct Scratch : std::vector<int> { Scratch() : vector(8) {} };
KERNEL(on_heap) {
  Scratch t;
#pragma omp simd private(t)
  EACH OWN_STORE
  EACH h[0] += out[i];
}
int main() {
  EACH x[i] = i / 7 % 4;
  for (auto kernel : {dynamic, guided, with_pragma, in_chunks, distributed, section, fixed_section,
                      in_task, on_stack, of_variable_size, in_body, on_heap}) {
    int h[8] = {}, sum = 0;
    kernel(h, 4);
    for (int bin : h) sum += bin;
    printf("%d ", sum);
  }
}
"#;

#[test]
fn iterations_that_share_a_thread_or_a_private_array_keep_their_order() {
    let sandbox = Sandbox::new(&[("k.cpp", HISTOGRAMS)]);
    for version in [19, 22] {
        let tools = format!("LLVM_BIN={} VPLAN_FLAGS='--force-vf 8'", llvm_bin(version).display());
        // Debian installs the library of one release alone.
        let header = format!("-idirafter {}/../lib/clang/22/include", llvm_bin(22).display());
        sandbox.run(&format!("{tools} vplan c++ -O2 -fopenmp -Wno-pass-failed -Wno-vla {header} -c k.cpp")).quietly();
        sandbox.run("clang++-22 -fopenmp k.o -o k").quietly();
        assert_eq!(sandbox.run("./k").quietly(), "4096 ".repeat(12), "clang {version}");
    }
}

#[test]
fn ordered_regions_keep_their_order_in_the_loop_and_in_what_it_calls() {
    let source = r#"#include <stdio.h>
        static void count(int *h, int k) {
        #pragma omp ordered simd
          h[k]++;
        }
        __attribute__((noinline)) void in_callee(int *h, const int *x, int n) {
        #pragma omp simd
          for (int i = 0; i < n; i++) count(h, x[i]);
        }
        __attribute__((noinline)) void in_loop(int *h, const int *x, int n) {
        #pragma omp simd
          for (int i = 0; i < n; i++) {
        #pragma omp ordered simd
            h[x[i]]++;
          }
        }
        int h[8], x[100];
        int main(void) { in_callee(h, x, 100); in_loop(h + 1, x, 100); printf("%d %d", h[0], h[1]); }"#;
    let sandbox = Sandbox::new(&[("k.c", source)]);
    for (version, flag) in [(19, "-fopenmp-simd"), (22, "-fopenmp-simd"), (22, "-fopenmp")] {
        let tools = format!("LLVM_BIN={} VPLAN_FLAGS='--force-vf 8'", llvm_bin(version).display());
        sandbox.run(&format!("{tools} vplan cc -O2 {flag} -Wno-pass-failed k.c -o k")).quietly();
        assert_eq!(sandbox.run("./k").quietly(), "100 100", "clang {version} {flag}");
    }
    // Of IR, the source cannot be searched.
    sandbox.run("clang-22 -O2 -fopenmp-simd -Xclang -disable-llvm-passes -S -emit-llvm k.c").quietly();
    sandbox.run("VPLAN_FLAGS='--force-vf 8' vplan cc -O2 -Wno-pass-failed k.ll -o k").quietly();
    assert_eq!(sandbox.run("./k").quietly(), "100 100");
}

#[test]
fn a_simd_loop_under_a_static_schedule_is_still_believed() {
    let source = "void f(int *a, int *b, int n) {
        #pragma omp for simd schedule(static)
          for (int i = 0; i < n; i++) a[i] = b[a[i]];
        }";
    let sandbox = Sandbox::new(&[("k.c", source)]);
    sandbox.run("VPLAN_FLAGS='--remarks json --remarks-output r.json' vplan cc -O2 -fopenmp -c k.c").quietly();
    assert_eq!(vectorized_functions(&sandbox.read("r.json")), ["f"]);
}

#[test]
fn a_simd_loop_inside_a_dynamic_schedule_is_still_believed() {
    let source = "void f(int **a, int *b, int n) {
        #pragma omp for schedule(dynamic)
          for (int row = 0; row < n; row++) {
            int *p = a[row];
        #pragma omp simd
            for (int i = 0; i < n; i++) p[i] = b[p[i]];
          }
        }";
    let sandbox = Sandbox::new(&[("k.c", source)]);
    sandbox.run("VPLAN_FLAGS='--remarks json --remarks-output r.json' vplan cc -O2 -fopenmp -c k.c").quietly();
    assert_eq!(vectorized_functions(&sandbox.read("r.json")), ["f"]);
}
