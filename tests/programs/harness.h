// What the drivers of C and C++ packages share. A driver defines `operations`:
//
//   void operations(void) {
//     OPERATION("crc32") {
//       const uint8_t *data = text();     // not timed
//       uint32_t sum;
//       TIMED sum = crc32(0, data, MB);   // repeated; the best run counts
//       emit(&sum, sizeof sum);           // compared with the other side's
//     }
//   }
//
// An operation should take 1 to 5 milliseconds, and must not rely on another having run.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OPERATION(name) for (int wanted = begin_operation(name); wanted; wanted = 0, end_operation())
#define TIMED while (run_again())
#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
#define COUNT(array) (int)(sizeof array / sizeof *array)

void operations(void);
int begin_operation(const char *name);
void end_operation(void);
int run_again(void);
void emit(const void *bytes, size_t size);

// Inputs are the same in every run, and never freed.
enum { KB = 1 << 10, MB = 1 << 20, TEXT_SIZE = 3 * MB, SAMPLE_RATE = 48000 };
// Odd sizes leave every row with a remainder.
enum { WIDTH = 509, HEIGHT = 383 };

// 31 random bits. Each operation gets the same sequence.
uint32_t noise(void);
// TEXT_SIZE bytes of C source.
const uint8_t *text(void);
// Three quarters text, then a 16-bit signal with stretches of silence.
uint8_t *corpus(size_t size);
// Smooth shades with grain, a panel with sharp marks, and a soft edge in the fourth channel.
uint8_t *picture(int width, int height, int channels);
// Interleaved samples of notes with overtones, over a little noise.
int16_t *sound(int frames, int channels);
// Numbers from -1 to 1.
float *random_floats(size_t count);
