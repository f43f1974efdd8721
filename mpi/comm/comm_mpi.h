/* A caller's MPI communicator as an mgs_comm. Only builds with MPI have this. */
#ifndef MGS_MPI_COMM_COMM_MPI_H
#define MGS_MPI_COMM_COMM_MPI_H

#include "mpi/comm/comm.h"

#include <mpi.h>

typedef struct mgs_mpi_rank {
    mgs_comm comm;
    MPI_Comm world, node;
} mgs_mpi_rank;

/* Collective. Works on a duplicate in which `root` and rank 0 have changed places. */
void mgs_comm_adopt(mgs_mpi_rank *self, MPI_Comm callers, int root);

/* Collective. */
void mgs_comm_release(mgs_mpi_rank *self);

#endif
