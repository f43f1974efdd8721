#ifndef MGS_CLI_COMMAND_TUNE_H
#define MGS_CLI_COMMAND_TUNE_H

/* `mgsolve tune`: argv[0] is "tune". Needs no MPI, and returns the exit status. */
int mgs_command_tune(int argc, char **argv);

#endif
