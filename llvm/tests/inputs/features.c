// C that makes clang write its less common IR. It includes nothing, so that it compiles for any target.
struct point { char tag; double at[3]; struct { short x, y; } cell; unsigned bits : 3; };
static struct point points[64];
_Thread_local int calls;
int report(const char *, ...);
float sinf(float);

double total(struct point seed, int n) {
  double sum = seed.at[1], scratch[n];
  for (int i = 0; i < n; i++) sum += scratch[i] = points[i].at[2] * points[i].cell.y + points[3].bits;
  return report("%f;{\"é\n", sum, scratch, ++calls);
}

void hinted(float *restrict out, const float *in, const int *on, long n) {
#pragma clang loop vectorize(assume_safety) interleave_count(2)
  for (long i = 0; i < n; i++)
    if (on[i]) out[i] = in[on[i]] * 0.1f + in[i];
  for (long i = 0; i < n; i++) out[i] = sinf(out[i]);
}

int interpret(const unsigned char *code) {
  static void *const handlers[] = {&&add, &&twice, &&stop};
  int value = 0;
  goto *handlers[*code++];
add:
  value += *code++;
  goto *handlers[*code++];
twice:
  value *= 2;
  goto *handlers[*code++];
stop:
  return value;
}

long double rare(_Atomic int *counter, volatile short *port, _Complex float z, unsigned _BitInt(100) wide, ...) {
  __builtin_va_list rest;
  __builtin_va_start(rest, wide);
  int expected = __builtin_va_arg(rest, int);
  __builtin_va_end(rest);
  __asm__ goto("" : : "r"(expected) : "memory" : out);
  __c11_atomic_compare_exchange_strong(counter, &expected, *port, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
  switch (__builtin_expect(++*counter, 4)) {
  case 1: return __real__(z * z);
  case 4: return (int)(wide >> 70);
  case 9: report(__builtin_assume_aligned((const void *)port, 16));
  }
out:
  return __builtin_clz(expected) * 0.3L;
}
