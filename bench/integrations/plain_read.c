/* The least that any solve with dense factors must do. */
#include "bench/integrations/sundials.h"

uint64_t mgs_plain_read(const void *memory, int64_t bytes, bool backward) {
    /* Two streams are the fastest way on the CPUs tried, and going back over the slices finds some cached. */
    enum { SLICE_BYTES = 256 << 10 };
    typedef uint64_t part __attribute__((vector_size(32), aligned(8), may_alias));
    const int64_t slices = (bytes + SLICE_BYTES - 1) / SLICE_BYTES;
    part first = {0}, second = {0};
    for (int64_t turn = 0; turn < slices; turn++) {
        const int64_t start = (backward ? slices - 1 - turn : turn) * SLICE_BYTES;
        const int64_t half =
            (bytes - start < SLICE_BYTES ? bytes - start : SLICE_BYTES) / 2 / (int64_t)sizeof(part);
        const part *parts = (const part *)((const char *)memory + start);
#pragma GCC unroll 4
        for (int64_t i = 0; i < half; i++)
            first |= parts[i], second |= parts[half + i];
    }
    first |= second;
    return first[0] | first[1] | first[2] | first[3];
}
