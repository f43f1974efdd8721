/* Turns a request into what runs it: an engine for host memory, or loaded kernels for device memory. */
#ifndef MGS_PLAN_PLANNER_H
#define MGS_PLAN_PLANNER_H

#include "device/executor.h"
#include "engine/engine.h"
#include "plan/policy.h"
#include "tune/upgrade.h"

#include <pthread.h>

#define MGS_THREAD_BYTES                                                                                     \
    MGS_MIB /* what a thread counts for, so that a bound on bytes also bounds threads                        \
             */

typedef struct mgs_prepared_plan {
    mgs_plan_request request; /* its options, devices, placement and log are the four that follow */
    mgs_execution_options options;
    char devices[MGS_LIST_BYTES];
    mgs_placement placement;
    mgs_log log;
    int cores;

    mgs_solver *solver; /* null for the CPU alone */
    mgs_engine *engine; /* null for device memory, and in a draft */
    mgs_device_executor *executor;
    struct mgs_mixed_plan *mixed;  /* for mixed sizes, in place of those three */
    mgs_upgrade *upgrades;         /* of the solvers that await a compiler */
    int64_t host_bytes, gpu_bytes; /* that it holds; the pinned twin of a GPU's buffer counts with that */

    /* The cache's. */
    struct mgs_prepared_plan *next;
    pthread_t thread; /* that made it */
    bool in_use;
    bool captured; /* by a graph, which may run at any time from then on */
} mgs_prepared_plan;

/* The CPUs that the calling thread may run on; none if the system does not say. */
mgs_cpu_set mgs_planner_granted(void);

/* Where there is no placement: the CPUs granted, or an even share of the node's if that is fewer. */
int mgs_planner_likely_cores(int ranks_on_node);

/* The cores that may work on a request. */
int mgs_planner_cores(const mgs_plan_request *request);

/* Fills in `check` and returns it, or returns null if the problem is not checked. */
const mgs_check *mgs_planner_check(const mgs_problem_spec *spec, mgs_check *check);

/* Chooses the kernel for a request that has its GPU, and may block for seconds. The caller frees `choice`. */
mgs_code mgs_planner_choose_kernel(const mgs_plan_request *request, mgs_bytes *choice, mgs_error *error);

/* Loads the chosen kernel, allocates and starts threads. GPU and topology must outlive it. */
mgs_code mgs_planner_open(const mgs_plan_request *request, const mgs_bytes *choice, mgs_prepared_plan **made,
                          mgs_error *error);

/* Has `solver` switch to its specialised kernel when that is ready, if `choice` is pending. */
mgs_code mgs_planner_await_kernel(mgs_prepared_plan *plan, const mgs_problem *problem,
                                  const mgs_bytes *choice, mgs_solver *solver, mgs_error *error);

/* Switches to a kernel that has become ready, as mgs_upgrade_poll. An engine does so by itself. Other plans
 * need this before each batch, except one that a graph captures. */
mgs_code mgs_planner_upgrade(mgs_prepared_plan *plan, mgs_error *error);

/* For device memory it first waits for the GPU. */
void mgs_planner_close(mgs_prepared_plan *plan);

#endif
