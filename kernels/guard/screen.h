/* The screen of docs/numerics.md, which decides from a first attempt's pivots, probe and solution whether its
 * result can be trusted. Compiled as C, as CUDA C++ and by NVRTC.
 *
 * It sees a number only as its "bits": the leading 32 bits of its magnitude, where the sign bit may be set.
 * It keeps nothing but maxima of integers, so kernels may gather them in any order. */
#ifndef MGS_KERNELS_GUARD_SCREEN_H
#define MGS_KERNELS_GUARD_SCREEN_H

#ifndef __CUDACC_RTC__
#include "kernels/batch.h"

#include <string.h>
#endif

/* What a first attempt leaves as the status of a system that fails the screen. No caller ever sees it. */
enum { MGS_STATUS_SUSPECT = -0x7ffffff0 };

/* A level is a number's bits without the lowest ten, which a pivot key lacks. It is a logarithm in fixed
 * point, so that sums of levels stand for products, and cannot overflow. */
enum {
    MGS_LEVEL_SHIFT = 10,
    MGS_LEVEL_TOP = 1 << 21,           /* above every level; added where it keeps a difference positive */
    MGS_LEVEL_HUGE = 0x7e800000 >> 10, /* a pivot from here up may have a subnormal reciprocal */
    MGS_LEVEL_FAILED = 8 * MGS_LEVEL_TOP
};

MGS_INLINE uint32_t mgs_exponent_bits(int is_double) {
    return is_double ? 0x7ff00000U : 0x7f800000U;
}

MGS_INLINE int32_t mgs_level(uint32_t bits) {
    return (int32_t)((bits & 0x7fffffffU) >> MGS_LEVEL_SHIFT);
}

/* The step in level for a factor of two, which is also the level of the smallest normal number. */
MGS_INLINE int32_t mgs_level_octave(int is_double) {
    return is_double ? 1 << 10 : 1 << 13;
}
MGS_INLINE int32_t mgs_level_of_one(int is_double) {
    return (is_double ? 1023 : 127) * mgs_level_octave(is_double);
}
MGS_INLINE int32_t mgs_level_of_infinity(int is_double) {
    return mgs_level(mgs_exponent_bits(is_double));
}

/* The most by which rounding errors may be magnified. */
MGS_INLINE int32_t mgs_screen_limit(int is_double) {
    return (is_double ? 27 : 13) * mgs_level_octave(is_double);
}

/* A solve with stored factors has no screen, so they answer for every b. This is the power of two by which
 * they may magnify an error of one row size in each equation. A longer row makes more errors. */
MGS_INLINE int mgs_factors_limit(int n, int is_double) {
    const float length = (float)(n + 8);
    uint32_t bits;
    memcpy(&bits, &length, sizeof bits);
    return (is_double ? 33 : 17) - ((int)(bits >> 23) - 127);
}

/* The same, as the level of the probe's solution. */
MGS_INLINE int32_t mgs_screen_factors_limit(int n, int is_double) {
    return mgs_level_of_one(is_double) + mgs_factors_limit(n, is_double) * mgs_level_octave(is_double);
}

/* The most by which a pivot may exceed the largest row's size: 8 n. More could fail the residual check. */
MGS_INLINE int32_t mgs_screen_growth_limit(int n, int is_double) {
    const float limit = (float)(8 * n);
    uint32_t bits;
    memcpy(&bits, &limit, sizeof bits);
    return (mgs_level(bits) - mgs_level_of_one(0)) >> (is_double ? 3 : 0);
}

/* Rows further apart than this could have multipliers that underflow. */
MGS_INLINE int32_t mgs_screen_spread_limit(int is_double) {
    return mgs_level_of_one(is_double) - 2 * mgs_level_octave(is_double);
}

/* The sign and significand of a row's entry in the probe, whose exponent is that of the row's size. */
MGS_INLINE uint32_t mgs_probe_pattern(int row, int is_double) {
    const uint32_t spread = (uint32_t)(row + 1) * 0x9e3779b1U;
    return (spread ^ spread >> 15) * 0x85ebca6bU & ~mgs_exponent_bits(is_double);
}

MGS_INLINE int32_t mgs_larger_level(int32_t a, int32_t b) {
    return a > b ? a : b;
}

/* Of one solution, be it the probe's or a right-hand side's. Zeroed, it has seen no entry. */
typedef struct mgs_screen_column {
    int32_t size;   /* its largest entry */
    int32_t weight; /* its largest entry times the pivot over the size of the pivot's row, plus TOP */
} mgs_screen_column;

/* Zeroed, it has seen nothing. No member is ever negative. */
typedef struct mgs_screen {
    int32_t largest_row, smallest_row; /* each smallest is kept as TOP minus its level */
    int32_t largest_pivot, smallest_pivot;
    mgs_screen_column probe;
    int32_t excess;         /* over the solutions: weight minus size, plus TOP */
    int32_t least_solution; /* TOP minus the smallest solution's size */
} mgs_screen;

/* A row's size is its largest entry, rounded down to a power of two. */
MGS_INLINE int32_t mgs_pivot_ratio(uint32_t pivot_bits, uint32_t row_size_bits) {
    return MGS_LEVEL_TOP + mgs_level(pivot_bits) - mgs_level(row_size_bits);
}

MGS_INLINE void mgs_screen_add_entry(mgs_screen_column *column, int32_t pivot_ratio, uint32_t entry_bits) {
    column->size = mgs_larger_level(column->size, mgs_level(entry_bits));
    column->weight = mgs_larger_level(column->weight, pivot_ratio + mgs_level(entry_bits));
}

/* Takes in one step: its pivot, the size of its row, and its entry of the probe's solution. Whatever that
 * entry has lost to cancellation, an error of one row size in this equation alone is divided by the pivot. */
MGS_INLINE void mgs_screen_add_step(mgs_screen *screen, uint32_t pivot_bits, uint32_t row_size_bits,
                                    uint32_t probe_bits, int is_double) {
    const int32_t pivot = mgs_level(pivot_bits), row = mgs_level(row_size_bits);
    screen->largest_row = mgs_larger_level(screen->largest_row, row);
    screen->smallest_row = mgs_larger_level(screen->smallest_row, MGS_LEVEL_TOP - row);
    screen->largest_pivot = mgs_larger_level(screen->largest_pivot, pivot);
    screen->smallest_pivot = mgs_larger_level(screen->smallest_pivot, MGS_LEVEL_TOP - pivot);
    mgs_screen_add_entry(&screen->probe, mgs_pivot_ratio(pivot_bits, row_size_bits), probe_bits);
    screen->probe.size = mgs_larger_level(screen->probe.size, mgs_level_of_one(is_double) + row - pivot);
}

/* Cholesky's rounding errors in entry (i, j) are in proportion to the scales of rows i and j. A row's scale
 * is the square root of its diagonal entry, rounded down to a power of two. It takes the place of the row's
 * size. */
MGS_INLINE uint32_t mgs_definite_scale(uint32_t diagonal_bits, int is_double) {
    const uint32_t exponent = mgs_exponent_bits(is_double), one = (uint32_t)mgs_level_of_one(is_double)
                                                                  << MGS_LEVEL_SHIFT;
    return ((diagonal_bits & exponent) + one) / 2 & exponent;
}

/* What an entry of a solution weighs, in the place of mgs_pivot_ratio. */
MGS_INLINE int32_t mgs_scale_ratio(uint32_t scale_bits, int is_double) {
    return MGS_LEVEL_TOP + mgs_level(scale_bits) - mgs_level_of_one(is_double);
}

/* mgs_screen_add_step for Cholesky, where nothing can grow. `pivot_bits` has its sign, and a negative or huge
 * pivot counts as zero. */
MGS_INLINE void mgs_screen_add_definite_step(mgs_screen *screen, uint32_t pivot_bits, uint32_t scale_bits,
                                             uint32_t probe_bits, int is_double) {
    const int32_t pivot = pivot_bits >> MGS_LEVEL_SHIFT < MGS_LEVEL_HUGE ? mgs_level(pivot_bits) : 0;
    const int32_t scale = mgs_level(scale_bits);
    const int32_t probe =
        mgs_larger_level(mgs_level(probe_bits), mgs_level_of_one(is_double) + scale - pivot);
    screen->largest_row = mgs_larger_level(screen->largest_row, scale);
    screen->smallest_row = mgs_larger_level(screen->smallest_row, MGS_LEVEL_TOP - scale);
    screen->smallest_pivot = mgs_larger_level(screen->smallest_pivot, MGS_LEVEL_TOP - pivot);
    screen->probe.size = mgs_larger_level(screen->probe.size, probe);
    screen->probe.weight =
        mgs_larger_level(screen->probe.weight, mgs_scale_ratio(scale_bits, is_double) + probe);
}

/* Such a right-hand side has an exact solution, which the screen would take for an underflow. */
MGS_INLINE int mgs_rhs_is_zero(const mgs_batch *batch, int64_t system, int64_t column) {
    const mgs_problem *problem = &batch->problem;
    const int parts = 1 + mgs_dtype_is_complex(problem->dtype);
    int zero = !mgs_operation_inverts(problem->operation);
    const int rows = mgs_problem_rows(problem);
    for (int i = 0; i < rows * parts && zero; i++) {
        const int64_t entry = mgs_start_of(batch, MGS_B, system, rows * problem->nrhs) +
                              mgs_place(problem->layout, rows, problem->nrhs, i >> (parts - 1), column);
        const int64_t at = entry * parts + (i & (parts - 1));
        zero = mgs_dtype_is_double(problem->dtype) ? ((const double *)batch->b)[at] == 0
                                                   : ((const float *)batch->b)[at] == 0;
    }
    return zero;
}

/* Takes in the whole solution for one right-hand side that is not zero. */
MGS_INLINE void mgs_screen_add_solution(mgs_screen *screen, mgs_screen_column solution, int is_double) {
    const int32_t least = MGS_LEVEL_TOP - solution.size;
    const int finite = solution.size < mgs_level_of_infinity(is_double);
    screen->excess =
        mgs_larger_level(screen->excess, finite ? solution.weight + least : (int32_t)MGS_LEVEL_FAILED);
    screen->least_solution = mgs_larger_level(screen->least_solution, least);
}

MGS_INLINE int mgs_screen_passes(const mgs_screen *screen, int n, int is_double) {
    const int32_t top = MGS_LEVEL_TOP, one = mgs_level_of_one(is_double), limit = mgs_screen_limit(is_double);
    const int in_range =
        (screen->largest_pivot < MGS_LEVEL_HUGE) &
        (screen->smallest_pivot <= top - mgs_level_octave(is_double)) &
        (screen->probe.size < mgs_level_of_infinity(is_double)) &
        (screen->largest_row + screen->smallest_row - top <= mgs_screen_spread_limit(is_double));
    const int32_t growth = screen->largest_pivot - screen->largest_row;
    /* The probe's solution says what an error of one row size in each equation does to x. Rounding makes such
     * errors in proportion to a solution's weight, and underflow makes them whatever the solution is. */
    const int32_t by_rounding = screen->excess - 2 * top;
    const int32_t by_underflow =
        mgs_larger_level(0, one + screen->smallest_row - top) + screen->least_solution - top;
    return in_range & (growth <= mgs_screen_growth_limit(n, is_double)) &
           (screen->probe.weight - top - one <= limit) &
           (mgs_larger_level(by_rounding, by_underflow) + screen->probe.size - one <= limit);
}

/* Of a system that has passed. */
MGS_INLINE int32_t mgs_screen_passed_status(const mgs_screen *screen, int n, mgs_operation operation,
                                            int is_double) {
    const int is_cholesky = operation == MGS_OPERATION_CHOLESKY_FACTOR;
    const int32_t units = is_cholesky ? screen->largest_row - mgs_level_of_one(is_double) : 0;
    return (operation == MGS_OPERATION_LU_FACTOR || is_cholesky) &&
                   screen->probe.size + units > mgs_screen_factors_limit(n, is_double)
               ? MGS_STATUS_NEARLY_SINGULAR
               : MGS_STATUS_SOLVED;
}

/* Factors answer for rounding, but not for underflow in a solve with them. That makes larger errors than
 * rounding once a pivot times the size of x is subnormal, which is where their levels add up to less. */
MGS_INLINE int32_t mgs_underflow_limit(int is_double) {
    return mgs_level_of_one(is_double) + mgs_level_octave(is_double);
}

/* The level of the pivot behind a diagonal entry of stored factors. Cholesky's hold its square root. */
MGS_INLINE int32_t mgs_stored_pivot(uint32_t diagonal_bits, int is_definite, int is_double) {
    const int32_t level = mgs_level(diagonal_bits & mgs_exponent_bits(is_double));
    return is_definite ? 2 * level - mgs_level_of_one(is_double) : level;
}

/* Factors answer only for A itself. Its transpose is as sensitive to the scales of A's rows as A is to those
 * of its columns, and the range of the pivots shows them. */
MGS_INLINE int32_t mgs_transposed_spread_limit(int is_double) {
    return (is_double ? 26 : 10) * mgs_level_octave(is_double);
}

/* Of an entry of x. As in the promise, a subnormal one counts as the smallest normal number. */
MGS_INLINE int32_t mgs_nonzero_size(uint32_t bits, int is_double) {
    return mgs_larger_level(mgs_level(bits & mgs_exponent_bits(is_double)), mgs_level_octave(is_double));
}

/* `size` is the largest of a solution's entries, and 0 if all are zero. */
MGS_INLINE int mgs_underflow_matters(int32_t pivot, int32_t size, int is_double) {
    return size > 0 && pivot + size < mgs_underflow_limit(is_double);
}

#endif
