/* What preparation a request repays. These are pure functions. */
#ifndef MGS_PLAN_POLICY_H
#define MGS_PLAN_POLICY_H

#include "plan/request.h"

/* A caller who makes a plan is taken to run it this often. */
enum { MGS_EXPECTED_EXECUTIONS = 50 };

bool mgs_policy_rules_out_gpu(const mgs_execution_options *options);

/* Whether a GPU is worth starting, where `cores` would do the work otherwise. */
bool mgs_policy_wants_gpu(const mgs_plan_request *request, int cores);

/* How many of `cores` are worth a thread. */
int mgs_policy_threads(const mgs_plan_request *request, int cores);

/* What to ask of the tuner, except for its threads. */
mgs_tune_request mgs_policy_tune_request(const mgs_plan_request *request);

/* For a request that has its GPU. */
mgs_tuning_level mgs_policy_tuning_level(const mgs_plan_request *request);

/* Adds the work that the plan made for `earlier` has done to `request`, and says whether that now needs
 * larger buffers or repays a GPU or a better kernel. */
bool mgs_policy_outgrows(mgs_plan_request *request, const mgs_plan_request *earlier, int cores);

#endif
