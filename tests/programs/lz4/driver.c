// Writes and reads blocks, and frames with their checksums.
#include <lz4.h>
#include <lz4frame.h>

#include "harness.h"

static char packed[3 * MB], unpacked[2 * MB];

static size_t write_frame(const uint8_t *data, size_t size, int level) {
  LZ4F_preferences_t preferences = {.frameInfo = {.contentChecksumFlag = 1, .blockChecksumFlag = 1},
                                    .compressionLevel = level};
  size_t packed_size = LZ4F_compressFrame(packed, sizeof packed, data, size, &preferences);
  REQUIRE(!LZ4F_isError(packed_size));
  return packed_size;
}

static void time_frame(size_t size, int level) {
  uint8_t *data = corpus(size);
  size_t packed_size = 0;
  TIMED packed_size = write_frame(data, size, level);
  emit(packed, packed_size);
}

void operations(void) {
  OPERATION("compress-block") {
    char *data = (char *)corpus(MB);
    int packed_size = 0;
    TIMED packed_size = LZ4_compress_default(data, packed, MB, sizeof packed);
    emit(packed, packed_size);
  }
  OPERATION("compress-frame-1") time_frame(MB, 1);
  OPERATION("compress-frame-9") time_frame(128 * KB, 9);
  OPERATION("compress-frame-11") time_frame(32 * KB, 11);
  OPERATION("decompress-block") {
    int packed_size = LZ4_compress_default((char *)corpus(2 * MB), packed, 2 * MB, sizeof packed);
    TIMED REQUIRE(LZ4_decompress_safe(packed, unpacked, packed_size, 2 * MB) == 2 * MB);
    emit(unpacked, 2 * MB);
  }
  OPERATION("decompress-frame") {
    size_t size = 2 * MB, packed_size = write_frame(corpus(size), size, 1);
    LZ4F_dctx *reader;
    REQUIRE(!LZ4F_createDecompressionContext(&reader, LZ4F_VERSION));
    TIMED REQUIRE(!LZ4F_decompress(reader, unpacked, &size, packed, &packed_size, NULL));
    emit(unpacked, size);
  }
}
