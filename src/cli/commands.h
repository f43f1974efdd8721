/* The program's commands. */
#ifndef MGS_CLI_COMMANDS_H
#define MGS_CLI_COMMANDS_H

#include "cli/launch.h"

extern const mgs_command mgs_command_solve, mgs_command_generate, mgs_command_topo;

/* The standing service and its clients. Each takes the words that follow its name, which it may rearrange,
 * blocks until it is done, and returns the exit status. Only `serve` runs on ranks. */
int mgs_service_serve(int count, char **words, const mgs_gpu_access *access);
int mgs_service_submit(int count, char **words);
int mgs_service_control(const char *name, int count, char **words); /* "jobs", "cancel" or "stop" */

#endif
