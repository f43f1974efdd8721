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

/* A second attempt takes a packed system, and may read its input after it has begun to write. So a team works
 * on a copy of each array that is not dense, and of an x that is in place. */
typedef struct mgs_retry_copies {
    int64_t team_bytes;
    struct {
        mgs_block block;
        int64_t offset; /* in a team's memory; negative if there is no copy */
        int32_t is_written;
    } arrays[MGS_ROLES];
} mgs_retry_copies;

mgs_retry_copies mgs_retry_copies_of(const mgs_gpu_batch *batch);

/* The largest team_bytes that any batch of the problem has. */
int64_t mgs_retry_most_copied_bytes(const mgs_problem *problem);

typedef struct mgs_retry_arguments {
    mgs_gpu_batch batch;
    mgs_suspects *suspects;
    mgs_retry_shape shape;
    void *scratch;
    mgs_retry_copies copies;
    void *copy_memory; /* for every team of the launch */
    int32_t teams;     /* of a block that work, which are fewer than it has if copies are large */
} mgs_retry_arguments;

typedef struct mgs_retry_geometry {
    const char *symbol;
    int threads, shared_bytes, teams; /* of a block */
    mgs_retry_shape shape;
} mgs_retry_geometry;

mgs_retry_geometry mgs_retry_geometry_of(const mgs_problem *problem, const mgs_gpu_limits *limits);

/* It holds the kernels of every geometry. */
const void *mgs_retry_image(mgs_dtype dtype);

#endif
