#include "cli/signals.h"

#include "base/stop.h"

#include <signal.h>
#include <stddef.h>

void mgs_signals_catch(void) {
    struct sigaction action = {.sa_handler = mgs_signals_note, .sa_flags = SA_RESTART}, inherited;
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGUSR1, &action, NULL);
    if (sigaction(SIGHUP, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN) /* as under nohup */
        sigaction(SIGHUP, &action, NULL);
    action.sa_flags |= SA_RESETHAND;
    sigaction(SIGINT, &action, NULL);

    /* A file size limit then fails the write, which is reported, and a closed log does not end the job. */
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
}
