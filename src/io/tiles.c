#include "io/tiles.h"

#include "io/convert.h"

#include <string.h>

enum {
    TILE_TAILS = 16, /* each is one read; together they fill whole cache lines of the packed blocks */
    READ_BYTES = 16 << 10,
    LINE_BYTES = 64,
    AHEAD = 8,             /* blocks; they lie too far apart for the CPU to foresee */
    CHEAP_GAP_BYTES = 4096 /* reading through this much costs about as much as one more system call */
};

mgs_tiling mgs_tiling_of(const mgs_array *array, const mgs_npy *view, int batch_axes, mgs_dtype dtype) {
    mgs_tiling tiling = {.array = array, .dtype = dtype, .block_bytes = mgs_dtype_bytes(dtype)};
    for (int axis = 0; axis < batch_axes; axis++)
        if (view->shape.extent[axis] > 1)
            tiling.extent[tiling.axes++] = view->shape.extent[axis];
    if (tiling.axes == 0)
        tiling.extent[tiling.axes++] = 1;
    tiling.batch_axes = tiling.axes;
    for (int axis = batch_axes; axis < view->shape.axes; axis++) {
        tiling.block_bytes *= view->shape.extent[axis];
        if (view->shape.extent[axis] > 1)
            tiling.extent[tiling.axes++] = view->shape.extent[axis];
    }
    tiling.inner_blocks[tiling.batch_axes - 1] = 1;
    for (int axis = tiling.batch_axes - 1; axis > 0; axis--)
        tiling.inner_blocks[axis - 1] = tiling.inner_blocks[axis] * tiling.extent[axis];
    return tiling;
}

static void cut_into_tiles(mgs_box *box, int64_t element_bytes) {
    const int64_t readable = READ_BYTES / element_bytes, cheap = CHEAP_GAP_BYTES / element_bytes;
    box->tile_run = box->run_stride > cheap ? 1 : mgs_min(box->run, readable / box->run_stride);
    const int64_t span = (box->tile_run - 1) * box->run_stride + 1;
    box->tile_heads = box->tile_run < box->run || box->head_stride - span > cheap
                          ? 1
                          : mgs_min(box->heads, (readable - span) / box->head_stride + 1);
    box->tiles = mgs_divide_up(box->tails, TILE_TAILS) * mgs_divide_up(box->run, box->tile_run) *
                 mgs_divide_up(box->heads, box->tile_heads);
}

mgs_box mgs_box_at(const mgs_tiling *tiling, mgs_range range) {
    mgs_box box = {.run_stride = 1, .heads = 1, .tails = 1};
    for (;; box.run_stride *= tiling->extent[box.axis++]) {
        const int64_t inner = tiling->inner_blocks[box.axis],
                      index = range.first / inner % tiling->extent[box.axis];
        box.start += index * box.run_stride;
        box.run = mgs_min(range.count / inner, tiling->extent[box.axis] - index);
        box.blocks = (mgs_range){range.first, box.run * inner};
        if (range.first % inner == 0 && box.run > 0)
            break;
    }
    box.head_stride = box.run_stride * tiling->extent[box.axis];
    box.first_tail_axis = tiling->axes;
    while (box.first_tail_axis > box.axis + 1 && box.tails < TILE_TAILS)
        box.tails *= tiling->extent[--box.first_tail_axis];
    for (int axis = box.axis + 1; axis < box.first_tail_axis; axis++)
        box.heads *= tiling->extent[axis];
    cut_into_tiles(&box, tiling->array->npy.type.bytes);
    return box;
}

/* Turns an index over `count` axes, from `fastest` on in `direction`, into one with the opposite order. */
static int64_t reversed_index(const mgs_tiling *tiling, int fastest, int count, int direction,
                              int64_t index) {
    int64_t reversed = 0;
    for (int i = 0; i < count; i++) {
        const int64_t extent = tiling->extent[fastest + direction * i];
        reversed = reversed * extent + index % extent;
        index /= extent;
    }
    return reversed;
}

/* Padded, so that the reads do not share the same sets of the cache. */
typedef char tile_reads[TILE_TAILS][READ_BYTES + LINE_BYTES];

/* Inlined for each size, so that an element is one move. A whole tile's row has no loop left. */
static inline void gather(size_t bytes, tile_reads reads, int64_t element, int64_t tails, char *restrict to) {
    const char *from = (const char *)reads + (size_t)element * bytes;
    if (tails == TILE_TAILS)
        for (size_t tail = 0; tail < TILE_TAILS; tail++)
            memcpy(to + tail * bytes, from + tail * sizeof *reads, bytes);
    else
        for (size_t tail = 0; tail < (size_t)tails; tail++)
            memcpy(to + tail * bytes, from + tail * sizeof *reads, bytes);
}

static void pack_run(const mgs_tiling *tiling, const mgs_box *box, tile_reads reads, int64_t element,
                     int64_t run, int64_t tails, char *to) {
    const mgs_npy_type type = tiling->array->npy.type;
    const int64_t bytes = mgs_dtype_bytes(tiling->dtype), apart = box->heads * box->tails;
    const bool converts = mgs_convert_is_needed(type, tiling->dtype);
    for (int64_t i = 0; i < run; i++, element += box->run_stride) {
        char *packed = to + i * apart * bytes;
        for (int64_t at = 0; i + AHEAD < run && at < tails * bytes; at += LINE_BYTES)
            __builtin_prefetch(packed + AHEAD * apart * bytes + at, 1);
        _Alignas(16) char row[TILE_TAILS * 16];
        char *gathered = converts ? row : packed;
        if (type.bytes == 8)
            gather(8, reads, element, tails, gathered);
        else if (type.bytes == 4)
            gather(4, reads, element, tails, gathered);
        else if (type.bytes == 16)
            gather(16, reads, element, tails, gathered);
        else
            gather((size_t)type.bytes, reads, element, tails, gathered);
        if (converts)
            mgs_convert_elements(type, row, tails, tiling->dtype, packed);
    }
}

static mgs_range take_part(int64_t *tile, int64_t whole, int64_t each) {
    const int64_t parts = mgs_divide_up(whole, each), first = *tile % parts * each;
    *tile /= parts;
    return (mgs_range){first, mgs_min(each, whole - first)};
}

mgs_code mgs_box_read_tile(const mgs_tiling *tiling, const mgs_box *box, int64_t tile, char *packed,
                           mgs_error *error) {
    const mgs_range tails = take_part(&tile, box->tails, TILE_TAILS);
    const mgs_range heads = take_part(&tile, box->heads, box->tile_heads);
    const mgs_range run = take_part(&tile, box->run, box->tile_run);
    const mgs_array *array = tiling->array;
    const int64_t bytes = array->npy.type.bytes,
                  span = (heads.count - 1) * box->head_stride + (run.count - 1) * box->run_stride + 1;
    tile_reads reads;
    for (int64_t i = 0; i < tails.count; i++) {
        const int64_t tail = reversed_index(tiling, tiling->axes - 1, tiling->axes - box->first_tail_axis, -1,
                                            tails.first + i);
        const int64_t first =
            box->start + run.first * box->run_stride + (tail * box->heads + heads.first) * box->head_stride;
        MGS_TRY(mgs_array_read_bytes(array, reads[i], span * bytes, first * bytes, error));
    }
    for (int64_t i = 0; i < heads.count; i++) {
        const int64_t head =
            reversed_index(tiling, box->axis + 1, box->first_tail_axis - box->axis - 1, 1, heads.first + i);
        const int64_t first = (run.first * box->heads + head) * box->tails + tails.first;
        pack_run(tiling, box, reads, i * box->head_stride, run.count, tails.count,
                 packed + first * mgs_dtype_bytes(tiling->dtype));
    }
    return MGS_OK;
}
