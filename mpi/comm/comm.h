/* The ranks of a job: MPI processes, or threads of one process. Each rank calls from one thread. A failure of
 * the network itself ends the whole job, so nothing here returns one. */
#ifndef MGS_MPI_COMM_COMM_H
#define MGS_MPI_COMM_COMM_H

#include "base/error.h"
#include "base/sizes.h"

#include <sys/queue.h>

enum { MGS_ROOT = 0, MGS_HOST_BYTES = 72 };

typedef struct mgs_comm mgs_comm;

/* A message that is being sent or received. It and its data must stay in place until it has ended. */
typedef struct mgs_envelope {
    const void *data;
    int64_t bytes;
    int tag;

    /* The communicator's. */
    int from;
    bool incoming, received;
    void *request[1];
    STAILQ_ENTRY(mgs_envelope) link;
} mgs_envelope;

typedef struct mgs_comm_ops {
    /* Collective; they block without keeping a core busy. `bytes` is the same on all ranks. */
    void (*broadcast)(mgs_comm *comm, void *data, int64_t bytes, int from);
    void (*gather)(mgs_comm *comm, const void *mine, int bytes, void *all_at_root);
    void (*share_on_node)(mgs_comm *comm, const void *mine, int bytes, void *all_on_node);
    int64_t (*minimum)(mgs_comm *comm, int64_t mine);

    /* Messages with one tag from one rank to another arrive in order. None of these three blocks. A message
     * may be shorter than was expected, and `has_ended` must be asked until it says yes. */
    void (*send)(mgs_comm *comm, int to, mgs_envelope *message);
    void (*expect)(mgs_comm *comm, int from, mgs_envelope *message);
    bool (*has_ended)(mgs_comm *comm, mgs_envelope *message);

    /* These two are for tag 0. `receive` blocks, and a null `data` drops the message. */
    bool (*probe)(mgs_comm *comm, int *from, int64_t *bytes);
    void (*receive)(mgs_comm *comm, int from, void *data, int64_t bytes);
} mgs_comm_ops;

struct mgs_comm {
    const mgs_comm_ops *ops;
    int rank, size;
    int local_rank, local_size; /* within the node */
    int nodes;
    char host[MGS_HOST_BYTES];
    bool alone;       /* made by mgs_comm_alone */
    int callers_root; /* the rank of a library caller's communicator that has changed places with rank 0 */
};

/* Turns a rank as numbered here into the number that the user knows it by, and back. */
static inline int mgs_comm_exchanged(const mgs_comm *comm, int rank) {
    return rank == MGS_ROOT ? comm->callers_root : rank == comm->callers_root ? MGS_ROOT : rank;
}

static inline bool mgs_comm_is_root(const mgs_comm *comm) {
    return comm->rank == MGS_ROOT;
}

/* A communicator of this rank alone, which sends no messages. Its agreements name no rank. */
mgs_comm mgs_comm_alone(const mgs_comm *comm);

/* Collective. If any rank passes a failure, all return that of the lowest such rank, with its message. The
 * message names that rank and its host, unless it is rank 0 refusing the user's input. MGS_STOPPED yields to
 * any real failure. */
mgs_code mgs_comm_agree(mgs_comm *comm, mgs_code mine, mgs_error *error);

/* Collective. Gives all ranks a copy, which each frees, of the bytes that the rank `from` holds. */
mgs_code mgs_comm_share(mgs_comm *comm, mgs_bytes *bytes, int from, mgs_error *error);

/* Collective. Gives rank 0 every rank's `bytes` in a row, which it frees, and the others null. */
mgs_code mgs_comm_collect(mgs_comm *comm, const void *mine, int bytes, void **all, mgs_error *error);

/* Collective. Rank 0 is handed each rank's bytes in turn, of any size, so it never holds them all. */
mgs_code mgs_comm_visit(mgs_comm *comm, const mgs_bytes *mine,
                        void (*visit)(void *context, int rank, const mgs_bytes *bytes), void *context,
                        mgs_error *error);

/* A rank's work. All ranks return the same value. */
typedef int mgs_rank_main(mgs_comm *comm, void *context);

/* Runs `size` ranks as threads, rank 0 on the calling one, and blocks until all have returned. */
mgs_code mgs_comm_run_threads(int size, mgs_rank_main *body, void *context, int *result, mgs_error *error);

/* Runs this process as one rank of its launcher's job, between MPI_Init and MPI_Finalize. In the mock build
 * it runs as the only rank. */
mgs_code mgs_comm_run_process(mgs_rank_main *body, void *context, int *result, mgs_error *error);

/* The MPI library's name and version, or null in the mock build. */
const char *mgs_comm_library(void);

#endif
