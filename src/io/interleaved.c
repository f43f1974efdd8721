#include "io/interleaved.h"

#include "base/pages.h"
#include "io/tiles.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define WINDOW_BYTES (64 * MGS_MIB) /* at most */

enum {
    WINDOWS = 2,            /* since the threads' chunks lie on both sides of a window's end */
    SHORT_RUN_BYTES = 4096, /* a range with shorter runs in the file is read through a window */
    LONG_RUN_BYTES = 16384  /* a window with runs this long is large enough */
};

typedef struct window {
    mgs_range blocks; /* empty if it holds none */
    mgs_bytes memory;
    int users;
    int64_t last_use;

    /* Its users fill it, a tile at a time. */
    mgs_box box;
    int64_t next_tile;
    int tiles_under_way;
    mgs_error failure;
} window;

struct mgs_interleaved {
    mgs_tiling tiling;
    int64_t blocks, window_blocks;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    int64_t uses;
    window windows[WINDOWS];
};

static int64_t blocks_for_run(const mgs_tiling *tiling, int64_t bytes) {
    return mgs_min(bytes / tiling->array->npy.type.bytes, tiling->extent[0]) * tiling->inner_blocks[0];
}

/* Windows of equal size, in whole indices of the slowest axis of which one fits. */
static int64_t window_blocks(const mgs_tiling *tiling) {
    const int64_t most =
        mgs_clamp(WINDOW_BYTES / tiling->block_bytes, 1, blocks_for_run(tiling, LONG_RUN_BYTES));
    int axis = 0;
    while (tiling->inner_blocks[axis] > most)
        axis++;
    const int64_t inner = tiling->inner_blocks[axis], extent = tiling->extent[axis];
    return mgs_divide_up(extent, mgs_divide_up(extent, most / inner)) * inner;
}

mgs_code mgs_interleaved_open(const mgs_array *array, const mgs_npy *view, int batch_axes, mgs_dtype dtype,
                              mgs_interleaved **opened, mgs_error *error) {
    *opened = NULL;
    if (!mgs_npy_needs_reordering(view))
        return MGS_OK;
    mgs_interleaved *self = calloc(1, sizeof *self);
    if (!self)
        return mgs_error_memory(error, array->path);
    self->tiling = mgs_tiling_of(array, view, batch_axes, dtype);
    self->blocks = self->tiling.extent[0] * self->tiling.inner_blocks[0];
    self->window_blocks = window_blocks(&self->tiling);
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    *opened = self;
    return MGS_OK;
}

static mgs_code read_directly(const mgs_tiling *tiling, mgs_range range, char *blocks, mgs_error *error) {
    for (int64_t done = 0; done < range.count;) {
        const mgs_box box = mgs_box_at(tiling, (mgs_range){range.first + done, range.count - done});
        for (int64_t tile = 0; tile < box.tiles; tile++)
            MGS_TRY(mgs_box_read_tile(tiling, &box, tile, blocks + done * tiling->block_bytes, error));
        done += box.blocks.count;
    }
    return MGS_OK;
}

/* The window that starts at `first`, or else the idle one that was used longest ago, or else null. */
static window *find_window(mgs_interleaved *self, int64_t first) {
    window *idle = NULL;
    for (window *each = self->windows; each < self->windows + WINDOWS; each++) {
        if (each->blocks.count > 0 && each->blocks.first == first)
            return each;
        if (each->users == 0 && (!idle || each->last_use < idle->last_use))
            idle = each;
    }
    return idle;
}

/* Here and in filling, the lock is held. */
static window *enter_window(mgs_interleaved *self, int64_t first) {
    window *found = NULL;
    while (!(found = find_window(self, first)))
        pthread_cond_wait(&self->changed, &self->lock);
    if (found->blocks.count == 0 || found->blocks.first != first) {
        found->blocks = (mgs_range){first, mgs_min(self->window_blocks, self->blocks - first)};
        found->box = mgs_box_at(&self->tiling, found->blocks);
        found->next_tile = 0;
        found->failure.code = MGS_OK;
        if (!found->memory.data)
            mgs_pages_allocate(self->window_blocks * self->tiling.block_bytes, self->tiling.array->path,
                               &found->memory, &found->failure);
    }
    found->users++;
    found->last_use = ++self->uses;
    return found;
}

static mgs_code fill_window(mgs_interleaved *self, window *filled, mgs_error *error) {
    const int64_t end = filled->blocks.first + filled->blocks.count;
    while (filled->failure.code == MGS_OK && filled->next_tile < filled->box.tiles) {
        const mgs_box box = filled->box;
        const int64_t tile = filled->next_tile++, box_end = box.blocks.first + box.blocks.count;
        if (filled->next_tile == box.tiles && box_end < end) {
            filled->box = mgs_box_at(&self->tiling, (mgs_range){box_end, end - box_end});
            filled->next_tile = 0;
        }
        char *packed = (char *)filled->memory.data +
                       (box.blocks.first - filled->blocks.first) * self->tiling.block_bytes;
        filled->tiles_under_way++;
        pthread_mutex_unlock(&self->lock);
        const mgs_code code = mgs_box_read_tile(&self->tiling, &box, tile, packed, error);
        pthread_mutex_lock(&self->lock);
        if (code != MGS_OK)
            filled->failure = *error;
        if (--filled->tiles_under_way == 0)
            pthread_cond_broadcast(&self->changed);
    }
    while (filled->tiles_under_way > 0)
        pthread_cond_wait(&self->changed, &self->lock);
    if (filled->failure.code != MGS_OK)
        *error = filled->failure;
    return filled->failure.code;
}

/* The range lies within one window. */
static mgs_code read_through_window(mgs_interleaved *self, mgs_range range, char *blocks, mgs_error *error) {
    const int64_t skipped = range.first % self->window_blocks, bytes = self->tiling.block_bytes;
    pthread_mutex_lock(&self->lock);
    window *used = enter_window(self, range.first - skipped);
    const mgs_code code = fill_window(self, used, error);
    pthread_mutex_unlock(&self->lock);
    if (code == MGS_OK)
        memcpy(blocks, (char *)used->memory.data + skipped * bytes, (size_t)(range.count * bytes));
    pthread_mutex_lock(&self->lock);
    if (--used->users == 0)
        pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    return code;
}

mgs_code mgs_interleaved_read(mgs_interleaved *reader, mgs_range range, char *blocks, mgs_error *error) {
    const mgs_tiling *tiling = &reader->tiling;
    const int64_t each = reader->window_blocks;
    if (range.count >= mgs_min(each, blocks_for_run(tiling, SHORT_RUN_BYTES)))
        return read_directly(tiling, range, blocks, error);
    for (int64_t done = 0; done < range.count;) {
        const int64_t first = range.first + done, count = mgs_min(range.count - done, each - first % each);
        MGS_TRY(read_through_window(reader, (mgs_range){first, count}, blocks + done * tiling->block_bytes,
                                    error));
        done += count;
    }
    return MGS_OK;
}

void mgs_interleaved_forget(mgs_interleaved *reader) {
    for (int i = 0; reader && i < WINDOWS; i++)
        reader->windows[i].blocks.count = 0;
}

void mgs_interleaved_close(mgs_interleaved *reader) {
    if (!reader)
        return;
    for (int i = 0; i < WINDOWS; i++)
        mgs_pages_release(&reader->windows[i].memory);
    pthread_cond_destroy(&reader->changed);
    pthread_mutex_destroy(&reader->lock);
    free(reader);
}
