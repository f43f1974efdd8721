/* Waits for locks whose holder may be dead. A file server keeps a dead node's locks for minutes, so a live
 * holder shows itself by changing the locked files. */
#ifndef MGS_JOB_LOCK_WAIT_H
#define MGS_JOB_LOCK_WAIT_H

#include "base/file.h"
#include "base/stop.h"
#include "job/console.h"

/* In rising order of how long they are waited for. */
typedef enum mgs_lock_state {
    MGS_LOCK_FREE,
    MGS_LOCK_UNKNOWN, /* the file is there, and its file system has no locks */
    MGS_LOCK_HELD_LOCALLY,
    MGS_LOCK_HELD_ANYWHERE
} mgs_lock_state;

/* Some locked files at one moment. Start zeroed. */
typedef struct mgs_lock_view {
    mgs_lock_state state;
    const char *name; /* for messages */
    uint64_t changes; /* differs once any of the files has changed */
} mgs_lock_view;

/* Adds a file that is not free, and has just been opened, which makes NFS ask for its times. */
void mgs_lock_view_add(mgs_lock_view *view, int fd, bool known_held, const char *name);

/* Blocks until the locks are free, or their holder is taken to be alive: then `*in_use` is the name of one,
 * and otherwise null. */
mgs_code mgs_lock_wait(mgs_lock_view (*look)(const void *context), const void *context,
                       const mgs_console *console, const mgs_stop_check *stop, const char **in_use,
                       mgs_error *error);

/* The same for these paths' partial files and journals. Paths may be empty. A live holder is MGS_INVALID. */
mgs_code mgs_lock_wait_for_partial_files(const char *const *paths, int count, const mgs_console *console,
                                         const mgs_stop_check *stop, mgs_error *error);

/* For a holder, to call often. Changes the files' times, unless that was done a moment ago. */
void mgs_lock_show_life(const int *fds, int count, double *shown_at);

#endif
