/* Finds and describes an array of an HDF5 file, which a MATLAB file of version 7.3 also is. */
#include "io/formats/hdf5_library.h"

#include <string.h>
#include <strings.h>

typedef struct listing {
    mgs_choice choice;
    bool from_matlab;
} listing;

static herr_t offer_link(hid_t root, const char *name, const H5L_info_t *link, void *context) {
    listing *self = context;
    H5G_stat_t object;
    const bool is_internal = self->from_matlab && name[0] == '#';
    if (!is_internal && link->type == H5L_TYPE_HARD &&
        mgs_h5.H5Gget_objinfo(root, name, true, &object) >= 0 && object.type == H5G_DATASET)
        mgs_choice_offer(&self->choice, name);
    return 0;
}

static mgs_code refuse_other_files(mgs_error *error) {
    return mgs_error_set(error, MGS_INVALID,
                         "its data is kept in other files, where a change would go unnoticed; name the file "
                         "that holds the data, or copy it into one");
}

/* A large file may have very many arrays, so they are listed only if there is a choice to make or explain. */
static mgs_code choose_dataset(hid_t file, mgs_array *array, mgs_error *error) {
    H5G_stat_t root, object;
    if (array->place.name[0] && mgs_h5.H5Gget_objinfo(file, "/", true, &root) >= 0 &&
        mgs_h5.H5Gget_objinfo(file, array->place.name, true, &object) >= 0) {
        if (memcmp(root.fileno, object.fileno, sizeof root.fileno) != 0)
            return refuse_other_files(error);
        if (object.type == H5G_DATASET)
            return MGS_OK;
    }
    listing all = {{array->place.name}, array->from_matlab};
    if (mgs_h5.H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, offer_link, &all) < 0)
        return mgs_hdf5_fail(MGS_INVALID, "it is damaged", error);
    return mgs_choice_settle(&all.choice, array, error);
}

/* Its kind is 0 if it is none that can be solved. */
static mgs_npy_type real_type(hid_t type) {
    const size_t bytes = mgs_h5.H5Tget_size(type);
    const bool big_endian = mgs_h5.H5Tget_order(type) == H5T_ORDER_BE;
    mgs_npy_type found = {0, (int)bytes, big_endian == (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)};
    if (bytes > 8 || (bytes & (bytes - 1)) || mgs_h5.H5Tget_precision(type) != 8 * bytes)
        return found;
    const hid_t ieee[2][2] = {{*mgs_h5.H5T_IEEE_F32LE_g, *mgs_h5.H5T_IEEE_F64LE_g},
                              {*mgs_h5.H5T_IEEE_F32BE_g, *mgs_h5.H5T_IEEE_F64BE_g}};
    const H5T_class_t class = mgs_h5.H5Tget_class(type);
    if (class == H5T_INTEGER)
        found.kind = mgs_h5.H5Tget_sign(type) == H5T_SGN_NONE ? 'u' : 'i';
    else if (class == H5T_FLOAT && (bytes == 2 ? mgs_h5.H5Tget_ebias(type) == 15
                                               : mgs_h5.H5Tequal(type, ieee[big_endian][bytes == 8]) > 0))
        found.kind = 'f';
    return found;
}

/* 0 for the real part and 1 for the imaginary, as h5py, MATLAB and others call them; or -1. */
static int part_named(const char *name) {
    static const char *const names[] = {"r", "i", "re", "im", "real", "imag", "real", "imaginary"};
    for (int i = 0; name && i < MGS_COUNT(names); i++)
        if (strcasecmp(name, names[i]) == 0)
            return i % 2;
    return -1;
}

/* `pair` becomes the same members, with the real one first and no gap. */
static mgs_npy_type complex_type(hid_t stored, hid_t *pair) {
    if (mgs_h5.H5Tget_nmembers(stored) != 2)
        return (mgs_npy_type){0};
    MGS_HDF5_SCOPED first = mgs_h5.H5Tget_member_type(stored, 0);
    MGS_HDF5_SCOPED second = mgs_h5.H5Tget_member_type(stored, 1);
    const mgs_npy_type part = real_type(first);
    if (part.kind != 'f' || part.bytes < 4 || mgs_h5.H5Tequal(first, second) <= 0)
        return (mgs_npy_type){0};
    *pair = mgs_h5.H5Tcreate(H5T_COMPOUND, 2 * (size_t)part.bytes);
    bool named = true;
    for (unsigned i = 0; i < 2; i++) {
        char *name = mgs_h5.H5Tget_member_name(stored, i);
        const int place = part_named(name);
        named &= place >= 0 && mgs_h5.H5Tinsert(*pair, name, (size_t)place * (size_t)part.bytes, first) >= 0;
        mgs_h5.H5free_memory(name);
    }
    return (mgs_npy_type){named ? 'c' : 0, 2 * part.bytes, part.swapped};
}

/* `wanted` becomes the type to ask the library for. */
static mgs_code read_type(hid_t stored, mgs_npy_type *type, hid_t *wanted, mgs_error *error) {
    const H5T_class_t class = mgs_h5.H5Tget_class(stored);
    if (class == H5T_COMPOUND) {
        *type = complex_type(stored, wanted);
    } else { /* h5py's booleans are an enumeration */
        MGS_HDF5_SCOPED plain = class == H5T_ENUM ? mgs_h5.H5Tget_super(stored) : mgs_h5.H5Tcopy(stored);
        *type = real_type(plain);
        *wanted = mgs_h5.H5Tcopy(stored);
    }
    return type->kind ? MGS_OK
                      : mgs_error_set(error, MGS_INVALID,
                                      "its type is not one that can be solved; save integers, floats of up "
                                      "to 64 bits, or complex numbers as two floats named r and i");
}

static mgs_code read_shape(hid_t dataset, mgs_npy_shape *shape, mgs_error *error) {
    MGS_HDF5_SCOPED space = mgs_h5.H5Dget_space(dataset);
    hsize_t extents[H5S_MAX_RANK];
    if (mgs_h5.H5Sget_simple_extent_type(space) == H5S_NULL)
        return mgs_error_set(error, MGS_INVALID, "it has neither a shape nor data");
    if ((shape->axes = mgs_h5.H5Sget_simple_extent_dims(space, extents, NULL)) < 0)
        return mgs_hdf5_fail(MGS_INVALID, "it is damaged", error);
    for (int axis = 0; axis < shape->axes; axis++)
        shape->extent[axis] = extents[axis] > INT64_MAX ? INT64_MAX : (int64_t)extents[axis];
    return MGS_OK;
}

/* MATLAB stores text and objects as integers too. Only the attribute tells them from numbers. */
static mgs_code check_matlab_class(hid_t dataset, mgs_npy_type type, mgs_error *error) {
    MGS_HDF5_SCOPED attribute = mgs_h5.H5Aopen(dataset, "MATLAB_class", H5P_DEFAULT);
    MGS_HDF5_SCOPED text = mgs_h5.H5Aget_type(attribute);
    char class[64] = "";
    if (attribute < 0 || type.kind != 'u' || mgs_h5.H5Tget_class(text) != H5T_STRING ||
        mgs_h5.H5Tis_variable_str(text) != 0 || mgs_h5.H5Aget_storage_size(attribute) >= sizeof class ||
        mgs_h5.H5Aread(attribute, text, class) < 0 || strncmp(class, "uint", 4) == 0 ||
        strcmp(class, "logical") == 0)
        return MGS_OK;
    return mgs_error_set(error, MGS_INVALID, "it is no array of numbers, but of class %s", class);
}

/* In place of an empty array, MATLAB stores its extents. */
static mgs_code read_matlab_empty(hid_t dataset, mgs_npy *npy, mgs_error *error) {
    long long extents[MGS_NPY_MAX_AXES];
    const int64_t axes = mgs_npy_bytes(npy) / npy->type.bytes;
    bool empty = false;
    if (axes <= MGS_NPY_MAX_AXES &&
        mgs_h5.H5Dread(dataset, *mgs_h5.H5T_NATIVE_LLONG_g, H5S_ALL, H5S_ALL, H5P_DEFAULT, extents) >= 0) {
        *npy = (mgs_npy){{'f', 8}, true, {(int)axes}};
        for (int axis = 0; axis < axes; axis++)
            empty |= (npy->shape.extent[axis] = mgs_max(extents[axis], 0)) == 0;
    }
    return empty ? MGS_OK : mgs_error_set(error, MGS_INVALID, "it is marked as empty, but has no such shape");
}

static mgs_code check_filters(hid_t properties, mgs_error *error) {
    for (int i = 0; i < mgs_h5.H5Pget_nfilters(properties); i++) {
        char name[64] = "";
        const H5Z_filter_t filter =
            mgs_h5.H5Pget_filter2(properties, (unsigned)i, NULL, NULL, NULL, sizeof name, name, NULL);
        if (mgs_h5.H5Zfilter_avail(filter) <= 0)
            return mgs_error_set(
                error, MGS_INVALID,
                "it is compressed with filter %d ('%s'), which is not part of HDF5, and no plugin for it "
                "could be loaded; save it again with gzip (in h5py, compression=\"gzip\"), or set "
                "HDF5_PLUGIN_PATH to a folder with a working plugin",
                filter, name);
    }
    return MGS_OK;
}

mgs_code mgs_hdf5_inspect(mgs_array *array, mgs_error *error) {
    MGS_TRY(mgs_hdf5_load(error));
    MGS_HDF5_LOCKED;
    MGS_HDF5_SCOPED file = -1;
    MGS_TRY(mgs_hdf5_open(mgs_format_open_path(array->fd).text, &file, error));
    MGS_TRY(choose_dataset(file, array, error));
    MGS_HDF5_SCOPED dataset = mgs_h5.H5Dopen2(file, array->place.name, H5P_DEFAULT);
    if (dataset < 0)
        return mgs_hdf5_fail(MGS_INVALID, "it is damaged", error);
    MGS_HDF5_SCOPED properties = mgs_h5.H5Dget_create_plist(dataset);
    const H5D_layout_t layout = mgs_h5.H5Pget_layout(properties);
    if (layout == H5D_VIRTUAL || mgs_h5.H5Pget_external_count(properties) > 0)
        return refuse_other_files(error);
    MGS_TRY(check_filters(properties, error));

    MGS_HDF5_SCOPED stored = mgs_h5.H5Dget_type(dataset);
    MGS_HDF5_SCOPED wanted = -1;
    mgs_npy *npy = &array->npy;
    int64_t bytes = 0;
    MGS_TRY(read_type(stored, &npy->type, &wanted, error));
    MGS_TRY(read_shape(dataset, &npy->shape, error));
    if (!mgs_npy_data_bytes(npy, &bytes))
        return mgs_error_set(error, MGS_INVALID, "its shape is too large for any file");
    if (array->from_matlab && mgs_h5.H5Aexists(dataset, "MATLAB_empty") > 0)
        return read_matlab_empty(dataset, npy, error);
    if (array->from_matlab) {
        MGS_TRY(check_matlab_class(dataset, npy->type, error));
        *npy = mgs_npy_transposed(npy);
    }
    if (bytes == 0)
        return MGS_OK;

    /* With a user block, data that was never written has an offset all the same. */
    const haddr_t offset = mgs_h5.H5Dget_offset(dataset);
    if (layout == H5D_CONTIGUOUS && offset <= INT64_MAX && mgs_h5.H5Tequal(stored, wanted) > 0 &&
        mgs_h5.H5Dget_storage_size(dataset) == (hsize_t)bytes) {
        npy->data_offset = (int64_t)offset;
        return MGS_OK;
    }
    hsize_t chunk[H5S_MAX_RANK];
    for (int axis = 0; axis < H5S_MAX_RANK; axis++)
        chunk[axis] = 1;
    if (layout == H5D_CHUNKED && mgs_h5.H5Pget_chunk(properties, H5S_MAX_RANK, chunk) < 0)
        return mgs_hdf5_fail(MGS_INVALID, "it is damaged", error);
    return mgs_hdf5_keep_chunks(array, &file, &wanted, chunk, error);
}
