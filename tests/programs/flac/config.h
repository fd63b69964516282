// What `configure --disable-asm-optimizations --disable-ogg` would find out on x86-64 Linux.
#define PACKAGE_VERSION "1.4.2"
#define FLAC__NO_ASM 1
#define FLAC__HAS_OGG 0
#define CPU_IS_BIG_ENDIAN 0
#define WORDS_BIGENDIAN 0
#define ENABLE_64_BIT_WORDS 1
#define HAVE_BSWAP16 1
#define HAVE_BSWAP32 1
#define HAVE_FSEEKO 1
#define HAVE_INTTYPES_H 1
#define HAVE_LROUND 1
#define HAVE_STDINT_H 1
