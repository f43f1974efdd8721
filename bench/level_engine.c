#include "bench/level_engine.h"

#include "base/clock.h"
#include "base/pages.h"
#include "bench/level_gpu.h"
#include "bench/library.h"
#include "io/input.h"
#include "io/output.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FEWEST_RUNS = 3, MOST_RUNS = 1001 };

#define FLOOR_COPY_BYTES (256 * MGS_MIB)

/* One row. */
typedef struct engine_run {
    const mgs_bench *bench;
    const mgs_pool *pool;
    mgs_batch batch;
    mgs_library_call call; /* zeroed where the planner is called directly */
    mgs_prepared_plan *plan;
    double residual; /* of the results that every row must reproduce */
} engine_run;

static mgs_code solve_memory(engine_run *run, mgs_error *error) {
    if (run->call.plan)
        return mgs_library_execute(&run->call, error);
    const mgs_batch *batch = &run->batch;
    const bool pinned = run->pool->pinned_by != NULL;
    mgs_task task = {
        .range = {0, batch->count},
        .source = {.kind = MGS_SOURCE_MEMORY,
                   .arrays = {batch->arrays[MGS_A], batch->arrays[MGS_B]},
                   .pinned = pinned},
        .sink = {.kind = MGS_SINK_MEMORY, .arrays = {[MGS_X] = batch->x, batch->status}, .pinned = pinned}};
    return mgs_engine_solve(run->plan->engine, &task, error);
}

/* What a job does with its files, from opening them to giving the flushed outputs their names. */
static mgs_code solve_between(engine_run *run, mgs_input *input, mgs_output outputs[MGS_OUTPUTS],
                              mgs_error *error) {
    const mgs_problem *problem = &run->batch.problem;
    char path[MGS_POOL_FILES][MGS_PATH_BYTES];
    for (mgs_pool_file file = 0; file < MGS_POOL_FILES; file++)
        mgs_pool_path(run->pool, file, path[file]);
    MGS_TRY(mgs_input_open(input, path[MGS_POOL_A], path[MGS_POOL_B], problem, error));
    MGS_TRY(mgs_output_create(&outputs[MGS_OUTPUT_SOLUTION], path[MGS_POOL_X],
                              mgs_shape_solution(&input->shape), mgs_problem_rhs_bytes(problem), error));
    MGS_TRY(mgs_output_create(&outputs[MGS_OUTPUT_STATUS], path[MGS_POOL_STATUS],
                              mgs_shape_status(&input->shape), sizeof(int32_t), error));
    mgs_task task = {
        .range = {0, run->batch.count}, .source = mgs_input_source(input), .sink = mgs_output_sink(outputs)};
    MGS_TRY(mgs_engine_solve(run->plan->engine, &task, error));

    for (int i = 0; i < MGS_OUTPUTS; i++) {
        MGS_TRY(mgs_output_flush(&outputs[i], error));
        MGS_TRY(mgs_output_publish(&outputs[i], error));
    }
    return MGS_OK;
}

static mgs_code solve_files(engine_run *run, mgs_error *error) {
    mgs_input input = {0};
    mgs_output outputs[MGS_OUTPUTS] = {0};
    const mgs_code code = solve_between(run, &input, outputs, error);
    mgs_input_close(&input);
    for (int i = 0; i < MGS_OUTPUTS; i++)
        mgs_output_close(&outputs[i]);
    return code;
}

static mgs_code read_back(const engine_run *run, mgs_pool_file file, void *array, int64_t system_bytes,
                          mgs_error *error) {
    char path[MGS_PATH_BYTES];
    mgs_array saved;
    MGS_TRY(mgs_array_open(&saved, mgs_pool_path(run->pool, file, path), error));
    const mgs_code code = mgs_file_read_at(saved.fd, path, array, run->batch.count * system_bytes,
                                           saved.npy.data_offset, error);
    mgs_array_close(&saved);
    return code;
}

static mgs_code time_once(engine_run *run, double *seconds, mgs_error *error) {
    const bool files = run->pool->folder[0];
    char path[MGS_PATH_BYTES];
    for (mgs_pool_file file = MGS_POOL_X; files && file < MGS_POOL_FILES; file++)
        unlink(
            mgs_pool_path(run->pool, file, path)); /* freeing the last run's pages is no part of this one */
    mgs_engine_reset_counts(run->plan->engine);
    const double start = mgs_clock_now();
    MGS_TRY(files ? solve_files(run, error) : solve_memory(run, error));
    *seconds = mgs_clock_now() - start;
    return MGS_OK;
}

static void log_stages(const engine_run *run, double seconds) {
    const mgs_sizing *sizing = mgs_engine_sizing(run->plan->engine);
    char text[512] = "", *end = text;
    for (mgs_stage stage = 0; stage < MGS_STAGES; stage++) {
        const double busy = mgs_engine_timeline(run->plan->engine)->seconds[stage] /
                            (mgs_stage_is_on_gpu(stage) ? 1 : sizing->threads);
        if (busy > 0)
            end += sprintf(end, " %s %.0f%%", mgs_stage_name(stage), 100 * busy / seconds);
    }
    mgs_log_line(run->bench->log, MGS_LOG_STAGES, "busy in the last run:%s", text);
}

static mgs_code time_runs(engine_run *run, mgs_measurement *measurement, mgs_error *error) {
    const mgs_batch *batch = &run->batch;
    mgs_pool_poison(run->pool, batch);
    const double deadline = mgs_clock_now() + run->bench->seconds;
    double seconds[MOST_RUNS];
    int runs = 0;
    while (runs < FEWEST_RUNS || (runs < MOST_RUNS && mgs_clock_now() < deadline))
        MGS_TRY(time_once(run, &seconds[runs++], error));
    log_stages(run, seconds[runs - 1]);
    *measurement = (mgs_measurement){mgs_median(seconds, runs), run->residual};

    if (run->pool->folder[0]) {
        MGS_TRY(read_back(run, MGS_POOL_X, batch->x, mgs_problem_rhs_bytes(&batch->problem), error));
        MGS_TRY(read_back(run, MGS_POOL_STATUS, batch->status, sizeof(int32_t), error));
    }
    return mgs_pool_compare(run->pool, batch, error);
}

/* The library has no files, and no way to ask for the general kernel. */
static mgs_code open_plan(engine_run *run, const mgs_plan_request *request, mgs_error *error) {
    const bool general = request->device && run->bench->options->kernels == MGS_KERNELS_GENERAL;
    if (!run->pool->folder[0] && !general) {
        MGS_TRY(mgs_library_plan(&run->call, request, &run->batch, error));
        run->plan = run->call.plan->prepared;
        return MGS_OK;
    }
    mgs_bytes choice = {0};
    if (request->device && !general)
        MGS_TRY(mgs_planner_choose_kernel(request, &choice, error));
    const mgs_code code = mgs_planner_open(request, &choice, &run->plan, error);
    free(choice.data);
    return code;
}

static void measure_row(engine_run run, const mgs_plan_request *request, mgs_bench_result *result) {
    mgs_error error;
    if (open_plan(&run, request, &error) != MGS_OK || time_runs(&run, &result->measurement, &error) != MGS_OK)
        mgs_bench_fail(result, &error);
    const char *start = run.pool->folder[0] ? "file" : mgs_bench_memory_names[!run.pool->pinned_by];
    const int64_t on_gpu = run.plan ? mgs_engine_progress_of(run.plan->engine).gpu_systems : 0;
    if (request->device)
        snprintf(result->kernel, sizeof result->kernel, "%s %s %s, %.0f%% on the GPU",
                 mgs_bench_backend_names[result->backend], start,
                 mgs_bench_stream_mode_names[request->options->stream_mode],
                 100.0 * (double)on_gpu / (double)run.batch.count);
    else
        snprintf(result->kernel, sizeof result->kernel, "%s %s", mgs_bench_backend_names[result->backend],
                 start);
    if (run.plan && !run.call.plan)
        mgs_planner_close(run.plan);
    mgsolve_context_destroy(run.call.context);
}

static void measure_backends(const engine_run *run, mgs_execution_options *execution,
                             mgs_bench_result *results, int *count) {
    static const mgs_backend backends[] = {MGS_BACKEND_CUDA, MGS_BACKEND_CPU, MGS_BACKEND_HYBRID,
                                           MGS_BACKEND_AUTO};
    const mgs_bench_options *options = run->bench->options;
    const mgs_engine_level *level = run->bench->state;
    const bool files = run->pool->folder[0];
    mgs_plan_request request = {.spec = {run->batch.problem, false, options->verify, MGS_BENCH_TOLERANCE},
                                .options = execution,
                                .devices = "",
                                .local_size = 1,
                                .count = run->batch.count,
                                .systems = (double)run->batch.count,
                                .topology = files ? level->topology : NULL,
                                .placement = files ? &level->placement : NULL,
                                .log = run->bench->log};
    const mgs_stream_mode default_mode = execution->stream_mode;
    for (int backend = 0; backend < MGS_COUNT(backends); backend++) {
        request.device = backend == MGS_BENCH_CPU ? NULL : level->device;
        execution->backend = request.device ? backends[backend] : MGS_BACKEND_CPU;
        if (!mgs_bench_takes(&options->backends, backend) ||
            (!request.device && backend != MGS_BENCH_CPU && backend != MGS_BENCH_AUTO))
            continue;
        for (mgs_stream_mode mode = 0; mgs_bench_stream_mode_names[mode]; mode++) {
            if (request.device && options->stream_modes.count ? !mgs_bench_takes(&options->stream_modes, mode)
                                                              : mode != default_mode)
                continue;
            execution->stream_mode = mode;
            results[*count].backend = (mgs_bench_backend)backend;
            measure_row(*run, &request, &results[(*count)++]);
            if (request.device && execution->tune == MGS_TUNE_FORCE)
                execution->tune = MGS_TUNE_AUTO; /* the case's other rows find the winner in the cache */
        }
    }
    execution->stream_mode = default_mode;
}

static mgs_code measure(mgs_bench *bench, const mgs_bench_case *which, mgs_bench_result *results, int *count,
                        mgs_error *error) {
    mgs_engine_level *level = bench->state;
    mgs_execution_options execution = mgs_bench_execution(bench->options);
    for (int memory = 0; memory < MGS_BENCH_MEMORIES; memory++) {
        engine_run run = {.bench = bench, .pool = &level->pools[memory]};
        if (!run.pool->input.data)
            continue;
        MGS_TRY(mgs_pool_batch(&level->pools[memory], which, &run.batch, error));
        MGS_TRY(mgs_pool_expect(run.pool, &run.batch, &run.residual, error));
        measure_backends(&run, &execution, results, count);
    }
    return MGS_OK;
}

typedef struct floor_copy {
    mgs_device *device;
    mgs_stream *stream;
    mgs_bytes host;
    void *memory;
} floor_copy;

static mgs_code copy_up(void *context, mgs_error *error) {
    const floor_copy *copy = context;
    return copy->device->ops->upload(copy->device, copy->stream, copy->memory, copy->host.data,
                                     copy->host.size, error);
}

static mgs_code time_floor_copy(floor_copy *copy, double *seconds, mgs_error *error) {
    mgs_device *device = copy->device;
    MGS_TRY(mgs_pages_allocate(FLOOR_COPY_BYTES, "a copy", &copy->host, error));
    MGS_TRY(device->ops->allocate(device, FLOOR_COPY_BYTES, &copy->memory, error));
    MGS_TRY(device->ops->stream_create(device, &copy->stream, error));
    memset(copy->host.data, 1, FLOOR_COPY_BYTES);
    MGS_TRY(device->ops->pin(device, copy->host.data, FLOOR_COPY_BYTES, error));
    const mgs_code code = mgs_stopwatch_median(
        device, copy->stream, &(mgs_timed_work){.run = copy_up, .context = copy}, 0.05, seconds, error);
    device->ops->unpin(device, copy->host.data);
    return code;
}

/* The floor is the input alone at the rate of one long copy from pinned memory. */
static mgs_code measure_floor(mgs_bench *bench, mgs_device *device, mgs_error *error) {
    floor_copy copy = {.device = device};
    double seconds = 0;
    const mgs_code code = time_floor_copy(&copy, &seconds, error);
    device->ops->stream_destroy(device, copy.stream);
    device->ops->release(device, copy.memory);
    mgs_pages_release(&copy.host);
    bench->floor_bytes_per_second = code == MGS_OK ? FLOOR_COPY_BYTES / seconds : 0;
    return code;
}

static mgs_code open_gpu(mgs_bench *bench, const mgs_bench_case *cases, int64_t count, mgs_error *error) {
    const mgs_bench_options *options = bench->options;
    mgs_engine_level *level = bench->state;
    const bool needed = options->backends.count && (mgs_bench_takes(&options->backends, MGS_BENCH_CUDA) ||
                                                    mgs_bench_takes(&options->backends, MGS_BENCH_HYBRID));
    if (!needed && !mgs_bench_takes(&options->backends, MGS_BENCH_AUTO))
        return MGS_OK;
    mgs_gpu_info gpus[MGS_MAX_GPUS];
    int gpu_count = 0;
    if (mgs_device_list(gpus, &gpu_count, error) != MGS_OK)
        return needed ? mgs_error_prefix(error, "no GPU") : MGS_OK;
    if (options->device >= gpu_count)
        return mgs_error_set(error, MGS_INVALID, "--device %d: there are only %d GPUs", (int)options->device,
                             gpu_count);
    MGS_TRY(mgs_gpu_compile_ahead(bench, &gpus[options->device], cases, count, error));
    MGS_TRY(mgs_device_open(&gpus[options->device], &level->device, error));
    return measure_floor(bench, level->device, error);
}

static mgs_code place(mgs_engine_level *level, mgs_error *error) {
    mgs_config defaults;
    mgs_config_defaults(&defaults);
    MGS_TRY(mgs_topo_load(NULL, &level->topology, error));
    const mgs_claim claim = {.granted = mgs_topo_granted(level->topology), .options = defaults.placement};
    return mgs_topo_place(level->topology, &claim, 1, 0, NULL, &level->placement, error);
}

static mgs_code open_level(mgs_bench *bench, const mgs_bench_case *cases, int64_t count, mgs_error *error) {
    const mgs_bench_options *options = bench->options;
    mgs_engine_level *level = bench->state = calloc(1, sizeof *level);
    if (!level)
        return mgs_error_memory(error, "the level");
    for (int64_t i = 0; i < count; i++)
        if (cases[i].problem.operation != MGS_OPERATION_SOLVE)
            return mgs_error_set(error, MGS_INVALID, "only --operation solve is timed at this level");
    if (options->isa != mgs_cpu_best_isa())
        return mgs_error_set(error, MGS_INVALID, "--isa holds only at --level device");
    MGS_TRY(place(level, error));
    level->threads = options->threads > 0 ? (int)options->threads : level->placement.cores;
    MGS_TRY(mgs_team_open(level->threads, &level->team, error));
    MGS_TRY(open_gpu(bench, cases, count, error));
    const bool files = bench->level->start == MGS_START_FILE;
    snprintf(bench->hardware, sizeof bench->hardware, "%s, %d %s threads",
             level->device ? level->device->info.name : "no GPU",
             files || options->threads > 0 ? level->threads : mgs_planner_likely_cores(1),
             mgs_cpu_isa_name(mgs_cpu_best_isa()));

    if (!files && level->device && mgs_bench_takes(&options->memories, MGS_BENCH_PINNED))
        MGS_TRY(mgs_pool_open(&level->pools[MGS_BENCH_PINNED], cases, count, level->device, level->team,
                              level->threads, error));
    if (files || !level->device || mgs_bench_takes(&options->memories, MGS_BENCH_ORDINARY))
        MGS_TRY(mgs_pool_open(&level->pools[MGS_BENCH_ORDINARY], cases, count, NULL, level->team,
                              level->threads, error));
    return files ? mgs_pool_add_files(&level->pools[MGS_BENCH_ORDINARY], options->folder, error) : MGS_OK;
}

static void close_level(mgs_bench *bench) {
    mgs_engine_level *level = bench->state;
    if (!level)
        return;
    for (int memory = 0; memory < MGS_BENCH_MEMORIES; memory++)
        mgs_pool_close(&level->pools[memory]);
    if (level->release_peer)
        level->release_peer(level->peer_kept);
    if (level->device)
        level->device->ops->close(level->device);
    mgs_team_close(level->team);
    if (level->topology)
        mgs_topo_free(level->topology);
    free(level);
}

const mgs_level mgs_level_host = {MGS_START_HOST, MGS_BENCH_EACH, 256 * MGS_MIB, 0.1,
                                  open_level,     measure,        close_level};
const mgs_level mgs_level_file = {MGS_START_FILE, MGS_BENCH_EACH, 256 * MGS_MIB, 0.1,
                                  open_level,     measure,        close_level};
