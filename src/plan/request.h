/* All that a plan is made from. The library, the program and the service each fill one in. */
#ifndef MGS_PLAN_REQUEST_H
#define MGS_PLAN_REQUEST_H

#include "topo/topo.h"
#include "tune/tune.h"

/* A problem with the options that bear on its results. Plain data. */
typedef struct mgs_problem_spec {
    mgs_problem problem;
    bool on_device;
    mgs_verify verify;
    double tolerance;
} mgs_problem_spec;

typedef struct mgs_plan_request {
    /* The key: a kept plan serves only requests that agree with it in these. */
    mgs_problem_spec spec;
    const mgs_execution_options *options;
    const char *devices;        /* the value of that option */
    mgs_device *device;         /* null for the CPU alone, and in a search for whatever was chosen before */
    void *stream;               /* streams would take turns on one plan, so each has its own */
    int local_rank, local_size; /* among the ranks that share the node */
    bool generated, keep_spans; /* as in the engine's configuration */

    /* The amount of work, and what the policy makes of it. */
    int64_t count;  /* systems in one batch, which the buffers are sized for */
    double systems; /* in all batches, which decides what preparation pays */
    bool gpu_is_open, wants_gpu;
    mgs_tuning_level tuning_level; /* at least */

    /* Null in the library. The program's ranks were given their cores and their GPU beforehand. */
    const mgs_topology *topology;
    const mgs_placement *placement;
    const mgs_log *log;
} mgs_plan_request;

#endif
