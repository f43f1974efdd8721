/* Any operation on a caller's arrays in device memory, however they lie. */
#ifndef MGS_DEVICE_EXECUTOR_H
#define MGS_DEVICE_EXECUTOR_H

#include "device/solver.h"
#include "kernels/operand.h"

typedef struct mgs_device_executor mgs_device_executor;

/* Loads and allocates all that calls will need, sized for about `count` systems. `solver` is for `problem`,
 * and must outlive the result. `check` is null for no check, and `one_stream` is as in workspace.h. Close it
 * whether or not this succeeds. */
mgs_code mgs_device_executor_open(mgs_device *device, const mgs_problem *problem, const mgs_solver *solver,
                                  const mgs_check *check, int64_t count, bool one_stream,
                                  mgs_device_executor **executor, mgs_error *error);

/* The GPU memory that it holds. */
int64_t mgs_device_executor_bytes(const mgs_device_executor *executor);

/* Accepts null. Its launches must have ended. */
void mgs_device_executor_close(mgs_device_executor *executor);

/* Takes any count, and only launches kernels, so a graph can capture it. Where the kernel cannot
 * work in place, x goes through the workspace, piece by piece. */
mgs_code mgs_device_executor_enqueue(const mgs_device_executor *executor, mgs_stream *stream,
                                     const mgs_operands *operands, mgs_error *error);

#endif
