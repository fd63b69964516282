// Encodes and decodes a second of stereo, with fixed and with fitted predictors, in 16 and 24 bits.
#include <FLAC/stream_decoder.h>
#include <FLAC/stream_encoder.h>

#include "harness.h"

enum { FRAMES = SAMPLE_RATE };

static uint8_t file[MB];
static size_t file_size, file_read;
static int32_t samples[FRAMES][2], decoded[2][FRAMES];

static void record(int bits) {
  int16_t *source = sound(FRAMES, 2);
  int scale = 1 << (bits - 16);
  for (int i = 0; i < 2 * FRAMES; i++) samples[i / 2][i % 2] = source[i] * scale + (int)(noise() % scale);
}

static FLAC__StreamEncoderWriteStatus write_bytes(const FLAC__StreamEncoder *encoder, const FLAC__byte *bytes,
                                                  size_t size, uint32_t count, uint32_t frame, void *unused) {
  REQUIRE(file_size + size <= sizeof file);
  memcpy(file + file_size, bytes, size);
  file_size += size;
  return FLAC__STREAM_ENCODER_WRITE_STATUS_OK;
}

static void encode(int level, int bits) {
  FLAC__StreamEncoder *encoder = FLAC__stream_encoder_new();
  FLAC__stream_encoder_set_sample_rate(encoder, SAMPLE_RATE);
  FLAC__stream_encoder_set_bits_per_sample(encoder, bits);
  FLAC__stream_encoder_set_compression_level(encoder, level);
  file_size = 0;
  REQUIRE(!FLAC__stream_encoder_init_stream(encoder, write_bytes, NULL, NULL, NULL, NULL));
  REQUIRE(FLAC__stream_encoder_process_interleaved(encoder, *samples, FRAMES) && FLAC__stream_encoder_finish(encoder));
  FLAC__stream_encoder_delete(encoder);
}

static FLAC__StreamDecoderReadStatus read_bytes(const FLAC__StreamDecoder *decoder, FLAC__byte *bytes, size_t *size,
                                                void *unused) {
  if (*size > file_size - file_read) *size = file_size - file_read;
  memcpy(bytes, file + file_read, *size);
  file_read += *size;
  return *size ? FLAC__STREAM_DECODER_READ_STATUS_CONTINUE : FLAC__STREAM_DECODER_READ_STATUS_END_OF_STREAM;
}

static FLAC__StreamDecoderWriteStatus keep_samples(const FLAC__StreamDecoder *decoder, const FLAC__Frame *frame,
                                                   const FLAC__int32 *const channels[], void *unused) {
  for (int i = 0; i < 2; i++)
    memcpy(decoded[i] + frame->header.number.sample_number, channels[i], frame->header.blocksize * sizeof(int32_t));
  return FLAC__STREAM_DECODER_WRITE_STATUS_CONTINUE;
}

static void fail(const FLAC__StreamDecoder *decoder, FLAC__StreamDecoderErrorStatus status, void *unused) {
  fprintf(stderr, "%s\n", FLAC__StreamDecoderErrorStatusString[status]);
  exit(1);
}

static void decode(void) {
  FLAC__StreamDecoder *decoder = FLAC__stream_decoder_new();
  file_read = 0;
  REQUIRE(!FLAC__stream_decoder_init_stream(decoder, read_bytes, NULL, NULL, NULL, NULL, keep_samples, NULL, fail,
                                            NULL));
  REQUIRE(FLAC__stream_decoder_process_until_end_of_stream(decoder));
  FLAC__stream_decoder_delete(decoder);
}

static void time_encode(int level, int bits) {
  record(bits);
  TIMED encode(level, bits);
  emit(file, file_size);
}

static void time_decode(int level, int bits) {
  record(bits);
  encode(level, bits);
  TIMED decode(), decode();
  for (int i = 0; i < 2 * FRAMES; i++) REQUIRE(decoded[i % 2][i / 2] == samples[i / 2][i % 2]);
  emit(decoded, sizeof decoded);
}

void operations(void) {
  OPERATION("encode-0") time_encode(0, 16);
  OPERATION("encode-5") time_encode(5, 16);
  OPERATION("encode-8") time_encode(8, 16);
  OPERATION("encode-24-bit") time_encode(5, 24);
  OPERATION("decode-0") time_decode(0, 16);
  OPERATION("decode-5") time_decode(5, 16);
  OPERATION("decode-8") time_decode(8, 16);
  OPERATION("decode-24-bit") time_decode(5, 24);
}
