/* Splits a piece's output between the node that solved it and rank 0. On NFS, hosts that write within one
 * page undo each other's writes. So where a granted range begins or ends inside a page, the bytes in that
 * page are its edges, and rank 0 writes them. */
#ifndef MGS_MPI_DISTRIBUTE_EDGES_H
#define MGS_MPI_DISTRIBUTE_EDGES_H

#include "mpi/distribute/distribute.h"
#include "mpi/distribute/node_queue.h"

/* Offsets in one file. The head is begin..own_begin, the tail own_end..end. */
typedef struct mgs_cut {
    int64_t begin, own_begin, own_end, end;
    int64_t held_at; /* the head, and then the tail */
} mgs_cut;

/* One piece's output. Both ranks work it out from the portion alone. */
typedef struct mgs_edges {
    const mgs_file_layout *outputs;
    mgs_cut cuts[MGS_ROLES];
    int64_t bytes;
    char *held; /* the caller's: `bytes` for each file's head and tail, in a row */
} mgs_edges;

/* For a batch with `page_bytes`. */
mgs_edges mgs_edges_of(const mgs_distributed_batch *batch, mgs_portion portion, char *held);

/* The most bytes that a piece's edges can have. */
int64_t mgs_edges_most_bytes(const mgs_distributed_batch *batch);

/* Enough systems to fill a page of every output. */
int64_t mgs_edges_systems_in_page(const mgs_distributed_batch *batch);

/* Finds the systems that begin a page of the largest output that has any: `phase` plus any multiple of
 * `period`. Otherwise `period` is 1. */
void mgs_edges_find_page_starts(const mgs_distributed_batch *batch, int64_t *period, int64_t *phase);

/* Writes the edges to `held` and the rest to the files. Valid while `edges` stays in place. */
mgs_sink mgs_edges_sink(mgs_edges *edges);

/* On rank 0: writes what `held` has of these systems to the files. */
mgs_code mgs_edges_write(const mgs_edges *edges, mgs_range part, mgs_error *error);

#endif
