/* Starts the ranks that a command runs on, and gives each its configuration. */
#ifndef MGS_CLI_LAUNCH_H
#define MGS_CLI_LAUNCH_H

#include "job/job.h"

typedef struct mgs_command {
    const char *usage;                      /* for --help, which adds the options */
    const char *const *extra_flags;         /* as for mgs_arguments_parse */
    bool spreads;                           /* whether `ranks` may start threads as ranks */
    int (*run)(mgs_invocation *invocation); /* collective; returns the exit status */
} mgs_command;

/* Runs the command on the launcher's ranks or, without a launcher, on threads. `words` follow the command's
 * name. Returns the exit status. */
int mgs_launch_command(const mgs_command *command, int count, char **words, const mgs_gpu_access *access);

/* All layers of the configuration for any rank, real or planned. */
mgs_code mgs_launch_configure(const mgs_arguments *arguments, const mgs_bytes *config_file,
                              const mgs_identity *identity, mgs_config *config, mgs_error *error);

/* Shows on rank 0 an error that all ranks have, and returns its exit status. */
int mgs_launch_fail(const mgs_invocation *invocation, const mgs_error *error);

/* Collective. Gives `config` rank 0's job options, and refuses a rank that was itself told otherwise. One
 * that was told nothing is fine, as launchers need not pass the environment on. `config_file` is rank 0's. */
mgs_code mgs_same_job_share(mgs_comm *comm, const mgs_arguments *arguments, const mgs_bytes *config_file,
                            mgs_config *config, mgs_error *error);

#endif
