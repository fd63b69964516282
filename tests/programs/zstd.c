// Compresses with each kind of match finder, then many small records, and decompresses all of it.
#include <zstd.h>

#include "driver.h"

static void round_trip(ZSTD_CCtx *writer, int level, const uint8_t *data, size_t size) {
  static uint8_t packed[PACKED], unpacked[CORPUS];
  REQUIRE(!ZSTD_isError(ZSTD_CCtx_setParameter(writer, ZSTD_c_compressionLevel, level)));
  size_t packed_size = ZSTD_compress2(writer, packed, PACKED, data, size);
  REQUIRE(!ZSTD_isError(packed_size));
  emit(packed, packed_size);
  memset(unpacked, 0, size);
  REQUIRE(ZSTD_decompress(unpacked, CORPUS, packed, packed_size) == size && !memcmp(data, unpacked, size));
}

int main(int argc, char **argv) {
  static const int levels[] = {-5, 1, 3, 5, 7, 9, 13, 16, 19};
  uint8_t *corpus = read_corpus(argv[1]);
  ZSTD_CCtx *writer = ZSTD_createCCtx();
  ZSTD_CCtx_setParameter(writer, ZSTD_c_checksumFlag, 1);
  for (int i = 0; i < COUNT(levels); i++) {
    int slow = levels[i] > 9;
    round_trip(writer, levels[i], corpus + (slow ? TEXT - CORPUS / 16 : 0), slow ? CORPUS / 8 : CORPUS);
  }
  for (int size = 0; size < 4000; size += 3) round_trip(writer, 1 + size % 7, corpus + 1000 * size, size);
  ZSTD_CCtx_setParameter(writer, ZSTD_c_enableLongDistanceMatching, 1);
  round_trip(writer, 3, corpus, CORPUS);
}
