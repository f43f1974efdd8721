/* Reaches a vector of systems, which may lie apart if the problem is listed. */
#ifndef MGS_KERNELS_CPU_LU_LISTED_H
#define MGS_KERNELS_CPU_LU_LISTED_H

#include "kernels/cpu/arithmetic.h"
#include "kernels/cpu/prefetch.h"

NOINLINE void find_listed_runs(const mgs_batch *batch, mgs_role role, int64_t first, real *runs[LANES]) {
    const int64_t entry_bytes = role == MGS_PIVOTS ? sizeof(int32_t) : sizeof(real) * PARTS;
    for (int lane = 0; lane < LANES; lane++)
        runs[lane] =
            (real *)((char *)batch->arrays[role] + mgs_start_of(batch, role, first + lane, 0) * entry_bytes);
}

/* Where the systems from `first` on have their `bytes` of an array. */
INLINE void find_runs(const mgs_batch *batch, mgs_role role, int64_t first, int64_t bytes,
                      real *runs[LANES]) {
    if (mgs_problem_is_listed(&batch->problem)) {
        find_listed_runs(batch, role, first, runs);
        return;
    }
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        runs[lane] = (real *)((char *)batch->arrays[role] + (first + lane) * bytes);
}

INLINE void store_statuses(const mgs_batch *batch, int64_t first, words status) {
    if (!mgs_problem_is_listed(&batch->problem)) {
        store_status(batch->status + first, status);
        return;
    }
    for (int lane = 0; lane < LANES; lane++)
        *mgs_status_of(batch, first + lane) = (int32_t)status[lane];
}

/* Fetches listed matrices a slice at a time, since no single stream reaches them. Zeroed, it fetches nothing.
 */
typedef struct listed_prefetcher {
    real *runs[LANES];
    int64_t done, bytes, slice; /* of each run */
} listed_prefetcher;

/* Aims at the systems from `first` on, and fetches their small arrays at once. */
NOINLINE void prefetch_listed(listed_prefetcher *ahead, const mgs_batch *batch, int64_t first, int slices) {
    const int64_t n = batch->problem.n, entry_bytes = sizeof(real) * PARTS;
    const int64_t slack = LINE_BYTES - sizeof(real); /* a run may begin anywhere in a line */
    const int64_t b_bytes = n * batch->problem.nrhs * entry_bytes;
    find_listed_runs(batch, MGS_A, first, ahead->runs);
    ahead->done = 0;
    ahead->bytes = n * n * entry_bytes + slack;
    ahead->slice = round_up(ahead->bytes / slices + 1, LINE_BYTES); /* so that its loop can be foreseen */
    for (const mgs_listed_system *at = batch->list + first; at < batch->list + first + LANES; at++) {
        const int64_t start = at->rows * batch->problem.nrhs * entry_bytes;
        if (b_bytes > 0) {
            prefetch_bytes((const char *)batch->b + start, b_bytes + slack);
            prefetch_bytes((const char *)batch->x + start, b_bytes + slack);
        }
        if (batch->pivots)
            prefetch_bytes(batch->pivots + at->rows, n * (int64_t)sizeof(int32_t) + slack);
        prefetch_bytes(batch->status + at->index, 1);
    }
}

INLINE void prefetch_slice(listed_prefetcher *ahead) {
    const int64_t end = smaller(ahead->done + ahead->slice, ahead->bytes);
    for (; ahead->done < end; ahead->done += LINE_BYTES) {
        UNROLL_4
        for (int lane = 0; lane < LANES; lane++)
            __builtin_prefetch((const char *)ahead->runs[lane] + ahead->done, 0, SECOND_LEVEL);
    }
}

#endif
