/* The host's steps for one chunk: from the source, through the CPU kernel, to the sink. Thread-safe. */
#ifndef MGS_ENGINE_STEPS_H
#define MGS_ENGINE_STEPS_H

#include "engine/config.h"
#include "engine/queue.h"
#include "engine/timeline.h"

/* A chunk's arrays in host memory. Those that it does not have may be null. */
typedef struct mgs_buffers {
    void *arrays[MGS_ROLES];
    double *worst;
} mgs_buffers;

/* What a step reports back to the engine. */
typedef struct mgs_step {
    int lane;
    mgs_spans spans;
    mgs_status_counts status_counts; /* set by the steps that end at the sink */
    mgs_error error;
} mgs_step;

/* Packs the chunk's input into `buffers`, from a reader or from memory, which it copies past the cache
 * unless `keeps_in_cache`. */
mgs_code mgs_step_fill(const mgs_problem *problem, const mgs_chunk *chunk, const mgs_buffers *buffers,
                       bool keeps_in_cache, mgs_step *step);

/* Hands the output to the sink. Arrays that are the sink's own memory are left where they are. */
mgs_code mgs_step_drain(const mgs_problem *problem, const mgs_chunk *chunk, const mgs_buffers *buffers,
                        mgs_step *step);

/* The whole way on this thread. `memory` holds the chunk as mgs_engine_layout places it. */
mgs_code mgs_step_solve(const mgs_engine_config *config, const mgs_cpu_kernel *kernel, const mgs_chunk *chunk,
                        char *memory, void *workspace, mgs_step *step);

/* Puts the chunk's part of a source or sink in memory in the place of those arrays that it has. */
void mgs_step_use_source(const mgs_problem *problem, const mgs_chunk *chunk, void *arrays[MGS_ROLES]);
void mgs_step_use_sink(const mgs_problem *problem, const mgs_chunk *chunk, void *arrays[MGS_ROLES]);

#endif
