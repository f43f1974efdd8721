/* The ranks of a host that share work through memory, and have one leader who speaks for them. */
#ifndef MGS_MPI_DISTRIBUTE_NODE_H
#define MGS_MPI_DISTRIBUTE_NODE_H

#include "mpi/comm/comm.h"

/* Zeroed, it is closed. It serves any number of batches on its communicator, whichever rank is the root. */
typedef struct mgs_node {
    int most_ranks;      /* as it was opened */
    int first, size;     /* its ranks, by their local rank */
    int64_t *host_ranks; /* by local rank, each as the user numbers it; then room for a value from each */
    struct mgs_offer *offers; /* room for one from each rank of the host */
    mgs_bytes memory;         /* empty if the rank is alone */
    int64_t batches;          /* that have used the memory */
} mgs_node;

/* Collective. A node is all ranks of a host, or `most_ranks` of them if that is positive. Ranks that cannot
 * share memory are each a node. An open node is opened anew only for another `most_ranks`. Close it whether
 * or not this succeeds. */
mgs_code mgs_node_open(mgs_node *node, mgs_comm *comm, int most_ranks, mgs_error *error);

/* Not collective. */
void mgs_node_close(mgs_node *node);

/* Rank 0's local rank if it belongs to this node, or else -1. */
int mgs_node_find_root(const mgs_node *node, const mgs_comm *comm);

/* The leader's local rank. Rank 0 leads its own node. */
static inline int mgs_node_leader(const mgs_node *node, const mgs_comm *comm) {
    return (int)mgs_max(mgs_node_find_root(node, comm), node->first);
}

/* Collective. Whether all ranks of this node pass the same value. */
bool mgs_node_is_unanimous(const mgs_node *node, mgs_comm *comm, int64_t value);

#endif
