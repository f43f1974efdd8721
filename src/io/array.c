#include "io/array.h"

#include "io/convert.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CONVERTED_BYTES = 128 << 10 }; /* at a time */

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
        return mgs_error_set(error, MGS_FAILED, "'%s' changed while it was being read%s", array->path,
                             now.bytes == array->mark.bytes ? " (if it was only touched, try again)" : "");
    return MGS_OK;
}

mgs_code mgs_array_read(const mgs_array *array, mgs_range elements, mgs_dtype dtype, void *packed,
                        mgs_error *error) {
    const mgs_npy_type type = array->npy.type;
    const int64_t offset = array->npy.data_offset + elements.first * type.bytes;
    if (!mgs_convert_is_needed(type, dtype))
        return mgs_file_read_at(array->fd, array->path, packed, elements.count * type.bytes, offset, error);
    char stored[CONVERTED_BYTES];
    for (int64_t done = 0; done < elements.count;) {
        const int64_t count = mgs_min(CONVERTED_BYTES / type.bytes, elements.count - done);
        MGS_TRY(mgs_file_read_at(array->fd, array->path, stored, count * type.bytes,
                                 offset + done * type.bytes, error));
        mgs_convert_elements(type, stored, count, dtype, (char *)packed + done * mgs_dtype_bytes(dtype));
        done += count;
    }
    return MGS_OK;
}
