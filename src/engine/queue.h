/* Tasks waiting to be cut into chunks, and tasks that have ended. Not thread-safe. */
#ifndef MGS_ENGINE_QUEUE_H
#define MGS_ENGINE_QUEUE_H

#include "engine/status_counts.h"

#include <sys/queue.h>

/* A range of systems to move from a source to a sink. */
typedef struct mgs_task {
    mgs_range range;
    mgs_source source;
    mgs_sink sink;
    mgs_observer observer;
    mgs_status_counts status_counts; /* of the systems that have reached the sink */

    int64_t taken; /* chunks are cut from the front */
    STAILQ_ENTRY(mgs_task) link;
} mgs_task;

typedef struct mgs_chunk {
    mgs_task *task;
    mgs_range range;
} mgs_chunk;

/* It points into itself, so it must stay where it was cleared. */
typedef struct mgs_queue {
    STAILQ_HEAD(, mgs_task) waiting, ended;
    int64_t backlog; /* systems not yet taken */
    int64_t chunks_out;
} mgs_queue;

/* Forgets every task. Chunks that are out stay counted. */
void mgs_queue_clear(mgs_queue *queue);

void mgs_queue_push(mgs_queue *queue, mgs_task *task);

/* The task that the next chunk comes from, or null. */
static inline mgs_task *mgs_queue_front(const mgs_queue *queue) {
    return STAILQ_FIRST(&queue->waiting);
}

/* As many whole blocks of the task's observer as `most` systems hold, and at least one. */
int64_t mgs_task_whole_blocks(const mgs_task *task, int64_t most);

/* Cuts up to `most` systems, in whole blocks, from the front task, which must exist. */
mgs_chunk mgs_queue_take(mgs_queue *queue, int64_t most);

/* Takes a chunk back, with null `counts` if it was not solved. True if that ended its task. */
bool mgs_queue_return(mgs_queue *queue, const mgs_chunk *chunk, const mgs_status_counts *counts);

#endif
