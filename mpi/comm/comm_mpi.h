/* A caller's MPI communicator as an mgs_comm. Only builds with MPI have this. */
#ifndef MGS_MPI_COMM_COMM_MPI_H
#define MGS_MPI_COMM_COMM_MPI_H

#include "mpi/comm/comm.h"

#include <mpi.h>

typedef struct mgs_mpi_rank {
    mgs_comm comm;
    MPI_Comm world, node;
} mgs_mpi_rank;

/* Collective. Works on a duplicate. */
void mgs_comm_adopt(mgs_mpi_rank *self, MPI_Comm callers);

/* Has the caller's rank `root` and rank 0 change places. All ranks must name the same one. */
void mgs_comm_set_root(mgs_mpi_rank *self, int root);

/* Collective. */
void mgs_comm_release(mgs_mpi_rank *self);

#endif
