/* The kernels in which a few lanes make factors (factoring.cuh) or solve with them (lu_solve.cuh), and the
 * general kernel for such solves. */
#include "kernels/cuda/family.h"

#include "kernels/cuda/lu/operations.h"

extern const char mgs_derived_image[];

enum {
    MOST_BLOCKS = 16, /* on a multiprocessor of any GPU */
    MOST_ROWS = 4,    /* in one lane */
    TURNS = 4         /* of a block in a large batch, where one would not repay its start */
};

static bool factors_in_registers(const mgs_problem *problem) {
    const mgs_operation operation = problem->operation;
    return (mgs_operation_inverts(operation) || mgs_operation_multiplies_pivots(operation) ||
            operation == MGS_OPERATION_LU_FACTOR) &&
           problem->n <= MGS_WARP && problem->refine == 0;
}

static bool is_lu_solve(const mgs_problem *problem) {
    return problem->operation == MGS_OPERATION_LU_SOLVE;
}

static bool solves_in_lanes(const mgs_problem *problem) {
    return is_lu_solve(problem) && problem->n <= MOST_ROWS * MGS_WARP && problem->nrhs > 0;
}

static mgs_geometry lanes_geometry(const mgs_problem *problem, const mgs_variant *variant) {
    const int threads = variant->parameter[MGS_THREADS], lanes = variant->parameter[MGS_LANES];
    const int element = mgs_dtype_bytes(problem->dtype);
    const mgs_layout layout = mgs_factors_layout(problem->transpose, problem->layout);
    const int warp_bytes = is_lu_solve(problem)
                               ? mgs_lu_solve_warp_bytes(element, layout, problem->n, lanes)
                               : mgs_factoring_warp_bytes(element, layout, problem->n, lanes);
    return (mgs_geometry){.threads = threads,
                          .shared_bytes = threads / MGS_WARP * warp_bytes,
                          .systems = threads / lanes,
                          .turns = problem->n <= 8 ? TURNS : 1,
                          .works_in_place = true};
}

static void offer_lanes(mgs_candidates *self, int lanes) {
    const mgs_problem *problem = self->problem;
    const int n = problem->n, words = mgs_words_of(problem);
    if (lanes < 1 || lanes > MGS_WARP || lanes >= 2 * n || lanes * MOST_ROWS < n)
        return;
    const int rows = (int)mgs_divide_up(n, lanes), threads = n <= 8 ? 128 : n <= MGS_WARP ? 64 : MGS_WARP;
    const int registers = is_lu_solve(problem) ? 40 + 8 * rows * words : 32 + (rows * (n + 3) + 4) * words;
    mgs_variant variant = {is_lu_solve(problem) ? MGS_FAMILY_LU_SOLVE : MGS_FAMILY_FACTORING,
                           {threads, 0, lanes}};
    const int by_shared = mgs_blocks_by_shared(self, &variant);
    if (registers > 224 || by_shared == 0)
        return;
    const int by_registers = mgs_warps_by_registers(self->limits, registers) * MGS_WARP / threads;
    variant.parameter[MGS_BLOCKS] = (int)mgs_clamp(mgs_min(by_registers, by_shared), 1, MOST_BLOCKS);
    self->variants[self->count++] = variant;
}

/* The fewest lanes that hold two rows each, or four short ones. */
static int usual_lanes(const mgs_problem *problem) {
    if (problem->n > 4 && problem->n <= 8 && problem->dtype != MGS_COMPLEX128)
        return 2;
    int lanes = 1;
    while (lanes < MGS_WARP && 2 * lanes < problem->n)
        lanes *= 2;
    return lanes;
}

static void offer_with_lanes(mgs_candidates *self) {
    const int lanes = usual_lanes(self->problem);
    offer_lanes(self, lanes);
    offer_lanes(self, 2 * lanes);
    offer_lanes(self, lanes / 2);
}

static void write_name(const mgs_problem *problem, const mgs_variant *variant,
                       char name[MGS_VARIANT_NAME_BYTES]) {
    const int32_t *parameter = variant->parameter;
    snprintf(name, MGS_VARIANT_NAME_BYTES, "%s n=%d lanes=%d blocks=%dx%d",
             is_lu_solve(problem) ? "stored" : "factoring", problem->n, parameter[MGS_LANES],
             parameter[MGS_BLOCKS], parameter[MGS_THREADS]);
}

static void write_factoring_type(const mgs_problem *problem, const mgs_variant *variant,
                                 char type[MGS_KERNEL_TYPE_BYTES]) {
    snprintf(type, MGS_KERNEL_TYPE_BYTES, "Factoring<%s, mgs_operation(%d), mgs_layout(%d), %d, %d, %d>",
             mgs_dtype_name(problem->dtype), (int)problem->operation, (int)problem->layout, problem->n,
             variant->parameter[MGS_LANES], variant->parameter[MGS_THREADS] / MGS_WARP);
}

static void write_lu_solve_type(const mgs_problem *problem, const mgs_variant *variant,
                                char type[MGS_KERNEL_TYPE_BYTES]) {
    snprintf(type, MGS_KERNEL_TYPE_BYTES, "LuSolve<%s, mgs_transpose(%d), mgs_layout(%d), %d, %s, %d, %d>",
             mgs_dtype_name(problem->dtype), (int)problem->transpose, (int)problem->layout, problem->n,
             problem->nrhs == 1 ? "true" : "false", variant->parameter[MGS_LANES],
             variant->parameter[MGS_THREADS] / MGS_WARP);
}

static mgs_geometry general_geometry(const mgs_problem *problem, const mgs_variant *variant) {
    const int threads = variant->parameter[MGS_THREADS];
    return (mgs_geometry){.threads = threads,
                          .shared_bytes = mgs_lu_solve_block_bytes(mgs_dtype_bytes(problem->dtype), threads),
                          .systems = 1,
                          .turns = TURNS,
                          /* Only such an x can be a, which is read to the end. */
                          .works_in_place = problem->nrhs != problem->n};
}

static void offer_general(mgs_candidates *self) {
    self->variants[self->count++] =
        (mgs_variant){MGS_FAMILY_GENERAL, {(int)mgs_round_up(self->problem->n, MGS_WARP)}};
}

const mgs_family mgs_family_factoring = {MGS_FAMILY_FACTORING, factors_in_registers,
                                         lanes_geometry,       offer_with_lanes,
                                         .name = write_name,   .type = write_factoring_type};
const mgs_family mgs_family_lu_solve = {MGS_FAMILY_LU_SOLVE, solves_in_lanes,    lanes_geometry,
                                        offer_with_lanes,    .name = write_name, .type = write_lu_solve_type};
const mgs_family mgs_family_general_lu_solve = {MGS_FAMILY_GENERAL, is_lu_solve,       general_geometry,
                                                offer_general,      mgs_derived_image, "mgs_solve_lu_solve_"};
