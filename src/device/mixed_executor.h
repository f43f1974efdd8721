/* A batch of mixed sizes on a GPU: each group's kernels in turn, which reach their systems through a list. */
#ifndef MGS_DEVICE_MIXED_EXECUTOR_H
#define MGS_DEVICE_MIXED_EXECUTOR_H

#include "device/groups.h"
#include "device/solver.h"

typedef struct mgs_mixed_executor mgs_mixed_executor;

/* All that it points to must outlive the executor. */
typedef struct mgs_mixed_executor_config {
    mgs_device *device;
    mgs_problem problem;
    const mgs_groups *groups;
    mgs_solver *const *solvers; /* one for each group */
    const mgs_check *check;     /* null for none */
    bool from_host;             /* batches are in host memory, and are copied to the GPU whole */
} mgs_mixed_executor_config;

/* Uploads the list, and allocates all that calls will need. Close it whether or not this succeeds. */
mgs_code mgs_mixed_executor_open(const mgs_mixed_executor_config *config, mgs_mixed_executor **executor,
                                 mgs_error *error);

/* The GPU memory that it holds. */
int64_t mgs_mixed_executor_bytes(const mgs_mixed_executor *executor);

/* Accepts null. Its launches must have ended. */
void mgs_mixed_executor_close(mgs_mixed_executor *executor);

/* Takes the arrays of `whole`, which are aligned as their entries are. For device memory it only enqueues, so
 * a graph can capture it. For host memory it blocks, and uses a stream of its own. */
mgs_code mgs_mixed_executor_run(const mgs_mixed_executor *executor, mgs_stream *stream,
                                const mgs_batch *whole, mgs_error *error);

#endif
