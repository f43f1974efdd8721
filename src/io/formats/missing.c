/* Stands in for the formats whose libraries the build did not find. */
#include "io/formats/format.h"
#include "io/formats/hdf5_write.h"

#define REFUSE(format, packages)                                                                             \
    mgs_error_set(error, MGS_INVALID,                                                                        \
                  "this mgsolve was built without " format "; install " packages                             \
                  ", then configure and build it again")

#ifndef MGS_LIBZIP_PATH
mgs_code mgs_npz_inspect(mgs_array *array, mgs_error *error) {
    (void)array;
    return REFUSE("libzip, which reads .npz files", "libzip-dev");
}
#endif

#ifndef MGS_MATIO_PATH
mgs_code mgs_mat_inspect(mgs_array *array, mgs_error *error) {
    (void)array;
    return REFUSE("matio, which reads MATLAB files", "libmatio-dev");
}
#endif

#ifndef MGS_HDF5_PATH
mgs_code mgs_hdf5_inspect(mgs_array *array, mgs_error *error) {
    (void)array;
    return REFUSE("HDF5", "libhdf5-dev");
}

mgs_code mgs_hdf5_survey_file(const char *path, const mgs_hdf5_array *arrays, int count,
                              mgs_hdf5_survey *survey, mgs_error *error) {
    (void)path, (void)arrays, (void)count, (void)survey;
    return mgs_hdf5_inspect(NULL, error);
}

bool mgs_hdf5_is_one_array(const char *path, const char *name, const char *other_name) {
    (void)path, (void)name, (void)other_name;
    return false;
}

mgs_code mgs_hdf5_add_arrays(const char *path, bool anew, mgs_hdf5_array *arrays, int count,
                             mgs_error *error) {
    (void)path, (void)anew, (void)arrays, (void)count;
    return mgs_hdf5_inspect(NULL, error);
}
#endif
