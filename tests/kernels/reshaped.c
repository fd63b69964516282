// Loops whose best vector form takes another shape: a split range, a forked access, a triangle or an interchange.
#include "kernel.h"

// kernel clamp_stencil: a=w32[n] b=w32[n]
long clamp_stencil(float *restrict a, const float *restrict b, void *c, long n) {
  for (int i = 0; i < n; i++) {
    int left = i > 0 ? i - 1 : 0, right = i < n - 1 ? i + 1 : n - 1;
    a[i] = b[left] + 2 * b[i] + b[right];
  }
  return 0;
}

// kernel ring_difference: a=u32[n] b=u32[n]
long ring_difference(unsigned *restrict a, const unsigned *restrict b, void *c, long n) {
  for (long i = 0; i < n; i++) a[i] = b[(i + 1) % n] - b[i];
  return 0;
}

// kernel edges_apart: a=w32[n] b=w32[n]
long edges_apart(float *a, const float *b, void *c, long n) {
  for (long i = 0; i < n; i++) {
    if (i == 0 || i == n - 1) a[i] = b[i];
    else a[i] = (b[i - 1] + b[i + 1]) * 0.5f;
  }
  return 0;
}

// kernel join_halves: a=u8[n] b=u8[n] c=u8[n]
long join_halves(unsigned char *a, const unsigned char *b, const unsigned char *c, long n) {
  long k = n / 3;
  for (long i = 0; i < n; i++) a[i] = (i < k ? b[i] : c[i - k]) + 1;
  return 0;
}

// kernel pick_source: a=w32[n] b=w32[n] c=w32[n]
long pick_source(float *restrict a, const float *b, const float *c, long n) {
  for (long i = 0; i < n; i++) {
    if (a[i] > 0) a[i] += b[i];
    else a[i] += c[i];
  }
  return 0;
}

// kernel pick_target: a=u32[n] b=u32[n] c=u32[n]
long pick_target(int *a, int *b, const int *c, long n) {
  for (long i = 0; i < n; i++) {
    if (c[i] & 1) a[i] = c[i] * 3;
    else b[i] = c[i] + 5;
  }
  return 0;
}

// kernel lower_sums: a=w32[64] b=w32[4096]
long lower_sums(float *restrict a, const float *b, void *c, long n) {
  long m = n > 64 ? 64 : n;
  for (long j = 0; j < m; j++) {
    float s = 0;
    for (long i = j; i < m; i++) s += b[i * m + j];
    a[j] = s;
  }
  return 0;
}

// kernel lower_add: a=w32[4096] b=w32[4096]
long lower_add(float *restrict a, const float *b, void *c, long n) {
  int m = n > 64 ? 64 : n;
  for (int j = 0; j < m; j++)
    for (int i = j; i < m; i++) a[i * m + j] = b[i * m + j] + 1;
  return 0;
}

// kernel wide_sweep: a=w32[20*n] b=w32[20*n] n=1000
long wide_sweep(float *restrict a, const float *b, void *c, long n) {
  for (long j = 0; j < n; j++)
    for (long i = 1; i < 20; i++) a[i * n + j] = a[(i - 1) * n + j] * 0.5f + b[i * n + j];
  return 0;
}

// kernel wide_add: a=w32[20*n] b=w32[20*n] n=1000
long wide_add(float *a, const float *b, void *c, long n) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < 20; i++) a[i * n + j] += b[i * n + j];
  return 0;
}

// kernel wide_means: a=w32[n] b=w32[20*n] n=1024
long wide_means(float *restrict a, const float *b, void *c, long n) {
  for (long j = 0; j < n; j++) {
    float s = 0;
    for (long i = 0; i < 20; i++) s += b[i * n + j];
    a[j] = s / 20;
  }
  return 0;
}

// kernel wide_triangle: a=w32[256*n] b=w32[256*n] n=256
long wide_triangle(float *restrict a, const float *b, void *c, long n) {
  long m = n > 256 ? 256 : n;
  for (long j = 0; j < m; j++)
    for (long i = 0; i < j; i++) a[i * m + j] += b[i * m + j];
  return 0;
}

// kernel rotate: a=u32[n] b=u32[n]
long rotate(unsigned *restrict a, const unsigned *b, void *c, long n) {
  int count = n, by = n / 3;
  for (int i = 0; i < count; i++) a[i] = b[(i + by) % count] + 1;
  return 0;
}

// kernel repeating_key: a=u32[n] b=u32[16]
long repeating_key(unsigned *restrict a, const unsigned *b, void *c, long n) {
  int length = n % 13 + 3;
  for (int i = 0; i < n; i++) a[i] ^= b[i % length];
  return 0;
}
