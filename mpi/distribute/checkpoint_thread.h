/* Does a checkpoint's disk work on a thread of its own, so that the rank goes on solving and answering
 * meanwhile. Private to mpi/; one thread calls these. */
#ifndef MGS_MPI_DISTRIBUTE_CHECKPOINT_THREAD_H
#define MGS_MPI_DISTRIBUTE_CHECKPOINT_THREAD_H

#include "mpi/distribute/distribute.h"

#include <pthread.h>
#include <stdatomic.h>

/* Start with `hooks` set and the rest zero. */
typedef struct mgs_checkpoint_thread {
    const mgs_checkpoint_hooks *hooks;
    bool busy; /* from its start until it is finished */
    /* A disk may report lost data only once, so after one failure no later flush proves anything. */
    bool failed;

    pthread_t thread;
    atomic_bool ended;
    mgs_completed_ranges work;
    mgs_error error;
} mgs_checkpoint_thread;

/* Flushes, and then records `work` unless that is null or empty; its ranges are made from its receipts. Takes
 * its content over, and leaves it empty. The thread must not be busy. Does not block. */
mgs_code mgs_checkpoint_thread_start(mgs_checkpoint_thread *self, mgs_completed_ranges *work,
                                     mgs_error *error);

/* Whether finishing would not block. */
static inline bool mgs_checkpoint_thread_has_ended(const mgs_checkpoint_thread *self) {
    return self->busy && self->ended;
}

/* Blocks until what was started, if anything, has ended, and says how it went. */
mgs_code mgs_checkpoint_thread_finish(mgs_checkpoint_thread *self, mgs_error *error);

/* As starting and finishing, but on the calling thread, and `work` stays the caller's. */
mgs_code mgs_checkpoint_thread_run(mgs_checkpoint_thread *self, mgs_completed_ranges *work, mgs_error *error);

#endif
