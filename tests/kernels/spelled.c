// Early exits and carried values, spelled as different programmers would: pointers, `while`, `goto`, other types.
#include "kernel.h"

// kernel find_byte_backwards: a=u8[n]
long find_byte_backwards(const char *s, void *b, void *c, long n) {
  const char *p = s + n;
  while (p != s)
    if (*--p == '/') return p - s;
  return -1;
}
void find_byte_backwards_prepare(u8 *s, void *b, void *c, long n, u64 seed) {
  for (long i = 0; i < n; i++) s[i] |= 0x40;
  if (spot(n, seed) < n) s[n - 1 - spot(n, seed)] = '/';
}

// kernel wide_length: a=u32[n+1]
long wide_length(const int *s, void *b, void *c, long n) {
  unsigned length = 0;
  while (s[length] != 0) ++length;
  return length;
}
void wide_length_prepare(int *s, void *b, void *c, long n, u64 seed) {
  for (long i = 0; i < n; i++) s[i] |= 1;
  s[spot(n, seed) < 0 ? 0 : spot(n, seed)] = s[n] = 0;
}

// kernel copy_string: a=u8[n+1] b=u8[n+1]
long copy_string(char *to, const char *from, void *c, long n) {
  char *start = to;
  while ((*to++ = *from++)) {}
  return to - start;
}
void copy_string_prepare(char *to, char *from, void *c, long n, u64 seed) {
  for (long i = 0; i < n; i++) from[i] |= 1;
  from[spot(n, seed) < 0 ? 0 : spot(n, seed)] = from[n] = 0;
}

// kernel skip_blanks: a=u8[n]
long skip_blanks(const char *p, void *b, void *c, long n) {
  const char *end = p + n;
  while (p < end && (*p == ' ' || *p == '\t' || *p == '\r' || *p == '\n')) ++p;
  return end - p;
}
void skip_blanks_prepare(char *p, void *b, void *c, long n, u64 seed) {
  for (long i = 0; i < spot(n, seed); i++) p[i] = " \t\r\n"[p[i] & 3];
}

// kernel first_outlier: a=f64[n] b=f64[n] n=2048
long first_outlier(const double *measured, const double *expected, void *c, long n) {
  int i = 0;
again:
  if (i >= (int)n) goto none;
  if (__builtin_fabs(measured[i] - expected[i]) > 1e-3) return i;
  i++;
  goto again;
none:
  return -1;
}
void first_outlier_prepare(double *measured, double *expected, void *c, long n, u64 seed) {
  for (long i = 0; i < spot(n, seed); i++) measured[i] = expected[i];
}

// kernel all_zero: a=u64[n] n=2048
long all_zero(const u64 *words, void *b, void *c, long n) {
  while (n--)
    if (*words++) return 0;
  return 1;
}
void all_zero_prepare(u64 *words, void *b, void *c, long n, u64 seed) {
  for (long i = 0; i < spot(n, seed); i++) words[i] = 0;
}

// kernel lines_before_end: a=u8[n+1]
long lines_before_end(const char *s, void *b, void *c, long n) {
  int lines = 0;
  for (; *s; s++)
    if (*s == '\n') lines++;
  return lines;
}
void lines_before_end_prepare(char *s, void *b, void *c, long n, u64 seed) {
  for (long i = 0; i < n; i++) s[i] = s[i] ? s[i] : '\n';
  s[spot(n, seed) < 0 ? 0 : spot(n, seed)] = s[n] = 0;
}

// kernel items_that_fit: a=u16[n]
long items_that_fit(const u16 *weight, void *b, void *c, long n) {
  u32 load = 0;
  long i;
  for (i = 0; i < n; i++) {
    load += weight[i];
    if (load > 130000000 - 1000 * (n & 3)) break;
  }
  return i;
}

// kernel last_peak: a=u16[n+1]
long last_peak(const i16 *v, void *b, void *c, long n) {
  const i16 *peak = v;
  i16 top = *v;
  for (const i16 *p = v + 1; p <= v + n; p++)
    if (*p >= top) top = *p, peak = p;
  return peak - v;
}

// kernel nearest_point: a=f32[2*n] n=2048
long nearest_point(const float *xy, void *b, void *c, long n) {
  float best = 1e30f, best_x = 0;
  int which = -1;
  for (int i = 0; i < (int)n; i++) {
    float dx = xy[2 * i] - 0.25f, dy = xy[2 * i + 1] + 0.5f, d = dx * dx + dy * dy;
    if (d < best) {
      best = d;
      best_x = xy[2 * i];
      which = i;
    }
  }
  return bits(best_x) ^ which;
}

#define SMALLER(x, y) ((x) < (y) ? (x) : (y))
// kernel smallest_by_macro: a=f64[n] n=2048
long smallest_by_macro(const double *v, void *b, void *c, long n) {
  double low = 1e300;
  for (long i = 0; i < n; i++) low = SMALLER(low, v[i]);
  return bits(low);
}

// kernel index_of_largest: a=u32[n+1]
long index_of_largest(const u32 *v, void *b, void *c, long n) {
  long best = 0;
  for (long i = 1; i <= n; i++)
    if (v[i] > v[best]) best = i;
  return best;
}

// kernel hold_last_valid: a=u32[n] b=u32[n]
long hold_last_valid(i32 *out, const i32 *in, void *c, long n) {
  i32 held = 0;
  for (long i = 0; i < n; i++) {
    if (in[i] >= 0) held = in[i];
    out[i] = held;
  }
  return held;
}

// kernel counts_to_offsets: a=u32[n]
long counts_to_offsets(u32 *count, void *b, void *c, long n) {
  u32 total = 0;
  for (u32 *p = count; p != count + n; p++) {
    u32 own = *p;
    *p = total;
    total += own;
  }
  return total;
}

// kernel shift_add_hash: a=u8[n+1]
long shift_add_hash(const u8 *s, void *b, void *c, long n) {
  u32 hash = 5381;
  int ch;
  while ((ch = *s++)) hash = (hash << 5) + hash + ch;
  return hash;
}
void shift_add_hash_prepare(u8 *s, void *b, void *c, long n, u64 seed) {
  for (long i = 0; i < n; i++) s[i] |= 1;
  s[spot(n, seed) < 0 ? 0 : spot(n, seed)] = s[n] = 0;
}

// kernel triangular_numbers: a=u32[n]
long triangular_numbers(u32 *out, void *b, void *c, long n) {
  u32 value = 0, step = 1;
  while (n-- > 0) *out++ = value, value += step, step += 1;
  return value;
}

// kernel drop_odd: a=u32[n]
long drop_odd(u32 *v, void *b, void *c, long n) {
  u32 *to = v;
  for (const u32 *from = v; from < v + n; from++)
    if (!(*from & 1)) *to++ = *from;
  return to - v;
}

// kernel branchless_filter: a=u64[n+1] b=u64[n] n=2048
long branchless_filter(i64 *restrict out, const i64 *in, void *c, long n) {
  unsigned long k = 0;
  for (long i = 0; i < n; i++) {
    out[k] = in[i];
    k += in[i] > 0;
  }
  return k;
}
