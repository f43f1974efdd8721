#include "engine/steps.h"

#include "base/clock.h"
#include "base/copy.h"
#include "device/marker.h"

static void begin_stage(mgs_step *step, mgs_stage stage, const mgs_chunk *chunk) {
    mgs_marker_push(mgs_stage_name(stage));
    step->spans.span[step->spans.count] = (mgs_span){stage, step->lane, chunk->range, mgs_clock_now(), 0};
}

static void end_stage(mgs_step *step) {
    step->spans.span[step->spans.count++].end = mgs_clock_now();
    mgs_marker_pop();
}

static void copy(void *to, const void *from, int64_t bytes) {
    if (to && to != from && bytes > 0)
        mgs_copy_streaming(to, from, bytes);
}

static void *later(void *array, int64_t bytes) {
    return array ? (char *)array + bytes : NULL;
}

mgs_buffers mgs_buffers_from(const mgs_problem *problem, const mgs_buffers *buffers, int64_t skipped) {
    return (mgs_buffers){
        .a = later(buffers->a, skipped * mgs_problem_matrix_bytes(problem)),
        .b = later(buffers->b, skipped * mgs_problem_rhs_bytes(problem)),
        .x = later(buffers->x, skipped * mgs_problem_result_bytes(problem)),
        .status = later(buffers->status, skipped * (int64_t)sizeof(int32_t)),
        .worst = buffers->worst,
        .pivots_in = later(buffers->pivots_in, skipped * mgs_problem_pivots_in_bytes(problem)),
        .pivots_out = later(buffers->pivots_out, skipped * mgs_problem_pivots_out_bytes(problem))};
}

mgs_buffers mgs_step_source_memory(const mgs_problem *problem, const mgs_chunk *chunk) {
    const mgs_source *source = &chunk->task->source;
    const mgs_buffers all = {
        .a = (void *)source->a, .b = (void *)source->b, .pivots_in = (int32_t *)source->pivots};
    return mgs_buffers_from(problem, &all, chunk->range.first - source->origin);
}

mgs_buffers mgs_step_sink_memory(const mgs_problem *problem, const mgs_chunk *chunk) {
    const mgs_sink *sink = &chunk->task->sink;
    const mgs_buffers all = {.x = sink->x, .status = sink->status, .pivots_out = sink->pivots};
    return mgs_buffers_from(problem, &all, chunk->range.first);
}

static void show_input(const mgs_chunk *chunk, const mgs_buffers *buffers) {
    const mgs_observer *observer = &chunk->task->observer;
    if (observer->see_input)
        observer->see_input(observer->context, chunk->range, buffers->a, buffers->b);
}

mgs_code mgs_step_fill(const mgs_problem *problem, const mgs_chunk *chunk, const mgs_buffers *buffers,
                       mgs_step *step) {
    const mgs_source *source = &chunk->task->source;
    mgs_code code = MGS_OK;
    begin_stage(step, MGS_STAGE_READ, chunk);
    if (source->kind == MGS_SOURCE_READER) {
        code = source->read(source->context, chunk->range, buffers->a, buffers->b, &step->error);
        if (mgs_problem_pivots_in_bytes(problem))
            source->read_pivots(source->context, chunk->range, buffers->pivots_in);
        show_input(chunk, buffers);
    } else {
        const mgs_buffers from = mgs_step_source_memory(problem, chunk);
        show_input(chunk, &from);
        copy(buffers->a, from.a, chunk->range.count * mgs_problem_matrix_bytes(problem));
        copy(buffers->b, from.b, chunk->range.count * mgs_problem_rhs_bytes(problem));
        copy(buffers->pivots_in, from.pivots_in, chunk->range.count * mgs_problem_pivots_in_bytes(problem));
    }
    end_stage(step);
    return code;
}

mgs_code mgs_step_drain(const mgs_problem *problem, const mgs_chunk *chunk, const mgs_buffers *buffers,
                        mgs_step *step) {
    const mgs_sink *sink = &chunk->task->sink;
    mgs_code code = MGS_OK;
    begin_stage(step, MGS_STAGE_WRITE, chunk);
    step->tally = mgs_tally_of(chunk->range, buffers->status, *buffers->worst);
    const mgs_observer *observer = &chunk->task->observer;
    if (observer->see_output)
        observer->see_output(observer->context, chunk->range, buffers->x, buffers->status);
    if (sink->kind == MGS_SINK_WRITER) {
        code = sink->write(sink->context, chunk->range, buffers->x, buffers->status, &step->error);
        if (mgs_problem_pivots_out_bytes(problem))
            sink->write_pivots(sink->context, chunk->range, buffers->pivots_out);
    } else if (sink->kind == MGS_SINK_MEMORY) {
        const mgs_buffers to = mgs_step_sink_memory(problem, chunk);
        copy(to.x, buffers->x, chunk->range.count * mgs_problem_result_bytes(problem));
        copy(to.pivots_out, buffers->pivots_out, chunk->range.count * mgs_problem_pivots_out_bytes(problem));
        copy(to.status, buffers->status, chunk->range.count * (int64_t)sizeof(int32_t));
    }
    end_stage(step);
    return code;
}

mgs_code mgs_step_solve(const mgs_plan *plan, const mgs_cpu_kernel *kernel, const mgs_chunk *chunk,
                        char *memory, void *workspace, mgs_step *step) {
    const mgs_problem *problem = &plan->problem;
    const mgs_source *source = &chunk->task->source;
    const mgs_chunk_layout at = mgs_plan_layout(problem, chunk->range.count);
    int32_t *pivots = (int32_t *)(memory + at.pivots);
    mgs_buffers input = {.a = memory, .b = memory + at.b, .pivots_in = pivots};
    mgs_buffers output = {.x = memory + at.x, .pivots_out = pivots};
    if (chunk->task->sink.kind == MGS_SINK_MEMORY)
        output = mgs_step_sink_memory(problem, chunk);
    if (!output.status)
        output.status = (int32_t *)(memory + at.status);

    if (source->kind == MGS_SOURCE_MEMORY) {
        input = mgs_step_source_memory(problem, chunk);
        show_input(chunk, &input);
    } else if (source->kind == MGS_SOURCE_READER) {
        MGS_TRY(mgs_step_fill(problem, chunk, &input, step));
    } else {
        begin_stage(step, MGS_STAGE_CPU_GENERATE, chunk);
        kernel->generate(&source->generator, problem, chunk->range.first, chunk->range.count, input.a,
                         input.b);
        end_stage(step);
    }

    const mgs_batch batch = {*problem,
                             chunk->range.count,
                             input.a,
                             input.b,
                             output.x,
                             output.status,
                             mgs_problem_pivots_in_bytes(problem) ? input.pivots_in : output.pivots_out};
    mgs_check check;
    begin_stage(step, MGS_STAGE_CPU_SOLVE, chunk);
    double worst =
        kernel->solve(&batch, mgs_plan_check(plan, chunk->range.first, &check) ? &check : NULL, workspace);
    end_stage(step);

    output.worst = &worst;
    return mgs_step_drain(problem, chunk, &output, step);
}
