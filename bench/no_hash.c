/* Takes the place of the hash in mgsolve-unhashed, which scripts/hash-cost times beside the program. */
#include "checkpoint/xxh3.h"

uint64_t mgs_xxh3_portable(const void *data, size_t bytes, uint64_t seed) {
    (void)data;
    return bytes + seed;
}

mgs_hash_function mgs_xxh3_avx2 __attribute__((alias("mgs_xxh3_portable")));
mgs_hash_function mgs_xxh3_avx512 __attribute__((alias("mgs_xxh3_portable")));
