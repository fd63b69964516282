// Compresses and decompresses with each DCT, and with several kinds of sampling and output.
#include "harness.h"
// It needs stdio.h first.
#include <jpeglib.h>

typedef struct {
  J_DCT_METHOD dct;
  int full_chroma, progressive;
} Writing;

typedef struct {
  J_DCT_METHOD dct;
  J_COLOR_SPACE colours;
  int eighths, plain_upsampling;
} Reading;

static uint8_t file[MB], decoded[4 * WIDTH * HEIGHT];

static size_t compress(uint8_t *pixels, Writing how) {
  struct jpeg_error_mgr errors;
  struct jpeg_compress_struct writer = {.err = jpeg_std_error(&errors)};
  uint8_t *start = file;
  unsigned long size = sizeof file;
  jpeg_create_compress(&writer);
  jpeg_mem_dest(&writer, &start, &size);
  writer.image_width = WIDTH, writer.image_height = HEIGHT;
  writer.input_components = 3, writer.in_color_space = JCS_RGB;
  jpeg_set_defaults(&writer);
  jpeg_set_quality(&writer, 85, TRUE);
  writer.dct_method = how.dct;
  if (how.full_chroma) writer.comp_info[0].h_samp_factor = writer.comp_info[0].v_samp_factor = 1;
  if (how.progressive) jpeg_simple_progression(&writer);
  jpeg_start_compress(&writer, TRUE);
  for (int y = 0; y < HEIGHT; y++) jpeg_write_scanlines(&writer, &(JSAMPROW){pixels + 3 * WIDTH * y}, 1);
  jpeg_finish_compress(&writer);
  jpeg_destroy_compress(&writer);
  REQUIRE(start == file);
  return size;
}

static size_t decompress(size_t file_size, Reading how) {
  struct jpeg_error_mgr errors;
  struct jpeg_decompress_struct reader = {.err = jpeg_std_error(&errors)};
  jpeg_create_decompress(&reader);
  jpeg_mem_src(&reader, file, file_size);
  jpeg_read_header(&reader, TRUE);
  reader.dct_method = how.dct, reader.out_color_space = how.colours;
  reader.scale_num = how.eighths, reader.scale_denom = 8;
  reader.do_fancy_upsampling = !how.plain_upsampling;
  jpeg_start_decompress(&reader);
  size_t row = reader.output_width * reader.output_components, size = row * reader.output_height;
  while (reader.output_scanline < reader.output_height)
    jpeg_read_scanlines(&reader, &(JSAMPROW){decoded + row * reader.output_scanline}, 1);
  jpeg_finish_decompress(&reader);
  jpeg_destroy_decompress(&reader);
  return size;
}

static void time_compress(Writing how) {
  uint8_t *pixels = picture(WIDTH, HEIGHT, 3);
  size_t size = 0;
  TIMED size = compress(pixels, how);
  emit(file, size);
}

static void time_decompress(Writing written, Reading how) {
  size_t file_size = compress(picture(WIDTH, HEIGHT, 3), written), size = 0;
  TIMED size = decompress(file_size, how);
  emit(decoded, size);
}

void operations(void) {
  const Writing usual = {JDCT_ISLOW}, full_chroma = {JDCT_FLOAT, .full_chroma = 1};
  const Writing progressive = {JDCT_ISLOW, .progressive = 1};
  OPERATION("compress") time_compress(usual);
  OPERATION("compress-fast") time_compress((Writing){JDCT_IFAST});
  OPERATION("compress-float") time_compress(full_chroma);
  OPERATION("compress-progressive") time_compress(progressive);
  OPERATION("decompress") time_decompress(usual, (Reading){JDCT_ISLOW, JCS_RGB, 8});
  OPERATION("decompress-fast") time_decompress(usual, (Reading){JDCT_IFAST, JCS_EXT_BGRA, 8, .plain_upsampling = 1});
  OPERATION("decompress-float") time_decompress(full_chroma, (Reading){JDCT_FLOAT, JCS_RGB, 8});
  OPERATION("decompress-scaled") time_decompress(usual, (Reading){JDCT_ISLOW, JCS_RGB, 6});
  OPERATION("decompress-progressive") time_decompress(progressive, (Reading){JDCT_ISLOW, JCS_RGB, 8});
}
