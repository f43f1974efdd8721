/* Polling, since a shared file system tells no host of another's changes. */
#ifndef MGS_SERVICE_BACKOFF_H
#define MGS_SERVICE_BACKOFF_H

#include "base/clock.h"

#include <math.h>

/* Sleeps for a small part of the time spent waiting since `start`: short waits end promptly, and long ones
 * cost little. */
static inline void mgs_backoff_sleep(double start, double longest_seconds) {
    mgs_clock_sleep(fmin(fmax((mgs_clock_now() - start) / 16, 0.5e-3), longest_seconds));
}

#endif
