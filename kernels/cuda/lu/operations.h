/* The shared memory of the kernels that make factors or solve with them. */
#ifndef MGS_KERNELS_CUDA_LU_OPERATIONS_H
#define MGS_KERNELS_CUDA_LU_OPERATIONS_H

#ifndef __CUDACC_RTC__
#include "kernels/cuda/solve.h"
#endif

/* The transposed solves read the factors as if they lay the other way. */
MGS_CONSTEXPR mgs_layout mgs_factors_layout(mgs_transpose transpose, mgs_layout layout) {
    const int transposed = transpose != MGS_NOT_TRANSPOSED;
    return (layout == MGS_ROW_MAJOR) != transposed ? MGS_ROW_MAJOR : MGS_COLUMN_MAJOR;
}

/* One list: `item_bytes` for each row of a warp's systems. */
MGS_CONSTEXPR int mgs_warp_list_bytes(int item_bytes, int n, int lanes) {
    return mgs_whole_vectors(MGS_WARP / lanes * n * item_bytes);
}

MGS_CONSTEXPR int mgs_factoring_warp_bytes(int element_bytes, mgs_layout layout, int n, int lanes) {
    return mgs_tile_of(element_bytes, layout, n, n, lanes).bytes +
           mgs_elimination_bytes(element_bytes, n, 0, lanes);
}

/* A warp of the stored kernel has its matrices, a list of integers and one of elements. */
MGS_CONSTEXPR int mgs_lu_solve_warp_bytes(int element_bytes, mgs_layout layout, int n, int lanes) {
    return mgs_tile_of(element_bytes, layout, n, n, lanes).bytes +
           mgs_warp_list_bytes((int)sizeof(int32_t), n, lanes) + mgs_warp_list_bytes(element_bytes, n, lanes);
}

/* The general stored kernel has its verdict, then an element and a pivot for each thread. */
MGS_CONSTEXPR int mgs_lu_solve_block_bytes(int element_bytes, int threads) {
    return MGS_VECTOR_BYTES + threads * (element_bytes + (int)sizeof(int32_t));
}

#endif
