/* The ranges that a rank has been granted and its engine has not yet finished. Private to mpi/. */
#ifndef MGS_MPI_DISTRIBUTE_ASSIGNED_RANGE_H
#define MGS_MPI_DISTRIBUTE_ASSIGNED_RANGE_H

#include "mpi/distribute/distribute.h"
#include "mpi/distribute/edges.h"
#include "mpi/distribute/message.h"

typedef struct mgs_assigned_range {
    /* First, so that a collected task is its assigned range. Its range is what has not been harvested, and
     * the assigned range is free while that is empty. */
    mgs_task task;
    mgs_edges edges;
    mgs_task_receipts receipts;  /* unused if they have no `hashing` */
    mgs_message *grant, *result; /* null on rank 0 */
} mgs_assigned_range;

enum { MGS_MAX_ASSIGNED_RANGES = 24 };

/* Zeroed, it holds none. */
typedef struct mgs_assigned_ranges {
    mgs_assigned_range range[MGS_MAX_ASSIGNED_RANGES];
    int count;
    int64_t latest_size;
} mgs_assigned_ranges;

/* Whether to ask for the next range now, so that it arrives before the engine runs dry. */
bool mgs_assigned_want_more(const mgs_assigned_ranges *ranges, mgs_engine *engine);

/* There must be room, as there is after mgs_assigned_want_more said yes. */
mgs_assigned_range *mgs_assigned_add(mgs_assigned_ranges *ranges, mgs_range range,
                                     const mgs_hashing *hashing);

/* Gives the engine the assigned range's task, with empty receipts. */
void mgs_assigned_push(mgs_assigned_range *held, mgs_engine *engine);

/* Cuts the receipts to the finished part of the assigned range, and returns their number. */
int mgs_assigned_end_receipts(mgs_assigned_range *held, mgs_range part);

/* Where a RESULT's payload has its receipts. */
static inline int64_t mgs_receipts_offset(const mgs_edges *edges) {
    return mgs_round_up(edges->bytes, _Alignof(mgs_receipt));
}

/* Frees the assigned range and whatever messages it still holds. */
void mgs_assigned_remove(mgs_assigned_ranges *ranges, mgs_assigned_range *held);

/* Is given the part of an assigned range that is finished; the task's status counts are that part's. */
typedef mgs_code mgs_reaper(void *context, mgs_assigned_range *held, mgs_range part, mgs_error *error);

/* Settles the engine, which blocks for about one chunk, and has all that is finished reaped. With `go_on`,
 * and if nothing failed, the engine gets the rest back; otherwise no assigned range is left. */
mgs_code mgs_assigned_harvest(mgs_assigned_ranges *ranges, mgs_engine *engine, bool go_on, mgs_reaper *reap,
                              void *context, mgs_error *error);

/* Keeps the first failure in `kept`, whose code starts as MGS_OK. A stop yields to a real one. */
void mgs_failure_keep(mgs_error *kept, mgs_code code, const mgs_error *error);

/* How long a main thread that last had something to do at `busy_at` may wait before it looks again. */
double mgs_patience(const mgs_outbox *outbox, double busy_at);

/* The two sides of mgs_distribute. Each returns this rank's own failure, if any. */
mgs_code mgs_distribute_as_root(mgs_comm *comm, const mgs_distributed_batch *batch, const double *weights,
                                mgs_distribution_result *result, mgs_error *error);
mgs_code mgs_distribute_as_worker(mgs_comm *comm, const mgs_distributed_batch *batch,
                                  mgs_distribution_result *result, mgs_error *error);

#endif
