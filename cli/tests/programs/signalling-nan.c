// Minima and maxima over one signalling NaN. The scalar loop may skip it, or forget all before it. It prints each
// function that gives anything else.
#include <math.h>
#include <stdio.h>

enum { COUNT = 256 };

// The best comes first and the second best next, which another lane then remembers.
#define KERNEL(name, type, function, sign, condition, signalling)                                              \
  __attribute__((noinline)) type name(const type *a, type best, int n) {                                       \
    for (int i = 0; i < n; i++)                                                                                \
      if (condition) best = function(best, a[i]);                                                              \
    return best;                                                                                               \
  }                                                                                                            \
  __attribute__((constructor)) static void check_##name(void) {                                                \
    type a[COUNT];                                                                                             \
    for (volatile int i = 0; i < COUNT; i++) a[i] = sign * (i % 7);                                            \
    a[1] = sign * 100, a[2] = sign * 50;                                                                       \
    volatile type start = signalling;                                                                          \
    if (name(a, start, COUNT) != sign * 100) puts(#name " loses more than one element to its start");          \
    a[129] = signalling;                                                                                       \
    type found = name(a, sign * -INFINITY, COUNT);                                                             \
    if (found != sign * 100 && found != sign * 6) printf(#name " gives %g\n", found);                          \
  }

KERNEL(max_float, float, fmaxf, 1, 1, __builtin_nansf(""))
KERNEL(min_float, float, fminf, -1, 1, __builtin_nansf(""))
KERNEL(max_double, double, fmax, 1, 1, __builtin_nans(""))
KERNEL(min_double, double, fmin, -1, 1, __builtin_nans(""))
KERNEL(max_of_some, float, fmaxf, 1, a[i] != 3, __builtin_nansf(""))

__attribute__((noinline)) float max_of_eight(const float *a) {
  return fmaxf(fmaxf(fmaxf(fmaxf(fmaxf(fmaxf(fmaxf(a[0], a[1]), a[2]), a[3]), a[4]), a[5]), a[6]), a[7]);
}

float eight[8] = {100, 50, 1, 2, __builtin_nansf(""), 3, 6, 4};

int main(void) {
  float found = max_of_eight(eight);
  if (found != 100 && found != 6) printf("max_of_eight gives %g\n", found);
}
