#include "app/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

static const char *const names[] = {
    [SIGHUP] = "HUP", [SIGINT] = "INT", [SIGTERM] = "TERM", [SIGUSR1] = "USR1"};

static atomic_int caught;

static void take_note(int number) {
    caught = number;
}

void mgs_signals_catch(void) {
    struct sigaction action = {.sa_handler = take_note, .sa_flags = SA_RESTART}, inherited;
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

mgs_code mgs_signals_check(mgs_error *error) {
    const int number = caught;
    return number ? mgs_error_set(error, MGS_STOPPED, "stopped by SIG%s", names[number]) : MGS_OK;
}
