#include "engine/queue.h"

#include "base/sizes.h"

#include <stddef.h>

void mgs_queue_clear(mgs_queue *queue) {
    STAILQ_INIT(&queue->waiting);
    STAILQ_INIT(&queue->ended);
    queue->backlog = 0;
}

void mgs_queue_push(mgs_queue *queue, mgs_task *task) {
    task->status_counts = (mgs_status_counts){0};
    task->taken = 0;
    queue->backlog += task->range.count;
    if (task->range.count > 0)
        STAILQ_INSERT_TAIL(&queue->waiting, task, link);
    else
        STAILQ_INSERT_TAIL(&queue->ended, task, link);
}

int64_t mgs_task_whole_blocks(const mgs_task *task, int64_t most) {
    const int64_t block = task->observer.block;
    return block ? mgs_max(most - most % block, block) : most;
}

mgs_chunk mgs_queue_take(mgs_queue *queue, int64_t most) {
    mgs_task *task = mgs_queue_front(queue);
    most = mgs_task_whole_blocks(task, most);
    mgs_chunk chunk = {task,
                       {task->range.first + task->taken, mgs_min(most, task->range.count - task->taken)}};
    task->taken += chunk.range.count;
    if (task->taken == task->range.count)
        STAILQ_REMOVE_HEAD(&queue->waiting, link);
    queue->backlog -= chunk.range.count;
    queue->chunks_out++;
    return chunk;
}

bool mgs_queue_return(mgs_queue *queue, const mgs_chunk *chunk, const mgs_status_counts *counts) {
    queue->chunks_out--;
    if (!counts)
        return false;
    mgs_status_counts_add(&chunk->task->status_counts, counts);
    if (mgs_status_counts_systems(&chunk->task->status_counts) < chunk->task->range.count)
        return false;
    STAILQ_INSERT_TAIL(&queue->ended, chunk->task, link);
    return true;
}
