/* A solve with stored factors and one right-hand side, one system a lane. Each entry of the factors is used
 * once, so it goes from memory to its multiply-add, and the factors are never copied. */
#ifndef MGS_KERNELS_CPU_LU_STORED_H
#define MGS_KERNELS_CPU_LU_STORED_H

#include "kernels/cpu/check.h"
#include "kernels/cpu/lu/stored_unrolled.h"

enum {
    STORED_TILE = PIECE_LANES / PARTS, /* entries that are fetched together */
    STORED_TILE_LINES = (STORED_TILE * sizeof(pack) + LINE_BYTES - 1) / LINE_BYTES
};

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

static bool stored_accepts(const mgs_problem *problem) {
    /* A group of systems and the next one should fit the second-level cache. */
    enum { MAX_BYTES = 300 << 10 };
    const int64_t n = problem->n;
    return problem->operation == MGS_OPERATION_LU_SOLVE && problem->nrhs == 1 &&
           (n >= STORED_PIVOTS || stored_unrolls(problem)) && n * n * (int64_t)sizeof(pack) <= MAX_BYTES;
}

static void stored_measure(const mgs_problem *problem, arena *workspace) {
    stored_layout(problem, workspace);
}

/* Solves the systems `from` to `count`, whole vectors of them. */
static void stored_solve(const mgs_batch *batch, int64_t from, int64_t count, checker *check,
                         void *workspace) {
    (void)check;
    if (stored_unrolls(&batch->problem))
        stored_unrolled(batch, from, count);
    else
        stored_looped(batch, from, count, workspace);
}

#endif
