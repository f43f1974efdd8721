#include "bench/level_engine.h"

#include "base/clock.h"
#include "bench/level_gpu.h"
#include "bench/library.h"
#include "io/input.h"
#include "io/output.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define FLOOR_COPY_BYTES (256 * MGS_MIB)

/* One row. */
typedef struct engine_run {
    const mgs_bench *bench;
    const char *folder; /* null at level host */
    mgs_host_batch *host;
    mgs_library_call call; /* zeroed where the planner is called directly */
    mgs_prepared_plan *plan;
} engine_run;

static const char *path_of(const char *folder, mgs_role role, char path[MGS_PATH_BYTES]) {
    snprintf(path, MGS_PATH_BYTES, "%s/%s.npy", folder, mgs_role_name(role));
    return path;
}

static void remove_files(const char *folder, mgs_role first) {
    char path[MGS_PATH_BYTES];
    for (mgs_role role = first; role < MGS_ROLES; role++)
        unlink(path_of(folder, role, path));
}

static mgs_code create_file(const engine_run *run, mgs_role role, mgs_output *output, mgs_error *error) {
    const mgs_batch *batch = &run->host->batch;
    char path[MGS_PATH_BYTES];
    mgs_shape shape;
    MGS_TRY(mgs_shape_of_problem(&batch->problem, batch->count, &shape, error));
    return mgs_output_create(output, path_of(run->folder, role, path), &shape, role, error);
}

static mgs_code write_input(const engine_run *run, mgs_role role, mgs_error *error) {
    const mgs_batch *batch = &run->host->batch;
    mgs_output output = {0};
    mgs_code code = create_file(run, role, &output, error);
    if (code == MGS_OK && (code = mgs_output_write(&output, (mgs_range){0, batch->count}, batch->arrays[role],
                                                   error)) == MGS_OK)
        code = mgs_output_publish(&output, 1, error);
    mgs_output_close(&output);
    return code;
}

static mgs_code read_output(const engine_run *run, mgs_role role, mgs_error *error) {
    const mgs_batch *batch = &run->host->batch;
    char path[MGS_PATH_BYTES];
    mgs_array saved;
    MGS_TRY(mgs_array_open(&saved, path_of(run->folder, role, path), error));
    const mgs_code code = mgs_file_read_at(saved.fd, path, batch->arrays[role],
                                           batch->count * mgs_problem_bytes(&batch->problem, role),
                                           saved.npy.data_offset, error);
    mgs_array_close(&saved);
    return code;
}

/* What a job does with its files, from opening them to giving the flushed outputs their names. */
static mgs_code solve_files(engine_run *run, mgs_input *input, mgs_output outputs[MGS_OUTPUTS],
                            mgs_error *error) {
    const mgs_batch *batch = &run->host->batch;
    char a[MGS_PATH_BYTES], b[MGS_PATH_BYTES];
    MGS_TRY(mgs_input_open(input, path_of(run->folder, MGS_A, a), path_of(run->folder, MGS_B, b),
                           &batch->problem, (mgs_axis_rules){0}, error));
    for (int i = 0; i < MGS_OUTPUTS; i++)
        MGS_TRY(create_file(run, mgs_output_role(i), &outputs[i], error));
    mgs_task task = {
        .range = {0, batch->count}, .source = mgs_input_source(input), .sink = mgs_output_sink(outputs)};
    MGS_TRY(mgs_engine_solve(run->plan->engine, &task, error));
    return mgs_output_publish(outputs, MGS_OUTPUTS, error);
}

static mgs_code solve_memory(engine_run *run, mgs_error *error) {
    if (run->call.plan)
        return mgs_library_execute(&run->call, error);
    const mgs_batch *batch = &run->host->batch;
    mgs_task task = {
        .range = {0, batch->count}, .source.kind = MGS_SOURCE_MEMORY, .sink.kind = MGS_SINK_MEMORY};
    task.source.pinned = task.sink.pinned = run->host->pinned_by != NULL;
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        (mgs_direction_of(batch->problem.operation, role) == MGS_READ ? task.source.arrays
                                                                      : task.sink.arrays)[role] =
            batch->arrays[role];
    return mgs_engine_solve(run->plan->engine, &task, error);
}

static mgs_code time_once(void *context, double *seconds, mgs_error *error) {
    engine_run *run = context;
    mgs_input input = {0};
    mgs_output outputs[MGS_OUTPUTS] = {0};
    if (run->folder) /* freeing the last run's pages is no part of this one */
        remove_files(run->folder, MGS_X);
    mgs_engine_reset_counts(run->plan->engine);
    const double start = mgs_clock_now();
    const mgs_code code = run->folder ? solve_files(run, &input, outputs, error) : solve_memory(run, error);
    mgs_input_close(&input);
    for (int i = 0; i < MGS_OUTPUTS; i++)
        mgs_output_close(&outputs[i]);
    *seconds = mgs_clock_now() - start;
    return code;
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
    mgs_log_line(run->bench->log, MGS_LOG_STAGES, "busy in the last run, over the median time:%s", text);
}

static mgs_code time_runs(engine_run *run, mgs_measurement *measurement, mgs_error *error) {
    mgs_host_batch_poison(run->host);
    MGS_TRY(mgs_bench_median(run->bench, time_once, run, &measurement->seconds, error));
    log_stages(run, measurement->seconds);
    for (int i = 0; run->folder && i < MGS_OUTPUTS; i++)
        MGS_TRY(read_output(run, mgs_output_role(i), error));
    return mgs_host_batch_judge(run->host, true, &measurement->residual, error);
}

/* The library has no files, and no way to ask for the general kernel. */
static mgs_code open_plan(engine_run *run, const mgs_plan_request *request, mgs_error *error) {
    const bool general = request->device && run->bench->options->kernels == MGS_KERNELS_GENERAL;
    if (!run->folder && !general) {
        MGS_TRY(mgs_library_plan(&run->call, request, &run->host->batch, error));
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
    const char *start = run.folder ? "file" : mgs_bench_memory_names[!run.host->pinned_by];
    const int64_t on_gpu = run.plan ? mgs_engine_progress_of(run.plan->engine).gpu_systems : 0;
    if (request->device)
        snprintf(result->kernel, sizeof result->kernel, "%s %s %s, %.0f%% on the GPU",
                 mgs_bench_backend_names[result->backend], start,
                 mgs_bench_stream_mode_names[request->options->stream_mode],
                 100.0 * (double)on_gpu / (double)run.host->batch.count);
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
    const bool files = run->folder;
    mgs_plan_request request = {
        .spec = {run->host->batch.problem, false, options->verify, MGS_BENCH_TOLERANCE},
        .options = execution,
        .devices = "",
        .local_size = 1,
        .count = run->host->batch.count,
        .systems = (double)run->host->batch.count,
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
    const mgs_engine_level *level = bench->state;
    mgs_execution_options execution = mgs_bench_execution(bench->options);
    mgs_code code = MGS_OK;
    for (int memory = 0; memory < MGS_BENCH_MEMORIES && code == MGS_OK; memory++) {
        if (level->folder[0] || !level->device ? memory == MGS_BENCH_PINNED
                                               : !mgs_bench_takes(&bench->options->memories, memory))
            continue;
        mgs_host_batch host;
        const engine_run run = {bench, level->folder[0] ? level->folder : NULL, &host};
        code = mgs_host_batch_open(&host, level->team, which,
                                   memory == MGS_BENCH_PINNED ? level->device : NULL, error);
        for (mgs_role role = MGS_A; run.folder && role <= MGS_B && code == MGS_OK; role++)
            code = host.batch.arrays[role] ? write_input(&run, role, error) : MGS_OK;
        if (code == MGS_OK)
            measure_backends(&run, &execution, results, count);
        mgs_host_batch_close(&host);
    }
    return code;
}

typedef struct floor_copy {
    mgs_host_batch host;
    mgs_stream *stream;
    void *memory;
} floor_copy;

static mgs_code copy_up(void *context, mgs_error *error) {
    const floor_copy *copy = context;
    mgs_device *device = copy->host.pinned_by;
    return device->ops->upload(device, copy->stream, copy->memory, copy->host.batch.a, FLOOR_COPY_BYTES,
                               error);
}

/* The floor is the input alone at the rate of one long copy from pinned memory. */
static mgs_code measure_floor(mgs_bench *bench, mgs_team *team, mgs_device *device, mgs_error *error) {
    const mgs_bench_case copied = {{MGS_FLOAT64, MGS_ROW_MAJOR, 32}, FLOOR_COPY_BYTES / (8 * MGS_KIB)};
    floor_copy copy = {0};
    const mgs_timed_work work = {.run = copy_up, .context = &copy};
    double seconds = 0;
    if (mgs_host_batch_open(&copy.host, team, &copied, device, error) == MGS_OK &&
        device->ops->allocate(device, FLOOR_COPY_BYTES, &copy.memory, error) == MGS_OK &&
        device->ops->stream_create(device, &copy.stream, error) == MGS_OK &&
        mgs_stopwatch_median(device, copy.stream, &work, 0.05, &seconds, error) == MGS_OK)
        bench->floor_bytes_per_second = FLOOR_COPY_BYTES / seconds;
    device->ops->stream_destroy(device, copy.stream);
    device->ops->release(device, copy.memory);
    mgs_host_batch_close(&copy.host);
    return bench->floor_bytes_per_second > 0 ? MGS_OK : error->code;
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
    MGS_TRY(mgs_gpu_open(bench, gpus, gpu_count, cases, count, &level->device, error));
    return measure_floor(bench, level->team, level->device, error);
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
    const bool files = bench->level->start == MGS_START_FILE;
    for (int64_t i = 0; files && i < count; i++)
        if (!mgs_operation_works_on_files(cases[i].problem.operation))
            return mgs_error_set(error, MGS_INVALID, "--operation %s does not work on files",
                                 mgs_operation_name(cases[i].problem.operation));
    if (options->isa != mgs_cpu_best_isa())
        return mgs_error_set(error, MGS_INVALID, "--isa holds only at --level device");
    MGS_TRY(place(level, error));
    const int threads = options->threads > 0 ? (int)options->threads : level->placement.cores;
    MGS_TRY(mgs_team_open(threads, &level->team, error));
    MGS_TRY(open_gpu(bench, cases, count, error));
    snprintf(bench->hardware, sizeof bench->hardware, "%s, %d %s threads",
             level->device ? level->device->info.name : "no GPU",
             files || options->threads > 0 ? threads : mgs_planner_likely_cores(1),
             mgs_cpu_isa_name(mgs_cpu_best_isa()));
    if (!files)
        return MGS_OK;
    snprintf(level->folder, sizeof level->folder, "%.2000s/mgsolve-bench-XXXXXX", options->folder);
    return mkdtemp(level->folder)
               ? MGS_OK
               : mgs_error_errno(error, MGS_FAILED, errno, "cannot make a folder in '%s'", options->folder);
}

static void close_level(mgs_bench *bench) {
    mgs_engine_level *level = bench->state;
    if (!level)
        return;
    if (level->folder[0]) {
        remove_files(level->folder, MGS_A);
        rmdir(level->folder);
    }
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
