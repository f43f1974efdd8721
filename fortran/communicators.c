/* The collective calls, for a communicator that is a Fortran handle. */
#include <mgsolve/mgsolve_mpi.h>

/* MPI_Comm_f2c would abort where the calls have an error to give: outside MPI's life, or for a bad handle. */
static MPI_Comm from_fortran(MPI_Fint handle) {
    int started = 0, ended = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    MPI_Comm comm = started && !ended ? MPI_Comm_f2c(handle) : MPI_COMM_NULL;
    return comm ? comm : MPI_COMM_NULL;
}

mgsolve_code mgs_fortran_mpi_load(mgsolve_context *context, const char *path, int root, int comm) {
    return mgsolve_mpi_load(context, path, root, from_fortran(comm));
}

mgsolve_code mgs_fortran_mpi_run(mgsolve_context *context, const mgsolve_problem *problem,
                                 const mgsolve_batch *batch, int root, int comm) {
    return mgsolve_mpi_run(context, problem, batch, root, from_fortran(comm));
}

mgsolve_code mgs_fortran_mpi_alloc(mgsolve_context *context, int64_t bytes, void **memory, int root,
                                   int comm) {
    return mgsolve_mpi_alloc(context, bytes, memory, root, from_fortran(comm));
}
