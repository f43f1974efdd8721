/* Solves one batch on all ranks. Rank 0 grants ranges to the leader of each node, and the node's ranks claim
 * pieces of them from memory that they share. Rank 0 and the leaders solve too. */
#ifndef MGS_MPI_DISTRIBUTE_DISTRIBUTE_H
#define MGS_MPI_DISTRIBUTE_DISTRIBUTE_H

#include "engine/engine.h"
#include "mpi/distribute/completed_ranges.h"
#include "mpi/distribute/lending.h"

/* What keeps finished work safe. A checkpoint is taken every `interval` seconds, and once more when the batch
 * ends, however it ends. Its functions may block, and are called one at a time, but not always on the
 * caller's thread. */
typedef struct mgs_checkpoint_hooks {
    double interval;
    /* On every leader: makes all that its node has written so far durable. */
    mgs_code (*flush)(void *context, mgs_error *error);
    /* On rank 0, if the batch is hashed: is told, once each, of systems that all concerned have flushed. */
    mgs_code (*record)(void *context, const mgs_completed_ranges *work, mgs_error *error);
    void *context;
} mgs_checkpoint_hooks;

typedef struct mgs_distributed_batch {
    /* The same on all ranks. */
    mgs_problem problem;
    int64_t systems;
    mgs_schedule schedule;
    mgs_file_layout outputs; /* `write` is needed only with `page_bytes` */
    int64_t page_bytes;      /* two nodes must not write within one page of this size; 0 if they may */

    /* The same on all ranks of a node. */
    mgs_node *node; /* may be null if no rank rests */
    bool apart;     /* each rank leads itself, as it does without a node and under the static schedule */
    bool fetches;   /* gets its input from rank 0, and needs no `source`; never rank 0 itself */
    bool stores;    /* sends its output to rank 0, and needs no `sink`; likewise */

    /* This rank's. */
    mgs_loan loan;
    mgs_engine *engine; /* null if the rank rests */
    int cores;          /* that the engine and the calling thread have between them */
    double weight;
    mgs_source source;
    mgs_sink sink;

    /* Called often on every rank, unless null. Rank 0 is told how many systems are known to have ended. A
     * failure that it returns ends the batch like any other. */
    mgs_code (*watch)(void *context, int64_t systems_ended, mgs_error *error);
    void *context;

    const mgs_checkpoint_hooks *hooks; /* null on all ranks, or on none */
    const mgs_hashing *hashing;        /* likewise, and only with hooks */
    const mgs_ranges *done;            /* on rank 0: systems to leave out; may be null */
} mgs_distributed_batch;

/* Plain data. */
typedef struct mgs_distribution_result {
    mgs_status_counts status_counts; /* of all ranks, without what was left out; on rank 0 only */
    int64_t messages;
    double solved_at; /* when this rank ended its last piece, by mgs_clock_now; 0 if it had none */
    double scatter_seconds, gather_seconds; /* that this rank's main thread spent on input and on output */
    double flush_seconds;                   /* that it waited for the last checkpoint */
} mgs_distribution_result;

/* Collective, and blocks. All ranks return the same, and their engines are settled. */
mgs_code mgs_distribute(mgs_comm *comm, const mgs_distributed_batch *batch, mgs_distribution_result *result,
                        mgs_error *error);

/* The same where each rank has a whole batch of its own. A failure or a stop on one rank ends them all. Each
 * rank's hooks are called as rank 0's would be, and its result counts its own systems alone. */
mgs_code mgs_distribute_own_batches(mgs_comm *comm, const mgs_distributed_batch *batch,
                                    mgs_distribution_result *result, mgs_error *error);

#endif
