/* Generated systems in host memory. Each member of a team makes and judges its own share, which is therefore
 * on its NUMA node. */
#ifndef MGS_BENCH_HOST_BATCH_H
#define MGS_BENCH_HOST_BATCH_H

#include "bench/bench.h"
#include "bench/team.h"

typedef struct mgs_host_batch {
    mgs_team *team;
    mgs_batch batch;
    mgs_bytes memory[MGS_ROLES];
    mgs_bytes matrices; /* for a solve with stored factors, what they are the factors of */
    mgs_device *pinned_by;
} mgs_host_batch;

/* The memory is pinned unless `device` is null. Close the batch even after a failure. */
mgs_code mgs_host_batch_open(mgs_host_batch *self, mgs_team *team, const mgs_bench_case *which,
                             mgs_device *device, mgs_error *error);
void mgs_host_batch_close(mgs_host_batch *self);

/* Sets `first`, unless it is null, to the index of the share's first system. */
mgs_batch mgs_host_batch_share(const mgs_host_batch *self, int member, int64_t *first);

/* Fills the outputs with what no solver writes. */
void mgs_host_batch_poison(mgs_host_batch *self);

/* Checks every residual and status. Results that are `ours` must also have the bits of the CPU kernel alone,
 * and at both ends those of the reference. */
mgs_code mgs_host_batch_judge(mgs_host_batch *self, bool ours, double *residual, mgs_error *error);

#endif
