/* A request for a plan, and the pure functions that say what GPU and threads it repays. */
#ifndef MGS_PLAN_POLICY_H
#define MGS_PLAN_POLICY_H

#include "topo/topo.h"
#include "tune/tune.h"

/* A problem with the options that bear on its results. Plain data, unless it has sizes. */
typedef struct mgs_problem_spec {
    mgs_problem problem;
    bool on_device;
    mgs_verify verify;
    double tolerance;
    const int32_t *sizes; /* null unless they are mixed; the problem is then listed, and its n is 0 */
    int64_t size_count;
} mgs_problem_spec;

/* All that a plan is made from. The library, the program and the service each fill one in. */
typedef struct mgs_plan_request {
    /* The key: a kept plan serves only requests that agree with it in these. */
    mgs_problem_spec spec;
    const mgs_execution_options *options;
    const char *devices;        /* the value of that option */
    mgs_device *device;         /* null for the CPU alone, and in a search for whatever was chosen before */
    void *stream;               /* streams would take turns on one plan, so each has its own */
    bool is_for_one_stream;     /* false for an explicit plan, which may be executed on any */
    int local_rank, local_size; /* among the ranks that share the node */
    int pooled_cores;           /* its own with those that it borrows; 0 if it borrows none */
    bool generated, keep_spans; /* as in the engine's configuration */
    bool is_draft;              /* the plan only chooses a GPU or none, and has no kernel, buffer or thread */

    /* The amount of work, and what the policy makes of it. */
    int64_t count;     /* systems in one batch, which the buffers are sized for */
    double systems;    /* in all batches, which decides whether a GPU pays */
    int32_t typical_n; /* of mixed sizes */
    bool gpu_is_open, wants_gpu;
    mgs_tuning_level tuning_level;

    /* Null in the library. The program's ranks were given their cores and their GPU beforehand. */
    const mgs_topology *topology;
    const mgs_placement *placement;
    const mgs_log *log;
} mgs_plan_request;

/* A caller who makes a plan is taken to run it this often. */
enum { MGS_EXPECTED_EXECUTIONS = 50 };

/* Of a plan for mixed sizes. Any others get the general kernel, which bounds the time to compile. */
enum { MGS_MOST_SPECIALISED_SIZES = 64 };

bool mgs_policy_rules_out_gpu(const mgs_execution_options *options);

/* Whether a GPU is worth starting, where `cores` would do the work otherwise. */
bool mgs_policy_wants_gpu(const mgs_plan_request *request, int cores);

/* How many of `cores` are worth a thread. */
int mgs_policy_threads(const mgs_plan_request *request, int cores);

/* Adds the work that the plan made for `earlier` has done to `request`, and says whether that now needs
 * larger buffers or repays a GPU. */
bool mgs_policy_outgrows(mgs_plan_request *request, const mgs_plan_request *earlier, int cores);

#endif
