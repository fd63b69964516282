// Writes, reads and resizes pictures, compresses textures, and makes noise.
#include <stb_dxt.h>
#include <stb_image.h>
#include <stb_image_resize.h>
#include <stb_image_write.h>
#include <stb_perlin.h>

#include "harness.h"

enum { SMALL_WIDTH = 255, SMALL_HEIGHT = 191 };

static uint8_t file[MB];
static size_t file_size;

static void append(void *unused, void *bytes, int size) {
  REQUIRE(file_size + size <= sizeof file);
  memcpy(file + file_size, bytes, size);
  file_size += size;
}

static void write_png(const uint8_t *pixels, int width, int height) {
  file_size = 0;
  REQUIRE(stbi_write_png_to_func(append, NULL, width, height, 3, pixels, 0));
}

static void write_jpeg(const uint8_t *pixels) {
  file_size = 0;
  REQUIRE(stbi_write_jpg_to_func(append, NULL, WIDTH, HEIGHT, 3, pixels, 85));
}

static void time_read(int channels) {
  uint8_t *pixels = NULL;
  int width = 0, height = 0, in_file;
  TIMED {
    stbi_image_free(pixels);
    REQUIRE(pixels = stbi_load_from_memory(file, file_size, &width, &height, &in_file, channels));
  }
  emit(pixels, width * height * channels);
}

void operations(void) {
  OPERATION("png-write") {
    uint8_t *pixels = picture(191, 127, 3);
    TIMED write_png(pixels, 191, 127);
    emit(file, file_size);
  }
  OPERATION("png-read") write_png(picture(SMALL_WIDTH, SMALL_HEIGHT, 3), SMALL_WIDTH, SMALL_HEIGHT), time_read(4);
  OPERATION("jpeg-write") {
    uint8_t *pixels = picture(WIDTH, HEIGHT, 3);
    TIMED write_jpeg(pixels);
    emit(file, file_size);
  }
  OPERATION("jpeg-read") write_jpeg(picture(WIDTH, HEIGHT, 3)), time_read(3);
  OPERATION("shrink") {
    static uint8_t resized[150][211][3];
    uint8_t *pixels = picture(WIDTH, HEIGHT, 3);
    TIMED REQUIRE(stbir_resize_uint8(pixels, WIDTH, HEIGHT, 0, **resized, 211, 150, 0, 3));
    emit(resized, sizeof resized);
  }
  OPERATION("enlarge-srgb") {
    static uint8_t resized[300][401][4];
    uint8_t *pixels = picture(SMALL_WIDTH, SMALL_HEIGHT, 4);
    TIMED REQUIRE(stbir_resize_uint8_srgb(pixels, SMALL_WIDTH, SMALL_HEIGHT, 0, **resized, 401, 300, 0, 4, 3, 0));
    emit(resized, sizeof resized);
  }
  OPERATION("resize-floats") {
    static float resized[500][333];
    float *values = random_floats(WIDTH * HEIGHT);
    TIMED REQUIRE(stbir_resize_float(values, WIDTH, HEIGHT, 0, *resized, 333, 500, 0, 1));
    emit(resized, sizeof resized);
  }
  OPERATION("dxt") {
    // In a picture that is four pixels wide, each block is in one piece.
    static uint8_t blocks[6000][16];
    uint8_t *pixels = picture(4, 4 * COUNT(blocks), 4);
    TIMED for (int i = 0; i < COUNT(blocks); i++)
      stb_compress_dxt_block(blocks[i], pixels + 64 * i, 1, STB_DXT_HIGHQUAL);
    emit(blocks, sizeof blocks);
  }
  OPERATION("perlin") {
    static float heights[128 * 128];
    TIMED for (int i = 0; i < COUNT(heights); i++)
      heights[i] = stb_perlin_fbm_noise3(i % 128 * 0.05f, i / 128 * 0.05f, 0.3f, 2, 0.5f, 5);
    emit(heights, sizeof heights);
  }
}
