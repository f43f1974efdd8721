/* The program's commands that run on ranks. */
#ifndef MGS_CLI_COMMANDS_H
#define MGS_CLI_COMMANDS_H

#include "cli/launch.h"

extern const mgs_command mgs_command_solve, mgs_command_generate, mgs_command_topo;

#endif
