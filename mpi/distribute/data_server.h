/* Reads and writes, on rank 0, for the ranks that cannot. Memory is sent from and received into where it
 * lies. Anything else goes through a buffer, which a worker thread fills or empties. Private to mpi/. */
#ifndef MGS_MPI_DISTRIBUTE_DATA_SERVER_H
#define MGS_MPI_DISTRIBUTE_DATA_SERVER_H

#include "mpi/distribute/run.h"

typedef struct mgs_data_request {
    mgs_header asked;
    mgs_message answer;
    STAILQ_ENTRY(mgs_data_request) link;
} mgs_data_request;

/* Start with `run` set and the rest zero, and close it whatever happened. */
typedef struct mgs_data_server {
    mgs_run *run;
    mgs_data_request *requests; /* one for each piece of each rank */
    STAILQ_HEAD(, mgs_data_request) waiting;
    struct mgs_transfer_slot *slots;
    int slot_count, slots_busy;
    mgs_piece_buffer buffer;

    /* What serving has cost, and brought. */
    double main_seconds, worker_seconds;
    int64_t fetched, stored, own_before;
} mgs_data_server;

/* Needed before the first request. `arrays` says that whole arrays will travel, and not only edges. */
mgs_code mgs_data_server_open(mgs_data_server *self, bool arrays, mgs_error *error);
void mgs_data_server_close(mgs_data_server *self);

void mgs_data_server_take(mgs_data_server *self, int from, const mgs_header *header);
void mgs_data_server_tend(mgs_data_server *self);

/* Whether sending systems away has cost rank 0 less than solving them would have. */
bool mgs_data_server_pays(const mgs_data_server *self);

/* Whether the main thread has a core to itself. */
static inline bool mgs_has_spare_core(const mgs_distributed_batch *batch) {
    return batch->cores > mgs_engine_sizing(batch->engine)->threads;
}

#endif
