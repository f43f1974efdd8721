#include "engine/state.h"

#include <inttypes.h>
#include <math.h>

mgs_chunk mgs_state_take(mgs_engine *engine, int64_t systems) {
    const mgs_chunk chunk = mgs_queue_take(&engine->queue, systems);
    if (engine->queue.backlog < engine->wake_below) {
        engine->wake_below = 0;
        mgs_state_call_owner(engine);
    }
    return chunk;
}

mgs_slot *mgs_state_claim_slot(mgs_engine *engine, bool staged) {
    const mgs_task *task = mgs_queue_front(&engine->queue);
    if (!task || STAILQ_EMPTY(&engine->free) || mgs_pipeline_stages(&task->source) != staged)
        return NULL;
    int64_t systems = mgs_balance_for_gpu(&engine->balance, engine->queue.backlog, staged);
    if (systems <= 0)
        return NULL;
    mgs_slot *slot = mgs_slot_pop(&engine->free);
    mgs_pipeline_assign(engine->pipeline, slot, mgs_state_take(engine, systems));
    mgs_balance_gpu_took(&engine->balance, slot->chunk.range.count, staged);
    return slot;
}

void mgs_state_release_slot(mgs_engine *engine, mgs_slot *slot, const mgs_status_counts *counts) {
    engine->balance.gpu_pending -= slot->chunk.range.count;
    engine->gpu_systems += counts ? slot->chunk.range.count : 0;
    mgs_pipeline_release_input(engine->pipeline, slot);
    mgs_state_end_chunk(engine, &slot->chunk, counts);
    STAILQ_INSERT_HEAD(&engine->free, slot, link); /* the slot most likely to be in the cache is used next */
}

void mgs_state_end_chunk(mgs_engine *engine, const mgs_chunk *chunk, const mgs_status_counts *counts) {
    /* A lone worker has no chunk out between any two, and waking the owner each time would slow it. */
    if (mgs_queue_return(&engine->queue, chunk, counts) ||
        (engine->queue.chunks_out == 0 && engine->queue.backlog == 0))
        pthread_cond_signal(&engine->wake_owner);
}

double mgs_state_record(mgs_engine *engine, mgs_code code, const mgs_step *step) {
    if (code != MGS_OK && !mgs_state_failed(engine)) {
        engine->failure = step->error;
        mgs_queue_clear(&engine->queue);
        pthread_cond_signal(&engine->wake_feeder);
        pthread_cond_signal(&engine->wake_owner);
    }
    double total = 0;
    for (int i = 0; i < step->spans.count; i++) {
        const mgs_span *span = &step->spans.span[i];
        const bool on_gpu = mgs_stage_is_on_gpu(span->stage);
        const double seconds = mgs_timeline_add(&engine->timeline, span);
        total = on_gpu ? fmax(total, seconds) : total + seconds;
        mgs_log_line(engine->config.log, MGS_LOG_CHUNKS,
                     "%s %d: %s of %" PRId64 " systems from %" PRId64 " in %.3f ms",
                     on_gpu ? "stream" : "worker", span->lane, mgs_stage_name(span->stage), span->range.count,
                     span->range.first, 1e3 * (span->end - span->start));
    }
    return total;
}
