// Arrays of `bool` and of bytes that choose among wider elements.
#include "kernel.h"

static void make_bools(u8 *bytes, long n) {
  for (long i = 0; i < n; i++) bytes[i] &= 1;
}

// kernel sum_chosen: a=u32[n] b=u8[n]
long sum_chosen(const u32 *values, const _Bool *chosen, void *c, long n) {
  u32 sum = 0;
  for (long i = 0; i < n; i++)
    if (chosen[i]) sum += values[i];
  return sum;
}
void sum_chosen_prepare(u32 *values, u8 *chosen, void *c, long n, u64 seed) { make_bools(chosen, n); }

// kernel bounce: a=f32[n] b=u8[n] c=f32[n]
long bounce(float *restrict out, const _Bool *hit, const float *speed, long n) {
  for (long i = 0; i < n; i++) out[i] = hit[i] ? speed[i] * -0.5f : speed[i];
  return 0;
}
void bounce_prepare(float *out, u8 *hit, float *speed, long n, u64 seed) { make_bools(hit, n); }

// kernel keep_flagged: a=f64[n] b=u8[n] c=f64[n]
long keep_flagged(double *restrict out, const u8 *flags, const double *in, long n) {
  for (long i = 0; i < n; i++) {
    double value = in[i];
    out[i] = flags[i] & 4 ? value : 0;
  }
  return 0;
}
