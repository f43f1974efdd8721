/* What most programs do with systems in host memory: copy them up, call cuBLAS, and copy x down. */
#include "bench/level_engine.h"

#include "base/clock.h"
#include "bench/level_gpu.h"

/* Its steps do not overlap, so its time for a system is the same for any large batch. */
#define LARGEST_BATCH_BYTES MGS_GIB

typedef struct copy_run {
    mgs_host_batch host;
    mgs_gpu_task task;
    void *memory[3]; /* A, x and status on the device */
    void *state;
} copy_run;

static mgs_code copy_and_solve(void *context, double *seconds, mgs_error *error) {
    const copy_run *run = context;
    const double start = mgs_clock_now();
    mgs_device *device = run->task.device;
    mgs_stream *stream = run->task.stream;
    const mgs_batch *host = &run->host.batch;
    const int64_t rhs_bytes = host->count * mgs_problem_rhs_bytes(&host->problem);
    MGS_TRY(device->ops->upload(device, stream, run->memory[0], host->a,
                                host->count * mgs_problem_matrix_bytes(&host->problem), error));
    MGS_TRY(device->ops->upload(device, stream, run->memory[1], host->b, rhs_bytes, error));
    MGS_TRY(mgs_peer_cublas.solve(run->state, error));
    MGS_TRY(device->ops->download(device, stream, host->x, run->memory[1], rhs_bytes, error));
    MGS_TRY(device->ops->download(device, stream, host->status, run->memory[2],
                                  host->count * (int64_t)sizeof(int32_t), error));
    MGS_TRY(device->ops->stream_finish(device, stream, error));
    *seconds = mgs_clock_now() - start;
    return MGS_OK;
}

static mgs_code time_copy(copy_run *run, mgs_measurement *measurement, mgs_error *error) {
    mgs_device *device = run->task.device;
    const mgs_batch *host = &run->host.batch;
    const int64_t system_bytes[] = {mgs_problem_matrix_bytes(&host->problem),
                                    mgs_problem_rhs_bytes(&host->problem), sizeof(int32_t)};
    for (int i = 0; i < MGS_COUNT(run->memory); i++)
        MGS_TRY(device->ops->allocate(device, host->count * system_bytes[i], &run->memory[i], error));
    MGS_TRY(device->ops->stream_create(device, &run->task.stream, error));
    run->task.batch = (mgs_batch){
        host->problem, host->count, {{run->memory[0], run->memory[1], run->memory[1], run->memory[2]}}};
    MGS_TRY(mgs_peer_cublas.begin(&run->task, &run->state, error));
    if (!run->state)
        return MGS_OK;
    MGS_TRY(mgs_bench_median(run->task.bench, copy_and_solve, run, &measurement->seconds, error));
    return mgs_host_batch_judge(&run->host, false, &measurement->residual, error);
}

mgs_code mgs_copy_measure_peer(mgs_bench *bench, const mgs_bench_case *which, const void *detail,
                               mgs_measurement *measurement, mgs_error *error) {
    mgs_engine_level *level = bench->state;
    const mgs_bench_memory memory = *(const mgs_bench_memory *)detail;
    if (!level->device || !mgs_bench_takes(&bench->options->memories, memory))
        return MGS_OK;
    mgs_bench_case part = *which;
    part.problem.layout = MGS_COLUMN_MAJOR;
    part.count = mgs_clamp(LARGEST_BATCH_BYTES / mgs_problem_input_bytes(&part.problem), 1, which->count);
    copy_run run = {.task = {.bench = bench, .device = level->device, .kept = &level->peer_kept}};
    mgs_code code = mgs_host_batch_open(&run.host, level->team, &part,
                                        memory == MGS_BENCH_PINNED ? level->device : NULL, error);
    if (code == MGS_OK)
        code = time_copy(&run, measurement, error);
    mgs_host_batch_close(&run.host);
    measurement->seconds *= (double)which->count / (double)part.count;
    level->release_peer = level->peer_kept ? mgs_peer_cublas.release : NULL;
    if (run.state)
        mgs_peer_cublas.end(run.state);
    level->device->ops->stream_destroy(level->device, run.task.stream);
    for (int i = 0; i < MGS_COUNT(run.memory); i++)
        level->device->ops->release(level->device, run.memory[i]);
    return code;
}
