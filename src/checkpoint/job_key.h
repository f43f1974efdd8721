/* What a journal's opening says of its job. */
#ifndef MGS_CHECKPOINT_JOB_KEY_H
#define MGS_CHECKPOINT_JOB_KEY_H

#include "checkpoint/checkpoint.h"

void mgs_job_key_gather(const mgs_checkpoint_job *job, uint64_t job_key[MGS_JOB_KEY_FIELDS]);

/* Refuses the journal of another job, naming what differs. An older arithmetic is no difference. `path` is
 * the output that the journal is named after. */
mgs_code mgs_job_key_check(const mgs_checkpoint_job *job, const mgs_journal *found, const char *path,
                           mgs_error *error);

/* The same refusal, for an input whose content differs. */
mgs_code mgs_job_key_refuse_input(const char *input, const char *path, mgs_error *error);

#endif
