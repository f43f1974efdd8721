#include "bench/simulation/stand_in.h"

#include "base/clock.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LATENCY_SECONDS 500e-6    /* of a chunk through the GPU's pipeline, as the real engine assumes */
#define ERRAND_SECONDS 200e-6     /* for a worker to write a range's edges */
#define TIMER_SLACK_SECONDS 50e-6 /* that Linux adds to a timed wait */

/* As a real engine has for n = 32 in float64. */
const mgs_sizing *mgs_engine_sizing(const mgs_engine *engine) {
    (void)engine;
    static const mgs_sizing sizing = {.threads = 8,
                                      .gpu_ratio = 1,
                                      .cpu_chunk = 64,
                                      .gpu_chunk = 3971,
                                      .fill_piece = 124,
                                      .drain_piece = 4032};
    return &sizing;
}

void mgs_engine_push(mgs_engine *engine, mgs_task *task) {
    mgs_error ignored;
    engine->overlap |= mgs_ranges_add(&engine->pushed, task->range, &ignored) != MGS_OK;
    engine->free_at = fmax(engine->free_at, mgs_clock_now()) + (double)task->range.count / engine->rate;
    engine->tasks[engine->task_count].task = task;
    engine->tasks[engine->task_count++].ends_at = engine->free_at + LATENCY_SECONDS;
}

/* It takes a chunk's systems from its queue when it begins the chunk. */
static double time_of_backlog(const mgs_engine *engine, int64_t systems) {
    return engine->free_at - (double)(systems + mgs_engine_sizing(engine)->gpu_chunk) / engine->rate;
}

mgs_engine_progress mgs_engine_progress_of(mgs_engine *engine) {
    const double backlog = (time_of_backlog(engine, 0) - mgs_clock_now()) * engine->rate;
    return (mgs_engine_progress){.backlog = (int64_t)fmax(backlog, 0), .gpu_systems = engine->ended};
}

void mgs_engine_expect(mgs_engine *engine, int64_t systems) {
    (void)engine, (void)systems;
}

void mgs_engine_wake_below(mgs_engine *engine, int64_t systems) {
    engine->wake_below = systems;
}

mgs_task *mgs_engine_collect(mgs_engine *engine, double seconds) {
    double until = mgs_clock_now() + (seconds > 0 ? seconds + TIMER_SLACK_SECONDS : 0);
    if (engine->task_count > 0)
        until = fmin(until, engine->tasks[0].ends_at);
    if (engine->errand_count > 0)
        until = fmin(until, engine->errands[0].ends_at);
    if (engine->wake_below > 0)
        until = fmin(until, time_of_backlog(engine, engine->wake_below - 1));
    if (until > mgs_clock_now())
        mgs_clock_sleep(until - mgs_clock_now());

    for (; engine->errand_count > 0 && engine->errands[0].ends_at <= mgs_clock_now();) {
        engine->errands[0].errand->run(engine->errands[0].errand);
        engine->errands[0].errand->ended = true;
        memmove(engine->errands, engine->errands + 1,
                (size_t)--engine->errand_count * sizeof *engine->errands);
    }
    if (engine->task_count == 0 || engine->tasks[0].ends_at > mgs_clock_now())
        return NULL;
    mgs_task *task = engine->tasks[0].task;
    memmove(engine->tasks, engine->tasks + 1, (size_t)--engine->task_count * sizeof *engine->tasks);
    task->taken = task->range.count;
    task->status_counts = (mgs_status_counts){.solved = task->range.count};
    engine->ended += task->range.count;
    return task;
}

/* Nothing fails or stops in a simulation, so no task is left. */
mgs_code mgs_engine_settle(mgs_engine *engine, mgs_error *error) {
    engine->wake_below = 0;
    return engine->task_count == 0 ? MGS_OK : mgs_error_set(error, MGS_FAILED, "the batch was halted");
}

void mgs_engine_start_errand(mgs_engine *engine, mgs_errand *errand) {
    errand->ended = false;
    engine->errands[engine->errand_count].errand = errand;
    engine->errands[engine->errand_count++].ends_at = mgs_clock_now() + ERRAND_SECONDS;
}

bool mgs_engine_errand_has_ended(mgs_engine *engine, const mgs_errand *errand) {
    (void)engine;
    return errand->ended;
}

mgs_code mgs_engine_lend_memory(mgs_engine *engine, int64_t bytes, char **memory, bool *pinned,
                                mgs_error *error) {
    (void)pinned;
    *memory = engine->lent = malloc((size_t)bytes);
    return *memory ? MGS_OK : mgs_error_memory(error, "messages");
}
