// Encodes and decodes music, which is CELT's work, and speech, which is SILK's. Conceals lost packets.
#include <opus.h>

#include "harness.h"

// 20 milliseconds.
enum { FRAME = SAMPLE_RATE / 50, MOST_PACKETS = 40 };

typedef struct {
  int channels, application, signal, bandwidth, bitrate;
} Settings;

static const Settings music = {2, OPUS_APPLICATION_AUDIO, OPUS_SIGNAL_MUSIC, OPUS_BANDWIDTH_FULLBAND, 128000};
static const Settings speech = {1, OPUS_APPLICATION_VOIP, OPUS_SIGNAL_VOICE, OPUS_BANDWIDTH_WIDEBAND, 20000};

static uint8_t packets[MOST_PACKETS][1500];
static int sizes[MOST_PACKETS];

static void encode(Settings settings, int complexity, const int16_t *samples, int count) {
  OpusEncoder *encoder = opus_encoder_create(SAMPLE_RATE, settings.channels, settings.application, NULL);
  REQUIRE(encoder);
  opus_encoder_ctl(encoder, OPUS_SET_SIGNAL(settings.signal));
  opus_encoder_ctl(encoder, OPUS_SET_BANDWIDTH(settings.bandwidth));
  opus_encoder_ctl(encoder, OPUS_SET_BITRATE(settings.bitrate));
  opus_encoder_ctl(encoder, OPUS_SET_COMPLEXITY(complexity));
  for (int i = 0; i < count; i++) {
    sizes[i] = opus_encode(encoder, samples + i * FRAME * settings.channels, FRAME, packets[i], sizeof *packets);
    REQUIRE(sizes[i] > 0);
  }
  opus_encoder_destroy(encoder);
}

static void time_encode(Settings settings, int complexity, int count) {
  int16_t *samples = sound(count * FRAME, settings.channels);
  TIMED encode(settings, complexity, samples, count);
  for (int i = 0; i < count; i++) emit(packets[i], sizes[i]);
}

static void time_decode(Settings settings, int count, int is_lossy) {
  static int16_t decoded[MOST_PACKETS * FRAME * 2];
  int step = FRAME * settings.channels;
  encode(settings, 3, sound(count * FRAME, settings.channels), count);
  TIMED {
    OpusDecoder *decoder = opus_decoder_create(SAMPLE_RATE, settings.channels, NULL);
    for (int i = 0; i < count; i++) {
      const uint8_t *packet = is_lossy && i % 4 == 3 ? NULL : packets[i];
      REQUIRE(opus_decode(decoder, packet, sizes[i], decoded + i * step, FRAME, 0) == FRAME);
    }
    opus_decoder_destroy(decoder);
  }
  emit(decoded, count * step * sizeof *decoded);
}

void operations(void) {
  OPERATION("encode-music") time_encode(music, 10, 15);
  OPERATION("encode-speech") time_encode(speech, 10, 10);
  OPERATION("encode-speech-fast") time_encode(speech, 1, 30);
  OPERATION("decode-music") time_decode(music, 30, 0);
  OPERATION("decode-speech") time_decode(speech, MOST_PACKETS, 0);
  OPERATION("conceal-losses") time_decode(music, 20, 1);
}
