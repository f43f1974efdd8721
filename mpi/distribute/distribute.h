/* Solves one batch on all ranks. Rank 0 deals out ranges and gathers results while its own engine works. */
#ifndef MGS_MPI_DISTRIBUTE_DISTRIBUTE_H
#define MGS_MPI_DISTRIBUTE_DISTRIBUTE_H

#include "engine/engine.h"
#include "mpi/comm/comm.h"
#include "mpi/distribute/completed_ranges.h"

/* What keeps finished work safe. A checkpoint is taken every `interval` seconds, and once more when the batch
 * ends, however it ends. Its functions may block, and are called one at a time, but not always on the
 * caller's thread. */
typedef struct mgs_checkpoint_hooks {
    double interval;
    /* On every rank: makes all that this rank has written so far durable. */
    mgs_code (*flush)(void *context, mgs_error *error);
    /* On rank 0: is told, once each, of systems that every rank concerned has flushed. */
    mgs_code (*record)(void *context, const mgs_completed_ranges *work, mgs_error *error);
    void *context;
} mgs_checkpoint_hooks;

typedef struct mgs_distributed_batch {
    /* The same on all ranks. */
    mgs_problem problem;
    int64_t systems;
    mgs_schedule schedule;
    bool scatters_input; /* only rank 0 has `source`, which is then a reader */
    bool gathers_output; /* only rank 0 writes, so the others need only the sizes in `outputs` */

    /* This rank's. */
    mgs_engine *engine;
    double weight;
    mgs_source source;
    mgs_file_layout outputs;

    /* Called often on every rank, unless null. Rank 0 is told how many systems are known to have ended. A
     * failure that it returns ends the batch like any other. */
    mgs_code (*watch)(void *context, int64_t systems_ended, mgs_error *error);
    void *context;

    const mgs_checkpoint_hooks *hooks; /* null on all ranks, or on none */
    const mgs_hashing *hashing; /* likewise; with it, the work that the hooks are told of has receipts */

    /* Rank 0's. */
    const mgs_ranges *done; /* systems to leave out; may be null */
    mgs_sink sink;          /* a writer, or none */
} mgs_distributed_batch;

/* Plain data. */
typedef struct mgs_distribution_result {
    mgs_status_counts status_counts; /* of all ranks, without what was left out; on rank 0 only */
    int64_t messages;
    double solved_at; /* when this rank ended its last range, by mgs_clock_now; 0 if it had none */
    double scatter_seconds, gather_seconds; /* that this rank's main thread spent on ranges and on results */
    double flush_seconds;                   /* that it waited for the last checkpoint */
} mgs_distribution_result;

/* Collective, and blocks. All ranks return the same, and their engines are settled. */
mgs_code mgs_distribute(mgs_comm *comm, const mgs_distributed_batch *batch, mgs_distribution_result *result,
                        mgs_error *error);

#endif
