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

/* The unknowns that a substitution finds together. */
enum { DEFINITE_BAND = 4 / PARTS };

typedef struct definite_work {
    int n, packs; /* in a row */
    int64_t stride;
    pack *upper;    /* by rows; what lies under the diagonal is junk */
    pack *original; /* a copy, for refinement and the check */
    pack *multipliers;
    vector *reciprocals;
    words *scales;
    pack *probe, *x, *b, *correction; /* a column each; x follows the probe */
    pack *quotients;                  /* two columns */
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
    work.probe = take(space, 2 * (int64_t)n, sizeof(pack));
    work.x = work.probe + n;
    work.quotients = take(space, 2 * (int64_t)n, sizeof(pack));
    work.b = take(space, n, sizeof(pack));
    work.correction = take(space, n, sizeof(pack));
    work.multipliers = take(space, (int64_t)padded * DEFINITE_ROWS, sizeof(pack));
    work.upper = take(space, padded * work.stride, sizeof(pack));
    work.original = take(space, n * work.stride, sizeof(pack));
    return work;
}

/* Cholesky has half of LU's steps for its bytes, which is too few where a vector is a whole line. */
INLINE void definite_prefetch(prefetcher *ahead) {
    prefetch_step(ahead);
    if (VECTOR_BYTES == LINE_BYTES)
        prefetch_step(ahead);
}

/* Applies to one strip of the rows from `top` on the steps before that, and then their own. */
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
        definite_prefetch(ahead);
    }
    UNROLL
    for (int k = 0; k + 1 < DEFINITE_ROWS; k++) {
        UNROLL
        for (int i = k + 1; i < DEFINITE_ROWS; i++) {
            const pack multiplier = held_pack(l[k * DEFINITE_ROWS + i]);
            UNROLL
            for (int j = 0; j < DEFINITE_PACKS; j++)
                c[i][j] = minus_product(c[i][j], multiplier, c[k][j]);
        }
        definite_prefetch(ahead);
    }
    UNROLL
    for (int e = 0; e < DEFINITE_ROWS * DEFINITE_PACKS; e++)
        strip[(top + e / DEFINITE_PACKS) * stride + e % DEFINITE_PACKS] =
            c[e / DEFINITE_PACKS][e % DEFINITE_PACKS];
}

/* Finds the multipliers and reciprocals of the rows from `top` on, and meanwhile eliminates a copy of their
 * diagonal block. In lanes the copy then takes the block's place. */
INLINE void definite_eliminate_block(const definite_work *work, int top, bool alone, prefetcher *ahead) {
    pack c[DEFINITE_ROWS][DEFINITE_ROWS];
    pack *const rows = work->upper + top * work->stride;
    UNROLL
    for (int i = 0; i < DEFINITE_ROWS; i++) {
        UNROLL
        for (int j = i; j < DEFINITE_ROWS; j++)
            c[i][j] = entry_in_row(rows + i * work->stride, top + j, alone);
    }
    for (int64_t k = 0; k < top; k++) {
        const vector r = work->reciprocals[k];
        pack u[DEFINITE_ROWS];
        UNROLL
        for (int i = 0; i < DEFINITE_ROWS; i++)
            u[i] = held_pack(entry_in_row(work->upper + k * work->stride, top + i, alone));
        UNROLL
        for (int i = 0; i < DEFINITE_ROWS; i++) {
            const pack l = work->multipliers[k * DEFINITE_ROWS + i] = scaled(conjugate_of(u[i]), r);
            UNROLL
            for (int j = i; j < DEFINITE_ROWS; j++)
                c[i][j] = minus_product(c[i][j], l, u[j]);
        }
        definite_prefetch(ahead);
    }
    UNROLL
    for (int k = 0; k < DEFINITE_ROWS; k++) {
        if (top + k == work->n)
            break;
        const vector r = work->reciprocals[top + k] = 1 / c[k][k].part[0];
        UNROLL
        for (int i = k; i < DEFINITE_ROWS; i++) {
            if (!alone)
                rows[k * work->stride + top + i] = c[k][i];
            if (i == k)
                continue;
            const pack l = work->multipliers[(top + k) * DEFINITE_ROWS + i] =
                scaled(conjugate_of(c[k][i]), r);
            UNROLL
            for (int j = i; j < DEFINITE_ROWS; j++)
                c[i][j] = minus_product(c[i][j], l, c[k][j]);
        }
    }
}

/* A few rows at a time catch up with the steps before them, and then take their own. */
INLINE void definite_eliminate(const definite_work *work, bool alone) {
    prefetcher ahead = *work->ahead;
    for (int top = 0; top < work->n; top += DEFINITE_ROWS) {
        definite_eliminate_block(work, top, alone, &ahead);
        for (int first = alone ? top / LANES : top + DEFINITE_ROWS; first < work->packs;
             first += DEFINITE_PACKS)
            definite_update_strip(work, top, work->upper + first, &ahead);
    }
    work->ahead->next = ahead.next;
}

/* What unknown k contributes to equation i. */
INLINE pack definite_coefficient(const definite_work *work, int k, int i, int step, bool alone) {
    return step > 0 ? conjugate_of(entry_in_row(work->upper + k * work->stride, i, alone))
                    : entry_in_row(work->upper + i * work->stride, k, alone);
}

/* Finds `rows` unknowns from `first` on, in each of `columns` columns that lie n apart. */
INLINE void definite_substitute_band(const definite_work *work, pack *y, int columns, int first, int rows,
                                     int step, bool alone, prefetcher *ahead) {
    const int64_t n = work->n;
    pack *const known = step < 0 || work->is_stored ? y : work->quotients;
    pack own[DEFINITE_BAND][2];
    UNROLL
    for (int e = 0; e < rows * columns; e++)
        own[e / columns][e % columns] = y[e % columns * n + first + e / columns * step];
    for (int k = step > 0 ? 0 : (int)n - 1; k != first; k += step) {
        pack values[2];
        UNROLL
        for (int c = 0; c < columns; c++)
            values[c] = held_pack(known[c * n + k]);
        UNROLL
        for (int i = 0; i < rows; i++) {
            const pack coefficient = held_pack(definite_coefficient(work, k, first + i * step, step, alone));
            UNROLL
            for (int c = 0; c < columns; c++)
                own[i][c] = minus_product(own[i][c], coefficient, values[c]);
        }
        definite_prefetch(ahead);
    }
    UNROLL
    for (int k = 0; k < rows; k++) {
        const int at = first + k * step;
        UNROLL
        for (int c = 0; c < columns; c++) {
            const pack value = scaled(own[k][c], work->reciprocals[at]);
            y[c * n + at] = own[k][c];
            known[c * n + at] = value;
            UNROLL
            for (int i = k + 1; i < rows; i++)
                own[i][c] = minus_product(
                    own[i][c], definite_coefficient(work, at, first + i * step, step, alone), value);
        }
        definite_prefetch(ahead);
    }
}

/* Substitutes forward through `y` if `step` is 1, and back if it is -1. */
INLINE void definite_sweep(const definite_work *shared, pack *y, int columns, int step, bool alone) {
    const definite_work copy = *shared, *work = &copy; /* no store can change the copy */
    prefetcher ahead = *work->ahead;
    int first = step > 0 ? 0 : work->n - 1, left = work->n;
    for (; left % DEFINITE_BAND != 0; left--, first += step)
        definite_substitute_band(work, y, columns, first, 1, step, alone, &ahead);
    for (; left > 0; left -= DEFINITE_BAND, first += step * DEFINITE_BAND)
        definite_substitute_band(work, y, columns, first, DEFINITE_BAND, step, alone, &ahead);
    work->ahead->next = ahead.next;
}

/* Two columns at once pay only in lanes. */
INLINE void definite_sweeps(const definite_work *work, pack *y, int columns, int step, bool alone) {
    if (alone)
        for (int64_t c = 0; c < columns; c++)
            definite_sweep(work, y + c * work->n, 1, step, true);
    else if (columns == 2)
        definite_sweep(work, y, 2, step, false);
    else
        definite_sweep(work, y, 1, step, false);
}

/* The functions that follow hold both arrangements, so that those who call them need only one copy. */

NOINLINE void definite_factor(const definite_work *shared, bool alone) {
    const definite_work work = *shared;
    if (alone)
        definite_eliminate(&work, true);
    else
        definite_eliminate(&work, false);
}

NOINLINE void definite_forward(const definite_work *work, pack *y, int columns, bool alone) {
    definite_sweeps(work, y, columns, 1, alone);
}

NOINLINE void definite_back(const definite_work *work, pack *y, int columns, bool alone) {
    definite_sweeps(work, y, columns, -1, alone);
}

#endif
