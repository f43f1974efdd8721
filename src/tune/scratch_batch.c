#include "tune/scratch_batch.h"

#include "tune/stopwatch.h"

#include <stdlib.h>

const mgs_generator mgs_scratch_batch_generator = {.kind = MGS_GENERATOR_UNIFORM, .seed = 1};

static mgs_code reserve_scratch(mgs_scratch_batch *self, const mgs_solver *solver, mgs_error *error) {
    mgs_device *device = self->device;
    const int64_t bytes = mgs_solver_scratch_bytes(solver, self->batch.count);
    if (bytes <= self->scratch_bytes)
        return MGS_OK;
    device->ops->release(device, self->scratch);
    self->scratch = NULL;
    self->scratch_bytes = 0;
    MGS_TRY(device->ops->allocate(device, bytes, &self->scratch, error));
    self->scratch_bytes = bytes;
    return MGS_OK;
}

/* Random numbers would not do as factors: their solutions overflow. */
static mgs_code replace_by_factors(mgs_scratch_batch *self, mgs_error *error) {
    mgs_device *device = self->device;
    void *factors = NULL;
    MGS_TRY(device->ops->allocate(device, self->batch.count * mgs_problem_matrix_bytes(&self->batch.problem),
                                  &factors, error));
    const mgs_batch batch = mgs_sample_factoring(&self->batch, factors);
    self->matrices = (void *)batch.a;
    self->batch.a = batch.x;
    mgs_solver *solver = NULL;
    MGS_TRY(mgs_solver_open_general(device, &batch.problem, &solver, error));
    mgs_code code = reserve_scratch(self, solver, error);
    if (code == MGS_OK)
        code = mgs_solver_enqueue(solver, self->stream, &batch, self->scratch, error);
    if (code == MGS_OK)
        code = device->ops->stream_finish(device, self->stream, error);
    mgs_solver_close(solver);
    return code;
}

static mgs_code list_in_order(mgs_scratch_batch *self, mgs_error *error) {
    mgs_device *device = self->device;
    const int64_t n = self->batch.problem.n, bytes = self->batch.count * (int64_t)sizeof(mgs_listed_system);
    void *uploaded = NULL;
    MGS_TRY(device->ops->allocate(device, bytes, &uploaded, error));
    self->batch.list = uploaded;
    mgs_listed_system *list = malloc((size_t)bytes);
    if (!list)
        return mgs_error_memory(error, "a list of systems");
    for (int64_t i = 0; i < self->batch.count; i++)
        list[i] = (mgs_listed_system){i, i * n, i * n * n};
    mgs_code code = device->ops->upload(device, self->stream, uploaded, list, bytes, error);
    if (code == MGS_OK)
        code = device->ops->stream_finish(device, self->stream, error);
    free(list);
    return code;
}

mgs_code mgs_scratch_batch_open(mgs_scratch_batch *self, mgs_device *device, const mgs_problem *problem,
                                int64_t count, bool awkward, mgs_error *error) {
    *self = (mgs_scratch_batch){
        .device = device, .batch = {.problem = *problem, .count = count}, .awkward = awkward};
    const mgs_device_ops *ops = device->ops;
    void **arrays = self->batch.arrays;
    MGS_TRY(ops->stream_create(device, &self->stream, error));
    MGS_TRY(mgs_auxiliary_open(device, problem, &self->auxiliary, error));
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        if (mgs_problem_bytes(problem, role) > 0)
            MGS_TRY(ops->allocate(device, count * mgs_problem_bytes(problem, role), &arrays[role], error));
    for (mgs_role role = MGS_GAMMA; role <= MGS_DAMP; role++)
        if (arrays[role])
            MGS_TRY(ops->fill(device, self->stream, arrays[role], MGS_SCALAR_BYTE,
                              count * mgs_problem_bytes(problem, role), error));
    if (mgs_problem_is_listed(problem))
        MGS_TRY(list_in_order(self, error));
    const mgs_generate_arguments input = {
        mgs_scratch_batch_generator, *problem, 0, count, arrays[MGS_A], arrays[MGS_B]};
    MGS_TRY(mgs_auxiliary_generate(self->auxiliary, self->stream, &input, error));
    if (mgs_operation_reads_factors(problem->operation))
        return replace_by_factors(self, error);
    return ops->stream_finish(device, self->stream, error);
}

void mgs_scratch_batch_close(mgs_scratch_batch *self) {
    mgs_device *device = self->device;
    if (!device)
        return;
    device->ops->stream_destroy(device, self->stream);
    mgs_auxiliary_close(self->auxiliary);
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        device->ops->release(device, self->batch.arrays[role]);
    device->ops->release(device, (void *)self->batch.list);
    device->ops->release(device, self->matrices);
    device->ops->release(device, self->scratch);
    mgs_sample_free(&self->ends[0]);
    mgs_sample_free(&self->ends[1]);
    *self = (mgs_scratch_batch){0};
}

static mgs_code make_ends(mgs_scratch_batch *self, mgs_error *error) {
    const mgs_batch *batch = &self->batch;
    const int64_t size = mgs_sample_size(&batch->problem, batch->count);
    const int64_t head = self->awkward ? mgs_clamp(MGS_AWKWARD_SYSTEMS, size, batch->count) : size;
    const int64_t tail = mgs_min(size, batch->count - head);
    MGS_TRY(mgs_sample_make(&self->ends[0], &mgs_scratch_batch_generator, &batch->problem, 0, head,
                            self->awkward, error));
    if (tail > 0)
        MGS_TRY(mgs_sample_make(&self->ends[1], &mgs_scratch_batch_generator, &batch->problem,
                                batch->count - tail, tail, false, error));
    if (!self->awkward)
        return MGS_OK;
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const int64_t bytes = head * mgs_problem_bytes_if(&batch->problem, role, MGS_READ);
        if (bytes > 0)
            MGS_TRY(self->device->ops->upload(self->device, self->stream, batch->arrays[role],
                                              self->ends[0].batch.arrays[role], bytes, error));
    }
    return self->device->ops->stream_finish(self->device, self->stream, error);
}

static mgs_code compare(const mgs_scratch_batch *self, const mgs_sample *sample, mgs_role role,
                        mgs_error *error) {
    mgs_device *device = self->device;
    const int64_t each = mgs_problem_bytes_if(&self->batch.problem, role, MGS_WRITTEN),
                  bytes = sample->batch.count * each;
    if (bytes == 0)
        return MGS_OK;
    void *actual = malloc((size_t)bytes);
    if (!actual)
        return mgs_error_memory(error, "sample solutions");
    mgs_code code = device->ops->download(
        device, self->stream, actual, (char *)self->batch.arrays[role] + sample->first * each, bytes, error);
    if (code == MGS_OK)
        code = device->ops->stream_finish(device, self->stream, error);
    if (code == MGS_OK)
        code = mgs_sample_compare(sample, role, actual, error);
    free(actual);
    return code;
}

mgs_code mgs_scratch_batch_poison(const mgs_scratch_batch *self, mgs_error *error) {
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const int64_t bytes =
            self->batch.count * mgs_problem_bytes_if(&self->batch.problem, role, MGS_WRITTEN);
        if (bytes > 0)
            MGS_TRY(self->device->ops->fill(self->device, self->stream, self->batch.arrays[role],
                                            mgs_poison_of(role), bytes, error));
    }
    return MGS_OK;
}

mgs_code mgs_scratch_batch_prove(mgs_scratch_batch *self, const mgs_solver *solver, mgs_error *error) {
    mgs_device *device = self->device;
    const mgs_batch *batch = &self->batch;
    if (self->ends[0].batch.count == 0 && make_ends(self, error) != MGS_OK) {
        mgs_sample_free(&self->ends[0]);
        mgs_sample_free(&self->ends[1]);
        return error->code;
    }
    MGS_TRY(reserve_scratch(self, solver, error));
    MGS_TRY(mgs_scratch_batch_poison(self, error));
    MGS_TRY(mgs_solver_enqueue(solver, self->stream, batch, self->scratch, error));
    MGS_TRY(device->ops->stream_finish(device, self->stream, error));
    for (int end = 0; end < MGS_COUNT(self->ends); end++)
        for (int role = MGS_ROLES - 1; role >= 0; role--) /* a wrong status explains a wrong x */
            MGS_TRY(compare(self, &self->ends[end], (mgs_role)role, error));
    return MGS_OK;
}

typedef struct timed_solve {
    const mgs_scratch_batch *self;
    const mgs_solver *solver;
} timed_solve;

static mgs_code enqueue_solve(void *context, mgs_error *error) {
    const timed_solve *solve = context;
    const mgs_scratch_batch *self = solve->self;
    return mgs_solver_enqueue(solve->solver, self->stream, &self->batch, self->scratch, error);
}

mgs_code mgs_scratch_batch_time(mgs_scratch_batch *self, const mgs_solver *solver, double budget,
                                double *seconds, mgs_error *error) {
    MGS_TRY(reserve_scratch(self, solver, error));
    timed_solve solve = {self, solver};
    const mgs_timed_work work = {.run = enqueue_solve, .context = &solve};
    return mgs_stopwatch_median(self->device, self->stream, &work, budget, seconds, error);
}
