/* Turns a rank's options and resources into a plan for one job. */
#ifndef MGS_JOB_BACKEND_H
#define MGS_JOB_BACKEND_H

#include "io/shape.h"
#include "job/rank_resources.h"
#include "mpi/distribute/lending.h"

/* Start zeroed, and close it whatever happened. */
typedef struct mgs_rank_backend {
    bool uses_gpu;
    mgs_loan loan;
    mgs_placement placement; /* with the cores that the rank has borrowed */
    mgs_prepared_plan *plan; /* from the rank's cache; null if the rank rests */
} mgs_rank_backend;

/* Whether this rank should look for a GPU at all. Under "auto" it does not for a job that the CPU would
 * finish before a GPU had started, and notes that. */
bool mgs_backend_wants_gpu(const mgs_comm *comm, const mgs_config *config, const mgs_shape *shape,
                           const mgs_log *log);

/* Collective. Decides whether the rank uses a GPU, and fails if one that must has none. */
mgs_code mgs_backend_choose(mgs_rank_backend *backend, mgs_comm *comm, const mgs_config *config,
                            const mgs_rank_resources *resources, const mgs_log *log, mgs_error *error);

/* Collective, with the node open. Processes take turns on a GPU, so one of the ranks that share it borrows
 * the others' cores, and is bound to them. A rank takes part if any other of its node could do its work. */
void mgs_backend_lend(mgs_rank_backend *backend, mgs_comm *comm, const mgs_config *config,
                      const mgs_rank_resources *resources, bool takes_part);

/* Collective. Makes the GPU's context, if the rank will drive one. */
mgs_code mgs_backend_open_gpu(const mgs_rank_backend *backend, mgs_comm *comm, mgs_rank_resources *resources,
                              mgs_error *error);

/* Collective, and may block for some seconds. One rank for each model of GPU chooses the kernel for all.
 * A plan that was made for a like job is taken at once. */
mgs_code mgs_backend_open(mgs_rank_backend *backend, mgs_comm *comm, const mgs_config *config,
                          const mgs_shape *shape, mgs_rank_resources *resources, const mgs_log *log,
                          mgs_error *error);

void mgs_backend_close(mgs_rank_backend *backend, mgs_rank_resources *resources);

#endif
