/* The part of a plan that is for mixed sizes: its groups, and their kernels on the GPU or the CPU. */
#ifndef MGS_PLAN_MIXED_PLAN_H
#define MGS_PLAN_MIXED_PLAN_H

#include "device/mixed_executor.h"
#include "plan/mixed_cpu.h"
#include "plan/planner.h"

typedef struct mgs_mixed_plan {
    int32_t *sizes;
    mgs_groups groups;
    mgs_check check;

    mgs_mixed_cpu *cpu; /* null on a GPU */
    int threads;

    mgs_mixed_executor *executor; /* null on the CPU */
    mgs_solver **solvers;
    int specialised; /* solvers */
} mgs_mixed_plan;

/* Sets plan->mixed, which must be closed whether or not this succeeds, and counts the plan's bytes. */
mgs_code mgs_mixed_plan_open(mgs_prepared_plan *plan, mgs_error *error);

/* Accepts null. Its launches must have ended. */
void mgs_mixed_plan_close(mgs_mixed_plan *mixed);

#endif
