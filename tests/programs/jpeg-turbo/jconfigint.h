// What CMake would find out about clang on x86-64.
#define PACKAGE_NAME "libjpeg-turbo"
#define VERSION "2.1.5"
#define BUILD "benchmark"
#define INLINE inline __attribute__((always_inline))
#define FALLTHROUGH __attribute__((fallthrough));
#define THREAD_LOCAL __thread
#define SIZEOF_SIZE_T 8
#define HAVE_BUILTIN_CTZL
