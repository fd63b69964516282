// Values that repeat after a few iterations.
#include "kernel.h"

// kernel tint_by_remainder: a=u8[3*n] b=u8[3] n=1024
long tint_by_remainder(u8 *pixels, const u8 *tint, void *c, long n) {
  for (int i = 0; i < 3 * (int)n; i++) pixels[i] = pixels[i] * tint[i % 3] >> 8;
  return 0;
}

// kernel key_of_five: a=u8[n] b=u8[n] c=u8[6]
long key_of_five(u8 *restrict out, const u8 *in, const u8 *key, long n) {
  u64 at = key[5];
  for (long i = 0; i < n; i++) out[i] = in[i] ^ key[(at + i) % 5];
  return 0;
}

// kernel gray_to_three: a=u8[3*n] b=u8[n] n=1024
long gray_to_three(u8 *rgb, const u8 *gray, void *c, long n) {
  for (u64 i = 0; i < 3 * (u64)n; i++) rgb[i] = gray[i / 3];
  return 0;
}

// kernel normalize_by_channel: a=f32[n] b=f32[n] c=f32[6]
long normalize_by_channel(float *out, const float *in, const float *moments, long n) {
  int channel = 0;
  for (long i = 0; i < n; i++) {
    out[i] = (in[i] - moments[channel]) * moments[3 + channel];
    if (++channel == 3) channel = 0;
  }
  return 0;
}

// kernel weigh_points: a=f32[3*n] b=f32[n] c=f32[3] n=1024
long weigh_points(float *restrict points, const float *weights, const float *origin, long n) {
  for (int i = 0; i < 3 * (int)n; i++) points[i] = (points[i] - origin[i % 3]) * weights[i / 3];
  return 0;
}

// The length of the key is known only at run time.
// kernel key_of_any_length: a=u8[n] b=u8[9] c=u8[1]
long key_of_any_length(u8 *data, const u8 *key, const u8 *length, long n) {
  int count = *length % 9 + 1, at = 0;
  for (long i = 0; i < n; i++) {
    data[i] ^= key[at];
    if (++at == count) at = 0;
  }
  return at;
}
void key_of_any_length_prepare(void *a, void *b, u8 *length, long n, u64 seed) { *length = (3 + seed) % 9; }
