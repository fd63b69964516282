//! Which loop of a nest gives the lanes.

use crate::sandbox::*;

#[test]
fn a_matrix_product_takes_its_lanes_along_rows_in_every_order() {
    for flags in ["-march=x86-64", "-march=x86-64-v3", "-march=x86-64-v3 -ffp-contract=off"] {
        for order in ["ijk", "ikj", "jik", "jki", "kij", "kji"] {
            let loops: String = order.chars().map(|it| format!("for (int {it} = 0; {it} < n; {it}++)\n")).collect();
            let source = format!(
                "void f(float *c, const float *a, const float *b, int n) {{\n{loops}c[i*n+j] += a[i*n+k] * b[k*n+j]; }}"
            );
            let sandbox = Sandbox::new(&[("k.c", &source)]);
            sandbox
                .run(&format!("VPLAN_FLAGS='--remarks text --remarks-output r' vplan cc -O3 {flags} -c k.c"))
                .quietly();
            let remarks = sandbox.read("r");
            let outermost = remarks.lines().find(|line| line.contains("loop in `f` vectorized")).unwrap();
            let line_of_j = 2 + order.find('j').unwrap();
            assert!(outermost.starts_with(&format!("k.c:{line_of_j}:")), "{order} with {flags}: {outermost}");
        }
    }
}
