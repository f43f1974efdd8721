/* The scratch memory of a plan on a caller's streams and graphs, which no two calls may use at once. */
#ifndef MGS_DEVICE_WORKSPACE_H
#define MGS_DEVICE_WORKSPACE_H

#include "device/device.h"

typedef struct mgs_workspace mgs_workspace;

/* With `one_stream`, calls outside graphs are expected on one stream, and record no event. Should another
 * come all the same, as when a handle is used again, that call allocates anew. Close it whether or not this
 * succeeds. */
mgs_code mgs_workspace_open(mgs_device *device, int64_t bytes, bool one_stream, mgs_workspace **workspace,
                            mgs_error *error);

/* Accepts null. The work that uses it must have ended. */
void mgs_workspace_close(mgs_workspace *workspace);

/* Enqueues one call's work on `stream`. */
typedef mgs_code mgs_workspace_user(void *call, mgs_stream *stream, char *memory, mgs_error *error);

/* Calls on different streams take turns. A graph may run at any time, so it gets memory of its own, which is
 * used again once the graph is gone. */
mgs_code mgs_workspace_use(mgs_workspace *workspace, mgs_stream *stream, mgs_workspace_user *user, void *call,
                           mgs_error *error);

#endif
