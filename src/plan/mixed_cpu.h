/* A batch of mixed sizes on the CPU. The kernels reach each group's systems where they lie. */
#ifndef MGS_PLAN_MIXED_CPU_H
#define MGS_PLAN_MIXED_CPU_H

#include "device/groups.h"

typedef struct mgs_mixed_cpu mgs_mixed_cpu;

/* `groups`, and `check` unless it is null, must outlive the result. Close it whether or not this succeeds. */
mgs_code mgs_mixed_cpu_open(const mgs_groups *groups, const mgs_check *check, int threads,
                            mgs_mixed_cpu **cpu, mgs_error *error);

/* Accepts null. */
void mgs_mixed_cpu_close(mgs_mixed_cpu *cpu);

/* Of its threads' workspaces. */
int64_t mgs_mixed_cpu_bytes(const mgs_mixed_cpu *cpu);

/* Takes the arrays of `whole`, and blocks until the results are there. */
void mgs_mixed_cpu_run(mgs_mixed_cpu *cpu, const mgs_batch *whole);

#endif
