// Early exits and carried values, as the algorithms of C++ have them.
#include <algorithm>
#include <numeric>

#include "kernel.h"

extern "C" {

// kernel std_find_if: a=f32[n]
long std_find_if(const float *v, void *, void *, long n) {
  return std::find_if(v, v + n, [](float x) { return x > 1000; }) - v;
}
void std_find_if_prepare(float *v, void *, void *, long n, u64 seed) {
  if (n && spot(n, seed) < n) v[spot(n, seed)] = 2000;
}

// kernel std_mismatch: a=u16[n] b=u16[n]
long std_mismatch(const u16 *x, const u16 *y, void *, long n) { return std::mismatch(x, x + n, y).first - x; }
void std_mismatch_prepare(u16 *x, u16 *y, void *, long n, u64 seed) {
  for (long i = 0; i < spot(n, seed); i++) x[i] = y[i];
}

// kernel std_adjacent_find: a=u32[n]
long std_adjacent_find(const int *v, void *, void *, long n) { return std::adjacent_find(v, v + n) - v; }

// kernel std_max_element: a=u32[n]
long std_max_element(const int *v, void *, void *, long n) { return std::max_element(v, v + n) - v; }

// kernel std_partial_sum: a=u16[n] b=u16[n]
long std_partial_sum(u16 *out, const u16 *in, void *, long n) { return std::partial_sum(in, in + n, out) - out; }

// kernel std_copy_if: a=u32[n] b=u32[n]
long std_copy_if(int *out, const int *in, void *, long n) {
  return std::copy_if(in, in + n, out, [](int x) { return x % 4 != 0; }) - out;
}
}
