/* The kernels of the Cholesky operations. */
#include "kernels/cuda/family.h"

#include "kernels/cuda/cholesky/memory.h"

extern const char mgs_cholesky_image[];

enum { MATRIX_IN_SCRATCH = 2 }; /* a place in the general kernel's parameters */

static bool is_definite(const mgs_problem *problem) {
    return mgs_problem_is_definite(problem);
}

static mgs_geometry general_geometry(const mgs_problem *problem, const mgs_variant *variant) {
    const int element = mgs_dtype_bytes(problem->dtype),
              matrix = mgs_cholesky_matrix_bytes(element, problem->n);
    const bool in_scratch = variant->parameter[MATRIX_IN_SCRATCH];
    return (mgs_geometry){.threads = variant->parameter[MGS_THREADS],
                          .shared_bytes =
                              mgs_cholesky_header_bytes(element, problem->n) + (in_scratch ? 0 : matrix),
                          .systems = 1,
                          .turns = 1,
                          .scratch_bytes = in_scratch ? matrix : 0,
                          .work.size = problem->n};
}

static void offer_general(mgs_candidates *self) {
    mgs_variant variant = {MGS_FAMILY_GENERAL, {(int)mgs_round_up(self->problem->n, MGS_WARP)}};
    variant.parameter[MATRIX_IN_SCRATCH] = mgs_blocks_by_shared(self, &variant) == 0;
    self->variants[self->count++] = variant;
}

const mgs_family mgs_family_general_cholesky = {MGS_FAMILY_GENERAL, is_definite,
                                                general_geometry,   offer_general,
                                                mgs_cholesky_image, "mgs_solve_cholesky_"};
