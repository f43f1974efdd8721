/* What the host and the general kernels for small systems (small.cuh) agree on. */
#ifndef MGS_KERNELS_CUDA_LU_SMALL_H
#define MGS_KERNELS_CUDA_LU_SMALL_H

#include "kernels/cuda/solve.h"

/* X(type, lanes that share a system, rows in each), by rising size. One takes the n above the class before,
 * up to lanes times rows. Each lengthens the build, so the complex types have fewer. */
// clang-format off
#define MGS_SMALL_CLASSES_TO_12(X, type) \
    X(type, 1, 1) X(type, 1, 2) X(type, 1, 4) X(type, 1, 6) X(type, 2, 4) X(type, 2, 5) X(type, 4, 3)
#define MGS_SMALL_FLOAT32_CLASSES(X) \
    MGS_SMALL_CLASSES_TO_12(X, float32) X(float32, 4, 4) X(float32, 8, 3) X(float32, 16, 2) X(float32, 16, 3)
#define MGS_SMALL_COMPLEX_CLASSES(X, type) X(type, 1, 1) X(type, 1, 2) X(type, 4, 2) X(type, 8, 2)
#define MGS_SMALL_CLASSES(X) \
    MGS_SMALL_FLOAT32_CLASSES(X) \
    MGS_SMALL_CLASSES_TO_12(X, float64) X(float64, 8, 2) X(float64, 8, 3) X(float64, 16, 2) \
    MGS_SMALL_COMPLEX_CLASSES(X, complex64) MGS_SMALL_COMPLEX_CLASSES(X, complex128)
// clang-format on

enum { MGS_SMALL_THREADS = 2 * MGS_WARP };

/* A warp's matrices, with room to skip an element after each round of the banks. */
MGS_CONSTEXPR int mgs_small_tile_bytes(int element_bytes, int n, int rows) {
    return mgs_whole_vectors(n * rows * (MGS_WARP + MGS_WARP * element_bytes / MGS_BANK_BYTES) *
                             element_bytes);
}

/* The tile, and then for each step or row a reciprocal, a pivot key and a size. */
MGS_CONSTEXPR int mgs_small_warp_bytes(int element_bytes, int n, int lanes, int rows) {
    return mgs_small_tile_bytes(element_bytes, n, rows) +
           mgs_whole_vectors(MGS_WARP / lanes * (n | 1) * (element_bytes + 2 * (int)sizeof(uint32_t)));
}

#endif
