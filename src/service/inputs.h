/* Holds a queued job to the input that it was given: the file as it was at submission, or what an earlier job
 * of the spool has written there since. All of this blocks on the file system. */
#ifndef MGS_SERVICE_INPUTS_H
#define MGS_SERVICE_INPUTS_H

#include "checkpoint/audit.h"
#include "service/job_file.h"
#include "service/spool.h"

/* ---- For clients. A null spool is one that is yet to be made. */

/* Whether a job in the queue is to write either file. It reads the queue from its end until it finds one. */
bool mgs_inputs_is_awaited(const mgs_spool *spool, const char *path, const char *other_path);

/* Reads the whole file. One that is awaited may be missing or unreadable. */
mgs_code mgs_inputs_describe(const mgs_spool *spool, const char *path, mgs_given_input *given,
                             mgs_error *error);

/* ---- For the service. */

/* Notes, for the jobs that follow, what has become of the outputs of one that has ended. It reads those that
 * a job has named as its input; `parallel` is needed only for a job that is done. */
void mgs_inputs_note_outputs(const mgs_spool *spool, int64_t id, const mgs_job_options *job,
                             mgs_job_phase phase, const mgs_parallel *parallel);

/* Refuses a file that is not what job `id` was given. */
mgs_code mgs_inputs_check(const mgs_spool *spool, int64_t id, const mgs_given_input *given,
                          const mgs_array *array, const mgs_parallel *parallel, mgs_error *error);

#endif
