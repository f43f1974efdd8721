/* The ranges that a rank has been granted and its engine has not yet finished. Private to mpi/. */
#ifndef MGS_MPI_PARCEL_H
#define MGS_MPI_PARCEL_H

#include "mpi/distribute.h"
#include "mpi/edges.h"
#include "mpi/message.h"

typedef struct mgs_parcel {
    /* First, so that a collected task is its parcel. Its range is what has not been harvested, and the parcel
     * is free while that is empty. */
    mgs_task task;
    mgs_edges edges;
    mgs_task_receipts receipts;  /* unused if they have no `hashing` */
    mgs_message *grant, *result; /* null on rank 0 */
} mgs_parcel;

enum { MGS_MAX_PARCELS = 24 };

/* Zeroed, it holds none. */
typedef struct mgs_parcels {
    mgs_parcel parcel[MGS_MAX_PARCELS];
    int count;
    int64_t latest_size;
} mgs_parcels;

/* Whether to ask for the next range now, so that it arrives before the engine runs dry. */
bool mgs_parcels_want_more(const mgs_parcels *parcels, mgs_engine *engine);

/* There must be room, as there is after mgs_parcels_want_more said yes. */
mgs_parcel *mgs_parcels_add(mgs_parcels *parcels, mgs_range range, const mgs_hashing *hashing);

/* Gives the engine the parcel's task, with empty receipts. */
void mgs_parcel_push(mgs_parcel *parcel, mgs_engine *engine);

/* Cuts the receipts to the finished part of the parcel, and returns their number. */
int mgs_parcel_end_receipts(mgs_parcel *parcel, mgs_range part);

/* Where a RESULT's payload has its receipts. */
static inline int64_t mgs_parcel_receipts_offset(const mgs_edges *edges) {
    return mgs_round_up(edges->bytes, _Alignof(mgs_receipt));
}

/* Frees the parcel and whatever messages it still holds. */
void mgs_parcels_remove(mgs_parcels *parcels, mgs_parcel *parcel);

/* Is given the part of a parcel that is finished; the task's tally is that part's. */
typedef mgs_code mgs_reaper(void *context, mgs_parcel *parcel, mgs_range part, mgs_error *error);

/* Settles the engine, which blocks for about one chunk, and has all that is finished reaped. With `go_on`,
 * and if nothing failed, the engine gets the rest back; otherwise no parcel is left. */
mgs_code mgs_parcels_harvest(mgs_parcels *parcels, mgs_engine *engine, bool go_on, mgs_reaper *reap,
                             void *context, mgs_error *error);

/* Keeps the first failure in `kept`, whose code starts as MGS_OK. A stop yields to a real one. */
void mgs_failure_keep(mgs_error *kept, mgs_code code, const mgs_error *error);

/* How long a main thread that last had something to do at `busy_at` may wait before it looks again. */
double mgs_parcels_patience(const mgs_outbox *outbox, double busy_at);

/* The two sides of mgs_distribute. Each returns this rank's own failure, if any. */
mgs_code mgs_distribute_as_root(mgs_comm *comm, const mgs_distributed_batch *batch, const double *weights,
                                mgs_distribution_result *result, mgs_error *error);
mgs_code mgs_distribute_as_member(mgs_comm *comm, const mgs_distributed_batch *batch,
                                  mgs_distribution_result *result, mgs_error *error);

#endif
