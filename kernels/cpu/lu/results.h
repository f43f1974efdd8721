/* What the LU kernels in lanes and in blocks share. */
#ifndef MGS_KERNELS_CPU_LU_RESULTS_H
#define MGS_KERNELS_CPU_LU_RESULTS_H

#include "kernels/cpu/arithmetic.h"
#include "kernels/determinant.h"

/* The problem as a plain solve would see it: the inverse has n right-hand sides. */
static mgs_problem as_solve(const mgs_problem *problem) {
    return (mgs_problem){problem->dtype, problem->layout, problem->n, mgs_problem_columns(problem)};
}

static bool pivots_in_range(int n, const int32_t *pivots) {
    int outside = 0;
    for (int k = 0; k < n; k++)
        outside |= (pivots[k] <= k) | (pivots[k] > n);
    return !outside;
}

/* `count` packs, `apart` from each other. */
static void conjugate_packs(pack *first, int64_t count, int64_t apart) {
    for (int64_t i = 0; i < count && IS_COMPLEX; i++)
        first[i * apart].part[IS_COMPLEX] = -first[i * apart].part[IS_COMPLEX];
}

static __attribute__((cold)) void fill_nan(real *x, int64_t length) {
    for (int64_t i = 0; i < length; i++)
        x[i] = NAN;
}

NOINLINE void write_logdet(mgs_determinant product, int exchanges, real *x) {
    const mgs_logdet result = mgs_determinant_finish(product, exchanges, IS_COMPLEX);
    x[IS_COMPLEX] = (real)result.sign_im + 0;
    x[0] = (real)result.sign_re + 0;
    x[PARTS + IS_COMPLEX] = 0;
    x[PARTS] = (real)result.log;
}

#endif
