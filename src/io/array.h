/* An open .npy file, read in bounded memory whatever its type. */
#ifndef MGS_IO_ARRAY_H
#define MGS_IO_ARRAY_H

#include "io/flow.h"
#include "io/mark.h"
#include "io/npy.h"

/* A zeroed array is a closed one. */
typedef struct mgs_array {
    bool open;
    int fd;
    char path[MGS_PATH_BYTES];
    mgs_npy npy;
    mgs_file_mark mark;
} mgs_array;

/* A file that cannot be used is MGS_INVALID, with its name in the message. */
mgs_code mgs_array_open(mgs_array *array, const char *path, mgs_error *error);
void mgs_array_close(mgs_array *array);

/* Fails if the file's size or time shows a write since it was opened. */
mgs_code mgs_array_check_unchanged(const mgs_array *array, mgs_error *error);

/* Reads elements in the file's order, as `dtype`. Thread-safe. */
mgs_code mgs_array_read(const mgs_array *array, mgs_range elements, mgs_dtype dtype, void *packed,
                        mgs_error *error);

#endif
