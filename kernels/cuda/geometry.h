/* What a variant's numbers mean, and how its kernel is launched. Pure functions. */
#ifndef MGS_KERNELS_CUDA_GEOMETRY_H
#define MGS_KERNELS_CUDA_GEOMETRY_H

#include "kernels/cuda/solve.h"
#include "kernels/cuda/variant.h"

#include <stdbool.h>

enum {
    MGS_FAMILY_GENERAL,
    MGS_FAMILY_FUSED,
    MGS_FAMILY_BLOCKED,
    MGS_FAMILY_FACTORING,
    MGS_FAMILY_LU_SOLVE,
    MGS_FAMILY_CHOLESKY,
    MGS_FAMILY_LEAST_SQUARES,
    MGS_FAMILY_LEAST_SQUARES_IN_LANES,
    MGS_FAMILY_SMALL
};

/* Whether it was compiled ahead of time. */
static inline bool mgs_family_is_general(int32_t family) {
    return family == MGS_FAMILY_GENERAL || family == MGS_FAMILY_SMALL;
}

/* Places in mgs_variant.parameter. */
enum {
    MGS_THREADS, /* of a block */
    MGS_BLOCKS,  /* that should fit a multiprocessor, which limits their registers */

    MGS_LANES = 2,     /* that share a system, in the families that have such */
    MGS_FUSED_ROLL,    /* steps that share a loop body */
    MGS_FUSED_COMPACT, /* 1: the last rows move to a lane each */
    MGS_FUSED_TURNS,   /* times that a warp fills its registers, in a large batch */

    MGS_SMALL_ROWS = 3, /* in one lane */

    MGS_BLOCKED_ROWS = 2,    /* of a panel, in one thread */
    MGS_BLOCKED_WIDTH,       /* of a panel */
    MGS_BLOCKED_RHS_COLUMNS, /* solved in one pass */
    MGS_BLOCKED_OPTIONS
};

enum {
    MGS_IN_GLOBAL = 1,    /* the system is copied to global memory, not to shared memory */
    MGS_TENSOR = 2,       /* updates run on the tensor cores */
    MGS_AHEAD = 4,        /* a panel that one warp can hold is factored during the update before it */
    MGS_APART = 8,        /* so is every panel, on a barrier of its own; this needs a warp to spare */
    MGS_TWO_LEVELS = 16,  /* several panels are applied at once to the columns behind them */
    MGS_WARPS_ALONE = 32, /* each warp of the block has a system to itself */
    MGS_IN_CLUSTER = 64   /* a cluster of blocks shares the updates */
};

typedef struct mgs_geometry {
    int threads, shared_bytes;
    int systems; /* that a block holds at once */
    int turns;
    int64_t scratch_bytes; /* for each block */
    mgs_work_shape work;
    bool is_cluster;     /* MGS_CLUSTER_BLOCKS blocks are launched in the place of each */
    bool works_in_place; /* x may be the very array that a or b is */
    bool checks;         /* it heeds the tolerance in its arguments */
} mgs_geometry;

/* The clusters that run at once on a GPU that holds so many blocks. */
int64_t mgs_clusters_in(int64_t blocks);

/* Blocks to launch for `count` systems, on a GPU that holds `resident` of them at once. It never falls as
 * `count` rises. */
int mgs_geometry_blocks(const mgs_geometry *geometry, int64_t count, int64_t resident);

#endif
