// Searches that end within a few elements, as most real ones do. Vectors cannot gain here, and must lose little.
#include "kernel.h"

// Words of 1 to `longest` letters, each followed by `gap`.
static inline void write_words(u8 *text, long n, u64 seed, int longest, u8 gap) {
  for (long i = 0, left = 0; i < n; i++) {
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    text[i] = left ? 'a' + (seed >> 40) % 26 : gap;
    left = left ? left - 1 : 1 + (long)(seed >> 33) % longest;
  }
}

// kernel word_lengths: a=u8[n+1]
long word_lengths(const u8 *text, void *b, void *c, long n) {
  long total = 0;
  for (const u8 *p = text; p < text + n; p++) {
    const u8 *word = p;
    while (*p > ' ') p++;
    total = (total * 3 + (p - word)) & 0xffffff;
  }
  return total;
}
void word_lengths_prepare(u8 *text, void *b, void *c, long n, u64 seed) { write_words(text, n, seed, 7, ' '), text[n] = 0; }

// kernel field_lengths: a=u8[n]
long field_lengths(const u8 *text, void *b, void *c, long n) {
  long total = 0;
  for (long i = 0; i < n; i++) {
    long start = i;
    while (i < n && text[i] != ',') i++;
    total = (total * 3 + i - start) & 0xffffff;
  }
  return total;
}
void field_lengths_prepare(u8 *text, void *b, void *c, long n, u64 seed) { write_words(text, n, seed, 16, ','); }

// kernel match_lengths: a=u8[n] b=u8[n]
long match_lengths(const u8 *x, const u8 *y, void *c, long n) {
  long total = 0;
  for (long i = 0; i < n; i += 4) {
    long length = 0;
    while (i + length < n && x[i + length] == y[i + length]) length++;
    total += length;
  }
  return total;
}
void match_lengths_prepare(u8 *x, u8 *y, void *c, long n, u64 seed) {
  write_words(x, n, seed, 6, ' '), write_words(y, n, seed, 6, '-');
}

// kernel find_in_few: a=u32[n] short n=12
long find_in_few(const u32 *keys, void *b, void *c, long n) {
  for (long i = 0; i < n; i++)
    if (keys[i] == 0xdeadbeef) return i;
  return -1;
}
