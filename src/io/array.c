#include "io/array.h"

#include "io/convert.h"
#include "io/formats/format.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CONVERTED_BYTES = 128 << 10 }; /* at a time */

/* HDF5's signature may follow a user block, whose size is a power of two. */
static bool is_hdf5(const mgs_array *array) {
    static const char signature[] = "\x89HDF\r\n\x1a\n";
    char seen[sizeof signature - 1];
    for (int64_t at = 0; pread(array->fd, seen, sizeof seen, at) == sizeof seen; at = mgs_max(2 * at, 512))
        if (memcmp(seen, signature, sizeof seen) == 0)
            return true;
    return false;
}

/* The content tells the format, whatever the file is called. */
static mgs_code inspect_content(mgs_array *array, const char *start, int64_t available, mgs_error *error) {
    enum { MATLAB_VERSION_AT = 124 }; /* with the byte order after it */
    static const char *const matlab_marks[] = {"\0\1IM", "\1\0MI", "\0\2IM", "\2\0MI"};
    const bool is_npy = available >= 6 && memcmp(start, "\x93NUMPY", 6) == 0;
    if (available >= 4 && (memcmp(start, "PK\3\4", 4) == 0 || memcmp(start, "PK\5\6", 4) == 0))
        return mgs_npz_inspect(array, error);
    for (int i = 0; !is_npy && available >= MATLAB_VERSION_AT + 4 && i < MGS_COUNT(matlab_marks); i++) {
        if (memcmp(start + MATLAB_VERSION_AT, matlab_marks[i], 4) == 0 && start[0] != '\x89') {
            array->from_matlab = true;
            if (i < 2)
                return mgs_mat_inspect(array, error);
        }
    }
    array->in_hdf5 = !is_npy && is_hdf5(array);
    array->from_matlab |= array->in_hdf5 && memcmp(start, "MATLAB 7.3", (size_t)mgs_min(available, 10)) == 0;
    if (array->in_hdf5 || array->from_matlab)
        return mgs_hdf5_inspect(array, error);
    if (is_npy && array->place.name[0])
        return mgs_error_set(error, MGS_INVALID, "a .npy file holds one array, with no name; leave out ':%s'",
                             array->place.name);
    MGS_TRY(mgs_npy_parse(start, available, array->mark.bytes, &array->npy, error));
    return mgs_npy_check_nothing_follows(&array->npy, array->mark.bytes, error);
}

static mgs_code check_data_is_there(const mgs_array *array, mgs_error *error) {
    int64_t bytes = 0;
    if (!mgs_npy_data_bytes(&array->npy, &bytes) ||
        (!array->decoder && bytes > array->mark.bytes - array->npy.data_offset))
        return mgs_error_set(error, MGS_INVALID, "it is damaged or truncated; copy or save it again");
    return MGS_OK;
}

static mgs_code inspect(mgs_array *array, mgs_error *error) {
    struct stat info;
    if (fstat(array->fd, &info) != 0)
        return mgs_error_errno(error, MGS_INVALID, errno, "cannot open '%s'", array->path);
    if (!S_ISREG(info.st_mode))
        return mgs_error_set(error, MGS_INVALID, "cannot use '%s': it is %s; name a file", array->path,
                             S_ISDIR(info.st_mode) ? "a directory" : "a pipe or a device");
    if (!mgs_mark_take(array->fd, &array->mark))
        return mgs_error_errno(error, MGS_INVALID, errno, "cannot open '%s'", array->path);

    const int64_t available = mgs_min(array->mark.bytes, MGS_NPY_MAX_HEADER_BYTES);
    char *start = malloc((size_t)available + 1);
    if (!start)
        return mgs_error_memory(error, "a .npy header");
    mgs_code code = mgs_file_read_at(array->fd, array->path, start, available, 0, error);
    if (code == MGS_OK && (inspect_content(array, start, available, error) != MGS_OK ||
                           check_data_is_there(array, error) != MGS_OK))
        code = mgs_error_prefix(error, "cannot use '%s'", array->path);
    free(start);
    return code;
}

static mgs_code open_once(mgs_array *array, const char *path, mgs_error *error) {
    *array = (mgs_array){.place = mgs_array_path_of_input(path)};
    /* Without O_NONBLOCK a named pipe would hang here instead of being refused. */
    array->fd = open(array->place.file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (array->fd < 0)
        return mgs_error_errno(error, MGS_INVALID, errno, "cannot open '%s'", array->place.file);
    array->open = true;
    snprintf(array->path, sizeof array->path, "%s", path);
    return inspect(array, error);
}

/* HDF5 cannot open a file that has lost its name, as happens whenever another job adds an array to it. */
mgs_code mgs_array_open(mgs_array *array, const char *path, mgs_error *error) {
    enum { ATTEMPTS = 100 };
    for (int attempt = 1; open_once(array, path, error) != MGS_OK; attempt++) {
        struct stat named;
        const bool was_replaced =
            array->in_hdf5 && stat(array->place.file, &named) == 0 && named.st_ino != array->mark.inode;
        mgs_array_close(array);
        if (!was_replaced || attempt == ATTEMPTS)
            return error->code;
    }
    return MGS_OK;
}

void mgs_array_close(mgs_array *array) {
    mgs_format_drop_decoder(array);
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

mgs_code mgs_array_read_bytes(const mgs_array *array, void *data, int64_t bytes, int64_t offset,
                              mgs_error *error) {
    const mgs_decoder *decoder = array->decoder;
    if (!decoder)
        return mgs_file_read_at(array->fd, array->path, data, bytes, array->npy.data_offset + offset, error);
    return decoder->read ? decoder->read(array, data, bytes, offset, error)
                         : mgs_file_read_at(decoder->fd, array->path, data, bytes, offset, error);
}

void mgs_array_forget(const mgs_array *array) {
    if (array->decoder && array->decoder->forget)
        array->decoder->forget(array->decoder);
}

mgs_code mgs_array_read(const mgs_array *array, mgs_range elements, mgs_dtype dtype, void *packed,
                        mgs_error *error) {
    const mgs_npy_type type = array->npy.type;
    const int64_t offset = elements.first * type.bytes;
    if (!mgs_convert_is_needed(type, dtype))
        return mgs_array_read_bytes(array, packed, elements.count * type.bytes, offset, error);
    char stored[CONVERTED_BYTES];
    for (int64_t done = 0; done < elements.count;) {
        const int64_t count = mgs_min(CONVERTED_BYTES / type.bytes, elements.count - done);
        MGS_TRY(mgs_array_read_bytes(array, stored, count * type.bytes, offset + done * type.bytes, error));
        mgs_convert_elements(type, stored, count, dtype, (char *)packed + done * mgs_dtype_bytes(dtype));
        done += count;
    }
    return MGS_OK;
}
