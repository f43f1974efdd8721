/* The kernels for one problem, of any operation, loaded on a device: the first attempt, and the second. */
#ifndef MGS_DEVICE_SOLVER_H
#define MGS_DEVICE_SOLVER_H

#include "device/device.h"
#include "kernels/cuda/solve.h"

typedef struct mgs_solver mgs_solver;

/* The one argument of every solve kernel is defined in kernels/cuda and begins with the batch.
 * The kernels' symbols begin with "mgs_solve", and those of the second attempt with "mgs_retry". */

/* The kernel compiled ahead of time, which takes every legal problem. */
mgs_code mgs_solver_open_general(mgs_device *device, const mgs_problem *problem, mgs_solver **solver,
                                 mgs_error *error);

/* The same, with any code that it needs taken from `lenders`, which must outlive it. Some of them may be
 * null. */
mgs_code mgs_solver_open_beside(mgs_device *device, const mgs_problem *problem,
                                const mgs_solver *const *lenders, int lender_count, mgs_solver **solver,
                                mgs_error *error);

/* `image` is the variant's source, compiled. It is not needed after the call. */
mgs_code mgs_solver_open(mgs_device *device, const mgs_problem *problem, const mgs_variant *variant,
                         const void *image, mgs_solver **solver, mgs_error *error);

/* Makes mgs_solver_scratch_bytes allow for a later switch to `variant`. */
void mgs_solver_expect(mgs_solver *solver, const mgs_variant *variant);

/* Loads the expected variant for all later launches, once at most. The
 * earlier kernel stays loaded, for the launches and graphs that have it. */
mgs_code mgs_solver_switch(mgs_solver *solver, const void *image, mgs_error *error);

/* Accepts null. The solver's launches must have ended. */
void mgs_solver_close(mgs_solver *solver);

const char *mgs_solver_name(const mgs_solver *solver);

/* Device memory needed by a launch of up to `count` systems. Launches that may overlap each need their own.
 * It may hold anything beforehand. */
int64_t mgs_solver_scratch_bytes(const mgs_solver *solver, int64_t count);

/* Whether the kernel that would be launched now can take an x that is a or b, or with `always` every kernel
 * that the solver may have. A caller who relies on the former must allow no switch before the launch. */
bool mgs_solver_works_in_place(const mgs_solver *solver, bool always);

/* The memory in which second attempts pack the suspects among `count` systems that lie in any way. */
int64_t mgs_solver_copy_bytes(const mgs_solver *solver, int64_t count);

typedef struct mgs_solver_launch {
    mgs_gpu_batch batch;
    void *scratch;
    void *copies; /* not needed for a batch that is packed and not in place */
    int64_t copy_bytes;
    double tolerance; /* of a check of every system that is to follow, or 0 */
} mgs_solver_launch;

/* Does not block or allocate, and is thread-safe. `listed` becomes the list of the systems that still need
 * that check, or null if all do. */
mgs_code mgs_solver_launch_on(const mgs_solver *solver, mgs_stream *stream, const mgs_solver_launch *launch,
                              const mgs_suspects **listed, mgs_error *error);

/* The same for a packed or listed batch in device memory. */
mgs_code mgs_solver_enqueue(const mgs_solver *solver, mgs_stream *stream, const mgs_batch *batch,
                            void *scratch, mgs_error *error);

#endif
