/* A job as its client described it: all that is needed to configure it later, on other hosts. Stored, it is
 * strings that each end in a NUL, the one byte that no path or configuration holds, so nothing is quoted. */
#ifndef MGS_SERVICE_JOB_FILE_H
#define MGS_SERVICE_JOB_FILE_H

#include "config/arguments.h"
#include "io/input.h"

#include <sys/types.h>

/* An input file as it was when its job was submitted. */
typedef struct mgs_given_input {
    uint64_t hash;  /* of its content; 0 if it was yet to be written, or the job has no such input */
    uint64_t proof; /* as mgs_mark_proof gives it */
    int64_t writer; /* the spool's last job to have written it or failed to, or 0 */
} mgs_given_input;

/* It points into the bytes that were parsed. */
typedef struct mgs_job_file {
    const char *directory; /* the client's */
    mode_t umask;          /* the client's */
    mgs_bytes config_file;
    bool knows_inputs; /* not in format 1 */
    mgs_given_input inputs[MGS_INPUTS];
    char *flags[MGS_MAX_OPTIONS + 1]; /* each "--key=value" */
    int flag_count;
    mgs_arguments arguments;          /* the flags, parsed */
    char config_path[MGS_PATH_BYTES]; /* absolute; empty if there is none */
} mgs_job_file;

/* Takes in the working directory, the umask and the MGSOLVE_KEY variables too, so no other thread may be
 * making files. The caller frees `bytes`. */
mgs_code mgs_job_file_write(const mgs_arguments *arguments, const mgs_bytes *config_file,
                            const mgs_given_input inputs[MGS_INPUTS], mgs_bytes *bytes, mgs_error *error);

mgs_code mgs_job_file_parse(const mgs_bytes *bytes, mgs_job_file *file, mgs_error *error);

/* Applies the job's layers to `config`, makes its paths absolute, and checks the whole. */
mgs_code mgs_job_file_apply(const mgs_job_file *file, const mgs_identity *identity, mgs_config *config,
                            mgs_error *error);

#endif
