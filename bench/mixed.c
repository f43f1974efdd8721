/* Mixed sizes at level device: one plan for all systems shuffled together, or one packed batch for each size,
 * one after another. Both hold the same systems, and must give the bits of the CPU's packed kernels. */
#include "base/clock.h"
#include "bench/level_gpu.h"
#include "bench/library.h"
#include "kernels/generator.h"
#include "tune/scratch_batch.h"
#include "tune/stopwatch.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* One call's systems with their right results, and the memory that the call works on. */
typedef struct part {
    mgs_sample expected;
    int64_t bytes[MGS_ROLES];
    mgs_batch batch;
    mgs_library_call call;
} part;

typedef struct mixed_run {
    const mgs_bench *bench;
    mgs_device *device; /* null on the CPU */
    mgs_stream *stream;
    int size_count;
    int32_t *sizes; /* null unless the systems are shuffled together */
    part *parts;    /* one for each size, and then the shuffled one */
    part *timed, *end;
} mixed_run;

static mgs_code shuffle_together(mixed_run *run, const mgs_bench_case *which, mgs_error *error) {
    part *whole = &run->parts[run->size_count];
    whole->expected.batch = (mgs_batch){which->problem, which->count};
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        int64_t bytes = 1;
        for (int i = 0; i < run->size_count; i++)
            bytes += run->parts[i].bytes[role];
        if (!(whole->expected.batch.arrays[role] = malloc((size_t)bytes)))
            return mgs_error_memory(error, "the shuffled systems");
    }
    int64_t *order = calloc((size_t)which->count, sizeof *order);
    if (!order || !(run->sizes = malloc((size_t)which->count * sizeof *run->sizes))) {
        free(order);
        return mgs_error_memory(error, "the shuffled systems");
    }
    for (int64_t i = 0; i < which->count; i++) {
        const uint64_t other = mgs_random_key(1, (uint64_t)i) % (uint64_t)(i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    for (int64_t i = 0; i < which->count; i++) {
        const mgs_batch *from = &run->parts[order[i] % run->size_count].expected.batch;
        run->sizes[i] = from->problem.n;
        for (mgs_role role = 0; role < MGS_ROLES; role++) {
            const int64_t bytes = mgs_problem_bytes(&from->problem, role);
            memcpy((char *)whole->expected.batch.arrays[role] + whole->bytes[role],
                   (const char *)from->arrays[role] + order[i] / run->size_count * bytes, (size_t)bytes);
            whole->bytes[role] += bytes;
        }
    }
    free(order);
    return MGS_OK;
}

static mgs_code place_array(const mixed_run *run, part *own, mgs_role role, mgs_error *error) {
    mgs_device *device = run->device;
    const int64_t bytes = own->bytes[role];
    const void *input = own->expected.batch.arrays[role];
    const bool is_read = mgs_direction_of(own->batch.problem.operation, role) == MGS_READ;
    void **array = &own->batch.arrays[role];
    if (device) {
        MGS_TRY(device->ops->allocate(device, bytes, array, error));
        return is_read ? device->ops->upload(device, run->stream, *array, input, bytes, error)
                       : device->ops->fill(device, run->stream, *array, mgs_poison_of(role), bytes, error);
    }
    if (!(*array = malloc((size_t)bytes)))
        return mgs_error_memory(error, mgs_role_name(role));
    is_read ? memcpy(*array, input, (size_t)bytes) : memset(*array, mgs_poison_of(role), (size_t)bytes);
    return MGS_OK;
}

static mgs_code plan_part(const mixed_run *run, part *own, mgs_error *error) {
    own->batch = (mgs_batch){own->expected.batch.problem, own->expected.batch.count};
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        if (own->bytes[role] > 0)
            MGS_TRY(place_array(run, own, role, error));
    mgs_execution_options execution = mgs_bench_execution(run->bench->options);
    execution.backend = run->device ? MGS_BACKEND_CUDA : MGS_BACKEND_CPU;
    execution.threads = run->device ? execution.threads : mgs_max(execution.threads, 1);
    const mgs_plan_request request = {
        .spec = {own->batch.problem, run->device != NULL, MGS_VERIFY_NONE, .sizes = run->sizes},
        .options = &execution,
        .device = run->device,
        .stream = run->stream,
        .log = run->bench->log};
    return mgs_library_plan(&own->call, &request, &own->batch, error);
}

static mgs_code compare(const mixed_run *run, const part *own, mgs_role role, mgs_error *error) {
    mgs_device *device = run->device;
    const size_t bytes = (size_t)own->bytes[role];
    void *copy = device ? malloc(bytes) : NULL;
    mgs_code code = device && !copy ? mgs_error_memory(error, "the results") : MGS_OK;
    if (copy && (code = device->ops->download(device, run->stream, copy, own->batch.arrays[role],
                                              own->bytes[role], error)) == MGS_OK)
        code = device->ops->stream_finish(device, run->stream, error);
    if (code == MGS_OK &&
        memcmp(copy ? copy : own->batch.arrays[role], own->expected.batch.arrays[role], bytes) != 0)
        code = mgs_error_set(error, MGS_FAILED, "%s has other bits than the CPU's packed kernels give",
                             mgs_role_name(role));
    free(copy);
    return code;
}

static mgs_code execute(void *context, mgs_error *error) {
    const mixed_run *run = context;
    for (part *own = run->timed; own < run->end; own++)
        MGS_TRY(mgs_library_execute(&own->call, error));
    return MGS_OK;
}

static mgs_code time_on_cpu(void *context, double *seconds, mgs_error *error) {
    const double start = mgs_clock_now();
    MGS_TRY(execute(context, error));
    *seconds = mgs_clock_now() - start;
    return MGS_OK;
}

static mgs_code prepare(mixed_run *run, const mgs_bench_case *which, bool together, mgs_error *error) {
    if (run->bench->level == &mgs_level_gpu) {
        run->device = mgs_gpu_of(run->bench);
        MGS_TRY(run->device->ops->stream_create(run->device, &run->stream, error));
    }
    for (int i = 0; i < run->size_count; i++) {
        const int64_t count = which->count / run->size_count;
        const mgs_problem problem = mgs_bench_problem(which, i);
        MGS_TRY(mgs_sample_make(&run->parts[i].expected, &mgs_scratch_batch_generator, &problem, 0, count,
                                false, error));
        for (mgs_role role = 0; role < MGS_ROLES; role++)
            run->parts[i].bytes[role] = count * mgs_problem_bytes(&problem, role);
    }
    if (together)
        MGS_TRY(shuffle_together(run, which, error));
    run->timed = run->parts + (together ? run->size_count : 0);
    run->end = run->parts + run->size_count + together;
    for (part *own = run->timed; own < run->end; own++)
        MGS_TRY(plan_part(run, own, error));
    return MGS_OK;
}

static mgs_code time_and_judge(mixed_run *run, mgs_bench_result *result, mgs_error *error) {
    const mgs_timed_work work = {.run = execute, .context = run};
    double *seconds = &result->measurement.seconds;
    result->measurement.residual = NAN;
    snprintf(result->kernel, sizeof result->kernel, "%.90s", mgsolve_plan_describe(run->timed->call.plan));
    MGS_TRY(run->device
                ? mgs_stopwatch_median(run->device, run->stream, &work, run->bench->seconds, seconds, error)
                : mgs_bench_median(run->bench, time_on_cpu, run, seconds, error));
    for (const part *own = run->timed; own < run->end; own++)
        for (mgs_role role = 0; role < MGS_ROLES; role++)
            if (mgs_problem_bytes_if(&own->batch.problem, role, MGS_WRITTEN) > 0)
                MGS_TRY(compare(run, own, role, error));
    return MGS_OK;
}

mgs_code mgs_bench_measure_mixed(const mgs_bench *bench, const mgs_bench_case *which, bool together,
                                 mgs_bench_result *result, mgs_error *error) {
    mixed_run run = {bench, .size_count = which->mixed_sizes->count};
    if (!(run.parts = calloc((size_t)run.size_count + 1, sizeof *run.parts)))
        return mgs_error_memory(error, "the batches");
    mgs_code code = prepare(&run, which, together, error);
    if (code == MGS_OK)
        code = time_and_judge(&run, result, error);
    if (run.device)
        run.device->ops->stream_destroy(run.device, run.stream);
    for (part *own = run.parts; own <= run.parts + run.size_count; own++) {
        mgsolve_context_destroy(own->call.context);
        mgs_sample_free(&own->expected);
        for (mgs_role role = 0; role < MGS_ROLES; role++)
            run.device ? run.device->ops->release(run.device, own->batch.arrays[role])
                       : free(own->batch.arrays[role]);
    }
    free(run.parts);
    free(run.sizes);
    return code;
}
