/* The inverse or rcond of the smallest real matrices, one system a lane: straight-line code for each n. Whole
 * rows are exchanged, so each row's tag says which column of the identity has its 1 there. */
#ifndef MGS_KERNELS_CPU_LU_UNROLLED_INVERSE_H
#define MGS_KERNELS_CPU_LU_UNROLLED_INVERSE_H

#include "kernels/cpu/lu/results.h"
#include "kernels/cpu/lu/unrolled.h"

/* The portable copy is left out, which saves more time in building than it would in running. */
enum { INVERSE_MAX_N = IS_COMPLEX || VECTOR_BYTES == 16 ? 0 : 7 };

#if !IS_COMPLEX && VECTOR_BYTES > 16

typedef struct inverse_group {
    pack column[INVERSE_MAX_N + 2]
               [INVERSE_MAX_N]; /* [A | probe | tags], and a row's tag also holds its size */
    pack reciprocals[INVERSE_MAX_N];
    words ratios[INVERSE_MAX_N];
} inverse_group;

INLINE words inverse_tag(int n, const inverse_group *group, int row) {
    return (words)group->column[n + 1][row].part[0];
}

INLINE void inverse_factor(int n, inverse_group *group, const pack *a) {
    UNROLL
    for (int i = 0; i < n; i++) {
        words size = {0};
        UNROLL
        for (int j = 0; j < n; j++)
            size = larger_size(size, group->column[j][i] = a[i * n + j]);
        group->column[n][i] = probe_entry(i, size);
        group->column[n + 1][i].part[0] = (vector)(size | row_tag(i));
    }
    UNROLL
    for (int k = 0; k < n; k++) {
        pack *l = group->column[k];
        words keys[INVERSE_MAX_N], best = {0};
        mask chosen[INVERSE_MAX_N];
        UNROLL
        for (int i = k; i < n; i++)
            best = larger_key(best, keys[i] = pivot_key(l[i], inverse_tag(n, group, i) & row_tag(0)));
        UNROLL
        for (int i = k + 1; i < n; i++)
            chosen[i] = equal(keys[i], best);
        unrolled_swap(n, k, chosen, l);
        group->reciprocals[k] = reciprocal(l[k]);
        UNROLL
        for (int i = k + 1; i < n; i++)
            l[i] = product(l[i], group->reciprocals[k]);
        UNROLL
        for (int j = 0; j <= n + 1; j++) {
            if (j != k)
                unrolled_swap(n, k, chosen, group->column[j]);
            UNROLL
            for (int i = k + 1; i < n; i++)
                if (j > k && j <= n)
                    group->column[j][i] = minus_product(group->column[j][i], l[i], group->column[j][k]);
        }
    }
}

INLINE column_screen inverse_substitute_back(int n, const inverse_group *group, pack *y) {
    column_screen solution = start_column();
    UNROLL
    for (int k = n - 1; k >= 0; k--) {
        y[k] = product(y[k], group->reciprocals[k]);
        screen_entry(&solution, group->ratios[k], y[k]);
        UNROLL
        for (int i = 0; i < k; i++)
            y[i] = minus_product(y[i], group->column[k][i], y[k]);
    }
    return solution;
}

/* Leaves the inverses in `x`, in the problem's layout, and returns the status. */
INLINE words inverse_group_n(int n, const mgs_batch *batch, int64_t ahead, const pack *a, pack *x) {
    const int64_t down = batch->problem.layout == MGS_ROW_MAJOR ? n : 1, right = n + 1 - down;
    inverse_group group;
    screen seen = start_screen();
    inverse_factor(n, &group, a);
    UNROLL
    for (int k = 0; k < n; k++) {
        const words size = inverse_tag(n, &group, k) & EXPONENT_BITS;
        group.ratios[k] = screen_pivot(&seen, group.column[k][k], size);
        group.column[n][k] = enlarged_probe_entry(group.column[n][k], size);
    }
    seen.probe = inverse_substitute_back(n, &group, group.column[n]);

#pragma GCC unroll 1
    for (int64_t j = 0; j < n; j++) {
        pack y[INVERSE_MAX_N];
        UNROLL
        for (int i = 0; i < n; i++) {
            const mask is_one = equal(inverse_tag(n, &group, i) & row_tag(0), splat_word(row_tag((int)j)));
            y[i].part[0] = choose(is_one, splat(1), splat(0));
            UNROLL
            for (int k = 0; k < i; k++)
                y[i] = minus_product(y[i], group.column[k][i], y[k]);
        }
        /* No column of the identity is zero, so this is screen_solution without its search. */
        const column_screen solution = inverse_substitute_back(n, &group, y);
        seen.excess = larger_key(seen.excess, solution.weight - solution.size);
        seen.least_solution = smaller_key(seen.least_solution, solution.size);
        seen.largest_solution = larger_key(seen.largest_solution, solution.size);
        UNROLL
        for (int i = 0; i < n; i++)
            x[i * down + j * right] = tidy(y[i]);
        prefetch_bytes((const real *)batch->a + (ahead * n + j * LANES) * n, (int64_t)sizeof(pack) * n);
        if (batch->problem.operation == MGS_OPERATION_INVERSE)
            prefetch_bytes((const real *)batch->x + (ahead * n + j * LANES) * n, (int64_t)sizeof(pack) * n);
    }
    return screen_status(&seen, n, MGS_OPERATION_INVERSE);
}

/* The check of one group, with `a` by rows. */
NOINLINE vector inverse_ratio(int n, mgs_layout layout, const pack *a, const pack *x) {
    const int64_t down = layout == MGS_ROW_MAJOR ? n : 1, right = n + 1 - down;
    vector ratio = {0};
    for (int j = 0; j < n; j++) {
        pack unit[INVERSE_MAX_N] = {0}, column[INVERSE_MAX_N];
        unit[j].part[0] = splat(1);
        for (int i = 0; i < n; i++)
            column[i] = x[i * down + j * right];
        ratio = larger(ratio, lanes_ratio(n, a, n, unit, column, 1));
    }
    return ratio;
}

/* `down` is the step from row to row. */
INLINE vector inverse_norm(int n, const pack *matrix, int64_t down) {
    vector norm = {0};
#pragma GCC unroll 1
    for (int64_t j = 0; j < n; j++)
        norm = larger(norm, sum_of_moduli(matrix + j * (n + 1 - down), n, down));
    return norm;
}

INLINE void inverse_n(int n, const mgs_batch *batch, int64_t from, int64_t count, checker *check) {
    const int64_t lead = (PREFETCH_DISTANCE / ((int64_t)sizeof(pack) * n * n) + 1) * LANES;
    int32_t slots[INVERSE_MAX_N * INVERSE_MAX_N];
    fill_slots(batch->problem.layout, n, n, n, 0, slots);
    for (int64_t first = from; first < count; first += LANES) {
        const real *matrices = (const real *)batch->a + first * n * n;
        pack a[INVERSE_MAX_N * INVERSE_MAX_N], x[INVERSE_MAX_N * INVERSE_MAX_N];
        unrolled_load(n, matrices, batch->problem.layout == MGS_ROW_MAJOR, slots, a,
                      &(prefetcher){.next = (uintptr_t)matrices});
        words status = inverse_group_n(n, batch, first + lead < count ? first + lead : first, a, x);
        if (batch->problem.operation == MGS_OPERATION_RCOND)
            status = store_rconds((real *)batch->x + first,
                                  inverse_norm(n, a, n) *
                                      inverse_norm(n, x, batch->problem.layout == MGS_ROW_MAJOR ? n : 1),
                                  status);
        else
            scatter_packed((real *)batch->x + first * n * n, n * n, (const vector *)x);
        if (check->next < first + LANES)
            status = judge_lanes(check, first, inverse_ratio(n, batch->problem.layout, a, x), status);
        store_status(batch->status + first, status);
    }
}

#endif

static bool inverse_accepts(const mgs_problem *problem) {
    return mgs_operation_inverts(problem->operation) && problem->refine == 0 && problem->n >= 2 &&
           !mgs_problem_is_listed(problem) && problem->n <= INVERSE_MAX_N;
}

/* Inverts the systems `from` to `count`, whole vectors of them. */
static void unrolled_inverse(const mgs_batch *batch, int64_t from, int64_t count, checker *check,
                             void *workspace) {
    (void)from, (void)count, (void)check, (void)workspace;
    switch (batch->problem.n) {
#if !IS_COMPLEX && VECTOR_BYTES > 16
    case 2:
        inverse_n(2, batch, from, count, check);
        break;
    case 3:
        inverse_n(3, batch, from, count, check);
        break;
    case 4:
        inverse_n(4, batch, from, count, check);
        break;
    case 5:
        inverse_n(5, batch, from, count, check);
        break;
    case 6:
        inverse_n(6, batch, from, count, check);
        break;
    case 7:
        inverse_n(7, batch, from, count, check);
        break;
#endif
    default:
        __builtin_unreachable();
    }
}

#endif
