/* Speaks with rank 0 for a node. Private to mpi/. */
#ifndef MGS_MPI_DISTRIBUTE_LEADER_H
#define MGS_MPI_DISTRIBUTE_LEADER_H

#include "mpi/distribute/run.h"

/* Start with `run` set and the rest zero. */
typedef struct mgs_leader {
    mgs_run *run;
    mgs_message ask, returned, progress, flushed, trouble, bye;

    bool has_had_grant, may_ask;
    int64_t ask_below;
    double return_at; /* what is unclaimed by then goes back */
    bool may_return;
    int64_t claimed_told, ended_told;
    double progress_due;

    mgs_completed_ranges finished; /* since the last flush began; without ranges */
    mgs_completed_ranges flushing; /* and then on its way to rank 0 */
    int64_t receipts_merged;
    bool checkpoint_due, knows_of_halt, gone;

    bool ended, batch_failed; /* as rank 0 says */
} mgs_leader;

void mgs_leader_take(mgs_leader *self, const mgs_header *header);
void mgs_leader_tend(mgs_leader *self);
void mgs_leader_close(mgs_leader *self);

#endif
