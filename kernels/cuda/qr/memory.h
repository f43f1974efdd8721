/* The memory of the least-squares kernels, on which the host and the device agree. */
#ifndef MGS_KERNELS_CUDA_QR_MEMORY_H
#define MGS_KERNELS_CUDA_QR_MEMORY_H

#ifndef __CUDACC_RTC__
#include "kernels/cuda/solve.h"
#endif

enum {
    MGS_QR_MOST_THREADS = MGS_MAX_FITTED + MGS_WARP,
    MGS_QR_HEADER_BYTES = 48,    /* of a system: a reflection's numbers, the screen and the verdict */
    MGS_QR_MOST_HELD_BYTES = 768 /* of a chunk, in one thread's registers */
};

/* What comes before R: the header, and two levels for each column. */
MGS_CONSTEXPR int mgs_qr_front_bytes(int n) {
    return MGS_QR_HEADER_BYTES + mgs_whole_vectors(2 * n * (int)sizeof(int32_t));
}

/* R by columns, then the right-hand sides of a pass, then the probe. */
MGS_CONSTEXPR int mgs_qr_triangle_bytes(int element_bytes, int n, int rhs_columns) {
    return mgs_whole_vectors((n * (n + 1) / 2 + (rhs_columns + 1) * n) * element_bytes);
}

/* One of the two places, used in turn, where a reflection's column is shown to all. */
MGS_CONSTEXPR int mgs_qr_column_bytes(int element_bytes, int rows) {
    return mgs_whole_vectors(rows * element_bytes);
}

/* A system's shared memory: `own_bytes` for the kernel's use, the front, and R unless that lies in scratch.
 * An odd number of vectors spreads the systems over the banks. */
MGS_CONSTEXPR int mgs_qr_system_bytes(int element_bytes, int n, int rhs_columns, int holds_triangle,
                                      int own_bytes) {
    return (own_bytes + mgs_qr_front_bytes(n) +
            (holds_triangle ? mgs_qr_triangle_bytes(element_bytes, n, rhs_columns) : 0)) |
           MGS_VECTOR_BYTES;
}

/* Of a chunk that waits for a system's lanes. The padding makes the next system's lanes go on through the
 * banks where these end. */
MGS_CONSTEXPR int mgs_qr_chunk_entries(int element_bytes, mgs_layout layout, int rows, int width, int lanes) {
    const int pitch = layout == MGS_ROW_MAJOR ? 1 : rows | 1, entries = width * (pitch == 1 ? rows : pitch);
    return entries + ((lanes * pitch - entries) & (128 / element_bytes - 1));
}

#endif
