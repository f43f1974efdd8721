/* Finds the solves with stored factors that may be inaccurate although the factors are sound.
 * screen_stored_solve decides from the x that was written. The kernels with a system in each lane leave to it
 * only those that they mark as suspects. */
#ifndef MGS_KERNELS_CPU_STORED_SCREEN_H
#define MGS_KERNELS_CPU_STORED_SCREEN_H

#include "kernels/cpu/screen.h"

/* From the level of the least pivot, and the exponent of the largest entry of one solution. */
INLINE mask may_have_underflowed(words pivot, words widest) {
    return greater(splat_level(mgs_underflow_limit(IS_DOUBLE)), pivot + level_of_bits(widest));
}

/* From the exponents of the pivots. */
INLINE mask spoils_transpose(const mgs_problem *problem, words least, words widest) {
    const int32_t limit =
        problem->transpose == MGS_NOT_TRANSPOSED ? MGS_LEVEL_TOP : mgs_transposed_spread_limit(IS_DOUBLE);
    return greater(level_of_bits(widest) - level_of_bits(least), splat_level(limit));
}

INLINE words marked_if(mask doubtful, words status) {
    return choose_words(doubtful & equal(status, (words){0}), splat_word(MGS_STATUS_SUSPECT), status);
}

/* The exponent of the largest of `parts` real numbers, as leading bits. */
static uint32_t exponent_of(const real *entry, int parts) {
    word first, last;
    memcpy(&first, entry, sizeof first);
    memcpy(&last, entry + parts - 1, sizeof last);
    first &= EXPONENT_BITS;
    last &= EXPONENT_BITS;
    return (uint32_t)((first > last ? first : last) >> KEY_SHIFT);
}

static int32_t screen_stored_solve(const mgs_batch *batch, int64_t system) {
    const int64_t n = batch->problem.n, nrhs = batch->problem.nrhs;
    const bool is_definite = mgs_problem_is_definite(&batch->problem);
    const real *a = (const real *)batch->a + mgs_start_of(batch, MGS_A, system, n * n) * PARTS;
    const real *x = (const real *)batch->x + mgs_start_of(batch, MGS_X, system, n * nrhs) * PARTS;
    int32_t pivot = MGS_LEVEL_TOP, largest = 0;
    for (int64_t k = 0; k < n; k++) {
        const uint32_t bits = exponent_of(a + k * (n + 1) * PARTS, is_definite ? 1 : PARTS);
        pivot = (int32_t)smaller(pivot, mgs_stored_pivot(bits, is_definite, IS_DOUBLE));
        largest = mgs_larger_level(largest, mgs_level(bits));
    }
    if (batch->problem.transpose != MGS_NOT_TRANSPOSED &&
        largest - pivot > mgs_transposed_spread_limit(IS_DOUBLE))
        return MGS_STATUS_NEARLY_SINGULAR;
    for (int64_t column = 0; column < nrhs; column++) {
        int32_t size = 0;
        for (int i = 0; i < n && size + pivot < mgs_underflow_limit(IS_DOUBLE); i++) {
            const real *entry = x + mgs_place(batch->problem.layout, (int)n, nrhs, i, column) * PARTS;
            if (entry[0] != 0 || (IS_COMPLEX && entry[1] != 0))
                size = mgs_larger_level(size, mgs_nonzero_size(exponent_of(entry, PARTS), IS_DOUBLE));
        }
        if (mgs_underflow_matters(pivot, size, IS_DOUBLE))
            return MGS_STATUS_NEARLY_SINGULAR;
    }
    return MGS_STATUS_SOLVED;
}

#endif
