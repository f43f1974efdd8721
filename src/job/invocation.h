#ifndef MGS_JOB_INVOCATION_H
#define MGS_JOB_INVOCATION_H

#include "config/arguments.h"
#include "job/console.h"
#include "job/rank_resources.h"

/* What one rank of a command is given. */
typedef struct mgs_invocation {
    const mgs_arguments *arguments;
    const mgs_bytes *config_file; /* its content; empty if there is none */
    mgs_config config;
    mgs_console console;
    mgs_rank_resources resources;
} mgs_invocation;

#endif
