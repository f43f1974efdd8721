/* A solve with stored factors and one right-hand side, one system a lane. Each entry of the factors is used
 * once, so it goes from memory to its multiply-add, and the factors are never copied. */
#ifndef MGS_KERNELS_CPU_LU_STORED_H
#define MGS_KERNELS_CPU_LU_STORED_H

#include "kernels/cpu/check.h"
#include "kernels/cpu/lu/listed.h"
#include "kernels/cpu/stored_screen.h"
#include "kernels/cpu/transpose.h"

enum {
    STORED_UNROLLED_MAX_N = IS_COMPLEX ? 3 : BY_PRECISION(8, 12),
    STORED_TILE = PIECE_LANES / PARTS, /* entries that are fetched together */
    STORED_TILE_LINES = (STORED_TILE * sizeof(pack) + LINE_BYTES - 1) / LINE_BYTES,
    STORED_PIVOTS = sizeof(piece) / sizeof(int32_t) /* likewise; also the least n that is not unrolled */
};

/* rows[k][lane] becomes pivot k of that lane. */
INLINE void stored_gather_pivots(int n, real *const pivots[LANES], words *rows) {
    enum { PER_WORD = 1 + IS_DOUBLE };
    for (int next = 0; next < n; next += STORED_PIVOTS) {
        const int at = next + STORED_PIVOTS <= n ? next : n - STORED_PIVOTS;
        const real *runs[LANES];
        vector fetched[PIECE_LANES];
        UNROLL
        for (int64_t lane = 0; lane < LANES; lane++)
            runs[lane] = (const void *)((const int32_t *)pivots[lane] + at);
        gather_tile(runs, 0, PIECE_LANES, fetched);
        UNROLL
        for (int e = 0; e < STORED_PIVOTS; e++)
            rows[at + e] = ((words)fetched[e / PER_WORD] >> e % PER_WORD * 32) & (word)UINT32_MAX;
    }
}

/* The same for systems that lie end to end, and any n that is known when compiling. */
INLINE void stored_gather_packed_pivots(int n, const int32_t *from, words *rows) {
    if (n < STORED_PIVOTS) {
        words widened[STORED_PIVOTS];
        UNROLL
        for (int64_t k = 0; k < n; k++)
            widened[k] = load_int32s(from + k * LANES);
        gather_packed((const real *)widened, n, (vector *)rows);
        return;
    }
    real *pivots[LANES];
    UNROLL
    for (int64_t lane = 0; lane < LANES; lane++)
        pivots[lane] = (real *)(from + lane * n);
    stored_gather_pivots(n, pivots, rows);
}

/* Makes the pivots count from 0. Returns the lanes that have one out of range, which exchange nothing there.
 */
INLINE mask stored_check_pivots(int n, words *rows) {
    mask any_outside = {0};
    UNROLL_4
    for (int k = 0; k < n; k++) {
        const mask outside = greater(splat_word(k + 1), rows[k]) | greater(rows[k], splat_word(n));
        rows[k] = choose_words(outside, splat_word(k + 1), rows[k]) - 1;
        any_outside |= outside;
    }
    return any_outside;
}

/* The rare group that may hold a flagged system. Makes x NaN where it has failed, and marks the others
 * for screen_stored_solve. */
NOINLINE __attribute__((cold)) words stored_flag(const mgs_batch *batch, int64_t first, mask bad_pivots,
                                                 pack *x) {
    const int n = batch->problem.n;
    real *factors[LANES];
    find_runs(batch, MGS_A, first, mgs_problem_matrix_bytes(&batch->problem), factors);
    const words none = {0}, nonfinite = splat_word(MGS_STATUS_NONFINITE);
    words widest = none;
    for (int k = 0; k < n; k++)
        widest = widest_exponent(widest, x[k]);
    words status = choose_words(is_nonfinite(widest), nonfinite, none);
    for (int64_t k = n - 1; k >= 0; k--) {
        pack pivot = zero_pack();
        for (int64_t lane = 0; lane < LANES; lane++)
            for (int part = 0; part < PARTS; part++)
                pivot.part[part][lane] = factors[lane][k * (n + 1) * PARTS + part];
        status = pivot_status(pivot, (int)k, status);
    }
    status = choose_words(bad_pivots, nonfinite, status);
    for (int k = 0; k < n; k++)
        x[k] = choose_pack(equal(status, none), x[k], nan_pack());
    return choose_words(equal(status, none), splat_word(MGS_STATUS_SUSPECT), status);
}

/* The range of the exponents that decide whether stored_flag is needed. */
typedef struct exponent_range {
    words least_pivot, widest_pivot, widest_x;
} exponent_range;

INLINE pack stored_reciprocal(exponent_range *seen, pack pivot) {
    seen->least_pivot = smaller_key(seen->least_pivot, magnitude_bits(pivot, EXPONENT_BITS));
    seen->widest_pivot = widest_exponent(seen->widest_pivot, pivot);
    return reciprocal(pivot);
}

INLINE bool stored_may_be_flagged(exponent_range seen, mask otherwise) {
    return any(otherwise | is_nonfinite(larger_key(seen.widest_pivot, seen.widest_x)) |
               equal(seen.least_pivot, splat_word(0)) |
               may_have_underflowed(level_of_bits(seen.least_pivot), seen.widest_x));
}

/* gather_packed, which takes most of a solve's time and so sets the pace of the prefetches. */
INLINE void stored_gather_factors(const real *from, int length, bool prefetches, vector *to) {
    enum { STEP = STREAM_STEP_BYTES / VECTOR_BYTES };
    const real *runs[LANES];
    UNROLL
    for (int64_t lane = 0; lane < LANES; lane++)
        runs[lane] = from + lane * length;
    UNROLL
    for (int64_t step = 0; step < length; step += STEP) {
        UNROLL
        for (int64_t next = step; next < smaller(step + STEP, length); next += PIECE_LANES) {
            const int64_t at = smaller(next, length - PIECE_LANES);
            gather_tile(runs, at, PIECE_LANES, to + at);
        }
        if (prefetches)
            prefetch_streams(from + step * LANES);
    }
}

/* Straight-line code, for A itself and not its transpose. */
INLINE void stored_unrolled_n(int n, const mgs_batch *batch, int64_t from, int64_t count) {
    const int a_length = n * n * PARTS, b_length = n * PARTS;
    const bool row_major = batch->problem.layout == MGS_ROW_MAJOR;
    const int64_t down = row_major ? n : 1, right = row_major ? 1 : n;
    const int64_t lead = (PREFETCH_DISTANCE / ((int64_t)sizeof(pack) * n * n) + 1) * LANES;
    const int64_t prefetch_end = count - STREAM_REACH_BYTES / ((int64_t)sizeof(real) * a_length);
    const real *all_a = batch->a, *all_b = batch->b;
    const int32_t *all_pivots = batch->pivots;
    real *all_x = batch->x;
    int32_t *all_status = batch->status;

    for (int64_t first = from; first < count; first += LANES) {
        const int64_t ahead = first + lead < count ? first + lead : first;
        pack a[STORED_UNROLLED_MAX_N * STORED_UNROLLED_MAX_N], y[STORED_UNROLLED_MAX_N];
        words rows[STORED_UNROLLED_MAX_N], status = {0};
        exponent_range seen = {.least_pivot = splat_word(EXPONENT_BITS)};
        stored_gather_factors(all_a + first * a_length, a_length, first < prefetch_end, (vector *)a);
        gather_packed(all_b + first * b_length, b_length, (vector *)y);
        stored_gather_packed_pivots(n, all_pivots + first * n, rows);
        const mask bad_pivots = stored_check_pivots(n, rows);
        prefetch_nearest(all_b + ahead * b_length, (int64_t)sizeof(pack) * n);
        UNROLL
        for (int k = 0; k + 1 < n; k++) {
            const pack displaced = y[k];
            UNROLL
            for (int i = k + 1; i < n; i++) {
                UNROLL
                for (int part = 0; part < PARTS; part++)
                    exchange(equal(rows[k], splat_word(i)), displaced.part[part], &y[k].part[part],
                             &y[i].part[part]);
            }
        }
        prefetch_nearest(all_pivots + ahead * n, (int64_t)sizeof(int32_t) * LANES * n);
        UNROLL
        for (int k = 0; k < n; k++) {
            UNROLL
            for (int i = k + 1; i < n; i++)
                y[i] = minus_product(y[i], a[i * down + k * right], y[k]);
        }
        UNROLL
        for (int64_t k = n - 1; k >= 0; k--) {
            y[k] = product(y[k], stored_reciprocal(&seen, a[k * (n + 1)]));
            UNROLL
            for (int i = 0; i < k; i++)
                y[i] = minus_product(y[i], a[i * down + k * right], y[k]);
            y[k] = tidy(y[k]);
            seen.widest_x = widest_exponent(seen.widest_x, y[k]);
        }
        if (stored_may_be_flagged(seen, bad_pivots)) {
            pack x[STORED_UNROLLED_MAX_N]; /* so that y can stay in registers */
            memcpy(x, y, sizeof(pack) * n);
            status = stored_flag(batch, first, bad_pivots, x);
            memcpy(y, x, sizeof(pack) * n);
        }
        prefetch_nearest(all_x + ahead * b_length, (int64_t)sizeof(pack) * n);
        prefetch_nearest(all_status + ahead, 1);
        scatter_packed(all_x + first * b_length, b_length, (const vector *)y);
        store_status(all_status + first, status);
    }
}

/* Applies the entries `skipped` to `end` of the tile that starts at entry `at` of a line. Along a row they
 * reduce `own`, the line's unknown; along a column `own` reduces the others. */
INLINE void stored_apply_tile(const real *const runs[LANES], int64_t line, int64_t at, int skipped, int end,
                              bool by_rows, bool descending, pack *own, pack *y, prefetcher *ahead) {
    pack fetched[STORED_TILE];
    gather_tile(runs, (line + at) * PARTS, PIECE_LANES, (vector *)fetched);
    UNROLL
    for (int step = 0; step < STORED_TILE; step++) {
        const int e = descending ? STORED_TILE - 1 - step : step;
        if (e >= skipped && e < end && by_rows)
            *own = minus_product(*own, fetched[e], y[at + e]);
        else if (e >= skipped && e < end)
            y[at + e] = minus_product(y[at + e], fetched[e], *own);
    }
    prefetch_steps(ahead, STORED_TILE_LINES);
}

/* Applies the entries of line k before its diagonal, or after it, from the far end towards the diagonal. */
INLINE void stored_apply_line(const real *const runs[LANES], int64_t n, int64_t k, bool by_rows, bool after,
                              pack *own, pack *y, prefetcher *ahead) {
    const int odd = (int)((uint64_t)(after ? n - 1 - k : k) % STORED_TILE);
    if (after) {
        if (odd)
            stored_apply_tile(runs, k * n, n - STORED_TILE, STORED_TILE - odd, STORED_TILE, by_rows, true,
                              own, y, ahead);
        for (int64_t at = n - odd - STORED_TILE; at > k; at -= STORED_TILE)
            stored_apply_tile(runs, k * n, at, 0, STORED_TILE, by_rows, true, own, y, ahead);
    } else {
        if (odd)
            stored_apply_tile(runs, k * n, 0, 0, odd, by_rows, false, own, y, ahead);
        for (int64_t at = odd; at < k; at += STORED_TILE)
            stored_apply_tile(runs, k * n, at, 0, STORED_TILE, by_rows, false, own, y, ahead);
    }
}

/* Substitutes through one triangle, whose diagonal is ones if `reciprocals` is null. */
INLINE void stored_sweep(const real *const runs[LANES], int64_t n, bool by_rows, bool backward,
                         const pack *reciprocals, pack *y, prefetcher *ahead) {
    for (int64_t step = 0; step < n; step++) {
        const int64_t k = backward ? n - 1 - step : step;
        pack own = y[k];
        if (by_rows)
            stored_apply_line(runs, n, k, true, backward, &own, y, ahead);
        y[k] = own = reciprocals ? product(own, reciprocals[k]) : own;
        if (!by_rows)
            stored_apply_line(runs, n, k, false, !backward, &own, y, ahead);
    }
}

NOINLINE void stored_substitute(const real *const runs[LANES], int64_t n, bool by_rows, bool transposed,
                                pack *reciprocals, pack *y, exponent_range *range, prefetcher *shared) {
    prefetcher ahead = *shared;
    exponent_range seen = *range;
    pack fetched[STORED_TILE];
    for (int64_t k = 0; k + 1 < n; k++) {
        gather_tile(runs, k * (n + 1) * PARTS, PIECE_LANES, (vector *)fetched);
        reciprocals[k] = stored_reciprocal(&seen, fetched[0]);
        prefetch_steps(&ahead, 1);
    }
    gather_tile(runs, (n * n - STORED_TILE) * PARTS, PIECE_LANES, (vector *)fetched);
    reciprocals[n - 1] = stored_reciprocal(&seen, fetched[STORED_TILE - 1]);
    *range = seen;

    const pack *first = transposed ? reciprocals : NULL, *second = transposed ? NULL : reciprocals;
    if (by_rows) {
        stored_sweep(runs, n, true, false, first, y, &ahead);
        stored_sweep(runs, n, true, true, second, y, &ahead);
    } else {
        stored_sweep(runs, n, false, false, first, y, &ahead);
        stored_sweep(runs, n, false, true, second, y, &ahead);
    }
    shared->next = ahead.next;
}

NOINLINE void stored_exchange(int n, const words *rows, bool backward, pack *y) {
    for (int step = 0; step + 1 < n; step++) {
        const int k = backward ? n - 2 - step : step;
        if (!any(greater(rows[k], splat_word(k))))
            continue;
        UNROLL
        for (int part = 0; part < PARTS; part++) {
            UNROLL
            for (int lane = 0; lane < LANES; lane++) {
                real *upper = (real *)&y[k].part[part] + lane;
                real *lower = (real *)&y[rows[k][lane]].part[part] + lane;
                const real displaced = *upper;
                *upper = *lower;
                *lower = displaced;
            }
        }
    }
}

typedef struct stored_work {
    pack *y, *reciprocals;
    words *rows;
    line_list lines;
} stored_work;

static stored_work stored_layout(const mgs_problem *problem, arena *space) {
    stored_work work;
    work.y = take(space, problem->n, sizeof(pack));
    work.reciprocals = take(space, problem->n, sizeof(pack));
    work.rows = take(space, problem->n, sizeof(words));
    work.lines = line_list_layout(problem, space);
    return work;
}

static void stored_looped(const mgs_batch *batch, int64_t from, int64_t count, void *workspace) {
    const mgs_problem *problem = &batch->problem;
    const stored_work work = stored_layout(problem, &(arena){workspace, 0});
    const int n = problem->n, a_length = n * n * PARTS, b_length = n * PARTS;
    const int64_t a_bytes = (int64_t)sizeof(pack) * n * n, lead = prefetch_lead(problem);
    const bool transposed = problem->transpose != MGS_NOT_TRANSPOSED;
    const bool conjugated = IS_COMPLEX && problem->transpose == MGS_ADJOINT;
    const bool by_rows = (problem->layout == MGS_ROW_MAJOR) != transposed;
    const real *a = batch->a, *b = batch->b;
    real *x = batch->x;
    prefetcher fetch = {.next = (uintptr_t)a};
    const bool is_listed = mgs_problem_is_listed(problem);

    for (int64_t first = from; first < count; first += LANES) {
        const int64_t ahead = first + lead < count ? first + lead : first;
        real *a_runs[LANES], *b_runs[LANES], *x_runs[LANES], *pivots[LANES];
        find_runs(batch, MGS_A, first, a_bytes / LANES, a_runs);
        find_runs(batch, MGS_B, first, b_length * (int64_t)sizeof(real), b_runs);
        find_runs(batch, MGS_X, first, b_length * (int64_t)sizeof(real), x_runs);
        find_runs(batch, MGS_PIVOTS, first, n * (int64_t)sizeof(int32_t), pivots);
        for (int next = 0; next < n; next += STORED_TILE) {
            const int64_t at = smaller(next, n - STORED_TILE);
            pack fetched[STORED_TILE];
            gather_tile((const real *const *)b_runs, at * PARTS, PIECE_LANES, (vector *)fetched);
            UNROLL
            for (int e = 0; e < STORED_TILE; e++)
                work.y[at + e] = conjugated ? conjugate_of(fetched[e]) : fetched[e];
        }
        if (!is_listed)
            prefetch_bytes(b + ahead * b_length, (int64_t)sizeof(pack) * n);
        stored_gather_pivots(n, pivots, work.rows);
        const mask bad_pivots = stored_check_pivots(n, work.rows);
        if (!is_listed) {
            prefetch_bytes(batch->pivots + ahead * n, (int64_t)sizeof(int32_t) * LANES * n);
            prefetch_round(&fetch, a + ahead * a_length, a_bytes);
        } else if (ahead > first) {
            prefetch_listed_round(&fetch, batch, ahead, &work.lines);
        }

        exponent_range seen = {.least_pivot = splat_word(EXPONENT_BITS)};
        if (!transposed)
            stored_exchange(n, work.rows, false, work.y);
        stored_substitute((const real *const *)a_runs, n, by_rows, transposed, work.reciprocals, work.y,
                          &seen, &fetch);
        if (transposed)
            stored_exchange(n, work.rows, true, work.y);

        if (!is_listed)
            prefetch_bytes(x + ahead * b_length, (int64_t)sizeof(pack) * n);
        finish_listed_round(&fetch);
        for (int k = 0; k < n; k++) {
            work.y[k] = tidy(conjugated ? conjugate_of(work.y[k]) : work.y[k]);
            seen.widest_x = widest_exponent(seen.widest_x, work.y[k]);
        }
        words status = {0};
        if (stored_may_be_flagged(seen, bad_pivots |
                                            spoils_transpose(problem, seen.least_pivot, seen.widest_pivot)))
            status = stored_flag(batch, first, bad_pivots, work.y);
        store_statuses(batch, first, status);
        for (int next = 0; next < n; next += STORED_TILE) {
            const int64_t at = smaller(next, n - STORED_TILE);
            pack fetched[STORED_TILE];
            UNROLL
            for (int e = 0; e < STORED_TILE; e++)
                fetched[e] = work.y[at + e];
            scatter_tile(x_runs, at * PARTS, PIECE_LANES, (vector *)fetched);
        }
    }
}

static bool stored_may_unroll(const mgs_problem *problem) {
    return problem->transpose == MGS_NOT_TRANSPOSED && !mgs_problem_is_listed(problem);
}

static bool stored_accepts(const mgs_problem *problem) {
    /* A group of systems and the next one should fit the second-level cache. */
    enum { MAX_BYTES = 300 << 10 };
    const int64_t n = problem->n, least_n = stored_may_unroll(problem) ? 2 : STORED_PIVOTS;
    return problem->operation == MGS_OPERATION_LU_SOLVE && problem->nrhs == 1 && n >= least_n &&
           n * n * (int64_t)sizeof(pack) <= MAX_BYTES;
}

static void stored_measure(const mgs_problem *problem, arena *workspace) {
    stored_layout(problem, workspace);
}

/* Solves the systems `from` to `count`, whole vectors of them. */
static void stored_solve(const mgs_batch *batch, int64_t from, int64_t count, checker *check,
                         void *workspace) {
    (void)check;
    switch (stored_may_unroll(&batch->problem) ? batch->problem.n : 0) {
    case 2:
        stored_unrolled_n(2, batch, from, count);
        break;
    case 3:
        stored_unrolled_n(3, batch, from, count);
        break;
#if !IS_COMPLEX
    case 4:
        stored_unrolled_n(4, batch, from, count);
        break;
    case 5:
        stored_unrolled_n(5, batch, from, count);
        break;
    case 6:
        stored_unrolled_n(6, batch, from, count);
        break;
    case 7:
        stored_unrolled_n(7, batch, from, count);
        break;
    case 8:
        stored_unrolled_n(8, batch, from, count);
        break;
#endif
#if IS_DOUBLE && !IS_COMPLEX && VECTOR_BYTES > 16
    case 9:
        stored_unrolled_n(9, batch, from, count);
        break;
    case 10:
        stored_unrolled_n(10, batch, from, count);
        break;
    case 11:
        stored_unrolled_n(11, batch, from, count);
        break;
    case 12:
        stored_unrolled_n(12, batch, from, count);
        break;
#endif
    default:
        stored_looped(batch, from, count, workspace);
    }
}

#endif
