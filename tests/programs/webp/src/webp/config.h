// libwebp uses hand-written SIMD only where this file names an instruction set. So all its loops are the compiler's.
#define HAVE_BUILTIN_BSWAP16 1
#define HAVE_BUILTIN_BSWAP32 1
#define HAVE_BUILTIN_BSWAP64 1
