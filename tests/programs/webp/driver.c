// Encodes a picture in lossy and lossless ways, and decodes it to several layouts and sizes.
#include <src/webp/decode.h>
#include <src/webp/encode.h>

#include "harness.h"

typedef struct {
  int width, height, lossless, quality, method, sharp, few_colours;
} Settings;

static uint8_t *paint(Settings settings) {
  uint8_t *pixels = picture(settings.width, settings.height, 4);
  if (settings.few_colours)
    for (int i = 0; i < 4 * settings.width * settings.height; i++) pixels[i] = i % 4 == 3 ? 255 : pixels[i] & 0xc0;
  return pixels;
}

static void encode(Settings settings, const uint8_t *pixels, WebPMemoryWriter *file) {
  WebPConfig config;
  WebPPicture source;
  REQUIRE(WebPConfigInit(&config) && WebPPictureInit(&source));
  config.lossless = settings.lossless, config.quality = settings.quality, config.method = settings.method;
  config.use_sharp_yuv = config.autofilter = settings.sharp;
  // Compressed alpha would make lossy encoding mostly lossless work.
  config.alpha_compression = 0;
  source.width = settings.width, source.height = settings.height, source.use_argb = 1;
  source.writer = WebPMemoryWrite, source.custom_ptr = file;
  file->size = 0;
  REQUIRE(WebPPictureImportRGBA(&source, pixels, 4 * settings.width) && WebPEncode(&config, &source));
  WebPPictureFree(&source);
}

static void time_encode(Settings settings) {
  uint8_t *pixels = paint(settings);
  WebPMemoryWriter file = {0};
  TIMED encode(settings, pixels, &file);
  emit(file.mem, file.size);
}

static void time_decode(int lossless, WEBP_CSP_MODE mode, int width) {
  static WebPMemoryWriter files[2];
  WebPMemoryWriter *file = &files[lossless];
  Settings settings = {WIDTH, HEIGHT, lossless, .quality = lossless ? 10 : 75, .method = 1};
  if (!file->size) encode(settings, paint(settings), file);
  WebPDecoderConfig config;
  REQUIRE(WebPInitDecoderConfig(&config));
  config.output.colorspace = mode;
  config.options =
      (WebPDecoderOptions){.use_scaling = width != WIDTH, .scaled_width = width, .scaled_height = width / 2};
  TIMED {
    WebPFreeDecBuffer(&config.output);
    REQUIRE(WebPDecode(file->mem, file->size, &config) == VP8_STATUS_OK);
  }
  if (WebPIsRGBMode(mode)) {
    emit(config.output.u.RGBA.rgba, config.output.u.RGBA.size);
  } else {
    WebPYUVABuffer *planes = &config.output.u.YUVA;
    emit(planes->y, planes->y_size), emit(planes->u, planes->u_size), emit(planes->v, planes->v_size);
  }
}

void operations(void) {
  OPERATION("encode-fast") time_encode((Settings){255, 191, .quality = 30, .method = 0});
  OPERATION("encode") time_encode((Settings){191, 127, .quality = 75, .method = 4});
  OPERATION("encode-sharp") time_encode((Settings){95, 63, .quality = 92, .method = 6, .sharp = 1});
  OPERATION("encode-lossless") time_encode((Settings){95, 63, .lossless = 1, .quality = 50, .method = 3});
  OPERATION("encode-palette") time_encode((Settings){191, 127, .lossless = 1, 75, 4, .few_colours = 1});
  OPERATION("decode-rgb") time_decode(0, MODE_RGB, WIDTH);
  OPERATION("decode-premultiplied") time_decode(0, MODE_Argb, WIDTH);
  OPERATION("decode-shrunk") time_decode(0, MODE_RGBA, 211);
  OPERATION("decode-enlarged") time_decode(0, MODE_YUV, 777);
  OPERATION("decode-lossless") time_decode(1, MODE_RGBA, WIDTH);
}
