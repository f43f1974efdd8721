#include "io/array.h"

#include "io/convert.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    WINDOW_BYTES = 128 << 10,
    CHEAP_GAP_BYTES = 4096 /* reading through this much costs about as much as one more system call */
};

static mgs_code inspect(mgs_array *array, mgs_error *error) {
    struct stat info;
    if (fstat(array->fd, &info) != 0)
        return mgs_error_errno(error, MGS_INVALID, errno, "cannot open '%s'", array->path);
    if (!S_ISREG(info.st_mode))
        return mgs_error_set(error, MGS_INVALID, "cannot use '%s': it is %s; name a .npy file", array->path,
                             S_ISDIR(info.st_mode) ? "a directory" : "a pipe or a device");
    if (!mgs_mark_take(array->fd, &array->mark))
        return mgs_error_errno(error, MGS_INVALID, errno, "cannot open '%s'", array->path);

    const int64_t bytes = array->mark.bytes, available = mgs_min(bytes, MGS_NPY_MAX_HEADER_BYTES);
    char *start = malloc((size_t)available + 1);
    if (!start)
        return mgs_error_memory(error, "a .npy header");
    mgs_code code = mgs_file_read_at(array->fd, array->path, start, available, 0, error);
    if (code == MGS_OK && (mgs_npy_parse(start, available, bytes, &array->npy, error) != MGS_OK ||
                           mgs_npy_check_nothing_follows(&array->npy, bytes, error) != MGS_OK))
        code = mgs_error_prefix(error, "cannot use '%s'", array->path);
    free(start);
    return code;
}

mgs_code mgs_array_open(mgs_array *array, const char *path, mgs_error *error) {
    /* Without O_NONBLOCK a named pipe would hang here instead of being refused. */
    *array = (mgs_array){.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (array->fd < 0)
        return mgs_error_errno(error, MGS_INVALID, errno, "cannot open '%s'", path);
    array->open = true;
    snprintf(array->path, sizeof array->path, "%s", path);
    mgs_code code = inspect(array, error);
    if (code != MGS_OK)
        mgs_array_close(array);
    return code;
}

void mgs_array_close(mgs_array *array) {
    if (array->open)
        close(array->fd);
    array->open = false;
}

mgs_code mgs_array_check_unchanged(const mgs_array *array, mgs_error *error) {
    struct stat info;
    if (fstat(array->fd, &info) != 0)
        return mgs_error_errno(error, MGS_FAILED, errno, "cannot read '%s'", array->path);
    const mgs_file_mark now = mgs_mark_of(&info);
    if (mgs_mark_shows_write(&array->mark, &now))
        return mgs_error_set(error, MGS_FAILED, "'%s' changed while it was being read", array->path);
    return MGS_OK;
}

/* Holds the file's elements `held` for conversion. */
typedef struct window {
    const mgs_array *array;
    mgs_dtype dtype;
    int64_t read_ahead_to; /* the element that reads may run on to; 0 to read only what is asked for */
    mgs_range held;
    char data[WINDOW_BYTES];
} window;

/* Converts consecutive elements of the file and stores them `stride` elements apart. */
static mgs_code copy_run(window *file, mgs_range run, char *to, int64_t stride, mgs_error *error) {
    const mgs_npy *npy = &file->array->npy;
    const int64_t bytes = npy->type.bytes, end = run.first + run.count;
    for (int64_t at = run.first; at < end;) {
        if (at < file->held.first || at >= file->held.first + file->held.count) {
            file->held =
                (mgs_range){at, mgs_min(WINDOW_BYTES / bytes, mgs_max(end, file->read_ahead_to) - at)};
            MGS_TRY(mgs_file_read_at(file->array->fd, file->array->path, file->data, file->held.count * bytes,
                                     npy->data_offset + at * bytes, error));
        }
        int64_t count = mgs_min(end, file->held.first + file->held.count) - at;
        mgs_convert_elements(npy->type, file->data + (at - file->held.first) * bytes, count, file->dtype,
                             to + (at - run.first) * stride * mgs_dtype_bytes(file->dtype), stride);
        at += count;
    }
    return MGS_OK;
}

static int64_t fortran_index(const mgs_npy_shape *batch, int64_t c_index) {
    int64_t index = 0;
    for (int axis = batch->axes - 1; axis >= 0; axis--) {
        index = index * batch->extent[axis] + c_index % batch->extent[axis];
        c_index /= batch->extent[axis];
    }
    return index;
}

/* In Fortran order each entry of the block has a plane of the file to itself. Within a plane, blocks that
 * differ only on the first batch axis are neighbours, and those are `apart` blocks apart in C order. */
static mgs_code read_interleaved(window *file, const mgs_npy_shape *batch, int64_t rows, int64_t columns,
                                 mgs_range range, char *blocks, mgs_error *error) {
    int64_t apart = 1;
    for (int axis = 1; axis < batch->axes; axis++)
        apart *= batch->extent[axis];
    const int64_t neighbours = batch->axes ? batch->extent[0] : 1, plane = neighbours * apart,
                  entries = rows * columns;
    const int64_t gap_bytes = (neighbours - range.count / apart) * file->array->npy.type.bytes;
    if (batch->axes <= 2 && gap_bytes < CHEAP_GAP_BYTES)
        file->read_ahead_to = plane * entries;

    for (int64_t entry = 0; entry < entries; entry++) {
        int64_t packed = entry % rows * columns + entry / rows;
        for (int64_t block = 0; block < mgs_min(range.count, apart); block++) {
            mgs_range run = {entry * plane + fortran_index(batch, range.first + block),
                             mgs_divide_up(range.count - block, apart)};
            MGS_TRY(copy_run(file, run, blocks + (block * entries + packed) * mgs_dtype_bytes(file->dtype),
                             apart * entries, error));
        }
    }
    return MGS_OK;
}

mgs_code mgs_array_read(const mgs_array *array, const mgs_npy *view, int batch_axes, mgs_range range,
                        mgs_dtype dtype, void *blocks, mgs_error *error) {
    const mgs_npy_shape *shape = &view->shape;
    const int64_t rows = shape->extent[batch_axes],
                  columns = shape->axes > batch_axes + 1 ? shape->extent[batch_axes + 1] : 1;
    const mgs_range elements = {range.first * rows * columns, range.count * rows * columns};
    if (elements.count == 0)
        return MGS_OK;
    if (!view->fortran_order && !mgs_convert_is_needed(view->type, dtype))
        return mgs_file_read_at(array->fd, array->path, blocks, elements.count * view->type.bytes,
                                view->data_offset + elements.first * view->type.bytes, error);

    window file = {.array = array, .dtype = dtype};
    if (!view->fortran_order)
        return copy_run(&file, elements, blocks, 1, error);
    mgs_npy_shape batch = {0};
    for (int axis = 0; axis < batch_axes; axis++)
        if (shape->extent[axis] > 1)
            batch.extent[batch.axes++] = shape->extent[axis];
    return read_interleaved(&file, &batch, rows, columns, range, blocks, error);
}
