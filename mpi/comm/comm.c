#include "mpi/comm/comm.h"

#include "base/clock.h"

#include <stdlib.h>
#include <string.h>

#define POLL_SECONDS 50e-6

static void broadcast_alone(mgs_comm *comm, void *data, int64_t bytes, int from) {
    (void)comm, (void)data, (void)bytes, (void)from;
}

static void gather_alone(mgs_comm *comm, const void *mine, int bytes, void *all) {
    (void)comm;
    memcpy(all, mine, (size_t)bytes);
}

static int64_t minimum_alone(mgs_comm *comm, int64_t mine) {
    (void)comm;
    return mine;
}

mgs_comm mgs_comm_alone(const mgs_comm *comm) {
    static const mgs_comm_ops ops = {broadcast_alone, gather_alone, gather_alone, minimum_alone};
    mgs_comm alone = {.ops = &ops, .size = 1, .local_size = 1, .nodes = 1, .alone = true};
    memcpy(alone.host, comm->host, sizeof alone.host);
    return alone;
}

mgs_code mgs_comm_agree(mgs_comm *comm, mgs_code mine, mgs_error *error) {
    if (comm->alone)
        return mine;
    const int64_t claim = (mine == MGS_STOPPED ? comm->size : 0) + (int64_t)comm->rank;
    const int64_t winner = comm->ops->minimum(comm, mine == MGS_OK ? INT64_MAX : claim);
    if (winner == INT64_MAX)
        return mine;
    const int culprit = (int)(winner % comm->size);
    if (culprit == comm->rank && (mine != MGS_INVALID || culprit != MGS_ROOT))
        mgs_error_prefix(error, "rank %d on %s", mgs_comm_exchanged(comm, comm->rank), comm->host);
    comm->ops->broadcast(comm, error, sizeof *error, culprit);
    if (error->code == MGS_STOPPED)
        return MGS_STOPPED;
    return error->code == MGS_INVALID ? MGS_INVALID : MGS_FAILED;
}

mgs_code mgs_comm_share(mgs_comm *comm, mgs_bytes *bytes, int from, mgs_error *error) {
    comm->ops->broadcast(comm, &bytes->size, sizeof bytes->size, from);
    mgs_code code = MGS_OK;
    if (comm->rank != from && !(bytes->data = calloc((size_t)bytes->size + 1, 1)))
        code = mgs_error_memory(error, "a broadcast");
    MGS_TRY(mgs_comm_agree(comm, code, error));
    comm->ops->broadcast(comm, bytes->data, bytes->size, from);
    return MGS_OK;
}

mgs_code mgs_comm_collect(mgs_comm *comm, const void *mine, int bytes, void **all, mgs_error *error) {
    mgs_code code = MGS_OK;
    *all = NULL;
    if (mgs_comm_is_root(comm) && !(*all = calloc((size_t)comm->size, (size_t)bytes)))
        code = mgs_error_memory(error, "the ranks' reports");
    MGS_TRY(mgs_comm_agree(comm, code, error));
    comm->ops->gather(comm, mine, bytes, *all);
    return MGS_OK;
}

static void send_to_root(mgs_comm *comm, const mgs_bytes *mine) {
    mgs_envelope message = {.data = mine->data, .bytes = mine->size};
    comm->ops->send(comm, MGS_ROOT, &message);
    while (!comm->ops->has_ended(comm, &message))
        mgs_clock_sleep(POLL_SECONDS);
}

mgs_code mgs_comm_visit(mgs_comm *comm, const mgs_bytes *mine, void (*visit)(void *, int, const mgs_bytes *),
                        void *context, mgs_error *error) {
    mgs_code code = MGS_OK;
    if (mgs_comm_is_root(comm))
        visit(context, MGS_ROOT, mine);
    else
        send_to_root(comm, mine);

    for (int visited = 1; mgs_comm_is_root(comm) && visited < comm->size; visited++) {
        int from = 0;
        mgs_bytes theirs = {0};
        while (!comm->ops->probe(comm, &from, &theirs.size))
            mgs_clock_sleep(POLL_SECONDS);
        theirs.data = malloc((size_t)theirs.size + 1);
        comm->ops->receive(comm, from, theirs.data, theirs.size);
        if (theirs.data)
            visit(context, from, &theirs);
        else
            code = mgs_error_memory(error, "a message");
        free(theirs.data);
    }
    return mgs_comm_agree(comm, code, error);
}
