#include "mpi/parcel.h"

#include "base/clock.h"

#include <math.h>

#define HELD_BYTES (64 * MGS_MIB)
#define SHORTEST_WAIT_SECONDS 20e-6
#define LONGEST_WAIT_SECONDS 1e-3

bool mgs_parcels_want_more(const mgs_parcels *parcels, mgs_engine *engine) {
    int64_t held = 0;
    for (int i = 0; i < MGS_MAX_PARCELS; i++) {
        const mgs_parcel *parcel = &parcels->parcel[i];
        held += (parcel->grant ? parcel->grant->send.bytes : 0) + parcel->edges.bytes;
    }
    return parcels->count < MGS_MAX_PARCELS && held < HELD_BYTES &&
           mgs_engine_progress_of(engine).backlog <= parcels->latest_size / 2;
}

mgs_parcel *mgs_parcels_add(mgs_parcels *parcels, mgs_range range, const mgs_hashing *hashing) {
    mgs_parcel *parcel = parcels->parcel;
    while (parcel->task.range.count > 0)
        parcel++;
    parcel->task.range = range;
    parcel->receipts.hashing = hashing;
    parcels->count++;
    parcels->latest_size = range.count;
    return parcel;
}

static int64_t smallest_chunk(const mgs_sizing *sizing) {
    if (sizing->gpu_chunk == 0)
        return sizing->cpu_chunk;
    return mgs_min(mgs_min(sizing->cpu_chunk, sizing->gpu_chunk),
                   mgs_min(sizing->fill_piece, sizing->drain_piece));
}

void mgs_parcel_push(mgs_parcel *parcel, mgs_engine *engine) {
    if (parcel->receipts.hashing)
        parcel->task.observer = mgs_task_receipts_start(&parcel->receipts, parcel->task.range,
                                                        smallest_chunk(mgs_engine_sizing(engine)));
    mgs_engine_push(engine, &parcel->task);
}

int mgs_parcel_end_receipts(mgs_parcel *parcel, mgs_range part) {
    return parcel->receipts.hashing ? mgs_task_receipts_end(&parcel->receipts, part.count) : 0;
}

void mgs_parcels_remove(mgs_parcels *parcels, mgs_parcel *parcel) {
    mgs_message_release(parcel->grant);
    mgs_message_release(parcel->result);
    *parcel = (mgs_parcel){0};
    parcels->count--;
}

void mgs_failure_keep(mgs_error *kept, mgs_code code, const mgs_error *error) {
    if (code != MGS_OK && (kept->code == MGS_OK || (kept->code == MGS_STOPPED && code != MGS_STOPPED))) {
        *kept = *error;
        kept->code = code;
    }
}

mgs_code mgs_parcels_harvest(mgs_parcels *parcels, mgs_engine *engine, bool go_on, mgs_reaper *reap,
                             void *context, mgs_error *error) {
    mgs_error later;
    error->code = mgs_engine_settle(engine, error);
    for (int i = 0; i < MGS_MAX_PARCELS; i++) {
        mgs_task *task = &parcels->parcel[i].task;
        const mgs_range part = {task->range.first, task->taken};
        /* A task with a chunk that failed has a hole, and nothing says where. */
        if (part.count == 0 || mgs_tally_systems(&task->tally) != part.count)
            continue;
        mgs_failure_keep(error, reap(context, &parcels->parcel[i], part, &later), &later);
        task->range = (mgs_range){part.first + part.count, task->range.count - part.count};
        task->taken = 0;
        if (task->range.count == 0)
            mgs_parcels_remove(parcels, &parcels->parcel[i]);
    }

    for (int i = 0; i < MGS_MAX_PARCELS; i++) {
        mgs_parcel *parcel = &parcels->parcel[i];
        if (parcel->task.range.count > 0 && go_on && error->code == MGS_OK)
            mgs_parcel_push(parcel, engine);
        else if (parcel->task.range.count > 0)
            mgs_parcels_remove(parcels, parcel);
    }
    return error->code;
}

double mgs_parcels_patience(const mgs_outbox *outbox, double busy_at) {
    if (outbox->bytes > 0) /* a long message moves only while its sender calls MPI */
        return SHORTEST_WAIT_SECONDS;
    return fmin(SHORTEST_WAIT_SECONDS + (mgs_clock_now() - busy_at) / 4, LONGEST_WAIT_SECONDS);
}
