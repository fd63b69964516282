// Loops in the style of old Fortran benchmarks and of linear algebra and stencil codes: global arrays, constant bounds,
// and an outer loop that repeats. Each kernel copies its input into the arrays, and one array out again.
#include "kernel.h"

#define N 1024
#define M 48
// The barrier keeps the passes from being merged.
#define REPEAT for (int pass = 0; pass < 12; pass++, ({ __asm__ volatile("" ::: "memory"); }))

#define GLOBAL __attribute__((visibility("hidden"), aligned(64)))
GLOBAL float x[N], y[N], z[N], w[N];
GLOBAL float p[M][M], q[M][M], r[M][M];
GLOBAL int shift = 3, step = 1;

__attribute__((noinline)) static void load_vectors(const float *in) {
  memcpy(x, in, sizeof x), memcpy(y, in + 100, sizeof y), memcpy(z, in + 200, sizeof z), memcpy(w, in + 300, sizeof w);
}
__attribute__((noinline)) static void load_matrices(const float *in) {
  memcpy(p, in, sizeof p), memcpy(q, in + 40, sizeof q), memcpy(r, in + 80, sizeof r);
  memcpy(x, in, M * sizeof *x), memcpy(y, in + 100, M * sizeof *y);
}

// The inputs are small whole numbers, and no pass lets them grow to where NaNs could differ. The loops do not depend
// on `n`, so they run for only two of the counts that are checked.
#define VECTORS(name) \
  static inline void name##_pass(void); \
  long name(float *out, const float *in, void *c, long n) { \
    if (n % 4096) return 0; \
    load_vectors(in); \
    REPEAT name##_pass(); \
    memcpy(out, x, sizeof x), memcpy(out + N, y, sizeof y); \
    return 0; \
  } \
  static inline void name##_pass(void)
#define MATRICES(name) \
  static inline void name##_pass(void); \
  long name(float *out, const float *in, void *c, long n) { \
    if (n % 4096) return 0; \
    load_matrices(in); \
    REPEAT name##_pass(); \
    memcpy(out, p, sizeof p), memcpy(out + M * M, x, M * sizeof *x); \
    return 0; \
  } \
  static inline void name##_pass(void)

// kernel hydro_fragment: a=w32[2400] b=w32[2400]
VECTORS(hydro_fragment) {
  for (int k = 0; k < N - 11; k++) x[k] = 0.5f + y[k] * (0.25f * z[k + 10] + 0.125f * z[k + 11]);
}

// kernel use_before_update: a=w32[2400] b=w32[2400]
VECTORS(use_before_update) {
  for (int i = 1; i < N; i++) {
    x[i] = y[i - 1] + z[i];
    y[i] = w[i] * z[i];
  }
}

// kernel swap_statements: a=w32[2400] b=w32[2400]
VECTORS(swap_statements) {
  for (int i = 0; i < N - 1; i++) {
    x[i] = y[i] * 0.5f + z[i];
    y[i] = x[i] * 0.25f - x[i + 1] * 0.125f;
  }
}

// kernel store_two_ahead: a=w32[2400] b=w32[2400]
VECTORS(store_two_ahead) {
  for (int i = 0; i < N - 2; i++) {
    y[i] = x[i] - z[i];
    x[i + 2] = z[i] + w[i];
  }
}

// kernel count_down_shift: a=w32[2400] b=w32[2400]
VECTORS(count_down_shift) {
  for (int i = N - 2; i >= 0; i--) x[i + 1] = x[i] + y[i];
}

// kernel mirror_update: a=w32[2400] b=w32[2400]
VECTORS(mirror_update) {
  for (int i = 0; i < N; i++) x[i] = x[N - 1 - i] * 0.5f + y[i];
}

// kernel normalize_by_first: a=w32[2400] b=w32[2400]
VECTORS(normalize_by_first) {
  for (int i = 0; i < N; i++) x[i] = x[0] * 0.25f + y[i];
}

// kernel wrap_around_average: a=w32[2400] b=w32[2400]
VECTORS(wrap_around_average) {
  int before = N - 1, earlier = N - 2;
  for (int i = 0; i < N; i++) {
    x[i] = (y[i] + y[before] + y[earlier]) * 0.333f;
    earlier = before, before = i;
  }
}

// kernel gather_even: a=w32[2400] b=w32[2400]
VECTORS(gather_even) {
  for (int i = 0; i < N / 2; i++) x[i] = x[2 * i] + y[i];
}

// kernel odd_from_even: a=w32[2400] b=w32[2400]
VECTORS(odd_from_even) {
  for (int i = 0; i < N / 4; i++) x[2 * i + 1] = x[4 * i] / (2 + y[i] * y[i]);
}

// kernel offset_by_variable: a=w32[2400] b=w32[2400]
VECTORS(offset_by_variable) {
  for (int i = 0; i < N - 8; i++) x[i] = x[i + shift] + y[i];
}

// kernel axpy_with_increment: a=w32[2400] b=w32[2400]
VECTORS(axpy_with_increment) {
  for (int i = 0, ix = 0; i < N; i++, ix += step) x[ix] += 0.5f * y[ix];
}

// kernel axpy_unrolled: a=w32[2400] b=w32[2400]
VECTORS(axpy_unrolled) {
  for (int i = 0; i < N - 4; i += 5) {
    x[i] += 0.5f * y[i];
    x[i + 1] += 0.5f * y[i + 1];
    x[i + 2] += 0.5f * y[i + 2];
    x[i + 3] += 0.5f * y[i + 3];
    x[i + 4] += 0.5f * y[i + 4];
  }
}

// kernel elimination_and_norm: a=w32[2400] b=w32[2400]
VECTORS(elimination_and_norm) {
  for (int i = 1; i < N; i++) {
    x[i] = x[i - 1] + z[i];
    y[i] = __builtin_sqrtf(z[i] * z[i] + w[i] * w[i]) / (1 + w[i] * w[i]);
  }
}

// kernel two_halves: a=w32[2400] b=w32[2400]
VECTORS(two_halves) {
  for (int i = 0; i < N; i++) {
    if (i < N / 3) x[i] += y[i] * z[i];
    else x[i] += y[i] * w[i];
  }
}

// kernel first_difference_in_place: a=w32[2400] b=w32[2400]
VECTORS(first_difference_in_place) {
  float previous = 0;
  for (int i = 0; i < N; i++) {
    float current = x[i];
    x[i] = (current - previous) * 0.5f;
    previous = current;
  }
}

// kernel scale_by_columns: a=w32[2400] b=w32[2400]
MATRICES(scale_by_columns) {
  for (int j = 0; j < M; j++)
    for (int i = 0; i < M; i++) p[i][j] = p[i][j] * 0.5f + q[i][j];
}

// kernel sweep_down: a=w32[2400] b=w32[2400]
MATRICES(sweep_down) {
  for (int j = 0; j < M; j++)
    for (int i = 1; i < M; i++) p[i][j] = p[i - 1][j] * 0.5f + q[i][j];
}

// kernel sweep_up: a=w32[2400] b=w32[2400]
MATRICES(sweep_up) {
  for (int j = 0; j < M; j++)
    for (int i = M - 2; i >= 0; i--) p[i][j] = (p[i][j] - q[i][j] * p[i + 1][j] * 0.01f) * 0.5f;
}

// kernel sweep_diagonal: a=w32[2400] b=w32[2400]
MATRICES(sweep_diagonal) {
  for (int j = 1; j < M; j++)
    for (int i = 1; i < M; i++) p[i][j] = p[i - 1][j - 1] * 0.5f + q[i][j];
}

// kernel transposed_product: a=w32[2400] b=w32[2400]
MATRICES(transposed_product) {
  for (int j = 0; j < M; j++) {
    x[j] = 0;
    for (int i = 0; i < M; i++) x[j] += p[i][j] * y[i];
  }
}

// kernel matrix_product: a=w32[2400] b=w32[2400]
MATRICES(matrix_product) {
  for (int i = 0; i < M; i++)
    for (int j = 0; j < M; j++) {
      p[i][j] = 0;
      for (int k = 0; k < M; k++) p[i][j] += q[i][k] * r[k][j];
    }
}

// kernel upper_triangle: a=w32[2400] b=w32[2400]
MATRICES(upper_triangle) {
  for (int j = 0; j < M; j++)
    for (int i = 0; i <= j; i++) p[i][j] = q[i][j] + r[i][j];
}

// kernel lower_column_sums: a=w32[2400] b=w32[2400]
MATRICES(lower_column_sums) {
  for (int j = 0; j < M; j++) {
    float sum = 0;
    for (int i = j; i < M; i++) sum += p[i][j];
    x[j] = sum;
  }
}

// kernel center_columns: a=w32[2400] b=w32[2400]
MATRICES(center_columns) {
  for (int j = 0; j < M; j++) {
    float mean = 0;
    for (int i = 0; i < M; i++) mean += q[i][j];
    mean /= M;
    for (int i = 0; i < M; i++) p[i][j] = q[i][j] - mean;
  }
}

// kernel column_maxima: a=w32[2400] b=w32[2400]
MATRICES(column_maxima) {
  for (int j = 0; j < M; j++) {
    float top = p[0][j];
    for (int i = 1; i < M; i++)
      if (p[i][j] > top) top = p[i][j];
    x[j] = top;
  }
}

// kernel jacobi_by_columns: a=w32[2400] b=w32[2400]
MATRICES(jacobi_by_columns) {
  for (int j = 1; j < M - 1; j++)
    for (int i = 1; i < M - 1; i++) p[i][j] = 0.25f * (q[i - 1][j] + q[i + 1][j] + q[i][j - 1] + q[i][j + 1]);
}

// kernel sweep_where_positive: a=w32[2400] b=w32[2400]
MATRICES(sweep_where_positive) {
  for (int j = 0; j < M; j++)
    if (q[0][j] > 0)
      for (int i = 1; i < M; i++) p[i][j] = p[i - 1][j] * 0.5f + r[i][j];
}

// kernel eliminate_rows: a=w32[2400] b=w32[2400]
MATRICES(eliminate_rows) {
  for (int k = 0; k < 4; k++)
    for (int i = k + 1; i < M; i++)
      for (int j = k + 1; j < M; j++) p[i][j] -= p[i][k] * p[k][j] * 0.001f;
}

// kernel convolve: a=w32[2400] b=w32[2400]
VECTORS(convolve) {
  for (int i = 0; i < N - 64; i++) {
    x[i] = 0;
    for (int j = 0; j < 64; j++) x[i] += y[i + 64 - j - 1] * z[j];
  }
}
