// Encodes a picture in lossy and lossless ways, and decodes each to several layouts and sizes.
#include <math.h>
#include <src/webp/decode.h>
#include <src/webp/encode.h>

#include "driver.h"

// Odd sizes leave every row with a remainder.
enum { WIDTH = 509, HEIGHT = 383 };
static uint8_t pixels[HEIGHT][WIDTH][4];

// Smooth shades with grain, a flat panel with marks from the text, and a soft edge in the alpha channel.
static void paint(const uint8_t *text, int few_colours) {
  for (int y = 0; y < HEIGHT; y++)
    for (int x = 0; x < WIDTH; x++) {
      for (int channel = 0; channel < 3; channel++) {
        int shade = 120 + 60 * sin(x / (19.0 + 11 * channel)) + 50 * cos((x + 3 * y) / (71.0 - 9 * channel)) + noise() % 12;
        if (x > 300 && y < 150) shade = text[y / 3 * 80 + x / 3] & 4 ? 240 : 20 * channel;
        pixels[y][x][channel] = few_colours ? shade & 0xc0 : shade;
      }
      pixels[y][x][3] = few_colours || x + y > 255 ? 255 : x + y;
    }
}

static void decode(const WebPMemoryWriter *file, WEBP_CSP_MODE mode, int width) {
  WebPDecoderConfig config;
  REQUIRE(WebPInitDecoderConfig(&config));
  config.output.colorspace = mode;
  config.options = (WebPDecoderOptions){.use_scaling = width != WIDTH, .scaled_width = width, .scaled_height = width / 2};
  REQUIRE(WebPDecode(file->mem, file->size, &config) == VP8_STATUS_OK);
  if (WebPIsRGBMode(mode)) {
    emit(config.output.u.RGBA.rgba, config.output.u.RGBA.size);
  } else {
    WebPYUVABuffer *planes = &config.output.u.YUVA;
    emit(planes->y, planes->y_size), emit(planes->u, planes->u_size), emit(planes->v, planes->v_size);
  }
  WebPFreeDecBuffer(&config.output);
}

int main(int argc, char **argv) {
  static const struct { int lossless, quality, method, sharp, near_lossless, few_colours; } settings[] = {
      {0, 30, 0, 0, 100, 0}, {0, 75, 4, 0, 100, 0}, {0, 92, 6, 1, 100, 0},
      {1, 20, 1, 0, 100, 0}, {1, 75, 4, 0, 100, 0}, {1, 50, 3, 0, 60, 0},  {1, 75, 4, 0, 100, 1}};
  static const WEBP_CSP_MODE modes[] = {MODE_RGB, MODE_BGRA, MODE_Argb, MODE_RGB_565, MODE_rgbA_4444, MODE_YUV};
  uint8_t *text = read_corpus(argv[1]);
  for (int i = 0; i < COUNT(settings); i++) {
    WebPConfig config;
    WebPPicture picture;
    WebPMemoryWriter file;
    REQUIRE(WebPConfigInit(&config) && WebPPictureInit(&picture));
    WebPMemoryWriterInit(&file);
    config.lossless = settings[i].lossless, config.quality = settings[i].quality, config.method = settings[i].method;
    config.use_sharp_yuv = config.autofilter = settings[i].sharp, config.near_lossless = settings[i].near_lossless;
    picture.width = WIDTH, picture.height = HEIGHT, picture.use_argb = 1;
    picture.writer = WebPMemoryWrite, picture.custom_ptr = &file;
    paint(text, settings[i].few_colours);
    REQUIRE(WebPPictureImportRGBA(&picture, &pixels[0][0][0], 4 * WIDTH) && WebPEncode(&config, &picture));
    emit(file.mem, file.size);
    for (int mode = 0; mode < COUNT(modes); mode++) decode(&file, modes[mode], WIDTH);
    decode(&file, MODE_RGBA, 211);
    decode(&file, MODE_YUV, 777);
    WebPPictureFree(&picture);
    WebPMemoryWriterClear(&file);
  }
}
