#include "engine/steps.h"

#include "base/clock.h"
#include "base/pages.h"
#include "device/device.h"
#include "engine/shared_matrix.h"
#include "io/strided.h"

#include <string.h>

static void begin_stage(mgs_step *step, mgs_stage stage, const mgs_chunk *chunk) {
    mgs_marker_push(mgs_stage_name(stage));
    step->spans.span[step->spans.count] = (mgs_span){stage, step->lane, chunk->range, mgs_clock_now(), 0};
}

static void end_stage(mgs_step *step) {
    step->spans.span[step->spans.count++].end = mgs_clock_now();
    mgs_marker_pop();
}

static void use_memory(const mgs_problem *problem, void *const given[MGS_ROLES], int64_t skipped,
                       void *arrays[MGS_ROLES]) {
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        if (given[role])
            arrays[role] = (char *)given[role] + skipped * mgs_problem_bytes(problem, role);
}

void mgs_step_use_source(const mgs_problem *problem, const mgs_chunk *chunk, void *arrays[MGS_ROLES]) {
    const mgs_source *source = &chunk->task->source;
    use_memory(problem, source->arrays, chunk->range.first - source->origin, arrays);
}

void mgs_step_use_sink(const mgs_problem *problem, const mgs_chunk *chunk, void *arrays[MGS_ROLES]) {
    use_memory(problem, chunk->task->sink.arrays, chunk->range.first - chunk->task->sink.origin, arrays);
}

/* Those that `to` has in another place. */
static void copy_arrays(const mgs_problem *problem, int64_t count, const mgs_buffers *to,
                        const mgs_buffers *from, bool keeps_in_cache) {
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const int64_t bytes = count * mgs_problem_bytes(problem, role);
        if (to->arrays[role] == from->arrays[role] || bytes == 0)
            continue;
        if (keeps_in_cache)
            memcpy(to->arrays[role], from->arrays[role], (size_t)bytes);
        else
            mgs_copy_streaming(to->arrays[role], from->arrays[role], bytes);
    }
}

static void show(const mgs_chunk *chunk, mgs_direction direction, void *const arrays[MGS_ROLES]) {
    const mgs_observer *observer = &chunk->task->observer;
    if (observer->see)
        observer->see(observer->context, chunk->range, direction, arrays);
}

mgs_code mgs_step_fill(const mgs_problem *problem, const mgs_chunk *chunk, const mgs_buffers *buffers,
                       bool keeps_in_cache, mgs_step *step) {
    const mgs_source *source = &chunk->task->source;
    mgs_buffers from = *buffers;
    mgs_code code = MGS_OK;
    begin_stage(step, MGS_STAGE_READ, chunk);
    mgs_step_use_source(problem, chunk, from.arrays);
    if (source->kind == MGS_SOURCE_READER) {
        code = source->read(source->context, chunk->range, from.arrays, &step->error);
        show(chunk, MGS_READ, from.arrays);
    }
    copy_arrays(problem, chunk->range.count, buffers, &from, keeps_in_cache);
    end_stage(step);
    return code;
}

mgs_code mgs_step_drain(const mgs_problem *problem, const mgs_chunk *chunk, const mgs_buffers *buffers,
                        mgs_step *step) {
    const mgs_sink *sink = &chunk->task->sink;
    mgs_buffers to = *buffers;
    mgs_code code = MGS_OK;
    begin_stage(step, MGS_STAGE_WRITE, chunk);
    step->status_counts = mgs_status_counts_of(chunk->range, buffers->arrays[MGS_STATUS], *buffers->worst);
    if (chunk->task->source.kind ==
        MGS_SOURCE_MEMORY) { /* if it is pinned, no worker has touched it before */
        void *input[MGS_ROLES] = {0};
        mgs_step_use_source(problem, chunk, input);
        show(chunk, MGS_READ, input);
    }
    show(chunk, MGS_WRITTEN, buffers->arrays);
    if (sink->kind == MGS_SINK_WRITER)
        code = sink->write(sink->context, chunk->range, buffers->arrays, &step->error);
    mgs_step_use_sink(problem, chunk, to.arrays);
    copy_arrays(problem, chunk->range.count, &to, buffers, false);
    end_stage(step);
    return code;
}

/* Returns false unless the kernel has solved the chunk in the caller's own arrays. */
static bool solve_interleaved(const mgs_cpu_kernel *kernel, const mgs_chunk *chunk, int32_t *status,
                              void *workspace, mgs_step *step) {
    const mgs_task *task = chunk->task;
    const mgs_operands *operands = task->source.operands;
    if (!kernel->solve_interleaved || task->source.kind != MGS_SOURCE_READER || !operands ||
        operands != task->sink.operands || task->observer.see)
        return false;
    begin_stage(step, MGS_STAGE_CPU_SOLVE, chunk);
    const bool done =
        kernel->solve_interleaved(operands, chunk->range.first, chunk->range.count, status, workspace);
    end_stage(step);
    if (done) {
        step->status_counts = mgs_status_counts_of(chunk->range, status, 0);
        mgs_strided_write(operands, MGS_STATUS, chunk->range, status);
    } else {
        step->spans.count--;
    }
    return done;
}

/* Returns false unless `batch` holds the chunk's results. */
static bool solve_shared(const mgs_cpu_kernel *kernel, const mgs_chunk *chunk, const mgs_batch *batch,
                         void *workspace, mgs_step *step) {
    const mgs_task *task = chunk->task;
    const mgs_operands *operands = task->source.operands;
    if (task->source.kind != MGS_SOURCE_READER || !operands || task->observer.see ||
        !mgs_shared_matrix_serves(operands, chunk->range.count))
        return false;
    begin_stage(step, MGS_STAGE_CPU_SOLVE, chunk);
    const bool done = mgs_shared_matrix_solve(kernel, operands, chunk->range, batch, workspace);
    end_stage(step);
    step->spans.count -= !done;
    return done;
}

mgs_code mgs_step_solve(const mgs_engine_config *config, const mgs_cpu_kernel *kernel, const mgs_chunk *chunk,
                        char *memory, void *workspace, mgs_step *step) {
    const mgs_problem *problem = &config->problem;
    const mgs_source *source = &chunk->task->source;
    mgs_batch batch = mgs_engine_batch(problem, chunk->range.count, memory);
    mgs_step_use_source(problem, chunk, batch.arrays);
    mgs_step_use_sink(problem, chunk, batch.arrays);
    double worst = 0;
    mgs_buffers buffers = {.worst = &worst};
    memcpy(buffers.arrays, batch.arrays, sizeof buffers.arrays);

    mgs_check check;
    const bool is_checked = mgs_engine_check(config, chunk->range.first, &check);
    if (!is_checked && solve_interleaved(kernel, chunk, batch.status, workspace, step))
        return MGS_OK;
    if (!is_checked && solve_shared(kernel, chunk, &batch, workspace, step))
        return mgs_step_drain(problem, chunk, &buffers, step);
    if (source->kind == MGS_SOURCE_READER) {
        MGS_TRY(mgs_step_fill(problem, chunk, &buffers, true, step));
    } else if (source->kind == MGS_SOURCE_GENERATOR) {
        begin_stage(step, MGS_STAGE_CPU_GENERATE, chunk);
        kernel->generate(&source->generator, problem, chunk->range.first, chunk->range.count,
                         batch.arrays[MGS_A], batch.arrays[MGS_B]);
        end_stage(step);
    }

    begin_stage(step, MGS_STAGE_CPU_SOLVE, chunk);
    worst = kernel->solve(&batch, is_checked ? &check : NULL, workspace);
    end_stage(step);
    return mgs_step_drain(problem, chunk, &buffers, step);
}
