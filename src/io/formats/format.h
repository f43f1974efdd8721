/* What the readers of .npz, HDF5 and MATLAB files have in common. */
#ifndef MGS_IO_FORMATS_FORMAT_H
#define MGS_IO_FORMATS_FORMAT_H

#include "io/array.h"

/* Each finds the array of an open file, and sets its `npy` and, if it needs one, its `decoder`. Messages do
 * not name the file. In a build without the format's library, they say what to install. */
mgs_code mgs_npz_inspect(mgs_array *array, mgs_error *error);
mgs_code mgs_mat_inspect(mgs_array *array, mgs_error *error);
mgs_code mgs_hdf5_inspect(mgs_array *array, mgs_error *error);

/* The file that takes an array's elements, end to end. */
typedef struct mgs_unpacking {
    const mgs_array *array;
    int fd;
    const mgs_stop_check *stop;
} mgs_unpacking;

mgs_code mgs_unpacking_write(const mgs_unpacking *to, const void *data, int64_t bytes, int64_t offset,
                             mgs_error *error);

/* The first member of a format's own state. Only `unpack` must be set, and it is used if `read` is not. */
struct mgs_decoder {
    mgs_code (*unpack)(const mgs_unpacking *to, mgs_error *error);
    mgs_code (*read)(const mgs_array *array, char *data, int64_t bytes, int64_t offset, mgs_error *error);
    void (*forget)(mgs_decoder *decoder);
    void (*close)(mgs_decoder *decoder);
    int fd; /* of the unpacked copy, or -1 */
};

/* Gives the array a copy of such a state. */
mgs_code mgs_format_keep_decoder(mgs_array *array, const mgs_decoder *decoder, size_t bytes,
                                 mgs_error *error);

/* Harmless if it has none. */
void mgs_format_drop_decoder(mgs_array *array);

/* A name for the open file, for libraries that take no descriptor. Its own may lead to another by now. */
typedef struct mgs_open_path {
    char text[32];
} mgs_open_path;

mgs_open_path mgs_format_open_path(int fd);

/* Chooses among the names of a file's arrays. Start with only `wanted` set, which may be empty. */
typedef struct mgs_choice {
    const char *wanted;
    int64_t count, listed;
    bool found;
    char first[MGS_PATH_BYTES], list[2048];
} mgs_choice;

/* True if this is the array to use, should the choice succeed. */
bool mgs_choice_offer(mgs_choice *choice, const char *name);

/* Fills in the array's name, or fails with a list of the names. */
mgs_code mgs_choice_settle(const mgs_choice *choice, mgs_array *array, mgs_error *error);

#endif
