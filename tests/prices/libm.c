// Measures glibc's mathematical functions and their vector forms, and prints the rows of llvm/src/read/libm/prices.rs.
//
//     clang -O2 -march=x86-64-v3 -Wall -Werror tests/prices/libm.c -lm -ldl -o libm && ./libm
//
// A price is the least time for one of many independent calls, in the cycles that a chain of dependent additions shows.
#include <dlfcn.h>
#include <immintrin.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { COUNT = 1024, TRIES = 300, ADDITIONS = 100000 };

// The arguments are spread over a range that is in the function's domain, and that is no special case of it.
static const struct Function {
  const char *name;
  int arguments, glibc;
  double low, high;
} FUNCTIONS[] = {
    {"acos", 1, 35, -1, 1},     {"acosh", 1, 35, 1, 100}, {"asin", 1, 35, -1, 1},     {"asinh", 1, 35, -10, 10},
    {"atan", 1, 35, -10, 10},   {"atan2", 2, 35, -9, 9},  {"atanh", 1, 35, -.9, .9},  {"cbrt", 1, 35, -100, 100},
    {"cos", 1, 22, -10, 10},    {"cosh", 1, 35, -10, 10}, {"erf", 1, 35, -3, 3},      {"erfc", 1, 35, -3, 3},
    {"exp", 1, 22, -10, 10},    {"exp10", 1, 35, -5, 5},  {"exp2", 1, 35, -10, 10},   {"expm1", 1, 35, -3, 3},
    {"hypot", 2, 35, -99, 99},  {"log", 1, 22, .01, 100}, {"log10", 1, 35, .01, 100}, {"log1p", 1, 35, -.5, 10},
    {"log2", 1, 35, .01, 100},  {"pow", 2, 22, .1, 4},    {"sin", 1, 22, -10, 10},    {"sinh", 1, 35, -10, 10},
    {"tan", 1, 35, -1.5, 1.5},  {"tanh", 1, 35, -3, 3},
};

static _Alignas(32) float floats[3][COUNT];
static _Alignas(32) double doubles[3][COUNT];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

static double seconds_of_cycle(void) {
  double least = INFINITY;
  for (int try = 0; try < TRIES; try++) {
    double start = now();
    long sum = 1;
    for (int i = 0; i < ADDITIONS; i += 10) __asm__ volatile(".rept 10\nadd %0, %0\n.endr" : "+r"(sum));
    least = fmin(least, now() - start);
  }
  return least / ADDITIONS;
}

// A function of one argument ignores the register with the second.
#define DEFINE_TIMER(NAME, TYPE, DATA)                                            \
  static double NAME(void *symbol) {                                              \
    TYPE (*function)(TYPE, TYPE) = symbol;                                        \
    TYPE *x = (TYPE *)DATA[0], *y = (TYPE *)DATA[1], *results = (TYPE *)DATA[2];  \
    int calls = sizeof DATA[0] / (sizeof(TYPE));                                  \
    double least = INFINITY;                                                      \
    for (int try = 0; try < TRIES; try++) {                                       \
      double start = now();                                                       \
      for (int i = 0; i < calls; i++) results[i] = function(x[i], y[i]);          \
      least = fmin(least, now() - start);                                         \
    }                                                                             \
    return least / calls;                                                         \
  }
DEFINE_TIMER(time_float, float, floats)
DEFINE_TIMER(time_4_floats, __m128, floats)
DEFINE_TIMER(time_8_floats, __m256, floats)
DEFINE_TIMER(time_double, double, doubles)
DEFINE_TIMER(time_2_doubles, __m128d, doubles)
DEFINE_TIMER(time_4_doubles, __m256d, doubles)

static void *find(const char *library, const char *shape, const struct Function *function, const char *suffix) {
  char name[64];
  const char *arguments = !*shape ? "" : function->arguments == 1 ? "v_" : "vv_";
  snprintf(name, sizeof name, "%s%s%s%s", shape, arguments, function->name, suffix);
  void *symbol = dlsym(dlopen(library, RTLD_NOW), name);
  if (!symbol) {
    fprintf(stderr, "%s has no %s; glibc 2.35 or later is needed\n", library, name);
    exit(1);
  }
  return symbol;
}

int main(void) {
  for (const struct Function *f = FUNCTIONS; f < FUNCTIONS + sizeof FUNCTIONS / sizeof *f; f++) {
    for (int side = 0; side < 2; side++)
      for (int i = 0; i < COUNT; i++) floats[side][i] = doubles[side][i] = f->low + (f->high - f->low) * drand48();
    double cycle = seconds_of_cycle();
    printf("    row(\"%s\", %d, %d, [%.0f, %.0f, %.0f], [%.0f, %.0f, %.0f]),\n", f->name, f->arguments, f->glibc,
           time_float(find("libm.so.6", "", f, "f")) / cycle,
           time_4_floats(find("libmvec.so.1", "_ZGVbN4", f, "f")) / cycle,
           time_8_floats(find("libmvec.so.1", "_ZGVdN8", f, "f")) / cycle,
           time_double(find("libm.so.6", "", f, "")) / cycle,
           time_2_doubles(find("libmvec.so.1", "_ZGVbN2", f, "")) / cycle,
           time_4_doubles(find("libmvec.so.1", "_ZGVdN4", f, "")) / cycle);
  }
}
