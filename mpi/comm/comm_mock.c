/* Takes the place of comm_mpi.c in the build that links no MPI. */
#include "mpi/comm/comm.h"

#include <stddef.h>

mgs_code mgs_comm_run_process(mgs_rank_main *body, void *context, int *result, mgs_error *error) {
    return mgs_comm_run_threads(1, body, context, result, error);
}

const char *mgs_comm_library(void) {
    return NULL;
}
