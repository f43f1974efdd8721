/* Requests to stop. They are only noted here, so that the ranks can stop together and tidy up. */
#ifndef MGS_BASE_STOP_H
#define MGS_BASE_STOP_H

#include "base/error.h"

/* A handler for HUP, INT, TERM or USR1. */
void mgs_signals_note(int number);

/* Gives MGS_STOPPED, naming the signal, once one has come. Thread-safe. */
mgs_code mgs_signals_check(mgs_error *error);

/* What long work asks between its steps. A failure ends the work. Zeroed, it asks about signals alone. */
typedef struct mgs_stop_check {
    mgs_code (*ask)(void *context, mgs_error *error);
    void *context;
} mgs_stop_check;

static inline mgs_code mgs_stop_check_ask(const mgs_stop_check *check, mgs_error *error) {
    return check->ask ? check->ask(check->context, error) : mgs_signals_check(error);
}

#endif
