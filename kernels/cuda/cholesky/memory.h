/* The memory of the Cholesky kernels, on which the host and the device agree. */
#ifndef MGS_KERNELS_CUDA_CHOLESKY_MEMORY_H
#define MGS_KERNELS_CUDA_CHOLESKY_MEMORY_H

#ifndef __CUDACC_RTC__
#include "kernels/cuda/solve.h"
#endif

/* The general kernel's shared memory begins with a word for each warp, and two vectors. */
MGS_CONSTEXPR int mgs_cholesky_header_bytes(int element_bytes, int n) {
    return MGS_WARP * (int)sizeof(int32_t) + mgs_whole_vectors(2 * n * element_bytes);
}

/* Its matrix follows, or lies in scratch. */
MGS_CONSTEXPR int mgs_cholesky_matrix_bytes(int element_bytes, int n) {
    return mgs_whole_vectors(n * (n | 1) * element_bytes);
}

#endif
