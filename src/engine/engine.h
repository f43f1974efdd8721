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

/* Solves one task, and blocks until it has ended. The engine must have no others. The calling thread solves a
 * small task itself, so it must be in the default floating-point modes. */
mgs_code mgs_engine_solve(mgs_engine *engine, mgs_task *task, mgs_error *error);

/* Does not block. The task is the engine's until it is collected or the engine is settled. */
void mgs_engine_push(mgs_engine *engine, mgs_task *task);

/* Says about how many more systems will be pushed, so that the end of a task is not taken for the end of the
 * work. It holds until the next call or settling. */
void mgs_engine_expect(mgs_engine *engine, int64_t systems);

/* Has a wait for a task end early, once, when fewer than this many systems are left that nobody has begun. */
void mgs_engine_wake_below(mgs_engine *engine, int64_t systems);

/* Blocks up to `seconds` for a task to end. Gives null if none did, and at once after a failure or the end of
 * an errand. */
mgs_task *mgs_engine_collect(mgs_engine *engine, double seconds);

/* Starts nothing more, blocks until what was under way has ended, and forgets all tasks. Returns the first
 * failure since the last settling. If there was none, each task is done up to its `taken` systems. */
mgs_code mgs_engine_settle(mgs_engine *engine, mgs_error *error);

/* Something for a worker to do before it solves more. Neither failures nor settling affect it. */
typedef struct mgs_errand {
    void (*run)(struct mgs_errand *errand);

    /* The engine's. */
    bool ended;
    STAILQ_ENTRY(mgs_errand) link;
} mgs_errand;

/* Neither blocks. The errand must stay in place until it has ended. */
void mgs_engine_start_errand(mgs_engine *engine, mgs_errand *errand);
bool mgs_engine_errand_has_ended(mgs_engine *engine, const mgs_errand *errand);

/* Gives memory for messages, which the engine keeps for the next call. Unless `pinned` is null, it is pinned
 * where a GPU allows that. For an engine with no tasks. */
mgs_code mgs_engine_lend_memory(mgs_engine *engine, int64_t bytes, char **memory, bool *pinned,
                                mgs_error *error);
int64_t mgs_engine_lent_bytes(const mgs_engine *engine);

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
