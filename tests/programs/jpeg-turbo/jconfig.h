// What CMake would find out, with no SIMD and no arithmetic coding.
#define JPEG_LIB_VERSION 62
#define BITS_IN_JSAMPLE 8
#define MEM_SRCDST_SUPPORTED 1
