/* Comes before every file under SimGrid, which is very slow at collectives that do not block, and
 * cannot count a message's bytes in 64 bits. */
#include <mpi.h>

#undef getpid /* all ranks are one process, and shared memory is found by its real number */

#define MPI_Ibcast(data, count, type, root, comm, request)                                                   \
    (*(request) = MPI_REQUEST_NULL, MPI_Bcast(data, count, type, root, comm))
#define MPI_Igather(mine, count, type, all, each, all_type, root, comm, request)                             \
    (*(request) = MPI_REQUEST_NULL, MPI_Gather(mine, count, type, all, each, all_type, root, comm))
#define MPI_Iallgather(mine, count, type, all, each, all_type, comm, request)                                \
    (*(request) = MPI_REQUEST_NULL, MPI_Allgather(mine, count, type, all, each, all_type, comm))
#define MPI_Iallreduce(mine, all, count, type, operation, comm, request)                                     \
    (*(request) = MPI_REQUEST_NULL, MPI_Allreduce(mine, all, count, type, operation, comm))

static inline void get_elements(MPI_Status *status, MPI_Datatype type, MPI_Count *count) {
    int narrow = 0;
    MPI_Get_count(status, type, &narrow);
    *count = narrow;
}
#define MPI_Get_elements_x get_elements
