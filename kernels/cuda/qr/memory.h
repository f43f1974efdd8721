/* The memory of the least-squares kernel, on which the host and the device agree. */
#ifndef MGS_KERNELS_CUDA_QR_MEMORY_H
#define MGS_KERNELS_CUDA_QR_MEMORY_H

#ifndef __CUDACC_RTC__
#include "kernels/cuda/solve.h"
#endif

enum {
    MGS_QR_MOST_THREADS = MGS_MAX_FITTED + MGS_WARP,
    MGS_QR_HEADER_BYTES = 48 /* of a system: a reflection's numbers, the screen and the verdict */
};

/* R by columns, then the right-hand sides of a pass, then the probe. */
MGS_CONSTEXPR int mgs_qr_triangle_bytes(int element_bytes, int n, int rhs_columns) {
    return mgs_whole_vectors((n * (n + 1) / 2 + (rhs_columns + 1) * n) * element_bytes);
}

/* One of the two places, used in turn, where a reflection's column is shown to all. */
MGS_CONSTEXPR int mgs_qr_column_bytes(int element_bytes, int rows) {
    return mgs_whole_vectors(rows * element_bytes);
}

/* A system's shared memory: the header, those two columns, two levels for each column of R, and R unless that
 * lies in scratch. An odd number of vectors spreads the systems over the banks. */
MGS_CONSTEXPR int mgs_qr_system_bytes(int element_bytes, int n, int rows, int rhs_columns,
                                      int holds_triangle) {
    return (MGS_QR_HEADER_BYTES + 2 * mgs_qr_column_bytes(element_bytes, rows) +
            mgs_whole_vectors(2 * n * (int)sizeof(int32_t)) +
            (holds_triangle ? mgs_qr_triangle_bytes(element_bytes, n, rhs_columns) : 0)) |
           MGS_VECTOR_BYTES;
}

#endif
