#include "app/backend.h"

#include "app/files.h"
#include "tune/tune.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KERNEL_REVIEW_FACTOR = 16 };

bool mgs_backend_wants_gpu(const mgs_comm *comm, const mgs_config *config, const mgs_shape *shape,
                           const mgs_log *log) {
    const mgs_execution_options *options = &config->execution;
    if (mgs_plan_rules_out_gpu(options))
        return false;
    if (mgs_plan_insists_on_gpu(config))
        return true;
    const int64_t cores = mgs_plan_likely_cores(comm->local_size);
    const int64_t threads = options->threads == MGS_UNSET ? cores : mgs_min(cores, options->threads);
    const double systems_each =
        (double)shape->systems * (double)config->job.repeat / comm->size / (double)threads;
    if (systems_each * mgs_plan_cpu_seconds(&shape->problem) > MGS_GPU_START_SECONDS)
        return true;
    mgs_log_line(log, MGS_LOG_NOTE, "using the CPU and no GPU: the job is too short to repay starting one");
    return false;
}

mgs_code mgs_backend_choose(mgs_rank_backend *backend, mgs_comm *comm, const mgs_config *config,
                            const mgs_station *station, const mgs_log *log, mgs_error *error) {
    const mgs_execution_options *options = &config->execution;
    const bool missing = !mgs_plan_rules_out_gpu(options) && !mgs_station_gpu(station);
    const char *why = station->no_gpu.code != MGS_OK ? station->no_gpu.message : "this rank was given none";
    mgs_code code = MGS_OK;
    backend->uses_gpu = !mgs_plan_rules_out_gpu(options) && !missing;
    if (missing && options->backend != MGS_BACKEND_AUTO)
        code = mgs_error_set(error, station->no_gpu.code == MGS_FAILED ? MGS_FAILED : MGS_INVALID,
                             "backend \"%s\" needs a GPU, and there is no GPU to use: %s. Backend \"auto\" "
                             "or \"cpu\" runs without one",
                             options->backend == MGS_BACKEND_CUDA ? "cuda" : "hybrid", why);
    else if (missing && station->no_gpu.code != MGS_OK)
        mgs_log_line(log, MGS_LOG_NOTE, "no GPU, so using the CPU: %s", why);
    return mgs_comm_agree(comm, code, error);
}

/* Ranks whose GPUs agree in this can run the same compiled kernel, and it is as fast on each. Plain data. */
typedef struct gpu_model {
    char name[sizeof((mgs_gpu_info){0}.name)];
    mgs_gpu_limits limits;
    int driver_version;
} gpu_model;

static gpu_model model_of(const mgs_gpu_info *gpu) {
    gpu_model model = {.limits = gpu->limits, .driver_version = gpu->driver_version};
    snprintf(model.name, sizeof model.name, "%s", gpu->name);
    return model;
}

static mgs_code choose_kernel(const mgs_plan *plan, int64_t systems, const mgs_comm *comm, mgs_bytes *choice,
                              mgs_error *error) {
    const mgs_tune_request request = {
        .problem = plan->problem,
        .mode = plan->options.tune,
        .cache_dir = plan->options.cache_dir,
        .systems = systems / comm->size * plan->gpu_sharers,
        .bus_bytes_per_second = plan->generated ? 0 : MGS_BUS_BYTES_PER_SECOND,
        .threads = plan->cores,
        .device_memory = plan->options.device_memory,
        .log = plan->log,
    };
    return mgs_tune_choose(plan->device, &request, choice, error);
}

/* Collective. In each round the lowest rank still without a kernel chooses one for all with its model. */
static mgs_code share_kernels(mgs_rank_backend *backend, mgs_comm *comm, const mgs_plan *plan,
                              mgs_error *error) {
    const gpu_model mine = plan->device ? model_of(&plan->device->info) : (gpu_model){0};
    for (;;) {
        const bool waiting = plan->device && !backend->solver;
        const int chooser = (int)comm->ops->minimum(comm, waiting ? comm->rank : comm->size);
        if (chooser == comm->size)
            return MGS_OK;
        gpu_model model = mine;
        comm->ops->broadcast(comm, &model, sizeof model, chooser);

        mgs_bytes choice = {0};
        mgs_code code = mgs_comm_agree(
            comm,
            comm->rank == chooser ? choose_kernel(plan, backend->kept.kernel_systems, comm, &choice, error)
                                  : MGS_OK,
            error);
        if (code == MGS_OK)
            code = mgs_comm_share(comm, &choice, chooser, error);
        if (code == MGS_OK) {
            const bool fits = waiting && memcmp(&model, &mine, sizeof model) == 0;
            code = mgs_comm_agree(
                comm,
                fits ? mgs_tune_load(plan->device, &plan->problem, &choice, &backend->solver, error) : MGS_OK,
                error);
        }
        free(choice.data);
        MGS_TRY(code);
    }
}

static void release_engine(mgs_rank_backend *backend) {
    mgs_engine_destroy(backend->engine);
    mgs_solver_close(backend->solver);
    backend->engine = NULL;
    backend->solver = NULL;
}

/* Rounds the plan's batch up to a power of two, so that jobs of like size share an engine. */
static void reuse_engine(mgs_rank_backend *backend, mgs_plan *plan) {
    mgs_kept_engine *kept = &backend->kept;
    const int64_t systems = plan->systems;
    for (plan->systems = 1; plan->systems < systems;)
        plan->systems *= 2;
    if (mgs_engine_cache_take(backend->cache, plan, kept)) {
        backend->engine = kept->engine;
        backend->solver = kept->solver;
    }
    kept->plan = *plan;
    kept->systems_seen += systems;

    /* Many small jobs together may repay a better kernel than the first of them did. */
    if (plan->device && (plan->options.tune == MGS_TUNE_FORCE ||
                         kept->systems_seen / KERNEL_REVIEW_FACTOR > kept->kernel_systems)) {
        release_engine(backend);
        kept->kernel_systems = kept->systems_seen;
    }
    if (backend->engine)
        mgs_log_line(plan->log, MGS_LOG_RANKS, "took the engine of an earlier job");
    else if (plan->options.device_memory != MGS_UNSET) /* the cap covers kept engines too */
        mgs_engine_cache_clear(backend->cache);
}

static mgs_code create_engine(mgs_rank_backend *backend, const mgs_plan *plan, mgs_error *error) {
    const mgs_code code = mgs_engine_create(plan, &backend->engine, error);
    if (code != MGS_FAILED || !backend->cache || backend->cache->count == 0)
        return code;
    mgs_engine_cache_clear(backend->cache); /* kept engines may hold the memory that it lacked */
    return mgs_engine_create(plan, &backend->engine, error);
}

mgs_code mgs_backend_open(mgs_rank_backend *backend, mgs_comm *comm, const mgs_config *config,
                          const mgs_shape *shape, mgs_station *station, const mgs_log *log,
                          mgs_error *error) {
    MGS_TRY(mgs_comm_agree(comm, backend->uses_gpu ? mgs_station_open_gpu(station, error) : MGS_OK, error));
    mgs_plan plan = {
        .problem = shape->problem,
        .verify = config->job.verify,
        .tolerance = config->job.tolerance,
        .options = config->execution,
        .systems = shape->systems,
        .generated = mgs_job_is_generated(&config->job),
        .cores = station->placement.cores,
        .device = backend->uses_gpu ? station->device : NULL,
        .gpu_sharers = station->placement.gpu_sharers,
        .topology = station->topology,
        .placement = &station->placement,
        .log = log,
        .keep_spans = config->job.trace[0] != '\0',
    };
    backend->cache = station->engines;
    backend->kept = (mgs_kept_engine){.kernel_systems = shape->systems};
    if (backend->cache)
        reuse_engine(backend, &plan);
    MGS_TRY(share_kernels(backend, comm, &plan, error));
    plan.solver = backend->solver;
    return mgs_comm_agree(comm, backend->engine ? MGS_OK : create_engine(backend, &plan, error), error);
}

void mgs_backend_close(mgs_rank_backend *backend) {
    mgs_error ignored; /* the job has reported it */
    if (backend->cache && backend->engine && mgs_engine_settle(backend->engine, &ignored) == MGS_OK) {
        backend->kept.engine = backend->engine;
        backend->kept.solver = backend->solver;
        mgs_engine_cache_put(backend->cache, &backend->kept);
    } else {
        release_engine(backend);
    }
    *backend = (mgs_rank_backend){0};
}
