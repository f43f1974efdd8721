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

/* How many systems ahead to prefetch. Even the smallest listed ones touch many lines. */
static int64_t prefetch_lead(const mgs_problem *problem) {
    const int64_t a_bytes = LANES * mgs_problem_matrix_bytes(problem);
    return mgs_problem_is_listed(problem) ? LANES : systems_ahead(a_bytes);
}

/* In the order of their use. */
static const mgs_role listed_roles[] = {MGS_B, MGS_PIVOTS, MGS_A, MGS_X};

enum { LISTED_ROLES = sizeof listed_roles / sizeof *listed_roles };

/* Room for the cache lines of a vector of listed systems. */
typedef struct line_list {
    uintptr_t *lines;
    int64_t bytes[LISTED_ROLES]; /* of one system */
} line_list;

static line_list line_list_layout(const mgs_problem *problem, arena *space) {
    line_list list = {0};
    int64_t lines = 1; /* the status */
    if (!mgs_problem_is_listed(problem))
        return list;
    for (int i = 0; i < LISTED_ROLES; i++) {
        /* An x as large as A is left to the hardware. */
        list.bytes[i] = mgs_problem_bytes(problem, listed_roles[i] == MGS_X ? MGS_B : listed_roles[i]);
        lines += list.bytes[i] / LINE_BYTES + 2;
    }
    list.lines = take(space, lines * LANES, sizeof(uintptr_t));
    return list;
}

/* Starts a round for the listed systems from `first` on, which no single stream reaches. The lanes take
 * turns, since memory serves several streams faster than one. */
NOINLINE void prefetch_listed_round(prefetcher *ahead, const mgs_batch *batch, int64_t first,
                                    const line_list *list) {
    uintptr_t *line = list->lines;
    prefetch_bytes(batch->list + first + LANES, LANES * sizeof *batch->list);
    for (int i = 0; i < LISTED_ROLES; i++) {
        const int64_t bytes = list->bytes[i];
        if (bytes == 0)
            continue;
        real *runs[LANES];
        find_listed_runs(batch, listed_roles[i], first, runs);
        /* A run may begin anywhere in a line, so its last byte is listed too. */
        for (int64_t at = 0; at < bytes + LINE_BYTES; at += LINE_BYTES, line += LANES)
            for (int lane = 0; lane < LANES; lane++)
                line[lane] = (uintptr_t)runs[lane] + smaller(at, bytes - 1);
    }
    for (int lane = 0; lane < LANES; lane++)
        *line++ = (uintptr_t)(batch->status + batch->list[first + lane].index);
    ahead->lines = list->lines, ahead->line_count = line - list->lines;
    prefetch_round(ahead, NULL, ahead->line_count * LINE_BYTES);
}

/* Small systems have more lines than steps. */
INLINE void finish_listed_round(const prefetcher *ahead) {
    for (int64_t line = (int64_t)(ahead->next / LINE_BYTES); line < ahead->line_count; line++)
        __builtin_prefetch((const void *)ahead->lines[line]);
}

#endif
