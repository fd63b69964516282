// Loops whose data makes a guess wrong. None should be much slower than scalar code.
// flags: -fmath-errno
#include "kernel.h"
#include <cmath>
#include <complex>
#include <new>
#define APART __attribute__((noinline))

// True at random, once in `odds` times. A checked run also has other odds than the timed one.
static bool once_in(u64 odds, long i, u64 seed) {
  u64 x = (i + 1) * 0x9e3779b97f4a7c15 + seed;
  return ((x ^ x >> 29) * 0xbf58476d1ce4e5b9 >> 33) % (odds + seed % 3 * 30) == 0;
}

// kernel negative_roots: a=f32[n] b=f32[n]
extern "C" long negative_roots(float *out, const float *in, void *, long n) {
  for (long i = 0; i < n; i++) out[i] = std::sqrt(in[i]);
  return 0;
}
extern "C" void negative_roots_prepare(float *, float *in, void *, long n, u64 seed) {
  for (long i = 0; i < n; i++) in[i] = once_in(8, i, seed) ? -1 : i;
}

// kernel products_of_nans: a=f32[2*n] b=f32[2*n+2] n=2048
extern "C" long products_of_nans(std::complex<float> *out, const std::complex<float> *in, void *, long n) {
  for (long i = 0; i < n; i++) out[i] = in[i] * in[i + 1];
  return 0;
}
extern "C" void products_of_nans_prepare(float *, float *in, void *, long n, u64 seed) {
  for (long i = 0; i < 2 * n + 2; i++) in[i] = once_in(20, i / 2, seed) ? NAN : i;
}

APART void count_clipped(long *total, int sample) { *total += sample; }
// kernel often_clipped: a=u16[n] b=u32[n]
extern "C" long often_clipped(i16 *out, const i32 *in, void *, long n) {
  long total = 0;
  for (long i = 0; i < n; i++) {
    int sample = in[i];
    if (sample > 32767) count_clipped(&total, sample), sample = 32767;
    out[i] = sample;
  }
  return total;
}
extern "C" void often_clipped_prepare(void *, i32 *in, void *, long n, u64 seed) {
  for (long i = 0; i < n; i++) in[i] = once_in(20, i, seed) ? 40000 : i;
}

// kernel wrongly_expected: a=u32[n] b=u32[n]
extern "C" long wrongly_expected(u32 *out, const u32 *in, void *, long n) {
  u32 state = 0;
  for (long i = 0; i < n; i++) {
    u32 x = in[i];
    if (__builtin_expect(x > 32767, 0)) x = state = state * 3 + (x >> (state & 7));
    out[i] = x * 3;
  }
  return state;
}
extern "C" void wrongly_expected_prepare(void *, u32 *in, void *, long n, u64 seed) {
  for (long i = 0; i < n; i++) in[i] = once_in(2, i, seed) ? 40000 : i;
}

// kernel narrow_rows: a=u8[n] b=u8[n] c=u8[1]
extern "C" long narrow_rows(u8 *out, const u8 *in, const u8 *format, long n) {
  int width = *format, x = 0;
  for (long i = 0; i < n; i++) {
    out[i] = in[i] + x;
    if (++x == width) x = 0;
  }
  return x;
}
extern "C" void narrow_rows_prepare(void *, void *, u8 *format, long, u64 seed) { *format = 11 + seed % 4 * 20; }

// kernel six_channels: a=f32[6*n] b=u8[6*n] c=u8[1] n=256
extern "C" long six_channels(float *out, const u8 *in, const u8 *format, long n) {
  int channels = *format;
  for (int x = 0; x < n; x++)
    for (int k = 0; k < channels; k++) out[x * channels + k] = in[x * channels + k] / 255.0f;
  return 0;
}
extern "C" void six_channels_prepare(void *, void *, u8 *format, long, u64 seed) { *format = 6 - seed % 6; }

// A vector would be short enough for this distance, but each of its loads would span two stores.
// kernel odd_distance: a=u8[n+40] b=u8[n] c=u8[1]
extern "C" long odd_distance(u8 *row, const u8 *coded, const u8 *format, long n) {
  long size = *format;
  for (long k = 0; k < n; k++) row[k + size] = coded[k] + row[k];
  return 0;
}
extern "C" void odd_distance_prepare(void *, void *, u8 *format, long, u64 seed) { *format = (8 + seed) % 40 + 1; }

// The last bytes that it walks over are its own bound and pointer, which it leaves as they are.
struct Buffer { u8 *bytes; long size; };
APART void scramble(Buffer &buffer, const u8 *mask) {
  for (long i = 0; i < buffer.size; i++) buffer.bytes[i] ^= mask[i];
}
// kernel stores_hit_members: a=u64[n+2] b=u64[n+2] n=512
extern "C" long stores_hit_members(u64 *words, const u8 *mask, void *, long n) {
  Buffer *buffer = new (words + n) Buffer{(u8 *)words, 8 * n + 16};
  scramble(*buffer, mask);
  buffer->bytes = nullptr;
  return 0;
}
extern "C" void stores_hit_members_prepare(void *, u64 *mask, void *, long n, u64) { mask[n] = mask[n + 1] = 0; }
