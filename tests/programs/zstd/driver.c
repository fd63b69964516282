// Compresses with each kind of match finder, and many small records; decompresses.
#include <zstd.h>

#include "harness.h"

static uint8_t packed[3 * MB], unpacked[2 * MB];

static ZSTD_CCtx *writer_at(int level) {
  ZSTD_CCtx *writer = ZSTD_createCCtx();
  ZSTD_CCtx_setParameter(writer, ZSTD_c_checksumFlag, 1);
  ZSTD_CCtx_setParameter(writer, ZSTD_c_compressionLevel, level);
  return writer;
}

// Writes a frame for each record.
static size_t pack(ZSTD_CCtx *writer, const uint8_t *data, size_t size, size_t record) {
  size_t packed_size = 0;
  for (size_t at = 0; at < size; at += record) {
    size_t written = ZSTD_compress2(writer, packed + packed_size, sizeof packed - packed_size, data + at, record);
    REQUIRE(!ZSTD_isError(written));
    packed_size += written;
  }
  return packed_size;
}

static void time_compress(ZSTD_CCtx *writer, size_t size, size_t record) {
  uint8_t *data = corpus(size);
  size_t packed_size = 0;
  TIMED packed_size = pack(writer, data, size, record);
  emit(packed, packed_size);
}

static void time_decompress(size_t size, size_t record) {
  uint8_t *data = corpus(size);
  size_t packed_size = pack(writer_at(3), data, size, record);
  ZSTD_DCtx *reader = ZSTD_createDCtx();
  TIMED REQUIRE(ZSTD_decompressDCtx(reader, unpacked, size, packed, packed_size) == size);
  REQUIRE(!memcmp(data, unpacked, size));
  emit(unpacked, size);
}

void operations(void) {
  OPERATION("compress-1") time_compress(writer_at(1), MB, MB);
  OPERATION("compress-3") time_compress(writer_at(3), 512 * KB, 512 * KB);
  OPERATION("compress-7") time_compress(writer_at(7), 256 * KB, 256 * KB);
  OPERATION("compress-19") time_compress(writer_at(19), 16 * KB, 16 * KB);
  OPERATION("compress-long") {
    ZSTD_CCtx *writer = writer_at(3);
    ZSTD_CCtx_setParameter(writer, ZSTD_c_enableLongDistanceMatching, 1);
    time_compress(writer, 512 * KB, 512 * KB);
  }
  OPERATION("compress-records") time_compress(writer_at(3), 256 * KB, KB);
  OPERATION("decompress") time_decompress(2 * MB, 2 * MB);
  OPERATION("decompress-records") time_decompress(512 * KB, KB);
}
