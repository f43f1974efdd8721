/* Reaches a vector of systems, which may lie apart if the problem is listed. */
#ifndef MGS_KERNELS_CPU_LU_LISTED_H
#define MGS_KERNELS_CPU_LU_LISTED_H

#include "kernels/cpu/arithmetic.h"
#include "kernels/cpu/prefetch.h"

NOINLINE void find_listed_runs(const mgs_batch *batch, mgs_role role, int64_t first, real *runs[LANES]) {
    const int64_t entry_bytes = role == MGS_PIVOTS ? sizeof(int32_t) : sizeof(real) * PARTS;
    /* A system's start is linear in the rows and the entries before it. */
    const mgs_listed_system units[] = {{.rows = 1}, {.entries = 1}}, *listed = batch->list + first;
    const mgs_batch unit = {batch->problem, .list = units};
    const int64_t per_row = mgs_start_of(&unit, role, 0, 0) * entry_bytes,
                  per_entry = mgs_start_of(&unit, role, 1, 0) * entry_bytes;
    char *const array = batch->arrays[role];
    UNROLL_4
    for (int lane = 0; lane < LANES; lane++)
        runs[lane] = (real *)(array + listed[lane].rows * per_row + listed[lane].entries * per_entry);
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

enum { LINE_SLACK = LINE_BYTES - sizeof(real) }; /* a run may begin anywhere in a line */

/* All but A, of the systems from `first` on. GCC would drop a call of a function that only prefetches. */
INLINE void prefetch_small_arrays(const mgs_batch *batch, int64_t first) {
    const int64_t n = batch->problem.n, row_bytes = batch->problem.nrhs * (int64_t)sizeof(real) * PARTS;
    for (const mgs_listed_system *at = batch->list + first; at < batch->list + first + LANES; at++) {
        if (row_bytes > 0) {
            prefetch_bytes((const char *)batch->b + at->rows * row_bytes, n * row_bytes + LINE_SLACK);
            prefetch_bytes((const char *)batch->x + at->rows * row_bytes, n * row_bytes + LINE_SLACK);
        }
        if (batch->pivots)
            prefetch_bytes(batch->pivots + at->rows, n * (int64_t)sizeof(int32_t) + LINE_SLACK);
        prefetch_bytes(batch->status + at->index, 1);
    }
}

/* Lists the lines of A for the systems from `first` on. The lanes take turns, since memory serves several
 * streams faster than one. The small arrays are fetched at once. */
NOINLINE void list_matrix_lines(const mgs_batch *batch, int64_t first, uintptr_t *restrict lines) {
    real *runs[LANES];
    find_listed_runs(batch, MGS_A, first, runs);
    const int64_t bytes = mgs_problem_matrix_bytes(&batch->problem) + LINE_SLACK;
    for (int64_t at = 0; at < bytes; at += LINE_BYTES, lines += LANES)
        for (int lane = 0; lane < LANES; lane++)
            lines[lane] = (uintptr_t)runs[lane] + at;
    prefetch_small_arrays(batch, first);
}

/* Fetches listed matrices a slice at a time, since no single stream reaches them. Zeroed, it fetches nothing.
 */
typedef struct listed_prefetcher {
    real *runs[LANES];
    int64_t done, bytes, slice; /* of each run */
} listed_prefetcher;

/* Aims at the systems from `first` on, and fetches their small arrays at once. */
NOINLINE void prefetch_listed(listed_prefetcher *ahead, const mgs_batch *batch, int64_t first, int slices) {
    find_listed_runs(batch, MGS_A, first, ahead->runs);
    ahead->done = 0;
    ahead->bytes = mgs_problem_matrix_bytes(&batch->problem) + LINE_SLACK;
    ahead->slice = round_up(ahead->bytes / slices + 1, LINE_BYTES); /* so that its loop can be foreseen */
    prefetch_small_arrays(batch, first);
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
