#include "io/input.h"

#include "base/hash.h"

#include <string.h>

mgs_code mgs_input_open(mgs_input *input, const char *matrices, const char *rhs, const mgs_problem *wanted,
                        mgs_error *error) {
    *input = (mgs_input){0};
    MGS_TRY(mgs_array_open(&input->a, matrices, error));
    if (mgs_operation_takes_rhs(wanted->operation))
        MGS_TRY(mgs_array_open(&input->b, rhs, error));
    MGS_TRY(mgs_shape_of_files(&input->a, input->b.open ? &input->b : NULL, wanted, &input->shape, error));
    for (int i = 0; i < MGS_INPUTS; i++) {
        const mgs_array *array = mgs_input_array(input, i);
        const mgs_npy view = mgs_shape_view(&array->npy, wanted->layout);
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
    const int64_t entries = problem->n * (index ? problem->nrhs : problem->n);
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
    for (int i = 0; i < MGS_INPUTS; i++)
        mgs_interleaved_forget(input->interleaved[i]);
}

const mgs_array *mgs_input_interleaved(const mgs_input *input) {
    for (int i = 0; i < MGS_INPUTS && input->shape.systems > 1; i++)
        if (input->interleaved[i])
            return mgs_input_array(input, i);
    return NULL;
}

uint64_t mgs_input_proof(const mgs_input *input) {
    const uint64_t proofs[] = {mgs_mark_proof(&input->a.mark),
                               input->b.open ? mgs_mark_proof(&input->b.mark) : 1};
    return proofs[0] && proofs[1] ? mgs_hash(0, proofs, sizeof proofs) | 1 : 0;
}

mgs_code mgs_input_check_unchanged(const mgs_input *input, mgs_error *error) {
    if (!input->a.open)
        return MGS_OK;
    MGS_TRY(mgs_array_check_unchanged(&input->a, error));
    return input->b.open ? mgs_array_check_unchanged(&input->b, error) : MGS_OK;
}
