/* The feeder thread makes every call to the GPU while tasks run, and moves no data itself. */
#include "engine/state.h"

#include "base/clock.h"
#include "device/device.h"

#include <math.h>
#include <sys/prctl.h>

/* It polls and naps, because spinning would take a core from the workers and a blocking wait could not be
 * cut short by a filled slot. */
#define SHORTEST_NAP_SECONDS 20e-6
#define LONGEST_NAP_SECONDS 500e-6
#define TIMER_SLACK_NANOSECONDS 2000

/* Filled slots go first; a source that needs no filling goes straight from the queue. */
static bool submit(mgs_engine *engine) {
    mgs_slot *slot = mgs_slot_pop(&engine->filled);
    if (!slot)
        slot = mgs_state_claim_slot(engine, false);
    if (!slot)
        return false;
    STAILQ_INSERT_TAIL(&engine->flying, slot, link);
    const mgs_task *next = mgs_queue_front(&engine->queue);
    if (next && mgs_pipeline_stages(&next->source) && !STAILQ_EMPTY(&engine->free))
        pthread_cond_signal(&engine->wake_worker);

    mgs_step step;
    step.spans.count = 0;
    pthread_mutex_unlock(&engine->lock);
    mgs_marker_push("submit");
    const mgs_engine_config *config = &engine->config;
    mgs_code code =
        config->before_chunk ? config->before_chunk(config->before_chunk_context, &step.error) : MGS_OK;
    if (code == MGS_OK)
        code = mgs_pipeline_submit(engine->pipeline, slot, &step.error);
    mgs_marker_pop();
    pthread_mutex_lock(&engine->lock);
    mgs_state_record(engine, code, &step);
    return true;
}

static bool release_input(mgs_engine *engine) {
    mgs_slot *slot = STAILQ_FIRST(&engine->flying);
    while (slot && !slot->pinned_input)
        slot = STAILQ_NEXT(slot, link);
    if (!slot)
        return false;
    bool uploaded = false;
    mgs_step step;
    step.spans.count = 0;
    pthread_mutex_unlock(&engine->lock);
    const mgs_code code = mgs_pipeline_poll_upload(engine->pipeline, slot, &uploaded, &step.error);
    pthread_mutex_lock(&engine->lock);
    mgs_state_record(engine, code, &step);
    if (uploaded)
        mgs_pipeline_release_input(engine->pipeline, slot);
    return uploaded || code != MGS_OK;
}

static bool land(mgs_engine *engine) {
    mgs_slot *slot = STAILQ_FIRST(&engine->flying);
    if (!slot)
        return false;
    bool landed = false;
    mgs_step step;
    step.spans.count = 0;
    pthread_mutex_unlock(&engine->lock);
    mgs_code code = mgs_pipeline_poll(engine->pipeline, slot, &landed, &step);
    pthread_mutex_lock(&engine->lock);

    double seconds = mgs_state_record(engine, code, &step);
    if (code != MGS_OK || !landed)
        return false;
    mgs_cost_add(&engine->balance.gpu, seconds, slot->chunk.range.count);
    STAILQ_REMOVE_HEAD(&engine->flying, link);
    STAILQ_INSERT_TAIL(&engine->landed, slot, link);
    pthread_cond_signal(&engine->wake_worker);
    return true;
}

static void abandon_slots(mgs_engine *engine) {
    if (!STAILQ_EMPTY(&engine->flying)) {
        pthread_mutex_unlock(&engine->lock);
        mgs_pipeline_quiesce(engine->pipeline);
        pthread_mutex_lock(&engine->lock);
    }
    STAILQ_CONCAT(&engine->flying, &engine->filled);
    for (mgs_slot *slot; (slot = mgs_slot_pop(&engine->flying));)
        mgs_state_release_slot(engine, slot, NULL);
}

static void nap(mgs_engine *engine) {
    const mgs_slot *oldest = STAILQ_FIRST(&engine->flying);
    if (!oldest) {
        pthread_cond_wait(&engine->wake_feeder, &engine->lock);
        return;
    }
    double expected = (double)oldest->chunk.range.count * mgs_cost_each(&engine->balance.gpu);
    mgs_clock_wait(&engine->wake_feeder, &engine->lock,
                   fmin(fmax(expected / 2, SHORTEST_NAP_SECONDS), LONGEST_NAP_SECONDS));
}

void *mgs_feeder_main(void *argument) {
    mgs_engine *engine = argument;
    prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NANOSECONDS);
    if (engine->config.topology)
        mgs_topo_bind_thread(engine->config.topology, engine->config.placement, MGS_THREAD_FEEDER, 0);

    pthread_mutex_lock(&engine->lock);
    while (!engine->closing) {
        if (mgs_state_failed(engine)) {
            abandon_slots(engine);
            pthread_cond_wait(&engine->wake_feeder, &engine->lock);
        } else if (!submit(engine) && !release_input(engine) && !land(engine) && !mgs_state_failed(engine) &&
                   STAILQ_EMPTY(&engine->filled)) {
            nap(engine);
        }
    }
    pthread_mutex_unlock(&engine->lock);
    return NULL;
}
