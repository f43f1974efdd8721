/* The lanes to a system that <mgsolve/device.cuh> suggests. The benchmark uses them too. */
#ifndef MGS_KERNELS_CUDA_HEADER_LANES_H
#define MGS_KERNELS_CUDA_HEADER_LANES_H

#include "kernels/cuda/solve.h"

/* The fewest that leave registers for enough warps, and for the rest of the kernel. */
MGS_CONSTEXPR int mgs_suggested_lanes(int is_definite, int element_bytes, int n) {
    const int words = element_bytes / 4;
    if (n * (is_definite ? n + 1 : 2 * n) / 2 * words <= (is_definite ? 132 : 72))
        return 1;
    int lanes = 2;
    while (lanes < MGS_WARP &&
           (n > 8 * lanes || (n + lanes - 1) / lanes * n * words > (is_definite ? 128 : 100)))
        lanes *= 2;
    return lanes;
}

#endif
