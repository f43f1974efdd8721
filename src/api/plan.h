/* How a context's calls come by their plans. Failures are described in the context's error. */
#ifndef MGS_API_PLAN_H
#define MGS_API_PLAN_H

#include "api/context.h"
#include "kernels/operand.h"

enum { MGS_DESCRIPTION_BYTES = 416 };

struct mgsolve_plan {
    mgsolve_context *context;
    TAILQ_ENTRY(mgsolve_plan) link;
    mgs_prepared_plan *prepared; /* never given back to the cache */
    pid_t process;               /* that prepared it */
    char description[MGS_DESCRIPTION_BYTES];
};

mgs_code mgs_problem_spec_read(mgsolve_context *context, const mgsolve_problem *problem,
                               mgs_problem_spec *spec);

/* For one batch outside a collective call. It points into the context. */
mgs_plan_request mgs_context_request(const mgsolve_context *context, const mgs_problem_spec *spec,
                                     int64_t count);

/* Finds or makes the plan for one call, which then gives it back to the context's cache. */
mgs_code mgs_context_take_plan(mgsolve_context *context, mgs_plan_request *request,
                               mgs_prepared_plan **taken);

/* The whole of these arrays in host memory, as a task for the plan's engine. */
mgs_task mgs_plan_task(const mgs_prepared_plan *plan, mgs_operands *operands);

/* Refuses arrays that are on a GPU, where the context can tell. */
mgs_code mgs_context_check_on_host(mgsolve_context *context, const mgs_operands *operands);

/* Prepares the plan again if a fork took its threads. */
mgs_code mgs_plan_revive(mgsolve_plan *plan);

#endif
