/* Turns a context's options into requests for the planner, and makes and destroys explicit plans. */
#include "api/plan.h"

#include "api/arguments.h"
#include "api/mixed.h"
#include "plan/mixed_plan.h"

#include <inttypes.h>
#include <stdlib.h>

mgs_code mgs_problem_spec_read(mgsolve_context *context, const mgsolve_problem *problem,
                               mgs_problem_spec *spec) {
    const mgs_job_options *job = &context->config.job;
    spec->size_count = 0;
    MGS_TRY(mgs_read_problem(problem, &spec->problem, &spec->on_device, &spec->sizes, &context->error));
    const bool has_residual = mgs_operation_has_residual(spec->problem.operation);
    /* The guard makes a check needless, unless the caller wants a tolerance kept. */
    const bool has_tolerance = job->tolerance >= 0;
    const mgs_verify usual =
        has_residual && has_tolerance && !spec->on_device ? MGS_VERIFY_ALL : MGS_VERIFY_NONE;
    spec->verify = job->verify == MGS_VERIFY_UNSET || !has_residual ? usual : job->verify;
    spec->tolerance = has_tolerance ? job->tolerance : context->default_tolerance;
    spec->problem.refine = (int32_t)job->refine;
    const bool check_withheld = mgs_operation_reads_factors(spec->problem.operation) &&
                                context->verify_set_by_call && job->verify != MGS_VERIFY_NONE;
    if (check_withheld || (!has_residual && job->refine > 0))
        return mgs_error_set(
            &context->error, MGS_INVALID,
            "%s is set, but only a solve or an inverse has both A and an equation at hand: unset "
            "it for this operation",
            job->refine > 0 ? "refine" : "verify");
    if (spec->on_device && context->config.execution.backend == MGS_BACKEND_CPU)
        return mgs_error_set(&context->error, MGS_INVALID, "backend \"cpu\" cannot work on a GPU's memory");
    return MGS_OK;
}

mgs_plan_request mgs_context_request(const mgsolve_context *context, const mgs_problem_spec *spec,
                                     int64_t count) {
    return (mgs_plan_request){.spec = *spec,
                              .options = &context->config.execution,
                              .devices = context->config.placement.devices,
                              .local_size = 1,
                              .count = count,
                              .systems = (double)count,
                              .gpu_is_open = context->shared->gpus.any != NULL,
                              .log = &context->log};
}

static mgs_code open_gpu(mgsolve_context *context, mgs_plan_request *request) {
    context->has_used_gpu = true;
    return mgs_gpus_open(&context->shared->gpus, request->devices, request->local_rank, &request->device,
                         &context->error);
}

static mgs_code make_on_gpu_or_cpu(mgsolve_context *context, mgs_plan_request request,
                                   mgs_prepared_plan **made) {
    mgs_shared_state *shared = context->shared;
    mgs_error *error = &context->error;
    request.wants_gpu |= mgs_policy_wants_gpu(&request, mgs_planner_cores(&request));
    if (request.wants_gpu) {
        mgs_code code = open_gpu(context, &request);
        if (code == MGS_OK)
            code = mgs_plan_cache_make(&shared->cache, request, NULL, made, error);
        const bool optional = !request.spec.on_device && request.options->backend == MGS_BACKEND_AUTO;
        if (code == MGS_OK || !optional || (code == MGS_INVALID && shared->gpus.count > 0))
            return code;
        if (!request.is_draft)
            mgs_log_line(&context->log, MGS_LOG_NOTE, "using the CPU alone: %s", error->message);
    }
    request.device = NULL;
    return mgs_plan_cache_make(&shared->cache, request, NULL, made, error);
}

static mgs_code make(mgsolve_context *context, const mgs_plan_request *request, mgs_prepared_plan **made,
                     char description[MGS_DESCRIPTION_BYTES]) {
    mgs_plan_request whole = *request;
    if (whole.spec.sizes)
        MGS_TRY(mgs_read_sizes(&whole, &context->error));
    MGS_TRY(make_on_gpu_or_cpu(context, whole, made));
    if (whole.is_draft)
        return MGS_OK;
    const mgs_prepared_plan *plan = *made;
    const mgs_device *device = plan->request.device;
    const mgs_problem *problem = &plan->request.spec.problem;
    const mgs_sizing *sizing = plan->engine ? mgs_engine_sizing(plan->engine) : NULL;
    const mgs_mixed_plan *mixed = plan->mixed;
    char gpu[220] = "", cpu[100] = "", size[24], kernels[48];
    snprintf(size, sizeof size, mixed ? "%d sizes" : "n = %d", mixed ? mixed->groups.count : problem->n);
    if (mixed)
        snprintf(kernels, sizeof kernels, "specialised kernels for %d of them", mixed->specialised);
    if (mixed && !device)
        snprintf(cpu, sizeof cpu, "; on %d CPU thread%s", mixed->threads, mixed->threads == 1 ? "" : "s");
    if (device)
        snprintf(gpu, sizeof gpu, "; %s on GPU %d (%s)", mixed ? kernels : mgs_solver_name(plan->solver),
                 device->info.ordinal, device->info.name);
    if (sizing && sizing->gpu_ratio < 1)
        snprintf(cpu, sizeof cpu, "; %s on %d CPU thread%s", mgs_engine_cpu_kernel(plan->engine),
                 sizing->threads, sizing->threads == 1 ? "" : "s");
    snprintf(description, MGS_DESCRIPTION_BYTES, "%s, %s, %s, nrhs = %" PRId64 "%s%s",
             mgs_operation_name(problem->operation), mgs_dtype_name(problem->dtype), size, problem->nrhs, gpu,
             cpu);
    mgs_log_line(&context->log, MGS_LOG_RANKS, "planned %s", description);
    return MGS_OK;
}

mgs_code mgs_context_take_plan(mgsolve_context *context, mgs_plan_request *request,
                               mgs_prepared_plan **taken) {
    mgs_plan_cache *cache = &context->shared->cache;
    if (request->spec.on_device)
        MGS_TRY(open_gpu(context, request));
    if (request->device &&
        request->device->ops->stream_is_capturing(request->device, request->stream, NULL)) {
        *taken = mgs_plan_cache_take_for_graph(cache, request);
        return *taken
                   ? MGS_OK
                   : mgs_error_set(&context->error, MGS_INVALID,
                                   "the stream is being captured, and this problem has no plan yet: make the "
                                   "same call once before the capture");
    }
    char description[MGS_DESCRIPTION_BYTES];
    *taken = mgs_plan_cache_take(cache, request);
    return *taken ? MGS_OK : make(context, request, taken, description);
}

mgs_code mgs_plan_revive(mgsolve_plan *plan) {
    if (plan->process == plan->context->shared->process)
        return MGS_OK;
    MGS_TRY(make(plan->context, &plan->prepared->request, &plan->prepared, plan->description));
    plan->process = plan->context->shared->process;
    return MGS_OK;
}

static mgs_code create(mgsolve_context *context, const mgsolve_problem *problem, int64_t count,
                       mgsolve_plan **made) {
    if (!made)
        return mgs_error_set(&context->error, MGS_INVALID, "plan is null");
    if (count < 0 || count > MGS_MOST_SYSTEMS)
        return mgs_error_set(&context->error, MGS_INVALID, "count is %" PRId64 ", not a number of systems",
                             count);
    mgs_problem_spec spec;
    MGS_TRY(mgs_problem_spec_read(context, problem, &spec));
    spec.size_count = spec.sizes ? count : 0;
    mgs_plan_request request = mgs_context_request(context, &spec, mgs_max(count, 1));
    request.systems *= MGS_EXPECTED_EXECUTIONS;
    request.tuning_level = MGS_TUNING_LEVEL_COMPILE;

    mgsolve_plan *plan = malloc(sizeof *plan);
    if (!plan)
        return mgs_error_memory(&context->error, "a plan");
    *plan = (mgsolve_plan){.context = context, .process = context->shared->process};
    const mgs_code code = make(context, &request, &plan->prepared, plan->description);
    if (code != MGS_OK) {
        free(plan);
        return code;
    }
    TAILQ_INSERT_HEAD(&context->plans, plan, link);
    *made = plan;
    return MGS_OK;
}

mgsolve_code mgsolve_plan_create(mgsolve_context *context, const mgsolve_problem *problem, int64_t count,
                                 mgsolve_plan **plan) {
    if (plan)
        *plan = NULL;
    if (!context)
        return MGSOLVE_INVALID;
    mgs_context_enter(context);
    const fenv_t callers = mgs_float_modes_reset();
    const mgs_code code = create(context, problem, count, plan);
    fesetenv(&callers);
    return mgs_context_leave(context, code);
}

const char *mgsolve_plan_describe(const mgsolve_plan *plan) {
    return plan ? plan->description : "the plan is null";
}

void mgsolve_plan_destroy(mgsolve_plan *plan) {
    if (!plan)
        return;
    mgs_context_enter(plan->context);
    TAILQ_REMOVE(&plan->context->plans, plan, link);
    const fenv_t callers = mgs_float_modes_reset();
    if (plan->process == plan->context->shared->process)
        mgs_plan_cache_drop(&plan->context->shared->cache, plan->prepared);
    fesetenv(&callers);
    free(plan);
}
