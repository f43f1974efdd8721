/* Runs a batch through a plan. */
#include "api/arguments.h"
#include "api/mixed.h"
#include "api/plan.h"
#include "device/executor.h"
#include "io/strided.h"
#include "plan/mixed_plan.h"

#include <inttypes.h>

static const void *first_address(const mgs_operand *operand) {
    return operand->pointers ? (const void *)operand->pointers : operand->data;
}

/* A kernel that touches memory out of its reach breaks the caller's CUDA context for good. */
static mgs_code check_reach(mgs_device *device, const mgs_operands *operands, mgs_stream *stream,
                            mgs_error *error) {
    mgs_argument arguments[MGS_ROLES];
    const int listed = mgs_list_arguments(operands, arguments);
    for (const mgs_argument *one = arguments; one < arguments + listed; one++) {
        const mgs_location at = device->ops->locate(device, first_address(one->operand));
        const char *part = one->operand->pointers ? ".pointers" : "";
        if (at.kind == MGS_ON_GPU && at.ordinal != device->info.ordinal)
            return mgs_error_set(error, MGS_INVALID, "%s%s is on GPU %d, but the plan is for GPU %d",
                                 one->name, part, at.ordinal, device->info.ordinal);
        /* What a graph allocates need not exist before the graph runs. */
        if (at.kind == MGS_PAGEABLE && !device->info.reaches_pageable &&
            !device->ops->stream_is_capturing(device, stream, NULL))
            return mgs_error_set(error, MGS_INVALID,
                                 "%s%s is in host memory, but the problem's memory is MGSOLVE_DEVICE",
                                 one->name, part);
    }
    return MGS_OK;
}

static bool is_pinned(mgs_device *device, const void *memory, int64_t bytes) {
    if (bytes == 0)
        return true;
    const mgs_location at = device->ops->locate(device, memory);
    return at.kind == MGS_PINNED && at.bytes >= bytes;
}

static void notice_pinned(mgs_device *device, const mgs_problem *problem, mgs_task *task) {
    task->source.pinned = task->source.kind == MGS_SOURCE_MEMORY;
    task->sink.pinned = task->sink.kind == MGS_SINK_MEMORY;
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const int64_t read = task->range.count * mgs_problem_bytes_if(problem, role, MGS_READ);
        const int64_t written = task->range.count * mgs_problem_bytes_if(problem, role, MGS_WRITTEN);
        task->source.pinned = task->source.pinned && is_pinned(device, task->source.arrays[role], read);
        task->sink.pinned =
            task->sink.pinned && (role == MGS_STATUS || is_pinned(device, task->sink.arrays[role], written));
    }
}

/* Only a context that has used a GPU looks; starting the driver to ask would cost too much. */
mgs_code mgs_context_check_on_host(mgsolve_context *context, const mgs_operands *operands) {
    mgs_device *device = context->has_used_gpu ? context->shared->gpus.any : NULL;
    mgs_error *error = &context->error;
    mgs_argument arguments[MGS_ROLES];
    const int listed = device ? mgs_list_arguments(operands, arguments) : 0;
    for (const mgs_argument *one = arguments; one < arguments + listed; one++)
        if (device->ops->locate(device, mgs_operand_system(one->operand, 1, 0)).kind == MGS_ON_GPU)
            return mgs_error_set(error, MGS_INVALID,
                                 "%s is on a GPU, but the problem's memory is MGSOLVE_HOST", one->name);
    return MGS_OK;
}

mgs_task mgs_plan_task(const mgs_prepared_plan *plan, mgs_operands *operands) {
    mgs_task task = {.range = {0, operands->count},
                     .source = mgs_strided_source(operands),
                     .sink = mgs_strided_sink(operands)};
    if (plan->request.device)
        notice_pinned(plan->request.device, &operands->problem, &task);
    return task;
}

static mgs_code run_mixed(mgsolve_context *context, const mgs_prepared_plan *plan, mgs_operands *operands,
                          void *stream) {
    mgs_error *error = &context->error;
    const bool on_device = plan->request.spec.on_device;
    mgs_batch whole;
    MGS_TRY(mgs_read_mixed_batch(operands, plan->mixed->groups.total, on_device, &whole, error));
    MGS_TRY(on_device ? check_reach(plan->request.device, operands, stream, error)
                      : mgs_context_check_on_host(context, operands));
    if (plan->mixed->executor)
        return mgs_mixed_executor_run(plan->mixed->executor, stream, &whole, error);
    mgs_mixed_cpu_run(plan->mixed->cpu, &whole);
    return MGS_OK;
}

static mgs_code run_plan(mgsolve_context *context, mgs_prepared_plan *plan, mgs_operands *operands,
                         void *stream) {
    mgs_error *error = &context->error;
    mgs_device *device = plan->request.device;
    if (!plan->engine && plan->upgrades &&
        !(plan->request.spec.on_device && device->ops->stream_is_capturing(device, stream, NULL)))
        MGS_TRY(mgs_planner_upgrade(plan, error));
    if (plan->mixed)
        return run_mixed(context, plan, operands, stream);
    if (plan->executor) {
        MGS_TRY(check_reach(device, operands, stream, error));
        return mgs_device_executor_enqueue(plan->executor, stream, operands, error);
    }

    MGS_TRY(mgs_context_check_on_host(context, operands));
    mgs_task task = mgs_plan_task(plan, operands);
    return mgs_engine_solve(plan->engine, &task, error);
}

static mgs_code execute(mgsolve_plan *plan, const mgsolve_batch *batch) {
    const mgs_problem_spec *spec = &plan->prepared->request.spec;
    mgs_operands operands;
    MGS_TRY(mgs_read_batch(batch, &spec->problem, spec->on_device, &operands, &plan->context->error));
    if (spec->sizes && operands.count != spec->size_count)
        return mgs_error_set(&plan->context->error, MGS_INVALID,
                             "count is %" PRId64 ", but the plan has %" PRId64 " sizes", operands.count,
                             spec->size_count);
    if (operands.count == 0)
        return MGS_OK;
    MGS_TRY(mgs_plan_revive(plan));
    return run_plan(plan->context, plan->prepared, &operands, batch->stream);
}

mgsolve_code mgsolve_plan_execute(mgsolve_plan *plan, const mgsolve_batch *batch) {
    if (!plan)
        return MGSOLVE_INVALID;
    mgs_context_enter(plan->context);
    const fenv_t callers = mgs_float_modes_reset();
    const mgs_code code = execute(plan, batch);
    fesetenv(&callers);
    return mgs_context_leave(plan->context, code);
}

static mgs_code run(mgsolve_context *context, const mgsolve_problem *problem, const mgsolve_batch *batch) {
    mgs_problem_spec spec;
    mgs_operands operands;
    MGS_TRY(mgs_problem_spec_read(context, problem, &spec));
    MGS_TRY(mgs_read_batch(batch, &spec.problem, spec.on_device, &operands, &context->error));
    if (operands.count == 0)
        return MGS_OK;
    spec.size_count = spec.sizes ? operands.count : 0;
    mgs_plan_request request = mgs_context_request(context, &spec, operands.count);
    request.stream = batch->stream;
    request.is_for_one_stream = true;
    mgs_prepared_plan *plan = NULL;
    MGS_TRY(mgs_context_take_plan(context, &request, &plan));
    const mgs_code code = run_plan(context, plan, &operands, batch->stream);
    mgs_plan_cache_give_back(&context->shared->cache, plan);
    return code;
}

mgsolve_code mgsolve_run(mgsolve_context *context, const mgsolve_problem *problem,
                         const mgsolve_batch *batch) {
    if (!context)
        return MGSOLVE_INVALID;
    mgs_context_enter(context);
    const fenv_t callers = mgs_float_modes_reset();
    const mgs_code code = run(context, problem, batch);
    fesetenv(&callers);
    return mgs_context_leave(context, code);
}

mgsolve_code mgsolve_solve(mgsolve_context *context, mgsolve_dtype dtype, mgsolve_layout layout, int64_t n,
                           int64_t nrhs, int64_t count, const void *a, const void *b, void *x,
                           int32_t *status) {
    const mgsolve_problem problem = {
        .size = sizeof problem, .dtype = dtype, .layout = layout, .n = n, .nrhs = nrhs};
    const mgsolve_batch batch = {
        .size = sizeof batch, .count = count, .a.data = a, .b.data = b, .x.data = x, .status = status};
    return mgsolve_run(context, &problem, &batch);
}
