/* The residual check and the generator, loaded on a device for one problem. */
#ifndef MGS_DEVICE_AUXILIARY_H
#define MGS_DEVICE_AUXILIARY_H

#include "device/device.h"
#include "kernels/cuda/auxiliary.h"

typedef struct mgs_auxiliary mgs_auxiliary;

/* Close it whether or not this succeeds. */
mgs_code mgs_auxiliary_open(mgs_device *device, const mgs_problem *problem, mgs_auxiliary **auxiliary,
                            mgs_error *error);

/* Accepts null. Its launches must have ended. */
void mgs_auxiliary_close(mgs_auxiliary *auxiliary);

/* These only enqueue, and are thread-safe. All pointers in the arguments are to device memory. */
mgs_code mgs_auxiliary_check(const mgs_auxiliary *auxiliary, mgs_stream *stream,
                             const mgs_check_arguments *arguments, mgs_error *error);
mgs_code mgs_auxiliary_generate(const mgs_auxiliary *auxiliary, mgs_stream *stream,
                                const mgs_generate_arguments *arguments, mgs_error *error);

#endif
