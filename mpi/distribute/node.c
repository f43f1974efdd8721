#include "mpi/distribute/node.h"

#include "base/pages.h"
#include "mpi/comm/shared_memory.h"
#include "mpi/distribute/lending.h"
#include "mpi/distribute/node_queue.h"

#include <stdlib.h>

mgs_code mgs_node_open(mgs_node *node, mgs_comm *comm, int most_ranks, mgs_error *error) {
    if (node->size > 0 && node->most_ranks == most_ranks)
        return MGS_OK;
    mgs_node_close(node);
    node->host_ranks = calloc(2 * (size_t)comm->local_size, sizeof *node->host_ranks);
    node->offers = calloc((size_t)comm->local_size, sizeof *node->offers);
    MGS_TRY(mgs_comm_agree(
        comm,
        node->host_ranks && node->offers ? MGS_OK : mgs_error_memory(error, "the list of a node's ranks"),
        error));
    const int64_t users_number = mgs_comm_exchanged(comm, comm->rank);
    comm->ops->share_on_node(comm, &users_number, sizeof users_number, node->host_ranks);

    const int most = most_ranks > 0 ? most_ranks : comm->local_size;
    const int first = comm->local_rank - comm->local_rank % most;
    const int size = (int)mgs_min(most, comm->local_size - first);
    MGS_TRY(mgs_shared_memory_open(comm, size > 1 ? first : -1, mgs_node_queue_bytes(size), &node->memory,
                                   error));
    if (node->memory.data && comm->local_rank == first)
        mgs_node_queue_create(node->memory.data);
    *node = (mgs_node){most_ranks, first, size, node->host_ranks, node->offers, node->memory};
    if (!mgs_node_is_unanimous(node, comm, node->memory.size) || !node->memory.data) {
        mgs_pages_release(&node->memory);
        node->first = comm->local_rank;
        node->size = 1;
    }
    return MGS_OK;
}

void mgs_node_close(mgs_node *node) {
    mgs_pages_release(&node->memory);
    free(node->host_ranks);
    free(node->offers);
    *node = (mgs_node){0};
}

int mgs_node_find_root(const mgs_node *node, const mgs_comm *comm) {
    for (int local = node->first; local < node->first + node->size; local++)
        if (node->host_ranks[local] == comm->callers_root)
            return local;
    return -1;
}

bool mgs_node_is_unanimous(const mgs_node *node, mgs_comm *comm, int64_t value) {
    if (node->most_ranks == 1)
        return true;
    int64_t *values = node->host_ranks + comm->local_size;
    comm->ops->share_on_node(comm, &value, sizeof value, values);
    bool same = true;
    for (int local = node->first; local < node->first + node->size; local++)
        same &= values[local] == value;
    return same;
}
