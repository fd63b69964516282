// Writes and reads frames at fast and at thorough levels, with linked and independent blocks.
#include <lz4frame.h>

#include "driver.h"

int main(int argc, char **argv) {
  static const int levels[] = {-8, 0, 1, 2, 3, 6, 9, 10};
  uint8_t *corpus = read_corpus(argv[1]), *packed = malloc(PACKED), *unpacked = malloc(CORPUS);
  LZ4F_dctx *reader;
  REQUIRE(!LZ4F_createDecompressionContext(&reader, LZ4F_VERSION));
  for (int i = 0; i < COUNT(levels); i++) {
    LZ4F_preferences_t preferences = {
        .frameInfo = {.blockMode = i % 2, .contentChecksumFlag = 1, .blockChecksumFlag = 1},
        .compressionLevel = levels[i]};
    size_t packed_size = LZ4F_compressFrame(packed, PACKED, corpus, CORPUS, &preferences);
    REQUIRE(!LZ4F_isError(packed_size));
    emit(packed, packed_size);
    // Reading is so much quicker that it would not show otherwise.
    for (int again = 0; again < 8; again++) {
      size_t size = CORPUS, read = packed_size;
      memset(unpacked, 0, CORPUS);
      REQUIRE(!LZ4F_decompress(reader, unpacked, &size, packed, &read, NULL));
      REQUIRE(size == CORPUS && !memcmp(corpus, unpacked, CORPUS));
    }
  }
}
