/* Fetches the next systems a few lines at a time, so that memory works while the current ones are solved. */
#ifndef MGS_KERNELS_CPU_PREFETCH_H
#define MGS_KERNELS_CPU_PREFETCH_H

#include "kernels/cpu/vector.h"
#include "kernels/cpu/workspace.h"

enum {
    LINE_BYTES = 64,
    PREFETCH_DISTANCE = 4096, /* the least lead, in bytes of A */
    SECOND_LEVEL = 2          /* as __builtin_prefetch names that cache; the first is full of work */
};

/* How far to prefetch, in whole vectors of systems, if one vector's A has `a_bytes`. */
INLINE int64_t systems_ahead(int64_t a_bytes) {
    return (PREFETCH_DISTANCE / a_bytes + 1) * LANES;
}

INLINE void prefetch_bytes(const void *from, int64_t bytes) {
    UNROLL_4
    for (int64_t at = 0; at < bytes; at += LINE_BYTES)
        __builtin_prefetch((const char *)from + at, 0, SECOND_LEVEL);
}

/* Into the first-level cache, for what is about to be read. */
INLINE void prefetch_nearest(const void *from, int64_t bytes) {
    for (int64_t at = 0; at < bytes; at += LINE_BYTES)
        __builtin_prefetch((const char *)from + at);
}

enum {
    STREAMS = 4,
    STREAM_PAGE_BYTES = 4096,
    STREAM_STEP_BYTES = STREAMS * LINE_BYTES,
    STREAM_REACH_BYTES = (STREAMS + 2) * STREAM_PAGE_BYTES /* no line is further ahead than this */
};

/* For a loop that waits only for memory, which serves several pages at once faster than one after another.
 * Call it for every STREAM_STEP_BYTES that are read. It takes a line from a different quarter of each of four
 * later pages, so that a page is whole before it is reached. */
INLINE void prefetch_streams(const void *reading) {
    const uintptr_t in_page = (uintptr_t)reading % STREAM_PAGE_BYTES;
    const uintptr_t farthest =
        (uintptr_t)reading - in_page + STREAM_REACH_BYTES - STREAM_PAGE_BYTES + in_page / STREAMS;
    UNROLL
    for (uintptr_t i = 0; i < STREAMS; i++)
        __builtin_prefetch((const void *)(farthest - i * (STREAM_PAGE_BYTES - STREAM_PAGE_BYTES / STREAMS)));
}

/* Inner loops call prefetch_step, which has no branch. The pace is learnt from the round before. */
typedef struct prefetcher {
    uintptr_t next; /* not a pointer, since it may run past the array */
    int64_t pace;   /* bytes for each step */
    uintptr_t start;
    int64_t steps;          /* of the last round */
    const uintptr_t *lines; /* if not null, `next` and `start` count bytes through these cache lines */
    int64_t line_count;
} prefetcher;

/* Starts a round that should cover `bytes` from `from` on. */
INLINE void prefetch_round(prefetcher *ahead, const void *from, int64_t bytes) {
    if (ahead->pace > 0)
        ahead->steps = (int64_t)(ahead->next - ahead->start) / ahead->pace;
    ahead->pace = smaller((bytes + ahead->steps) / (ahead->steps + 1), LINE_BYTES);
    ahead->next = ahead->start = (uintptr_t)from;
}

INLINE void prefetch_step(prefetcher *ahead) {
    __builtin_prefetch((const void *)ahead->next, 0, SECOND_LEVEL);
    ahead->next += ahead->pace;
}

/* For the loops that may meet a list of lines. */
INLINE void prefetch_steps(prefetcher *ahead, int steps) {
    if (__builtin_expect(!ahead->lines, 1)) {
        UNROLL
        for (int i = 0; i < steps; i++)
            prefetch_step(ahead);
        return;
    }
    const uintptr_t *line =
        ahead->lines + smaller((int64_t)(ahead->next / LINE_BYTES), ahead->line_count - steps);
    UNROLL
    for (int i = 0; i < steps; i++)
        __builtin_prefetch((const void *)line[i]);
    ahead->next += steps * ahead->pace;
}

#endif
