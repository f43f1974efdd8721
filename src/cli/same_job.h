/* The tasks of a launcher have their own command lines and environments, and yet run one job. */
#ifndef MGS_CLI_SAME_JOB_H
#define MGS_CLI_SAME_JOB_H

#include "config/arguments.h"
#include "mpi/comm/comm.h"

/* Collective. Gives `config` rank 0's job options, and refuses a rank that was itself told otherwise. One
 * that was told nothing is fine, as launchers need not pass the environment on. `config_file` is rank 0's. */
mgs_code mgs_same_job_share(mgs_comm *comm, const mgs_arguments *arguments, const mgs_bytes *config_file,
                            mgs_config *config, mgs_error *error);

#endif
