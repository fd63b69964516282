// Filters of each width, whose stores have no instruction of their own before AVX-512.
#include "kernel.h"

// kernel drop_blanks: a=u8[n] b=u8[n] overlap
long drop_blanks(u8 *out, const u8 *in, void *c, long n) {
  long kept = 0;
  for (long i = 0; i < n; i++)
    if (in[i] > 64) out[kept++] = in[i];
  return kept;
}

// kernel keep_loud: a=u16[n] b=u16[n]
long keep_loud(short *restrict out, const short *in, void *c, long n) {
  long kept = 0;
  for (long i = 0; i < n; i++)
    if (in[i] > 1000) out[kept++] = in[i];
  return kept;
}

// kernel keep_wide: a=f64[n] b=f64[n]
long keep_wide(double *restrict out, const double *in, void *c, long n) {
  long kept = 0;
  for (long i = 0; i < n; i++)
    if (in[i] > 0) out[kept++] = in[i];
  return kept;
}
