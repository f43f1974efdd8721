/* A ring of pinned slots, and the streams that carry a slot up, through the kernels and down again. One
 * thread at a time may call it. Which slot is free, filled or in flight is the caller's business. */
#ifndef MGS_ENGINE_PIPELINE_H
#define MGS_ENGINE_PIPELINE_H

#include "engine/steps.h"

typedef enum mgs_mark {
    MGS_MARK_UPLOADING,
    MGS_MARK_UPLOADED,
    MGS_MARK_SOLVING,
    MGS_MARK_SOLVED,
    MGS_MARK_CHECKED,
    MGS_MARK_DOWNLOADING,
    MGS_MARK_DOWNLOADED,
    MGS_MARKS
} mgs_mark;

typedef struct mgs_slot {
    mgs_chunk chunk;
    mgs_buffers host; /* where the chunk's input is uploaded from and its output downloaded to */
    STAILQ_ENTRY(mgs_slot) link;
    int64_t claimed, finished; /* systems, while the workers fill it and again while they drain it */
    mgs_status_counts status_counts;

    char *pinned_input; /* only from the start of filling to the end of the upload; otherwise null */
    char *pinned_output, *device;
    int turn; /* which of the solve streams */
    mgs_event *marks[MGS_MARKS];
} mgs_slot;

STAILQ_HEAD(mgs_slot_list, mgs_slot);

typedef struct mgs_pipeline mgs_pipeline;

/* Allocates and pins all that it will ever need, and lists its slots. Destroy it even if this fails. */
mgs_code mgs_pipeline_create(const mgs_engine_config *config, const mgs_sizing *sizing,
                             struct mgs_slot_list *slots, mgs_pipeline **created, mgs_error *error);

/* Blocks until the streams are empty. Accepts null. */
void mgs_pipeline_destroy(mgs_pipeline *pipeline);

/* Whether a slot must be filled before it is submitted; if not, the GPU reads or makes the input itself. */
static inline bool mgs_pipeline_stages(const mgs_source *source) {
    return source->kind == MGS_SOURCE_READER || (source->kind == MGS_SOURCE_MEMORY && !source->pinned);
}

/* These two may run beside the other functions, but not beside each other. The first gives a free slot its
 * chunk. The second takes back its pinned input, if it has any, which the GPU must have done with. */
void mgs_pipeline_assign(mgs_pipeline *pipeline, mgs_slot *slot, mgs_chunk chunk);
void mgs_pipeline_release_input(mgs_pipeline *pipeline, mgs_slot *slot);

/* Enqueues the slot's whole way without blocking. */
mgs_code mgs_pipeline_submit(mgs_pipeline *pipeline, mgs_slot *slot, mgs_error *error);

/* Says whether a submitted slot's input has reached the GPU. Does not block. */
mgs_code mgs_pipeline_poll_upload(mgs_pipeline *pipeline, const mgs_slot *slot, bool *uploaded,
                                  mgs_error *error);

/* Says whether the slot's output has reached the host, and if so when each stage ran. Does not block. */
mgs_code mgs_pipeline_poll(mgs_pipeline *pipeline, mgs_slot *slot, bool *landed, mgs_step *step);

/* After a failure: blocks until the GPU has let go of all host memory. */
void mgs_pipeline_quiesce(mgs_pipeline *pipeline);

#endif
