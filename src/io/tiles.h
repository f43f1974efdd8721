/* Packs blocks of a Fortran-order file in C order. The file's first axis is the fastest and the packed
 * order's the slowest, so this is a transposition, done in tiles that have long runs on both sides.
 * Thread-safe. */
#ifndef MGS_IO_TILES_H
#define MGS_IO_TILES_H

#include "io/array.h"

/* The file without its axes of length 1. It has at least one batch axis. */
typedef struct mgs_tiling {
    const mgs_array *array;
    mgs_dtype dtype;
    int axes, batch_axes;
    int64_t extent[MGS_NPY_MAX_AXES + 1];
    int64_t inner_blocks[MGS_NPY_MAX_AXES + 1]; /* that one index of a batch axis counts */
    int64_t block_bytes;                        /* packed */
} mgs_tiling;

/* The arguments are those of mgs_interleaved_open. The array must have some elements. */
mgs_tiling mgs_tiling_of(const mgs_array *array, const mgs_npy *view, int batch_axes, mgs_dtype dtype);

/* Blocks that are one index on the axes before `axis`, a run of that one, and the whole of the others. Those
 * others are the head and then the tail, whose entries lie side by side once packed. */
typedef struct mgs_box {
    mgs_range blocks;
    int axis, first_tail_axis;
    int64_t run, heads, tails;              /* their numbers of indices */
    int64_t start, run_stride, head_stride; /* in the file, in elements */
    int64_t tile_run, tile_heads;
    int64_t tiles;
} mgs_box;

/* The largest box at the start of the range, which is not empty. */
mgs_box mgs_box_at(const mgs_tiling *tiling, mgs_range range);

/* `packed` is where the box's first block goes. */
mgs_code mgs_box_read_tile(const mgs_tiling *tiling, const mgs_box *box, int64_t tile, char *packed,
                           mgs_error *error);

#endif
