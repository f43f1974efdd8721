/* Least squares on vectors, in the two arrangements of kernels/cpu/columns.h. A chunk of rows at a time is
 * folded into R, so the work stays in the cache however tall A is. */
#ifndef MGS_KERNELS_CPU_QR_REFLECTIONS_H
#define MGS_KERNELS_CPU_QR_REFLECTIONS_H

#include "kernels/cpu/columns.h"
#include "kernels/cpu/prefetch.h"
#include "kernels/cpu/screen.h"
#include "kernels/qr.h"

enum {
    QR_STRIP = (REGISTERS == 32 ? 8 : 6) / PARTS, /* packs whose sums run together, in registers */
    /* With the widest real vectors, a store costs more than doing its multiply-add again. */
    QR_SKIPS_STORES = VECTOR_BYTES == 64 && !IS_COMPLEX
};

typedef struct reflection {
    vector before, over_after, over_sum;
} reflection;

typedef struct qr_work {
    int n, m;
    int a_packs, packs; /* of a row of A, and of [A | b] */
    int64_t stride;
    pack *r;         /* by rows; its diagonal, and what lies under that, are junk */
    pack *chunk;     /* by strips, and each of those by rows */
    pack *spare;     /* a strip: a column of zeros, and for a system alone the vectors of two reflections */
    pack *column;    /* a solution, or rows on their way to the chunk */
    pack *multiples; /* of the last reflection's vector, which each pack of a row has yet to lose */
    pack *unstored;  /* the same for a strip after QR_UNSTORED */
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
    work.column = take(space, n + MGS_QR_MOST_ROWS, sizeof(pack));
    work.multiples = take(space, work.packs, sizeof(pack));
    work.unstored = take(space, QR_STRIP, sizeof(pack));
    work.spare = take(space, (int64_t)MGS_QR_MOST_ROWS * QR_STRIP, sizeof(pack));
    work.chunk = take(space, MGS_QR_MOST_ROWS * round_up(work.packs, QR_STRIP), sizeof(pack));
    work.r = take(space, n * work.stride, sizeof(pack));
    return work;
}

/* Once for all systems. */
static void qr_prepare(qr_work *work) {
    for (int64_t i = 0; i < MGS_QR_MOST_ROWS; i++)
        work->spare[i * QR_STRIP] = zero_pack();
    work->ahead.next = (uintptr_t)work->spare;
}

static void qr_start(const qr_work *work, vector diagonal, bool alone) {
    for (int k = 0; k < work->n; k++) {
        work->diagonal[k] = diagonal;
        for (int j = alone ? k / LANES : k + 1; j < work->packs; j++)
            work->r[k * work->stride + j] = held_pack(zero_pack()); /* a call of memset would cost more */
    }
    memset(work->squares, 0, sizeof(vector) * (work->packs - work->a_packs));
}

/* The top of the chunk's pack j, whose rows are QR_STRIP apart. Only the first strip may be narrow, since it
 * takes the fewest reflections. */
INLINE pack *qr_chunk_column(const qr_work *work, int j) {
    const unsigned place = j + (QR_STRIP - 1 - (work->packs - 1U) % QR_STRIP);
    return work->chunk + place / QR_STRIP * QR_STRIP * MGS_QR_MOST_ROWS + place % QR_STRIP;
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

/* The vector of reflection k, which lies as a column of the chunk does. Reflection -1 changes nothing. */
INLINE pack *qr_vector(const qr_work *work, int k, bool alone) {
    return k < 0 ? work->spare : alone ? work->spare + 1 + (k & 1) : qr_chunk_column(work, k);
}

typedef enum qr_pass {
    QR_LEADING,   /* the strip begins with column k, so it makes the reflection */
    QR_FOLLOWING, /* the reflection is made already */
    QR_UNSTORED,  /* likewise, but the strip stays as it was */
    QR_REPEATING  /* after that, so it finishes two reflections */
} qr_pass;

/* Finishes reflection k - 1 on `width` packs from `first` on, and begins reflection k, so that each is read
 * once. */
INLINE void qr_reflect_strip(qr_work *work, int rows, int k, int first, int width, qr_pass pass, bool alone) {
    const int finished = pass == QR_REPEATING ? 2 : 1;
    pack *const multiples[2] = {work->multiples + first, work->unstored};
    pack factors[2][QR_STRIP], dots[QR_STRIP] = {0};
    pack *row = qr_chunk_column(work, first), *v = qr_vector(work, k, alone);
    const pack *earlier[2];
    const words lane = splat_word(k);
    UNROLL
    for (int e = 0; e < finished; e++) {
        earlier[e] = qr_vector(work, k - finished + e, alone);
        UNROLL
        for (int j = 0; j < width; j++)
            factors[e][j] = multiples[e][j];
    }
    for (const pack *end = row + (int64_t)rows * QR_STRIP; row != end; row += QR_STRIP, v += QR_STRIP) {
        pack lost[2], entry = pass == QR_LEADING ? zero_pack() : held_pack(*v);
        UNROLL
        for (int e = 0; e < finished; earlier[e++] += QR_STRIP)
            lost[e] = held_pack(*earlier[e]);
        UNROLL
        for (int j = 0; j < width; j++) {
            pack reflected = held_pack(row[j]);
            UNROLL
            for (int e = 0; e < finished; e++)
                reflected = minus_product(reflected, lost[e], factors[e][j]);
            if (pass != QR_UNSTORED)
                row[j] = reflected;
            if (pass == QR_LEADING && j == 0)
                entry = alone ? (*v = permute_pack(reflected, lane)) : reflected;
            dots[j] = minus_product(dots[j], conjugate_of(entry), reflected);
        }
        prefetch_step(&work->ahead);
    }
    if (pass == QR_LEADING)
        work->reflections[k] = qr_make_reflection(
            work->diagonal + k, 0 - (alone ? permute_pack(dots[0], lane) : dots[0]).part[0]);
    const reflection h = work->reflections[k];
    pack *top = work->r + k * work->stride + first;
    UNROLL
    for (int64_t j = pass == QR_LEADING && !alone; j < width; j++) {
        const pack old = top[j];
        UNROLL
        for (int part = 0; part < PARTS; part++)
            top[j].part[part] = fused(h.before, old.part[part], -dots[j].part[part]) * h.over_after;
        multiples[pass == QR_UNSTORED][j] = scaled(sum_of(old, top[j]), h.over_sum);
    }
}

/* Gives the strip from pack `first` on the `count` reflections that are made already. Inlined, it would run
 * out of registers. */
NOINLINE void qr_catch_up(qr_work *shared, int rows, int first, int count) {
    qr_work work = *shared; /* no store can change the copy */
    int k = 0;
    for (; QR_SKIPS_STORES && k + 1 < count; k += 2) {
        qr_reflect_strip(&work, rows, k, first, QR_STRIP, QR_UNSTORED, false);
        qr_reflect_strip(&work, rows, k + 1, first, QR_STRIP, QR_REPEATING, false);
    }
    for (; k < count; k++)
        qr_reflect_strip(&work, rows, k, first, QR_STRIP, QR_FOLLOWING, false);
    shared->ahead.next = work.ahead.next;
}

/* Folds the chunk's packs from `first` to `end` into R. */
INLINE void qr_fold_panel(qr_work *shared, int rows, int first, int end, bool alone) {
    const int per_pack = alone ? LANES : 1;
    int k = (int)smaller(first, shared->n);
    for (int j = first; j < end; j++)
        shared->multiples[j] = held_pack(zero_pack());
    if (k > 0)
        qr_catch_up(shared, rows, first, k);
    qr_work work = *shared;
    for (; k < work.n && k / per_pack < end; k++) {
        const int own = k / per_pack, leading = (int)((end - own - 1U) % QR_STRIP) + 1;
        UNROLL
        for (int width = 1; width <= QR_STRIP; width++)
            if (leading == width)
                qr_reflect_strip(&work, rows, k, own, width, QR_LEADING, alone);
        for (int j = own + leading; alone && j < end; j += QR_STRIP)
            qr_reflect_strip(&work, rows, k, j, QR_STRIP, QR_FOLLOWING, alone);
    }
    for (int j = first > work.a_packs ? first : work.a_packs; j < end; j++) {
        const pack *column = qr_chunk_column(&work, j), *last = qr_vector(&work, k - 1, alone);
        pack dot = zero_pack();
        for (int64_t i = 0; i < rows; i++) {
            const pack left = minus_product(column[i * QR_STRIP], last[i * QR_STRIP], work.multiples[j]);
            dot = minus_product(dot, conjugate_of(left), left);
        }
        work.squares[j - work.a_packs] -= dot.part[0];
    }
    shared->ahead.next = work.ahead.next;
}

/* In lanes a panel is one strip, which stays in the nearest cache. A system alone is one panel, since its
 * finished columns become junk. */
NOINLINE void qr_fold_chunk(qr_work *work, int rows, bool alone) {
    if (alone)
        qr_fold_panel(work, rows, 0, work->packs, true);
    else
        for (int first = 0, end = (work->packs - 1) % QR_STRIP + 1; first < work->packs;
             first = end, end += QR_STRIP)
            qr_fold_panel(work, rows, first, end, false);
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
