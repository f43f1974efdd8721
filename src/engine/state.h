/* What the engine's owner, its workers and its feeder share. Private to src/engine. */
#ifndef MGS_ENGINE_STATE_H
#define MGS_ENGINE_STATE_H

#include "engine/balance.h"
#include "engine/engine.h"
#include "engine/pipeline.h"

#include <pthread.h>

typedef struct mgs_worker {
    mgs_engine *engine;
    int index;
    pthread_t thread;
    mgs_bytes memory; /* the kernel's workspace, then one chunk */
    char *chunk;
} mgs_worker;

struct mgs_engine {
    /* Fixed once the threads run. */
    mgs_engine_config config;
    mgs_sizing sizing;
    mgs_cpu_kernel kernel;
    mgs_pipeline *pipeline; /* the feeder's alone; null without a GPU */
    pthread_t feeder;
    bool feeder_started;
    int workers_started;

    mgs_bytes lent; /* the owner's alone */
    bool lent_is_pinned;

    pthread_mutex_t lock; /* guards all below but the workers' own memory */
    pthread_cond_t wake_worker, wake_feeder, wake_owner;
    mgs_queue queue;
    mgs_balance balance;
    mgs_timeline timeline;
    int64_t cpu_systems, gpu_systems;
    mgs_error failure;
    bool closing;
    STAILQ_HEAD(, mgs_errand) errands;
    int64_t wake_below;
    bool owner_is_due; /* so that it does not wait for what has already happened */

    /* A slot goes round these lists. The workers fill and drain it together, a piece each, so it is on none
     * between the claiming of its last piece and the end of all. */
    struct mgs_slot_list free, filling, filled, flying, landed;

    mgs_worker workers[];
};

/* Thread bodies, given an mgs_worker and an mgs_engine. */
void *mgs_worker_main(void *argument);
void *mgs_feeder_main(void *argument);

/* All that follow are called with the lock held. */

/* Solves one chunk on the calling thread with the worker's memory, releasing the lock meanwhile. */
void mgs_worker_solve(mgs_worker *worker, int64_t systems);

/* Cuts a chunk of up to `systems` from the queue. */
mgs_chunk mgs_state_take(mgs_engine *engine, int64_t systems);

/* Gives a free slot the next chunk if the GPU should take it and its source is, or is not, `staged`. */
mgs_slot *mgs_state_claim_slot(mgs_engine *engine, bool staged);

/* Frees the slot and ends its chunk. */
void mgs_state_release_slot(mgs_engine *engine, mgs_slot *slot, const mgs_status_counts *counts);

/* Takes a chunk back, with null `counts` if it was not solved. */
void mgs_state_end_chunk(mgs_engine *engine, const mgs_chunk *chunk, const mgs_status_counts *counts);

/* Books a step's spans and, if `code` says so, its failure. Returns the seconds of its longest stage if it
 * ran on the GPU, and of all its stages if not. */
double mgs_state_record(mgs_engine *engine, mgs_code code, const mgs_step *step);

static inline void mgs_state_call_owner(mgs_engine *engine) {
    engine->owner_is_due = true;
    pthread_cond_signal(&engine->wake_owner);
}

static inline bool mgs_state_failed(const mgs_engine *engine) {
    return engine->failure.code != MGS_OK;
}

static inline mgs_slot *mgs_slot_pop(struct mgs_slot_list *list) {
    mgs_slot *slot = STAILQ_FIRST(list);
    if (slot)
        STAILQ_REMOVE_HEAD(list, link);
    return slot;
}

#endif
