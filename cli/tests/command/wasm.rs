//! WebAssembly, whose pointers have 32 bits.

use crate::sandbox::*;

const CC: &str = "vplan cc --target=wasm32-wasip1 -msimd128 -O2";

/// Runs the export `run` of a module that `source` is compiled to. Gives the vectorized functions, and what it returns.
fn run(source: &str) -> (Vec<String>, String) {
    let script = "const code = new WebAssembly.Module(require('fs').readFileSync('a.wasm'));
        console.log(new WebAssembly.Instance(code).exports.run(1000));";
    let sandbox = Sandbox::new(&[("a.c", source), ("run.cjs", script)]);
    let link = "-nostdlib -Wl,--no-entry,--export=run a.c -o a.wasm";
    let remarks = sandbox.run(&format!("VPLAN_FLAGS='--remarks json --verify-each' {CC} {link}")).exits(0);
    (vectorized_functions(&remarks), sandbox.run("node run.cjs").quietly().trim_end().into())
}

#[test]
fn a_search_is_vectorized_and_runs_under_node() {
    let (vectorized, result) = run("unsigned char text[1000];
        __attribute__((noinline)) int find(const unsigned char *text, int n) {
            for (int i = 0; i < n; i++) if (text[i] == 7) return i;
            return -1;
        }
        int run(int n) { text[n - 223] = 7; return find(text, n); }");
    assert_eq!((vectorized, &*result), (vec!["find".to_owned()], "777"));
}

#[test]
fn an_array_of_pointers_has_four_bytes_for_each() {
    let (_, result) = run("int items[1000], *pointers[1001];
        __attribute__((noinline)) void point(int **to, int *first, int n) { for (int i = 0; i < n; i++) to[i] = first + i; }
        __attribute__((noinline)) void shift(int **to, int **from, int n) { for (int i = 0; i < n; i++) to[i] = from[i] + 1; }
        int run(int n) { point(pointers, items, n); shift(pointers + 1, pointers, n - 1); return pointers[999] - items + !!pointers[1000]; }");
    assert_eq!(result, "999");
}

#[test]
fn an_unsigned_index_may_step_back_by_wrapping() {
    let (vectorized, result) = run("int data[2000];
        __attribute__((noinline)) void add(int *middle, unsigned back, unsigned n) {
            for (unsigned i = 0; i < n; i++) middle[i] = *(int *)((unsigned)middle + 4 * (i + back)) + 1;
        }
        __attribute__((noinline)) void add_near(int *middle, int back, int n) { for (int i = 0; i < n; i++) middle[i] = middle[i + back] + 1; }
        int run(int n) { add(data + 2, -n / 1000, n); add_near(data + 1002, -n / 500, n - 2); return data[1001] * 10000 + data[1999]; }");
    assert!(vectorized.contains(&"add_near".to_owned()), "{vectorized:?}");
    assert_eq!(result, "10001499");
}

/// The linker gives 64 KiB of stack, and the caller takes 56 of them.
#[test]
fn the_buffers_of_a_schedule_leave_the_stack_to_the_program() {
    let (vectorized, result) = run("#define EACH for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)
        float a[256][256], b[256][256], c[256][256], d[256][256];
        __attribute__((noinline)) void products(int n) {
            EACH {
                float s = 0, t = 0;
                for (int k = 0; k < n; k++) s += a[i][k] * b[k][j], t += b[i][k] * a[k][j];
                c[i][j] = s - t, d[i][j] = s + t;
            }
        }
        int run(int n) {
            volatile char local[56 << 10];
            local[n] = 1, n /= 4;
            EACH a[i][j] = 2, b[i][j] = 3;
            products(n);
            return local[4 * n] + c[0][0] + d[n - 1][n - 1];
        }");
    assert!(vectorized.contains(&"products".to_owned()), "{vectorized:?}");
    assert_eq!(result, "3001");
}

#[test]
fn link_time_optimization_says_that_it_leaves_vplan_out() {
    let sandbox = Sandbox::new(&[("add.c", ADD)]);
    let said = sandbox.run(&format!("{CC} -flto -nostdlib -Wl,--no-entry add.c")).exits(0);
    assert_has(&said, "wasm-ld loads no plugin");
}
