/* The kernels of the Cholesky operations. */
#include "kernels/cuda/family.h"

#include "kernels/cuda/cholesky/memory.h"

extern const char mgs_cholesky_image[];

enum { MATRIX_IN_SCRATCH = 2 }; /* a place in the general kernel's parameters */

static bool is_definite(const mgs_problem *problem) {
    return mgs_problem_is_definite(problem);
}

static bool fits_registers(const mgs_problem *problem) {
    return is_definite(problem) && mgs_cholesky_passes(problem) == 0 && problem->n <= 256;
}

static mgs_geometry geometry(const mgs_problem *problem, const mgs_variant *variant) {
    const int threads = variant->parameter[MGS_THREADS], lanes = variant->parameter[MGS_LANES];
    const int bytes =
        mgs_cholesky_system_entries(problem->operation, problem->n, lanes) * mgs_dtype_bytes(problem->dtype);
    return (mgs_geometry){.threads = threads,
                          .shared_bytes = threads / lanes * bytes,
                          .systems = threads / lanes,
                          .turns = problem->n <= 8 ? 4 : 1,
                          .works_in_place =
                              mgs_operation_reads_factors(problem->operation) || problem->nrhs <= 1};
}

/* Of the triangle, in one lane. */
static int matrix_registers(const mgs_problem *problem, int lanes) {
    const int down = mgs_cholesky_grid_rows(lanes), across = lanes / down;
    int entries = 0;
    for (int row = 0; row < problem->n; row += down)
        entries += (int)mgs_divide_up(problem->n, across) - row / across;
    return entries * mgs_words_of(problem);
}

static void offer_lanes(mgs_candidates *self, int lanes) {
    const mgs_problem *problem = self->problem;
    const bool is_stored = mgs_operation_reads_factors(problem->operation);
    if (lanes < 1 || lanes > (is_stored ? MGS_WARP : 256))
        return;
    const int n = problem->n, rows = (int)mgs_divide_up(n, mgs_min(lanes, MGS_WARP));
    const int columns = (int)mgs_divide_up(n, lanes / mgs_cholesky_grid_rows(lanes));
    const int registers = 36 + (is_stored ? 4 * rows * mgs_words_of(problem)
                                          : matrix_registers(problem, lanes) +
                                                (columns + rows + 2) * mgs_words_of(problem) + rows);
    /* The compiler also holds a step's multipliers, and spilling costs more than fewer warps do. */
    const int multipliers =
        is_stored || lanes == 1 ? 0 : n / mgs_cholesky_grid_rows(lanes) * mgs_words_of(problem);
    const int threads = lanes > MGS_WARP ? lanes : n <= 8 ? 128 : 64;
    if (registers <= MGS_MOST_REGISTERS)
        mgs_offer(self, (mgs_variant){MGS_FAMILY_CHOLESKY, {threads, 0, lanes}},
                  (int)mgs_min(registers + multipliers, MGS_MOST_REGISTERS));
}

/* The most registers that the triangle should take in each of so many lanes, as measured on Hopper. */
static int matrix_room(const mgs_problem *problem, int lanes) {
    return problem->n <= 16 ? 76 : lanes < 16 && mgs_words_of(problem) == 1 ? 84 : 156;
}

/* The default has the fewest lanes that leave room for enough warps. */
static void offer(mgs_candidates *self) {
    const int most_lanes = mgs_operation_reads_factors(self->problem->operation) ? MGS_WARP : 256;
    int lanes = 1;
    while (lanes < most_lanes && matrix_registers(self->problem, lanes) > matrix_room(self->problem, lanes))
        lanes *= 2;
    offer_lanes(self, lanes);
    offer_lanes(self, 2 * lanes);
    offer_lanes(self, lanes / 2);
    offer_lanes(self, 4 * lanes);
}

static void write_name(const mgs_problem *problem, const mgs_variant *variant,
                       char name[MGS_VARIANT_NAME_BYTES]) {
    const int32_t *parameter = variant->parameter;
    snprintf(name, MGS_VARIANT_NAME_BYTES, "cholesky n=%d lanes=%d blocks=%dx%d", problem->n,
             parameter[MGS_LANES], parameter[MGS_BLOCKS], parameter[MGS_THREADS]);
}

static void write_type(const mgs_problem *problem, const mgs_variant *variant,
                       char type[MGS_KERNEL_TYPE_BYTES]) {
    snprintf(type, MGS_KERNEL_TYPE_BYTES,
             "Cholesky<%s, mgs_operation(%d), mgs_layout(%d), mgs_triangle(%d), %d, %s, %d, %d>",
             mgs_dtype_name(problem->dtype), (int)problem->operation, (int)problem->layout,
             (int)problem->triangle, problem->n, problem->nrhs == 1 ? "true" : "false",
             variant->parameter[MGS_LANES], variant->parameter[MGS_THREADS]);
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
                          .work.size = problem->n,
                          .works_in_place = mgs_operation_reads_factors(problem->operation)};
}

static void offer_general(mgs_candidates *self) {
    mgs_variant variant = {MGS_FAMILY_GENERAL, {(int)mgs_round_up(self->problem->n, MGS_WARP)}};
    variant.parameter[MATRIX_IN_SCRATCH] = mgs_blocks_by_shared(self, &variant) == 0;
    self->variants[self->count++] = variant;
}

const mgs_family mgs_family_cholesky = {MGS_FAMILY_CHOLESKY, fits_registers,    geometry, offer,
                                        .name = write_name,  .type = write_type};
const mgs_family mgs_family_general_cholesky = {MGS_FAMILY_GENERAL, is_definite,
                                                general_geometry,   offer_general,
                                                mgs_cholesky_image, "mgs_solve_cholesky_"};
