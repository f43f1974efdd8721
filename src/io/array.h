/* An open array of a .npy, .npz, HDF5 or MATLAB file, read in bounded memory whatever its type. */
#ifndef MGS_IO_ARRAY_H
#define MGS_IO_ARRAY_H

#include "base/array_path.h"
#include "base/stop.h"
#include "io/flow.h"
#include "io/mark.h"
#include "io/npy.h"

typedef struct mgs_decoder mgs_decoder;

/* A zeroed array is a closed one. */
typedef struct mgs_array {
    bool open;
    int fd;
    char path[MGS_PATH_BYTES]; /* as the user wrote it */
    mgs_array_path place;      /* with the name filled in, if the file's only array was meant */
    bool in_hdf5, from_matlab; /* a MATLAB file of version 7.3 is both */
    mgs_npy npy;               /* whatever the format, the header that a .npy file of this data would have */
    mgs_file_mark mark;
    mgs_decoder *decoder; /* null if the elements lie end to end in the file, from npy.data_offset on */
} mgs_array;

/* The path is FILE or FILE:NAME. A file that cannot be used is MGS_INVALID, with its name in the message. */
mgs_code mgs_array_open(mgs_array *array, const char *path, mgs_error *error);
void mgs_array_close(mgs_array *array);

/* Fails if the file's size or time shows a write since it was opened. */
mgs_code mgs_array_check_unchanged(const mgs_array *array, mgs_error *error);

/* These read in the file's order, and are thread-safe. The array must not await unpacking (io/unpack.h). */
mgs_code mgs_array_read(const mgs_array *array, mgs_range elements, mgs_dtype dtype, void *packed,
                        mgs_error *error);
mgs_code mgs_array_read_bytes(const mgs_array *array, void *data, int64_t bytes, int64_t offset,
                              mgs_error *error);

/* Has later reads go to the file, whatever is kept of it in memory. Not thread-safe. */
void mgs_array_forget(const mgs_array *array);

#endif
