#include "io/shape.h"

#include "config/config.h"
#include "io/convert.h"

#include <inttypes.h>
#include <string.h>

/* Leaves room for headers, and for sums of sizes, below 2^63. */
#define LARGEST_JOB_BYTES (INT64_C(1) << 60)

mgs_npy mgs_shape_view(const mgs_npy *npy, mgs_layout layout) {
    return layout == MGS_ROW_MAJOR ? *npy : mgs_npy_transposed(npy);
}

static mgs_code check_size(const mgs_shape *shape, mgs_error *error) {
    const mgs_problem *problem = &shape->problem;
    int64_t bytes = 0;
    if (problem->nrhs > LARGEST_JOB_BYTES ||
        !mgs_multiply(problem->n + problem->nrhs,
                      mgs_max(problem->m, problem->n) * mgs_dtype_bytes(problem->dtype), &bytes) ||
        !mgs_multiply(bytes, mgs_max(shape->systems, 1), &bytes) || bytes > LARGEST_JOB_BYTES)
        return mgs_error_set(error, MGS_INVALID,
                             "a batch of %" PRId64 " systems with n = %d and nrhs = %" PRId64
                             " is over the limit of 2^60 bytes",
                             shape->systems, problem->n, problem->nrhs);
    return MGS_OK;
}

mgs_code mgs_shape_of_problem(const mgs_problem *problem, int64_t systems, mgs_shape *shape,
                              mgs_error *error) {
    *shape = (mgs_shape){
        *problem, systems, {1, {systems}}, problem->nrhs == 1 ? MGS_RHS_VECTORS : MGS_RHS_MATRICES};
    return check_size(shape, error);
}

static mgs_code read_matrix_shape(const mgs_array *a, mgs_shape *shape, mgs_error *error) {
    const bool batch_first = shape->problem.layout == MGS_ROW_MAJOR;
    const mgs_npy_shape view = mgs_shape_view(&a->npy, shape->problem.layout).shape;
    char text[MGS_NPY_SHAPE_TEXT_BYTES];
    mgs_npy_shape_text(&a->npy.shape, text);
    if (mgs_operation_has_m(shape->problem.operation)) {
        const int64_t m = view.axes < 2 ? 0 : view.extent[view.axes - 1 - batch_first];
        const int64_t n = view.axes < 2 ? 0 : view.extent[view.axes - 2 + batch_first];
        if (mgs_check_tall_shape(m, n, shape->problem.damp > 0, error) != MGS_OK)
            return mgs_error_prefix(error, "'%s' has shape %s, where %s is expected", a->path, text,
                                    batch_first ? "(batch, m, n)" : "(m, n, batch)");
        shape->problem.m = (int32_t)m;
    } else if (view.axes < 2 || view.extent[view.axes - 1] != view.extent[view.axes - 2]) {
        const char *cure = batch_first ? "save them as (batch, n, n), or use operation \"least_squares\""
                                       : "with batch_axis \"last\", save them as (n, n, batch)";
        if (view.axes > 2 && view.extent[0] == view.extent[1])
            cure = batch_first ? "if the batch is the last axis, set batch_axis to \"last\""
                               : "if the batch is the first axis, set batch_axis to \"first\"";
        return mgs_error_set(error, MGS_INVALID, "'%s' has shape %s, so its matrices are not square; %s",
                             a->path, text, cure);
    }
    const int64_t n = view.extent[view.axes - 2 + batch_first];
    if (n < 1 || n > MGS_MAX_N)
        return mgs_error_set(error, MGS_INVALID, "'%s' has shape %s, and n must be from 1 to %d%s", a->path,
                             text, MGS_MAX_N,
                             n ? "; solve larger systems one by one with LAPACK or cuSOLVER" : "");
    shape->problem.n = (int32_t)n;
    shape->batch = view;
    shape->batch.axes -= 2;
    shape->systems = 1;
    for (int axis = 0; axis < shape->batch.axes; axis++)
        shape->systems *= view.extent[axis];
    return MGS_OK;
}

/* Sets the form and count of the right-hand sides, and says whether `b` fits the matrices. */
static bool read_rhs_shape(const mgs_npy_shape *b, mgs_shape *shape) {
    const int batch_axes = shape->batch.axes, own_axes = b->axes - batch_axes;
    shape->problem.nrhs = 1;
    if (b->axes == 1) {
        shape->rhs_form = MGS_RHS_SHARED;
        return b->extent[0] == mgs_problem_rows(&shape->problem);
    }
    if (own_axes < 1 || own_axes > 2 ||
        memcmp(b->extent, shape->batch.extent, (size_t)batch_axes * sizeof *b->extent) != 0)
        return false;
    shape->rhs_form = own_axes == 1 ? MGS_RHS_VECTORS : MGS_RHS_MATRICES;
    if (own_axes == 1)
        return b->extent[batch_axes] == mgs_problem_rows(&shape->problem);
    const int rows_second = shape->problem.layout == MGS_COLUMN_MAJOR;
    shape->problem.nrhs = b->extent[batch_axes + !rows_second];
    return b->extent[batch_axes + rows_second] == mgs_problem_rows(&shape->problem);
}

/* Whether it is one vector of n entries, with other axes of length 1. */
static bool is_padded_vector(const mgs_npy_shape *b, int64_t n) {
    int64_t entries = 1, longest = 0;
    for (int axis = 0; axis < b->axes; axis++) {
        entries *= b->extent[axis];
        longest = mgs_max(longest, b->extent[axis]);
    }
    return entries == n && longest == n;
}

mgs_code mgs_shape_of_files(const mgs_array *a, const mgs_array *b, const mgs_problem *wanted,
                            mgs_shape *shape, mgs_error *error) {
    *shape = (mgs_shape){*wanted};
    shape->problem.dtype = mgs_convert_promote(a->npy.type, (b ? b : a)->npy.type);
    MGS_TRY(read_matrix_shape(a, shape, error));
    if (!b)
        return check_size(shape, error);
    const mgs_npy b_view = mgs_shape_view(&b->npy, wanted->layout);
    if (read_rhs_shape(&b_view.shape, shape))
        return check_size(shape, error);

    shape->rhs_form = MGS_RHS_VECTORS;
    const mgs_npy vectors = mgs_shape_header(shape, MGS_B);
    const int n = mgs_problem_rows(&shape->problem);
    char text[2][MGS_NPY_SHAPE_TEXT_BYTES];
    if (is_padded_vector(&b_view.shape, n))
        mgs_error_format(error, MGS_INVALID, 0,
                         "for one vector for all systems, save b.ravel(), of shape (%d,)", n);
    else
        mgs_error_format(
            error, MGS_INVALID, 0,
            "save it as %s for one vector a system, with an axis of nrhs after the %d for several, "
            "or as (%d,) for one vector for all",
            mgs_npy_shape_text(&vectors.shape, text[0]), n, n);
    return mgs_error_prefix(error, "'%s' has shape %s, which does not match '%s' of shape %s", b->path,
                            mgs_npy_shape_text(&b->npy.shape, text[0]), a->path,
                            mgs_npy_shape_text(&a->npy.shape, text[1]));
}

/* `columns` is negative for a vector. */
static mgs_npy packed_header(const mgs_shape *shape, int64_t rows, int64_t columns) {
    const bool column_major = shape->problem.layout == MGS_COLUMN_MAJOR;
    mgs_npy view = {.type = mgs_npy_type_of(shape->problem.dtype), .shape = shape->batch};
    if (columns >= 0 && column_major)
        view.shape.extent[view.shape.axes++] = columns;
    view.shape.extent[view.shape.axes++] = rows;
    if (columns >= 0 && !column_major)
        view.shape.extent[view.shape.axes++] = columns;
    return mgs_shape_view(&view, shape->problem.layout);
}

mgs_npy mgs_shape_header(const mgs_shape *shape, mgs_role role) {
    const mgs_problem *problem = &shape->problem;
    const mgs_array_form form = mgs_operation_row_of(problem->operation)->arrays[role];
    const mgs_block block = mgs_block_of(problem, role);
    if (form.rows == MGS_ONE) {
        mgs_npy view = {.type = mgs_npy_type_of(problem->dtype), .shape = shape->batch};
        if (form.element != MGS_NUMBERS)
            view.type = (mgs_npy_type){form.element == MGS_INTEGERS ? 'i' : 'f', block.entry_bytes, false};
        return view.shape.axes < 2 ? view : mgs_shape_view(&view, problem->layout);
    }
    const bool is_vector =
        form.columns == MGS_NO_AXIS || (form.columns == MGS_NRHS && shape->rhs_form != MGS_RHS_MATRICES);
    return packed_header(shape, block.rows, is_vector ? -1 : block.columns);
}
