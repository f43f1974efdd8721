/* Reads an HDF5 array that is not contiguous, in boxes of whole chunks, so that each chunk is decoded once.
 * If a box spans all axes but the first, it is a range of the array, and the last few are kept for the
 * threads to copy from. Otherwise the array has to be unpacked. */
#include "io/formats/hdf5_library.h"

#include <stdlib.h>
#include <string.h>

#define LEAST_BOX_BYTES MGS_MIB /* repays a call of the library */
#define MEMORY_BYTES (64 * MGS_MIB)

enum { MOST_KEPT = 16 };

typedef struct kept_box {
    char *data;
    int64_t index, last_use; /* 0 while it holds nothing */
} kept_box;

typedef struct chunks {
    mgs_decoder decoder;
    hid_t file, type;
    int axes;
    int64_t extent[H5S_MAX_RANK], box[H5S_MAX_RANK];
    int64_t box_bytes, uses;
    kept_box kept[MOST_KEPT];
} chunks;

typedef struct box_place {
    hsize_t start[H5S_MAX_RANK], count[H5S_MAX_RANK];
} box_place;

static box_place place_of(const chunks *self, int64_t index) {
    box_place place = {0};
    for (int axis = self->axes - 1; axis >= 0; axis--) {
        const int64_t boxes = mgs_divide_up(self->extent[axis], self->box[axis]);
        const int64_t start = index % boxes * self->box[axis];
        place.start[axis] = (hsize_t)start;
        place.count[axis] = (hsize_t)mgs_min(self->box[axis], self->extent[axis] - start);
        index /= boxes;
    }
    return place;
}

/* The cache holds one chunk. Without it the library would read a plain chunk's rows one by one. */
static mgs_code read_box(const mgs_array *array, const box_place *place, char *data, mgs_error *error) {
    const chunks *self = (const chunks *)array->decoder;
    MGS_HDF5_SCOPED access = mgs_h5.H5Pcreate(*mgs_h5.H5P_CLS_DATASET_ACCESS_ID_g);
    mgs_h5.H5Pset_chunk_cache(access, 1, MEMORY_BYTES, 1);
    MGS_HDF5_SCOPED dataset = mgs_h5.H5Dopen2(self->file, array->place.name, access);
    MGS_HDF5_SCOPED in_file = mgs_h5.H5Dget_space(dataset);
    MGS_HDF5_SCOPED in_memory = mgs_h5.H5Screate_simple(self->axes, place->count, NULL);
    if ((self->axes == 0 ||
         mgs_h5.H5Sselect_hyperslab(in_file, H5S_SELECT_SET, place->start, NULL, place->count, NULL) >= 0) &&
        mgs_h5.H5Dread(dataset, self->type, in_memory, in_file, H5P_DEFAULT, data) >= 0)
        return MGS_OK;
    mgs_hdf5_fail(MGS_INVALID, "it is damaged", error);
    return mgs_error_prefix(error, "cannot use '%s'", array->path);
}

static mgs_code fetch(const mgs_array *array, int64_t index, const char **data, mgs_error *error) {
    chunks *self = (chunks *)array->decoder;
    kept_box *box = self->kept;
    bool found = false;
    for (int i = 0; i < mgs_min(MEMORY_BYTES / self->box_bytes, MOST_KEPT) && !found; i++) {
        found = self->kept[i].last_use && self->kept[i].index == index;
        if (found || self->kept[i].last_use < box->last_use)
            box = &self->kept[i];
    }
    if (!found) {
        const box_place place = place_of(self, index);
        box->last_use = 0;
        if (!box->data && !(box->data = malloc((size_t)self->box_bytes)))
            return mgs_error_memory(error, array->path);
        memset(box->data, 0, (size_t)self->box_bytes); /* chunks that were never written may be left out */
        MGS_TRY(read_box(array, &place, box->data, error));
    }
    *box = (kept_box){box->data, index, ++self->uses};
    *data = box->data;
    return MGS_OK;
}

static mgs_code read_range(const mgs_array *array, char *data, int64_t bytes, int64_t offset,
                           mgs_error *error) {
    const int64_t box_bytes = ((const chunks *)array->decoder)->box_bytes;
    MGS_HDF5_LOCKED;
    for (int64_t done = 0; done < bytes;) {
        const int64_t within = (offset + done) % box_bytes, part = mgs_min(bytes - done, box_bytes - within);
        const char *box = NULL;
        MGS_TRY(fetch(array, (offset + done) / box_bytes, &box, error));
        memcpy(data + done, box + within, (size_t)part);
        done += part;
    }
    return MGS_OK;
}

static void forget(mgs_decoder *decoder) {
    chunks *self = (chunks *)decoder;
    for (int i = 0; i < MOST_KEPT; i++) {
        free(self->kept[i].data);
        self->kept[i] = (kept_box){0};
    }
}

/* The axes from `cut` on make one run in the file. */
static mgs_code write_box(const mgs_unpacking *to, const box_place *place, const char *data,
                          mgs_error *error) {
    const chunks *self = (const chunks *)to->array->decoder;
    int cut = self->axes - 1;
    while (cut > 0 && self->box[cut] == self->extent[cut])
        cut--;
    int64_t runs = 1, run_bytes = to->array->npy.type.bytes;
    for (int axis = 0; axis < self->axes; axis++)
        *(axis < cut ? &runs : &run_bytes) *= (int64_t)place->count[axis];
    for (int64_t run = 0; run < runs; run++) {
        int64_t offset = 0, stride = to->array->npy.type.bytes, rest = run;
        for (int axis = self->axes - 1; axis >= 0; axis--) {
            const int64_t count = mgs_max(axis < cut ? (int64_t)place->count[axis] : 1, 1);
            offset += ((int64_t)place->start[axis] + rest % count) * stride;
            rest /= count;
            stride *= self->extent[axis];
        }
        MGS_TRY(mgs_unpacking_write(to, data + run * run_bytes, run_bytes, offset, error));
    }
    return MGS_OK;
}

static mgs_code unpack(const mgs_unpacking *to, mgs_error *error) {
    chunks *self = (chunks *)to->array->decoder;
    int64_t boxes = 1;
    for (int axis = 0; axis < self->axes; axis++)
        boxes *= mgs_divide_up(self->extent[axis], self->box[axis]);
    for (int64_t index = 0; index < boxes; index++) {
        MGS_TRY(mgs_stop_check_ask(to->stop, error));
        MGS_HDF5_LOCKED;
        const box_place place = place_of(self, index);
        const char *data = NULL;
        MGS_TRY(fetch(to->array, index, &data, error));
        MGS_TRY(write_box(to, &place, data, error));
    }
    forget(&self->decoder);
    return MGS_OK;
}

static void close_chunks(mgs_decoder *decoder) {
    MGS_HDF5_LOCKED;
    forget(decoder);
    mgs_hdf5_release(&((chunks *)decoder)->type);
    mgs_hdf5_release(&((chunks *)decoder)->file);
}

mgs_code mgs_hdf5_keep_chunks(mgs_array *array, hid_t *file, hid_t *type, const hsize_t *chunk,
                              mgs_error *error) {
    const mgs_npy stored = mgs_npy_in_c_order(&array->npy);
    chunks self = {{unpack, read_range, forget, close_chunks}, *file, *type, stored.shape.axes};
    self.box_bytes = stored.type.bytes;
    for (int axis = 0; axis < self.axes; axis++) {
        self.extent[axis] = stored.shape.extent[axis];
        self.box[axis] = mgs_max(mgs_min((int64_t)chunk[axis], self.extent[axis]), 1);
        self.box_bytes *= self.box[axis];
    }
    for (int axis = self.axes - 1; axis >= 0; axis--) {
        const int64_t times = mgs_max((axis ? MEMORY_BYTES : LEAST_BOX_BYTES) / self.box_bytes, 1);
        const int64_t grown = mgs_min(self.box[axis] * times, self.extent[axis]);
        self.box_bytes = self.box_bytes / self.box[axis] * grown;
        self.box[axis] = grown;
        if (axis > 0 && grown < self.extent[axis]) {
            self.decoder.read = NULL;
            break;
        }
    }
    if (2 * self.box_bytes > MEMORY_BYTES) /* threads on either side of an edge need a box each */
        self.decoder.read = NULL;
    MGS_TRY(mgs_format_keep_decoder(array, &self.decoder, sizeof self, error));
    *file = *type = -1;
    return MGS_OK;
}
