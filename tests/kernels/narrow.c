// Hashes, checksums and counts, whose terms are narrower than their totals.
#include "kernel.h"

// kernel wide_text_hash: a=u8[n]
long wide_text_hash(const char *text, void *b, void *c, long n) {
  unsigned long hash = 5381;
  for (long i = 0; i < n; i++) hash = (hash << 5) + hash + text[i];
  return hash;
}

// kernel large_factor_hash: a=u8[n]
long large_factor_hash(const u8 *text, void *b, void *c, long n) {
  u32 hash = 0;
  for (long i = 0; i < n; i++) hash = hash * 131 + text[i];
  return hash;
}

// kernel lagging_checksum: a=u16[n]
long lagging_checksum(const i16 *samples, void *b, void *c, long n) {
  u32 low = 1, high = 0;
  for (long i = 0; i < n; i++) high += low, low -= samples[i];
  return (u64)high << 31 ^ low;
}

// kernel short_checksum: a=u8[n] short n=100
long short_checksum(const u8 *data, void *b, void *c, long n) {
  u32 low = 1, high = 0;
  for (long i = 0; i < n; i++) low += data[i], high += low;
  return (u64)high << 31 ^ low;
}

// kernel count_greater: a=f32[n] b=f32[n]
long count_greater(const float *x, const float *y, void *c, long n) {
  long count = 0;
  for (long i = 0; i < n; i++)
    if (x[i] > y[i]) count++;
  return count;
}

// kernel net_votes: a=u16[n]
long net_votes(const i16 *votes, void *b, void *c, long n) {
  long net = 0;
  for (long i = 0; i < n; i++) net += (votes[i] > 100) - (votes[i] < -100);
  return net;
}
