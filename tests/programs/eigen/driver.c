// Dense linear algebra on large matrices, and geometry on small ones.
#include "harness.h"
#include "library.h"

static void time_routine(Routine *routine, int n, int passes) {
  float *a = random_floats(n * n), *b = random_floats(n * n), *out = calloc(n * n, sizeof *out);
  TIMED for (int pass = 0; pass < passes; pass++) routine(a, b, out, n);
  emit(out, n * n * sizeof *out);
}

void operations(void) {
  OPERATION("matrix-product") time_routine(matrix_product, 203, 1);
  OPERATION("matrix-vector") time_routine(matrix_vector, 203, 100);
  OPERATION("cholesky-solve") time_routine(cholesky_solve, 301, 1);
  OPERATION("column-statistics") time_routine(column_statistics, 203, 20);
  OPERATION("stencil") time_routine(stencil, 203, 100);
  OPERATION("small-inverses") time_routine(small_inverses, 128, 50);
  OPERATION("rotate-points") time_routine(rotate_points, 128, 50);
}
