/* A stand-in for the engine and its GPU. It solves nothing, but takes as long as one would. */
#ifndef MGS_BENCH_SIMULATION_STAND_IN_H
#define MGS_BENCH_SIMULATION_STAND_IN_H

#include "engine/engine.h"
#include "io/ranges.h"

struct mgs_engine {
    double rate; /* systems a second */
    mgs_ranges pushed;
    bool overlap; /* among those */

    double free_at; /* when it will have begun all that it has */
    int64_t wake_below, ended;
    struct {
        mgs_task *task;
        double ends_at;
    } tasks[32];
    int task_count;
    struct {
        mgs_errand *errand;
        double ends_at;
    } errands[32];
    int errand_count;
    char *lent;
};

#endif
