// Shared by the drivers. Each takes a large text file, and writes all that its library produces to standard output.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
#define COUNT(array) (int)(sizeof array / sizeof *array)

static inline void emit(const void *bytes, size_t size) { REQUIRE(fwrite(bytes, 1, size, stdout) == size); }

static inline uint32_t noise(void) {
  static uint64_t state = 1;
  return (state = state * 6364136223846793005u + 1442695040888963407u) >> 33;
}

enum { TEXT = 3 << 20, SAMPLES = 1 << 19, CORPUS = TEXT + 2 * SAMPLES, PACKED = 2 * CORPUS };

// TEXT bytes of the file, then a 16-bit signal with stretches of silence.
static inline uint8_t *read_corpus(const char *path) {
  uint8_t *corpus = malloc(CORPUS);
  FILE *file = fopen(path, "rb");
  REQUIRE(corpus && file && fread(corpus, 1, TEXT, file) == TEXT);
  fclose(file);
  uint16_t level = 0;
  for (int i = 0; i < SAMPLES; i++) {
    if (i >> 12 & 3) level += noise() % 33 - 16;
    memcpy(corpus + TEXT + 2 * i, &level, 2);
  }
  return corpus;
}
