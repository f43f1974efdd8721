#include "tune/scratch_batch.h"

#include "tune/stopwatch.h"

#include <stdlib.h>

const mgs_generator mgs_scratch_batch_generator = {.kind = MGS_GENERATOR_UNIFORM, .seed = 1};

static mgs_code reserve_scratch(mgs_scratch_batch *scratch_batch, const mgs_solver *solver,
                                mgs_error *error) {
    mgs_device *device = scratch_batch->device;
    const int64_t bytes = mgs_solver_scratch_bytes(solver, scratch_batch->batch.count);
    if (bytes <= scratch_batch->scratch_bytes)
        return MGS_OK;
    device->ops->release(device, scratch_batch->scratch);
    scratch_batch->scratch = NULL;
    scratch_batch->scratch_bytes = 0;
    MGS_TRY(device->ops->allocate(device, bytes, &scratch_batch->scratch, error));
    scratch_batch->scratch_bytes = bytes;
    return MGS_OK;
}

/* Random numbers would not do as factors: their solutions overflow. */
static mgs_code replace_by_factors(mgs_scratch_batch *scratch_batch, mgs_error *error) {
    mgs_device *device = scratch_batch->device;
    void *factors = NULL;
    MGS_TRY(device->ops->allocate(
        device, scratch_batch->batch.count * mgs_problem_matrix_bytes(&scratch_batch->batch.problem),
        &factors, error));
    const mgs_batch batch = mgs_sample_factoring(&scratch_batch->batch, factors);
    scratch_batch->matrices = (void *)batch.a;
    scratch_batch->batch.a = batch.x;
    mgs_solver *solver = NULL;
    MGS_TRY(mgs_solver_open_general(device, &batch.problem, &solver, error));
    mgs_code code = reserve_scratch(scratch_batch, solver, error);
    if (code == MGS_OK)
        code = mgs_solver_enqueue(solver, scratch_batch->stream, &batch, scratch_batch->scratch, error);
    if (code == MGS_OK)
        code = device->ops->stream_finish(device, scratch_batch->stream, error);
    mgs_solver_close(solver);
    return code;
}

mgs_code mgs_scratch_batch_open(mgs_scratch_batch *scratch_batch, mgs_device *device,
                                const mgs_problem *problem, int64_t count, bool awkward, mgs_error *error) {
    *scratch_batch = (mgs_scratch_batch){
        .device = device, .batch = {.problem = *problem, .count = count}, .awkward = awkward};
    const mgs_device_ops *ops = device->ops;
    void **arrays = scratch_batch->batch.arrays;
    MGS_TRY(ops->stream_create(device, &scratch_batch->stream, error));
    MGS_TRY(mgs_auxiliary_open(device, problem, &scratch_batch->auxiliary, error));
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        if (mgs_problem_bytes(problem, role) > 0)
            MGS_TRY(ops->allocate(device, count * mgs_problem_bytes(problem, role), &arrays[role], error));
    const mgs_generate_arguments input = {
        mgs_scratch_batch_generator, *problem, 0, count, arrays[MGS_A], arrays[MGS_B]};
    MGS_TRY(mgs_auxiliary_generate(scratch_batch->auxiliary, scratch_batch->stream, &input, error));
    if (mgs_operation_reads_factors(problem->operation))
        return replace_by_factors(scratch_batch, error);
    return ops->stream_finish(device, scratch_batch->stream, error);
}

void mgs_scratch_batch_close(mgs_scratch_batch *scratch_batch) {
    mgs_device *device = scratch_batch->device;
    if (!device)
        return;
    device->ops->stream_destroy(device, scratch_batch->stream);
    mgs_auxiliary_close(scratch_batch->auxiliary);
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        device->ops->release(device, scratch_batch->batch.arrays[role]);
    device->ops->release(device, scratch_batch->matrices);
    device->ops->release(device, scratch_batch->scratch);
    mgs_sample_free(&scratch_batch->ends[0]);
    mgs_sample_free(&scratch_batch->ends[1]);
    *scratch_batch = (mgs_scratch_batch){0};
}

static mgs_code make_ends(mgs_scratch_batch *scratch_batch, mgs_error *error) {
    const mgs_batch *batch = &scratch_batch->batch;
    const int64_t size = mgs_sample_size(&batch->problem, batch->count);
    const int64_t head = scratch_batch->awkward ? mgs_clamp(MGS_AWKWARD_SYSTEMS, size, batch->count) : size;
    const int64_t tail = mgs_min(size, batch->count - head);
    MGS_TRY(mgs_sample_make(&scratch_batch->ends[0], &mgs_scratch_batch_generator, &batch->problem, 0, head,
                            scratch_batch->awkward, error));
    if (tail > 0)
        MGS_TRY(mgs_sample_make(&scratch_batch->ends[1], &mgs_scratch_batch_generator, &batch->problem,
                                batch->count - tail, tail, false, error));
    if (!scratch_batch->awkward)
        return MGS_OK;
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const int64_t bytes = head * mgs_problem_bytes_if(&batch->problem, role, MGS_READ);
        if (bytes > 0)
            MGS_TRY(scratch_batch->device->ops->upload(
                scratch_batch->device, scratch_batch->stream, batch->arrays[role],
                scratch_batch->ends[0].batch.arrays[role], bytes, error));
    }
    return scratch_batch->device->ops->stream_finish(scratch_batch->device, scratch_batch->stream, error);
}

static mgs_code compare(const mgs_scratch_batch *scratch_batch, const mgs_sample *sample, mgs_role role,
                        mgs_error *error) {
    mgs_device *device = scratch_batch->device;
    const int64_t each = mgs_problem_bytes_if(&scratch_batch->batch.problem, role, MGS_WRITTEN),
                  bytes = sample->batch.count * each;
    if (bytes == 0)
        return MGS_OK;
    void *actual = malloc((size_t)bytes);
    if (!actual)
        return mgs_error_memory(error, "sample solutions");
    mgs_code code =
        device->ops->download(device, scratch_batch->stream, actual,
                              (char *)scratch_batch->batch.arrays[role] + sample->first * each, bytes, error);
    if (code == MGS_OK)
        code = device->ops->stream_finish(device, scratch_batch->stream, error);
    if (code == MGS_OK)
        code = mgs_sample_compare(sample, role, actual, error);
    free(actual);
    return code;
}

mgs_code mgs_scratch_batch_prove(mgs_scratch_batch *scratch_batch, const mgs_solver *solver,
                                 mgs_error *error) {
    mgs_device *device = scratch_batch->device;
    const mgs_batch *batch = &scratch_batch->batch;
    if (scratch_batch->ends[0].batch.count == 0 && make_ends(scratch_batch, error) != MGS_OK) {
        mgs_sample_free(&scratch_batch->ends[0]);
        mgs_sample_free(&scratch_batch->ends[1]);
        return error->code;
    }
    MGS_TRY(reserve_scratch(scratch_batch, solver, error));
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const int64_t bytes = batch->count * mgs_problem_bytes_if(&batch->problem, role, MGS_WRITTEN);
        if (bytes > 0)
            MGS_TRY(device->ops->fill(device, scratch_batch->stream, batch->arrays[role],
                                      role == MGS_X ? MGS_POISON_X : MGS_POISON_STATUS, bytes, error));
    }
    MGS_TRY(mgs_solver_enqueue(solver, scratch_batch->stream, batch, scratch_batch->scratch, error));
    MGS_TRY(device->ops->stream_finish(device, scratch_batch->stream, error));
    for (int end = 0; end < MGS_COUNT(scratch_batch->ends); end++)
        for (int role = MGS_ROLES - 1; role >= 0; role--) /* a wrong status explains a wrong x */
            MGS_TRY(compare(scratch_batch, &scratch_batch->ends[end], (mgs_role)role, error));
    return MGS_OK;
}

typedef struct timed_solve {
    const mgs_scratch_batch *scratch_batch;
    const mgs_solver *solver;
} timed_solve;

static mgs_code enqueue_solve(void *context, mgs_error *error) {
    const timed_solve *solve = context;
    const mgs_scratch_batch *scratch_batch = solve->scratch_batch;
    return mgs_solver_enqueue(solve->solver, scratch_batch->stream, &scratch_batch->batch,
                              scratch_batch->scratch, error);
}

mgs_code mgs_scratch_batch_time(mgs_scratch_batch *scratch_batch, const mgs_solver *solver, double budget,
                                double *seconds, mgs_error *error) {
    MGS_TRY(reserve_scratch(scratch_batch, solver, error));
    timed_solve solve = {scratch_batch, solver};
    const mgs_timed_work work = {.run = enqueue_solve, .context = &solve};
    return mgs_stopwatch_median(scratch_batch->device, scratch_batch->stream, &work, budget, seconds, error);
}
