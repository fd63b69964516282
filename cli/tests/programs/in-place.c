// Loops whose stores give allocated memory a new type. It prints each function that gives a wrong result.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 1024 };

// The element that is kept could be loaded again after the loop, were it not overwritten.
#define LOUDEST                                      \
  for (int i = 0; i < n; i++) {                      \
    int x = in[i];                                   \
    if (abs(x) > best) best = abs(x), kept = x;      \
    out[i] = x * 0.5f;                               \
  }                                                  \
  return kept;

__attribute__((noinline)) int plain(float *out, const int *in, int n) {
  int best = -1, kept = 0;
  LOUDEST
}

__attribute__((noinline)) int restricted(float *restrict out, const int *restrict in, int n) {
  int best = -1, kept = 0;
  LOUDEST
}

__attribute__((noinline)) int promised(float *out, const int *in, int n) {
  int best = -1, kept = 0;
#pragma clang loop vectorize(assume_safety)
  LOUDEST
}

// Each integer is overwritten by the float of the next iteration.
__attribute__((noinline)) void two_stores(float *out, int *marks, int n) {
  for (int i = 0; i < n; i++) out[i] = i * 0.5f, marks[i + 1] = -1;
}

int main(void) {
  void *block = malloc(4 * (COUNT + 1));
  int (*const keepers[])(float *, const int *, int) = {plain, restricted, promised};
  for (volatile int which = 0; which < 3; which++) {
    for (int i = 0; i < COUNT; i++) ((volatile int *)block)[i] = i == 37 ? -5000 : i;
    if (keepers[which](block, block, COUNT) != -5000) printf("keeper %d\n", which);
  }
  two_stores(block, block, COUNT);
  for (int i = 0; i < COUNT; i++)
    if (((volatile float *)block)[i] != i * 0.5f) return puts("two_stores");
}
