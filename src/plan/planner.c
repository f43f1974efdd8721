#include "plan/planner.h"

#include "plan/mixed_plan.h"
#include "plan/thread_pool.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

mgs_cpu_set mgs_planner_granted(void) {
    mgs_cpu_set granted;
    return sched_getaffinity(0, sizeof granted, (cpu_set_t *)&granted) == 0 ? granted : (mgs_cpu_set){0};
}

int mgs_planner_likely_cores(int ranks_on_node) {
    const mgs_cpu_set granted = mgs_planner_granted();
    const int count = CPU_COUNT_S(sizeof granted, (const cpu_set_t *)&granted);
    const int64_t share = mgs_max(sysconf(_SC_NPROCESSORS_ONLN) / ranks_on_node, 1);
    return (int)(count > 0 ? mgs_min(share, count) : share);
}

int mgs_planner_cores(const mgs_plan_request *request) {
    if (request->placement)
        return request->placement->cores;
    const int cores = request->pooled_cores > 0
                          ? (int)mgs_min(request->pooled_cores, mgs_planner_likely_cores(1))
                          : mgs_planner_likely_cores(request->local_size);
    return request->options->threads == MGS_UNSET ? cores : (int)mgs_min(cores, request->options->threads);
}

const mgs_check *mgs_planner_check(const mgs_problem_spec *spec, mgs_check *check) {
    *check = (mgs_check){spec->tolerance, spec->verify == MGS_VERIFY_SAMPLE ? MGS_SAMPLE_PERIOD : 1, 0};
    return spec->verify == MGS_VERIFY_NONE ? NULL : check;
}

static mgs_tune_request tune_request(const mgs_plan_request *request, const mgs_problem *problem) {
    return (mgs_tune_request){.problem = *problem,
                              .mode = request->options->tune,
                              .cache_dir = request->options->cache_dir,
                              .level = request->tuning_level,
                              .threads = mgs_planner_cores(request),
                              .log = request->log,
                              .device_memory = request->options->device_memory};
}

mgs_code mgs_planner_choose_kernel(const mgs_plan_request *request, mgs_bytes *choice, mgs_error *error) {
    if (request->is_draft || request->spec.sizes) /* each size chooses its own when the plan is opened */
        return MGS_OK;
    const mgs_tune_request tune = tune_request(request, &request->spec.problem);
    return mgs_tune_choose(request->device, &tune, choice, error);
}

mgs_code mgs_planner_await_kernel(mgs_prepared_plan *plan, const mgs_problem *problem,
                                  const mgs_bytes *choice, mgs_solver *solver, mgs_error *error) {
    if (!mgs_tune_is_pending(choice))
        return MGS_OK;
    const mgs_tune_request tune = tune_request(&plan->request, problem);
    return mgs_upgrade_add(&plan->upgrades, plan->request.device, &tune, solver, error);
}

mgs_code mgs_planner_upgrade(mgs_prepared_plan *plan, mgs_error *error) {
    const int64_t cap = plan->options.device_memory;
    return mgs_upgrade_poll(&plan->upgrades, cap == MGS_UNSET ? 0 : mgs_max(cap - plan->gpu_bytes, 1), error);
}

static mgs_code upgrade_before_chunk(void *plan, mgs_error *error) {
    return mgs_planner_upgrade(plan, error);
}

static mgs_code start_engine(mgs_prepared_plan *plan, mgs_error *error) {
    const mgs_plan_request *request = &plan->request;
    const mgs_problem *problem = &request->spec.problem;
    const mgs_engine_config config = {.problem = *problem,
                                      .verify = request->spec.verify,
                                      .tolerance = request->spec.tolerance,
                                      .options = plan->options,
                                      .systems = request->count,
                                      .generated = request->generated,
                                      .cores = mgs_policy_threads(request, plan->cores),
                                      .device = request->device,
                                      .solver = plan->solver,
                                      .before_chunk = plan->upgrades ? upgrade_before_chunk : NULL,
                                      .before_chunk_context = plan,
                                      .gpu_sharers = request->placement ? request->placement->gpu_sharers
                                                                        : request->local_size,
                                      .topology = request->topology,
                                      .placement = request->placement,
                                      .log = &plan->log,
                                      .keep_spans = request->keep_spans};
    const sigset_t callers = mgs_block_signals();
    const mgs_code code = mgs_engine_create(&config, &plan->engine, error);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    MGS_TRY(code);

    const mgs_sizing *sizing = mgs_engine_sizing(plan->engine);
    const int64_t solving_bytes =
        mgs_engine_layout(problem, sizing->cpu_chunk).end + mgs_cpu_choose_best(problem).workspace_bytes;
    plan->host_bytes = sizing->threads * (MGS_THREAD_BYTES + (sizing->gpu_ratio < 1 ? solving_bytes : 0));
    plan->gpu_bytes = sizing->device_bytes;
    return MGS_OK;
}

static mgs_code prepare(mgs_prepared_plan *plan, const mgs_bytes *choice, mgs_error *error) {
    const mgs_plan_request *request = &plan->request;
    const mgs_problem_spec *spec = &request->spec;
    if (request->is_draft)
        return MGS_OK;
    if (spec->sizes)
        return mgs_mixed_plan_open(plan, error);
    if (request->device) {
        MGS_TRY(mgs_tune_load(request->device, &spec->problem, choice, &plan->solver, error));
        MGS_TRY(mgs_planner_await_kernel(plan, &spec->problem, choice, plan->solver, error));
    }
    if (!spec->on_device)
        return start_engine(plan, error);
    mgs_check check;
    MGS_TRY(mgs_device_executor_open(request->device, &spec->problem, plan->solver,
                                     mgs_planner_check(spec, &check), request->count,
                                     request->is_for_one_stream, &plan->executor, error));
    plan->gpu_bytes = mgs_device_executor_bytes(plan->executor);
    return MGS_OK;
}

mgs_code mgs_planner_open(const mgs_plan_request *request, const mgs_bytes *choice, mgs_prepared_plan **made,
                          mgs_error *error) {
    mgs_prepared_plan *plan = malloc(sizeof *plan);
    if (!plan)
        return mgs_error_memory(error, "a plan");
    *plan =
        (mgs_prepared_plan){.request = *request, .log = *request->log, .cores = mgs_planner_cores(request)};
    plan->request.options = memcpy(&plan->options, request->options, sizeof plan->options);
    snprintf(plan->devices, sizeof plan->devices, "%s", request->devices);
    plan->request.devices = plan->devices;
    plan->request.log = &plan->log;
    if (request->placement)
        plan->request.placement = memcpy(&plan->placement, request->placement, sizeof plan->placement);
    const mgs_code code = prepare(plan, choice, error);
    if (code == MGS_OK)
        *made = plan;
    else
        mgs_planner_close(plan);
    return code;
}

void mgs_planner_close(mgs_prepared_plan *plan) {
    if (plan->executor || (plan->mixed && plan->mixed->executor && plan->request.spec.on_device))
        plan->request.device->ops->finish(plan->request.device);
    mgs_mixed_plan_close(plan->mixed);
    mgs_device_executor_close(plan->executor);
    mgs_engine_destroy(plan->engine);
    mgs_upgrade_close(plan->upgrades);
    mgs_solver_close(plan->solver);
    free(plan);
}
