/* MATLAB files of version 5 to 7. matio lists and describes the variables. */
#include "io/convert.h"
#include "io/formats/format.h"
#include "io/formats/library.h"
#include "io/formats/mat_stream.h"

#include <matio.h>
#include <stdlib.h>
#include <string.h>

#define SYMBOLS(X) X(Mat_LogInitFunc) X(Mat_Open) X(Mat_Close) X(Mat_VarReadNextInfo) X(Mat_VarFree)

static struct { SYMBOLS(MGS_LIBRARY_MEMBER) } lib;
static const char *const symbols[] = {SYMBOLS(MGS_LIBRARY_NAME) NULL};

static _Thread_local char complaint[256]; /* matio's first */

static void note_complaint(int level, char *message) {
    if (!complaint[0] && level <= MATIO_LOG_LEVEL_CRITICAL)
        snprintf(complaint, sizeof complaint, "%s", message);
}

static void start(void) {
    lib.Mat_LogInitFunc("mgsolve", note_complaint);
}

static mgs_library library = {MGS_MATIO_PATH, "libmatio-dev", symbols, &lib, start};

enum { STEP_ELEMENTS = 1 << 16 };

typedef struct buffers {
    double stored[STEP_ELEMENTS], converted[STEP_ELEMENTS], pairs[2 * STEP_ELEMENTS];
} buffers;

static mgs_code describe(const matvar_t *variable, mgs_npy *npy, mgs_error *error) {
    if (variable->class_type == MAT_C_SPARSE)
        return mgs_error_set(error, MGS_INVALID, "it is a sparse matrix; save full() of it");
    if (variable->class_type < MAT_C_DOUBLE || variable->class_type > MAT_C_UINT64 || !variable->dims)
        return mgs_error_set(
            error, MGS_INVALID,
            "it is no array of numbers; save one, as cat(3, matrices{:}) makes of a cell array");
    if (variable->rank > MGS_NPY_MAX_AXES)
        return mgs_error_set(error, MGS_INVALID, "it has more than %d axes", MGS_NPY_MAX_AXES);
    const int bytes = variable->class_type == MAT_C_SINGLE ? 4 : 8;
    *npy = (mgs_npy){variable->isComplex ? (mgs_npy_type){'c', 2 * bytes} : (mgs_npy_type){'f', bytes},
                     .fortran_order = true, .shape.axes = variable->rank};
    for (int axis = 0; axis < variable->rank; axis++)
        npy->shape.extent[axis] = (int64_t)(variable->dims[axis] & INT64_MAX);
    return MGS_OK;
}

static mgs_code choose_variable(mgs_array *array, mgs_error *error) {
    mgs_choice choice = {array->place.name};
    mgs_code code = MGS_OK;
    complaint[0] = '\0';
    mat_t *file = lib.Mat_Open(mgs_format_open_path(array->fd).text, MAT_ACC_RDONLY);
    for (matvar_t *variable;
         file && !(choice.found && choice.wanted[0]) && (variable = lib.Mat_VarReadNextInfo(file));) {
        if (variable->name && variable->name[0] && mgs_choice_offer(&choice, variable->name))
            code = describe(variable, &array->npy, error);
        lib.Mat_VarFree(variable);
    }
    if (file)
        lib.Mat_Close(file);
    if (!file || (complaint[0] && !(choice.found && choice.wanted[0])))
        return mgs_error_set(error, MGS_INVALID,
                             "it is a damaged or truncated MATLAB file (%s); copy or save it again",
                             complaint[0] ? complaint : "its header is wrong");
    MGS_TRY(mgs_choice_settle(&choice, array, error));
    return code;
}

static mgs_code next_part(mgs_mat_stream *stream, const mgs_array *array, mgs_mat_part *part,
                          mgs_error *error) {
    int64_t bytes = 0;
    MGS_TRY(mgs_mat_stream_next(stream, part, error));
    if (!mgs_npy_data_bytes(&array->npy, &bytes) || part->count != bytes / array->npy.type.bytes)
        return mgs_error_set(error, MGS_INVALID, "its data does not fit its shape; copy or save it again");
    return MGS_OK;
}

static mgs_code name_file(mgs_code code, const mgs_array *array, mgs_error *error) {
    return code == MGS_OK ? MGS_OK : mgs_error_prefix(error, "cannot use '%s'", array->path);
}

/* All real parts come before the imaginary ones, which are then put between them. */
static mgs_code unpack_part(const mgs_unpacking *to, mgs_mat_stream *stream, bool imaginary, buffers *space,
                            mgs_error *error) {
    const mgs_array *array = to->array;
    const bool is_complex = array->npy.type.kind == 'c';
    const int64_t bytes = array->npy.type.bytes, part_bytes = is_complex ? bytes / 2 : bytes;
    mgs_mat_part part = {0};
    MGS_TRY(name_file(next_part(stream, array, &part, error), array, error));
    const mgs_dtype dtype = part_bytes == 4 ? MGS_FLOAT32 : MGS_FLOAT64;
    const bool converts = mgs_convert_is_needed(part.type, dtype);
    for (int64_t done = 0; done < part.count; done += STEP_ELEMENTS) {
        const int64_t count = mgs_min(STEP_ELEMENTS, part.count - done);
        MGS_TRY(mgs_stop_check_ask(to->stop, error));
        MGS_TRY(name_file(mgs_mat_stream_read(stream, converts ? space->stored : space->converted,
                                              count * part.type.bytes, error),
                          array, error));
        if (converts)
            mgs_convert_elements(part.type, space->stored, count, dtype, space->converted);
        if (imaginary)
            MGS_TRY(mgs_file_read_at(to->fd, array->path, space->pairs, count * bytes, done * bytes, error));
        for (int64_t i = 0; is_complex && i < count; i++)
            memcpy((char *)space->pairs + i * bytes + imaginary * part_bytes,
                   (char *)space->converted + i * part_bytes, (size_t)part_bytes);
        MGS_TRY(mgs_unpacking_write(to, is_complex ? space->pairs : space->converted, count * bytes,
                                    done * bytes, error));
    }
    return MGS_OK;
}

static mgs_code unpack(const mgs_unpacking *to, mgs_error *error) {
    const mgs_array *array = to->array;
    buffers *space = calloc(1, sizeof *space);
    if (!space)
        return mgs_error_memory(error, array->path);
    mgs_mat_stream *stream;
    mgs_code code = name_file(
        mgs_mat_stream_open(array->fd, array->mark.bytes, array->place.name, &stream, error), array, error);
    for (int part = 0; code == MGS_OK && part <= (array->npy.type.kind == 'c'); part++)
        code = unpack_part(to, stream, part, space, error);
    if (code == MGS_OK)
        code = name_file(mgs_mat_stream_finish(stream, error), array, error);
    mgs_mat_stream_close(stream);
    free(space);
    return code;
}

mgs_code mgs_mat_inspect(mgs_array *array, mgs_error *error) {
    MGS_TRY(mgs_library_load(&library, error));
    MGS_TRY(choose_variable(array, error));
    mgs_mat_stream *stream;
    mgs_mat_part part = {0};
    mgs_code code = mgs_mat_stream_open(array->fd, array->mark.bytes, array->place.name, &stream, error);
    if (code == MGS_OK)
        code = next_part(stream, array, &part, error);
    mgs_mat_stream_close(stream);
    MGS_TRY(code);

    /* Integers count as float64, so they can stay where they are unless they stand for singles. */
    const mgs_npy_type type = array->npy.type;
    if (part.offset < 0 || mgs_convert_promote(part.type, part.type) != mgs_convert_promote(type, type))
        return mgs_format_keep_decoder(array, &(mgs_decoder){unpack}, sizeof(mgs_decoder), error);
    array->npy.type = part.type;
    array->npy.data_offset = part.offset;
    return MGS_OK;
}
