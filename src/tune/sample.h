/* A few generated systems with the answers that every kernel must give, bit for bit. */
#ifndef MGS_TUNE_SAMPLE_H
#define MGS_TUNE_SAMPLE_H

#include "base/error.h"
#include "base/sizes.h"
#include "kernels/batch.h"

enum { MGS_AWKWARD_SYSTEMS = 4 }; /* the fewest that hold one of each kind */

/* Every byte of a generated gamma or damp, which makes it 3 in single precision and 33 in double. */
enum { MGS_SCALAR_BYTE = 0x40 };

typedef struct mgs_sample {
    int64_t first;
    mgs_batch batch; /* its arrays are the sample's own */
} mgs_sample;

/* How many of `systems` the CPU solves in a few milliseconds; at least one. */
int64_t mgs_sample_size(const mgs_problem *problem, int64_t systems);

/* With `awkward`, the systems after the first are altered to be singular, not finite and full of pivot ties,
 * one of each. For a stored solve, `a` gets their factors. Free the sample even after a failure. */
mgs_code mgs_sample_make(mgs_sample *sample, const mgs_generator *generator, const mgs_problem *problem,
                         int64_t first, int64_t count, bool awkward, mgs_error *error);

/* The batch that turns the matrices of a solve with stored factors into `factors` and its pivots. */
mgs_batch mgs_sample_factoring(const mgs_batch *batch, void *factors);

/* Harmless on a zeroed sample. */
void mgs_sample_free(mgs_sample *sample);

/* Compares one output, which begins at the sample's first system. A difference fails, and names the system.
 */
mgs_code mgs_sample_compare(const mgs_sample *sample, mgs_role role, const void *actual, mgs_error *error);

/* The same for every output of `actual`. */
mgs_code mgs_sample_compare_all(const mgs_sample *sample, const mgs_batch *actual, mgs_error *error);

#endif
