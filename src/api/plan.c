/* Makes and destroys plans. */
#include "api/plan.h"

#include "api/arguments.h"
#include "device/resident.h"
#include "tune/effort.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define SECONDS_WORTH_A_THREAD 50e-6
#define SECONDS_WORTH_A_GPU 10e-3 /* of the CPU's, for each execution of an explicit plan */

mgs_code mgs_terms_read(mgsolve_context *context, const mgsolve_problem *problem, mgs_terms *terms) {
    const mgs_job_options *job = &context->config.job;
    MGS_TRY(mgs_read_problem(problem, &terms->problem, &terms->on_device, &context->error));
    const bool has_residual = mgs_operation_has_residual(terms->problem.operation);
    /* The guard makes a check needless, unless the caller wants a tolerance kept. */
    const bool has_tolerance = job->tolerance >= 0;
    const mgs_verify usual =
        has_residual && has_tolerance && !terms->on_device ? MGS_VERIFY_ALL : MGS_VERIFY_NONE;
    terms->verify = job->verify == MGS_VERIFY_UNSET || !has_residual ? usual : job->verify;
    terms->tolerance = has_tolerance ? job->tolerance : context->default_tolerance;
    terms->problem.refine = (int32_t)job->refine;
    const bool check_withheld = mgs_operation_reads_factors(terms->problem.operation) &&
                                context->verify_set_by_call && job->verify != MGS_VERIFY_NONE;
    if (check_withheld || (!has_residual && job->refine > 0))
        return mgs_error_set(
            &context->error, MGS_INVALID,
            "%s is set, but only a solve or an inverse has both A and an equation at hand: unset "
            "it for this operation",
            job->refine > 0 ? "refine" : "verify");
    if (terms->on_device && context->config.execution.backend == MGS_BACKEND_CPU)
        return mgs_error_set(&context->error, MGS_INVALID, "backend \"cpu\" cannot work on a GPU's memory");
    return MGS_OK;
}

int mgs_order_cores(const mgs_order *order, const mgs_execution_options *options) {
    return options->threads != MGS_UNSET ? (int)options->threads : mgs_plan_likely_cores(order->local_size);
}

static double cpu_seconds(const mgs_order *order) {
    return (double)order->count * mgs_plan_cpu_seconds(&order->terms.problem);
}

static mgs_tune_request request_for(const mgsolve_plan *plan, int64_t systems) {
    return (mgs_tune_request){.problem = plan->order.terms.problem,
                              .mode = plan->options.tune,
                              .cache_dir = plan->options.cache_dir,
                              .systems = systems,
                              .bus_bytes_per_second =
                                  plan->order.terms.on_device ? 0 : MGS_BUS_BYTES_PER_SECOND,
                              .device_memory = plan->options.device_memory,
                              .log = &plan->context->log};
}

bool mgs_plan_repays_specialising(const mgsolve_plan *plan, double systems) {
    const mgs_tune_request request = request_for(plan, systems < 0x1p62 ? (int64_t)systems : INT64_MAX);
    return plan->parts.device &&
           mgs_effort_for(&request, &plan->parts.device->info.limits) != MGS_EFFORT_NONE;
}

/* With no systems to repay it, "auto" only looks in the cache; "off" compiles the default kernel. */
static mgs_code load_solver(mgsolve_plan *plan, mgs_error *error) {
    mgs_device *device = plan->parts.device;
    mgs_tune_request request = request_for(plan, 0);
    request.threads = mgs_order_cores(&plan->order, &plan->options);
    mgs_bytes choice = {0};
    MGS_TRY(mgs_tune_choose(device, &request, &choice, error));
    plan->order.specialises |= mgs_plan_repays_specialising(plan, (double)plan->order.count);
    if (choice.size == 0 && request.mode == MGS_TUNE_AUTO && plan->order.specialises) {
        request.mode = MGS_TUNE_OFF;
        MGS_TRY(mgs_tune_choose(device, &request, &choice, error));
    }
    plan->order.specialises |= choice.size > 0 || request.mode != MGS_TUNE_AUTO;
    const mgs_code code = mgs_tune_load(device, &request.problem, &choice, &plan->parts.solver, error);
    free(choice.data);
    return code;
}

/* Threads inherit the mask, which leaves the process's signals to the caller's own threads. */
static mgs_code start_engine(mgsolve_plan *plan, mgs_error *error) {
    const mgs_order *order = &plan->order;
    const double worthwhile = 1 + cpu_seconds(order) / SECONDS_WORTH_A_THREAD;
    const int cores = mgs_order_cores(order, &plan->options);
    const mgs_plan settings = {.problem = order->terms.problem,
                               .verify = order->terms.verify,
                               .tolerance = order->terms.tolerance,
                               .options = plan->options,
                               .systems = order->count,
                               .cores = worthwhile < cores ? (int)worthwhile : cores,
                               .device = plan->parts.device,
                               .solver = plan->parts.solver,
                               .gpu_sharers = order->local_size,
                               .log = &plan->context->log};
    sigset_t blocked, callers;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &blocked, &callers);
    const mgs_code code = mgs_engine_create(&settings, &plan->parts.engine, error);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    return code;
}

static mgs_code open_on_gpu(mgsolve_plan *plan, mgs_error *error) {
    const mgs_terms *terms = &plan->order.terms;
    MGS_TRY(mgs_gpus_open(&plan->context->gpus, plan->devices, plan->order.local_rank, &plan->parts.device,
                          error));
    MGS_TRY(load_solver(plan, error));
    if (!terms->on_device)
        return start_engine(plan, error);
    const mgs_check check = {terms->tolerance, terms->verify == MGS_VERIFY_SAMPLE ? MGS_SAMPLE_PERIOD : 1, 0};
    return mgs_resident_open(plan->parts.device, &terms->problem, plan->parts.solver,
                             terms->verify == MGS_VERIFY_NONE ? NULL : &check, plan->order.count,
                             &plan->parts.resident, error);
}

static void close_parts(mgs_plan_parts *parts) {
    if (parts->resident)
        parts->device->ops->finish(parts->device);
    mgs_resident_close(parts->resident);
    mgs_engine_destroy(parts->engine);
    mgs_solver_close(parts->solver);
    *parts = (mgs_plan_parts){0};
}

static mgs_code open_parts(mgsolve_plan *plan, mgs_error *error) {
    if (plan->order.wants_gpu) {
        const mgs_code code = open_on_gpu(plan, error);
        if (code == MGS_OK)
            return MGS_OK;
        close_parts(&plan->parts);
        const bool optional = !plan->order.terms.on_device && plan->options.backend == MGS_BACKEND_AUTO;
        if (!optional || (code == MGS_INVALID && mgs_gpus_exist(&plan->context->gpus)))
            return code;
        mgs_log_line(&plan->context->log, MGS_LOG_NOTE, "using the CPU alone: %s", error->message);
    }
    return start_engine(plan, error);
}

static void describe(mgsolve_plan *plan) {
    const mgs_plan_parts *parts = &plan->parts;
    const mgs_problem *problem = &plan->order.terms.problem;
    const mgs_sizing *sizing = parts->engine ? mgs_engine_sizing(parts->engine) : NULL;
    char gpu[200] = "", cpu[100] = "";
    if (parts->device)
        snprintf(gpu, sizeof gpu, "; %s on GPU %d (%s)", mgs_solver_name(parts->solver),
                 parts->device->info.ordinal, parts->device->info.name);
    if (sizing && sizing->gpu_ratio < 1)
        snprintf(cpu, sizeof cpu, "; %s on %d CPU thread%s", mgs_engine_cpu_kernel(parts->engine),
                 sizing->threads, sizing->threads == 1 ? "" : "s");
    snprintf(plan->description, sizeof plan->description, "%s, %s, n = %d, nrhs = %" PRId64 "%s%s",
             mgs_operation_name(problem->operation), mgs_dtype_name(problem->dtype), problem->n,
             problem->nrhs, gpu, cpu);
    mgs_log_line(&plan->context->log, MGS_LOG_RANKS, "planned %s", plan->description);
}

mgs_code mgs_plan_revive(mgsolve_plan *plan) {
    if (plan->parts.engine || plan->parts.resident)
        return MGS_OK;
    MGS_TRY(open_parts(plan, &plan->context->error));
    describe(plan);
    return MGS_OK;
}

mgs_code mgs_plan_make(mgsolve_context *context, const mgs_order *order, mgsolve_plan **made) {
    mgsolve_plan *plan = calloc(1, sizeof *plan);
    if (!plan)
        return mgs_error_memory(&context->error, "a plan");
    plan->context = context;
    plan->order = *order;
    plan->options = context->config.execution;
    memcpy(plan->devices, context->config.placement.devices, sizeof plan->devices);
    const mgs_code code = mgs_plan_revive(plan);
    if (code != MGS_OK) {
        free(plan);
        return code;
    }
    TAILQ_INSERT_HEAD(&context->plans, plan, link);
    *made = plan;
    return MGS_OK;
}

static mgs_code create(mgsolve_context *context, const mgsolve_problem *problem, int64_t count,
                       mgsolve_plan **plan) {
    if (!plan)
        return mgs_error_set(&context->error, MGS_INVALID, "plan is null");
    if (count < 0 || count > MGS_MOST_SYSTEMS)
        return mgs_error_set(&context->error, MGS_INVALID, "count is %" PRId64 ", not a number of systems",
                             count);
    mgs_order order = {.count = mgs_max(count, 1), .specialises = true, .local_size = 1};
    MGS_TRY(mgs_terms_read(context, problem, &order.terms));
    const mgs_execution_options *options = &context->config.execution;
    const bool large = cpu_seconds(&order) / mgs_order_cores(&order, options) > SECONDS_WORTH_A_GPU;
    order.wants_gpu = order.terms.on_device || (!mgs_plan_rules_out_gpu(options) &&
                                                (large || mgs_plan_insists_on_gpu(&context->config)));
    return mgs_plan_make(context, &order, plan);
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
    close_parts(&plan->parts);
    fesetenv(&callers);
    free(plan);
}
