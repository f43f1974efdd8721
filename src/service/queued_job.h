/* One queued job, from the spool through the job runner and back. */
#ifndef MGS_SERVICE_QUEUED_JOB_H
#define MGS_SERVICE_QUEUED_JOB_H

#include "job/job.h"
#include "service/spool.h"

/* On rank 0. Says whether the job is to be run, and records that it is running or else why it never will. */
mgs_code mgs_queued_job_admit(mgs_invocation *service, const mgs_spool *spool, int64_t id, bool *admitted,
                              mgs_error *error);

/* Collective, and blocks. Runs an admitted job and records its end; `spool` and `id` matter on rank 0 only.
 * The job's own failure is not one here: only what leaves the service unfit to go on. */
mgs_code mgs_queued_job_run(mgs_invocation *service, const mgs_spool *spool, int64_t id, mgs_error *error);

#endif
