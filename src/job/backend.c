#include "job/backend.h"

#include "job/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static mgs_plan_request request_for(const mgs_comm *comm, const mgs_config *config, const mgs_shape *shape,
                                    const mgs_log *log) {
    return (mgs_plan_request){.spec = {shape->problem, false, config->job.verify, config->job.tolerance},
                              .options = &config->execution,
                              .devices = config->placement.devices,
                              .local_rank = comm->local_rank,
                              .local_size = comm->local_size,
                              .generated = mgs_job_is_generated(&config->job),
                              .keep_spans = config->job.trace[0] != '\0',
                              .count = shape->systems / comm->size,
                              .systems = (double)shape->systems * (double)config->job.repeat / comm->size,
                              .log = log};
}

bool mgs_backend_wants_gpu(const mgs_comm *comm, const mgs_config *config, const mgs_shape *shape,
                           const mgs_log *log) {
    const mgs_plan_request request = request_for(comm, config, shape, log);
    const bool wanted = mgs_policy_wants_gpu(&request, mgs_planner_cores(&request));
    if (!wanted && !mgs_policy_rules_out_gpu(request.options))
        mgs_log_note(log, "using the CPU and no GPU: the job is too short to repay starting one");
    return wanted;
}

mgs_code mgs_backend_choose(mgs_rank_backend *backend, mgs_comm *comm, const mgs_config *config,
                            const mgs_rank_resources *resources, const mgs_log *log, mgs_error *error) {
    const mgs_execution_options *options = &config->execution;
    const bool missing = !mgs_policy_rules_out_gpu(options) && !mgs_rank_resources_gpu(resources);
    const char *why =
        resources->no_gpu.code != MGS_OK ? resources->no_gpu.message : "this rank was given none";
    mgs_code code = MGS_OK;
    backend->uses_gpu = !mgs_policy_rules_out_gpu(options) && !missing;
    backend->placement = resources->placement;
    if (missing && options->backend != MGS_BACKEND_AUTO)
        code = mgs_error_set(error, resources->no_gpu.code == MGS_FAILED ? MGS_FAILED : MGS_INVALID,
                             "backend \"%s\" needs a GPU, and there is no GPU to use: %s. Backend \"auto\" "
                             "or \"cpu\" runs without one",
                             options->backend == MGS_BACKEND_CUDA ? "cuda" : "hybrid", why);
    else if (missing && resources->no_gpu.code != MGS_OK)
        mgs_log_note(log, "no GPU, so using the CPU: %s", why);
    return mgs_comm_agree(comm, code, error);
}

void mgs_backend_lend(mgs_rank_backend *backend, mgs_comm *comm, const mgs_config *config,
                      const mgs_rank_resources *resources, bool takes_part) {
    const mgs_placement *own = &resources->placement;
    mgs_offer offer = {0, own->cpus, own->allowed, own->cores, config->execution.threads};
    if (takes_part && backend->uses_gpu)
        offer.kind = mgs_lending_kind(&config->execution, mgs_rank_resources_gpu(resources)->uuid);
    const mgs_loan loan = backend->loan = mgs_lending_settle(&resources->node, comm, offer);
    if (loan.lenders == 0)
        return;
    backend->placement = mgs_topo_widen(resources->topology, own, &loan.cpus, loan.cores);
    backend->placement.gpu_sharers = (int)mgs_divide_up(own->gpu_sharers, 1 + loan.lenders);
    mgs_topo_bind_wider(resources->topology, own, &backend->placement);
}

mgs_code mgs_backend_open_gpu(const mgs_rank_backend *backend, mgs_comm *comm, mgs_rank_resources *resources,
                              mgs_error *error) {
    const bool drives = backend->uses_gpu && !backend->loan.rests;
    return mgs_comm_agree(comm, drives ? mgs_rank_resources_open_gpu(resources, error) : MGS_OK, error);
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

typedef struct kernel_exchange {
    mgs_comm *comm;
    mgs_code agreed;
} kernel_exchange;

/* Collective. In each round the lowest rank still without a kernel chooses one for all with its model. A rank
 * that needs none passes a null request. */
static mgs_code share_kernels(void *context, const mgs_plan_request *request, mgs_bytes *choice,
                              mgs_error *error) {
    kernel_exchange *exchange = context;
    mgs_comm *comm = exchange->comm;
    bool waiting = request && request->device;
    const gpu_model mine = waiting ? model_of(&request->device->info) : (gpu_model){0};
    while (exchange->agreed == MGS_OK) {
        const int chooser = (int)comm->ops->minimum(comm, waiting ? comm->rank : comm->size);
        if (chooser == comm->size)
            break;
        gpu_model model = mine;
        comm->ops->broadcast(comm, &model, sizeof model, chooser);

        mgs_bytes offered = {0};
        exchange->agreed = mgs_comm_agree(
            comm, comm->rank == chooser ? mgs_planner_choose_kernel(request, &offered, error) : MGS_OK,
            error);
        if (exchange->agreed == MGS_OK)
            exchange->agreed = mgs_comm_share(comm, &offered, chooser, error);
        if (waiting && memcmp(&model, &mine, sizeof model) == 0) {
            *choice = offered;
            waiting = false;
        } else {
            free(offered.data);
        }
    }
    return exchange->agreed;
}

static mgs_prepared_plan *take_kept_plan(mgs_plan_cache *cache, mgs_plan_request *request) {
    mgs_prepared_plan *plan = mgs_plan_cache_take(cache, request);
    if (plan && request->device && request->options->tune == MGS_TUNE_FORCE) {
        mgs_plan_cache_drop(cache, plan);
        plan = NULL;
    }
    if (plan) {
        mgs_engine_reset_counts(plan->engine);
        mgs_log_line(request->log, MGS_LOG_RANKS, "took the engine of an earlier job");
    } else if (request->options->device_memory != MGS_UNSET) { /* a rank's cap covers its kept plans too */
        mgs_plan_cache_clear(cache);
    }
    return plan;
}

mgs_code mgs_backend_open(mgs_rank_backend *backend, mgs_comm *comm, const mgs_config *config,
                          const mgs_shape *shape, mgs_rank_resources *resources, const mgs_log *log,
                          mgs_error *error) {
    MGS_TRY(mgs_backend_open_gpu(backend, comm, resources, error));
    mgs_execution_options options;
    mgs_plan_request request = request_for(comm, config, shape, log);
    mgs_loan_enlarge(&backend->loan, &request, &options);
    request.device = backend->uses_gpu ? resources->device : NULL;
    request.topology = resources->topology;
    request.placement = &backend->placement;
    request.count = shape->systems; /* any rank may be dealt nearly all */

    kernel_exchange exchange = {comm, MGS_OK};
    backend->plan = backend->loan.rests ? NULL : take_kept_plan(&resources->plans, &request);
    const mgs_code code =
        backend->plan || backend->loan.rests
            ? share_kernels(&exchange, NULL, NULL, error)
            : mgs_plan_cache_make(&resources->plans, request, &(mgs_kernel_sharing){share_kernels, &exchange},
                                  &backend->plan, error);
    MGS_TRY(exchange.agreed);
    return mgs_comm_agree(comm, code, error);
}

void mgs_backend_close(mgs_rank_backend *backend, mgs_rank_resources *resources) {
    mgs_error ignored; /* the job has reported it */
    if (backend->plan && mgs_engine_settle(backend->plan->engine, &ignored) == MGS_OK)
        mgs_plan_cache_give_back(&resources->plans, backend->plan);
    else if (backend->plan)
        mgs_plan_cache_drop(&resources->plans, backend->plan);
    *backend = (mgs_rank_backend){0};
}
