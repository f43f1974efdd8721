/* Holds a queued job to the input that it was given: the file as it was at submission, or what an earlier job
 * of the spool has written there since. All of this blocks on the file system. */
#ifndef MGS_APP_SERVICE_INPUTS_H
#define MGS_APP_SERVICE_INPUTS_H

#include "app/parallel.h"
#include "app/service/spool.h"
#include "app/service/ticket.h"

/* ---- For clients. A null spool is one that is yet to be made. */

/* Whether the file does not exist, and a job in the queue is to write it. */
bool mgs_inputs_is_awaited(const mgs_spool *spool, const char *path);

/* Reads the whole file, unless it is awaited. */
mgs_code mgs_inputs_describe(const mgs_spool *spool, const char *path, mgs_given_input *given,
                             mgs_error *error);

/* ---- For the service. */

/* Notes, for the jobs that follow, what has become of the outputs of one that has ended. */
void mgs_inputs_note_outputs(const mgs_spool *spool, int64_t id, const mgs_job_options *job,
                             mgs_job_phase phase);

/* Refuses a file that is not what job `id` was given. */
mgs_code mgs_inputs_check(const mgs_spool *spool, int64_t id, const mgs_given_input *given,
                          const mgs_array *array, const mgs_parallel *parallel, mgs_error *error);

#endif
