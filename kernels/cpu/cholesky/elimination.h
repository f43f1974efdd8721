/* Cholesky's elimination and substitutions, in two arrangements that share their code. In lanes, each lane
 * has a system of its own. For a system `alone`, a vector holds adjacent entries of a row of A, or of a row
 * of b. */
#ifndef MGS_KERNELS_CPU_CHOLESKY_ELIMINATION_H
#define MGS_KERNELS_CPU_CHOLESKY_ELIMINATION_H

#include "kernels/cpu/columns.h"
#include "kernels/cpu/prefetch.h"
#include "kernels/cpu/workspace.h"

/* The rows and the packs that are updated together, in registers. */
enum { DEFINITE_ROWS = 4, DEFINITE_PACKS = REGISTERS / 8 / PARTS };

typedef struct definite_work {
    int n, packs; /* in a row */
    int64_t stride;
    pack *upper;    /* by rows; what lies under the diagonal is junk */
    pack *original; /* a copy, for refinement and the check */
    pack *multipliers;
    vector *reciprocals;
    words *scales;
    pack *probe, *b, *x, *correction; /* a column each */
    prefetcher *ahead;
    bool is_stored; /* `upper` is a stored factor, whose diagonal holds square roots */
    bool by_rows;   /* the caller's matrices hold the rows of the upper triangle as runs */
} definite_work;

static definite_work definite_layout(const mgs_problem *problem, bool alone, arena *space) {
    const int n = problem->n, padded = (int)round_up(n, DEFINITE_ROWS);
    definite_work work = {n, alone ? (n + LANES - 1) / LANES : n,
                          .is_stored = mgs_operation_reads_factors(problem->operation),
                          .by_rows = mgs_upper_rows_are_runs(problem->layout, problem->triangle)};
    work.stride = (work.packs + DEFINITE_ROWS) | 1; /* no strip reaches further */
    work.ahead = take(space, 1, sizeof(prefetcher));
    work.reciprocals = take(space, n, sizeof(vector));
    work.scales = take(space, n, sizeof(words));
    work.probe = take(space, n, sizeof(pack));
    work.b = take(space, n, sizeof(pack));
    work.x = take(space, n, sizeof(pack));
    work.correction = take(space, n, sizeof(pack));
    work.multipliers = take(space, (int64_t)n * DEFINITE_ROWS, sizeof(pack));
    work.upper = take(space, padded * work.stride, sizeof(pack));
    work.original = take(space, n * work.stride, sizeof(pack));
    return work;
}

/* Applies all steps before `top` to one strip of the rows from there on. */
INLINE void definite_update_strip(const definite_work *work, int top, pack *strip, prefetcher *ahead) {
    const int64_t stride = work->stride;
    pack c[DEFINITE_ROWS][DEFINITE_PACKS];
    UNROLL
    for (int e = 0; e < DEFINITE_ROWS * DEFINITE_PACKS; e++)
        c[e / DEFINITE_PACKS][e % DEFINITE_PACKS] =
            strip[(top + e / DEFINITE_PACKS) * stride + e % DEFINITE_PACKS];
    const pack *l = work->multipliers;
    for (const pack *u = strip, *end = strip + top * stride; u < end; u += stride, l += DEFINITE_ROWS) {
        pack held_u[DEFINITE_PACKS];
        UNROLL
        for (int j = 0; j < DEFINITE_PACKS; j++)
            held_u[j] = held_pack(u[j]);
        UNROLL
        for (int i = 0; i < DEFINITE_ROWS; i++) {
            const pack multiplier = held_pack(l[i]);
            UNROLL
            for (int j = 0; j < DEFINITE_PACKS; j++)
                c[i][j] = minus_product(c[i][j], multiplier, held_u[j]);
        }
        prefetch_step(ahead);
        prefetch_step(ahead);
    }
    UNROLL
    for (int e = 0; e < DEFINITE_ROWS * DEFINITE_PACKS; e++)
        strip[(top + e / DEFINITE_PACKS) * stride + e % DEFINITE_PACKS] =
            c[e / DEFINITE_PACKS][e % DEFINITE_PACKS];
}

/* A few rows at a time catch up with the steps before them, and then take their own. */
INLINE void definite_eliminate(const definite_work *work, bool alone) {
    const int n = work->n, per_pack = alone ? LANES : 1;
    const int64_t stride = work->stride;
    prefetcher ahead = *work->ahead;
    for (int top = 0; top < n; top += DEFINITE_ROWS) {
        for (int k = 0; k < top; k++) {
            UNROLL
            for (int i = 0; i < DEFINITE_ROWS; i++)
                work->multipliers[k * DEFINITE_ROWS + i] =
                    scaled(conjugate_of(entry_in_row(work->upper + k * stride, top + i, alone)),
                           work->reciprocals[k]);
        }
        for (int first = top / per_pack; first < work->packs && top > 0; first += DEFINITE_PACKS)
            definite_update_strip(work, top, work->upper + first, &ahead);

        const int end = (int)smaller(top + DEFINITE_ROWS, n);
        for (int k = top; k < end; k++) {
            const pack *u = work->upper + k * stride;
            const vector r = work->reciprocals[k] = 1 / entry_in_row(u, k, alone).part[0];
            for (int i = k + 1; i < end; i++) {
                const pack l = scaled(conjugate_of(entry_in_row(u, i, alone)), r);
                pack *row = work->upper + i * stride;
                for (int j = i / per_pack; j < work->packs; j++) {
                    row[j] = minus_product(row[j], l, u[j]);
                    prefetch_step(&ahead);
                }
            }
        }
    }
    work->ahead->next = ahead.next;
}

/* What unknown k contributes to equation i. */
INLINE pack definite_coefficient(const definite_work *work, int k, int i, int step, bool alone) {
    return step > 0 ? conjugate_of(entry_in_row(work->upper + k * work->stride, i, alone))
                    : entry_in_row(work->upper + i * work->stride, k, alone);
}

/* Substitutes forward through `y` if `step` is 1, and back if it is -1. Two unknowns a pass halve the stores.
 */
INLINE void definite_sweep(const definite_work *shared, pack *y, int step, bool alone) {
    const definite_work copy = *shared, *work = &copy; /* no store can change the copy */
    const bool keeps_quotients = step < 0 || work->is_stored;
    const int end = step > 0 ? work->n : -1;
    prefetcher ahead = *work->ahead;
    for (int k = step > 0 ? 0 : work->n - 1; k != end; k += 2 * step) {
        const int next = k + step;
        const pack first = scaled(y[k], work->reciprocals[k]);
        y[k] = keeps_quotients ? first : y[k];
        if (next == end)
            break;
        const pack reduced = minus_product(y[next], definite_coefficient(work, k, next, step, alone), first);
        const pack second = scaled(reduced, work->reciprocals[next]);
        y[next] = keeps_quotients ? second : reduced;
        for (int i = next + step; i != end; i += step) {
            y[i] = minus_product(minus_product(y[i], definite_coefficient(work, k, i, step, alone), first),
                                 definite_coefficient(work, next, i, step, alone), second);
            prefetch_step(&ahead);
        }
    }
    work->ahead->next = ahead.next;
}

/* The functions that follow hold both arrangements, so that those who call them need only one copy. */

NOINLINE void definite_factor(const definite_work *shared, bool alone) {
    const definite_work work = *shared;
    if (alone)
        definite_eliminate(&work, true);
    else
        definite_eliminate(&work, false);
}

NOINLINE void definite_forward(const definite_work *work, pack *y, bool alone) {
    if (alone)
        definite_sweep(work, y, 1, true);
    else
        definite_sweep(work, y, 1, false);
}

NOINLINE void definite_back(const definite_work *work, pack *y, bool alone) {
    if (alone)
        definite_sweep(work, y, -1, true);
    else
        definite_sweep(work, y, -1, false);
}

#endif
