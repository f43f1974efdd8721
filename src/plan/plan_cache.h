/* The plans that earlier requests were given, kept for later ones. Any thread may call these. A plan has one
 * user at a time, from being taken or made until it is given back or dropped. */
#ifndef MGS_PLAN_PLAN_CACHE_H
#define MGS_PLAN_PLAN_CACHE_H

#include "plan/planner.h"

/* For each GPU, and for the CPU alone. Idle plans are also held to an eighth of each device's memory. */
enum { MGS_MOST_KEPT_PLANS = 64 };

/* Start zeroed. */
typedef struct mgs_plan_cache {
    pthread_mutex_t lock;
    mgs_prepared_plan *plans; /* the last used first */
} mgs_plan_cache;

/* Stands in for mgs_planner_choose_kernel where ranks share their choice. It is called once for each plan,
 * even for one without a GPU, so it may be collective. */
typedef struct mgs_kernel_sharing {
    mgs_code (*choose)(void *context, const mgs_plan_request *request, mgs_bytes *choice, mgs_error *error);
    void *context;
} mgs_kernel_sharing;

/* Gives null if no idle plan serves the request, or if the work has outgrown the one that did. The request
 * then says what to make. */
mgs_prepared_plan *mgs_plan_cache_take(mgs_plan_cache *cache, mgs_plan_request *request);

/* Nothing can be planned during a capture, and a graph holds on to its plan's kernels. So the first capture
 * takes over the plan of an earlier call on any stream, and later ones share it. Null if there is none. */
mgs_prepared_plan *mgs_plan_cache_take_for_graph(mgs_plan_cache *cache, const mgs_plan_request *request);

/* Makes a plan, and closes the idle ones used longest ago to stay within bounds. `sharing` may be null. */
mgs_code mgs_plan_cache_make(mgs_plan_cache *cache, mgs_plan_request request,
                             const mgs_kernel_sharing *sharing, mgs_prepared_plan **made, mgs_error *error);

/* Its engine must have no tasks. */
void mgs_plan_cache_give_back(mgs_plan_cache *cache, mgs_prepared_plan *plan);

/* Closes a plan in place of giving it back. */
void mgs_plan_cache_drop(mgs_plan_cache *cache, mgs_prepared_plan *plan);

/* Closes the idle plans, and returns whether there were any. */
bool mgs_plan_cache_clear(mgs_plan_cache *cache);

/* Closes all plans. No other thread may be using the cache. */
void mgs_plan_cache_close(mgs_plan_cache *cache);

#endif
