/* The memory of the Cholesky kernels, on which the host and the device agree. */
#ifndef MGS_KERNELS_CUDA_CHOLESKY_MEMORY_H
#define MGS_KERNELS_CUDA_CHOLESKY_MEMORY_H

#ifndef __CUDACC_RTC__
#include "kernels/cuda/solve.h"
#endif

/* The register kernel keeps each system's triangle packed by rows, and for a factor the reciprocals of its
 * roots. The padding spreads the systems of a warp over the banks. */
MGS_CONSTEXPR int mgs_cholesky_system_entries(mgs_operation operation, int n, int lanes) {
    const int entries = n * (n + 1) / 2 + (operation == MGS_OPERATION_CHOLESKY_FACTOR ? n : 0);
    return lanes < MGS_WARP ? ((entries + lanes - 1) / lanes | 1) * lanes : entries;
}

/* The lanes of a system form a grid with this many rows, which is square or twice as wide. */
MGS_CONSTEXPR int mgs_cholesky_grid_rows(int lanes) {
    return lanes >= 256 ? 16 : lanes >= 64 ? 8 : lanes >= 16 ? 4 : lanes >= 4 ? 2 : 1;
}

/* The general kernel's shared memory begins with a word for each warp, and two vectors. */
MGS_CONSTEXPR int mgs_cholesky_header_bytes(int element_bytes, int n) {
    return MGS_WARP * (int)sizeof(int32_t) + mgs_whole_vectors(2 * n * element_bytes);
}

/* Its matrix follows, or lies in scratch. */
MGS_CONSTEXPR int mgs_cholesky_matrix_bytes(int element_bytes, int n) {
    return mgs_whole_vectors(n * (n | 1) * element_bytes);
}

#endif
