#include "bench/level_gpu.h"

#include "base/clock.h"
#include "bench/library.h"
#include "kernels/cuda/registry.h"
#include "tune/build.h"
#include "tune/cache.h"
#include "tune/scratch_batch.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct gpu_state {
    mgs_device *device;
    void *worst;               /* a double */
    void *kept[MGS_MAX_PEERS]; /* by row of mgs_peers */
} gpu_state;

mgs_device *mgs_gpu_of(const mgs_bench *bench) {
    return ((gpu_state *)bench->state)->device;
}

static mgs_tune_request request_for(const mgs_bench *bench, const mgs_bench_case *which) {
    return (mgs_tune_request){.problem = which->problem,
                              .mode = bench->options->tune,
                              .cache_dir = bench->options->cache_dir,
                              .threads = mgs_planner_likely_cores(1),
                              .log = bench->log};
}

/* Lists the variants that the options will have compiled for a case. */
static int list_builds(const mgs_bench *bench, const mgs_gpu_limits *limits, const mgs_bench_case *which,
                       mgs_build builds[MGS_MAX_VARIANTS]) {
    mgs_variant variants[MGS_MAX_VARIANTS];
    int count = mgs_registry_list(&which->problem, limits, variants);
    if (bench->options->kernels == MGS_KERNELS_GENERAL)
        count = 0;
    if (bench->options->kernels == MGS_KERNELS_CHOSEN && bench->options->tune != MGS_TUNE_FORCE)
        count = (int)mgs_min(count, 1);
    for (int i = 0; i < count; i++)
        builds[i] = (mgs_build){which->problem, variants[i], {0}};
    return count;
}

/* Many problems share a source, which the cache keeps once. `hashes` has room for one more. */
static bool is_new_source(const mgs_build *build, uint64_t *hashes, int count) {
    char *source = mgs_registry_source(&build->problem, &build->variant);
    hashes[count] = source ? mgs_cache_hash(0, source, (int64_t)strlen(source)) : 0;
    free(source);
    int first = 0;
    while (hashes[first] != hashes[count])
        first++;
    return first == count;
}

static mgs_code compile_ahead(const mgs_bench *bench, const mgs_gpu_info *gpu, const mgs_bench_case *cases,
                              int64_t count, mgs_error *error) {
    mgs_build *builds = calloc((size_t)count * MGS_MAX_VARIANTS, sizeof *builds);
    uint64_t *hashes = calloc((size_t)count * MGS_MAX_VARIANTS, sizeof *hashes);
    if (!builds || !hashes) {
        free(builds);
        free(hashes);
        return mgs_error_memory(error, "the list of kernels");
    }
    int total = 0;
    /* Backwards, since the largest sizes come last and compile longest. */
    for (int64_t i = count - 1; i >= 0; i--) {
        mgs_build listed[MGS_MAX_VARIANTS];
        const int variants = list_builds(bench, &gpu->limits, &cases[i], listed);
        for (int variant = 0; variant < variants; variant++)
            if (is_new_source(&listed[variant], hashes, total))
                builds[total++] = listed[variant];
    }
    free(hashes);
    mgs_tune_request request = request_for(bench, cases);
    request.log = NULL; /* a failure is met again, and reported, at its row */
    const double start = mgs_clock_now();
    mgs_error ignored;
    if (mgs_build_all(gpu, &request, INFINITY, builds, total, &ignored) == MGS_OK && total > 0)
        printf("%% %d kernels compiled or found in the cache, in %.1f s on %d threads\n", total,
               mgs_clock_now() - start, request.threads);
    for (int i = 0; i < total; i++)
        free(builds[i].image.data);
    free(builds);
    return MGS_OK;
}

mgs_code mgs_gpu_open(const mgs_bench *bench, const mgs_gpu_info *gpus, int found,
                      const mgs_bench_case *cases, int64_t count, mgs_device **device, mgs_error *error) {
    const int wanted = (int)bench->options->device;
    if (wanted >= found)
        return mgs_error_set(error, MGS_INVALID, "--device: there is no GPU %d among the %d here", wanted,
                             found);
    MGS_TRY(compile_ahead(bench, &gpus[wanted], cases, count, error));
    return mgs_device_open(&gpus[wanted], device, error);
}

static mgs_code enqueue_copy(void *context, mgs_error *error) {
    const mgs_scratch_batch *scratch = context;
    return scratch->device->ops->copy(scratch->device, scratch->stream, scratch->batch.x, scratch->batch.b,
                                      scratch->batch.count * mgs_problem_rhs_bytes(&scratch->batch.problem),
                                      error);
}

/* Copies random numbers, since zeros can travel faster. */
static mgs_code measure_floor(mgs_bench *bench, mgs_device *device, mgs_error *error) {
    const mgs_problem problem = {MGS_FLOAT64, MGS_COLUMN_MAJOR, 1, 1 << 17};
    int64_t free_bytes = 0;
    MGS_TRY(device->ops->free_memory(device, &free_bytes, error));
    const int64_t megabytes = mgs_clamp(free_bytes / 4 / MGS_MIB, 1, 1024);
    mgs_scratch_batch scratch;
    double seconds = 0;
    mgs_code code = mgs_scratch_batch_open(&scratch, device, &problem, megabytes, false, error);
    const mgs_timed_work work = {.run = enqueue_copy, .context = &scratch};
    if (code == MGS_OK)
        code = mgs_stopwatch_median(device, scratch.stream, &work, 2 * bench->seconds, &seconds, error);
    mgs_scratch_batch_close(&scratch);
    MGS_TRY(code);
    bench->floor_bytes_per_second = 2.0 * (double)(megabytes * MGS_MIB) / seconds;
    return MGS_OK;
}

static mgs_code open_level(mgs_bench *bench, const mgs_bench_case *cases, int64_t count, mgs_error *error) {
    mgs_gpu_info gpus[MGS_MAX_GPUS];
    int found = 0;
    if (mgs_device_list(gpus, &found, error) != MGS_OK)
        return error->code = MGS_INVALID;
    gpu_state *self = bench->state = calloc(1, sizeof *self);
    if (!self)
        return mgs_error_memory(error, "the GPU's state");
    MGS_TRY(mgs_gpu_open(bench, gpus, found, cases, count, &self->device, error));
    const mgs_gpu_info *gpu = &self->device->info;
    snprintf(bench->hardware, sizeof bench->hardware, "%s, driver for CUDA %d.%d", gpu->name,
             gpu->driver_version / 1000, gpu->driver_version % 1000 / 10);
    MGS_TRY(self->device->ops->allocate(self->device, sizeof(double), &self->worst, error));
    return measure_floor(bench, self->device, error);
}

static void close_level(mgs_bench *bench) {
    gpu_state *self = bench->state;
    if (self && self->device) {
        for (int i = 0; mgs_peers[i].name; i++)
            if (self->kept[i])
                ((const mgs_gpu_peer *)mgs_peers[i].detail)->release(self->kept[i]);
        self->device->ops->release(self->device, self->worst);
        self->device->ops->close(self->device);
    }
    free(self);
}

static mgs_code download(const mgs_scratch_batch *scratch, void *to, const void *from, int64_t bytes,
                         mgs_error *error) {
    mgs_device *device = scratch->device;
    MGS_TRY(device->ops->download(device, scratch->stream, to, from, bytes, error));
    return device->ops->stream_finish(device, scratch->stream, error);
}

/* Checks every system of the scratch batch on the device. */
static mgs_code judge(const gpu_state *self, const mgs_scratch_batch *scratch, double tolerance,
                      double *residual, mgs_error *error) {
    mgs_batch batch = scratch->batch;
    batch.a = scratch->matrices ? scratch->matrices : batch.a;
    *residual = NAN;
    if (mgs_bench_checked_problem(&batch.problem)) {
        const mgs_check_arguments check = {mgs_gpu_batch_of(&batch), {tolerance, 1, 0}, self->worst};
        MGS_TRY(
            self->device->ops->fill(self->device, scratch->stream, self->worst, 0, sizeof(double), error));
        MGS_TRY(mgs_auxiliary_check(scratch->auxiliary, scratch->stream, &check, error));
        MGS_TRY(download(scratch, residual, self->worst, sizeof(double), error));
    }
    const int64_t count = batch.count;
    int32_t *status = malloc((size_t)count * sizeof *status);
    mgs_code code = status ? download(scratch, status, batch.status, count * (int64_t)sizeof *status, error)
                           : mgs_error_memory(error, "the statuses");
    if (code == MGS_OK)
        code = mgs_bench_judge_statuses(&batch.problem, status, count, error);
    free(status);
    return code;
}

/* The batch that is timed is all solvable, so flagged systems and ties get a small one of their own. */
static mgs_code prove_awkward(mgs_device *device, const mgs_problem *problem, const mgs_solver *solver,
                              mgs_error *error) {
    mgs_scratch_batch scratch;
    mgs_code code = mgs_scratch_batch_open(&scratch, device, problem, MGS_AWKWARD_SYSTEMS, true, error);
    if (code == MGS_OK)
        code = mgs_scratch_batch_prove(&scratch, solver, error);
    mgs_scratch_batch_close(&scratch);
    return code == MGS_OK ? code : mgs_error_prefix(error, "among singular and tied systems");
}

/* The proof has left right answers behind, which the library must not get the credit for. */
static mgs_code time_library(const mgs_bench *bench, const mgs_scratch_batch *scratch, mgs_library_call *call,
                             double *seconds, mgs_error *error) {
    MGS_TRY(mgs_scratch_batch_poison(scratch, error));
    const mgs_timed_work work = {.run = mgs_library_execute, .context = call};
    return mgs_stopwatch_median(scratch->device, scratch->stream, &work, bench->seconds, seconds, error);
}

/* Times `call`, whose kernel `solver` is, or with a null one the kernel alone. */
static mgs_code prove_and_time(mgs_bench *bench, mgs_scratch_batch *scratch, const mgs_solver *solver,
                               mgs_library_call *call, mgs_bench_result *result, mgs_error *error) {
    mgs_measurement *measurement = &result->measurement;
    snprintf(result->kernel, sizeof result->kernel, "%s", mgs_solver_name(solver));
    MGS_TRY(mgs_scratch_batch_prove(scratch, solver, error));
    MGS_TRY(call ? time_library(bench, scratch, call, &measurement->seconds, error)
                 : mgs_scratch_batch_time(scratch, solver, bench->seconds, &measurement->seconds, error));
    MGS_TRY(judge(bench->state, scratch, MGS_BENCH_TOLERANCE, &measurement->residual, error));
    return prove_awkward(scratch->device, &scratch->batch.problem, solver, error);
}

/* Takes over `solver`, which `opened` says was loaded or not. */
static void measure_solver(mgs_bench *bench, mgs_scratch_batch *scratch, mgs_code opened, mgs_solver *solver,
                           mgs_bench_result *result, mgs_error *error) {
    if (opened != MGS_OK || prove_and_time(bench, scratch, solver, NULL, result, error) != MGS_OK)
        mgs_bench_fail(result, error);
    scratch->device->ops->stream_finish(scratch->device, scratch->stream, error);
    mgs_solver_close(solver);
}

static mgs_code measure_library(mgs_bench *bench, mgs_scratch_batch *scratch, const mgs_bench_case *which,
                                mgs_library_call *call, mgs_bench_result *result, mgs_error *error) {
    const mgs_execution_options execution = mgs_bench_execution(bench->options);
    const mgs_plan_request request = {.spec = {which->problem, true, MGS_VERIFY_NONE},
                                      .options = &execution,
                                      .device = scratch->device,
                                      .stream = scratch->stream,
                                      .log = bench->log};
    MGS_TRY(mgs_library_plan(call, &request, &scratch->batch, error));
    const mgs_solver *solver = call->plan->prepared->solver;
    mgs_build wanted[MGS_MAX_VARIANTS];
    if (execution.tune == MGS_TUNE_OFF &&
        strncmp(mgs_solver_name(solver), "general", strlen("general")) == 0 &&
        list_builds(bench, &scratch->device->info.limits, which, wanted) > 0)
        return mgs_error_set(error, MGS_FAILED, "the default kernel cannot be used; --kernels all shows why");
    return prove_and_time(bench, scratch, solver, call, result, error);
}

static mgs_code measure_variants(mgs_bench *bench, mgs_scratch_batch *scratch, const mgs_bench_case *which,
                                 mgs_bench_result *results, int *count, mgs_error *error) {
    mgs_device *device = scratch->device;
    const mgs_tune_request request = request_for(bench, which);
    mgs_build builds[MGS_MAX_VARIANTS];
    const int variants = list_builds(bench, &device->info.limits, which, builds);
    const mgs_code code = mgs_build_all(&device->info, &request, INFINITY, builds, variants, error);
    for (int i = 0; i < variants; i++) {
        const mgs_build *build = &builds[i];
        if (code == MGS_OK) {
            mgs_bench_result *result = &results[(*count)++];
            mgs_registry_name(&build->problem, &build->variant, result->kernel);
            mgs_solver *solver = NULL;
            const mgs_code opened = build->image.data
                                        ? mgs_solver_open(device, &build->problem, &build->variant,
                                                          build->image.data, &solver, error)
                                        : mgs_error_set(error, MGS_FAILED, "it does not compile");
            measure_solver(bench, scratch, opened, solver, result, error);
        }
        free(build->image.data);
    }
    return code;
}

static mgs_code measure(mgs_bench *bench, const mgs_bench_case *which, mgs_bench_result *results, int *count,
                        mgs_error *error) {
    mgs_device *device = mgs_gpu_of(bench);
    mgs_scratch_batch scratch;
    mgs_code code = mgs_scratch_batch_open(&scratch, device, &which->problem, which->count, false, error);
    if (code == MGS_OK && bench->options->kernels == MGS_KERNELS_ALL)
        code = measure_variants(bench, &scratch, which, results, count, error);
    if (code == MGS_OK && bench->options->kernels == MGS_KERNELS_CHOSEN) {
        mgs_library_call call = {0};
        mgs_bench_result *result = &results[(*count)++];
        if (measure_library(bench, &scratch, which, &call, result, error) != MGS_OK)
            mgs_bench_fail(result, error);
        mgsolve_context_destroy(call.context);
    } else if (code == MGS_OK) {
        mgs_solver *solver = NULL;
        const mgs_code opened = mgs_solver_open_general(device, &which->problem, &solver, error);
        measure_solver(bench, &scratch, opened, solver, &results[(*count)++], error);
    }
    mgs_scratch_batch_close(&scratch);
    return code;
}

const mgs_level mgs_level_gpu = {MGS_START_DEVICE, MGS_BENCH_CUDA, MGS_GIB,    0.02,
                                 open_level,       measure,        close_level};

typedef struct peer_run {
    const mgs_gpu_peer *peer;
    mgs_scratch_batch scratch; /* its A and b stay as they were generated */
    void *factors, *state;
    void *x; /* the scratch batch's, or for least squares a block as tall as b */
} peer_run;

static mgs_code restore(void *context, mgs_error *error) {
    peer_run *run = context;
    const mgs_scratch_batch *scratch = &run->scratch;
    MGS_TRY(scratch->device->ops->copy(scratch->device, scratch->stream, run->x, scratch->batch.b,
                                       scratch->batch.count * mgs_problem_rhs_bytes(&scratch->batch.problem),
                                       error));
    return scratch->device->ops->copy(
        scratch->device, scratch->stream, run->factors, scratch->batch.a,
        scratch->batch.count * mgs_problem_matrix_bytes(&scratch->batch.problem), error);
}

static mgs_code enqueue_peer(void *context, mgs_error *error) {
    const peer_run *run = context;
    return run->peer->solve(run->state, error);
}

static mgs_code run_peer(mgs_bench *bench, const mgs_bench_case *which, peer_run *run,
                         mgs_measurement *measurement, mgs_error *error) {
    gpu_state *self = bench->state;
    mgs_device *device = self->device;
    mgs_problem problem = which->problem;
    problem.layout = MGS_COLUMN_MAJOR;
    if (problem.operation == MGS_OPERATION_RCOND) /* the vendor has nothing nearer */
        problem.operation = MGS_OPERATION_INVERSE;
    MGS_TRY(mgs_scratch_batch_open(&run->scratch, device, &problem, which->count, false, error));
    MGS_TRY(device->ops->allocate(device, which->count * mgs_problem_matrix_bytes(&problem), &run->factors,
                                  error));
    run->x = run->scratch.batch.x;
    if (problem.m)
        MGS_TRY(
            device->ops->allocate(device, which->count * mgs_problem_rhs_bytes(&problem), &run->x, error));
    int row = 0;
    while (mgs_peers[row].detail != run->peer)
        row++;
    mgs_gpu_task task = {bench, device, run->scratch.stream, run->scratch.batch, &self->kept[row]};
    task.batch.a = run->factors;
    task.batch.x = run->x;
    MGS_TRY(restore(run, error)); /* a peer may try things out as it begins */
    MGS_TRY(run->peer->begin(&task, &run->state, error));
    if (!run->state)
        return MGS_OK;
    /* A solve with stored factors has no info, and keeps the status of the factoring. */
    if (!mgs_operation_reads_factors(problem.operation))
        MGS_TRY(device->ops->fill(device, task.stream, task.batch.status, mgs_poison_of(MGS_STATUS),
                                  which->count * (int64_t)sizeof(int32_t), error));
    const mgs_timed_work work = {restore, enqueue_peer, run};
    MGS_TRY(mgs_stopwatch_median(device, task.stream, &work, bench->seconds, &measurement->seconds, error));
    const double epsilon = mgs_dtype_is_double(problem.dtype) ? DBL_EPSILON : FLT_EPSILON;
    const double tolerance = run->peer->loose ? 0.01 / (problem.n * epsilon) : MGS_BENCH_TOLERANCE;
    return judge(self, &run->scratch, tolerance, &measurement->residual, error);
}

mgs_code mgs_gpu_measure_peer(mgs_bench *bench, const mgs_bench_case *which, const void *detail,
                              mgs_measurement *measurement, mgs_error *error) {
    mgs_device *device = mgs_gpu_of(bench);
    peer_run run = {.peer = detail};
    const mgs_code code = run_peer(bench, which, &run, measurement, error);
    if (run.state)
        run.peer->end(run.state);
    device->ops->release(device, run.x == run.scratch.batch.x ? NULL : run.x);
    mgs_scratch_batch_close(&run.scratch);
    device->ops->release(device, run.factors);
    return code;
}
