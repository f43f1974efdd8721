#include "cli/command_tune.h"
#include "cli/commands.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>

static int dispatch(int argc, char **argv) {
    const char *word = argc > 1 ? argv[1] : "";
    if (strcmp(word, "generate") == 0)
        return mgs_launch_command(&mgs_command_generate, argc - 2, argv + 2, &mgs_cuda_access);
    if (strcmp(word, "topo") == 0)
        return mgs_launch_command(&mgs_command_topo, argc - 2, argv + 2, &mgs_cuda_access);
    if (strcmp(word, "tune") == 0)
        return mgs_command_tune(argc - 1, argv + 1);
    if (strcmp(word, "serve") == 0)
        return mgs_service_serve(argc - 2, argv + 2, &mgs_cuda_access);
    if (strcmp(word, "submit") == 0)
        return mgs_service_submit(argc - 2, argv + 2);
    if (strcmp(word, "jobs") == 0 || strcmp(word, "cancel") == 0 || strcmp(word, "stop") == 0)
        return mgs_service_control(word, argc - 2, argv + 2);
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
