/* Solves with one right-hand side, and determinants, from the steps of unrolled.h. */
#ifndef MGS_KERNELS_CPU_LU_UNROLLED_OPERATIONS_H
#define MGS_KERNELS_CPU_LU_UNROLLED_OPERATIONS_H

#include "kernels/cpu/check.h"
#include "kernels/cpu/lu/determinants.h"
#include "kernels/cpu/lu/interleaved.h"
#include "kernels/cpu/lu/shift.h"
#include "kernels/cpu/lu/unrolled.h"
#include "kernels/cpu/transpose.h"

enum {
    UNROLLED_TINY_N = 4, /* to here, further copies of the code take little time to compile */
    UNROLLED_OVERLAPS = VECTOR_BYTES == 32 && !IS_COMPLEX, /* with AVX-512, that gains nothing */
    INLINE_LOAD_MAX = 18                                   /* real numbers of A */
};

INLINE void transpose_packs(int n, pack *a) {
    UNROLL
    for (int i = 0; i < n; i++) {
        UNROLL
        for (int j = 0; j < i; j++) {
            const pack entry = a[i * n + j];
            a[i * n + j] = a[j * n + i];
            a[j * n + i] = entry;
        }
    }
}

/* The lines of a group's A, and those of them that unrolled_load prefetches. */
INLINE int unrolled_lines(int n) {
    return (n * n * PARTS * VECTOR_BYTES + LINE_BYTES - 1) / LINE_BYTES;
}

INLINE int unrolled_lines_in_loading(int n) {
    return n * n * PARTS > INLINE_LOAD_MAX ? n * n * PARTS / LANES * GATHER_STEPS : 0;
}

/* Leaves A by rows. */
INLINE void unrolled_load(int n, const real *from, bool row_major, const int32_t *slots, pack *a,
                          prefetcher *ahead) {
    const int length = n * n * PARTS;
    if (length > INLINE_LOAD_MAX) {
        gather_adjacent(from, length, slots, (vector *)a, ahead);
        return;
    }
    gather_packed(from, length, (vector *)a);
    if (!row_major)
        transpose_packs(n, a);
}

INLINE void unrolled_shift(int n, const mgs_batch *batch, int64_t first, int64_t ahead, pack *a) {
    pack gamma = splat_pack(batch->gamma, 1);
    if (!batch->shares_gamma) {
        gather_packed((const real *)batch->gamma + first * PARTS, PARTS, gamma.part);
        prefetch_bytes((const real *)batch->gamma + ahead * PARTS, sizeof(pack));
    }
    UNROLL
    for (int i = 0; i < n; i++) {
        UNROLL
        for (int j = 0; j < n; j++)
            a[i * n + j] = shifted(i == j, gamma, a[i * n + j]);
    }
}

INLINE void unrolled_queue_determinants(int n, const unrolled_group *group, determinant_queue *waiting) {
    pack pivots[UNROLLED_MAX_N];
    words disorder = {0}; /* its sign flips for each pair of rows that have changed their order */
    UNROLL
    for (int k = 0; k < n; k++) {
        pivots[k] = group->column[k][k];
        UNROLL
        for (int i = 0; i < k; i++)
            disorder ^= (group->tags[i] & row_tag(0)) - (group->tags[k] & row_tag(0));
    }
    queue_determinants(waiting, n, pivots, 1, disorder);
}

INLINE void unrolled_start(int n, const pack *a, const pack *b, unrolled_group *group) {
    UNROLL
    for (int i = 0; i < n; i++) {
        UNROLL
        for (int j = 0; j < n; j++)
            group->column[j][i] = a[i * n + j];
        group->column[n][i] = b ? b[i] : zero_pack();
    }
}

/* What all groups of one call share. `lying` is null if the batch is packed. Otherwise the systems fill whole
 * lines of A, and a suspect's x is left equal to its b, whose place it may have. */
typedef struct unrolled_call {
    const mgs_batch *batch;
    const interleaved_arrays *lying;
    int64_t from, count, x_length;
    const real *a, *b;
    real *x;
    int32_t *status;
    bool solves, row_major, is_shifted, b_is_interleaved, x_is_interleaved;
    const int32_t *slots;
} unrolled_call;

INLINE void unrolled_load_and_factor(int n, const unrolled_call *call, int64_t first, pack *a, pack *b,
                                     unrolled_group *group) {
    const interleaved_arrays *lying = call->lying;
    const int a_length = n * n * PARTS, b_length = n * PARTS;
    const int64_t lead = systems_ahead((int64_t)sizeof(pack) * n * n);
    const int64_t ahead = first + lead < call->count ? first + lead : first;
    prefetcher fetch;
    if (lying) {
        const real *matrices = call->a + first * lying->a.batch_stride;
        const int turn = (int)((uint64_t)(first - call->from) / LANES % LINE_VECTORS);
        fetch = interleaved_prefetcher(&lying->a, matrices, turn, unrolled_lines(n));
        interleaved_load_matrix(n, lying, matrices, turn, a);
        for (int line = 0; line < unrolled_lines_in_loading(n); line++)
            prefetch_step(&fetch);
    } else {
        fetch = (prefetcher){.next = (uintptr_t)(call->a + ahead * a_length), .pace = LINE_BYTES};
        unrolled_load(n, call->a + first * a_length, call->row_major, call->slots, a, &fetch);
    }
    if (call->is_shifted)
        unrolled_shift(n, call->batch, first, ahead, a);
    if (call->b_is_interleaved) {
        interleaved_load(n, call->b + first, lying->b.row_stride, b);
    } else if (call->solves) {
        gather_packed(call->b + first * b_length, b_length, (vector *)b);
        prefetch_bytes(call->b + ahead * b_length, (int64_t)sizeof(pack) * n);
    }
    unrolled_start(n, a, call->solves ? b : NULL, group);
    unrolled_factor(n, group, &fetch, unrolled_lines(n) - unrolled_lines_in_loading(n));
    prefetch_bytes(call->x + ahead * (call->x_is_interleaved ? 1 : call->x_length),
                   (int64_t)sizeof(pack) * (call->solves ? n : 2));
    prefetch_bytes(call->status + ahead, 1);
}

INLINE void unrolled_substitute_and_store(int n, const unrolled_call *call, int64_t first, const pack *a,
                                          const pack *b, unrolled_group *group, checker *check,
                                          determinant_queue *waiting) {
    pack x[UNROLLED_MAX_N];
    leave_in_memory(n, group);
    words status = unrolled_substitute(n, group, call->solves ? b : NULL, x);
    if (call->lying) {
        UNROLL
        for (int i = 0; i < n; i++)
            x[i] = choose_pack(equal(status, (words){0}), x[i], b[i]);
    }
    if (!call->solves)
        unrolled_queue_determinants(n, group, waiting);
    else if (call->x_is_interleaved)
        interleaved_store(n, call->x + first, call->lying->x.row_stride, x);
    else
        scatter_packed(call->x + first * n * PARTS, n * PARTS, (const vector *)x);
    if (call->solves && !call->lying && check->next < first + LANES)
        status = judge_lanes(
            check, first,
            n > CHECK_ROWS ? lanes_ratio(n, a, n, b, x, 1) : lanes_ratio_by(n, n, a, n, b, x, 1), status);
    store_status(call->status + first, status);
}

/* A tiny group between its two stages. */
typedef struct unrolled_turn {
    pack a[UNROLLED_TINY_N * UNROLLED_TINY_N], b[UNROLLED_TINY_N];
    unrolled_group group;
} unrolled_turn;

/* A tiny system is one long chain of dependent operations, so each group's second stage is put off. The core
 * then has it to work on during the next group's divisions. */
INLINE void unrolled_overlap(int n, const unrolled_call *call, checker *check) {
    unrolled_turn turns[2], *next = turns, *last = turns + 1;
    for (int64_t first = call->from; first < call->count + LANES; first += LANES) {
        if (first < call->count)
            unrolled_load_and_factor(n, call, first, next->a, next->b, &next->group);
        if (first > call->from)
            unrolled_substitute_and_store(n, call, first - LANES, last->a, last->b, &last->group, check,
                                          NULL);
        unrolled_turn *const emptied = last;
        last = next, next = emptied;
    }
}

INLINE void unrolled_run_n(int n, bool solves, const mgs_batch *batch, int64_t from, int64_t count,
                           checker *check, const interleaved_arrays *lying) {
    const mgs_problem *problem = &batch->problem;
    int32_t slots[UNROLLED_MAX_N * UNROLLED_MAX_N * PARTS];
    fill_slots(problem->layout, n, n, n, 0, slots);
    const unrolled_call call = {
        .batch = batch,
        .lying = lying,
        .from = from,
        .count = count,
        .x_length = solves ? n * PARTS : mgs_problem_result_bytes(problem) / (int64_t)sizeof(real),
        .a = batch->a,
        .b = batch->b,
        .x = batch->x,
        .status = batch->status,
        .solves = solves,
        .row_major = problem->layout == MGS_ROW_MAJOR,
        .is_shifted = solves && !lying && mgs_problem_has(problem, MGS_GAMMA),
        .b_is_interleaved = lying && is_interleaved(&lying->b),
        .x_is_interleaved = lying && is_interleaved(&lying->x),
        .slots = slots};
    if (UNROLLED_OVERLAPS && solves && n > 1 && n <= UNROLLED_TINY_N) {
        unrolled_overlap(n, &call, check);
        return;
    }
    determinant_queue waiting = {problem->operation, call.x + from * call.x_length};
    for (int64_t first = from; first < count; first += LANES) {
        pack a[UNROLLED_MAX_N * UNROLLED_MAX_N], b[UNROLLED_MAX_N];
        unrolled_group group;
        unrolled_load_and_factor(n, &call, first, a, b, &group);
        unrolled_substitute_and_store(n, &call, first, a, b, &group, check, &waiting);
    }
    if (!solves)
        finish_determinants(&waiting);
}

/* Each n has functions of its own, since the compiler takes less care over a very long one. Tiny systems
 * repay a copy of the solve that knows them to be packed. */
#define UNROLLED_SIZE(n)                                                                                     \
    NOINLINE void unrolled_solve_##n(const mgs_batch *batch, int64_t from, int64_t count, checker *check,    \
                                     const interleaved_arrays *lying) {                                      \
        if ((n) > UNROLLED_TINY_N || (lying && (n) > 1 && !IS_COMPLEX))                                      \
            unrolled_run_n(n, true, batch, from, count, check, lying);                                       \
        else                                                                                                 \
            unrolled_run_n(n, true, batch, from, count, check, NULL);                                        \
    }                                                                                                        \
    NOINLINE void unrolled_determinants_##n(const mgs_batch *batch, int64_t from, int64_t count) {           \
        unrolled_run_n(n, false, batch, from, count, NULL, NULL);                                            \
    }
#if IS_COMPLEX
#define UNROLLED_SIZES(each) each(1) each(2) each(3) each(4)
#else
#define UNROLLED_SIZES(each) each(1) each(2) each(3) each(4) each(5) each(6) each(7) each(8)
#endif
UNROLLED_SIZES(UNROLLED_SIZE)

/* Does the systems `from` to `count`, whole vectors of them. */
static void unrolled_operate(const mgs_batch *batch, int64_t from, int64_t count, checker *check,
                             const interleaved_arrays *lying) {
#define UNROLLED_ROW(n) {unrolled_solve_##n, unrolled_determinants_##n},
    static const struct {
        __typeof__(unrolled_solve_1) *solve;
        __typeof__(unrolled_determinants_1) *determinants;
    } sizes[UNROLLED_MAX_N] = {UNROLLED_SIZES(UNROLLED_ROW)};
    const int n = batch->problem.n;
    if (n < 1 || n > UNROLLED_MAX_N)
        __builtin_unreachable();
    if (batch->problem.operation == MGS_OPERATION_SOLVE)
        sizes[n - 1].solve(batch, from, count, check, lying);
    else
        sizes[n - 1].determinants(batch, from, count);
}

static void unrolled_solve(const mgs_batch *batch, int64_t from, int64_t count, checker *check,
                           void *workspace) {
    (void)workspace;
    unrolled_operate(batch, from, count, check, NULL);
}

#endif
