// Deflates with each strategy, inflates again, and takes checksums of many lengths.
#include <zlib.h>

#include "driver.h"

int main(int argc, char **argv) {
  static const int settings[][2] = {{1, Z_DEFAULT_STRATEGY}, {6, Z_DEFAULT_STRATEGY}, {9, Z_FILTERED},
                                    {6, Z_HUFFMAN_ONLY},     {6, Z_RLE},              {3, Z_FIXED}};
  uint8_t *corpus = read_corpus(argv[1]), *packed = malloc(PACKED), *unpacked = malloc(CORPUS);
  for (int i = 0; i < COUNT(settings); i++) {
    z_stream stream = {.next_in = corpus, .avail_in = CORPUS, .next_out = packed, .avail_out = PACKED};
    REQUIRE(deflateInit2(&stream, settings[i][0], Z_DEFLATED, 15, 8, settings[i][1]) == Z_OK);
    REQUIRE(deflate(&stream, Z_FINISH) == Z_STREAM_END && deflateEnd(&stream) == Z_OK);
    emit(packed, stream.total_out);
    uLongf size = CORPUS;
    memset(unpacked, 0, CORPUS);
    REQUIRE(uncompress(unpacked, &size, packed, stream.total_out) == Z_OK);
    REQUIRE(size == CORPUS && !memcmp(corpus, unpacked, CORPUS));
  }
  for (int size = 0; size < CORPUS / 2; size += 1 + size / 8)
    printf("%lx %lx\n", adler32(1, corpus + size, size), crc32(0, corpus + size, size));
}
