#include "io/input.h"

#include "base/hash.h"

#include <string.h>

static mgs_code open_array(mgs_array *array, const char *path, mgs_axis_rules rules, mgs_error *error) {
    MGS_TRY(mgs_array_open(array, path, error));
    if (rules.fortran_hdf5 && array->in_hdf5 && !array->from_matlab)
        array->npy = mgs_npy_transposed(&array->npy);
    return MGS_OK;
}

/* MATLAB has no arrays of one axis, so one vector for all systems is a row or a column there. */
static mgs_code read_shape(mgs_input *input, const mgs_problem *wanted, mgs_error *error) {
    mgs_array *b = input->b.open ? &input->b : NULL;
    const mgs_code code = mgs_shape_of_files(&input->a, b, wanted, &input->shape, error);
    const mgs_npy_shape *given = &input->b.npy.shape;
    if (code == MGS_OK || !b || !b->from_matlab || given->axes != 2 ||
        mgs_min(given->extent[0], given->extent[1]) != 1)
        return code;
    mgs_error ignored;
    b->npy.shape = (mgs_npy_shape){1, {given->extent[0] * given->extent[1]}};
    return mgs_shape_of_files(&input->a, b, wanted, &input->shape, &ignored);
}

/* A MATLAB file beside another leaves it open which way that one is meant, unless only one way fits. */
static mgs_code check_axes_are_clear(const mgs_input *input, mgs_error *error) {
    const mgs_array *other = input->a.from_matlab ? &input->b : &input->a;
    const mgs_shape *shape = &input->shape;
    if (!other->open || other->from_matlab || other->npy.shape.axes < 2 || shape->systems < 2)
        return MGS_OK;
    const mgs_npy_shape *seen = &other->npy.shape;
    if (seen->extent[0] != seen->extent[seen->axes - 1])
        return MGS_OK;
    char text[MGS_NPY_SHAPE_TEXT_BYTES];
    return mgs_error_set(error, MGS_INVALID,
                         "'%s' of shape %s could have its batch first or, like the MATLAB file, last; set "
                         "batch_axis, which holds for both files",
                         other->path, mgs_npy_shape_text(seen, text));
}

mgs_code mgs_input_open(mgs_input *input, const char *matrices, const char *rhs, const mgs_problem *wanted,
                        mgs_axis_rules rules, mgs_error *error) {
    *input = (mgs_input){0};
    MGS_TRY(open_array(&input->a, matrices, rules, error));
    if (mgs_operation_takes_rhs(wanted->operation))
        MGS_TRY(open_array(&input->b, rhs, rules, error));
    const bool from_matlab = input->a.from_matlab || input->b.from_matlab;
    const bool turns = from_matlab && rules.open_layout && wanted->layout == MGS_ROW_MAJOR;
    mgs_problem problem = *wanted;
    if (turns)
        problem.layout = MGS_COLUMN_MAJOR;
    MGS_TRY(read_shape(input, &problem, error));
    if (turns)
        MGS_TRY(check_axes_are_clear(input, error));
    input->shape.reversed_in_hdf5 = rules.fortran_hdf5 || (from_matlab && problem.layout == MGS_COLUMN_MAJOR);
    for (int i = 0; i < MGS_INPUTS; i++) {
        const mgs_array *array = mgs_input_array(input, i);
        const mgs_npy view = mgs_shape_view(&array->npy, problem.layout);
        if (mgs_npy_needs_reordering(&view))
            mgs_unpack_insist(array);
        MGS_TRY(mgs_interleaved_open(array, &view, input->shape.batch.axes, input->shape.problem.dtype,
                                     &input->interleaved[i], error));
    }
    return MGS_OK;
}

void mgs_input_close(mgs_input *input) {
    for (int i = 0; i < MGS_INPUTS; i++) {
        mgs_interleaved_close(input->interleaved[i]);
        input->interleaved[i] = NULL;
    }
    mgs_array_close(&input->a);
    mgs_array_close(&input->b);
}

static mgs_code read_array(const mgs_input *input, int index, mgs_range range, void *packed,
                           mgs_error *error) {
    if (input->interleaved[index])
        return mgs_interleaved_read(input->interleaved[index], range, packed, error);
    const mgs_problem *problem = &input->shape.problem;
    const int64_t entries = mgs_problem_rows(problem) * (index ? problem->nrhs : problem->n);
    return mgs_array_read(mgs_input_array(input, index),
                          (mgs_range){range.first * entries, range.count * entries}, problem->dtype, packed,
                          error);
}

static mgs_code read_systems(void *context, mgs_range range, void *const arrays[MGS_ROLES],
                             mgs_error *error) {
    const mgs_input *input = context;
    void *b = arrays[MGS_B];
    const mgs_shape *shape = &input->shape;
    MGS_TRY(read_array(input, 0, range, arrays[MGS_A], error));
    if (!input->b.open)
        return MGS_OK;
    if (shape->rhs_form != MGS_RHS_SHARED)
        return read_array(input, 1, range, b, error);

    MGS_TRY(read_array(input, 1, (mgs_range){0, 1}, b, error));
    const int64_t total = range.count * mgs_problem_rhs_bytes(&shape->problem);
    for (int64_t filled = mgs_problem_rhs_bytes(&shape->problem); filled < total; filled *= 2)
        memcpy((char *)b + filled, b, (size_t)mgs_min(filled, total - filled));
    return MGS_OK;
}

mgs_source mgs_input_source(const mgs_input *input) {
    return (mgs_source){.kind = MGS_SOURCE_READER, .read = read_systems, .context = (void *)input};
}

void mgs_input_forget(const mgs_input *input) {
    for (int i = 0; i < MGS_INPUTS; i++) {
        mgs_interleaved_forget(input->interleaved[i]);
        mgs_array_forget(mgs_input_array(input, i));
    }
}

const mgs_array *mgs_input_interleaved(const mgs_input *input) {
    for (int i = 0; i < MGS_INPUTS && input->shape.systems > 1; i++)
        if (input->interleaved[i])
            return mgs_input_array(input, i);
    return NULL;
}

/* An untouched file holds other arrays too, and each can be seen in two ways. */
static uint64_t proof_of(const mgs_array *array) {
    const uint64_t proof = mgs_mark_proof(&array->mark);
    const char *name = array->place.name;
    return proof && name[0] ? mgs_hash(proof ^ array->npy.fortran_order, name, (int64_t)strlen(name)) | 1
                            : proof;
}

uint64_t mgs_input_proof(const mgs_input *input) {
    const uint64_t proofs[] = {proof_of(&input->a), input->b.open ? proof_of(&input->b) : 1};
    return proofs[0] && proofs[1] ? mgs_hash(0, proofs, sizeof proofs) | 1 : 0;
}

mgs_code mgs_input_check_unchanged(const mgs_input *input, mgs_error *error) {
    if (!input->a.open)
        return MGS_OK;
    MGS_TRY(mgs_array_check_unchanged(&input->a, error));
    return input->b.open ? mgs_array_check_unchanged(&input->b, error) : MGS_OK;
}
