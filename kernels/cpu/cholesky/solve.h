/* The stages of a Cholesky solve around its elimination: the screen, refinement and the check. */
#ifndef MGS_KERNELS_CPU_CHOLESKY_SOLVE_H
#define MGS_KERNELS_CPU_CHOLESKY_SOLVE_H

#include "kernels/cpu/check.h"
#include "kernels/cpu/cholesky/elimination.h"
#include "kernels/cpu/screen.h"

/* Any entry of A. */
INLINE pack definite_original(const definite_work *work, int i, int j, bool alone) {
    pack entry = entry_in_row(work->original + (i < j ? i : j) * work->stride, i < j ? j : i, alone);
    if (IS_COMPLEX && i == j)
        entry.part[IS_COMPLEX] = splat(0);
    return i > j ? conjugate_of(entry) : entry;
}

static void definite_keep_original(const definite_work *work) {
    memcpy(work->original, work->upper, sizeof(pack) * work->n * work->stride);
}

/* Factors the loaded matrix, and screens the factor with the probe. With `solves`, x is substituted beside
 * it. */
NOINLINE void definite_factor_and_screen(const definite_work *work, bool solves, screen *restrict seen,
                                         bool alone) {
    const int n = work->n;
    for (int i = 0; i < n; i++) {
        work->scales[i] = definite_scale(entry_in_row(work->upper + i * work->stride, i, alone));
        work->probe[i] = probe_entry(i, work->scales[i]);
    }
    definite_factor(work, alone);
    definite_forward(work, work->probe, 1 + solves, alone);
    for (int k = 0; k < n; k++)
        work->probe[k] = enlarged_probe_entry(work->probe[k], work->scales[k]);
    definite_back(work, work->probe, 1 + solves, alone);
    for (int k = 0; k < n; k++)
        screen_definite_step(seen, entry_in_row(work->upper + k * work->stride, k, alone).part[0],
                             work->scales[k], work->probe[k]);
}

NOINLINE void definite_refine(const definite_work *work, bool alone) {
    const int n = work->n;
    for (int i = 0; i < n; i++) {
        precise_sum r = {work->b[i]};
        for (int j = 0; j < n; j++)
            subtract_precisely(&r, definite_original(work, i, j, alone), work->x[j]);
        work->correction[i] = sum_of(r.rounded, r.lost);
    }
    definite_forward(work, work->correction, 1, alone);
    definite_back(work, work->correction, 1, alone);
    for (int i = 0; i < n; i++)
        work->x[i] = sum_of(work->x[i], work->correction[i]);
}

/* Turns the work's b into its x, as that is written. The first column also factors the matrix. Only a system
 * alone has lanes that do not count. */
NOINLINE void definite_solve(const definite_work *work, const mgs_batch *batch, int64_t system,
                             int64_t column, screen *seen, bool alone) {
    const int n = work->n, passes = mgs_cholesky_passes(&batch->problem);
    for (int i = 0; i < n; i++)
        work->x[i] = work->b[i];
    if (column == 0) {
        definite_factor_and_screen(work, true, seen, alone);
    } else {
        definite_forward(work, work->x, 1, alone);
        definite_back(work, work->x, 1, alone);
    }
    column_screen solution = start_column();
    for (int k = 0; k < n; k++)
        screen_entry(&solution, scale_ratio(work->scales[k]), work->x[k]);
    if (alone)
        solution = ignored_unless(greater(splat_word((word)(batch->problem.nrhs - column)), lane_numbers()),
                                  solution);
    screen_solution(seen, solution, batch, system, column, alone);

    for (int pass = 0; pass < passes; pass++)
        definite_refine(work, alone);
    for (int i = 0; i < n; i++) {
        work->x[i] = tidy(work->x[i]);
        if (passes > 0)
            seen->largest_solution = larger_key(seen->largest_solution, level_of(work->x[i]));
    }
}

/* The ratio of the check for the work's b and x. Going by columns keeps each row's sum in its order. */
NOINLINE vector definite_ratio(const definite_work *work, bool alone) {
    const int n = work->n;
    pack *r = work->correction;
    vector *sums = (vector *)work->probe, r_norm = {0}, a_norm = {0}, x_norm = {0}, b_norm = {0};
    for (int i = 0; i < n; i++) {
        r[i] = work->b[i];
        sums[i] = splat(0);
    }
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++) {
            const pack entry = definite_original(work, i, j, alone);
            sums[i] += absolute(entry);
            r[i] = minus_product(r[i], entry, work->x[j]);
        }
    for (int i = 0; i < n; i++) {
        r_norm = larger(r_norm, absolute(r[i]));
        a_norm = larger(a_norm, sums[i]);
        x_norm = larger(x_norm, absolute(work->x[i]));
        b_norm = larger(b_norm, absolute(work->b[i]));
    }
    return residual_ratio(r_norm, a_norm, x_norm, b_norm);
}

#endif
