// Each hash, on long inputs and on short keys.
#include <xxhash.h>

#include "harness.h"

static uint64_t xxh32(const void *data, size_t size) { return XXH32(data, size, 7); }
static uint64_t xxh64(const void *data, size_t size) { return XXH64(data, size, 7); }
static uint64_t xxh3(const void *data, size_t size) { return XXH3_64bits(data, size); }

static uint64_t xxh128(const void *data, size_t size) {
  XXH128_hash_t hash = XXH3_128bits_withSeed(data, size, 7);
  return hash.low64 ^ hash.high64;
}

static uint64_t xxh32_stream(const void *data, size_t size) {
  XXH32_state_t *state = XXH32_createState();
  XXH32_reset(state, 7);
  for (size_t at = 0; at < size; at += 1000)
    XXH32_update(state, (char *)data + at, size - at < 1000 ? size - at : 1000);
  uint64_t hash = XXH32_digest(state);
  XXH32_freeState(state);
  return hash;
}

// Hashes `count` inputs, whose sizes go from `least` to 255 more.
static void time_hash(uint64_t (*hash)(const void *, size_t), int count, size_t least) {
  const uint8_t *data = text();
  uint64_t *hashes = malloc(count * sizeof *hashes);
  TIMED for (int i = 0; i < count; i++) hashes[i] = hash(data + i, least + i % 256);
  emit(hashes, count * sizeof *hashes);
}

void operations(void) {
  OPERATION("xxh32") time_hash(xxh32, 128, 64 * KB);
  OPERATION("xxh32-stream") time_hash(xxh32_stream, 128, 64 * KB);
  OPERATION("xxh64") time_hash(xxh64, 256, 64 * KB);
  OPERATION("xxh3") time_hash(xxh3, 256, 64 * KB);
  OPERATION("xxh3-128") time_hash(xxh128, 256, 64 * KB);
  OPERATION("xxh3-keys") time_hash(xxh3, 100000, 0);
}
