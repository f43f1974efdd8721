/* Runs numbered steps on some threads, for long work on files outside the engine. */
#ifndef MGS_CHECKPOINT_PARALLEL_H
#define MGS_CHECKPOINT_PARALLEL_H

#include "base/stop.h"

#include <stdint.h>

typedef struct mgs_parallel {
    int threads;         /* at most */
    mgs_stop_check stop; /* asked by the calling thread */
} mgs_parallel;

/* `buffer` is the thread's own. */
typedef mgs_code mgs_parallel_step(void *context, int64_t step, char *buffer, mgs_error *error);

/* Starts the steps in order, and blocks until all have ended or one has failed. */
mgs_code mgs_parallel_run(const mgs_parallel *parallel, int64_t steps, int64_t buffer_bytes,
                          mgs_parallel_step *step, void *context, mgs_error *error);

#endif
