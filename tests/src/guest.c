// Calls kernels of another architecture for machine.rs, which explains the rules and checks the results.
//   guest MEMORY_DESCRIPTOR SECONDS KERNEL reference.so build.so...
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

typedef long (*Function)(char *, char *, char *, long, long);
enum { PAGE = 4096, PREPARE = 0, REFERENCE = 1 };

static struct { long function, n, seed, calls, pointers[3], windows[3][2]; } request;
static char *view;

static void on_fault(int number, siginfo_t *info, void *context) {
  long at = (char *)info->si_addr - view;
  for (int i = 0; i < 3 && request.function <= REFERENCE; i++)
    if (at >= request.windows[i][0] && at < request.windows[i][1]) {
      mprotect(view + at / PAGE * PAGE, PAGE, PROT_READ | PROT_WRITE);
      return;
    }
  signal(number, SIG_DFL);
}

// trace.rs finds a call in qemu's log by this function's name, so it must be entered and returned to.
__attribute__((noinline, disable_tail_calls)) long call_kernel(Function function, long *at) {
  return function(view + at[0], view + at[1], view + at[2], request.n, request.seed);
}

int main(int argc, char **argv) {
  int memory = atoi(argv[1]), seconds = atoi(argv[2]), libraries = argc - 4;
  long size = lseek(memory, 0, SEEK_END);
  view = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
  if (view == MAP_FAILED) return perror("mmap"), 1;
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);

  Function functions[REFERENCE + libraries];
  char prepare[256];
  snprintf(prepare, sizeof prepare, "%s_prepare", argv[3]);
  for (int i = 0; i < libraries; i++) {
    void *library = dlopen(argv[4 + i], RTLD_NOW);
    if (!library || !(functions[REFERENCE + i] = dlsym(library, argv[3]))) return fputs(dlerror(), stderr), 1;
    if (i == 0) functions[PREPARE] = dlsym(library, prepare);
  }

  while (read(0, &request, sizeof request) == sizeof request) {
    Function function = functions[request.function];
    if (function && request.function <= REFERENCE) {
      alarm(seconds);
      if (mprotect(view, size, PROT_NONE)) return perror("mprotect"), 1;
      for (int i = 0; i < 3; i++)
        mprotect(view + request.windows[i][0], request.windows[i][1] - request.windows[i][0], PROT_READ);
    }
    long result = function ? call_kernel(function, request.pointers) : 0;
    if (write(1, &result, sizeof result) != sizeof result) return 1;
  }
}
