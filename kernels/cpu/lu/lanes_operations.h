/* Every LU operation, one system a lane, from the steps of lanes.h. */
#ifndef MGS_KERNELS_CPU_LU_LANES_OPERATIONS_H
#define MGS_KERNELS_CPU_LU_LANES_OPERATIONS_H

#include "kernels/cpu/lu/determinants.h"
#include "kernels/cpu/lu/lanes.h"
#include "kernels/cpu/lu/results.h"
#include "kernels/cpu/lu/shift.h"
#include "kernels/cpu/stored_screen.h"

typedef struct lanes_work {
    lanes_group group;
    pack *corrections; /* a column for each of x, with the group's stride */
    determinant_queue *determinants;
    line_list lines;
} lanes_work;

static lanes_work lanes_work_layout(const mgs_problem *problem, arena *space) {
    const mgs_problem plain = as_solve(problem);
    lanes_work work = {.group = lanes_layout(&plain, space)};
    work.lines = line_list_layout(problem, space);
    work.corrections = take(space, problem->refine ? problem->n * work.group.stride : 0, sizeof(pack));
    work.determinants =
        take(space, mgs_operation_multiplies_pivots(problem->operation), sizeof(determinant_queue));
    return work;
}

/* Step k's exchange of rows, for `width` columns. */
NOINLINE void lanes_exchange(lanes_group *group, int k, pack *corner, int64_t width) {
    prefetcher ahead = group->ahead;
    lanes_swap(corner, group->stride, k, group->pivot_rows[k], width * PARTS, &ahead);
    group->ahead.next = ahead.next;
}

/* The elimination leaves each panel of L without the exchanges that came after it. */
static void lanes_order_multipliers(lanes_group *group) {
    for (int k = DEPTH; k + 1 < group->n; k++)
        lanes_exchange(group, k, group->entries, k - k % DEPTH);
}

/* Substitutes through the triangle below the diagonal if `step` is 1, and the one above it if it is -1. */
NOINLINE void lanes_sweep(lanes_group *group, pack *y, int step, bool unit_diagonal) {
    const int64_t n = group->n, start = step > 0 ? 0 : n - 1, down = step * group->stride;
    const pack *column = group->entries + start * (group->stride + 1), *r = group->reciprocals + start;
    y += start * group->stride;
    prefetcher ahead = group->ahead;
    int64_t k = 0;
    for (; k + 1 < n; k += 2) { /* two unknowns a pass halve the stores */
        const pack *m = column + k * step;
        const pack first = y[k * down] = unit_diagonal ? y[k * down] : product(y[k * down], r[k * step]);
        const pack reduced = minus_product(y[(k + 1) * down], m[(k + 1) * down], first);
        const pack second = y[(k + 1) * down] = unit_diagonal ? reduced : product(reduced, r[(k + 1) * step]);
        for (int64_t row = (k + 2) * down, end = n * down; row != end; row += down) {
            y[row] = minus_product(minus_product(y[row], m[row], first), m[row + step], second);
            prefetch_steps(&ahead, 1);
        }
    }
    group->ahead.next = ahead.next;
    if (k < n && !unit_diagonal)
        y[k * down] = product(y[k * down], r[k * step]);
}

/* Turns as many columns as b has into their solutions. If `transposed`, the group holds the factors'
 * transpose. */
NOINLINE void lanes_solve_columns(lanes_group *group, pack *y, bool transposed) {
    const int n = group->n, width = group->columns - n;
    for (int k = 0; k + 1 < n && !transposed; k++)
        lanes_exchange(group, k, y, width);
    for (int j = 0; j < width; j++) {
        lanes_sweep(group, y + j, 1, !transposed);
        lanes_sweep(group, y + j, -1, transposed);
    }
    for (int k = n - 2; k >= 0 && transposed; k--)
        lanes_exchange(group, k, y, width);
}

static void lanes_conjugate_rhs(const lanes_group *group) {
    for (int j = group->n; j < group->columns; j++)
        conjugate_packs(group->entries + j, group->n, group->stride);
}

static words lanes_pivot_status(const lanes_group *group) {
    words later = {0};
    for (int k = group->n - 1; k >= 0; k--)
        later = pivot_status(group->entries[k * (group->stride + 1)], k, later);
    return later;
}

/* Makes x what is written. The status is `earlier` where that is set, and else `nonfinite` where x is so. */
NOINLINE words lanes_finish(const lanes_group *group, words earlier, int32_t nonfinite) {
    const words none = {0};
    words widest = none;
    pack *const end = group->entries + group->n * group->stride;
    for (pack *row = group->entries; row < end; row += group->stride)
        for (int j = group->n; j < group->columns; j++)
            widest = widest_exponent(widest, row[j]);
    const words of_x = choose_words(is_nonfinite(widest), splat_word(nonfinite), none);
    const words status = choose_words(equal(earlier, none), of_x, earlier);
    const mask solved = equal(status, none);
    for (pack *row = group->entries; row < end; row += group->stride)
        for (int j = group->n; j < group->columns; j++)
            row[j] = choose_pack(solved, tidy(row[j]), nan_pack());
    return status;
}

static words lanes_mark_doubtful(const lanes_group *group, const mgs_problem *problem, words status) {
    words least = splat_word(EXPONENT_BITS), widest_pivot = {0};
    for (int k = 0; k < group->n; k++) {
        const words pivot = magnitude_bits(group->entries[k * (group->stride + 1)], EXPONENT_BITS);
        least = smaller_key(least, pivot);
        widest_pivot = larger_key(widest_pivot, pivot);
    }
    mask doubtful = spoils_transpose(problem, least, widest_pivot);
    for (int j = group->n; j < group->columns; j++) {
        words widest = {0};
        for (int k = 0; k < group->n; k++)
            widest = widest_exponent(widest, group->entries[k * group->stride + j]);
        doubtful |= may_have_underflowed(level_of_bits(least), widest);
    }
    return marked_if(doubtful, status);
}

static words lanes_solve_stored(lanes_group *group, const mgs_batch *batch, int64_t first) {
    const int n = group->n;
    const mgs_transpose transpose = batch->problem.transpose;
    real *pivots[LANES];
    find_runs(batch, MGS_PIVOTS, first, n * (int64_t)sizeof(int32_t), pivots);
    words out_of_range = {0};
    for (int k = 0; k < n; k++) {
        words rows = {0};
        UNROLL
        for (int lane = 0; lane < LANES; lane++)
            rows[lane] = ((int32_t *)pivots[lane])[k];
        const mask outside = greater(splat_word(k + 1), rows) | greater(rows, splat_word(n));
        out_of_range = choose_words(outside, splat_word(MGS_STATUS_NONFINITE), out_of_range);
        group->pivot_rows[k] = choose_words(outside, splat_word(k + 1), rows) - 1;
        group->reciprocals[k] = reciprocal(group->entries[k * (group->stride + 1)]);
    }

    if (transpose == MGS_ADJOINT)
        lanes_conjugate_rhs(group);
    if (n == 1)
        memcpy(group->original, group->entries, sizeof(pack) * group->stride);
    lanes_solve_columns(group, group->entries + n, transpose != MGS_NOT_TRANSPOSED);
    if (n == 1)
        lanes_correct_quotients(group);
    if (transpose == MGS_ADJOINT)
        lanes_conjugate_rhs(group);
    const words none = {0};
    const words of_factors = choose_words(equal(out_of_range, none), lanes_pivot_status(group), out_of_range);
    return lanes_mark_doubtful(group, &batch->problem, lanes_finish(group, of_factors, MGS_STATUS_NONFINITE));
}

static void lanes_refine(lanes_work *work, int passes) {
    lanes_group *group = &work->group;
    const int64_t n = group->n, stride = group->stride, width = group->columns - n;
    pack *x = group->entries + n, *d = work->corrections;
    lanes_order_multipliers(group);
    for (int pass = 0; pass < passes; pass++) {
        for (int64_t j = 0; j < width; j++)
            for (int64_t row = 0; row < n * stride; row += stride) {
                const pack *a = group->original + row;
                precise_sum r = {a[n + j]};
                for (int64_t k = 0; k < n; k++)
                    subtract_precisely(&r, a[k], x[k * stride + j]);
                d[row + j] = sum_of(r.rounded, r.lost);
            }
        lanes_solve_columns(group, d, false);
        for (int64_t row = 0; row < n * stride; row += stride)
            for (int64_t j = 0; j < width; j++)
                x[row + j] = sum_of(x[row + j], d[row + j]);
    }
}

static void lanes_write_factors(lanes_group *group, const mgs_batch *batch, int64_t first) {
    const int64_t n = group->n, length = n * n * PARTS;
    real *pivots[LANES];
    find_runs(batch, MGS_PIVOTS, first, n * (int64_t)sizeof(int32_t), pivots);
    lanes_order_multipliers(group);
    for (pack *row = group->entries; row < group->entries + n * group->stride; row += group->stride)
        for (int64_t j = 0; j < n; j++)
            row[j] = tidy(row[j]);
    lanes_store(group, batch, first, (int)length, group->a_slots);
    for (int64_t lane = 0; lane < LANES; lane++)
        for (int64_t k = 0; k < n; k++)
            ((int32_t *)pivots[lane])[k] = (int32_t)group->pivot_rows[k][lane] + 1;
}

static void lanes_queue_determinants(const lanes_group *group, determinant_queue *waiting) {
    words parity = {0};
    for (int k = 0; k < group->n; k++)
        parity ^= k - group->pivot_rows[k];
    queue_determinants(waiting, group->n, group->entries, group->stride + 1, parity);
}

/* Of the n columns from `first` on. */
NOINLINE vector lanes_norm(const lanes_group *group, int first) {
    vector norm = {0};
    for (int j = first; j < first + group->n; j++)
        norm = larger(norm, sum_of_moduli(group->entries + j, group->n, group->stride));
    return norm;
}

static void lanes_load_identity(const lanes_group *group) {
    for (int64_t i = 0, n = group->n; i < n; i++) {
        pack *row = group->entries + i * group->stride + n;
        memset(row, 0, sizeof(pack) * n);
        row[i].part[0] = splat(1);
    }
}

/* Does the operation on the loaded group of systems that starts at `first`. Returns the status. */
static words lanes_operate_group(lanes_work *work, const mgs_batch *batch, int64_t first, int64_t x_length,
                                 checker *check) {
    const mgs_problem *problem = &batch->problem;
    lanes_group *group = &work->group;
    const int64_t n = problem->n;
    words status;
    if (mgs_operation_reads_factors(problem->operation)) {
        status = lanes_solve_stored(group, batch, first);
        lanes_store(group, batch, first, (int)x_length, group->b_slots);
        return status;
    }

    if (mgs_problem_has(problem, MGS_GAMMA))
        shift_lanes(batch, first, group->entries, group->stride);
    const bool due = check->next < first + LANES, is_rcond = problem->operation == MGS_OPERATION_RCOND;
    const vector norm = is_rcond ? lanes_norm(group, 0) : splat(0);
    if (due || problem->refine || n == 1)
        memcpy(group->original, group->entries, sizeof(pack) * n * group->stride);
    lanes_factor(group);
    status = lanes_substitute(group, batch, first);
    if (problem->operation == MGS_OPERATION_LU_FACTOR) {
        lanes_write_factors(group, batch, first);
    } else if (mgs_operation_multiplies_pivots(problem->operation)) {
        lanes_queue_determinants(group, work->determinants);
    } else if (is_rcond) {
        status = store_rconds((real *)batch->x + first, norm * lanes_norm(group, (int)n), status);
    } else {
        if (mgs_problem_corrects_quotient(problem))
            lanes_correct_quotients(group);
        if (problem->refine) {
            lanes_refine(work, problem->refine);
            status = lanes_finish(group, status, MGS_STATUS_SUSPECT);
        }
        lanes_store(group, batch, first, (int)x_length, group->b_slots);
    }
    return due ? judge_lanes(check, first, lanes_check(group), status) : status;
}

/* Does the systems `from` to `count`, whole vectors of them. */
static void lanes_operate(const mgs_batch *batch, int64_t from, int64_t count, checker *check,
                          void *workspace) {
    const mgs_problem *problem = &batch->problem;
    lanes_work work = lanes_work_layout(problem, &(arena){workspace, 0});
    lanes_group *group = &work.group;
    const int n = problem->n, a_length = n * n * PARTS, b_length = n * (int)problem->nrhs * PARTS;
    const int64_t x_length = mgs_problem_result_bytes(problem) / (int64_t)sizeof(real);
    const int64_t a_bytes = (int64_t)sizeof(vector) * a_length;
    const int64_t lead = prefetch_lead(problem);
    const bool a_by_rows = (problem->layout == MGS_ROW_MAJOR) != (problem->transpose != MGS_NOT_TRANSPOSED);
    const bool is_listed = mgs_problem_is_listed(problem);
    const real *a = batch->a, *b = batch->b;
    fill_slots(a_by_rows ? MGS_ROW_MAJOR : MGS_COLUMN_MAJOR, n, n, (int)group->stride, 0, group->a_slots);
    fill_slots(problem->layout, n, group->columns - n, (int)group->stride, n, group->b_slots);
    /* No result depends on the padding, but subnormal junk in it would be slow. */
    memset(group->entries, 0, sizeof(pack) * round_up(n, DEPTH) * group->stride);
    if (mgs_operation_multiplies_pivots(problem->operation))
        *work.determinants = (determinant_queue){problem->operation, (real *)batch->x + from * x_length};

    for (int64_t first = from; first < count; first += LANES) {
        const int64_t ahead = first + lead < count ? first + lead : first;
        if (is_listed)
            prefetch_listed_round(&group->ahead, batch, ahead, &work.lines);
        else
            prefetch_round(&group->ahead, a + ahead * a_length, a_bytes);
        lanes_load(group, batch, MGS_A, first, a_length, group->a_slots);
        if (mgs_operation_inverts(problem->operation))
            lanes_load_identity(group);
        else if (b_length > 0)
            lanes_load(group, batch, MGS_B, first, b_length, group->b_slots);
        if (!is_listed) {
            prefetch_bytes(b + ahead * b_length, (int64_t)sizeof(vector) * b_length);
            prefetch_bytes((real *)batch->x + ahead * b_length, (int64_t)sizeof(vector) * b_length);
            prefetch_bytes(batch->status + ahead, 1);
        }
        store_statuses(batch, first, lanes_operate_group(&work, batch, first, x_length, check));
        finish_listed_round(&group->ahead);
    }
    if (mgs_operation_multiplies_pivots(problem->operation))
        finish_determinants(work.determinants);
}

#endif
