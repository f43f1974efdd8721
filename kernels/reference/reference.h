/* The arithmetic of docs/numerics.md as plain scalar C: the oracle for every fast path. Thread-safe. */
#ifndef MGS_KERNELS_REFERENCE_REFERENCE_H
#define MGS_KERNELS_REFERENCE_REFERENCE_H

#include "kernels/batch.h"

int64_t mgs_reference_workspace_bytes(const mgs_problem *problem);

/* Does the problem's operation. `workspace` is aligned for doubles. */
void mgs_reference_solve(const mgs_batch *batch, void *workspace);

/* The first attempt alone, which leaves suspects with MGS_STATUS_SUSPECT and junk for results. */
void mgs_reference_attempt(const mgs_batch *batch, void *workspace);

/* A solved system's scaled residual, times n eps. */
double mgs_reference_residual_ratio(const mgs_batch *batch, int64_t system);

/* Flags inaccurate systems. Returns the largest scaled residual seen: 0 if none, never NaN.
 * The operation must have a residual. */
double mgs_reference_check(const mgs_batch *batch, const mgs_check *check);

/* Fills `a` and `b` with the systems first .. first + count - 1, entry by entry from kernels/generator.h. */
void mgs_reference_generate(const mgs_generator *generator, const mgs_problem *problem, int64_t first,
                            int64_t count, void *a, void *b);

#endif
