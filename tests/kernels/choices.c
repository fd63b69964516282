// Everyday loops on which a wrong choice is easy, and dear: none may be slower than scalar code or than LLVM's.
#include "kernel.h"

// The textbook product. Its innermost loop is the one to vectorize.
// kernel small_product: a=f32[1600] b=f32[1600] c=f32[1600] n=40
long small_product(float *out, const float *x, const float *y, long size) {
  int n = size % 41;
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++) out[i * n + j] += x[i * n + k] * y[k * n + j];
  return 0;
}

// Rows of 38 cells. The same holds.
// kernel diffuse_block: a=f64[11200] b=f64[11200] n=7
long diffuse_block(double (*next)[40][40], const double (*now)[40][40], void *c, long n) {
  for (int z = 1; z < n % 8 - 1; z++)
    for (int y = 1; y < 39; y++)
      for (int x = 1; x < 39; x++) {
        double here = now[z][y][x];
        double along = now[z - 1][y][x] + now[z + 1][y][x], across = now[z][y - 1][x] + now[z][y + 1][x];
        next[z][y][x] = here + 0.1 * (along - 2 * here) + 0.2 * (across - 2 * here) + 0.3 * (now[z][y][x - 1] + now[z][y][x + 1] - 2 * here);
      }
  return 0;
}

// An `int` counts down to -1. The check that it does not wrap must be one that a run can pass.
// kernel last_nonzero: a=u32[n] n=900
long last_nonzero(const u32 *digits, void *b, void *c, long n) {
  int at;
  for (at = n - 1; at >= 0; at--)
    if (digits[at] & 0xffff) break;
  return at;
}
void last_nonzero_prepare(u32 *digits, void *b, void *c, long n, u64 seed) {
  for (long i = n - spot(n, seed); i < n; i++) digits[i] <<= 16;
}

// kernel keep_timestamps: a=u64[n] b=u64[n] c=u16[n] n=2000
long keep_timestamps(u64 *restrict kept, const u64 *stamp, const u16 *level, long n) {
  u32 count = 0, total = 0;
  for (u32 i = 0; i < (u32)n; i++)
    if (level[i] > 40000) kept[count++] = stamp[i], total += level[i];
  return count + total;
}

// kernel slopes: a=f64[n] b=f64[2*n] c=u8[n] n=1000
long slopes(double *slope, const double (*step)[2], const u8 *skip, long n) {
  for (long i = n; i--;)
    if (skip[i] < 128) slope[i] = step[i][0] == 0 ? 0 : step[i][1] / step[i][0];
  return 0;
}

// Each gain serves two samples.
// kernel shared_gains: a=f32[n] b=f32[n] c=f32[n]
long shared_gains(float *restrict out, const float *in, const float *gain, long n) {
  for (int i = 0; i < (int)n; i++) out[i] = in[i] * gain[i / 2] + 1;
  return 0;
}

// Products of 32-bit numbers in 64 bits have an instruction of their own, also where one factor is an invariant.
// kernel fixed_point_taps: a=u32[n] b=u32[n+3] c=u32[4]
long fixed_point_taps(i32 *restrict out, const i32 *x, const i32 *taps, long n) {
  i32 first = taps[0] >> 2, second = taps[1] >> 2, third = taps[2] >> 2;
  for (long i = 0; i < n; i++) out[i] = ((i64)x[i] * first + (i64)x[i + 1] * second + (i64)x[i + 2] * third) >> 16;
  return 0;
}
