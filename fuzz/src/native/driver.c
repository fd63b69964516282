// Runs kernels on buffers that lie against guard pages.
//
// Standard input holds runs, in 64-bit words: the kernel; whether buffers end or start at their guard; the number of
// buffers, then the size, alignment, writability and bytes of each; the number of arguments, then for each a buffer
// (or all ones) and a number to add to its address. For each run, standard output gets one byte, the signal that
// stopped it or 0, and then the bytes of its buffers.

#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

// A multiple of every page size, and more than any vector loop reaches ahead.
enum { GUARD = 1 << 20, SECONDS = 20 };

extern void (*const kernels[])(const uint64_t *);

static sigjmp_buf escape;

static void on_signal(int number) { siglongjmp(escape, number); }

static void require(int holds, const char *what) {
  if (!holds) {
    perror(what);
    exit(1);
  }
}

static uint64_t word(void) {
  uint64_t value;
  require(fread(&value, sizeof value, 1, stdin) == 1, "input");
  return value;
}

struct buffer {
  char *mapping, *start;
  size_t mapped, size;
};

static struct buffer read_buffer(int at_end) {
  size_t size = word(), align = word(), is_written = word();
  size_t page = sysconf(_SC_PAGESIZE), open = (size / page + 1) * page, mapped = open + 2 * GUARD;
  char *mapping = mmap(NULL, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(mapping != MAP_FAILED, "mmap");
  char *start = mapping + GUARD + (at_end ? (open - size) / align * align : 0);
  require(mprotect(mapping + GUARD, open, PROT_READ | PROT_WRITE) == 0, "mprotect");
  require(fread(start, 1, size, stdin) == size, "input");
  require(is_written || mprotect(mapping + GUARD, open, PROT_READ) == 0, "mprotect");
  return (struct buffer){mapping, start, mapped, size};
}

static int call(uint64_t kernel, const uint64_t *arguments) {
  switch (sigsetjmp(escape, 1)) {
  case 0: break;
  case SIGSEGV: return SIGSEGV;
  case SIGBUS: return SIGBUS;
  case SIGFPE: return SIGFPE;
  case SIGALRM: return SIGALRM;
  default: return SIGILL;
  }
  alarm(SECONDS);
  kernels[kernel](arguments);
  return 0;
}

int main(void) {
  const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGALRM, SIGILL, SIGTRAP};
  for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
    signal(signals[i], on_signal);

  uint64_t kernel;
  while (fread(&kernel, sizeof kernel, 1, stdin) == 1) {
    int at_end = word();
    size_t buffer_count = word();
    struct buffer buffers[buffer_count + 1];
    for (size_t i = 0; i < buffer_count; i++)
      buffers[i] = read_buffer(at_end);
    size_t argument_count = word();
    uint64_t arguments[argument_count + 1];
    for (size_t i = 0; i < argument_count; i++) {
      uint64_t buffer = word();
      arguments[i] = word() + (buffer < buffer_count ? (uintptr_t)buffers[buffer].start : 0);
    }

    putchar(call(kernel, arguments));
    alarm(0);
    for (size_t i = 0; i < buffer_count; i++) {
      fwrite(buffers[i].start, 1, buffers[i].size, stdout);
      munmap(buffers[i].mapping, buffers[i].mapped);
    }
  }
  require(fflush(stdout) == 0, "output");
}
