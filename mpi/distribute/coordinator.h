/* Rank 0's dealings with the leaders: ranges, checkpoints and the end of the batch. Private to mpi/. */
#ifndef MGS_MPI_DISTRIBUTE_COORDINATOR_H
#define MGS_MPI_DISTRIBUTE_COORDINATOR_H

#include "mpi/distribute/data_server.h"

typedef struct mgs_peer {
    bool present;  /* is a leader, and has not said BYE */
    bool flushing; /* owes an answer to CHECKPOINT */
    mgs_message grant, checkpoint, halt, end;
    STAILQ_ENTRY(mgs_peer) link; /* while it waits for a grant */
} mgs_peer;

/* Start with `run` and `server` set and the rest zero, and close it whatever happened. */
typedef struct mgs_coordinator {
    mgs_run *run;
    mgs_data_server *server;
    mgs_introduction *introductions; /* by rank, as are the peers */
    mgs_peer *peers;
    mgs_range_scheduler scheduler;
    STAILQ_HEAD(mgs_peer_list, mgs_peer) askers;
    int asker_count, peers_present, peers_flushing;
    int peers_idle; /* that are served, hold nothing, and are kept waiting */
    bool halted, ended;

    /* A checkpoint is open from CHECKPOINT to the last answer. Rank 0 then flushes and records. */
    mgs_completed_ranges flushed; /* by their leaders */
    bool checkpoint_open, own_work_flushed, peer_unflushed;
    double checkpoint_at;
} mgs_coordinator;

mgs_code mgs_coordinator_open(mgs_coordinator *self, mgs_error *error);
void mgs_coordinator_close(mgs_coordinator *self);

/* Once the introductions are in. */
void mgs_coordinator_start(mgs_coordinator *self);

/* `receipts` is null unless they come from rank 0 itself. */
void mgs_coordinator_take(mgs_coordinator *self, int from, const mgs_header *header,
                          const mgs_receipt *receipts);

void mgs_coordinator_tend(mgs_coordinator *self);

/* Whether another node may send something that it then waits to have answered. */
static inline bool mgs_coordinator_is_awaited(const mgs_coordinator *self) {
    return self->peers_present > self->peers_idle + self->peers[MGS_ROOT].present;
}

#endif
