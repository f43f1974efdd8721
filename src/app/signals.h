/* Requests to stop. They are only noted here, so that the ranks can stop together and tidy up. */
#ifndef MGS_APP_SIGNALS_H
#define MGS_APP_SIGNALS_H

#include "base/error.h"

/* Catches INT, TERM, USR1 and, unless it is ignored, HUP; a second INT kills at once. */
void mgs_signals_catch(void);

/* Gives MGS_STOPPED, naming the signal, once one has come. Thread-safe. */
mgs_code mgs_signals_check(mgs_error *error);

#endif
