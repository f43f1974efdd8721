/* The Cholesky operations, one system a lane. */
#ifndef MGS_KERNELS_CPU_CHOLESKY_LANES_H
#define MGS_KERNELS_CPU_CHOLESKY_LANES_H

#include "kernels/cpu/cholesky/results.h"
#include "kernels/cpu/cholesky/solve.h"
#include "kernels/cpu/stored_screen.h"
#include "kernels/cpu/transpose.h"

/* From rows of this length on, it pays to pass over the unread triangle. */
enum { TRIANGLE_ONLY_BYTES = 2 * LINE_BYTES };

/* The rows of a triangle are too short for the hardware to foresee, so a large group asks for them. */
enum { NEAREST_CACHE_BYTES = 48 << 10, ROWS_AHEAD = 3 };

typedef struct definite_group {
    definite_work work;
    pack *columns;              /* b, and then x, column after column */
    int32_t *a_slots, *b_slots; /* the vector that takes each real number of a system */
} definite_group;

static definite_group definite_group_layout(const mgs_problem *problem, arena *space) {
    const int64_t n = problem->n;
    definite_group group = {definite_layout(problem, false, space)};
    group.columns = take(space, n * problem->nrhs, sizeof(pack));
    group.a_slots = take(space, n * n * PARTS, sizeof(int32_t));
    group.b_slots = take(space, n * problem->nrhs * PARTS, sizeof(int32_t));
    return group;
}

static void definite_gather(const definite_group *group, const real *a, mgs_triangle triangle) {
    const definite_work *work = &group->work;
    const int n = work->n, length = n * PARTS;
    const bool is_whole = sizeof(real) * length < TRIANGLE_ONLY_BYTES;
    if (is_whole)
        gather_adjacent(a, n * length, group->a_slots, (vector *)work->upper, work->ahead);
    const bool outgrows_cache = sizeof(vector) * n * length > NEAREST_CACHE_BYTES;
    for (int line = 0; line < n && !is_whole; line++) {
        const int taken =
            (int)smaller(round_up((work->by_rows ? n - line : line + 1) * PARTS, PIECE_LANES), length);
        const int first = line * length + (work->by_rows ? length - taken : 0);
        const real *runs[LANES];
        for (int64_t lane = 0; lane < LANES; lane++)
            runs[lane] = a + lane * n * length + first;
        if (outgrows_cache && line + ROWS_AHEAD < n)
            for (int lane = 0; lane < LANES; lane++)
                prefetch_nearest(runs[lane] + ROWS_AHEAD * length,
                                 (int64_t)sizeof(real) * taken + LINE_BYTES);
        gather_runs(runs, taken, group->a_slots + first, (vector *)work->upper, work->ahead);
    }
    for (int i = 0; i < n && IS_COMPLEX && triangle == MGS_LOWER; i++)
        for (int j = i + 1; j < n; j++)
            work->upper[i * work->stride + j] = conjugate_of(work->upper[i * work->stride + j]);
}

static words definite_solve_stored_group(const definite_group *group, int64_t nrhs) {
    const int n = group->work.n;
    const words none = {0};
    words status = definite_adopt_factor(&group->work, false);
    words root = splat_word(EXPONENT_BITS), least_x = root, widest_x = none;
    for (int k = 0; k < n; k++)
        root = smaller_key(root, (words)definite_pivot(&group->work, k, false) & EXPONENT_BITS);
    for (int64_t column = 0; column < nrhs; column++) {
        const words widest = definite_solve_stored(&group->work, group->columns + column * n, false);
        least_x = smaller_key(least_x, widest);
        widest_x = larger_key(widest_x, widest);
    }
    status =
        choose_words(is_nonfinite(widest_x) & equal(status, none), splat_word(MGS_STATUS_NONFINITE), status);
    const mask solved = equal(status, none);
    for (int64_t i = 0; i < n * nrhs; i++)
        group->columns[i] = choose_pack(solved, group->columns[i], nan_pack());
    return marked_if(may_have_underflowed(level_of_bits(root) + scale_ratio(root), least_x), status);
}

/* Does the operation on the loaded group of systems that starts at `first`. Returns the status. */
static words definite_operate_group(definite_group *group, const mgs_batch *batch, int64_t first,
                                    checker *check) {
    const mgs_problem *problem = &batch->problem;
    definite_work *work = &group->work;
    const int n = problem->n, b_length = n * (int)problem->nrhs * PARTS;
    if (work->is_stored) {
        const words status = definite_solve_stored_group(group, problem->nrhs);
        scatter_adjacent((real *)batch->x + first * b_length, b_length, group->b_slots,
                         (vector *)group->columns);
        return status;
    }
    const bool due = check->next < first + LANES;
    if (due || mgs_cholesky_passes(problem) > 0)
        definite_keep_original(work);
    screen seen = start_screen();
    if (problem->nrhs == 0)
        definite_factor_and_screen(work, false, &seen, false);
    vector ratio = {0};
    for (int64_t column = 0; column < problem->nrhs; column++) {
        work->b = group->columns + column * n;
        definite_solve(work, batch, first, column, &seen, false);
        ratio = due ? larger(ratio, definite_ratio(work, false)) : ratio;
        for (int i = 0; i < n; i++)
            work->b[i] = work->x[i];
    }
    if (b_length > 0)
        scatter_adjacent((real *)batch->x + first * b_length, b_length, group->b_slots,
                         (vector *)group->columns);
    if (problem->operation == MGS_OPERATION_CHOLESKY_LOGDET)
        definite_write_logdets(work, (real *)batch->x + first * 2 * PARTS, false);
    if (problem->operation == MGS_OPERATION_CHOLESKY_FACTOR) {
        definite_take_roots(work, problem->triangle, false);
        scatter_adjacent((real *)batch->x + first * n * n * PARTS, n * n * PARTS, group->a_slots,
                         (vector *)work->upper);
    }
    const words status = screen_status(&seen, n, problem->operation);
    return due ? judge_lanes(check, first, ratio, status) : status;
}

/* Does the systems `from` to `count`, whole vectors of them. */
static void definite_lanes(const mgs_batch *batch, int64_t from, int64_t count, checker *check,
                           void *workspace) {
    const mgs_problem *problem = &batch->problem;
    definite_group group = definite_group_layout(problem, &(arena){workspace, 0});
    definite_work *work = &group.work;
    const int n = problem->n, nrhs = (int)problem->nrhs, a_length = n * n * PARTS,
              b_length = n * nrhs * PARTS;
    const int64_t a_bytes = (int64_t)sizeof(vector) * a_length, lead = systems_ahead(a_bytes);
    const real *a = batch->a, *b = batch->b;
    fill_slots(work->by_rows ? MGS_ROW_MAJOR : MGS_COLUMN_MAJOR, n, n, (int)work->stride, 0, group.a_slots);
    fill_slots(problem->layout == MGS_ROW_MAJOR ? MGS_COLUMN_MAJOR : MGS_ROW_MAJOR, nrhs, n, n, 0,
               group.b_slots);
    *work->ahead = (prefetcher){0};
    /* No result depends on the padding, but subnormal junk in it would be slow. */
    memset(work->upper, 0, sizeof(pack) * round_up(n, DEFINITE_ROWS) * work->stride);

    for (int64_t first = from; first < count; first += LANES) {
        const int64_t ahead = first + lead < count ? first + lead : first;
        prefetch_round(work->ahead, a + ahead * a_length, a_bytes);
        definite_gather(&group, a + first * a_length, problem->triangle);
        if (b_length > 0) {
            gather_adjacent(b + first * b_length, b_length, group.b_slots, (vector *)group.columns,
                            work->ahead);
            prefetch_bytes(b + ahead * b_length, (int64_t)sizeof(vector) * b_length);
            prefetch_bytes((real *)batch->x + ahead * b_length, (int64_t)sizeof(vector) * b_length);
        }
        store_status(batch->status + first, definite_operate_group(&group, batch, first, check));
    }
}

#endif
