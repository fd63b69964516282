// Everyday C++, with errno as compilers have it by default.
#include "kernel.h"
#include <cmath>
#include <complex>
#include <vector>
#define APART __attribute__((noinline))

// A store of bytes might change the vector's own pointers.
APART void brighten(std::vector<u8> &pixels) {
  for (size_t i = 0; i < pixels.size(); i++) pixels[i] += 3;
}
// kernel byte_vector: a=u8[n]
extern "C" long byte_vector(u8 *data, void *, void *, long n) {
  std::vector<u8> pixels(data, data + n);
  brighten(pixels);
  std::copy(pixels.begin(), pixels.end(), data);
  return 0;
}

// The same, with the count in a local: only the data pointers are read again.
struct Plane { u8 *bytes; };
APART void blend(Plane &to, const Plane &from, long n) {
  for (long i = 0; i < n; i++) to.bytes[i] = (to.bytes[i] + from.bytes[i] + 1) / 2;
}
// kernel member_pointers: a=u8[n] b=u8[n] overlap
extern "C" long member_pointers(u8 *x, u8 *y, void *, long n) {
  Plane to{x}, from{y};
  blend(to, from, n);
  return 0;
}

// `sqrt` sets errno for a negative argument.
// kernel sqrt_errno: a=f32[n] b=f32[n]
extern "C" long sqrt_errno(float *out, const float *in, void *, long n) {
  for (long i = 0; i < n; i++) out[i] = std::sqrt(in[i]);
  return 0;
}
extern "C" void sqrt_errno_prepare(float *, float *in, void *, long n, u64 seed) {
  for (long i = 0; i < n && !seed; i++) in[i] = std::fabs(in[i]);
}

// kernel complex_mixer: a=f32[2*n] b=f32[2*n] c=f32[2*n] n=1024
extern "C" long complex_mixer(std::complex<float> *out, const std::complex<float> *x, const std::complex<float> *y, long n) {
  for (long i = 0; i < n; i++) out[i] = x[i] * y[i];
  return 0;
}

// `lround` may set errno too.
// kernel lround_errno: a=u16[n] b=f32[n]
extern "C" long lround_errno(i16 *out, const float *in, void *, long n) {
  for (long i = 0; i < n; i++) out[i] = std::lround((in[i] > -1 && in[i] < 1 ? in[i] : 0) * 32767);
  return 0;
}
