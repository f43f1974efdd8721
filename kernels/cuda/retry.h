/* How the kernel for second attempts is launched. Pure functions. */
#ifndef MGS_KERNELS_CUDA_RETRY_H
#define MGS_KERNELS_CUDA_RETRY_H

#include "kernels/cuda/solve.h"
#include "kernels/cuda/variant.h"

enum {
    MGS_RETRY_MOST_THREADS = MGS_MOST_WARPS * MGS_WARP,
    MGS_RETRY_HEADER_BYTES = MGS_VECTOR_BYTES /* of a block's shared memory */
};

/* Of the team that takes one suspect. What does not fit shared memory lies in scratch: first the matrix, then
 * the vectors too. A team with scratch is a whole block. */
typedef struct mgs_retry_shape {
    int32_t shared_bytes;
    int64_t scratch_bytes;
} mgs_retry_shape;

typedef struct mgs_retry_arguments {
    mgs_batch batch;
    mgs_suspects *suspects;
    mgs_retry_shape shape;
    void *scratch;
} mgs_retry_arguments;

typedef struct mgs_retry_geometry {
    const char *symbol;
    int threads, shared_bytes; /* of a block */
    mgs_retry_shape shape;
} mgs_retry_geometry;

mgs_retry_geometry mgs_retry_geometry_of(const mgs_problem *problem, const mgs_gpu_limits *limits);

/* It holds the kernels of every geometry. */
const void *mgs_retry_image(mgs_dtype dtype);

#endif
