#include "engine/pipeline.h"

#include "base/clock.h"
#include "base/pages.h"
#include "device/auxiliary.h"

#include <stdlib.h>

/* Event times are single precision, so they are measured from an epoch that is never older than this. */
#define EPOCH_SECONDS 5.0

struct mgs_pipeline {
    const mgs_engine_config *config;
    mgs_sizing sizing;
    mgs_device *device;
    mgs_auxiliary *auxiliary;

    /* The solve streams come first. The dedicated modes add one for uploads and one for downloads. */
    mgs_stream *streams[MGS_MAX_STREAMS + 2];
    int stream_count;
    int64_t submitted;

    mgs_stream *epoch_stream;
    mgs_event *epoch;
    double epoch_time;

    mgs_bytes host_memory;
    bool pinned;
    /* The last is used next, so that few go round, and those are likely to be in the cache. */
    char *spare_inputs[MGS_MAX_SLOTS];
    int spare_count;
    char *device_memory, *scratch;
    int64_t scratch_bytes; /* for each solve stream */
    mgs_slot slots[];
};

static mgs_code renew_epoch(mgs_pipeline *pipeline, mgs_error *error) {
    mgs_device *device = pipeline->device;
    MGS_TRY(device->ops->event_record(device, pipeline->epoch_stream, pipeline->epoch, error));
    MGS_TRY(device->ops->stream_finish(device, pipeline->epoch_stream, error));
    pipeline->epoch_time = mgs_clock_now();
    return MGS_OK;
}

static mgs_code allocate_slots(mgs_pipeline *pipeline, struct mgs_slot_list *slots, mgs_error *error) {
    const mgs_sizing *sizing = &pipeline->sizing;
    mgs_device *device = pipeline->device;
    const mgs_chunk_layout at = mgs_engine_layout(&pipeline->config->problem, sizing->gpu_chunk);
    const int64_t input_bytes = pipeline->config->generated ? 0 : at.worst,
                  host_bytes = input_bytes + at.end - at.worst;

    void *device_memory = NULL;
    MGS_TRY(device->ops->allocate(device, sizing->device_bytes, &device_memory, error));
    pipeline->device_memory = device_memory;
    pipeline->scratch = pipeline->device_memory + sizing->slots * at.end;
    pipeline->scratch_bytes = (sizing->device_bytes - sizing->slots * at.end) / sizing->solve_streams;

    MGS_TRY(mgs_pages_allocate(sizing->slots * host_bytes, "the GPU's slots", &pipeline->host_memory, error));
    pipeline->pinned =
        device->ops->pin(device, pipeline->host_memory.data, pipeline->host_memory.size, error) == MGS_OK;
    if (!pipeline->pinned)
        mgs_log_note(pipeline->config->log,
                     "host memory could not be pinned, so copies to the GPU will be slow (%s)",
                     error->message);

    for (int i = 0; i < sizing->slots; i++) {
        mgs_slot *slot = &pipeline->slots[i];
        char *host = (char *)pipeline->host_memory.data + i * host_bytes;
        pipeline->spare_inputs[pipeline->spare_count++] = host;
        slot->pinned_output = host + input_bytes;
        slot->device = pipeline->device_memory + i * at.end;
        STAILQ_INSERT_TAIL(slots, slot, link);
        for (int mark = 0; mark < MGS_MARKS; mark++)
            MGS_TRY(device->ops->event_create(device, true, &slot->marks[mark], error));
    }
    return MGS_OK;
}

mgs_code mgs_pipeline_create(const mgs_engine_config *config, const mgs_sizing *sizing,
                             struct mgs_slot_list *slots, mgs_pipeline **created, mgs_error *error) {
    mgs_pipeline *pipeline = *created =
        calloc(1, sizeof *pipeline + (size_t)sizing->slots * sizeof(mgs_slot));
    if (!pipeline)
        return mgs_error_memory(error, "the GPU pipeline");
    mgs_device *device = pipeline->device = config->device;
    pipeline->config = config;
    pipeline->sizing = *sizing;
    pipeline->stream_count =
        sizing->solve_streams + (config->options.stream_mode == MGS_STREAMS_ROUND_ROBIN ? 0 : 2);

    MGS_TRY(mgs_auxiliary_open(device, &config->problem, &pipeline->auxiliary, error));
    for (int i = 0; i < pipeline->stream_count; i++)
        MGS_TRY(device->ops->stream_create(device, &pipeline->streams[i], error));
    MGS_TRY(device->ops->stream_create(device, &pipeline->epoch_stream, error));
    MGS_TRY(device->ops->event_create(device, true, &pipeline->epoch, error));
    MGS_TRY(allocate_slots(pipeline, slots, error));
    return renew_epoch(pipeline, error);
}

void mgs_pipeline_destroy(mgs_pipeline *pipeline) {
    if (!pipeline)
        return;
    mgs_device *device = pipeline->device;
    for (int i = 0; i < pipeline->stream_count; i++)
        device->ops->stream_destroy(device, pipeline->streams[i]);
    device->ops->stream_destroy(device, pipeline->epoch_stream);
    device->ops->event_destroy(device, pipeline->epoch);
    for (int i = 0; i < pipeline->sizing.slots; i++)
        for (int mark = 0; mark < MGS_MARKS; mark++)
            device->ops->event_destroy(device, pipeline->slots[i].marks[mark]);
    if (pipeline->pinned)
        device->ops->unpin(device, pipeline->host_memory.data);
    mgs_pages_release(&pipeline->host_memory);
    device->ops->release(device, pipeline->device_memory);
    mgs_auxiliary_close(pipeline->auxiliary);
    free(pipeline);
}

static bool downloads_in_place(const mgs_sink *sink) {
    return sink->kind == MGS_SINK_MEMORY && sink->pinned;
}

void mgs_pipeline_assign(mgs_pipeline *pipeline, mgs_slot *slot, mgs_chunk chunk) {
    const mgs_problem *problem = &pipeline->config->problem;
    const mgs_chunk_layout at = mgs_engine_layout(problem, chunk.range.count);
    if (mgs_pipeline_stages(&chunk.task->source))
        slot->pinned_input = pipeline->spare_inputs[--pipeline->spare_count];
    slot->chunk = chunk;
    slot->claimed = slot->finished = 0;
    slot->status_counts = (mgs_status_counts){0};
    slot->host = (mgs_buffers){.worst = (double *)slot->pinned_output};
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        if (mgs_direction_of(problem->operation, role) == MGS_WRITTEN)
            slot->host.arrays[role] = slot->pinned_output + (at.start[role] - at.worst);
        else if (slot->pinned_input)
            slot->host.arrays[role] = slot->pinned_input + at.start[role];
    }
    if (!slot->pinned_input)
        mgs_step_use_source(problem, &chunk, slot->host.arrays);
    if (downloads_in_place(&chunk.task->sink)) {
        void *status = slot->host.arrays[MGS_STATUS];
        mgs_step_use_sink(problem, &chunk, slot->host.arrays);
        slot->host.arrays[MGS_STATUS] = status;
    }
}

void mgs_pipeline_release_input(mgs_pipeline *pipeline, mgs_slot *slot) {
    if (!slot->pinned_input)
        return;
    pipeline->spare_inputs[pipeline->spare_count++] = slot->pinned_input;
    slot->pinned_input = NULL;
    for (mgs_role role = 0; role < MGS_ROLES; role++) /* so that no sink is shown another chunk's input */
        if (mgs_direction_of(pipeline->config->problem.operation, role) != MGS_WRITTEN)
            slot->host.arrays[role] = NULL;
}

/* Indices into `streams`. */
typedef struct route {
    int upload, solve, download;
} route;

static route route_of(const mgs_pipeline *pipeline, const mgs_slot *slot) {
    const int solve = slot->turn, first_dedicated = pipeline->sizing.solve_streams;
    if (pipeline->stream_count == first_dedicated)
        return (route){solve, solve, solve};
    const bool generated = slot->chunk.task->source.kind == MGS_SOURCE_GENERATOR;
    return (route){generated ? solve : first_dedicated, solve, first_dedicated + 1};
}

static mgs_code mark(mgs_pipeline *pipeline, mgs_slot *slot, int stream, mgs_mark which, mgs_error *error) {
    return pipeline->device->ops->event_record(pipeline->device, pipeline->streams[stream],
                                               slot->marks[which], error);
}

/* Makes the stream `to` wait for the mark `done` on the stream `from`, and marks the end of that wait. */
static mgs_code hand_over(mgs_pipeline *pipeline, mgs_slot *slot, int from, int to, mgs_mark done,
                          mgs_error *error) {
    if (from != to)
        MGS_TRY(pipeline->device->ops->stream_wait(pipeline->device, pipeline->streams[to], slot->marks[done],
                                                   error));
    return mark(pipeline, slot, to, (mgs_mark)(done + 1), error);
}

static mgs_code enqueue_input(mgs_pipeline *pipeline, const mgs_slot *slot, mgs_stream *stream,
                              const mgs_chunk_layout *at, mgs_error *error) {
    const mgs_problem *problem = &pipeline->config->problem;
    const mgs_source *source = &slot->chunk.task->source;
    const mgs_range range = slot->chunk.range;
    mgs_device *device = pipeline->device;
    if (source->kind == MGS_SOURCE_GENERATOR) {
        const mgs_generate_arguments arguments = {source->generator, *problem,
                                                  range.first,       range.count,
                                                  slot->device,      slot->device + at->start[MGS_B]};
        return mgs_auxiliary_generate(pipeline->auxiliary, stream, &arguments, error);
    }
    if (slot->pinned_input)
        return device->ops->upload(device, stream, slot->device, slot->pinned_input, at->worst, error);
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const int64_t bytes = range.count * mgs_problem_bytes_if(problem, role, MGS_READ);
        if (bytes > 0)
            MGS_TRY(device->ops->upload(device, stream, slot->device + at->start[role],
                                        slot->host.arrays[role], bytes, error));
    }
    return MGS_OK;
}

static mgs_code enqueue_kernels(mgs_pipeline *pipeline, mgs_slot *slot, int stream_index,
                                const mgs_chunk_layout *at, mgs_error *error) {
    mgs_stream *stream = pipeline->streams[stream_index];
    const mgs_batch batch =
        mgs_engine_batch(&pipeline->config->problem, slot->chunk.range.count, slot->device);
    mgs_check_arguments arguments = {.batch = mgs_gpu_batch_of(&batch),
                                     .worst = (double *)(slot->device + at->worst)};
    MGS_TRY(mgs_solver_enqueue(pipeline->config->solver, stream, &batch,
                               pipeline->scratch + slot->turn * pipeline->scratch_bytes, error));
    MGS_TRY(mark(pipeline, slot, stream_index, MGS_MARK_SOLVED, error));
    MGS_TRY(pipeline->device->ops->fill(pipeline->device, stream, arguments.worst, 0, sizeof(double), error));
    if (mgs_engine_check(pipeline->config, slot->chunk.range.first, &arguments.check))
        MGS_TRY(mgs_auxiliary_check(pipeline->auxiliary, stream, &arguments, error));
    return mark(pipeline, slot, stream_index, MGS_MARK_CHECKED, error);
}

static mgs_code enqueue_output(mgs_pipeline *pipeline, const mgs_slot *slot, mgs_stream *stream,
                               const mgs_chunk_layout *at, mgs_error *error) {
    const mgs_sink *sink = &slot->chunk.task->sink;
    const mgs_problem *problem = &pipeline->config->problem;
    const bool through_slot = sink->kind != MGS_SINK_NONE && !downloads_in_place(sink);
    mgs_device *device = pipeline->device;
    for (mgs_role role = 0; role < MGS_ROLES && downloads_in_place(sink); role++) {
        const int64_t bytes = slot->chunk.range.count * mgs_problem_bytes_if(problem, role, MGS_WRITTEN);
        if (bytes > 0 && role != MGS_STATUS)
            MGS_TRY(device->ops->download(device, stream, slot->host.arrays[role],
                                          slot->device + at->start[role], bytes, error));
    }
    return device->ops->download(device, stream, slot->pinned_output, slot->device + at->worst,
                                 (through_slot ? at->end : at->results) - at->worst, error);
}

/* A slot is assigned again only after the host has seen it land, so no stream waits for an earlier use. */
mgs_code mgs_pipeline_submit(mgs_pipeline *pipeline, mgs_slot *slot, mgs_error *error) {
    slot->turn = (int)(pipeline->submitted++ % pipeline->sizing.solve_streams);
    const route way = route_of(pipeline, slot);
    const mgs_chunk_layout at = mgs_engine_layout(&pipeline->config->problem, slot->chunk.range.count);
    if (mgs_clock_now() - pipeline->epoch_time > EPOCH_SECONDS)
        MGS_TRY(renew_epoch(pipeline, error));

    MGS_TRY(mark(pipeline, slot, way.upload, MGS_MARK_UPLOADING, error));
    MGS_TRY(enqueue_input(pipeline, slot, pipeline->streams[way.upload], &at, error));
    MGS_TRY(mark(pipeline, slot, way.upload, MGS_MARK_UPLOADED, error));

    MGS_TRY(hand_over(pipeline, slot, way.upload, way.solve, MGS_MARK_UPLOADED, error));
    MGS_TRY(enqueue_kernels(pipeline, slot, way.solve, &at, error));

    MGS_TRY(hand_over(pipeline, slot, way.solve, way.download, MGS_MARK_CHECKED, error));
    MGS_TRY(enqueue_output(pipeline, slot, pipeline->streams[way.download], &at, error));
    return mark(pipeline, slot, way.download, MGS_MARK_DOWNLOADED, error);
}

mgs_code mgs_pipeline_poll_upload(mgs_pipeline *pipeline, const mgs_slot *slot, bool *uploaded,
                                  mgs_error *error) {
    return pipeline->device->ops->event_query(pipeline->device, slot->marks[MGS_MARK_UPLOADED], uploaded,
                                              error);
}

mgs_code mgs_pipeline_poll(mgs_pipeline *pipeline, mgs_slot *slot, bool *landed, mgs_step *step) {
    mgs_device *device = pipeline->device;
    MGS_TRY(device->ops->event_query(device, slot->marks[MGS_MARK_DOWNLOADED], landed, &step->error));
    if (!*landed)
        return MGS_OK;

    double at[MGS_MARKS];
    for (int which = 0; which < MGS_MARKS; which++) {
        MGS_TRY(device->ops->event_seconds(device, pipeline->epoch, slot->marks[which], &at[which],
                                           &step->error));
        at[which] += pipeline->epoch_time;
    }
    const route way = route_of(pipeline, slot);
    const mgs_range range = slot->chunk.range;
    const mgs_stage input =
        slot->chunk.task->source.kind == MGS_SOURCE_GENERATOR ? MGS_STAGE_GPU_GENERATE : MGS_STAGE_UPLOAD;
    step->spans = (mgs_spans){
        mgs_engine_verifies(pipeline->config) ? 4 : 3,
        {{input, way.upload, range, at[MGS_MARK_UPLOADING], at[MGS_MARK_UPLOADED]},
         {MGS_STAGE_GPU_SOLVE, way.solve, range, at[MGS_MARK_SOLVING], at[MGS_MARK_SOLVED]},
         {MGS_STAGE_DOWNLOAD, way.download, range, at[MGS_MARK_DOWNLOADING], at[MGS_MARK_DOWNLOADED]},
         {MGS_STAGE_GPU_CHECK, way.solve, range, at[MGS_MARK_SOLVED], at[MGS_MARK_CHECKED]}}};
    return MGS_OK;
}

void mgs_pipeline_quiesce(mgs_pipeline *pipeline) {
    mgs_error ignored; /* the first failure is the one reported */
    for (int i = 0; i < pipeline->stream_count; i++)
        pipeline->device->ops->stream_finish(pipeline->device, pipeline->streams[i], &ignored);
}
