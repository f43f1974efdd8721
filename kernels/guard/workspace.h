/* The memory of one second attempt, on which the CPU, the GPU and those who allocate for them agree. */
#ifndef MGS_KERNELS_GUARD_WORKSPACE_H
#define MGS_KERNELS_GUARD_WORKSPACE_H

#include "kernels/batch.h"

enum {
    MGS_RETRY_TILE_ROWS = 4, /* updated together */
    MGS_RETRY_QR_ROWS = 8,   /* that least squares takes at a time */
    MGS_RETRY_LISTS = 7,     /* of n integers */
    MGS_RETRY_PENDING = 8    /* doubles of each row and column that wait to be applied to the matrix */
};

/* A wide number is this many doubles, each of which lies in a plane of its own so that loops vectorise. */
MGS_INLINE int mgs_retry_planes(mgs_dtype dtype) {
    return mgs_dtype_bytes(dtype) / 4;
}

/* The `n` of the functions below. Least squares has a chunk of rows under R, and as many more columns beside
 * it. */
MGS_INLINE int mgs_retry_order(const mgs_problem *problem) {
    return problem->m ? problem->n + MGS_RETRY_QR_ROWS : problem->n;
}

MGS_INLINE int mgs_retry_rows(int n) {
    return (n + MGS_RETRY_TILE_ROWS - 1) / MGS_RETRY_TILE_ROWS * MGS_RETRY_TILE_ROWS;
}

/* Odd, so that a column spreads over cache sets and banks. */
MGS_INLINE int mgs_retry_stride(int n) {
    return n | 1;
}

/* The steps that can be pending. */
MGS_INLINE int mgs_retry_depth(mgs_dtype dtype, int n) {
    const int most = MGS_RETRY_PENDING / mgs_retry_planes(dtype);
    return mgs_retry_rows(n) < most ? mgs_retry_rows(n) : most;
}

MGS_INLINE int64_t mgs_retry_matrix_bytes(mgs_dtype dtype, int n) {
    return (int64_t)mgs_retry_planes(dtype) * mgs_retry_rows(n) * mgs_retry_stride(n) *
           (int64_t)sizeof(double);
}

/* The pending steps, then the lists. A multiple of eight. */
MGS_INLINE int mgs_retry_vector_bytes(mgs_dtype dtype, int n) {
    const int doubles = 2 * mgs_retry_depth(dtype, n) * mgs_retry_planes(dtype);
    return mgs_retry_rows(n) * (doubles * (int)sizeof(double) + MGS_RETRY_LISTS * (int)sizeof(int32_t));
}

MGS_INLINE int64_t mgs_retry_bytes(const mgs_problem *problem) {
    return mgs_retry_matrix_bytes(problem->dtype, mgs_retry_order(problem)) +
           mgs_retry_vector_bytes(problem->dtype, mgs_retry_order(problem));
}

#endif
