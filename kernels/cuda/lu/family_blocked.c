/* A block of threads to a system: blocked.cuh, and derived.cuh for all but a solve without refinement. The
 * general kernels are the same code. */
#include "kernels/cuda/family.h"
#include "kernels/cuda/registry.h"

extern const char mgs_general_image[], mgs_derived_image[], mgs_cluster_image[], mgs_one_matrix_image[];

enum {
    SECTOR_BYTES = 32,
    ONE_MATRIX_COLUMNS = 128 /* solved in one pass */
};

static bool only_solves(const mgs_problem *problem) {
    return problem->operation == MGS_OPERATION_SOLVE && problem->refine == 0;
}

static bool has_one_matrix(const mgs_problem *problem) {
    return problem->extras & MGS_EXTRA_ONE_MATRIX;
}

static bool eliminates(const mgs_problem *problem) {
    return mgs_factorization_of(problem) == MGS_LU && !mgs_operation_reads_factors(problem->operation);
}

static int systems_of(const mgs_variant *variant) {
    const int32_t *parameter = variant->parameter;
    return parameter[MGS_BLOCKED_OPTIONS] & MGS_WARPS_ALONE ? parameter[MGS_THREADS] / MGS_WARP : 1;
}

static mgs_geometry geometry(const mgs_problem *problem, const mgs_variant *variant) {
    const int32_t *parameter = variant->parameter;
    const int element = mgs_dtype_bytes(problem->dtype), width = parameter[MGS_BLOCKED_WIDTH];
    const bool global = parameter[MGS_BLOCKED_OPTIONS] & MGS_IN_GLOBAL;
    mgs_work_shape work = {.size = (int)mgs_round_up(problem->n, width),
                           .rhs_columns = parameter[MGS_BLOCKED_RHS_COLUMNS]};
    const int systems = systems_of(variant);
    work.offset = mgs_blocked_header_bytes(element, work.size, width, parameter[MGS_THREADS] / systems);

    /* In shared memory, an odd number of vectors puts neighbouring rows in different banks. */
    const bool saves_pivots = problem->operation == MGS_OPERATION_LU_FACTOR;
    const int row_bytes = (work.size + work.rhs_columns + 1 + saves_pivots) * element;
    work.stride = (int)(global ? mgs_round_up(row_bytes, SECTOR_BYTES)
                               : (mgs_divide_up(row_bytes, MGS_VECTOR_BYTES) | 1) * MGS_VECTOR_BYTES) /
                  element;
    const int bytes = work.size * work.stride * element;
    const int staged_bytes = parameter[MGS_BLOCKED_OPTIONS] & MGS_TWO_LEVELS
                                 ? MGS_DEEP_ROWS * MGS_DEEP_STRIDE * (int)sizeof(double)
                                 : 0;
    return (mgs_geometry){
        .threads = parameter[MGS_THREADS],
        .shared_bytes = systems * (work.offset + (global ? staged_bytes : bytes)),
        .systems = has_one_matrix(problem) ? work.rhs_columns / (int)problem->nrhs : systems,
        .turns = 1,
        .scratch_bytes = global ? bytes : 0,
        .work = work,
        .works_in_place = problem->refine == 0 && work.rhs_columns >= mgs_problem_columns(problem),
        .is_cluster = parameter[MGS_BLOCKED_OPTIONS] & MGS_IN_CLUSTER,
        .checks =
            variant->family == MGS_FAMILY_BLOCKED && !global && only_solves(problem) && problem->nrhs == 1};
}

static mgs_variant blocked(const mgs_problem *problem, int threads, int rows, int width, int options) {
    const int size = (int)mgs_round_up(problem->n, width);
    /* Past a square of right-hand sides, factoring again costs little. */
    const int columns = (int)mgs_min(mgs_problem_columns(problem), mgs_max(size, 2 * MGS_WARP));
    if (rows * (threads - MGS_WARP) < size - width || rows * MGS_WARP >= size - width)
        options &= ~MGS_APART;
    return (mgs_variant){MGS_FAMILY_BLOCKED, {threads, 0, rows, width, columns, options}};
}

static bool has_tensor_cores(const mgs_candidates *self) {
    return self->limits->architecture == MGS_TENSOR_ARCHITECTURE && mgs_dtype_is_double(self->problem->dtype);
}

static int resident_systems(const mgs_candidates *self, const mgs_variant *variant, int registers) {
    const int each = systems_of(variant);
    return each * (int)mgs_min(mgs_blocks_by_shared(self, variant),
                               mgs_warps_by_registers(self->limits, registers) / each);
}

/* Warps that share a block load interleaved matrices together. Up to four do, unless fewer then fit. */
static mgs_variant with_more_warps(const mgs_candidates *self, mgs_variant single, int registers) {
    mgs_variant variant = single;
    variant.parameter[MGS_BLOCKED_OPTIONS] |= MGS_WARPS_ALONE;
    for (int warps = 4; warps > 1; warps--) {
        variant.parameter[MGS_THREADS] = warps * MGS_WARP;
        if (resident_systems(self, &variant, registers) >= resident_systems(self, &single, registers))
            return variant;
    }
    return single;
}

static void offer_blocked(mgs_candidates *self, int threads, int rows, int width, int options) {
    const mgs_problem *problem = self->problem;
    const int size = (int)mgs_round_up(problem->n, width), row_words = width * mgs_words_of(problem);
    rows = (int)mgs_min(rows, mgs_divide_up(size, MGS_WARP));
    if (rows * threads < size || rows * row_words > 64)
        return;
    if (has_tensor_cores(self))
        options |= MGS_TENSOR;
    mgs_variant variant = blocked(problem, threads, rows, width, options);
    /* Two passes in shared memory beat one in global memory. */
    if (mgs_blocks_by_shared(self, &variant) == 0 && mgs_problem_columns(problem) > MGS_WARP)
        variant.parameter[MGS_BLOCKED_RHS_COLUMNS] = (variant.parameter[MGS_BLOCKED_RHS_COLUMNS] + 1) / 2;
    const int registers = row_words <= 16 && width == 8 ? 96 : 128;
    mgs_offer(self, threads == MGS_WARP ? with_more_warps(self, variant, registers) : variant, registers);
}

/* The fewer systems a multiprocessor holds, the more warps each needs. */
static void offer_in_shared(mgs_candidates *self) {
    const mgs_problem *problem = self->problem;
    const mgs_variant plain = blocked(problem, MGS_WARP, 1, 8, 0);
    const int n = problem->n, systems = mgs_blocks_by_shared(self, &plain), words = mgs_words_of(problem);
    const bool is_real = !mgs_dtype_is_complex(problem->dtype);
    const int width = is_real && systems <= 2 ? 16 : 8;
    if (systems >= 8 && n <= 96)
        offer_blocked(self, 32, 3, 8, 0);
    if (systems >= 5 && systems < 16 && n <= 72)
        offer_blocked(self, 64, 2, 8, MGS_AHEAD);
    const int apart_threads = n <= 128 ? 128 : 256;
    if (has_tensor_cores(self) && is_real && systems <= 2)
        offer_blocked(self, apart_threads, 2, width, MGS_AHEAD | MGS_APART);
    if (n <= 144 && (systems < 8 || self->count == 0) && (systems >= 2 || problem->dtype == MGS_FLOAT64))
        offer_blocked(self, 128, words == 1 && width == 8 ? 4 : 2, width, MGS_AHEAD);
    if (is_real && (systems == 3 || systems == 4))
        offer_blocked(self, 128, 2, 16, MGS_AHEAD);
    if (systems <= 2)
        offer_blocked(self, 256, 2, width, MGS_AHEAD);
    if (self->count == 0)
        offer_blocked(self, 256, 2, 8, MGS_AHEAD);
    if (self->count > 0 && systems <= 2)
        offer_blocked(self, apart_threads, 2, width, MGS_AHEAD | MGS_APART);
}

static void offer_in_two_levels(mgs_candidates *self, int width) {
    if (has_tensor_cores(self))
        offer_blocked(self, 512, self->problem->n <= 512 ? 1 : 2, width, MGS_IN_GLOBAL | MGS_TWO_LEVELS);
}

static void offer_in_global(mgs_candidates *self) {
    const int n = self->problem->n, width = mgs_words_of(self->problem) < 4 ? 16 : 8;
    if (n > (mgs_dtype_is_complex(self->problem->dtype) ? 160 : 256))
        offer_in_two_levels(self, width);
    if (mgs_dtype_is_complex(self->problem->dtype) && n > 160)
        offer_blocked(self, n <= 256 ? 256 : 512, 1, 16, MGS_IN_GLOBAL);
    if (has_tensor_cores(self) && width == 16 && n > 192 && n <= 256)
        offer_blocked(self, 512, 2, width, MGS_IN_GLOBAL | MGS_AHEAD | MGS_APART);
    if (n <= 256) {
        offer_blocked(self, 384, 1, width, MGS_IN_GLOBAL);
        offer_blocked(self, 256, 1, 16, MGS_IN_GLOBAL);
    }
    offer_blocked(self, 512, 2, width, MGS_IN_GLOBAL);
    offer_in_two_levels(self, width);
    if (n <= 512)
        offer_blocked(self, 512, 2, width, MGS_IN_GLOBAL | MGS_AHEAD | MGS_APART);
}

static void offer_specialised(mgs_candidates *self) {
    const mgs_problem *problem = self->problem;
    if (self->count == 0 || problem->n > MGS_WARP || (problem->n > 8 && problem->nrhs > 4))
        offer_in_shared(self);
    if (self->count == 0)
        offer_in_global(self);
}

static void offer_general(mgs_candidates *self) {
    const mgs_problem *problem = self->problem;
    mgs_variant variant = blocked(problem, MGS_WARP, MGS_GENERAL_ROWS, MGS_GENERAL_WIDTH, 0);
    variant.family = MGS_FAMILY_GENERAL;
    int32_t *threads = &variant.parameter[MGS_THREADS];
    const int systems = mgs_blocks_by_shared(self, &variant);
    while (*threads < MGS_GENERAL_THREADS &&
           (*threads * MGS_GENERAL_ROWS < problem->n || *threads * systems < 256))
        *threads *= 2;
    if (mgs_blocks_by_shared(self, &variant) == 0)
        variant.parameter[MGS_BLOCKED_OPTIONS] = MGS_IN_GLOBAL;
    self->variants[self->count++] = variant;
}

/* In a long batch two smaller blocks share a multiprocessor, since each mostly waits. */
static mgs_variant in_cluster(const mgs_problem *problem) {
    const bool is_alone =
        problem->extras & MGS_EXTRA_CLUSTER || problem->n > MGS_GENERAL_ROWS * MGS_GENERAL_THREADS / 2;
    mgs_variant variant = blocked(problem, MGS_GENERAL_THREADS / (is_alone ? 1 : 2), MGS_GENERAL_ROWS,
                                  MGS_GENERAL_WIDTH, MGS_IN_GLOBAL | MGS_IN_CLUSTER);
    variant.family = MGS_FAMILY_GENERAL;
    return variant;
}

/* Each step costs a cluster two barriers, which only a copy of some size repays. A slice of a GPU may have no
 * room for one. */
static bool repays_cluster(const mgs_problem *problem, const mgs_gpu_limits *limits, int64_t least_bytes) {
    const mgs_variant variant = in_cluster(problem);
    return mgs_cluster_image[0] && limits->architecture == MGS_TENSOR_ARCHITECTURE &&
           limits->multiprocessors >= MGS_CLUSTER_BLOCKS * MGS_CLUSTER_BLOCKS && eliminates(problem) &&
           geometry(problem, &variant).scratch_bytes >= least_bytes;
}

bool mgs_registry_takes_cluster(const mgs_problem *problem, const mgs_gpu_limits *limits) {
    return repays_cluster(problem, limits,
                          (mgs_problem_columns(problem) >= problem->n ? 256 : 448) * MGS_KIB);
}

/* Large inverses take clusters in any batch, since the copies of so few systems at a time stay in the cache.
 */
static void offer_cluster(mgs_candidates *self) {
    const mgs_problem *problem = self->problem;
    if (problem->extras & MGS_EXTRA_CLUSTER ||
        (mgs_problem_columns(problem) >= problem->n && repays_cluster(problem, self->limits, MGS_MIB)))
        self->variants[self->count++] = in_cluster(problem);
}

bool mgs_registry_takes_one_matrix(const mgs_problem *problem) {
    /* The smallest systems are factored in less time than their right-hand sides take to arrive. */
    return only_solves(problem) && problem->n > 4 && problem->nrhs > 0 &&
           problem->nrhs <= ONE_MATRIX_COLUMNS / 2;
}

static void offer_one_matrix(mgs_candidates *self) {
    mgs_variant variant = {MGS_FAMILY_GENERAL,
                           {ONE_MATRIX_COLUMNS, 0, MGS_GENERAL_ROWS, MGS_GENERAL_WIDTH, ONE_MATRIX_COLUMNS}};
    if (mgs_blocks_by_shared(self, &variant) == 0) {
        variant.parameter[MGS_THREADS] = MGS_GENERAL_THREADS;
        variant.parameter[MGS_BLOCKED_OPTIONS] = MGS_IN_GLOBAL;
    }
    self->variants[self->count++] = variant;
}

static void write_name(const mgs_problem *problem, const mgs_variant *variant,
                       char name[MGS_VARIANT_NAME_BYTES]) {
    const int32_t *parameter = variant->parameter, options = parameter[MGS_BLOCKED_OPTIONS];
    snprintf(name, MGS_VARIANT_NAME_BYTES, "blocked n=%d %s%s%s%s%s width=%d rows=%d rhs=%d blocks=%dx%d",
             problem->n,
             options & MGS_TWO_LEVELS  ? "global deep"
             : options & MGS_IN_GLOBAL ? "global"
                                       : "shared",
             options & MGS_TENSOR ? " tensor" : "", options & MGS_AHEAD ? " ahead" : "",
             options & MGS_APART ? " apart" : "", options & MGS_WARPS_ALONE ? " alone" : "",
             parameter[MGS_BLOCKED_WIDTH], parameter[MGS_BLOCKED_ROWS], parameter[MGS_BLOCKED_RHS_COLUMNS],
             parameter[MGS_BLOCKS], parameter[MGS_THREADS]);
}

static void write_type(const mgs_problem *problem, const mgs_variant *variant,
                       char type[MGS_KERNEL_TYPE_BYTES]) {
    const int32_t *parameter = variant->parameter, options = parameter[MGS_BLOCKED_OPTIONS];
    char work[64], stages[MGS_KERNEL_TYPE_BYTES - 32];
    snprintf(work, sizeof work, "Work<%s, %d, %d, Home::%s, %s, %d>", mgs_dtype_name(problem->dtype),
             parameter[MGS_THREADS] / systems_of(variant), parameter[MGS_BLOCKED_WIDTH],
             options & MGS_IN_GLOBAL ? "global" : "shared", options & MGS_APART ? "true" : "false",
             systems_of(variant));
    if (options & MGS_TWO_LEVELS)
        snprintf(stages, sizeof stages, "Blocked<InTwoLevels<%s, %d>>", work, parameter[MGS_BLOCKED_ROWS]);
    else
        snprintf(stages, sizeof stages, "Blocked<InMemory<%s, %d, %s, %s>>", work,
                 parameter[MGS_BLOCKED_ROWS], options & MGS_TENSOR ? "true" : "false",
                 options & MGS_AHEAD ? "true" : "false");
    if (only_solves(problem))
        snprintf(type, MGS_KERNEL_TYPE_BYTES, "%s", stages);
    else
        snprintf(type, MGS_KERNEL_TYPE_BYTES, "Derived<%s, %d>", stages, (int)problem->operation);
}

const mgs_family mgs_family_blocked = {MGS_FAMILY_BLOCKED, eliminates,         geometry,
                                       offer_specialised,  .name = write_name, .type = write_type};
const mgs_family mgs_family_one_matrix = {MGS_FAMILY_GENERAL, has_one_matrix,       geometry,
                                          offer_one_matrix,   mgs_one_matrix_image, "mgs_solve_one_matrix_"};
const mgs_family mgs_family_cluster = {MGS_FAMILY_GENERAL, eliminates,        geometry,
                                       offer_cluster,      mgs_cluster_image, "mgs_solve_cluster_"};
const mgs_family mgs_family_general_solve = {MGS_FAMILY_GENERAL, only_solves,       geometry,
                                             offer_general,      mgs_general_image, "mgs_solve_"};
const mgs_family mgs_family_general_derived = {MGS_FAMILY_GENERAL, eliminates,        geometry,
                                               offer_general,      mgs_derived_image, "mgs_solve_derived_"};
