#include "tune/trial.h"

#include "tune/stopwatch.h"

#include <stdlib.h>

const mgs_generator mgs_trial_generator = {.kind = MGS_GENERATOR_UNIFORM, .seed = 1};

static mgs_code reserve_scratch(mgs_trial *trial, const mgs_solver *solver, mgs_error *error) {
    mgs_device *device = trial->device;
    const int64_t bytes = mgs_solver_scratch_bytes(solver, trial->batch.count);
    if (bytes <= trial->scratch_bytes)
        return MGS_OK;
    device->ops->release(device, trial->scratch);
    trial->scratch = NULL;
    trial->scratch_bytes = 0;
    MGS_TRY(device->ops->allocate(device, bytes, &trial->scratch, error));
    trial->scratch_bytes = bytes;
    return MGS_OK;
}

/* Random numbers would not do as factors: their solutions overflow. */
static mgs_code replace_by_factors(mgs_trial *trial, mgs_error *error) {
    mgs_device *device = trial->device;
    void *factors = NULL;
    MGS_TRY(device->ops->allocate(
        device, trial->batch.count * mgs_problem_matrix_bytes(&trial->batch.problem), &factors, error));
    const mgs_batch batch = mgs_sample_factoring(&trial->batch, factors);
    trial->matrices = (void *)batch.a;
    trial->batch.a = batch.x;
    mgs_solver *solver = NULL;
    MGS_TRY(mgs_solver_open_general(device, &batch.problem, &solver, error));
    mgs_code code = reserve_scratch(trial, solver, error);
    if (code == MGS_OK)
        code = mgs_solver_enqueue(solver, trial->stream, &batch, trial->scratch, error);
    if (code == MGS_OK)
        code = device->ops->stream_finish(device, trial->stream, error);
    mgs_solver_close(solver);
    return code;
}

mgs_code mgs_trial_open(mgs_trial *trial, mgs_device *device, const mgs_problem *problem, int64_t count,
                        bool awkward, mgs_error *error) {
    *trial =
        (mgs_trial){.device = device, .batch = {.problem = *problem, .count = count}, .awkward = awkward};
    const mgs_device_ops *ops = device->ops;
    void **arrays = trial->batch.arrays;
    MGS_TRY(ops->stream_create(device, &trial->stream, error));
    MGS_TRY(mgs_auxiliary_open(device, problem, &trial->auxiliary, error));
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        if (mgs_problem_bytes(problem, role) > 0)
            MGS_TRY(ops->allocate(device, count * mgs_problem_bytes(problem, role), &arrays[role], error));
    const mgs_generate_arguments input = {mgs_trial_generator, *problem,     0, count,
                                          arrays[MGS_A],       arrays[MGS_B]};
    MGS_TRY(mgs_auxiliary_generate(trial->auxiliary, trial->stream, &input, error));
    if (mgs_operation_reads_factors(problem->operation))
        return replace_by_factors(trial, error);
    return ops->stream_finish(device, trial->stream, error);
}

void mgs_trial_close(mgs_trial *trial) {
    mgs_device *device = trial->device;
    if (!device)
        return;
    device->ops->stream_destroy(device, trial->stream);
    mgs_auxiliary_close(trial->auxiliary);
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        device->ops->release(device, trial->batch.arrays[role]);
    device->ops->release(device, trial->matrices);
    device->ops->release(device, trial->scratch);
    mgs_sample_free(&trial->ends[0]);
    mgs_sample_free(&trial->ends[1]);
    *trial = (mgs_trial){0};
}

static mgs_code make_ends(mgs_trial *trial, mgs_error *error) {
    const mgs_batch *batch = &trial->batch;
    const int64_t size = mgs_sample_size(&batch->problem, batch->count);
    const int64_t head = trial->awkward ? mgs_clamp(MGS_AWKWARD_SYSTEMS, size, batch->count) : size;
    const int64_t tail = mgs_min(size, batch->count - head);
    MGS_TRY(mgs_sample_make(&trial->ends[0], &mgs_trial_generator, &batch->problem, 0, head, trial->awkward,
                            error));
    if (tail > 0)
        MGS_TRY(mgs_sample_make(&trial->ends[1], &mgs_trial_generator, &batch->problem, batch->count - tail,
                                tail, false, error));
    if (!trial->awkward)
        return MGS_OK;
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const int64_t bytes = head * mgs_problem_bytes_if(&batch->problem, role, MGS_READ);
        if (bytes > 0)
            MGS_TRY(trial->device->ops->upload(trial->device, trial->stream, batch->arrays[role],
                                               trial->ends[0].batch.arrays[role], bytes, error));
    }
    return trial->device->ops->stream_finish(trial->device, trial->stream, error);
}

static mgs_code compare(const mgs_trial *trial, const mgs_sample *sample, mgs_role role, mgs_error *error) {
    mgs_device *device = trial->device;
    const int64_t each = mgs_problem_bytes_if(&trial->batch.problem, role, MGS_WRITTEN),
                  bytes = sample->batch.count * each;
    if (bytes == 0)
        return MGS_OK;
    void *actual = malloc((size_t)bytes);
    if (!actual)
        return mgs_error_memory(error, "sample solutions");
    mgs_code code =
        device->ops->download(device, trial->stream, actual,
                              (char *)trial->batch.arrays[role] + sample->first * each, bytes, error);
    if (code == MGS_OK)
        code = device->ops->stream_finish(device, trial->stream, error);
    if (code == MGS_OK)
        code = mgs_sample_compare(sample, role, actual, error);
    free(actual);
    return code;
}

mgs_code mgs_trial_prove(mgs_trial *trial, const mgs_solver *solver, mgs_error *error) {
    mgs_device *device = trial->device;
    const mgs_batch *batch = &trial->batch;
    if (trial->ends[0].batch.count == 0 && make_ends(trial, error) != MGS_OK) {
        mgs_sample_free(&trial->ends[0]);
        mgs_sample_free(&trial->ends[1]);
        return error->code;
    }
    MGS_TRY(reserve_scratch(trial, solver, error));
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const int64_t bytes = batch->count * mgs_problem_bytes_if(&batch->problem, role, MGS_WRITTEN);
        if (bytes > 0)
            MGS_TRY(device->ops->fill(device, trial->stream, batch->arrays[role],
                                      role == MGS_X ? MGS_POISON_X : MGS_POISON_STATUS, bytes, error));
    }
    MGS_TRY(mgs_solver_enqueue(solver, trial->stream, batch, trial->scratch, error));
    MGS_TRY(device->ops->stream_finish(device, trial->stream, error));
    for (int end = 0; end < MGS_COUNT(trial->ends); end++)
        for (int role = MGS_ROLES - 1; role >= 0; role--) /* a wrong status explains a wrong x */
            MGS_TRY(compare(trial, &trial->ends[end], (mgs_role)role, error));
    return MGS_OK;
}

typedef struct timed_solve {
    const mgs_trial *trial;
    const mgs_solver *solver;
} timed_solve;

static mgs_code enqueue_solve(void *context, mgs_error *error) {
    const timed_solve *solve = context;
    const mgs_trial *trial = solve->trial;
    return mgs_solver_enqueue(solve->solver, trial->stream, &trial->batch, trial->scratch, error);
}

mgs_code mgs_trial_time(mgs_trial *trial, const mgs_solver *solver, double budget, double *seconds,
                        mgs_error *error) {
    MGS_TRY(reserve_scratch(trial, solver, error));
    timed_solve solve = {trial, solver};
    const mgs_timed_work work = {.run = enqueue_solve, .context = &solve};
    return mgs_stopwatch_median(trial->device, trial->stream, &work, budget, seconds, error);
}
