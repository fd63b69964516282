// Integer loops, run with floating-point traps on. It prints each function whose result is wrong or that raises a flag,
// which also serves where traps cannot be turned on.
#define _GNU_SOURCE
#include <fenv.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { COUNT = 167, EXCEPTIONS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW };

// Each element is computed whether or not it is kept, so the lanes that are off have the worst operands.
#define KERNEL(name, type, is_defined, value)                                                                  \
  __attribute__((noinline)) void name(type *restrict out, const type *left, const type *right, int n) {        \
    for (int i = 0; i < n; i++) {                                                                              \
      type a = left[i], b = right[i];                                                                          \
      out[i] = (is_defined) ? (value) : 77;                                                                    \
    }                                                                                                          \
  }                                                                                                            \
  __attribute__((constructor)) static void check_##name(void) {                                                \
    const type top = (type)((uint64_t)1 << (8 * sizeof(type) - 1));                                            \
    const type edges[13] = {0, 1, 2, -1, -2, top, (type)~top, top | 1, 15, 30, 31, 32, (type)4000000000u};           \
    type left[COUNT], right[COUNT], out[COUNT];                                                                \
    for (int i = 0; i < COUNT; i++) left[i] = edges[i % 13], right[i] = edges[i / 13];                         \
    feclearexcept(FE_ALL_EXCEPT);                                                                              \
    feenableexcept(EXCEPTIONS);                                                                                \
    name(out, left, right, COUNT);                                                                             \
    if (fetestexcept(EXCEPTIONS)) puts(#name " raises");                                                       \
    for (volatile int i = 0; i < COUNT; i++) {                                                                 \
      type a = left[i], b = right[i];                                                                          \
      if (out[i] != (type)((is_defined) ? (value) : 77)) printf(#name " is wrong at %d\n", i);                 \
    }                                                                                                          \
  }

KERNEL(divide_u8, uint8_t, b, a / b)
KERNEL(divide_i8, int8_t, b, a / b)
KERNEL(divide_u16, uint16_t, b, a % b)
KERNEL(divide_i16, int16_t, b, a / b)
KERNEL(divide_u32, uint32_t, b, a / b)
KERNEL(remainder_u32, uint32_t, b, a % b)
KERNEL(divide_i32, int32_t, b && (a != INT32_MIN || b != -1), a / b)
KERNEL(remainder_i32, int32_t, b && (a != INT32_MIN || b != -1), a % b)
KERNEL(divide_always, uint32_t, 1, a / (b | 1))
KERNEL(divide_halves, uint64_t, b >> 32, (a >> 32) / (b >> 32))
KERNEL(divide_small, int32_t, b >> 20, (a >> 12) / (b >> 20))
KERNEL(shift_u32, uint32_t, b < 32, a << b)
KERNEL(shift_u16, uint16_t, b < 16, a << b)
KERNEL(rotate_left, uint32_t, 1, __builtin_rotateleft32(a, b))
KERNEL(rotate_right, uint32_t, 1, __builtin_rotateright32(a, b))
KERNEL(rotate_u16, uint16_t, 1, __builtin_rotateleft16(a, b))

__attribute__((noinline)) void shift_four(uint32_t *restrict out, const uint32_t *a, const uint32_t *b) {
  out[0] = a[0] << b[0], out[1] = a[1] << b[1], out[2] = a[2] << b[2], out[3] = a[3] << b[3];
}

uint32_t ones[4] = {1, 1, 1, 1}, amounts[4] = {0, 31, 30, 7};

int main(void) {
  uint32_t out[4], wanted[4] = {1, 1u << 31, 1u << 30, 128};
  shift_four(out, ones, amounts);
  if (fetestexcept(EXCEPTIONS) || memcmp(out, wanted, sizeof out)) puts("shift_four fails");
}
