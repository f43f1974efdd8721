/* The work of the calls in mgsolve_mpi.h. libmgsolve exports these for libmgsolve_mpi alone, which brings the
 * communicator. They describe a failure in the context's error. */
#ifndef MGS_API_COLLECTIVE_H
#define MGS_API_COLLECTIVE_H

#include "mpi/distribute/node.h"

#include <mgsolve/mgsolve.h>

/* Only the root's are read, except for the last two. */
typedef struct mgs_collective_arguments {
    const char *path;
    const mgsolve_problem *problem;
    const mgsolve_batch *batch;
    int64_t bytes;
    void **memory;
    mgs_node *node; /* kept with the communicator */
} mgs_collective_arguments;

typedef mgsolve_code mgs_collective_call(mgsolve_context *context, mgs_comm *comm,
                                         const mgs_collective_arguments *arguments);

mgs_collective_call mgsolve_private_load, mgsolve_private_run, mgsolve_private_alloc;

/* Not collective. */
mgsolve_code mgsolve_private_free(mgsolve_context *context, void *memory);

#endif
