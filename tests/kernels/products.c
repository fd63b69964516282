// The product of two matrices, in each order of its three loops. All should come to one schedule.
#include "kernel.h"

// kernel order_ijk: a=f64[n*n] b=f64[n*n] c=f64[n*n] overlap n=256
long order_ijk(double *c, const double *a, const double *b, long n) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * b[k * n + j];
  return 0;
}

// kernel order_ikj: a=f64[n*n] b=f64[n*n] c=f64[n*n] overlap n=256
long order_ikj(double *c, const double *a, const double *b, long n) {
  for (long i = 0; i < n; i++)
    for (long k = 0; k < n; k++)
      for (long j = 0; j < n; j++) c[i * n + j] += a[i * n + k] * b[k * n + j];
  return 0;
}

// kernel order_jik: a=f64[n*n] b=f64[n*n] c=f64[n*n] overlap n=256
long order_jik(double *c, const double *a, const double *b, long n) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++)
      for (long k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * b[k * n + j];
  return 0;
}

// kernel order_jki: a=f64[n*n] b=f64[n*n] c=f64[n*n] overlap n=256
long order_jki(double *c, const double *a, const double *b, long n) {
  for (long j = 0; j < n; j++)
    for (long k = 0; k < n; k++)
      for (long i = 0; i < n; i++) c[i * n + j] += a[i * n + k] * b[k * n + j];
  return 0;
}

// kernel order_kij: a=f64[n*n] b=f64[n*n] c=f64[n*n] overlap n=256
long order_kij(double *c, const double *a, const double *b, long n) {
  for (long k = 0; k < n; k++)
    for (long i = 0; i < n; i++)
      for (long j = 0; j < n; j++) c[i * n + j] += a[i * n + k] * b[k * n + j];
  return 0;
}

// kernel order_kji: a=f64[n*n] b=f64[n*n] c=f64[n*n] overlap n=256
long order_kji(double *c, const double *a, const double *b, long n) {
  for (long k = 0; k < n; k++)
    for (long j = 0; j < n; j++)
      for (long i = 0; i < n; i++) c[i * n + j] += a[i * n + k] * b[k * n + j];
  return 0;
}
