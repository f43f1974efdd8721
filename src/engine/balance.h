/* Decides how many systems the CPU and the GPU may take from the queue next. Not thread-safe. */
#ifndef MGS_ENGINE_BALANCE_H
#define MGS_ENGINE_BALANCE_H

#include "engine/config.h"

/* Seconds a system, from sums in which old measurements fade. */
typedef struct mgs_cost {
    double seconds, systems;
} mgs_cost;

void mgs_cost_add(mgs_cost *cost, double seconds, int64_t systems);

static inline double mgs_cost_each(const mgs_cost *cost) {
    return cost->seconds / cost->systems;
}

typedef struct mgs_balance {
    mgs_sizing sizing;
    int64_t granule;
    int64_t least_cpu_chunk, least_gpu_chunk; /* below these, handing over costs more than solving */

    int64_t expected; /* beyond the queue's backlog */
    int64_t offered, cpu_taken, gpu_taken;
    int64_t gpu_pending; /* taken and not yet back from the card */
    int cpu_solvers;     /* workers that are solving now */

    mgs_cost cpu;         /* one worker, from source to sink */
    mgs_cost fill, drain; /* one worker, on the GPU's behalf */
    mgs_cost gpu;         /* the GPU's slowest stage */
    /* A cost is measured only while its choice is made, so each is tried again now and then. */
    int64_t on_cpu_since_fill, on_gpu_since_cpu;
    int64_t fill_trial_period;
} mgs_balance;

mgs_balance mgs_balance_start(const mgs_engine_config *config, const mgs_sizing *sizing, int64_t granule);

/* Each gives 0 for "nothing now". While systems wait and nothing is under way, they never both do. */
int64_t mgs_balance_for_cpu(const mgs_balance *balance, int64_t backlog);
int64_t mgs_balance_for_gpu(const mgs_balance *balance, int64_t backlog, bool staged);

/* Records a chunk that a worker solved. */
void mgs_balance_cpu_solved(mgs_balance *balance, double seconds, int64_t systems);

/* Records a chunk that the GPU took. */
void mgs_balance_gpu_took(mgs_balance *balance, int64_t systems, bool staged);

/* Whether one thread would be done with these systems before others could be woken. */
bool mgs_balance_is_trivial(const mgs_balance *balance, int64_t systems);

#endif
