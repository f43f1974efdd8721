/* One rank's solver: worker threads and, if there is a GPU, its pipeline, drawing from one queue of tasks.
 * One thread at a time, its owner, may call these. */
#ifndef MGS_ENGINE_ENGINE_H
#define MGS_ENGINE_ENGINE_H

#include "engine/config.h"
#include "engine/queue.h"
#include "engine/timeline.h"

typedef struct mgs_engine mgs_engine;

/* All allocation, pinning and thread creation happen here. */
mgs_code mgs_engine_create(const mgs_engine_config *config, mgs_engine **created, mgs_error *error);

/* Settles first. Accepts null. */
void mgs_engine_destroy(mgs_engine *engine);

/* Solves one task, and blocks until it has ended. The engine must have no others. */
mgs_code mgs_engine_solve(mgs_engine *engine, mgs_task *task, mgs_error *error);

/* Does not block. The task is the engine's until it is collected or the engine is settled. */
void mgs_engine_push(mgs_engine *engine, mgs_task *task);

/* Says about how many more systems will be pushed, so that the end of a task is not taken for the end of the
 * work. It holds until the next call or settling. */
void mgs_engine_expect(mgs_engine *engine, int64_t systems);

/* Blocks up to `seconds` for a task to end. Gives null if none did, and at once after a failure. */
mgs_task *mgs_engine_collect(mgs_engine *engine, double seconds);

/* Starts nothing more, blocks until what was under way has ended, and forgets all tasks. Returns the first
 * failure since the last settling. If there was none, each task is done up to its `taken` systems. */
mgs_code mgs_engine_settle(mgs_engine *engine, mgs_error *error);

typedef struct mgs_engine_progress {
    int64_t backlog;                  /* systems that nobody has started on */
    int64_t cpu_systems, gpu_systems; /* ended since the last reset */
    bool failed;
} mgs_engine_progress;

mgs_engine_progress mgs_engine_progress_of(mgs_engine *engine);

/* For an engine with no tasks. */
const mgs_timeline *mgs_engine_timeline(const mgs_engine *engine);
void mgs_engine_reset_counts(mgs_engine *engine);

const mgs_sizing *mgs_engine_sizing(const mgs_engine *engine);
const char *mgs_engine_cpu_kernel(const mgs_engine *engine);

#endif
