/* What the host and the solve kernels agree on: the argument, and the layout of shared memory.
 * NVRTC is given these headers end to end, which is why their includes are hidden from it. */
#ifndef MGS_KERNELS_CUDA_SOLVE_H
#define MGS_KERNELS_CUDA_SOLVE_H

#ifndef __CUDACC_RTC__
#include "kernels/cuda/gpu_batch.h"
#endif

#ifdef __cplusplus
#define MGS_CONSTEXPR MGS_INLINE constexpr
#else
#define MGS_CONSTEXPR MGS_INLINE
#endif

enum { MGS_WARP = 32, MGS_MOST_WARPS = 16, MGS_BANK_BYTES = 128 };

/* The general kernel's largest block, the rows of a panel that one of its threads holds, and their length. */
enum {
    MGS_GENERAL_THREADS = MGS_MOST_WARPS * MGS_WARP,
    MGS_GENERAL_ROWS = MGS_MAX_N / MGS_GENERAL_THREADS,
    MGS_GENERAL_WIDTH = 8
};

enum { MGS_CLUSTER_BLOCKS = 8 }; /* the most that every GPU with clusters takes */

/* The blocked kernel's copy of one system: A, extended to whole panels by the identity, then part of b
 * and the probe. */
typedef struct mgs_work_shape {
    int32_t size;
    int32_t rhs_columns; /* solved in one pass */
    int32_t stride;      /* elements from row to row */
    int32_t offset;      /* bytes of shared memory in front of it */
} mgs_work_shape;

enum { MGS_LISTED_SUSPECTS = 1 << 17 };

/* The systems that a launch leaves for a second attempt or for the residual check. It needs no clearing: the
 * kernels that follow trust no entry, and look at every system if the count is too large. The second attempt
 * moves the count to `last_count`, and leaves zero. */
typedef struct mgs_suspects {
    uint32_t count, ended_blocks, last_count;
    int64_t systems[MGS_LISTED_SUSPECTS]; /* only the first mgs_suspects_room exist */
} mgs_suspects;

MGS_CONSTEXPR uint32_t mgs_suspects_room(int64_t systems) {
    return systems < MGS_LISTED_SUSPECTS ? (uint32_t)systems : (uint32_t)MGS_LISTED_SUSPECTS;
}

typedef struct mgs_solve_arguments {
    mgs_gpu_batch batch;
    mgs_work_shape work;
    void *scratch; /* one copy for each block; null if the copy is in shared memory */
    mgs_suspects *suspects;
    double tolerance; /* if above 0, a kernel that can check lists every system not clearly within it */
    int64_t interleaved_lead; /* how many systems ahead the blocked kernel prefetches such matrices */
} mgs_solve_arguments;

/* A warp's share of A or b in shared memory: runs of consecutive elements, `pitch` elements apart. */
typedef struct mgs_tile {
    int runs, run, pitch;
    int line_stride, system_stride;
    int bytes;
} mgs_tile;

MGS_CONSTEXPR int mgs_whole_vectors(int bytes) {
    return (bytes + MGS_VECTOR_BYTES - 1) / MGS_VECTOR_BYTES * MGS_VECTOR_BYTES;
}

/* A single column is the same in both layouts, and is best read as a column. */
MGS_CONSTEXPR int mgs_tile_has_rows(mgs_layout layout, int columns) {
    return layout == MGS_ROW_MAJOR && columns > 1;
}

/* The padding spreads over the banks what the lanes of a warp read at once. */
MGS_CONSTEXPR mgs_tile mgs_tile_of(int element_bytes, mgs_layout layout, int n, int columns, int lanes) {
    const int systems = MGS_WARP / lanes, size = n * columns, has_rows = mgs_tile_has_rows(layout, columns);
    const int vector = MGS_VECTOR_BYTES / element_bytes;
    mgs_tile tile = {1, systems * size, systems * size, has_rows ? columns : n, size, 0};
    if (has_rows && lanes >= 4 && columns % (2 * vector) == 0) {
        tile.runs = systems * n;
        tile.run = columns;
        tile.pitch = tile.line_stride = columns + vector;
        tile.system_stride = n * tile.pitch;
    } else if (size % vector == 0 && lanes * element_bytes < MGS_BANK_BYTES && (!has_rows || lanes < 8)) {
        const int unit = has_rows && lanes < 4 ? vector
                         : has_rows            ? 4 * vector
                         : lanes < vector      ? vector
                                               : lanes;
        tile.runs = systems;
        tile.run = size;
        tile.pitch = tile.system_stride = (((size + unit - 1) / unit) | 1) * unit;
    }
    tile.bytes = mgs_whole_vectors(tile.runs * tile.pitch * element_bytes);
    return tile;
}

/* An elimination in registers keeps a pivot key and a row of x for each step. */
MGS_CONSTEXPR int mgs_record_bytes(int element_bytes, int nrhs) {
    return (element_bytes == MGS_VECTOR_BYTES && nrhs > 0 ? nrhs + 1 : (nrhs | 1) + 1) * element_bytes;
}

/* Its shared memory for each warp: those records, and two words for each row that the screen needs, unless a
 * single lane solves and screens the system. */
MGS_CONSTEXPR int mgs_elimination_bytes(int element_bytes, int n, int nrhs, int lanes) {
    return mgs_whole_vectors(
        MGS_WARP / lanes * (n | 1) *
        (mgs_record_bytes(element_bytes, nrhs) + (lanes == 1 && nrhs > 0 ? 0 : 2 * (int)sizeof(int32_t))));
}

/* From row to row of a block's interleaved matrices. The padding spreads over the banks the rows that a warp
 * reads at once. */
MGS_CONSTEXPR int mgs_interleaved_pitch(int element_bytes, int n, int lanes, int warps) {
    const int together = MGS_BANK_BYTES / element_bytes / lanes;
    return n * warps * (MGS_WARP / lanes) + (lanes == 1 ? 0 : together > 1 ? together : 1);
}

/* The fused kernel's shared memory begins with the matrices of all warps, in either arrangement. */
MGS_CONSTEXPR int mgs_fused_matrices_bytes(int element_bytes, mgs_layout layout, int n, int lanes,
                                           int warps) {
    const int apart = warps * mgs_tile_of(element_bytes, layout, n, n, lanes).bytes;
    const int interleaved = n * mgs_interleaved_pitch(element_bytes, n, lanes, warps) * element_bytes;
    return warps > 1 && interleaved > apart ? mgs_whole_vectors(interleaved) : apart;
}

/* What follows for each warp. */
MGS_CONSTEXPR int mgs_fused_warp_bytes(int element_bytes, mgs_layout layout, int n, int nrhs, int lanes) {
    return mgs_tile_of(element_bytes, layout, n, nrhs, lanes).bytes +
           mgs_elimination_bytes(element_bytes, n, nrhs, lanes);
}

/* An elimination in two levels applies as many steps at once as give a row this many real multipliers. It
 * keeps those of some rows in shared memory, at a distance that spreads them over the banks. */
enum { MGS_DEEP_REALS = 64, MGS_DEEP_ROWS = 192, MGS_DEEP_STRIDE = MGS_DEEP_REALS + 4 };

enum { MGS_SCREEN_BYTES = 32 };

/* The blocked kernel's shared memory begins with its screen, two keys for each warp, two lists of the rows,
 * the rows' sizes, and elements on their way between threads: two pivot rows for each warp, or a piece of x.
 */
MGS_CONSTEXPR int mgs_blocked_header_bytes(int element_bytes, int size, int width, int threads) {
    const int pivot_rows = 2 * (threads / MGS_WARP) * width, piece = size > MGS_WARP ? 2 * MGS_WARP : 0;
    return MGS_SCREEN_BYTES + 2 * (MGS_MOST_WARPS + size) * (int)sizeof(int32_t) + size * (int)sizeof(short) +
           (threads > MGS_WARP && pivot_rows > piece ? pivot_rows : piece) * element_bytes;
}

#endif
