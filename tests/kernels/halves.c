// The two floats of 16 bits, in loops and blocks. Each kernel is written once, and made for both.
#include "kernel.h"

#define KERNELS(T, NAME)                                                                                               \
  long NAME##_widen(float *restrict y, const T *x, void *c, long n) {                                                  \
    for (long i = 0; i < n; i++) y[i] = x[i];                                                                          \
    return 0;                                                                                                          \
  }                                                                                                                    \
  long NAME##_round(T *restrict y, const float *x, void *c, long n) {                                                  \
    for (long i = 0; i < n; i++) y[i] = (T)x[i];                                                                       \
    return 0;                                                                                                          \
  }                                                                                                                    \
  long NAME##_round_doubles(T *restrict y, const double *x, void *c, long n) {                                         \
    for (long i = 0; i < n; i++) y[i] = (T)x[i];                                                                       \
    return 0;                                                                                                          \
  }                                                                                                                    \
  /* NaNs, but none whose payload LLVM's scalar code for AArch64 would round up. */                                    \
  void NAME##_round_doubles_prepare(T *y, u64 *x, void *c, long n, u64 seed) {                                         \
    for (long i = 0; seed && i < n; i += 7) x[i] = (x[i] | 0x7ffull << 52) & ~(1ull << 44);                            \
  }                                                                                                                    \
  long NAME##_from_samples(T *restrict y, const i16 *x, void *c, long n) {                                             \
    for (long i = 0; i < n; i++) y[i] = (T)x[i];                                                                       \
    return 0;                                                                                                          \
  }                                                                                                                    \
  long NAME##_from_words(T *restrict y, const i32 *x, void *c, long n) {                                               \
    for (long i = 0; i < n; i++) y[i] = (T)x[i];                                                                       \
    return 0;                                                                                                          \
  }                                                                                                                    \
  /* Just above a tie of `__bf16`, and on it once rounded to `float`. */                                               \
  void NAME##_from_words_prepare(T *y, i32 *x, void *c, long n, u64 seed) {                                            \
    for (long i = 0; i < n; i += 3) x[i] = 0x40400001;                                                                 \
  }                                                                                                                    \
  long NAME##_quantize(u8 *restrict y, const T *x, void *c, long n) {                                                  \
    for (long i = 0; i < n; i++) {                                                                                     \
      float level = (float)x[i] * 128;                                                                                 \
      level = level > 0 ? level : 0;                                                                                   \
      y[i] = (u8)(level < 255 ? level : 255);                                                                          \
    }                                                                                                                  \
    return 0;                                                                                                          \
  }                                                                                                                    \
  long NAME##_blend(T *y, const T *x, void *c, long n) {                                                               \
    for (long i = 0; i < n; i++) y[i] = (T)((float)y[i] * 0.5f + (float)x[i]);                                         \
    return 0;                                                                                                          \
  }                                                                                                                    \
  long NAME##_steps(T *restrict z, const T *x, const T *y, long n) {                                                   \
    for (long i = 0; i < n; i++) {                                                                                     \
      T product = x[i] * y[i], sum = product + x[i];                                                                   \
      z[i] = sum / y[i];                                                                                               \
    }                                                                                                                  \
    return 0;                                                                                                          \
  }                                                                                                                    \
  long NAME##_lesser(T *restrict z, const T *x, const T *y, long n) {                                                  \
    for (long i = 0; i < n; i++) z[i] = x[i] < y[i] ? x[i] : y[i];                                                     \
    return 0;                                                                                                          \
  }                                                                                                                    \
  long NAME##_signs(T *restrict z, const T *x, T *restrict y, long n) {                                                \
    for (long i = 0; i < n; i++) z[i] = -x[i], y[i] = __builtin_elementwise_abs(x[i]);                                 \
    return 0;                                                                                                          \
  }                                                                                                                    \
  long NAME##_count(const T *x, const T *y, void *c, long n) {                                                         \
    int count = 0;                                                                                                     \
    for (long i = 0; i < n; i++) count += x[i] >= y[i];                                                                \
    return count;                                                                                                      \
  }                                                                                                                    \
  long NAME##_peak(const T *x, void *b, void *c, long n) {                                                             \
    T peak = (T)0.125f;                                                                                                \
    for (long i = 0; i < n; i++) peak = __builtin_elementwise_max(peak, x[i]);                                         \
    return bits(peak);                                                                                                 \
  }                                                                                                                    \
  long NAME##_dot(const T *x, const T *y, void *c, long n) {                                                           \
    float sum = 0;                                                                                                     \
    for (long i = 0; i < n; i++) {                                                                                     \
      float product = (float)x[i] * (float)y[i];                                                                       \
      sum += product;                                                                                                  \
    }                                                                                                                  \
    return bits(sum);                                                                                                  \
  }                                                                                                                    \
  long NAME##_free_sum(const T *x, void *b, void *c, long n) {                                                         \
    _Pragma("clang fp reassociate(on)") T sum = 0;                                                                     \
    for (long i = 0; i < n; i++) sum += x[i];                                                                          \
    return bits(sum + (T)0);                                                                                           \
  }                                                                                                                    \
  /* So few ones that no order rounds. */                                                                              \
  void NAME##_free_sum_prepare(T *x, void *b, void *c, long n, u64 seed) {                                             \
    for (long i = 0; i < n; i++) x[i] = (i + seed) % (1 + n / 100) == 0;                                               \
  }                                                                                                                    \
  long NAME##_reverse(T *restrict y, const T *x, void *c, long n) {                                                    \
    for (long i = 0; i < n; i++) y[i] = x[n - 1 - i];                                                                  \
    return 0;                                                                                                          \
  }                                                                                                                    \
  long NAME##_norms(T *restrict y, const T *pairs, void *c, long n) {                                                  \
    for (long i = 0; i < n; i++) {                                                                                     \
      float real = pairs[2 * i], imaginary = pairs[2 * i + 1];                                                         \
      y[i] = (T)(real * real + imaginary * imaginary);                                                                 \
    }                                                                                                                  \
    return 0;                                                                                                          \
  }                                                                                                                    \
  __attribute__((noinline)) void NAME##_add_eight(T *restrict y, const T *restrict x) {                                \
    y[0] += x[0], y[1] += x[1], y[2] += x[2], y[3] += x[3], y[4] += x[4], y[5] += x[5], y[6] += x[6], y[7] += x[7];    \
  }                                                                                                                    \
  long NAME##_block(T *y, const T *x, void *c, long n) {                                                               \
    for (long i = 0; i < n; i++) NAME##_add_eight(y + 8 * i, x + 8 * i);                                               \
    return 0;                                                                                                          \
  }                                                                                                                    \
  long NAME##_flushed(T *restrict y, const double *x, float *restrict z, long n) {                                     \
    unsigned mode = set_mode(FLUSH_TO_ZERO);                                                                           \
    for (long i = 0; i < n; i++) z[i] = y[i], y[i] = (T)x[i];                                                          \
    set_mode(mode);                                                                                                    \
    return 0;                                                                                                          \
  }

// x86's library and instructions convert subnormal numbers of 16 bits in this mode too.
enum { FLUSH_TO_ZERO = 0x9fc0 };

__attribute__((noinline)) static unsigned set_mode(unsigned mode) {
#ifdef __x86_64__
  unsigned old = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(mode);
  return old;
#else
  return mode;
#endif
}

// Results that are described as integers are compared bit for bit, with the payloads of their NaNs.
// kernel f16_widen: a=u32[n] b=u16[n]
// kernel f16_round: a=u16[n] b=u32[n]
// kernel f16_round_doubles: a=u16[n] b=f64[n]
// kernel f16_from_samples: a=f16[n] b=u16[n]
// kernel f16_from_words: a=f16[n] b=u32[n]
// kernel f16_quantize: a=u8[n] b=f16[n]
// kernel f16_blend: a=f16[n] b=f16[n] overlap
// kernel f16_steps: a=f16[n] b=f16[n] c=f16[n]
// kernel f16_lesser: a=f16[n] b=f16[n] c=f16[n]
// kernel f16_signs: a=f16[n] b=f16[n] c=f16[n]
// kernel f16_count: a=f16[n] b=f16[n]
// kernel f16_peak: a=f16[n]
// kernel f16_dot: a=f16[n] b=f16[n]
// kernel f16_free_sum: a=f16[n]
// kernel f16_reverse: a=f16[n] b=f16[n]
// kernel f16_norms: a=f16[n] b=f16[2*n]
// kernel f16_block: a=f16[8*n] b=f16[8*n] n=512
// kernel f16_flushed: a=f16[n] b=f64[n] c=f32[n] n=0
KERNELS(_Float16, f16)

// kernel bf16_widen: a=u32[n] b=u16[n]
// kernel bf16_round: a=u16[n] b=u32[n]
// kernel bf16_round_doubles: a=u16[n] b=f64[n]
// kernel bf16_from_samples: a=b16[n] b=u16[n]
// kernel bf16_from_words: a=b16[n] b=u32[n]
// kernel bf16_quantize: a=u8[n] b=b16[n]
// kernel bf16_blend: a=b16[n] b=b16[n] overlap
// kernel bf16_steps: a=b16[n] b=b16[n] c=b16[n]
// kernel bf16_lesser: a=b16[n] b=b16[n] c=b16[n]
// kernel bf16_signs: a=b16[n] b=b16[n] c=b16[n]
// kernel bf16_count: a=b16[n] b=b16[n]
// kernel bf16_peak: a=b16[n]
// kernel bf16_dot: a=b16[n] b=b16[n]
// kernel bf16_free_sum: a=b16[n]
// kernel bf16_reverse: a=b16[n] b=b16[n]
// kernel bf16_norms: a=b16[n] b=b16[2*n]
// kernel bf16_block: a=b16[8*n] b=b16[8*n] n=512
// kernel bf16_flushed: a=b16[n] b=f64[n] c=f32[n] n=0
KERNELS(__bf16, bf16)
