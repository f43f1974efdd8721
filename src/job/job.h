/* One job from its options to its outputs. */
#ifndef MGS_JOB_JOB_H
#define MGS_JOB_JOB_H

#include "checkpoint/audit.h"
#include "config/arguments.h"
#include "io/input.h"
#include "job/console.h"
#include "job/rank_resources.h"

enum {
    MGS_EXIT_FLAGGED = 5,
    MGS_JOB_CANCELLED = 6 /* only for a request with `ask`; no process exits with it */
};

/* Stopping and cancelling both end all ranks as a signal does, but cancelling leaves no checkpoint. */
typedef enum mgs_job_order { MGS_JOB_GO_ON, MGS_JOB_STOP, MGS_JOB_CANCEL } mgs_job_order;

typedef struct mgs_job_request {
    const mgs_config *config; /* this rank's, with rank 0's job options */
    const char *config_path;  /* so that no output overwrites it; may be null */
    bool dry_run;

    void *context; /* for the functions that follow, each of which may be null and is called on rank 0 */
    mgs_job_order (*ask)(void *context); /* often, while the job solves */

    void (*note_tag)(void *context, uint64_t tag); /* of the job's checkpoint, before solving */

    /* Sees the open input before any output is touched, and may refuse the job. */
    mgs_code (*check_input)(void *context, const mgs_input *input, const mgs_parallel *parallel,
                            mgs_error *error);
} mgs_job_request;

/* Refuses a job that the service cannot hold to the input that it was given. */
mgs_code mgs_job_check_queueable(const mgs_job_options *options, mgs_error *error);

/* Collective, and blocks. Places the rank if that has not been done. Shows any error once, and returns
 * the exit status on all ranks. */
int mgs_job_run(const mgs_job_request *request, mgs_rank_resources *resources, mgs_console *console);

/* What one rank of a command is given. */
typedef struct mgs_invocation {
    const mgs_arguments *arguments;
    const mgs_bytes *config_file; /* its content; empty if there is none */
    mgs_config config;
    mgs_console console;
    mgs_rank_resources resources;
} mgs_invocation;

#endif
