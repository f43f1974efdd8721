/* Compiled once for each instruction set, under the name VARIANT. All give the same values. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "checkpoint/xxh3.h"

_Static_assert(XXH_VERSION_NUMBER >= 800, "XXH3 has had its final values since xxHash 0.8");

uint64_t VARIANT(const void *data, size_t bytes, uint64_t seed) {
    return XXH3_64bits_withSeed(data, bytes, seed);
}
