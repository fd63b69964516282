// The `main` of every C driver, and their inputs. rust/src/lib.rs takes the same arguments and variables.
//
// With no arguments it lists the operations. Otherwise it repeats each named one for DRIVER_SECONDS, and prints the
// CPU seconds of its best run. If DRIVER_OUTPUTS names a folder, each leaves its output in a file there.
#include "harness.h"

#include <math.h>
#include <time.h>

static char **names;
static double seconds_wanted = 1;
static uint64_t noise_state;

// The operation that is running.
static struct {
  const char *name;
  FILE *output;
  int runs;
  double started, total, best;
} current;

int main(int argc, char **argv) {
  const char *seconds = getenv("DRIVER_SECONDS");
  if (seconds) seconds_wanted = atof(seconds);
  names = argc > 1 ? argv + 1 : NULL;
  operations();
  for (int i = 1; i < argc; i++)
    if (*argv[i]) return fprintf(stderr, "there is no operation %s\n", argv[i]), 1;
}

// Crosses the name off the arguments, if it is there.
static int take_name(const char *name) {
  for (char **wanted = names; *wanted; wanted++)
    if (!strcmp(*wanted, name)) return *wanted = "", 1;
  return 0;
}

int begin_operation(const char *name) {
  if (!names) return puts(name), 0;
  if (!take_name(name)) return 0;
  memset(&current, 0, sizeof current);
  current.name = name;
  noise_state = 1;
  const char *folder = getenv("DRIVER_OUTPUTS");
  if (folder) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    REQUIRE(current.output = fopen(path, "wb"));
  }
  return 1;
}

void end_operation(void) {
  if (current.output) REQUIRE(!fclose(current.output));
  printf("%s %.9f\n", current.name, current.best);
}

// Time in which another process had the core does not count.
static double cpu_seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

int run_again(void) {
  if (current.runs) {
    double seconds = cpu_seconds() - current.started;
    current.total += seconds;
    if (current.runs == 1 || seconds < current.best) current.best = seconds;
  }
  // The first run only warms the caches.
  if (current.runs >= 2 && current.total >= seconds_wanted) return 0;
  current.runs++;
  current.started = cpu_seconds();
  return 1;
}

void emit(const void *bytes, size_t size) {
  if (current.output) REQUIRE(fwrite(bytes, 1, size, current.output) == size);
}

uint32_t noise(void) {
  noise_state = noise_state * 6364136223846793005u + 1442695040888963407u;
  return noise_state >> 33;
}

const uint8_t *text(void) {
  static uint8_t bytes[TEXT_SIZE];
  if (!*bytes) {
    FILE *file = fopen(TEXT_FILE, "rb");
    REQUIRE(file && fread(bytes, 1, TEXT_SIZE, file) == TEXT_SIZE);
    fclose(file);
  }
  return bytes;
}

uint8_t *corpus(size_t size) {
  size_t text_size = size / 4 * 3;
  REQUIRE(size % 8 == 0 && text_size <= TEXT_SIZE);
  uint8_t *bytes = malloc(size);
  // The end of the text is code. Its start is mostly comments.
  memcpy(bytes, text() + TEXT_SIZE - text_size, text_size);
  uint16_t level = 0;
  for (size_t i = text_size; i < size; i += 2) {
    if (i >> 12 & 3) level += noise() % 33 - 16;
    memcpy(bytes + i, &level, 2);
  }
  return bytes;
}

// A table is quicker than `sin`, which would take longer than most operations.
enum { TURN = 4096 };
static const float *sines(void) {
  static float table[TURN];
  if (!table[1])
    for (int i = 0; i < TURN; i++) table[i] = sin(2 * M_PI * i / TURN);
  return table;
}

uint8_t *picture(int width, int height, int channels) {
  const float *sine = sines();
  uint8_t *pixels = malloc(width * height * channels), *next = pixels;
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) {
      int in_panel = 5 * x > 3 * width && 5 * y < 2 * height;
      int is_mark = (x / 3 * 73u + y / 3 * 151u) * (x / 3 + y / 3 * 7u) >> 4 & 1;
      for (int channel = 0; channel < channels; channel++) {
        float waves = 60 * sine[x * (34 - 9 * channel) % TURN] + 50 * sine[(x + 3 * y) * (9 + 2 * channel) % TURN];
        if (channel == 3) *next++ = x + y > 255 ? 255 : x + y;
        else if (in_panel) *next++ = is_mark ? 240 : 20 * channel;
        else *next++ = 120 + waves + noise() % 12;
      }
    }
  return pixels;
}

int16_t *sound(int frames, int channels) {
  enum { NOTE = SAMPLE_RATE / 8, OVERTONES = 6 };
  const float *sine = sines();
  int16_t *samples = malloc(frames * channels * sizeof *samples), *next = samples;
  for (int frame = 0; frame < frames; frame++) {
    int phase = frame % NOTE * (13 + frame / NOTE * 5 % 17);
    float loudness = 6000 - 0.7f * (frame % NOTE);
    for (int channel = 0; channel < channels; channel++) {
      float level = 0;
      for (int k = 1; k <= OVERTONES; k++) level += sine[(phase * k * (k + 1) / 2 + 90 * k * channel) % TURN] / k;
      *next++ = loudness * level + (int)(noise() % 65) - 32;
    }
  }
  return samples;
}

float *random_floats(size_t count) {
  float *numbers = malloc(count * sizeof *numbers);
  for (size_t i = 0; i < count; i++) numbers[i] = noise() / (float)(1 << 30) - 1;
  return numbers;
}
