// Loops in the manner of different C++ libraries, with errno as compilers have it by default.
#include "kernel.h"
#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstddef>
#include <stdexcept>
#include <vector>
#define APART __attribute__((noinline))

// Well-mixed bits for the `_prepare` functions.
static u32 noise(u64 i, u64 seed) {
  u64 x = (i + 1) * 0x9e3779b97f4a7c15u + seed;
  x = (x ^ x >> 31) * 0xd6e8feb86659fd93u;
  return (x ^ x >> 29) >> 24;
}

struct Vec3 {
  float x, y, z;
  Vec3 operator-(const Vec3 &o) const { return {x - o.x, y - o.y, z - o.z}; }
  float length() const { return std::sqrt(x * x + y * y + z * z); }
};
APART void distancesTo(const Vec3 &eye, const Vec3 *first, const Vec3 *last, float *out) {
  std::transform(first, last, out, [eye](const Vec3 &p) { return (p - eye).length(); });
}
// The distance of each point from the camera.
// kernel point_distances: a=f32[n] b=f32[3*n] n=1024
extern "C" long point_distances(float *out, const Vec3 *points, void *, long n) {
  distancesTo({1.5f, -2.f, 10.f}, points, points + n, out);
  return 0;
}

using cf32 = std::complex<float>;
APART void zero_force(cf32 *symbols, const cf32 *channel, unsigned carriers) {
  for (unsigned k = 0; k < carriers; ++k) symbols[k] /= channel[k];
}
// A radio divides each subcarrier by its estimate of the channel.
// kernel equalize_carriers: a=f32[2*n] b=f32[2*n] n=1024
extern "C" long equalize_carriers(cf32 *symbols, const cf32 *channel, void *, long n) {
  zero_force(symbols, channel, n);
  return 0;
}
extern "C" void equalize_carriers_prepare(cf32 *, cf32 *channel, void *, long n, u64 seed) {
  for (long i = 0; i < n && !seed; i++) channel[i] = std::polar(1.f, noise(i, seed) % 6283 / 1000.f);
}

APART void FindLineStarts(const char *text, size_t size, std::vector<uint32_t> *starts) {
  for (size_t pos = 0; pos < size; ++pos) {
    if (text[pos] == '\n') starts->push_back(static_cast<uint32_t>(pos + 1));
  }
}
// The lines of a log file are indexed with `push_back`.
// kernel index_line_starts: a=u8[n] b=u32[n]
extern "C" long index_line_starts(const char *text, u32 *out, void *, long n) {
  std::vector<uint32_t> starts;
  starts.reserve(64);
  FindLineStarts(text, n, &starts);
  std::copy(starts.begin(), starts.end(), out);
  return starts.size();
}
extern "C" void index_line_starts_prepare(u8 *text, void *, void *, long n, u64 seed) {
  for (long i = 0; i < n; i++) text[i] = noise(i, seed) % (seed % 3 == 1 ? 3 : 140) ? ' ' + text[i] % 95 : '\n';
}

class Decoder {
 public:
  APART void decode(const uint8_t *codes, uint8_t *out, size_t count) const {
    for (size_t i = 0; i < count; i++) out[i] = quality_.at(codes[i]);
  }

 private:
  std::array<uint8_t, 16> quality_{0, 2, 6, 9, 12, 15, 18, 22, 25, 27, 30, 33, 35, 37, 40, 41};
};
// Binned quality scores go through a small table with `at`, which throws on corrupt input.
// kernel checked_quality_table: a=u8[n] b=u8[n]
extern "C" long checked_quality_table(u8 *out, const u8 *codes, void *, long n) {
  try {
    Decoder().decode(codes, out, n);
  } catch (const std::out_of_range &) {
    return -1;
  }
  return 0;
}
extern "C" void checked_quality_table_prepare(u8 *, u8 *codes, void *, long n, u64 seed) {
  for (long i = 0; i < n; i++) codes[i] &= 15;
  if (seed && spot(n, seed) < n) codes[spot(n, seed)] = 16 + seed % 240;
}

class GrayImage {
 public:
  GrayImage(uint8_t *bits, int width, int height) : m_bits(bits), m_width(width), m_height(height), m_stride(width + 4) {}
  int width() const { return m_width; }
  int height() const { return m_height; }
  uint8_t &operator()(int x, int y) { return m_bits[y * m_stride + x]; }
  uint8_t operator()(int x, int y) const { return m_bits[y * m_stride + x]; }

 private:
  uint8_t *m_bits;
  int m_width, m_height, m_stride;
};
APART void binarize(const GrayImage &src, GrayImage &dst, int level) {
  for (int y = 0; y < src.height(); ++y)
    for (int x = 0; x < src.width(); ++x) dst(x, y) = src(x, y) > level ? 255 : 0;
}
// A threshold through accessors, whose pointers, strides and bounds are all members.
// kernel binarize_by_accessor: a=u8[6*n+24] b=u8[6*n+24] overlap n=640
extern "C" long binarize_by_accessor(u8 *out, u8 *in, void *, long n) {
  GrayImage src(in, n, 6), dst(out, n, 6);
  binarize(src, dst, 110);
  return 0;
}

struct ObfuscatedFile {
  std::array<uint8_t, 8> key_;
  uint8_t *buffer_;
  size_t filled_;
  uint64_t file_offset_;
  APART void Unscramble() {
    for (size_t i = 0; i < filled_; ++i) buffer_[i] ^= key_[(file_offset_ + i) % key_.size()];
    file_offset_ += filled_;
  }
};
// A repeating key, its phase, the buffer and its length are all members.
// kernel unscramble_file_block: a=u8[n] b=u8[9]
extern "C" long unscramble_file_block(u8 *data, const u8 *header, void *, long n) {
  ObfuscatedFile file{{}, data, size_t(n), header[8]};
  std::copy_n(header, 8, file.key_.begin());
  file.Unscramble();
  return file.file_offset_;
}

struct NullableBytes { const uint8_t *values, *is_null; };
APART void filterAtLeast(const NullableBytes &column, uint8_t bound, uint8_t *selected, uint32_t begin, uint32_t end) {
  for (uint32_t row = begin; row != end; ++row) selected[row - begin] = !column.is_null[row] && column.values[row] >= bound;
}
// A predicate over a range of rows reads a value only if it is not null.
// kernel filter_nullable_range: a=u8[n] b=u8[n+7] c=u8[n+7]
extern "C" long filter_nullable_range(u8 *selected, const u8 *values, const u8 *is_null, long n) {
  u32 begin = values[0] % 8;
  filterAtLeast({values, is_null}, 100, selected, begin, begin + n);
  return 0;
}
extern "C" void filter_nullable_range_prepare(u8 *, u8 *, u8 *is_null, long n, u64 seed) {
  for (long i = 0; i < n + 7 && seed % 3 != 1; i++) is_null[i] = is_null[i] < 24;
}

APART void FadeByCoverage(uint8_t *row, const uint8_t *coverage, int width, int bytes_per_pixel) {
  for (int x = 0; x < width; ++x) {
    const unsigned alpha = coverage[x];
    for (int c = 0; c < bytes_per_pixel; ++c) row[c] = static_cast<uint8_t>((row[c] * alpha + 127) / 255);
    row += bytes_per_pixel;
  }
}
// Every channel of a pixel of one to four bytes is scaled by that pixel's coverage.
// kernel fade_by_coverage: a=u8[4*n] b=u8[n] c=u32[1] n=1024
extern "C" long fade_by_coverage(u8 *row, const u8 *coverage, const int *size, long n) {
  FadeByCoverage(row, coverage, n, *size);
  return 0;
}
extern "C" void fade_by_coverage_prepare(void *, void *, int *size, long, u64 seed) { *size = 4 - seed % 4; }

template <int Shift> static void forward_pass(const int16_t *src, int16_t *dst) {
  constexpr int half = 1 << (Shift - 1);
  for (int line = 0; line < 4; line++, src += 4) {
    const int even0 = src[0] + src[3], even1 = src[1] + src[2], odd0 = src[0] - src[3], odd1 = src[1] - src[2];
    dst[line] = int16_t((64 * (even0 + even1) + half) >> Shift);
    dst[4 + line] = int16_t((83 * odd0 + 36 * odd1 + half) >> Shift);
    dst[8 + line] = int16_t((64 * (even0 - even1) + half) >> Shift);
    dst[12 + line] = int16_t((36 * odd0 - 83 * odd1 + half) >> Shift);
  }
}
APART void transform_blocks(const int16_t *residual, int16_t *coeffs, int blocks) {
  for (int b = 0; b < blocks; b++) {
    int16_t tmp[16];
    forward_pass<1>(residual + 16 * b, tmp);
    forward_pass<8>(tmp, coeffs + 16 * b);
  }
}
// An integer cosine transform of 4 by 4 blocks, in two passes that each transpose.
// kernel small_block_transform: a=u16[16*n] b=u16[16*n] n=256
extern "C" long small_block_transform(i16 *coeffs, const i16 *residual, void *, long n) {
  transform_blocks(residual, coeffs, n);
  return 0;
}
extern "C" void small_block_transform_prepare(i16 *, i16 *residual, void *, long n, u64 seed) {
  for (long i = 0; i < 16 * n && !seed; i++) residual[i] >>= 7;
}

struct QuantParams { float scale; int32_t zero_point; };
APART void Quantize(const QuantParams &params, const float *input, int8_t *output, int size) {
  for (int i = 0; i < size; ++i) {
    const int32_t q = static_cast<int32_t>(std::round(input[i] / params.scale)) + params.zero_point;
    output[i] = static_cast<int8_t>(std::clamp(q, -128, 127));
  }
}
// A tensor is rounded to bytes, with parameters that the stores might change.
// kernel quantize_tensor: a=u8[n] b=f32[n]
extern "C" long quantize_tensor(i8 *output, const float *input, void *, long n) {
  Quantize({0.046875f, -3}, input, output, n);
  return 0;
}
extern "C" void quantize_tensor_prepare(i8 *, float *input, void *, long n, u64 seed) {
  for (long i = 0; i < n; i++)
    if (!seed || !(std::fabs(input[i]) < 1e7f)) input[i] = i16(noise(i, seed)) / 16 / 256.f;
}
