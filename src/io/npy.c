#include "io/npy.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_BYTES = 6, VERSION_1_PREAMBLE = 10, VERSION_2_PREAMBLE = 12, DATA_ALIGNMENT = 64 };
static const char native_order = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>';

typedef struct cursor {
    const char *at, *end;
} cursor;

static void skip_space(cursor *text) {
    while (text->at < text->end && *text->at && strchr(" \t\r\n", *text->at))
        text->at++;
}

static bool take(cursor *text, const char *word) {
    skip_space(text);
    size_t length = strlen(word);
    if ((size_t)(text->end - text->at) < length || memcmp(text->at, word, length) != 0)
        return false;
    text->at += length;
    return true;
}

static bool take_string(cursor *text, char *value, int size) {
    if (!take(text, "'") && !take(text, "\""))
        return false;
    const char *close = memchr(text->at, text->at[-1], (size_t)(text->end - text->at));
    if (!close || close - text->at >= size)
        return false;
    snprintf(value, (size_t)size, "%.*s", (int)(close - text->at), text->at);
    text->at = close + 1;
    return true;
}

/* Saturates, so that an absurd extent is refused by the size check like any other that is too large. */
static bool take_extent(cursor *text, int64_t *value) {
    skip_space(text);
    const char *start = text->at;
    for (*value = 0; text->at < text->end && *text->at >= '0' && *text->at <= '9'; text->at++)
        *value = *value > (INT64_MAX - 9) / 10 ? INT64_MAX : *value * 10 + (*text->at - '0');
    if (text->at == start)
        return false;
    take(text, "L"); /* Python 2 wrote it */
    return true;
}

static bool take_shape(cursor *text, mgs_npy_shape *shape) {
    if (!take(text, "("))
        return false;
    for (shape->axes = 0; !take(text, ")");) {
        if (shape->axes == MGS_NPY_MAX_AXES || !take_extent(text, &shape->extent[shape->axes++]))
            return false;
        if (!take(text, ","))
            return take(text, ")");
    }
    return true;
}

/* numpy.save writes a type's first spelling. Other writers use the rest, which NumPy reads too. */
static mgs_code parse_type(const char *descr, mgs_npy_type *type, mgs_error *error) {
    static const struct {
        const char *spellings[10];
        int bytes;
    } known[] = {{{"b1", "?", "bool", "bool_"}, 1},
                 {{"i1", "b", "int8", "byte"}, 1},
                 {{"i2", "h", "int16", "short"}, 2},
                 {{"i4", "i", "int32", "intc"}, 4},
                 {{"i8", "l", "q", "p", "int64", "int", "int_", "intp", "long", "longlong"}, 8},
                 {{"u1", "B", "uint8", "ubyte"}, 1},
                 {{"u2", "H", "uint16", "ushort"}, 2},
                 {{"u4", "I", "uint32", "uintc"}, 4},
                 {{"u8", "L", "Q", "P", "uint64", "uint", "uintp", "ulong", "ulonglong"}, 8},
                 {{"f2", "e", "float16", "half"}, 2},
                 {{"f4", "f", "float32", "single"}, 4},
                 {{"f8", "d", "float64", "double", "float"}, 8},
                 {{"c8", "F", "complex64", "csingle"}, 8},
                 {{"c16", "D", "complex128", "cdouble", "complex"}, 16}};
    bool ordered = descr[0] == '<' || descr[0] == '>';
    const char *name = descr + (ordered || descr[0] == '|' || descr[0] == '=');
    for (int i = 0; i < MGS_COUNT(known); i++) {
        const char *const *spellings = known[i].spellings;
        for (int j = 0; j < MGS_COUNT(known[i].spellings) && spellings[j]; j++) {
            if (strcmp(name, spellings[j]) == 0) {
                *type = (mgs_npy_type){spellings[0][0], known[i].bytes, ordered && descr[0] != native_order};
                return MGS_OK;
            }
        }
    }
    if (name[0] == 'O')
        return mgs_error_set(
            error, MGS_INVALID,
            "it holds Python objects; make one array of numbers with numpy.stack and save that");
    return mgs_error_set(error, MGS_INVALID,
                         "its type '%s' is not one that can be solved; convert it with "
                         ".astype(numpy.float64) or .astype(numpy.complex128)",
                         descr);
}

static mgs_code parse_dictionary(cursor text, mgs_npy *npy, mgs_error *error) {
    char key[16], descr[32];
    bool has_descr = false, has_order = false, has_shape = false, valid = take(&text, "{");
    while (valid && !take(&text, "}")) {
        if (!take_string(&text, key, sizeof key) || !take(&text, ":")) {
            valid = false;
        } else if (strcmp(key, "descr") == 0) {
            if (take(&text, "["))
                return mgs_error_set(error, MGS_INVALID,
                                     "it holds a structured array; save the one field with the numbers, as "
                                     "in numpy.save(path, array['field'])");
            valid = has_descr = take_string(&text, descr, sizeof descr);
        } else if (strcmp(key, "fortran_order") == 0) {
            npy->fortran_order = take(&text, "True");
            valid = has_order = npy->fortran_order || take(&text, "False");
        } else {
            valid = has_shape = strcmp(key, "shape") == 0 && take_shape(&text, &npy->shape);
        }
        take(&text, ",");
    }
    if (!valid || !has_descr || !has_order || !has_shape)
        return mgs_error_set(error, MGS_INVALID,
                             "its .npy header is damaged; save the array again with numpy.save");
    return parse_type(descr, &npy->type, error);
}

static mgs_code refuse_foreign_file(int64_t available, mgs_error *error) {
    if (available == 0)
        return mgs_error_set(error, MGS_INVALID, "it is empty; save the array with numpy.save");
    return mgs_error_set(
        error, MGS_INVALID,
        "it is not a .npy, .npz, HDF5 or MATLAB (5 to 7.3) file; load it (text with numpy.loadtxt) and "
        "save it with numpy.save, or in MATLAB or Octave with save -v7");
}

mgs_code mgs_npy_parse(const void *start, int64_t available, int64_t file_bytes, mgs_npy *npy,
                       mgs_error *error) {
    const unsigned char *bytes = start;
    if (available < VERSION_2_PREAMBLE || memcmp(bytes, magic, MAGIC_BYTES) != 0)
        return refuse_foreign_file(available, error);
    int version = bytes[MAGIC_BYTES];
    if (version < 1 || version > 3)
        return mgs_error_set(
            error, MGS_INVALID,
            "it has .npy format version %d, and only 1 to 3 are known; save it again with numpy.save",
            version);
    int preamble = version == 1 ? VERSION_1_PREAMBLE : VERSION_2_PREAMBLE;
    int64_t length = 0;
    for (int i = preamble - 1; i >= MAGIC_BYTES + 2; i--)
        length = length << 8 | bytes[i];
    *npy = (mgs_npy){.data_offset = preamble + length};
    if (npy->data_offset > file_bytes)
        return mgs_error_set(error, MGS_INVALID, "it is cut short inside its header; copy or save it again");
    if (npy->data_offset > available)
        return mgs_error_set(error, MGS_INVALID,
                             "its header is longer than the limit of %d bytes; save it again with numpy.save",
                             MGS_NPY_MAX_HEADER_BYTES);
    MGS_TRY(parse_dictionary((cursor){(const char *)bytes + preamble, (const char *)bytes + npy->data_offset},
                             npy, error));

    char shape[MGS_NPY_SHAPE_TEXT_BYTES];
    int64_t needed = 0, present = file_bytes - npy->data_offset;
    if (!mgs_npy_data_bytes(npy, &needed))
        return mgs_error_set(error, MGS_INVALID,
                             "its header claims shape %s, too large for any file, and it holds %" PRId64
                             " bytes of data; save it again",
                             mgs_npy_shape_text(&npy->shape, shape), present);
    if (needed > present)
        return mgs_error_set(error, MGS_INVALID,
                             "it is truncated: shape %s needs %" PRId64
                             " bytes of data and the file is %" PRId64 " bytes short; copy or save it again",
                             mgs_npy_shape_text(&npy->shape, shape), needed, needed - present);
    return MGS_OK;
}

mgs_code mgs_npy_check_nothing_follows(const mgs_npy *npy, int64_t file_bytes, mgs_error *error) {
    const int64_t needed = mgs_npy_bytes(npy), surplus = file_bytes - npy->data_offset - needed;
    if (surplus == 0)
        return MGS_OK;
    char shape[MGS_NPY_SHAPE_TEXT_BYTES];
    return mgs_error_set(
        error, MGS_INVALID,
        "%" PRId64 " bytes are left over after the %" PRId64 " that shape %s and type '%c%d' "
        "need; if it holds several arrays, join them with numpy.concatenate and save once; "
        "otherwise its header does not describe its data",
        surplus, needed, mgs_npy_shape_text(&npy->shape, shape), npy->type.kind, npy->type.bytes);
}

void mgs_npy_format(mgs_npy *npy, char header[MGS_NPY_WRITTEN_HEADER_BYTES]) {
    char shape[MGS_NPY_SHAPE_TEXT_BYTES];
    int used = VERSION_1_PREAMBLE +
               snprintf(header + VERSION_1_PREAMBLE, MGS_NPY_WRITTEN_HEADER_BYTES - VERSION_1_PREAMBLE,
                        "{'descr': '%c%c%d', 'fortran_order': %s, 'shape': %s, }", native_order,
                        npy->type.kind, npy->type.bytes, npy->fortran_order ? "True" : "False",
                        mgs_npy_shape_text(&npy->shape, shape));
    npy->data_offset = mgs_round_up(used + 1, DATA_ALIGNMENT);
    memset(header + used, ' ', (size_t)(npy->data_offset - used));
    header[npy->data_offset - 1] = '\n';

    int64_t length = npy->data_offset - VERSION_1_PREAMBLE;
    const unsigned char version_and_length[] = {1, 0, length & 0xff, length >> 8};
    memcpy(header, magic, MAGIC_BYTES);
    memcpy(header + MAGIC_BYTES, version_and_length, sizeof version_and_length);
}

bool mgs_npy_data_bytes(const mgs_npy *npy, int64_t *bytes) {
    /* Empty axes are left out of the overflow check, so that any product of extents is safe afterwards. */
    bool empty = false;
    int64_t product = npy->type.bytes;
    for (int axis = 0; axis < npy->shape.axes; axis++) {
        empty |= npy->shape.extent[axis] == 0;
        if (!mgs_multiply(product, mgs_max(npy->shape.extent[axis], 1), &product))
            return false;
    }
    *bytes = empty ? 0 : product;
    return true;
}

int64_t mgs_npy_bytes(const mgs_npy *npy) {
    int64_t bytes = 0;
    mgs_npy_data_bytes(npy, &bytes);
    return bytes;
}

bool mgs_npy_needs_reordering(const mgs_npy *npy) {
    int long_axes = 0;
    for (int axis = 0; axis < npy->shape.axes; axis++)
        long_axes += npy->shape.extent[axis] > 1;
    return npy->fortran_order && long_axes > 1 && mgs_npy_bytes(npy) > 0;
}

mgs_npy mgs_npy_in_c_order(const mgs_npy *npy) {
    return npy->fortran_order ? mgs_npy_transposed(npy) : *npy;
}

mgs_npy mgs_npy_transposed(const mgs_npy *npy) {
    mgs_npy result = *npy;
    result.fortran_order = !npy->fortran_order;
    for (int axis = 0; axis < npy->shape.axes; axis++)
        result.shape.extent[axis] = npy->shape.extent[npy->shape.axes - 1 - axis];
    return result;
}

const char *mgs_npy_shape_text(const mgs_npy_shape *shape, char text[MGS_NPY_SHAPE_TEXT_BYTES]) {
    char *end = stpcpy(text, "(");
    for (int axis = 0; axis < shape->axes; axis++)
        end += sprintf(end, "%s%" PRId64, axis ? ", " : "", shape->extent[axis]);
    sprintf(end, "%s)", shape->axes == 1 ? "," : "");
    return text;
}

mgs_npy_type mgs_npy_type_of(mgs_dtype dtype) {
    return (mgs_npy_type){mgs_dtype_is_complex(dtype) ? 'c' : 'f', mgs_dtype_bytes(dtype), false};
}
