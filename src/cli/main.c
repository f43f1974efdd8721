#include "cli/command_tune.h"
#include "cli/commands.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>

static int dispatch(int argc, char **argv) {
    static const struct {
        const char *name;
        const mgs_command *command;
    } commands[] = {{"generate", &mgs_command_generate}, {"topo", &mgs_command_topo}};
    static const struct {
        const char *name;
        int (*run)(int count, char **words);
    } clients[] = {{"submit", mgs_service_submit},
                   {"jobs", mgs_service_jobs},
                   {"cancel", mgs_service_cancel},
                   {"stop", mgs_service_stop}};

    const char *word = argc > 1 ? argv[1] : "";
    if (strcmp(word, "tune") == 0)
        return mgs_command_tune(argc - 1, argv + 1);
    if (strcmp(word, "serve") == 0)
        return mgs_service_serve(argc - 2, argv + 2, &mgs_cuda_access);
    for (int i = 0; i < MGS_COUNT(clients); i++)
        if (strcmp(word, clients[i].name) == 0)
            return clients[i].run(argc - 2, argv + 2);
    for (int i = 0; i < MGS_COUNT(commands); i++)
        if (strcmp(word, commands[i].name) == 0)
            return mgs_launch_command(commands[i].command, argc - 2, argv + 2, &mgs_cuda_access);
    return mgs_launch_command(&mgs_command_solve, argc - 1, argv + 1, &mgs_cuda_access);
}

int main(int argc, char **argv) {
    /* Scatter frees and allocates a few megabytes for each message; this spares it the page faults. */
    mallopt(M_MMAP_THRESHOLD, 32 * MGS_MIB);
    mallopt(M_TRIM_THRESHOLD, 64 * MGS_MIB);

    int status = dispatch(argc, argv);
    /* The log is flushed line by line and may be lost; what is left here is output that was asked for. */
    if (fflush(stdout) != 0 && status == MGS_OK) {
        mgs_error error;
        mgs_error_format(&error, MGS_FAILED, errno, "cannot write to standard output");
        return mgs_console_fail(stderr, &error);
    }
    return status;
}
