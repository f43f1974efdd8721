/* The work that a node has been granted, and what its ranks have made of it. It lies in the memory that they
 * share, so it holds no pointers. Private to mpi/. */
#ifndef MGS_MPI_DISTRIBUTE_NODE_QUEUE_H
#define MGS_MPI_DISTRIBUTE_NODE_QUEUE_H

#include "mpi/distribute/completed_ranges.h"

#include <pthread.h>

enum { MGS_QUEUED_RANGES = 8, MGS_QUEUED_RECEIPTS = 8 * MGS_TASK_RECEIPTS };

/* Some systems, and the granted range that they are part of. */
typedef struct mgs_portion {
    mgs_range range, granted;
} mgs_portion;

typedef struct mgs_node_state {
    int64_t unclaimed, claimed, ended; /* systems */
    int64_t prospect;                  /* about how many more will be granted */
    int ranges;                        /* that have unclaimed systems */
    int ranks_left;
    bool closed; /* no more will be granted */
    bool halted; /* no more may be begun */
    bool failed; /* a rank left with a failure or a stop of its own */
} mgs_node_state;

typedef struct mgs_node_queue {
    pthread_mutex_t lock;
    mgs_node_state state;
    int ranks;
    mgs_portion waiting[MGS_QUEUED_RANGES];

    /* Finished work that the leader has not taken yet. */
    mgs_status_counts counts;
    int receipts;
    mgs_receipt receipt[MGS_QUEUED_RECEIPTS];

    /* A rank may still be reading these when the next batch begins, so beginning leaves them alone. */
    int64_t batches_ended;
    bool batch_failed;
    uint32_t changes; /* that an idle rank would want to hear of */

    mgs_portion reserved[1]; /* one for each rank, so that even a small batch reaches all */
} mgs_node_queue;

int64_t mgs_node_queue_bytes(int ranks);

/* Once, in zeroed memory. */
void mgs_node_queue_create(mgs_node_queue *queue);

/* An idle rank notes the changes so far, looks at the queue, and then waits for the next. Naps alone would
 * add a tick of the system's timer to each step that ends a batch. */
uint32_t mgs_node_queue_changes(const mgs_node_queue *queue);
void mgs_node_queue_wait(const mgs_node_queue *queue, uint32_t changes, double seconds);

/* For every rank. None of these blocks. */

mgs_node_state mgs_node_queue_state(mgs_node_queue *queue);

/* Up to `most` systems, or none. `member` counts the node's ranks from 0. */
mgs_portion mgs_node_queue_claim(mgs_node_queue *queue, int member, int64_t most);

/* False if there is no room for the receipts before the leader has taken the others. */
bool mgs_node_queue_finish(mgs_node_queue *queue, const mgs_status_counts *counts,
                           const mgs_receipt *receipts, int count);

void mgs_node_queue_halt(mgs_node_queue *queue);

/* For a rank that rests: the leader does not wait for it, and may have begun the next batch. */
void mgs_node_queue_halt_unless_ended(mgs_node_queue *queue, int64_t batch);

/* The rank's last word in this batch. */
void mgs_node_queue_leave(mgs_node_queue *queue, bool failed);

/* Whether the batch with this number has ended on all nodes, and how. */
bool mgs_node_queue_has_ended(mgs_node_queue *queue, int64_t batch, bool *failed);

/* For the leader. */

/* While no other rank is in a batch. */
void mgs_node_queue_begin(mgs_node_queue *queue, int ranks);

/* There must be room for a range. Up to `reserve` systems of it are kept for each rank. */
void mgs_node_queue_grant(mgs_node_queue *queue, mgs_range range, int64_t prospect, int64_t reserve);

void mgs_node_queue_close(mgs_node_queue *queue);

/* Removes unclaimed systems from the end of the last range, but keeps `margin` after any that are claimed. */
mgs_range mgs_node_queue_withdraw(mgs_node_queue *queue, int64_t margin);

/* Moves the finished work to `work`, whose ranges it leaves alone. After a failure that work is lost. */
mgs_code mgs_node_queue_take_finished(mgs_node_queue *queue, mgs_completed_ranges *work, mgs_error *error);

void mgs_node_queue_end(mgs_node_queue *queue, int64_t batch, bool failed);

#endif
