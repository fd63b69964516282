// The conversions of 16-bit floats that clang calls on RISC-V, and that GCC 12's library lacks there.
#include <math.h>
#include <stdint.h>

// The bits of the nearest float of 16 bits that has this many bits of fraction.
static uint16_t narrow(double x, int fraction) {
  int sign = signbit(x) ? 0x8000 : 0, infinity = 0x7fff >> fraction << fraction, least = 2 - (1 << (14 - fraction));
  if (isnan(x)) return sign | infinity | 1 << (fraction - 1);
  if (isinf(x)) return sign | infinity;
  int exponent = x == 0 || ilogb(x) < least ? least : ilogb(x);
  // The leading one adds itself to the exponent, and so does a carry out of the fraction.
  long bits = ((long)(exponent - least) << fraction) + lrint(scalbn(fabs(x), fraction - exponent));
  return sign | (bits < infinity ? bits : infinity);
}

_Float16 __truncdfhf2(double x) { return __builtin_bit_cast(_Float16, narrow(x, 10)); }
_Float16 __truncsfhf2(float x) { return __builtin_bit_cast(_Float16, narrow(x, 10)); }
__bf16 __truncdfbf2(double x) { return __builtin_bit_cast(__bf16, narrow(x, 7)); }
__bf16 __truncsfbf2(float x) { return __builtin_bit_cast(__bf16, narrow(x, 7)); }

float __extendhfsf2(_Float16 x) {
  int bits = __builtin_bit_cast(uint16_t, x), exponent = bits >> 10 & 31, fraction = bits & 1023;
  float size = exponent ? scalbnf(1024 + fraction, exponent - 25) : scalbnf(fraction, -24);
  if (exponent == 31) size = fraction ? NAN : INFINITY;
  return bits >> 15 ? -size : size;
}
