/* Collective calls, in libmgsolve_mpi. Every rank of `comm` makes the call with a context of its own, and all
 * return the same code and message. They block, and talk on a duplicate of `comm`, from the calling thread
 * alone: MPI_THREAD_FUNNELED is enough. A failure of MPI itself ends the job. */
#ifndef MGSOLVE_MGSOLVE_MPI_H
#define MGSOLVE_MGSOLVE_MPI_H

#include <mgsolve/mgsolve.h>

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* mgsolve_context_load for a file that only `root` needs to see, with selectors matched against the ranks of
 * `comm`. The others' `path` is ignored. */
mgsolve_code mgsolve_mpi_load(mgsolve_context *context, const char *path, int root, MPI_Comm comm);

/* mgsolve_run for a batch in the host memory of `root`, which is scattered, solved by all ranks and gathered.
 * The others' `problem` and `batch` are ignored, and may be null. The root's verify, tolerance, refine and
 * schedule hold for all. */
mgsolve_code mgsolve_mpi_run(mgsolve_context *context, const mgsolve_problem *problem,
                             const mgsolve_batch *batch, int root, MPI_Comm comm);

#ifdef __cplusplus
}
#endif

#endif
