/* What the parts of mgs_distribute have in common on one rank. Private to mpi/.
 *
 * Every rank that does not rest (lending.h) solves pieces (pieces.h). A node's leader also speaks for it
 * (leader.h). Rank 0 also grants the ranges (coordinator.h) and moves data for ranks that cannot reach it
 * (data_server.h). Each part has a function that takes a message and one that does whatever is due. All run
 * on the calling thread, and a failure makes none of them return early, since the other ranks must be told
 * and heard out. */
#ifndef MGS_MPI_DISTRIBUTE_RUN_H
#define MGS_MPI_DISTRIBUTE_RUN_H

#include "mpi/distribute/checkpoint_thread.h"
#include "mpi/distribute/message.h"

enum { MGS_MOST_PIECES = 24 }; /* that a rank holds at a time */

typedef struct mgs_run {
    mgs_comm *comm;
    const mgs_distributed_batch *batch;
    mgs_distribution_result *result;
    mgs_outbox outbox;
    mgs_checkpoint_thread flusher;

    mgs_node_queue *queue;
    int ranks;             /* of the communicator, less those that rest on this node */
    int node_size, member; /* among the ranks that claim from the queue */
    bool serves;           /* rank 0 ships the arrays of other ranks */
    int64_t chunk;         /* the fewest systems that any rank's engine handles at a time */

    mgs_error *failure; /* this rank's own first */
    double started_at, now;
    double turn_seconds; /* the longest of late for which the main thread could not look at its engine */
    double busy_at;      /* when there last was something to do */
} mgs_run;

/* Keeps the first failure in `kept`, whose code starts as MGS_OK. A stop yields to a real one. */
static inline void mgs_failure_keep(mgs_error *kept, mgs_code code, const mgs_error *error) {
    if (code != MGS_OK && (kept->code == MGS_OK || (kept->code == MGS_STOPPED && code != MGS_STOPPED))) {
        *kept = *error;
        kept->code = code;
    }
}

/* A failure halts this rank's node, whose leader passes that on. */
static inline void mgs_run_note(mgs_run *run, mgs_code code, const mgs_error *error) {
    mgs_failure_keep(run->failure, code, error);
    if (code != MGS_OK)
        mgs_node_queue_halt(run->queue);
}

/* The bytes of one system's array that travel between ranks if its direction does. */
static inline int64_t mgs_travelling_bytes(const mgs_distributed_batch *batch, mgs_role role,
                                           mgs_direction direction) {
    return direction == MGS_READ ? mgs_problem_bytes_if(&batch->problem, role, MGS_READ)
                                 : batch->outputs.system_bytes[role];
}

/* Room for the arrays of one piece that travels. All ranks work out the same. */
typedef struct mgs_piece_buffer {
    int64_t systems, bytes;
    int64_t start[MGS_ROLES];
} mgs_piece_buffer;

mgs_piece_buffer mgs_piece_buffer_of(const mgs_distributed_batch *batch);

#endif
