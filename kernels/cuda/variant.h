/* A GPU, and a choice among its kernels, as the host sees them. */
#ifndef MGS_KERNELS_CUDA_VARIANT_H
#define MGS_KERNELS_CUDA_VARIANT_H

#include "kernels/batch.h"

typedef struct mgs_gpu_limits {
    int architecture; /* 90 for sm_90 */
    int multiprocessors;
    int shared_per_block; /* bytes, after opting in */
    int shared_per_multiprocessor;
    int threads_per_multiprocessor;
} mgs_gpu_limits;

/* One way to specialise a kernel. Plain data with no padding, fit to be cached and sent. */
typedef struct mgs_variant {
    int32_t family;
    int32_t parameter[7];
} mgs_variant;

enum { MGS_MAX_VARIANTS = 32, MGS_VARIANT_NAME_BYTES = 96 };

#endif
