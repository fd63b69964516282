// Thirty nests of numerical code, spelled as their textbooks and libraries do. Floats are strict.
// Each is timed with data that outgrows the second cache.
#include "kernel.h"
#include <math.h>

// kernel scaled_product: a=f64[n*n] b=f64[n*n] c=f64[n*n] overlap n=400
long scaled_product(double *c, const double *a, const double *b, long size) {
  int n = size;
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < n; j++) c[i * n + j] *= 0.5;
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++) c[i * n + j] += 1.5 * a[i * n + k] * b[k * n + j];
  }
  return 0;
}

// kernel blended_product: a=f32[n*n] b=f32[n*n] c=f32[n*n] n=500
long blended_product(float *restrict c, const float *restrict a, const float *restrict b, long size) {
  size_t n = size;
  for (size_t i = 0; i < n; i++)
    for (size_t j = 0; j < n; j++) {
      float dot = 0;
      for (size_t k = 0; k < n; k++) dot += a[i * n + k] * b[k * n + j];
      c[i * n + j] = 1.5f * dot + 0.25f * c[i * n + j];
    }
  return 0;
}

// kernel cleared_product: a=u32[n*n] b=u32[n*n] c=u32[n*n] n=450
long cleared_product(u32 *c, const u32 *a, const u32 *b, long size) {
  unsigned n = size;
  for (unsigned i = 0; i < n; i++) {
    for (unsigned j = 0; j < n; j++) c[i * n + j] = 0;
    for (unsigned k = 0; k < n; k++) {
      u32 left = a[i * n + k];
      for (unsigned j = 0; j < n; j++) c[i * n + j] += left * b[k * n + j];
    }
  }
  return 0;
}

// kernel column_major_product: a=f64[n*n] b=f64[n*n] c=f64[n*n] n=400
long column_major_product(double *cs, const double *as, const double *bs, long size) {
  int n = size;
  double (*c)[n] = (void *)cs, (*a)[n] = (void *)as, (*b)[n] = (void *)bs;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[j][i] += a[k][i] * b[j][k];
  return 0;
}

// kernel rank_k_update: a=f64[n*n] b=f64[n*n] n=450
long rank_k_update(double *c, const double *a, void *unused, long size) {
  int n = size;
  for (int i = 0; i < n; i++) {
    for (int j = 0; j <= i; j++) c[i * n + j] *= 0.5;
    for (int k = 0; k < n; k++)
      for (int j = 0; j <= i; j++) c[i * n + j] += 1.5 * a[i * n + k] * a[j * n + k];
  }
  return 0;
}

// kernel rank_2k_update: a=f64[n*n] b=f64[n*n] c=f64[n*n] n=400
long rank_2k_update(double *c, const double *a, const double *b, long n) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j <= i; j++) {
      double sum = 0.5 * c[i * n + j];
      for (long k = 0; k < n; k++) sum += a[j * n + k] * b[i * n + k] + b[j * n + k] * a[i * n + k];
      c[i * n + j] = sum;
    }
  return 0;
}

// kernel triangular_product: a=f64[n*n] b=f64[n*n] n=450
long triangular_product(double *b, const double *a, void *unused, long size) {
  int n = size;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      for (int k = i + 1; k < n; k++) b[i * n + j] += a[k * n + i] * b[k * n + j];
      b[i * n + j] *= 0.001;
    }
  return 0;
}

// kernel symmetric_product: a=f64[n*n] b=f64[n*n] c=f64[n*n] n=380
long symmetric_product(double *c, const double *a, const double *b, long size) {
  int n = size;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double lower = 0;
      for (int k = 0; k < i; k++) {
        c[k * n + j] += b[i * n + j] * a[i * n + k];
        lower += b[k * n + j] * a[i * n + k];
      }
      c[i * n + j] = 0.5 * c[i * n + j] + b[i * n + j] * a[i * n + i] + lower;
    }
  return 0;
}

// kernel tensor_product: a=f32[16*n*n] b=f32[16*n*n] c=f32[n*n] n=150
long tensor_product(float *out, const float *in, const float *basis, long n) {
  for (long r = 0; r < 16; r++)
    for (long q = 0; q < n; q++)
      for (long p = 0; p < n; p++) {
        out[(r * n + q) * n + p] = 0;
        for (long s = 0; s < n; s++) out[(r * n + q) * n + p] += in[(r * n + q) * n + s] * basis[s * n + p];
      }
  return 0;
}

// kernel matrix_by_vector: a=f64[n] b=f64[n*n] c=f64[n] n=900
long matrix_by_vector(double *y, const double *a, const double *x, long size) {
  int n = size;
  for (int i = 0; i < n; i++) {
    y[i] = 0;
    for (int j = 0; j < n; j++) y[i] += a[i * n + j] * x[j];
  }
  return 0;
}

// kernel vector_by_matrix: a=f32[n] b=f32[n*n] c=f32[n] n=1100
long vector_by_matrix(float *y, const float *a, const float *x, long n) {
  for (long j = 0; j < n; j++) {
    float sum = 0;
    for (long i = 0; i < n; i++) sum += a[i * n + j] * x[i];
    y[j] = sum;
  }
  return 0;
}

// kernel normal_equations: a=f64[2*n] b=f64[n*n] c=f64[n] n=900
long normal_equations(double *y, const double *a, const double *x, long n) {
  double *t = y + n;
  for (long j = 0; j < n; j++) y[j] = 0;
  for (long i = 0; i < n; i++) {
    t[i] = 0;
    for (long j = 0; j < n; j++) t[i] += a[i * n + j] * x[j];
    for (long j = 0; j < n; j++) y[j] += a[i * n + j] * t[i];
  }
  return 0;
}

// kernel symmetric_by_vector: a=f64[n] b=f64[n*n] c=f64[n] n=1000
long symmetric_by_vector(double *y, const double *a, const double *x, long n) {
  for (long j = 0; j < n; j++) {
    double own = x[j], rest = 0;
    for (long i = 0; i < j; i++) {
      y[i] += own * a[j * n + i];
      rest += a[j * n + i] * x[i];
    }
    y[j] = own * a[j * n + j] + rest;
  }
  return 0;
}

// kernel rank_two_update: a=f32[n*n] b=f32[2*n] c=f32[2*n] n=1000
long rank_two_update(float *a, const float *u, const float *v, long n) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) a[i * n + j] += u[i] * v[j] + u[n + i] * v[n + j];
  return 0;
}

// A strong diagonal keeps the numbers of a factorization in range, however often it runs.
static void strengthen(double *a, long n) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) a[i * n + j] = i == j ? n + 1 : 1.0 / (1 + (i + j) % 7);
}
#define STRONG(name) \
  void name##_prepare(void *a, double *b, void *c, long n, unsigned long long seed) { strengthen(b, n); }

// kernel forward_substitution: a=f64[n] b=f64[n*n] c=f64[n] n=1100
STRONG(forward_substitution)
long forward_substitution(double *x, const double *l, const double *b, long size) {
  int n = size;
  for (int i = 0; i < n; i++) {
    x[i] = b[i];
    for (int j = 0; j < i; j++) x[i] -= l[i * n + j] * x[j];
    x[i] /= l[i * n + i];
  }
  return 0;
}

// kernel back_substitution: a=f64[n*n] b=f64[n*n] c=f64[n*n] n=400
STRONG(back_substitution)
long back_substitution(double *x, const double *u, const double *b, long n) {
  for (long column = 0; column < n; column++)
    for (long i = n - 1; i >= 0; i--) {
      double rest = b[i * n + column];
      for (long k = i + 1; k < n; k++) rest -= u[i * n + k] * x[k * n + column];
      x[i * n + column] = rest / u[i * n + i];
    }
  return 0;
}

// kernel eliminate: a=f64[n*n] b=f64[n*n] n=500
STRONG(eliminate)
long eliminate(double *a, const double *source, void *unused, long n) {
  memcpy(a, source, n * n * sizeof *a);
  for (long k = 0; k < n; k++)
    for (long i = k + 1; i < n; i++) {
      double factor = a[i * n + k] /= a[k * n + k];
      for (long j = k + 1; j < n; j++) a[i * n + j] -= factor * a[k * n + j];
    }
  return 0;
}

// kernel doolittle: a=f64[n*n] b=f64[n*n] n=480
STRONG(doolittle)
long doolittle(double *a, const double *source, void *unused, long size) {
  int n = size;
  memcpy(a, source, size * size * sizeof *a);
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < i; j++) {
      for (int k = 0; k < j; k++) a[i * n + j] -= a[i * n + k] * a[k * n + j];
      a[i * n + j] /= a[j * n + j];
    }
    for (int j = i; j < n; j++)
      for (int k = 0; k < i; k++) a[i * n + j] -= a[i * n + k] * a[k * n + j];
  }
  return 0;
}

// kernel cholesky: a=f64[n*n] b=f64[n*n] n=520
STRONG(cholesky)
long cholesky(double *l, const double *a, void *unused, long size) {
  int n = size;
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < i; j++) {
      double sum = a[i * n + j];
      for (int k = 0; k < j; k++) sum -= l[i * n + k] * l[j * n + k];
      l[i * n + j] = sum / l[j * n + j];
    }
    double sum = a[i * n + i];
    for (int k = 0; k < i; k++) sum -= l[i * n + k] * l[i * n + k];
    l[i * n + i] = sqrt(sum);
  }
  return 0;
}

// kernel gram_schmidt: a=f64[n*n] b=f64[n*n] c=f64[n*n] n=330
STRONG(gram_schmidt)
long gram_schmidt(double *q, const double *source, double *r, long n) {
  memcpy(q, source, n * n * sizeof *q);
  for (long k = 0; k < n; k++) {
    double norm = 0;
    for (long i = 0; i < n; i++) norm += q[i * n + k] * q[i * n + k];
    r[k * n + k] = sqrt(norm);
    for (long i = 0; i < n; i++) q[i * n + k] /= r[k * n + k];
    for (long j = k + 1; j < n; j++) {
      r[k * n + j] = 0;
      for (long i = 0; i < n; i++) r[k * n + j] += q[i * n + k] * q[i * n + j];
      for (long i = 0; i < n; i++) q[i * n + j] -= q[i * n + k] * r[k * n + j];
    }
  }
  return 0;
}

// kernel column_deviations: a=f64[2*n] b=f64[n*n] n=800
long column_deviations(double *out, const double *data, void *unused, long size) {
  int n = size;
  for (int j = 0; j < n; j++) {
    double mean = 0, spread = 0;
    for (int i = 0; i < n; i++) mean += data[i * n + j];
    mean /= n;
    for (int i = 0; i < n; i++) spread += (data[i * n + j] - mean) * (data[i * n + j] - mean);
    out[j] = mean;
    out[n + j] = spread / n;
  }
  return 0;
}

// kernel covariance: a=f32[n*n] b=f32[n*n] c=f32[n] n=520
long covariance(float *out, const float *data, const float *mean, long size) {
  int n = size;
  for (int i = 0; i < n; i++)
    for (int j = i; j < n; j++) {
      float sum = 0;
      for (int k = 0; k < n; k++) sum += (data[k * n + i] - mean[i]) * (data[k * n + j] - mean[j]);
      out[i * n + j] = out[j * n + i] = sum / (n - 1);
    }
  return 0;
}

// kernel squared_distances: a=f32[n*n] b=f32[n*n] c=f32[n*n] n=450
long squared_distances(float *out, const float *points, const float *centres, long n) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      float sum = 0;
      for (long k = 0; k < n; k++) {
        float gap = points[i * n + k] - centres[j * n + k];
        sum += gap * gap;
      }
      out[i * n + j] = sum;
    }
  return 0;
}

// kernel jacobi_steps: a=f64[n*n] b=f64[n*n] n=700
long jacobi_steps(double *a, double *b, void *unused, long size) {
  int n = size;
  for (int t = 0; t < 12; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        b[i * n + j] = 0.2 * (a[i * n + j] + a[i * n + j - 1] + a[i * n + j + 1] + a[(i + 1) * n + j] + a[(i - 1) * n + j]);
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        a[i * n + j] = 0.2 * (b[i * n + j] + b[i * n + j - 1] + b[i * n + j + 1] + b[(i + 1) * n + j] + b[(i - 1) * n + j]);
  }
  return 0;
}

// kernel seidel_steps: a=f32[n*n] n=700
long seidel_steps(float *restrict a, void *b, void *c, long n) {
  for (long t = 0; t < 4; t++)
    for (long i = 1; i < n - 1; i++)
      for (long j = 1; j < n - 1; j++) {
        const float *up = a + (i - 1) * n + j, *own = up + n, *down = own + n;
        a[i * n + j] = (up[-1] + up[0] + up[1] + own[-1] + own[0] + own[1] + down[-1] + down[0] + down[1]) / 9;
      }
  return 0;
}

// kernel sweep_columns: a=f64[n*n] b=f64[n*n] n=700
long sweep_columns(double *v, const double *u, void *unused, long n) {
  for (long j = 0; j < n; j++) {
    v[j] = u[j];
    for (long i = 1; i < n; i++) v[i * n + j] = u[i * n + j] - 0.3 * v[(i - 1) * n + j];
    for (long i = n - 2; i >= 0; i--) v[i * n + j] -= 0.3 * v[(i + 1) * n + j];
  }
  return 0;
}

// kernel common_subsequence: a=u32[n*n] b=u8[n] c=u8[n] n=800
long common_subsequence(i32 *length, const u8 *x, const u8 *y, long size) {
  int n = size - 1, w = n + 1;
  for (int i = 0; i <= n; i++) length[i] = length[i * w] = 0;
  for (int i = 1; i <= n; i++)
    for (int j = 1; j <= n; j++) {
      i32 up = length[(i - 1) * w + j], left = length[i * w + j - 1];
      if ((x[i - 1] & 3) == (y[j - 1] & 3))
        length[i * w + j] = length[(i - 1) * w + j - 1] + 1;
      else
        length[i * w + j] = up > left ? up : left;
    }
  return n > 0 ? length[n * w + n] : 0;
}

// kernel warp_times: a=f32[n*n] b=f32[n] c=f32[n] n=800
long warp_times(float *cost, const float *x, const float *y, long n) {
  for (long i = 0; i < n; i++) cost[i] = cost[i * n] = i;
  for (long i = 1; i < n; i++)
    for (long j = 1; j < n; j++) {
      float best = cost[(i - 1) * n + j - 1];
      if (cost[(i - 1) * n + j] < best) best = cost[(i - 1) * n + j];
      if (cost[i * n + j - 1] < best) best = cost[i * n + j - 1];
      cost[i * n + j] = best + fabsf(x[i] - y[j]);
    }
  return 0;
}

// kernel shortest_paths: a=u32[n*n] b=u16[n*n] n=400
long shortest_paths(i32 *path, const u16 *edges, void *unused, long n) {
  for (long i = 0; i < n * n; i++) path[i] = edges[i];
  for (long k = 0; k < n; k++)
    for (long i = 0; i < n; i++) {
      i32 first = path[i * n + k];
      for (long j = 0; j < n; j++) path[i * n + j] = path[i * n + j] < first + path[k * n + j] ? path[i * n + j] : first + path[k * n + j];
    }
  return 0;
}

// The sizes of the window and the numbers of planes are known only at run time.
// kernel convolve_planes: a=f32[8*n*n] b=f32[8*n*n] c=f32[1600] n=160
long convolve_planes(float *out, const float *in, const float *weights, long size) {
  int n = size, planes = n > 2 ? 8 : n, taps = n > 8 ? 5 : 1, edge = n - taps + 1;
  for (int to = 0; to < planes; to++)
    for (int y = 0; y < edge; y++)
      for (int x = 0; x < edge; x++) {
        float sum = 0;
        for (int from = 0; from < planes; from++)
          for (int dy = 0; dy < taps; dy++)
            for (int dx = 0; dx < taps; dx++)
              sum += in[(from * n + y + dy) * n + x + dx] * weights[((to * planes + from) * taps + dy) * taps + dx];
        out[(to * n + y) * n + x] = sum;
      }
  return 0;
}
