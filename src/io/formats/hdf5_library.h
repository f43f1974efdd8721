/* The HDF5 library, for the files beside this one. */
#ifndef MGS_IO_FORMATS_HDF5_LIBRARY_H
#define MGS_IO_FORMATS_HDF5_LIBRARY_H

#include "io/formats/format.h"
#include "io/formats/library.h"

#include <hdf5.h>

/* Flags such as H5F_ACC_RDONLY would call the library by name. */
#undef H5CHECK
#undef H5OPEN
#define H5CHECK
#define H5OPEN

// clang-format off
#define MGS_HDF5_SYMBOLS(X) \
    X(H5dont_atexit) X(H5open) X(H5free_memory) X(H5Eset_auto2) X(H5Ewalk2) X(H5Idec_ref) X(H5Zfilter_avail) \
    X(H5Fopen) X(H5Fcreate) X(H5Fclose) X(H5Fget_create_plist) X(H5Gget_objinfo) X(H5Lvisit) X(H5Lget_info) \
    X(H5Ldelete) X(H5Oopen) X(H5Aexists) X(H5Aopen) X(H5Aget_type) X(H5Aget_storage_size) X(H5Aread) \
    X(H5Aget_num_attrs) X(H5Dopen2) X(H5Dcreate2) X(H5Dread) X(H5Dget_type) X(H5Dget_space) X(H5Dget_offset) \
    X(H5Dget_create_plist) X(H5Dget_storage_size) X(H5Screate_simple) X(H5Sget_simple_extent_type) \
    X(H5Sget_simple_extent_dims) X(H5Sselect_hyperslab) X(H5Tcreate) X(H5Tcopy) X(H5Tinsert) X(H5Tequal) \
    X(H5Tget_class) X(H5Tget_size) X(H5Tget_order) X(H5Tget_sign) X(H5Tget_precision) X(H5Tget_ebias) \
    X(H5Tget_super) X(H5Tget_nmembers) X(H5Tget_member_name) X(H5Tget_member_type) X(H5Tis_variable_str) \
    X(H5Pcreate) X(H5Pget_layout) X(H5Pget_chunk) X(H5Pget_external_count) X(H5Pget_nfilters) \
    X(H5Pget_filter2) X(H5Pget_userblock) X(H5Pset_chunk_cache) X(H5Pset_meta_block_size) \
    X(H5Pset_small_data_block_size) X(H5Pset_alloc_time) X(H5Pset_fill_time) X(H5Pset_obj_track_times) \
    X(H5Pset_create_intermediate_group) X(H5P_CLS_FILE_ACCESS_ID_g) X(H5P_CLS_DATASET_ACCESS_ID_g) \
    X(H5P_CLS_DATASET_CREATE_ID_g) X(H5P_CLS_LINK_CREATE_ID_g) X(H5T_IEEE_F32LE_g) X(H5T_IEEE_F32BE_g) \
    X(H5T_IEEE_F64LE_g) X(H5T_IEEE_F64BE_g) X(H5T_NATIVE_FLOAT_g) X(H5T_NATIVE_DOUBLE_g) \
    X(H5T_NATIVE_INT32_g) X(H5T_NATIVE_LLONG_g)
// clang-format on

extern struct mgs_hdf5_table { MGS_HDF5_SYMBOLS(MGS_LIBRARY_MEMBER) } mgs_h5;

mgs_code mgs_hdf5_load(mgs_error *error);

/* Many builds of HDF5 are not thread-safe, so a loaded library is used only in a block that starts with this.
 */
#define MGS_HDF5_LOCKED __attribute__((cleanup(mgs_hdf5_unlock), unused)) const int locked = mgs_hdf5_lock()
int mgs_hdf5_lock(void);
void mgs_hdf5_unlock(const int *unused);

/* Declares an identifier that is closed at the end of its block, unless it is negative. */
#define MGS_HDF5_SCOPED __attribute__((cleanup(mgs_hdf5_release))) hid_t
void mgs_hdf5_release(const hid_t *id);

/* Sets the error to `what` and the library's reason for the failure of the last call. */
mgs_code mgs_hdf5_fail(mgs_code code, const char *what, mgs_error *error);

/* For reading. The message does not name the file. */
mgs_code mgs_hdf5_open(const char *path, hid_t *file, mgs_error *error);

/* Gives an array that is not contiguous its decoder, which reads elements of this type from this file.
 * `chunk` is the shape of the dataset's chunks, or ones. It clears both identifiers if it takes them over. */
mgs_code mgs_hdf5_keep_chunks(mgs_array *array, hid_t *file, hid_t *type, const hsize_t *chunk,
                              mgs_error *error);

#endif
