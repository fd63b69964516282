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

// The same in a nest, whose outer loop gives the lanes.
int weights[9 * COUNT];
__attribute__((noinline)) int in_nest(int *restrict out, const int *restrict in, long n, long rows) {
  int kept = -1;
  for (long j = 0; j < n; j++) {
    int x = in[j], sum = 0;
    for (long i = 0; i < rows; i++) sum += weights[i * n + j] * x;
    out[j] = sum;
    if (sum & 4) kept = x;
  }
  return kept;
}

// From the middle on, each integer overwrites a float.
__attribute__((noinline)) void crossing_stores(void *block) {
  for (int i = 0; i < 100; i++) ((int *)block)[i] = i, ((float *)block)[100 - i] = i;
}

// Each short but the first two overwrites a half of a float.
__attribute__((noinline)) void slower_stores(void *block, int n) {
  for (int i = 0; i < n; i++) ((short *)block)[i] = i + 1, ((float *)block)[i] = i;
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

  crossing_stores(block);
  for (int i = 51; i < 100; i++)
    if (((volatile int *)block)[i] != i) return puts("crossing_stores");
  slower_stores(block, 100);
  for (int i = 2; i < 100; i++)
    if (((volatile short *)block)[i] != i + 1) return puts("slower_stores");

  for (int i = 0; i < 9 * 64; i++) ((volatile int *)weights)[i] = 1;
  for (int i = 0; i < 64; i++) ((volatile int *)block)[i] = i + 1;
  if (in_nest(block, block, 64, 9) != 63) puts("in_nest");
}
