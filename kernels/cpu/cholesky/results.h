/* The Cholesky operations other than the solve. */
#ifndef MGS_KERNELS_CPU_CHOLESKY_RESULTS_H
#define MGS_KERNELS_CPU_CHOLESKY_RESULTS_H

#include "kernels/cpu/cholesky/elimination.h"
#include "kernels/determinant.h"

INLINE vector definite_pivot(const definite_work *work, int k, bool alone) {
    return entry_in_row(work->upper + k * work->stride, k, alone).part[0];
}

/* Turns `upper` into the factor as it is written, but for the zeros of a system alone. */
NOINLINE void definite_take_roots(const definite_work *work, mgs_triangle triangle, bool alone) {
    for (int k = 0; k < work->n; k++) {
        pack *row = work->upper + k * work->stride, diagonal = zero_pack();
        diagonal.part[0] = square_root(definite_pivot(work, k, alone));
        const vector r = 1 / diagonal.part[0];
        for (int j = alone ? k / LANES : k + 1; j < work->packs; j++)
            row[j] = tidy(scaled(triangle == MGS_LOWER ? conjugate_of(row[j]) : row[j], r));
        for (int j = 0; j <= k && !alone; j++)
            row[j] = j == k ? diagonal : zero_pack();
        for (int part = 0; part < PARTS && alone; part++)
            lone_entry(row, k)[part * LANES] = diagonal.part[part][0];
    }
}

NOINLINE void definite_write_logdets(const definite_work *work, real *x, bool alone) {
    /* Apart, so that the compiler makes vectors of them. */
    double significand[LANES];
    int32_t exponent[LANES];
    for (int lane = 0; lane < LANES; lane++)
        significand[lane] = 1, exponent[lane] = 0;
    for (int k = 0; k < work->n; k++) {
        real pivots[LANES];
        store_vector(pivots, definite_pivot(work, k, alone));
        for (int lane = 0; lane < LANES; lane++) {
            const mgs_determinant next = mgs_determinant_times(
                (mgs_determinant){significand[lane], 0, exponent[lane]}, pivots[lane], 0, 0);
            significand[lane] = next.re, exponent[lane] = next.exponent;
        }
    }
    for (int lane = 0; lane < (alone ? 1 : LANES); lane++, x += (int64_t)2 * PARTS) {
        x[IS_COMPLEX] = x[PARTS + IS_COMPLEX] = 0;
        x[0] = 1;
        x[PARTS] = (real)mgs_determinant_log(significand[lane], exponent[lane]);
    }
}

/* Prepares for solves with a stored factor, and returns the status that its diagonal gives. */
NOINLINE words definite_adopt_factor(const definite_work *work, bool alone) {
    words status = {0};
    for (int k = work->n - 1; k >= 0; k--) {
        const pack pivot = {{definite_pivot(work, k, alone)}};
        work->reciprocals[k] = 1 / pivot.part[0];
        status = pivot_status(pivot, k, status);
    }
    return status;
}

/* Turns `y` into x as it is written, and returns its widest exponent. */
NOINLINE words definite_solve_stored(const definite_work *work, pack *y, bool alone) {
    words widest = {0};
    definite_forward(work, y, 1, alone);
    definite_back(work, y, 1, alone);
    for (int i = 0; i < work->n; i++) {
        y[i] = tidy(y[i]);
        widest = widest_exponent(widest, y[i]);
    }
    return widest;
}

#endif
