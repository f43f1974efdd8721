/* What lies behind mgsolve_plan: an engine for host memory, or kernels for device memory. Failures are
 * described in the context's error. */
#ifndef MGS_API_PLAN_H
#define MGS_API_PLAN_H

#include "api/context.h"
#include "device/resident.h"
#include "engine/engine.h"

#include <pthread.h>

/* A problem with the options that bear on its results, settled. Plain data. */
typedef struct mgs_terms {
    mgs_problem problem;
    bool on_device;
    mgs_verify verify;
    double tolerance;
} mgs_terms;

/* All that a plan is made from, beside the context's options. */
typedef struct mgs_order {
    mgs_terms terms;
    int64_t count;
    bool wants_gpu, specialises;
    int local_rank, local_size; /* among the ranks that share the node; 0 and 1 outside collective calls */
} mgs_order;

/* What does not survive a fork. Zeroed, it is yet to be opened. */
typedef struct mgs_plan_parts {
    mgs_device *device; /* the context's; null for the CPU alone */
    mgs_solver *solver;
    mgs_engine *engine;
    mgs_resident *resident;
} mgs_plan_parts;

struct mgsolve_plan {
    mgsolve_context *context;
    TAILQ_ENTRY(mgsolve_plan) link;
    mgs_order order;
    mgs_execution_options options;
    char devices[MGS_LIST_BYTES];
    mgs_plan_parts parts;
    char description[384];

    /* For a plan that the context keeps for one-call work. */
    bool kept;
    bool captured; /* by a graph, which may run at any time from then on */
    int64_t edition;
    double systems_met;
    void *stream;
    pthread_t thread;
};

mgs_code mgs_terms_read(mgsolve_context *context, const mgsolve_problem *problem, mgs_terms *terms);

/* The threads that may work on an order: those granted, within its share of the node. */
int mgs_order_cores(const mgs_order *order, const mgs_execution_options *options);

/* Puts the plan first among the context's. */
mgs_code mgs_plan_make(mgsolve_context *context, const mgs_order *order, mgsolve_plan **made);

/* Opens the parts again if a fork took them. */
mgs_code mgs_plan_revive(mgsolve_plan *plan);

/* Whether kernels for the exact problem would be repaid by so many systems. */
bool mgs_plan_repays_specialising(const mgsolve_plan *plan, double systems);

mgs_code mgs_plan_run(mgsolve_plan *plan, mgs_operands *operands, void *stream);

/* Finds or makes the context's plan for one call. The order's wants_gpu and specialises are worked out here.
 */
mgs_code mgs_plan_recall(mgsolve_context *context, mgs_order order, void *stream, mgsolve_plan **found);

#endif
