/* What every least-squares kernel shares: how the rows are cut into chunks, the damping, and the screen of
 * docs/numerics.md. Compiled as C, as CUDA C++ and by NVRTC. */
#ifndef MGS_KERNELS_QR_H
#define MGS_KERNELS_QR_H

#ifndef __CUDACC_RTC__
#include "kernels/guard/screen.h"
#endif

enum { MGS_QR_MOST_ROWS = 32 }; /* of a chunk */

MGS_INLINE int mgs_qr_chunks(int m) {
    return (m + MGS_QR_MOST_ROWS - 1) / MGS_QR_MOST_ROWS;
}

/* The last chunk may have fewer. */
MGS_INLINE int mgs_qr_chunk_rows(int m) {
    return (m + mgs_qr_chunks(m) - 1) / mgs_qr_chunks(m);
}

/* A smaller sum of squares has lost bits to underflow. A reflection made from it would not be orthogonal, so
 * its entries count as zero. */
MGS_INLINE double mgs_qr_least_square(int is_double) {
    return is_double ? 0x1p-1017 : 0x1p-121;
}

/* A system's damping, not negative, and in the problem's precision unless it overflows that. */
MGS_INLINE double mgs_qr_damping(const mgs_batch *batch, int64_t system, int is_double) {
    const double given = !mgs_problem_has(&batch->problem, MGS_DAMP) ? batch->problem.damp
                         : is_double                                 ? ((const double *)batch->damp)[system]
                                                                     : ((const float *)batch->damp)[system];
    return given < 0 ? -given : given;
}

/* The first diagonal of R. */
MGS_INLINE double mgs_qr_first_diagonal(double damp, int is_double) {
    return damp * damp < mgs_qr_least_square(is_double) ? 0 : damp < 0 ? -damp : damp;
}

MGS_INLINE double mgs_qr_start(const mgs_batch *batch, int64_t system, int is_double) {
    return mgs_qr_first_diagonal(mgs_qr_damping(batch, system, is_double), is_double);
}

/* The screen's view of R, as levels. A column's size is its largest entry, and the weight of a solution is
 * the largest sum of the levels of an entry and of its column's size. */
typedef struct mgs_qr_screen {
    int32_t largest_column, least_diagonal;
    mgs_screen_column probe;
} mgs_qr_screen;

/* Beside numbers of this size, whatever underflows is lost in the rounding. */
MGS_INLINE int32_t mgs_qr_least_level(int is_double) {
    return mgs_level_of_one(is_double) - (is_double ? 450 : 34) * mgs_level_octave(is_double);
}

/* Each chunk adds its rounding errors, so the limit falls with the square root of their number. */
MGS_INLINE int32_t mgs_qr_limit(int m, int is_double) {
    const float chunks = (float)mgs_qr_chunks(m);
    uint32_t bits;
    memcpy(&bits, &chunks, sizeof bits);
    return mgs_screen_limit(is_double) - ((int32_t)(bits >> 23) - 127) * mgs_level_octave(is_double) / 2;
}

MGS_INLINE int mgs_qr_matrix_passes(const mgs_qr_screen *seen, int m, int is_double) {
    return (mgs_larger_level(seen->largest_column, seen->probe.size) < mgs_level_of_infinity(is_double)) &
           (seen->least_diagonal >= mgs_qr_least_level(is_double)) &
           (seen->probe.weight - 2 * mgs_level_of_one(is_double) <= mgs_qr_limit(m, is_double));
}

/* For a right-hand side that is not zero. `residual` is the level of the residual's norm, which reaches x
 * through the inverse of R twice. */
MGS_INLINE int mgs_qr_solution_passes(const mgs_qr_screen *seen, mgs_screen_column x, int32_t residual, int m,
                                      int is_double) {
    const int32_t one = mgs_level_of_one(is_double);
    const int32_t errors = mgs_larger_level(x.weight - one, seen->probe.weight - 2 * one + residual);
    const int32_t size = mgs_larger_level(x.size, residual + one - seen->largest_column);
    return (mgs_larger_level(x.size, residual) < mgs_level_of_infinity(is_double)) &
           (mgs_larger_level(x.weight - one, residual) >= mgs_qr_least_level(is_double)) &
           (errors + seen->probe.size - one - size <= mgs_qr_limit(m, is_double));
}

/* The leading bits of a row's entry in the probe, which is between 1 and 2 in size. */
MGS_INLINE uint32_t mgs_qr_probe_bits(int row, int is_double) {
    return (uint32_t)mgs_level_of_one(is_double) << MGS_LEVEL_SHIFT | mgs_probe_pattern(row, is_double);
}

#endif
