/* Paths of the form FILE:NAME, which name one array of a file that can hold several. */
#ifndef MGS_BASE_ARRAY_PATH_H
#define MGS_BASE_ARRAY_PATH_H

#include "base/file.h"

typedef enum mgs_extension {
    MGS_EXTENSION_OTHER,
    MGS_EXTENSION_HDF5,
    MGS_EXTENSION_READ_ONLY /* .mat and .npz */
} mgs_extension;

typedef struct mgs_array_path {
    char file[MGS_PATH_BYTES];
    char name[MGS_PATH_BYTES]; /* empty if none is given; with no "." parts, and slashes only between parts */
    mgs_extension extension;
} mgs_array_path;

/* A file of the whole name wins. Otherwise FILE is the shortest start of the path that is a file, or has the
 * extension of one of these formats. */
mgs_array_path mgs_array_path_of_input(const char *path);

/* Here only the extension makes a FILE, so that other names with a colon can be written as they are. */
mgs_array_path mgs_array_path_of_output(const char *path);

/* The same for all ways to spell the path, as far as its file's folder exists. */
mgs_code mgs_array_path_resolve(const mgs_array_path *path, char resolved[MGS_PATH_BYTES], mgs_error *error);

#endif
