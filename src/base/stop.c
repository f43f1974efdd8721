#include "base/stop.h"

#include <signal.h>
#include <stdatomic.h>

static atomic_int caught;

void mgs_signals_note(int number) {
    caught = number;
}

mgs_code mgs_signals_check(mgs_error *error) {
    static const char *const names[] = {
        [SIGHUP] = "HUP", [SIGINT] = "INT", [SIGTERM] = "TERM", [SIGUSR1] = "USR1"};
    const int number = caught;
    return number ? mgs_error_set(error, MGS_STOPPED, "stopped by SIG%s", names[number]) : MGS_OK;
}
