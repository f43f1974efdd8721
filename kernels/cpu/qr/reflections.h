/* Least squares on vectors, in the two arrangements of kernels/cpu/columns.h. A chunk of rows at a time is
 * folded into R, so the work stays in the cache however tall A is. */
#ifndef MGS_KERNELS_CPU_QR_REFLECTIONS_H
#define MGS_KERNELS_CPU_QR_REFLECTIONS_H

#include "kernels/cpu/columns.h"
#include "kernels/cpu/prefetch.h"
#include "kernels/cpu/screen.h"
#include "kernels/qr.h"

enum {
    QR_STRIP = IS_COMPLEX ? 3 : 6, /* packs whose sums run together */
    QR_PANEL = 2 * QR_STRIP        /* packs of a chunk that stay in the nearest cache */
};

typedef struct reflection {
    vector before, over_after, over_sum;
} reflection;

typedef struct qr_work {
    int n, m;
    int a_packs, packs; /* of a row of A, and of [A | b] */
    int64_t stride;
    pack *r, *chunk;            /* by rows; the diagonal of `r`, and what lies under it, are junk */
    pack *column;               /* those of two reflections, or a solution */
    pack *sums;                 /* one for each pack of a row */
    vector *diagonal, *squares; /* the latter of the residuals */
    words *sizes;               /* the levels of R's columns */
    reflection *reflections;    /* of the chunk */
    prefetcher ahead;
} qr_work;

/* `rhs_packs` is the most that a pass takes. */
static qr_work qr_layout(const mgs_problem *problem, bool alone, int rhs_packs, arena *space) {
    const int n = problem->n, a_packs = alone ? (n + LANES - 1) / LANES : n;
    qr_work work = {n, problem->m, a_packs, a_packs + rhs_packs, (a_packs + rhs_packs) | 1};
    work.diagonal = take(space, n, sizeof(vector));
    work.reflections = take(space, n, sizeof(reflection));
    work.squares = take(space, rhs_packs, sizeof(vector));
    work.sizes = take(space, n, sizeof(words));
    work.column = take(space, n + 2 * MGS_QR_MOST_ROWS, sizeof(pack));
    work.sums = take(space, work.packs, sizeof(pack));
    work.chunk = take(space, MGS_QR_MOST_ROWS * work.stride, sizeof(pack));
    work.r = take(space, n * work.stride, sizeof(pack));
    return work;
}

static void qr_start(const qr_work *work, vector diagonal) {
    memset(work->r, 0, sizeof(pack) * work->n * work->stride);
    memset(work->squares, 0, sizeof(vector) * (work->packs - work->a_packs));
    for (int k = 0; k < work->n; k++)
        work->diagonal[k] = diagonal;
}

typedef struct qr_column {
    const pack *entries;
    int64_t step;
} qr_column;

/* Finishes one reflection on `width` packs of the chunk, and begins the next, so that each is read once.
 * `sums` comes with the multiples of `last` that they lose, and leaves with minus their products with `v`. */
INLINE void qr_reflect_strip(qr_column last, qr_column v, int rows, pack *sums, pack *strip, int64_t stride,
                             int width, prefetcher *ahead) {
    pack factors[QR_STRIP], dots[QR_STRIP];
    UNROLL
    for (int j = 0; j < width; j++) {
        factors[j] = sums[j];
        dots[j] = zero_pack();
    }
    for (int64_t i = 0; i < rows; i++) {
        const pack lost = held_pack(last.entries[i * last.step]),
                   entry = conjugate_of(held_pack(v.entries[i * v.step]));
        UNROLL
        for (int j = 0; j < width; j++) {
            const pack reflected = strip[i * stride + j] =
                minus_product(strip[i * stride + j], lost, factors[j]);
            dots[j] = minus_product(dots[j], entry, reflected);
        }
        prefetch_step(ahead);
    }
    UNROLL
    for (int j = 0; j < width; j++)
        sums[j] = dots[j];
}

INLINE reflection qr_make_reflection(vector *diagonal, vector squares) {
    const vector none = {0}, before = *diagonal;
    const words least = (words)splat((real)mgs_qr_least_square(IS_DOUBLE));
    const mask is_idle = equal((words)before, (words)none) & greater(least, (words)squares & SIGNLESS_BITS);
    const vector after = square_root(fused(before, before, squares));
    *diagonal = choose(is_idle, none, after);
    return (reflection){before, choose(is_idle, none, 1 / after),
                        choose(is_idle, none, 1 / (before + after))};
}

/* Folds the chunk's packs from `first` to `end` into R. They catch up with the reflections before them, and
 * then take their own. */
INLINE void qr_fold_panel(const qr_work *work, int rows, int first, int end, bool alone, prefetcher *ahead) {
    const int per_pack = alone ? LANES : 1;
    const int64_t stride = work->stride;
    pack *sums = work->sums;
    const pack zero = zero_pack();
    qr_column last = {&zero, 0};
    for (int j = first; j < end; j++)
        sums[j] = zero_pack();
    for (int k = 0; k < work->n && k / per_pack < end; k++) {
        qr_column v = {work->chunk + k, stride};
        if (k >= first) {
            pack *made = work->column + (k % 2 ? MGS_QR_MOST_ROWS : 0);
            const pack factor = entry_in_row(sums, k, alone);
            for (int i = 0; i < rows; i++)
                made[i] = minus_product(entry_in_row(work->chunk + i * stride, k, alone),
                                        last.entries[i * last.step], factor);
            v = (qr_column){made, 1};
        }
        int j = k < first ? first : k / per_pack;
        for (; j + QR_STRIP <= end; j += QR_STRIP)
            qr_reflect_strip(last, v, rows, sums + j, work->chunk + j, stride, QR_STRIP, ahead);
        UNROLL
        for (int width = 1; width < QR_STRIP; width++)
            if (end - j == width)
                qr_reflect_strip(last, v, rows, sums + j, work->chunk + j, stride, width, ahead);

        if (k >= first)
            work->reflections[k] =
                qr_make_reflection(work->diagonal + k, 0 - entry_in_row(sums, k, alone).part[0]);
        const reflection h = work->reflections[k];
        pack *top = work->r + k * stride;
        for (j = k < first ? first : (k + 1) / per_pack; j < end; j++) {
            const pack old = top[j];
            UNROLL
            for (int part = 0; part < PARTS; part++)
                top[j].part[part] = fused(h.before, old.part[part], -sums[j].part[part]) * h.over_after;
            sums[j] = scaled(sum_of(old, top[j]), h.over_sum);
        }
        last = v;
    }
    for (int j = first > work->a_packs ? first : work->a_packs; j < end; j++) {
        pack dot = zero_pack();
        for (int i = 0; i < rows; i++) {
            const pack left =
                minus_product(work->chunk[i * stride + j], last.entries[i * last.step], sums[j]);
            dot = minus_product(dot, conjugate_of(left), left);
        }
        work->squares[j - work->a_packs] -= dot.part[0];
    }
}

/* A system alone is one panel, since its finished columns become junk. */
NOINLINE void qr_fold_chunk(qr_work *shared, int rows, bool alone) {
    const qr_work work = *shared; /* no store can change the copy */
    prefetcher ahead = work.ahead;
    const int panel = alone ? work.packs : QR_PANEL;
    for (int first = 0; first < work.packs; first += panel)
        qr_fold_panel(&work, rows, first, (int)smaller(first + panel, work.packs), alone, &ahead);
    shared->ahead.next = ahead.next;
}

/* Substitutes back through the work's column, which becomes x as it is written. */
NOINLINE column_screen qr_substitute(const qr_work *work, bool alone) {
    pack *y = work->column;
    column_screen seen = {{0}, {0}};
    for (int k = work->n - 1; k >= 0; k--) {
        const pack x = scaled(y[k], 1 / work->diagonal[k]);
        for (int i = 0; i < k; i++)
            y[i] = minus_product(y[i], entry_in_row(work->r + i * work->stride, k, alone), x);
        screen_entry(&seen, work->sizes[k], x);
        y[k] = tidy(x);
    }
    return seen;
}

INLINE int32_t level_in_lane(words levels, int lane) {
    return (int32_t)(levels[lane] >> KEY_SHIFT);
}

/* Screens R in each lane, and returns the lanes that fail, a bit each. */
NOINLINE unsigned qr_screen_matrix(const qr_work *work, mgs_qr_screen screens[LANES], bool alone) {
    words largest = {0}, least = splat_level(MGS_LEVEL_TOP);
    for (int j = 0; j < work->n; j++) {
        words size = level_of((pack){{work->diagonal[j]}});
        least = smaller_key(least, size);
        for (int k = 0; k < j; k++)
            size = larger_key(size, level_of(entry_in_row(work->r + k * work->stride, j, alone)));
        largest = larger_key(largest, work->sizes[j] = size);
        work->column[j] = (pack){{(vector)splat_level((int32_t)mgs_qr_probe_bits(j, IS_DOUBLE))}};
    }
    const column_screen probe = qr_substitute(work, alone);
    unsigned failed = 0;
    for (int lane = 0; lane < LANES; lane++) {
        screens[lane] = (mgs_qr_screen){level_in_lane(largest, lane),
                                        level_in_lane(least, lane),
                                        {level_in_lane(probe.size, lane), level_in_lane(probe.weight, lane)}};
        failed |= (unsigned)!mgs_qr_matrix_passes(&screens[lane], work->m, IS_DOUBLE) << lane;
    }
    return failed;
}

/* Leaves x for one pack of right-hand sides in the work's column, and writes the norms of their residuals.
 * The lanes step through the systems, or if `alone` through the columns. Returns those that fail. */
NOINLINE unsigned qr_solve(const qr_work *work, const mgs_qr_screen screens[LANES], int rhs_pack,
                           const mgs_batch *batch, int64_t system, int64_t column, bool alone) {
    const int64_t nrhs = batch->problem.nrhs;
    for (int i = 0; i < work->n; i++)
        work->column[i] = work->r[i * work->stride + work->a_packs + rhs_pack];
    const column_screen x = qr_substitute(work, alone);
    const vector norms = square_root(work->squares[rhs_pack]);
    const words residuals = level_of((pack){{norms}});
    unsigned failed = 0;
    for (int lane = 0; lane < LANES && column < nrhs; lane++, system += !alone, column += alone) {
        const mgs_screen_column seen = {level_in_lane(x.size, lane), level_in_lane(x.weight, lane)};
        if (!mgs_qr_solution_passes(&screens[lane], seen, level_in_lane(residuals, lane), work->m,
                                    IS_DOUBLE) &&
            !mgs_rhs_is_zero(batch, system, column))
            failed |= 1U << lane;
        if (mgs_problem_has(&batch->problem, MGS_RESIDUAL_NORMS))
            ((real *)batch->residual_norms)[system * nrhs + column] = norms[lane];
    }
    return failed;
}

#endif
