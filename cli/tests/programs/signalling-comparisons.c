// Comparisons over one signalling NaN, which loses each of them and harms no other. It prints each function that
// misses the largest element.
#include <stdio.h>

enum { COUNT = 256 };
float a[COUNT];

__attribute__((noinline)) int first_above(float limit) {
  for (int i = 0; i < COUNT; i++)
    if (a[i] > limit) return i;
  return -1;
}

__attribute__((noinline)) int any_above(const float *p, int n, float limit) {
  int found = 0;
  for (int i = 0; i < n; i++)
    if (p[i] > limit) found = 1;
  return found;
}

__attribute__((noinline)) float largest(const float *p, int n, float best) {
  for (int i = 0; i < n; i++) best = p[i] > best ? p[i] : best;
  return best;
}

int main(void) {
  for (int big = 0; big < 40; big++)
    for (int nan = 0; nan < 40; nan++) {
      for (volatile int i = 0; i < COUNT; i++) a[i] = 1;
      a[nan] = __builtin_nansf("");
      a[big] = 100;
      if (first_above(50) != big) return puts("first_above");
      if (!any_above(a, COUNT, 50)) return puts("any_above");
      if (largest(a, COUNT, 0) != 100) return puts("largest");
    }
}
