/* A batch of generated systems on a device, on which kernels are proved and timed. It is never the
 * user's data. One thread uses a scratch batch, and its functions block. */
#ifndef MGS_TUNE_SCRATCH_BATCH_H
#define MGS_TUNE_SCRATCH_BATCH_H

#include "device/auxiliary.h"
#include "device/solver.h"
#include "tune/sample.h"

/* The byte that fills an output before a kernel is proved: it makes NaNs, and a status that no system can
 * have. */
static inline int mgs_poison_of(mgs_role role) {
    return role == MGS_STATUS ? 0x7f : 0xff;
}

typedef struct mgs_scratch_batch {
    mgs_device *device;
    mgs_stream *stream;
    mgs_auxiliary *auxiliary;
    mgs_batch batch;
    void *matrices;     /* for a stored solve, what batch.a holds the factors of */
    mgs_sample ends[2]; /* the first systems and the last, made when first needed */
    bool awkward;
    void *scratch;
    int64_t scratch_bytes;
} mgs_scratch_batch;

/* The systems of every scratch batch: uniform, from a fixed seed. */
extern const mgs_generator mgs_scratch_batch_generator;

/* `count` is at least 1; `awkward` is as for mgs_sample_make. Close the scratch batch even after a failure.
 */
mgs_code mgs_scratch_batch_open(mgs_scratch_batch *self, mgs_device *device, const mgs_problem *problem,
                                int64_t count, bool awkward, mgs_error *error);

/* Harmless on a zeroed scratch batch. */
void mgs_scratch_batch_close(mgs_scratch_batch *self);

/* Only enqueues. */
mgs_code mgs_scratch_batch_poison(const mgs_scratch_batch *self, mgs_error *error);

/* Solves into poisoned outputs, and fails unless both ends of the batch have the reference's bits. */
mgs_code mgs_scratch_batch_prove(mgs_scratch_batch *self, const mgs_solver *solver, mgs_error *error);

/* The median time for the whole batch, over about `budget` seconds. */
mgs_code mgs_scratch_batch_time(mgs_scratch_batch *self, const mgs_solver *solver, double budget,
                                double *seconds, mgs_error *error);

#endif
