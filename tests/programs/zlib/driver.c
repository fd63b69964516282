// Deflates with each strategy, inflates, and takes checksums.
#include <zlib.h>

#include "harness.h"

static uint8_t packed[MB], unpacked[MB];

static size_t pack(uint8_t *data, size_t size, int level, int strategy) {
  z_stream stream = {.next_in = data, .avail_in = size, .next_out = packed, .avail_out = sizeof packed};
  REQUIRE(deflateInit2(&stream, level, Z_DEFLATED, 15, 8, strategy) == Z_OK);
  REQUIRE(deflate(&stream, Z_FINISH) == Z_STREAM_END && deflateEnd(&stream) == Z_OK);
  return stream.total_out;
}

static void time_deflate(size_t size, int level, int strategy) {
  uint8_t *data = corpus(size);
  size_t packed_size = 0;
  TIMED packed_size = pack(data, size, level, strategy);
  emit(packed, packed_size);
}

// Pieces of many lengths and alignments.
static void time_checksum(uLong (*checksum)(uLong, const Bytef *, uInt)) {
  const uint8_t *data = text();
  uLong sum = 1;
  TIMED for (int size = 0; size < MB / 2; size += 1 + size / 8) sum = checksum(sum, data + size, size);
  emit(&sum, sizeof sum);
}

void operations(void) {
  OPERATION("deflate-1") time_deflate(256 * KB, 1, Z_DEFAULT_STRATEGY);
  OPERATION("deflate-6") time_deflate(128 * KB, 6, Z_DEFAULT_STRATEGY);
  OPERATION("deflate-huffman") time_deflate(256 * KB, 6, Z_HUFFMAN_ONLY);
  OPERATION("deflate-rle") time_deflate(256 * KB, 6, Z_RLE);
  OPERATION("inflate") {
    uLongf size = 512 * KB;
    uint8_t *data = corpus(size);
    size_t packed_size = pack(data, size, 1, Z_DEFAULT_STRATEGY);
    TIMED REQUIRE(uncompress(unpacked, &size, packed, packed_size) == Z_OK);
    REQUIRE(!memcmp(data, unpacked, size));
    emit(unpacked, size);
  }
  OPERATION("adler32") time_checksum(adler32);
  OPERATION("crc32") time_checksum(crc32);
}
