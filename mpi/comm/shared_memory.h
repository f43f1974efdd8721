/* Memory that several ranks of one host map. It has no name, so a killed job leaves nothing behind. */
#ifndef MGS_MPI_COMM_SHARED_MEMORY_H
#define MGS_MPI_COMM_SHARED_MEMORY_H

#include "mpi/comm/comm.h"

/* Collective. The rank whose local rank is `owner` makes `bytes` of zeroed memory, and the ranks of its host
 * that name it map the same pages. A negative `owner` takes no part. `memory` stays empty on a rank that
 * cannot have it, which is no failure. Give it back with mgs_pages_release, on each rank by itself. */
mgs_code mgs_shared_memory_open(mgs_comm *comm, int owner, int64_t bytes, mgs_bytes *memory,
                                mgs_error *error);

#endif
