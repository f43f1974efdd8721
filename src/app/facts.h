/* What a journal's opening says of its job. */
#ifndef MGS_APP_FACTS_H
#define MGS_APP_FACTS_H

#include "app/checkpoint.h"

void mgs_facts_gather(const mgs_checkpoint_job *job, uint64_t facts[MGS_FACTS]);

/* Refuses the journal of another job, naming what differs. An older arithmetic is no difference. `path` is
 * the output that the journal is named after. */
mgs_code mgs_facts_check(const mgs_checkpoint_job *job, const mgs_journal *found, const char *path,
                         mgs_error *error);

/* The same refusal, for an input whose content differs. */
mgs_code mgs_facts_refuse_input(const char *input, const char *path, mgs_error *error);

#endif
