#include "mpi/distribute/assigned_range.h"

#include "base/clock.h"

#include <math.h>

#define HELD_BYTES (64 * MGS_MIB)
#define SHORTEST_WAIT_SECONDS 20e-6
#define LONGEST_WAIT_SECONDS 1e-3

bool mgs_assigned_want_more(const mgs_assigned_ranges *ranges, mgs_engine *engine) {
    int64_t bytes = 0;
    for (int i = 0; i < MGS_MAX_ASSIGNED_RANGES; i++) {
        const mgs_assigned_range *held = &ranges->range[i];
        bytes += (held->grant ? held->grant->send.bytes : 0) + held->edges.bytes;
    }
    return ranges->count < MGS_MAX_ASSIGNED_RANGES && bytes < HELD_BYTES &&
           mgs_engine_progress_of(engine).backlog <= ranges->latest_size / 2;
}

mgs_assigned_range *mgs_assigned_add(mgs_assigned_ranges *ranges, mgs_range range,
                                     const mgs_hashing *hashing) {
    mgs_assigned_range *held = ranges->range;
    while (held->task.range.count > 0)
        held++;
    held->task.range = range;
    held->receipts.hashing = hashing;
    ranges->count++;
    ranges->latest_size = range.count;
    return held;
}

static int64_t smallest_chunk(const mgs_sizing *sizing) {
    if (sizing->gpu_chunk == 0)
        return sizing->cpu_chunk;
    return mgs_min(mgs_min(sizing->cpu_chunk, sizing->gpu_chunk),
                   mgs_min(sizing->fill_piece, sizing->drain_piece));
}

void mgs_assigned_push(mgs_assigned_range *held, mgs_engine *engine) {
    if (held->receipts.hashing)
        held->task.observer = mgs_task_receipts_start(&held->receipts, held->task.range,
                                                      smallest_chunk(mgs_engine_sizing(engine)));
    mgs_engine_push(engine, &held->task);
}

int mgs_assigned_end_receipts(mgs_assigned_range *held, mgs_range part) {
    return held->receipts.hashing ? mgs_task_receipts_end(&held->receipts, part.count) : 0;
}

void mgs_assigned_remove(mgs_assigned_ranges *ranges, mgs_assigned_range *held) {
    mgs_message_release(held->grant);
    mgs_message_release(held->result);
    *held = (mgs_assigned_range){0};
    ranges->count--;
}

void mgs_failure_keep(mgs_error *kept, mgs_code code, const mgs_error *error) {
    if (code != MGS_OK && (kept->code == MGS_OK || (kept->code == MGS_STOPPED && code != MGS_STOPPED))) {
        *kept = *error;
        kept->code = code;
    }
}

mgs_code mgs_assigned_harvest(mgs_assigned_ranges *ranges, mgs_engine *engine, bool go_on, mgs_reaper *reap,
                              void *context, mgs_error *error) {
    mgs_error later;
    error->code = mgs_engine_settle(engine, error);
    for (int i = 0; i < MGS_MAX_ASSIGNED_RANGES; i++) {
        mgs_task *task = &ranges->range[i].task;
        const mgs_range part = {task->range.first, task->taken};
        /* A task with a chunk that failed has a hole, and nothing says where. */
        if (part.count == 0 || mgs_status_counts_systems(&task->status_counts) != part.count)
            continue;
        mgs_failure_keep(error, reap(context, &ranges->range[i], part, &later), &later);
        task->range = (mgs_range){part.first + part.count, task->range.count - part.count};
        task->taken = 0;
        if (task->range.count == 0)
            mgs_assigned_remove(ranges, &ranges->range[i]);
    }

    for (int i = 0; i < MGS_MAX_ASSIGNED_RANGES; i++) {
        mgs_assigned_range *held = &ranges->range[i];
        if (held->task.range.count > 0 && go_on && error->code == MGS_OK)
            mgs_assigned_push(held, engine);
        else if (held->task.range.count > 0)
            mgs_assigned_remove(ranges, held);
    }
    return error->code;
}

double mgs_patience(const mgs_outbox *outbox, double busy_at) {
    if (outbox->bytes > 0) /* a long message moves only while its sender calls MPI */
        return SHORTEST_WAIT_SECONDS;
    return fmin(SHORTEST_WAIT_SECONDS + (mgs_clock_now() - busy_at) / 4, LONGEST_WAIT_SECONDS);
}
