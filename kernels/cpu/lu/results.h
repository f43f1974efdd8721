/* What the LU kernels in lanes and in blocks share. */
#ifndef MGS_KERNELS_CPU_LU_RESULTS_H
#define MGS_KERNELS_CPU_LU_RESULTS_H

#include "kernels/cpu/arithmetic.h"
#include "kernels/determinant.h"
#include "kernels/guard/screen.h"
#include "kernels/modulus.h"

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

INLINE void write_determinant(mgs_operation operation, mgs_determinant product, int exchanges, real *x) {
    if (operation == MGS_OPERATION_LOGDET) {
        write_logdet(product, exchanges, x);
        return;
    }
    const mgs_determinant value = mgs_determinant_value(product, exchanges);
    x[IS_COMPLEX] = (real)value.im + 0;
    x[0] = (real)value.re + 0;
}

INLINE vector modulus(pack a) {
    const vector re = (vector)((words)a.part[0] & SIGNLESS_BITS);
    if (!IS_COMPLEX)
        return re;
    const vector im = (vector)((words)a.part[IS_COMPLEX] & SIGNLESS_BITS), large = larger(re, im);
    const vector small = (vector)((words)re ^ (words)im ^ (words)large);
    return larger(large, fused(splat(MGS_MODULUS_OF_SMALLER), small, splat(MGS_MODULUS_OF_LARGER) * large));
}

INLINE vector sum_of_moduli(const pack *column, int n, int64_t stride) {
    vector sum = modulus(column[0]);
    for (int64_t i = 1; i < n; i++)
        sum += modulus(column[i * stride]);
    return sum;
}

/* From the product of the two norms. It is 0 only if that has overflowed. */
INLINE vector rcond_of(vector condition) {
    return 1 / larger(condition, splat(1));
}

/* Returns the status. */
INLINE words store_rconds(real *x, vector condition, words status) {
    const vector rcond = rcond_of(condition);
    store_vector(x, rcond);
    return choose_words(equal((words)rcond, (words){0}), splat_word(MGS_STATUS_SUSPECT), status);
}

#endif
