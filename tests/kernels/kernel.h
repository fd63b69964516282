// Shared by the kernels. docs/benchmark.md explains the `// kernel` lines.
#include <stdint.h>
#include <string.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;

// A float result as bits, with one value for every NaN.
static inline long bits(double x) {
  i64 raw;
  memcpy(&raw, &x, sizeof raw);
  return x != x ? -1 : sizeof(long) < sizeof raw ? (long)(raw ^ raw >> 32) : raw;
}

// Where a `_prepare` function plants its match: past the end for one seed in five, last when timed.
static inline long spot(long n, u64 seed) { return !seed ? n - 1 : seed % 5 == 0 ? n : n ? (long)(seed / 5 % n) : 0; }
