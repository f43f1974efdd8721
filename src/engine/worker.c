/* A worker thread runs errands, drains the GPU's slots, fills them, and solves on the CPU, in that order. */
#include "engine/state.h"

#include <fenv.h>
#include <sched.h>

/* The error inside is large, and is read only after a failure has filled it in. */
static void begin_step(mgs_step *step, const mgs_worker *worker) {
    step->lane = worker->index;
    step->spans.count = 0;
    if (mgs_queue_front(&worker->engine->queue))
        pthread_cond_signal(&worker->engine->wake_worker); /* there may be work for another */
    pthread_mutex_unlock(&worker->engine->lock);
}

static double end_step(const mgs_step *step, const mgs_worker *worker, mgs_code code) {
    /* With a worker on every core, the scheduler would keep a woken feeder waiting for milliseconds. */
    if (worker->engine->pipeline)
        sched_yield();
    pthread_mutex_lock(&worker->engine->lock);
    return mgs_state_record(worker->engine, code, step);
}

void mgs_worker_solve(mgs_worker *worker, int64_t systems) {
    mgs_engine *engine = worker->engine;
    const mgs_chunk chunk = mgs_state_take(engine, systems);
    engine->balance.cpu_taken += chunk.range.count;
    engine->balance.cpu_solvers++;

    mgs_step step;
    begin_step(&step, worker);
    mgs_code code =
        mgs_step_solve(&engine->config, &engine->kernel, &chunk, worker->chunk, worker->memory.data, &step);
    mgs_balance_cpu_solved(&engine->balance, end_step(&step, worker, code), chunk.range.count);

    engine->balance.cpu_solvers--;
    engine->cpu_systems += code == MGS_OK ? chunk.range.count : 0;
    mgs_state_end_chunk(engine, &chunk, code == MGS_OK ? &step.status_counts : NULL);
}

/* Claims the next piece of the first slot on `list`. */
static mgs_chunk claim_piece(mgs_engine *engine, struct mgs_slot_list *list, int64_t most,
                             mgs_buffers *buffers) {
    mgs_slot *slot = STAILQ_FIRST(list);
    const mgs_range whole = slot->chunk.range;
    most = mgs_task_whole_blocks(slot->chunk.task, most);
    const mgs_chunk piece = {slot->chunk.task,
                             {whole.first + slot->claimed, mgs_min(most, whole.count - slot->claimed)}};
    *buffers = slot->host;
    mgs_arrays_skip(&engine->config.problem, slot->claimed, buffers->arrays);
    slot->claimed += piece.range.count;
    if (slot->claimed == whole.count)
        STAILQ_REMOVE_HEAD(list, link);
    else
        pthread_cond_signal(&engine->wake_worker);
    return piece;
}

static void fill_piece(mgs_worker *worker) {
    mgs_engine *engine = worker->engine;
    mgs_slot *slot = STAILQ_FIRST(&engine->filling);
    mgs_buffers buffers;
    const mgs_chunk piece = claim_piece(engine, &engine->filling, engine->sizing.fill_piece, &buffers);
    if (!mgs_state_failed(engine)) {
        mgs_step step;
        begin_step(&step, worker);
        mgs_code code =
            mgs_step_fill(&engine->config.problem, &piece, &buffers, engine->sizing.slots_fit_cache, &step);
        mgs_cost_add(&engine->balance.fill, end_step(&step, worker, code), piece.range.count);
    }
    slot->finished += piece.range.count;
    if (slot->finished < slot->chunk.range.count)
        return;
    slot->claimed = slot->finished = 0;
    STAILQ_INSERT_TAIL(&engine->filled, slot, link); /* after a failure the feeder frees it */
    pthread_cond_signal(&engine->wake_feeder);
}

static void drain_piece(mgs_worker *worker) {
    mgs_engine *engine = worker->engine;
    mgs_slot *slot = STAILQ_FIRST(&engine->landed);
    mgs_buffers buffers;
    const mgs_chunk piece = claim_piece(engine, &engine->landed, engine->sizing.drain_piece, &buffers);
    mgs_step step;
    begin_step(&step, worker);
    mgs_code code = mgs_step_drain(&engine->config.problem, &piece, &buffers, &step);
    mgs_cost_add(&engine->balance.drain, end_step(&step, worker, code), piece.range.count);

    mgs_status_counts_add(&slot->status_counts, &step.status_counts);
    slot->finished += piece.range.count;
    if (slot->finished < slot->chunk.range.count)
        return;
    mgs_state_release_slot(engine, slot, mgs_state_failed(engine) ? NULL : &slot->status_counts);
    pthread_cond_signal(&engine->wake_feeder);
}

static void run_errand(mgs_engine *engine) {
    mgs_errand *errand = STAILQ_FIRST(&engine->errands);
    STAILQ_REMOVE_HEAD(&engine->errands, link);
    pthread_cond_signal(&engine->wake_worker); /* this one may have been woken for a chunk */
    pthread_mutex_unlock(&engine->lock);
    errand->run(errand);
    pthread_mutex_lock(&engine->lock);
    errand->ended = true;
    mgs_state_call_owner(engine);
}

static bool work(mgs_worker *worker) {
    mgs_engine *engine = worker->engine;
    if (!STAILQ_EMPTY(&engine->errands)) {
        run_errand(engine);
        return true;
    }
    if (!STAILQ_EMPTY(&engine->landed)) {
        drain_piece(worker);
        return true;
    }
    mgs_slot *slot = STAILQ_EMPTY(&engine->filling) ? mgs_state_claim_slot(engine, true) : NULL;
    if (slot)
        STAILQ_INSERT_TAIL(&engine->filling, slot, link);
    if (!STAILQ_EMPTY(&engine->filling)) {
        fill_piece(worker);
        return true;
    }
    if (!mgs_queue_front(&engine->queue))
        return false;
    int64_t systems = mgs_balance_for_cpu(&engine->balance, engine->queue.backlog);
    if (systems <= 0) {
        pthread_cond_signal(&engine->wake_feeder); /* what the CPU declines is the GPU's */
        return false;
    }
    mgs_worker_solve(worker, systems);
    return true;
}

void *mgs_worker_main(void *argument) {
    mgs_worker *worker = argument;
    mgs_engine *engine = worker->engine;
    fesetenv(FE_DFL_ENV); /* the creator may flush subnormal numbers to zero, which would change results */
    if (engine->config.topology)
        mgs_topo_bind_thread(engine->config.topology, engine->config.placement, MGS_THREAD_WORKER,
                             worker->index);

    pthread_mutex_lock(&engine->lock);
    while (!engine->closing)
        if (!work(worker))
            pthread_cond_wait(&engine->wake_worker, &engine->lock);
    pthread_mutex_unlock(&engine->lock);
    return NULL;
}
