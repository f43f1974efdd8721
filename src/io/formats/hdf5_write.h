/* Makes room for arrays in HDF5 files. Their data is contiguous, so the caller writes it without the library.
 * Messages do not name the file. In a build without HDF5, they say what to install. */
#ifndef MGS_IO_FORMATS_HDF5_WRITE_H
#define MGS_IO_FORMATS_HDF5_WRITE_H

#include "io/npy.h"

enum { MGS_HDF5_HEADER_BYTES = 16 << 10 }; /* a new file's first array starts here, if its name is not vast */

typedef struct mgs_hdf5_array {
    const char *name;
    mgs_npy npy; /* its type and shape; adding it sets the offset */
} mgs_hdf5_array;

/* What an existing file has to do with some names. */
typedef struct mgs_hdf5_survey {
    bool has_any;  /* of them */
    bool has_more; /* arrays, groups, attributes or a user block */
} mgs_hdf5_survey;

/* Fails if the file is not HDF5, or if a name is taken by anything but an array. */
mgs_code mgs_hdf5_survey_file(const char *path, const mgs_hdf5_array *arrays, int count,
                              mgs_hdf5_survey *survey, mgs_error *error);

/* Whether both names lead to one array, through links or not. */
bool mgs_hdf5_is_one_array(const char *path, const char *name, const char *other_name);

/* Changes the file in place, replacing arrays of the same names. With `anew`, it is emptied first. */
mgs_code mgs_hdf5_add_arrays(const char *path, bool anew, mgs_hdf5_array *arrays, int count,
                             mgs_error *error);

#endif
