/* A solve with small stored factors and one right-hand side, one system a lane: straight-line code for each
 * n. */
#ifndef MGS_KERNELS_CPU_LU_STORED_UNROLLED_H
#define MGS_KERNELS_CPU_LU_STORED_UNROLLED_H

#include "kernels/cpu/lu/stored_checks.h"
#include "kernels/cpu/lu/unrolled.h"

enum { STORED_UNROLLED_MAX_N = !IS_COMPLEX && IS_DOUBLE && VECTOR_BYTES > 16 ? 12 : UNROLLED_MAX_N };

/* stored_gather_pivots for systems that lie end to end, and any n that is known when compiling. */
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

/* gather_packed, which takes most of a solve's time and so sets the pace of the prefetches. */
INLINE void stored_gather_factors(const real *from, int length, bool prefetches, vector *to) {
    enum { STEP = STREAM_STEP_BYTES / VECTOR_BYTES };
    if (length < PIECE_LANES) {
        gather_packed(from, length, to);
        return;
    }
    const real *runs[LANES];
    find_adjacent_runs(from, length, runs);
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

INLINE void stored_unrolled_exchange(int n, const words *rows, bool backward, pack *y) {
    UNROLL
    for (int step = 0; step + 1 < n; step++) {
        const int k = backward ? n - 2 - step : step;
        mask chosen[STORED_UNROLLED_MAX_N];
        UNROLL
        for (int i = k + 1; i < n; i++)
            chosen[i] = equal(rows[k], splat_word(i));
        unrolled_swap(n, k, chosen, y);
    }
}

/* If `transposed`, `a` is read as the factors' transpose, whose lower triangle has the pivots. */
INLINE void stored_unrolled_substitute(int n, bool transposed, const pack *a, bool by_rows,
                                       exponent_range *seen, pack *y) {
    const int64_t down = by_rows ? n : 1, right = by_rows ? 1 : n;
    const pack first_b = y[0];
    UNROLL
    for (int64_t k = 0; k < n; k++) {
        if (transposed)
            y[k] = product(y[k], stored_reciprocal(seen, a[k * (n + 1)]));
        UNROLL
        for (int64_t i = k + 1; i < n; i++)
            y[i] = minus_product(y[i], a[i * down + k * right], y[k]);
    }
    UNROLL
    for (int64_t k = n - 1; k >= 0; k--) {
        if (!transposed)
            y[k] = product(y[k], stored_reciprocal(seen, a[k * (n + 1)]));
        UNROLL
        for (int i = 0; i < k; i++)
            y[i] = minus_product(y[i], a[i * down + k * right], y[k]);
        if (n == 1)
            y[0] = corrected_quotient(y[0], first_b, a[0], reciprocal(a[0]));
        seen->widest_x = widest_exponent(seen->widest_x, y[k]);
    }
}

INLINE void stored_unrolled_n(int n, bool transposed, const mgs_batch *batch, int64_t from, int64_t count) {
    const int a_length = n * n * PARTS, b_length = n * PARTS;
    const bool by_rows = (batch->problem.layout == MGS_ROW_MAJOR) != transposed;
    const bool conjugated = IS_COMPLEX && transposed && batch->problem.transpose == MGS_ADJOINT;
    const int64_t lead = systems_ahead((int64_t)sizeof(pack) * n * n);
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
        for (int k = 0; k < n; k++)
            y[k] = conjugated ? conjugate_of(y[k]) : y[k];
        if (!transposed)
            stored_unrolled_exchange(n, rows, false, y);
        prefetch_nearest(all_pivots + ahead * n, (int64_t)sizeof(int32_t) * LANES * n);
        stored_unrolled_substitute(n, transposed, a, by_rows, &seen, y);
        if (transposed)
            stored_unrolled_exchange(n, rows, true, y);
        UNROLL
        for (int k = 0; k < n; k++)
            y[k] = tidy(conjugated ? conjugate_of(y[k]) : y[k]);
        const mask doubted =
            transposed ? bad_pivots | spoils_transpose(&batch->problem, seen.least_pivot, seen.widest_pivot)
                       : bad_pivots;
        if (stored_may_be_flagged(seen, doubted)) {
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

#define STORED_SIZE(n)                                                                                       \
    NOINLINE void stored_unrolled_##n(const mgs_batch *batch, int64_t from, int64_t count) {                 \
        if ((n) <= UNROLLED_MAX_N && batch->problem.transpose != MGS_NOT_TRANSPOSED)                         \
            stored_unrolled_n(n, true, batch, from, count);                                                  \
        else if ((n) <= STORED_UNROLLED_MAX_N)                                                               \
            stored_unrolled_n(n, false, batch, from, count);                                                 \
    }
#define STORED_SIZES(each)                                                                                   \
    each(1) each(2) each(3) each(4) each(5) each(6) each(7) each(8) each(9) each(10) each(11) each(12)
STORED_SIZES(STORED_SIZE)

static bool stored_unrolls(const mgs_problem *problem) {
    const int most = problem->transpose == MGS_NOT_TRANSPOSED ? STORED_UNROLLED_MAX_N : UNROLLED_MAX_N;
    return problem->n <= most && !mgs_problem_is_listed(problem);
}

static void stored_unrolled(const mgs_batch *batch, int64_t from, int64_t count) {
#define STORED_ROW(n) stored_unrolled_##n,
    static __typeof__(stored_unrolled_1) *const sizes[] = {STORED_SIZES(STORED_ROW)};
    sizes[batch->problem.n - 1](batch, from, count);
}

#endif
