#include "mpi/distribute/assigned_range.h"

#include "base/clock.h"

#include <math.h>

#define HELD_BYTES (64 * MGS_MIB)
#define SHORTEST_WAIT_SECONDS 20e-6
#define LONGEST_WAIT_SECONDS 1e-3

bool mgs_assigned_ranges_want_more(const mgs_assigned_ranges *assignments, mgs_engine *engine) {
    int64_t held = 0;
    for (int i = 0; i < MGS_MAX_ASSIGNED_RANGES; i++) {
        const mgs_assigned_range *assignment = &assignments->assignment[i];
        held += (assignment->grant ? assignment->grant->send.bytes : 0) + assignment->edges.bytes;
    }
    return assignments->count < MGS_MAX_ASSIGNED_RANGES && held < HELD_BYTES &&
           mgs_engine_progress_of(engine).backlog <= assignments->latest_size / 2;
}

mgs_assigned_range *mgs_assigned_ranges_add(mgs_assigned_ranges *assignments, mgs_range range,
                                            const mgs_hashing *hashing) {
    mgs_assigned_range *assignment = assignments->assignment;
    while (assignment->task.range.count > 0)
        assignment++;
    assignment->task.range = range;
    assignment->receipts.hashing = hashing;
    assignments->count++;
    assignments->latest_size = range.count;
    return assignment;
}

static int64_t smallest_chunk(const mgs_sizing *sizing) {
    if (sizing->gpu_chunk == 0)
        return sizing->cpu_chunk;
    return mgs_min(mgs_min(sizing->cpu_chunk, sizing->gpu_chunk),
                   mgs_min(sizing->fill_piece, sizing->drain_piece));
}

void mgs_assigned_range_push(mgs_assigned_range *assignment, mgs_engine *engine) {
    if (assignment->receipts.hashing)
        assignment->task.observer = mgs_task_receipts_start(&assignment->receipts, assignment->task.range,
                                                            smallest_chunk(mgs_engine_sizing(engine)));
    mgs_engine_push(engine, &assignment->task);
}

int mgs_assigned_range_end_receipts(mgs_assigned_range *assignment, mgs_range part) {
    return assignment->receipts.hashing ? mgs_task_receipts_end(&assignment->receipts, part.count) : 0;
}

void mgs_assigned_ranges_remove(mgs_assigned_ranges *assignments, mgs_assigned_range *assignment) {
    mgs_message_release(assignment->grant);
    mgs_message_release(assignment->result);
    *assignment = (mgs_assigned_range){0};
    assignments->count--;
}

void mgs_failure_keep(mgs_error *kept, mgs_code code, const mgs_error *error) {
    if (code != MGS_OK && (kept->code == MGS_OK || (kept->code == MGS_STOPPED && code != MGS_STOPPED))) {
        *kept = *error;
        kept->code = code;
    }
}

mgs_code mgs_assigned_ranges_harvest(mgs_assigned_ranges *assignments, mgs_engine *engine, bool go_on,
                                     mgs_reaper *reap, void *context, mgs_error *error) {
    mgs_error later;
    error->code = mgs_engine_settle(engine, error);
    for (int i = 0; i < MGS_MAX_ASSIGNED_RANGES; i++) {
        mgs_task *task = &assignments->assignment[i].task;
        const mgs_range part = {task->range.first, task->taken};
        /* A task with a chunk that failed has a hole, and nothing says where. */
        if (part.count == 0 || mgs_status_counts_systems(&task->status_counts) != part.count)
            continue;
        mgs_failure_keep(error, reap(context, &assignments->assignment[i], part, &later), &later);
        task->range = (mgs_range){part.first + part.count, task->range.count - part.count};
        task->taken = 0;
        if (task->range.count == 0)
            mgs_assigned_ranges_remove(assignments, &assignments->assignment[i]);
    }

    for (int i = 0; i < MGS_MAX_ASSIGNED_RANGES; i++) {
        mgs_assigned_range *assignment = &assignments->assignment[i];
        if (assignment->task.range.count > 0 && go_on && error->code == MGS_OK)
            mgs_assigned_range_push(assignment, engine);
        else if (assignment->task.range.count > 0)
            mgs_assigned_ranges_remove(assignments, assignment);
    }
    return error->code;
}

double mgs_assigned_ranges_patience(const mgs_outbox *outbox, double busy_at) {
    if (outbox->bytes > 0) /* a long message moves only while its sender calls MPI */
        return SHORTEST_WAIT_SECONDS;
    return fmin(SHORTEST_WAIT_SECONDS + (mgs_clock_now() - busy_at) / 4, LONGEST_WAIT_SECONDS);
}
