#include "io/formats/hdf5_write.h"

#include "io/formats/hdf5_library.h"

#include <string.h>

/* A link on the way could lead into another file, which would then be changed in place. */
static mgs_code check_name(hid_t file, const char *name, bool *exists, mgs_error *error) {
    *exists = false;
    for (const char *end = strchrnul(name, '/');; end = strchrnul(end + 1, '/')) {
        char start[MGS_PATH_BYTES];
        H5L_info_t link;
        H5G_stat_t object;
        snprintf(start, sizeof start, "%.*s", (int)(end - name), name);
        if (mgs_h5.H5Lget_info(file, start, &link, H5P_DEFAULT) < 0)
            return MGS_OK;
        if (link.type != H5L_TYPE_HARD)
            return mgs_error_set(error, MGS_INVALID, "'%s' is a link; name the place that it leads to",
                                 start);
        if (mgs_h5.H5Gget_objinfo(file, start, false, &object) < 0)
            return mgs_hdf5_fail(MGS_INVALID, "it is damaged", error);
        if (object.type != (*end ? H5G_GROUP : H5G_DATASET))
            return mgs_error_set(error, MGS_INVALID, "'%s' exists, and is not %s; choose another name", start,
                                 *end ? "a group" : "an array");
        if (!*end) {
            *exists = true;
            return MGS_OK;
        }
    }
}

static bool has_attributes(hid_t file, const char *name) {
    MGS_HDF5_SCOPED object = mgs_h5.H5Oopen(file, name, H5P_DEFAULT);
    return mgs_h5.H5Aget_num_attrs(object) != 0;
}

typedef struct array_list {
    const mgs_hdf5_array *arrays;
    int count;
} array_list;

/* Ends the visit at anything but the arrays and the bare groups that lead to them. */
static herr_t find_more(hid_t root, const char *name, const H5L_info_t *link, void *context) {
    (void)link;
    const array_list *list = context;
    const size_t length = strlen(name);
    for (int i = 0; i < list->count; i++) {
        const char *own = list->arrays[i].name;
        if (strncmp(own, name, length) == 0 && (!own[length] || own[length] == '/'))
            return own[length] && has_attributes(root, name);
    }
    return 1;
}

mgs_code mgs_hdf5_survey_file(const char *path, const mgs_hdf5_array *arrays, int count,
                              mgs_hdf5_survey *survey, mgs_error *error) {
    MGS_TRY(mgs_hdf5_load(error));
    MGS_HDF5_LOCKED;
    MGS_HDF5_SCOPED file = -1;
    MGS_TRY(mgs_hdf5_open(path, &file, error));
    *survey = (mgs_hdf5_survey){0};
    for (int i = 0; i < count; i++) {
        bool exists;
        MGS_TRY(check_name(file, arrays[i].name, &exists, error));
        survey->has_any |= exists;
    }
    MGS_HDF5_SCOPED properties = mgs_h5.H5Fget_create_plist(file);
    hsize_t user_block = 1;
    mgs_h5.H5Pget_userblock(properties, &user_block);
    survey->has_more =
        user_block > 0 || has_attributes(file, "/") ||
        mgs_h5.H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, find_more, &(array_list){arrays, count}) != 0;
    return MGS_OK;
}

bool mgs_hdf5_is_one_array(const char *path, const char *name, const char *other_name) {
    mgs_error ignored; /* such a file is refused when it is opened */
    if (mgs_hdf5_load(&ignored) != MGS_OK)
        return false;
    MGS_HDF5_LOCKED;
    MGS_HDF5_SCOPED file = -1;
    H5G_stat_t one, other;
    return mgs_hdf5_open(path, &file, &ignored) == MGS_OK &&
           mgs_h5.H5Gget_objinfo(file, name, true, &one) >= 0 &&
           mgs_h5.H5Gget_objinfo(file, other_name, true, &other) >= 0 &&
           memcmp(one.fileno, other.fileno, sizeof one.fileno) == 0 &&
           memcmp(one.objno, other.objno, sizeof one.objno) == 0;
}

/* Complex numbers are as h5py has them. */
static hid_t make_type(mgs_npy_type type) {
    const size_t bytes = (size_t)(type.kind == 'c' ? type.bytes / 2 : type.bytes);
    const hid_t real = type.kind == 'i' ? *mgs_h5.H5T_NATIVE_INT32_g
                       : bytes == 4     ? *mgs_h5.H5T_NATIVE_FLOAT_g
                                        : *mgs_h5.H5T_NATIVE_DOUBLE_g;
    if (type.kind != 'c')
        return mgs_h5.H5Tcopy(real);
    const hid_t pair = mgs_h5.H5Tcreate(H5T_COMPOUND, 2 * bytes);
    mgs_h5.H5Tinsert(pair, "r", 0, real);
    mgs_h5.H5Tinsert(pair, "i", bytes, real);
    return pair;
}

/* Without times, the same results make the same file. */
static mgs_code add_array(hid_t file, mgs_hdf5_array *array, mgs_error *error) {
    const mgs_npy_shape *shape = &array->npy.shape;
    if (shape->axes > H5S_MAX_RANK)
        return mgs_error_set(error, MGS_INVALID, "HDF5 allows no more than %d axes", H5S_MAX_RANK);
    hsize_t extents[H5S_MAX_RANK] = {0};
    for (int axis = 0; axis < shape->axes; axis++)
        extents[axis] = (hsize_t)shape->extent[axis];
    bool exists;
    MGS_TRY(check_name(file, array->name, &exists, error));
    if (exists && mgs_h5.H5Ldelete(file, array->name, H5P_DEFAULT) < 0)
        return mgs_hdf5_fail(MGS_FAILED, "the older array cannot be removed", error);

    MGS_HDF5_SCOPED type = make_type(array->npy.type);
    MGS_HDF5_SCOPED space = mgs_h5.H5Screate_simple(shape->axes, extents, NULL);
    MGS_HDF5_SCOPED linking = mgs_h5.H5Pcreate(*mgs_h5.H5P_CLS_LINK_CREATE_ID_g);
    MGS_HDF5_SCOPED making = mgs_h5.H5Pcreate(*mgs_h5.H5P_CLS_DATASET_CREATE_ID_g);
    mgs_h5.H5Pset_create_intermediate_group(linking, true);
    mgs_h5.H5Pset_alloc_time(making, H5D_ALLOC_TIME_EARLY);
    mgs_h5.H5Pset_fill_time(making, H5D_FILL_TIME_NEVER);
    mgs_h5.H5Pset_obj_track_times(making, false);
    MGS_HDF5_SCOPED dataset = mgs_h5.H5Dcreate2(file, array->name, type, space, linking, making, H5P_DEFAULT);
    const haddr_t offset = dataset < 0                      ? HADDR_UNDEF
                           : mgs_npy_bytes(&array->npy) > 0 ? mgs_h5.H5Dget_offset(dataset)
                                                            : 0;
    if (offset > INT64_MAX)
        return mgs_hdf5_fail(MGS_FAILED, "the array cannot be made", error);
    array->npy.data_offset = (int64_t)offset;
    return MGS_OK;
}

mgs_code mgs_hdf5_add_arrays(const char *path, bool anew, mgs_hdf5_array *arrays, int count,
                             mgs_error *error) {
    MGS_TRY(mgs_hdf5_load(error));
    MGS_HDF5_LOCKED;
    MGS_HDF5_SCOPED access = mgs_h5.H5Pcreate(*mgs_h5.H5P_CLS_FILE_ACCESS_ID_g);
    if (anew) {
        mgs_h5.H5Pset_meta_block_size(access, MGS_HDF5_HEADER_BYTES);
        mgs_h5.H5Pset_small_data_block_size(access, 0);
    }
    const hid_t file = anew ? mgs_h5.H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access)
                            : mgs_h5.H5Fopen(path, H5F_ACC_RDWR, access);
    if (file < 0)
        return mgs_hdf5_fail(MGS_FAILED, "HDF5 cannot open it for writing", error);
    mgs_code code = MGS_OK;
    for (int i = 0; i < count && code == MGS_OK; i++)
        code = add_array(file, &arrays[i], error);
    if (mgs_h5.H5Fclose(file) < 0 && code == MGS_OK)
        code = mgs_hdf5_fail(MGS_FAILED, "HDF5 cannot complete it", error);
    return code;
}
