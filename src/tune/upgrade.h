/* Moves solvers from their general kernels to the default specialised ones, which compile in the background.
 * One thread at a time may use a list of upgrades. Trouble with the compiler or the cache is only a note. */
#ifndef MGS_TUNE_UPGRADE_H
#define MGS_TUNE_UPGRADE_H

#include "tune/tune.h"

/* A list of those that are unfinished. Null is the empty one. */
typedef struct mgs_upgrade mgs_upgrade;

/* For the solver of a choice that mgs_tune_is_pending, before its scratch is sized. If the cache has the
 * code, the solver switches at once. The solver and what the request points to must outlive the list. */
mgs_code mgs_upgrade_add(mgs_upgrade **list, mgs_device *device, const mgs_tune_request *request,
                         mgs_solver *solver, mgs_error *error);

/* Never waits for a compiler. If a kernel is ready it proves it, in at most `device_memory` (as in a
 * request), and switches to it, for which the driver may wait until the GPU is idle. It fails only if the
 * device does. */
mgs_code mgs_upgrade_poll(mgs_upgrade **list, int64_t device_memory, mgs_error *error);

/* Compilers that have started still fill the cache. */
void mgs_upgrade_close(mgs_upgrade *list);

#endif
