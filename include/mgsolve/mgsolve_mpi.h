/* Collective calls, in libmgsolve_mpi. Every rank of `comm` makes the call with a context of its own, and all
 * return the same code and message. They block, and talk from the calling thread alone: MPI_THREAD_FUNNELED
 * is enough. The first call duplicates `comm`, and the duplicate is kept until `comm` is freed. A failure of
 * MPI itself ends the job. */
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

/* mgsolve_run, with any operation, for a batch in the host memory of `root`. All ranks solve it, unless fewer
 * would be done sooner. Those may then use the others' cores and their number of threads. The others'
 * `problem` and `batch` are ignored, and may be null. The root's verify, tolerance, refine, schedule and
 * ranks_per_leader hold for all. */
mgsolve_code mgsolve_mpi_run(mgsolve_context *context, const mgsolve_problem *problem,
                             const mgsolve_batch *batch, int root, MPI_Comm comm);

/* Gives `root` zeroed, page-aligned memory that the ranks of its node map too. They solve a batch that lies
 * in it where it lies, if they pass the same contexts to mgsolve_mpi_run. Each of them gets its own address
 * for the same bytes, and the other ranks get null. The others' `bytes` is ignored. */
mgsolve_code mgsolve_mpi_alloc(mgsolve_context *context, int64_t bytes, void **memory, int root,
                               MPI_Comm comm);

/* Not collective: each rank gives up its own address, as it does by destroying the context. The memory is
 * returned when all have. Accepts a null `memory`. */
mgsolve_code mgsolve_mpi_free(mgsolve_context *context, void *memory);

#ifdef __cplusplus
}
#endif

#endif
