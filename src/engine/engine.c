#include "engine/state.h"

#include "base/clock.h"
#include "base/pages.h"

#include <stdlib.h>

static mgs_code prepare_gpu(mgs_engine *engine, mgs_error *error) {
    MGS_TRY(mgs_pipeline_create(&engine->config, &engine->sizing, &engine->free, &engine->pipeline, error));
    int refusal = pthread_create(&engine->feeder, NULL, mgs_feeder_main, engine);
    engine->feeder_started = !refusal;
    return refusal ? mgs_error_errno(error, MGS_FAILED, refusal, "cannot start the GPU's feeder thread")
                   : MGS_OK;
}

static mgs_code start_worker(mgs_engine *engine, mgs_error *error) {
    mgs_worker *worker = &engine->workers[engine->workers_started];
    *worker = (mgs_worker){.engine = engine, .index = engine->workers_started};
    if (engine->sizing.gpu_ratio < 1) {
        const int64_t workspace_bytes = mgs_round_up(engine->kernel.workspace_bytes, 4 * MGS_KIB);
        const int64_t chunk_bytes = mgs_engine_layout(&engine->config.problem, engine->sizing.cpu_chunk).end;
        MGS_TRY(
            mgs_pages_allocate(workspace_bytes + chunk_bytes, "a worker's chunk", &worker->memory, error));
        worker->chunk = (char *)worker->memory.data + workspace_bytes;
    }
    int refusal = pthread_create(&worker->thread, NULL, mgs_worker_main, worker);
    if (refusal) {
        mgs_pages_release(&worker->memory);
        return mgs_error_errno(error, MGS_FAILED, refusal, "cannot start worker thread %d of %d",
                               worker->index + 1, engine->sizing.threads);
    }
    engine->workers_started++;
    return MGS_OK;
}

static mgs_code prepare(mgs_engine *engine, mgs_error *error) {
    if (engine->config.keep_spans &&
        !(engine->timeline.spans = malloc(MGS_TIMELINE_MAX_SPANS * sizeof(mgs_span))))
        return mgs_error_memory(error, "the trace");
    if (engine->sizing.gpu_ratio != 0)
        MGS_TRY(prepare_gpu(engine, error));
    while (engine->workers_started < engine->sizing.threads)
        MGS_TRY(start_worker(engine, error));
    return MGS_OK;
}

mgs_code mgs_engine_create(const mgs_engine_config *config, mgs_engine **created, mgs_error *error) {
    const mgs_cpu_kernel kernel = mgs_cpu_choose_best(&config->problem);
    mgs_sizing sizing;
    *created = NULL;
    MGS_TRY(mgs_engine_choose_sizing(config, &kernel, &sizing, error));
    mgs_engine *engine = calloc(1, sizeof *engine + (size_t)sizing.threads * sizeof(mgs_worker));
    if (!engine)
        return mgs_error_memory(error, "the engine");

    engine->config = *config;
    engine->sizing = sizing;
    engine->kernel = kernel;
    engine->balance = mgs_balance_start(config, &sizing, kernel.granule);
    engine->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP; /* held too briefly to sleep on */
    mgs_clock_init_condition(&engine->wake_worker);
    mgs_clock_init_condition(&engine->wake_feeder);
    mgs_clock_init_condition(&engine->wake_owner);
    mgs_queue_clear(&engine->queue);
    STAILQ_INIT(&engine->errands);
    STAILQ_INIT(&engine->free);
    STAILQ_INIT(&engine->filling);
    STAILQ_INIT(&engine->filled);
    STAILQ_INIT(&engine->flying);
    STAILQ_INIT(&engine->landed);

    mgs_code code = prepare(engine, error);
    if (code == MGS_OK)
        *created = engine;
    else
        mgs_engine_destroy(engine);
    return code;
}

static void release_lent_memory(mgs_engine *engine) {
    if (engine->lent_is_pinned)
        engine->config.device->ops->unpin(engine->config.device, engine->lent.data);
    engine->lent_is_pinned = false;
    mgs_pages_release(&engine->lent);
}

mgs_code mgs_engine_lend_memory(mgs_engine *engine, int64_t bytes, char **memory, bool *pinned,
                                mgs_error *error) {
    if (engine->lent.size < bytes) {
        release_lent_memory(engine);
        MGS_TRY(mgs_pages_allocate(bytes, "messages", &engine->lent, error));
    }
    mgs_device *device = engine->config.device;
    if (pinned && engine->pipeline && !engine->lent_is_pinned) /* if that fails, the workers copy it */
        engine->lent_is_pinned =
            device->ops->pin(device, engine->lent.data, engine->lent.size, error) == MGS_OK;
    if (pinned)
        *pinned = engine->lent_is_pinned;
    *memory = engine->lent.data;
    return MGS_OK;
}

int64_t mgs_engine_lent_bytes(const mgs_engine *engine) {
    return engine->lent.size;
}

void mgs_engine_destroy(mgs_engine *engine) {
    if (!engine)
        return;
    mgs_error ignored;
    mgs_engine_settle(engine, &ignored);
    pthread_mutex_lock(&engine->lock);
    engine->closing = true;
    pthread_cond_broadcast(&engine->wake_worker);
    pthread_cond_signal(&engine->wake_feeder);
    pthread_mutex_unlock(&engine->lock);

    for (int i = 0; i < engine->workers_started; i++) {
        pthread_join(engine->workers[i].thread, NULL);
        mgs_pages_release(&engine->workers[i].memory);
    }
    if (engine->feeder_started)
        pthread_join(engine->feeder, NULL);
    release_lent_memory(engine);
    mgs_pipeline_destroy(engine->pipeline);
    free(engine->timeline.spans);
    free(engine);
}

void mgs_engine_push(mgs_engine *engine, mgs_task *task) {
    pthread_mutex_lock(&engine->lock);
    if (!mgs_state_failed(engine)) {
        mgs_queue_push(&engine->queue, task);
        engine->balance.offered += task->range.count;
    }
    pthread_mutex_unlock(&engine->lock);
    pthread_cond_broadcast(&engine->wake_worker);
    pthread_cond_signal(&engine->wake_feeder);
}

void mgs_engine_expect(mgs_engine *engine, int64_t systems) {
    pthread_mutex_lock(&engine->lock);
    engine->balance.expected = systems;
    pthread_mutex_unlock(&engine->lock);
}

void mgs_engine_wake_below(mgs_engine *engine, int64_t systems) {
    pthread_mutex_lock(&engine->lock);
    engine->wake_below = systems;
    engine->owner_is_due |= engine->queue.backlog < systems;
    pthread_mutex_unlock(&engine->lock);
}

void mgs_engine_start_errand(mgs_engine *engine, mgs_errand *errand) {
    pthread_mutex_lock(&engine->lock);
    errand->ended = false;
    STAILQ_INSERT_TAIL(&engine->errands, errand, link);
    pthread_mutex_unlock(&engine->lock);
    pthread_cond_signal(&engine->wake_worker);
}

bool mgs_engine_errand_has_ended(mgs_engine *engine, const mgs_errand *errand) {
    pthread_mutex_lock(&engine->lock);
    const bool ended = errand->ended;
    pthread_mutex_unlock(&engine->lock);
    return ended;
}

mgs_task *mgs_engine_collect(mgs_engine *engine, double seconds) {
    pthread_mutex_lock(&engine->lock);
    if (STAILQ_EMPTY(&engine->queue.ended) && !mgs_state_failed(engine) && !engine->owner_is_due &&
        seconds > 0)
        mgs_clock_wait(&engine->wake_owner, &engine->lock, seconds);
    engine->owner_is_due = false;
    mgs_task *task = STAILQ_FIRST(&engine->queue.ended);
    if (task)
        STAILQ_REMOVE_HEAD(&engine->queue.ended, link);
    pthread_mutex_unlock(&engine->lock);
    return task;
}

mgs_code mgs_engine_settle(mgs_engine *engine, mgs_error *error) {
    pthread_mutex_lock(&engine->lock);
    mgs_queue_clear(&engine->queue);
    while (engine->queue.chunks_out > 0)
        pthread_cond_wait(&engine->wake_owner, &engine->lock);
    mgs_queue_clear(&engine->queue);
    engine->wake_below = 0;
    engine->balance.expected = engine->balance.offered = engine->balance.cpu_taken =
        engine->balance.gpu_taken = 0;

    mgs_code code = engine->failure.code;
    if (code != MGS_OK)
        *error = engine->failure;
    engine->failure.code = MGS_OK;
    pthread_mutex_unlock(&engine->lock);
    return code;
}

/* The lock is released while a chunk is solved, so the task is kept from the workers by queueing it one chunk
 * at a time: they never see a backlog. */
static void solve_on_this_thread(mgs_engine *engine, mgs_task *task) {
    task->status_counts = (mgs_status_counts){0};
    for (task->taken = 0; task->taken < task->range.count && !mgs_state_failed(engine);) {
        mgs_task part = *task;
        part.range = (mgs_range){task->range.first + task->taken,
                                 mgs_min(engine->sizing.cpu_chunk, task->range.count - task->taken)};
        mgs_queue_push(&engine->queue, &part);
        mgs_worker_solve(&engine->workers[0], part.range.count);
        mgs_queue_clear(&engine->queue);
        mgs_status_counts_add(&task->status_counts, &part.status_counts);
        task->taken += part.range.count;
    }
}

mgs_code mgs_engine_solve(mgs_engine *engine, mgs_task *task, mgs_error *error) {
    pthread_mutex_lock(&engine->lock);
    const bool trivial = mgs_balance_is_trivial(&engine->balance, task->range.count);
    if (trivial)
        solve_on_this_thread(engine, task);
    pthread_mutex_unlock(&engine->lock);

    if (!trivial) {
        mgs_engine_push(engine, task);
        while (!mgs_engine_collect(engine, 1) && !mgs_engine_progress_of(engine).failed)
            continue;
    }
    return mgs_engine_settle(engine, error);
}

mgs_engine_progress mgs_engine_progress_of(mgs_engine *engine) {
    pthread_mutex_lock(&engine->lock);
    mgs_engine_progress progress = {engine->queue.backlog, engine->cpu_systems, engine->gpu_systems,
                                    mgs_state_failed(engine)};
    pthread_mutex_unlock(&engine->lock);
    return progress;
}

const mgs_timeline *mgs_engine_timeline(const mgs_engine *engine) {
    return &engine->timeline;
}

void mgs_engine_reset_counts(mgs_engine *engine) {
    pthread_mutex_lock(&engine->lock);
    engine->timeline = (mgs_timeline){.spans = engine->timeline.spans};
    engine->cpu_systems = engine->gpu_systems = 0;
    pthread_mutex_unlock(&engine->lock);
}

const mgs_sizing *mgs_engine_sizing(const mgs_engine *engine) {
    return &engine->sizing;
}

const char *mgs_engine_cpu_kernel(const mgs_engine *engine) {
    return engine->kernel.name;
}
