// The last value for which a condition held, at each width and in each direction.
#include "kernel.h"

// kernel hold_byte: a=u8[n] b=u8[n] overlap
long hold_byte(u8 *out, const u8 *in, void *c, long n) {
  u8 held = 0;
  for (long i = 0; i < n; i++) out[i] = held = in[i] > 150 ? in[i] : held;
  return held;
}

// kernel hold_sample: a=u16[n]
long hold_sample(i16 *samples, void *b, void *c, long n) {
  i16 held = 0;
  for (long i = 0; i < n; i++) samples[i] = held = samples[i] > 0 ? samples[i] : held;
  return held;
}

// kernel hold_price: a=f64[n] b=f64[n]
long hold_price(double *restrict out, const double *in, void *c, long n) {
  double held = 1;
  for (long i = 0; i < n; i++) {
    if (in[i] > 0) held = in[i];
    out[i] = held;
  }
  return 0;
}

// kernel line_starts: a=u32[n] b=u8[n]
long line_starts(u32 *restrict start, const u8 *text, void *c, long n) {
  u32 at = 0;
  for (long i = 0; i < n; i++) {
    start[i] = at;
    if (text[i] < 20) at = i + 1;
  }
  return at;
}

// kernel next_mark: a=u64[n] b=u8[n]
long next_mark(long *restrict next, const u8 *marks, void *c, long n) {
  long at = n;
  for (long i = n - 1; i >= 0; i--) {
    if (marks[i] & 1) at = i;
    next[i] = at;
  }
  return at;
}
