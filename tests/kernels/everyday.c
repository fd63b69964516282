// Loops from codecs, databases, imaging, audio and networking, each in the manner of a different C library.
#include "kernel.h"
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#define APART __attribute__((noinline))
#define unlikely(x) __builtin_expect(!!(x), 0)
#define MIN(a, b) ((a) < (b) ? (a) : (b))

// Well-mixed bits for the `_prepare` functions.
static u32 noise(u64 i, u64 seed) {
  u64 x = (i + 1) * 0x9e3779b97f4a7c15u + seed;
  x = (x ^ x >> 31) * 0xd6e8feb86659fd93u;
  return (x ^ x >> 29) >> 24;
}

typedef struct { long warnings; char last[48]; } Log;
APART static void log_clipping(Log *log, int at, int value) {
  if (log->warnings++ == 0) snprintf(log->last, sizeof log->last, "sample %d clipped (%d)", at, value);
}
APART void apply_volume(int16_t *dst, const int16_t *src, int nb_samples, int volume, Log *log) {
  int i;
  for (i = 0; i < nb_samples; i++) {
    int v = (src[i] * volume + 128) >> 8;
    if (v < INT16_MIN || v > INT16_MAX) {
      log_clipping(log, i, v);
      v = v < 0 ? INT16_MIN : INT16_MAX;
    }
    dst[i] = v;
  }
}
// A fixed-point gain that logs each clipped sample.
// kernel volume_with_warning: a=u16[n] b=u16[n]
long volume_with_warning(i16 *dst, const i16 *src, void *c, long n) {
  Log log = {0};
  apply_volume(dst, src, n, 362, &log);
  return log.warnings * 64 + strlen(log.last);
}
void volume_with_warning_prepare(i16 *dst, i16 *src, void *c, long n, u64 seed) {
  for (long i = 0; i < n && seed % 3 != 1; i++) src[i] = noise(i, seed) % 2000 ? src[i] / 2 : 30000;
}

typedef struct { size_t overflows, last_row; } QueryState;
APART static int64_t on_overflow(QueryState *state, size_t row, bool negative) {
  state->overflows++;
  state->last_row = row;
  return negative ? INT64_MIN : INT64_MAX;
}
APART void int64_column_add(QueryState *state, const int64_t *lhs, const int64_t *rhs, int64_t *result, size_t rows) {
  for (size_t row = 0; row < rows; row++) {
    int64_t sum;
    if (unlikely(__builtin_add_overflow(lhs[row], rhs[row], &sum))) sum = on_overflow(state, row, lhs[row] < 0);
    result[row] = sum;
  }
}
// Two SQL columns are added, with a handler for overflow.
// kernel checked_column_add: a=u64[n] b=u64[n] c=u64[n] n=1024
long checked_column_add(i64 *result, const i64 *lhs, const i64 *rhs, long n) {
  QueryState state = {0};
  int64_column_add(&state, lhs, rhs, result, n);
  return state.overflows << 24 | state.last_row;
}
void checked_column_add_prepare(i64 *result, i64 *lhs, i64 *rhs, long n, u64 seed) {
  for (long i = 0; i < n && seed % 3 != 1; i++) lhs[i] >>= 24, rhs[i] >>= 24;
  if (seed && spot(n, seed) < n) lhs[spot(n, seed)] = INT64_MAX, rhs[spot(n, seed)] = 7;
}

struct strbuf { unsigned char *data; size_t len; };
APART void strbuf_append_lower(struct strbuf *sb, const struct strbuf *name) {
  for (size_t i = 0; i < name->len; i++) {
    unsigned char ch = name->data[i];
    if (ch >= 'A' && ch <= 'Z') ch += 'a' - 'A';
    sb->data[sb->len + i] = ch;
  }
  sb->len += name->len;
}
// Text is appended in lower case; both pointers and both lengths live in structs.
// kernel append_lower_case: a=u8[n+5] b=u8[n] overlap
long append_lower_case(u8 *out, u8 *text, void *c, long n) {
  struct strbuf sb = {out, 5}, name = {text, n};
  strbuf_append_lower(&sb, &name);
  return sb.len;
}
void append_lower_case_prepare(u8 *out, u8 *text, void *c, long n, u64 seed) {
  for (long i = 0; i < n && !seed; i++) text[i] = (text[i] < 32 ? 'A' : 'a') + text[i] % 26;
}

APART void downmix(const short *pcm, float *mono, int frames, int channels) {
  const float scale = 1.f / (32768.f * channels);
  for (int i = 0; i < frames; i++) {
    int acc = 0;
    for (int ch = 0; ch < channels; ch++) acc += *pcm++;
    mono[i] = acc * scale;
  }
}
// Interleaved audio of one to four channels becomes mono.
// kernel downmix_to_mono: a=f32[n] b=u16[4*n] c=u32[1] n=2048
long downmix_to_mono(float *mono, const short *pcm, const int *channels, long n) { downmix(pcm, mono, n, *channels); return 0; }
void downmix_to_mono_prepare(void *a, void *b, int *channels, long n, u64 seed) { *channels = 1 + (seed + 1) % 4; }

APART void undo_differencing(uint16_t *wp, size_t count, unsigned samples_per_pixel) {
  for (size_t i = samples_per_pixel; i < count; i++) wp[i] = (uint16_t)(wp[i] + wp[i - samples_per_pixel]);
}
// A horizontal predictor over 16-bit samples is undone in place, at a distance of 1 to 4 or 8.
// kernel undo_sample_deltas: a=u16[n] b=u32[1]
long undo_sample_deltas(u16 *row, const u32 *distance, void *c, long n) { undo_differencing(row, n, *distance); return 0; }
void undo_sample_deltas_prepare(void *a, u32 *distance, void *c, long n, u64 seed) {
  *distance = (u32[]){4, 1, 2, 3, 8}[seed % 5];
}

APART void second_order_residual(const int32_t *signal, uint32_t first, uint32_t count, int32_t *residual) {
  uint32_t i;
  for (i = 0; i < count; i++) residual[i] = signal[first + i] - 2 * signal[first + i - 1] + signal[first + i - 2];
}
// A lossless coder's fixed predictor, from an unsigned position within the block.
// kernel residual_from_offset: a=u32[n] b=u32[n+16] c=u32[1] n=2048
long residual_from_offset(i32 *residual, const i32 *signal, const u32 *first, long n) {
  second_order_residual(signal, *first, n, residual);
  return 0;
}
void residual_from_offset_prepare(void *a, i32 *signal, u32 *first, long n, u64 seed) {
  for (long i = 0; i < n + 16; i++) signal[i] >>= 8;
  *first = 2 + (seed + 3) % 15;
}

APART unsigned span_difference(const u8 *cur, const u8 *ref, unsigned cur_pos, unsigned ref_pos, unsigned len) {
  unsigned cost = 0;
  while (len--) {
    int d = cur[cur_pos++] - ref[ref_pos++];
    cost += d * d;
  }
  return cost;
}
// The squared error of two spans, walked with unsigned cursors.
// kernel cursor_squared_error: a=u8[n+32] b=u8[n+32] c=u8[2]
long cursor_squared_error(const u8 *cur, const u8 *ref, const u8 *at, long n) {
  return span_difference(cur, ref, at[0] % 33, at[1] % 33, n);
}

APART int count_changed(const unsigned char *roi, const unsigned char *now, const unsigned char *background, int size, int t) {
  int changed = 0;
  for (int p = 0; p < size; ++p) {
    if (!roi[p]) continue;
    if (now[p] > t && background[p] <= t) ++changed;
  }
  return changed;
}
// Motion detection reads each plane only if the one before it passed.
// kernel count_lit_in_region: a=u8[n] b=u8[n] c=u8[n]
long count_lit_in_region(const u8 *roi, const u8 *now, const u8 *background, long n) {
  return count_changed(roi, now, background, n, 96);
}
void count_lit_in_region_prepare(u8 *roi, void *b, void *c, long n, u64 seed) {
  for (long i = 0; i < n; i++) roi[i] = noise(seed % 2 ? i : i / 50, seed) % 4 ? 255 : 0;
}

APART void draw_mono_row(uint32_t *dst, const uint8_t *glyph, int x0, int width, uint32_t fg, uint32_t bg) {
  for (int x = x0; x < x0 + width; x++) *dst++ = (glyph[x >> 3] & (0x80 >> (x & 7))) ? fg : bg;
}
// A one-bit image, high bit first and clipped on the left, is drawn in two colours.
// kernel mono_bitmap_to_argb: a=u32[8*n] b=u8[n+1] c=u32[3] n=512
long mono_bitmap_to_argb(u32 *dst, const u8 *glyph, const u32 *style, long n) {
  draw_mono_row(dst, glyph, style[0] % 8, 8 * n, style[1], style[2]);
  return 0;
}

#define GROUP_SIZE 32
APART void dequantize_row(float *restrict y, const int8_t *restrict q, const float *restrict scales, int k) {
  for (int j = 0; j < k; j++) y[j] = q[j] * scales[j / GROUP_SIZE];
}
// Each group of 32 quantized weights shares a scale.
// kernel dequantize_groups: a=f32[32*n] b=u8[32*n] c=f32[n] n=128
long dequantize_groups(float *y, const i8 *q, const float *scales, long n) { dequantize_row(y, q, scales, 32 * n); return 0; }

static const uint8_t dither_4x4[4][4] = {{0, 8, 2, 10}, {12, 4, 14, 6}, {3, 11, 1, 9}, {15, 7, 13, 5}};
APART void dither_line(uint8_t *dst, const uint16_t *src, int width, int left, int y) {
  const uint8_t *d = dither_4x4[y & 3];
  for (int x = 0; x < width; x++) {
    int v = (src[x] + d[(x + left) & 3]) >> 4;
    dst[x] = MIN(v, 255);
  }
}
// Twelve bits become eight with an ordered dither that starts at any phase.
// kernel ordered_dither_line: a=u8[n] b=u16[n] c=u8[2]
long ordered_dither_line(u8 *dst, const u16 *src, const u8 *origin, long n) {
  dither_line(dst, src, n, origin[0], origin[1]);
  return 0;
}
void ordered_dither_line_prepare(void *a, u16 *src, void *c, long n, u64 seed) {
  for (long i = 0; i < n && seed % 2 == 0; i++) src[i] &= 0xfff;
}

static const char url_alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
APART size_t encode_token(char *out, const unsigned char *in, size_t len) {
  char *p = out;
  for (; len >= 3; len -= 3, in += 3) {
    uint32_t triple = (uint32_t)in[0] << 16 | in[1] << 8 | in[2];
    *p++ = url_alphabet[triple >> 18];
    *p++ = url_alphabet[(triple >> 12) & 0x3f];
    *p++ = url_alphabet[(triple >> 6) & 0x3f];
    *p++ = url_alphabet[triple & 0x3f];
  }
  return p - out;
}
// Three bytes become four characters of a 64-byte alphabet.
// kernel base64_url_groups: a=u8[4*n] b=u8[3*n] n=1024
long base64_url_groups(char *out, const u8 *in, void *c, long n) { return encode_token(out, in, 3 * n); }

APART void expand_nibbles(u8 *gray, const u8 *packed, const u8 palette[16], unsigned width) {
  for (unsigned x = 0; x < width; x++) {
    u8 both = packed[x / 2];
    gray[x] = palette[x % 2 ? both & 0x0f : both >> 4];
  }
}
// Four-bit pixels go through the image's own palette of sixteen grays.
// kernel nibble_palette_row: a=u8[2*n] b=u8[n] c=u8[16] n=2048
long nibble_palette_row(u8 *gray, const u8 *packed, const u8 *palette, long n) {
  expand_nibbles(gray, packed, palette, 2 * n);
  return 0;
}

APART void transpose_plane(const uint8_t *src, int src_stride, uint8_t *dst, int dst_stride, int w, int h) {
  for (int by = 0; by < h; by += 8)
    for (int bx = 0; bx < w; bx += 8)
      for (int y = 0; y < 8; y++)
        for (int x = 0; x < 8; x++) dst[(bx + x) * dst_stride + by + y] = src[(by + y) * src_stride + bx + x];
}
// A plane of bytes is transposed in tiles of 8 by 8.
// kernel transpose_byte_tiles: a=u8[384*n] b=u8[384*n] n=15
long transpose_byte_tiles(u8 *dst, const u8 *src, void *c, long n) { transpose_plane(src, 48, dst, 8 * n, 48, 8 * n); return 0; }

APART void unpack_raw10(const uint8_t *line, uint16_t *pixels, unsigned int width) {
  for (unsigned int col = 0; col < width; col += 4) {
    const uint8_t lsbs = line[4];
    *pixels++ = (line[0] << 2) | (lsbs & 3);
    *pixels++ = (line[1] << 2) | ((lsbs >> 2) & 3);
    *pixels++ = (line[2] << 2) | ((lsbs >> 4) & 3);
    *pixels++ = (line[3] << 2) | (lsbs >> 6);
    line += 5;
  }
}
// A camera sends four 10-bit samples in five bytes.
// kernel camera_ten_bit_line: a=u16[4*n] b=u8[5*n] n=1024
long camera_ten_bit_line(u16 *pixels, const u8 *line, void *c, long n) { unpack_raw10(line, pixels, 4 * n); return 0; }

typedef struct { float x, y; uint32_t color; float life; } Particle;
APART void particles_step(Particle *p, int count, float dx, float dy, float dt) {
  for (Particle *end = p + count; p != end; ++p) {
    p->x += dx * p->life;
    p->y += dy * p->life;
    p->life -= dt;
  }
}
// Three fields of each record change, and the fourth is left alone.
// kernel drift_particles: a=f32[4*n] n=1024
long drift_particles(Particle *p, void *b, void *c, long n) { particles_step(p, n, 0.03f, -0.16f, 1 / 60.f); return 0; }

APART void degrees_to_fixed(int32_t *fixed, const double *degrees, size_t count) {
  for (size_t i = 0; i < count; ++i) fixed[i] = (int32_t)lround(degrees[i] * 1e7);
}
// Map coordinates are stored in units of a ten-millionth of a degree.
// kernel coordinates_to_fixed: a=u32[n] b=f64[n] n=2048
long coordinates_to_fixed(i32 *fixed, const double *degrees, void *c, long n) { degrees_to_fixed(fixed, degrees, n); return 0; }
void coordinates_to_fixed_prepare(void *a, double *degrees, void *c, long n, u64 seed) {
  for (long i = 0; i < n; i++)
    if (!seed || !(fabs(degrees[i]) <= 180)) degrees[i] = (i32)noise(i, seed) * 0.5 / 1e7;
}

APART void store_channel(short *interleaved, const float *plane, int frames, int channel, int channels) {
  short *out = interleaved + channel;
  for (int i = 0; i < frames; i++, out += channels) {
    long s = lrintf(plane[i] * 32767.0f);
    if (s > 32767) s = 32767;
    else if (s < -32768) s = -32768;
    *out = (short)s;
  }
}
// One plane is rounded, then clipped, into its place among a run-time number of channels.
// kernel round_into_channel: a=u16[4*n] b=f32[n] c=u32[2] n=2048
long round_into_channel(short *out, const float *plane, const int *layout, long n) {
  if (n) store_channel(out, plane, n, layout[0], layout[1]);
  return 0;
}
void round_into_channel_prepare(void *a, float *plane, int *layout, long n, u64 seed) {
  for (long i = 0; i < n; i++)
    if (!seed || !(fabsf(plane[i]) < 1e12f)) plane[i] = (i32)noise(i, seed) / 2.14e9f;
  layout[1] = 1 + (seed + 1) % 4;
  layout[0] = seed / 4 % layout[1];
}
