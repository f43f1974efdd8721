/* The solve in registers: fused.cuh. */
#include "kernels/cuda/family.h"

enum { CACHED_INSTRUCTIONS = 2000 }; /* a loop that is longer runs at about half the speed */

static bool accepts(const mgs_problem *problem) {
    return problem->operation == MGS_OPERATION_SOLVE && (problem->refine == 0 || problem->n > 1);
}

static mgs_geometry geometry(const mgs_problem *problem, const mgs_variant *variant) {
    const int32_t *parameter = variant->parameter;
    const int warps = parameter[MGS_THREADS] / MGS_WARP, lanes = parameter[MGS_LANES];
    const int systems = warps * (MGS_WARP / lanes);
    const int element = mgs_dtype_bytes(problem->dtype), n = problem->n;
    const int warp_bytes = mgs_fused_warp_bytes(element, problem->layout, n, (int)problem->nrhs, lanes);
    return (mgs_geometry){.threads = parameter[MGS_THREADS],
                          .shared_bytes =
                              mgs_fused_matrices_bytes(element, problem->layout, n, lanes, warps) +
                              warps * warp_bytes + systems * (int)mgs_problem_bytes(problem, MGS_GAMMA),
                          .systems = systems,
                          .turns = parameter[MGS_FUSED_TURNS],
                          .works_in_place = true,
                          .checks = true};
}

static int fused_rows(const mgs_problem *problem, int lanes) {
    return (int)mgs_divide_up(problem->n, lanes);
}

static int fused_registers(const mgs_problem *problem, int lanes, bool compact) {
    const int rows = fused_rows(problem, lanes), nrhs = (int)problem->nrhs;
    const int elements = rows * (problem->n + (problem->refine ? 2 : 1) * nrhs + 4) + nrhs - 1 +
                         mgs_dtype_is_complex(problem->dtype);
    return 20 + (elements + (compact ? lanes + nrhs - 2 * rows : 0)) * mgs_words_of(problem);
}

/* Of the elimination, unrolled. */
static int fused_instructions(const mgs_problem *problem, int lanes) {
    const int n = problem->n, rows = fused_rows(problem, lanes);
    const int each_column = rows * (mgs_words_of(problem) + (mgs_dtype_is_complex(problem->dtype) ? 4 : 1));
    return n * ((n - 1 + 2 * (int)problem->nrhs) * each_column / 2 + 16 + 10 * rows);
}

static bool fused_compacts(const mgs_problem *problem, int lanes) {
    return lanes >= 8 && lanes < problem->n && fused_rows(problem, lanes) <= 3 &&
           fused_registers(problem, lanes, true) <= MGS_MOST_REGISTERS;
}

/* In proportion to the time for a system, as fitted to Hopper: instructions, and too few warps to hide their
 * latency. 0 if these lanes will not do. */
static double fused_cost(const mgs_candidates *self, int lanes) {
    const mgs_problem *problem = self->problem;
    if (problem->n > 48 || problem->nrhs < 1 || problem->nrhs > MGS_WARP || lanes >= 2 * problem->n ||
        (problem->n > MGS_WARP && lanes == MGS_WARP) || fused_rows(problem, lanes) > 8 ||
        fused_registers(problem, lanes, false) > MGS_MOST_REGISTERS)
        return 0;
    const int warps = mgs_warps_by_registers(self->limits, fused_registers(problem, lanes, false));
    /* With one row to a lane, the shuffles have a pipe to wait for. */
    const int shuffles =
        fused_rows(problem, lanes) == 1 ? problem->n * problem->n / 2 * mgs_words_of(problem) : 0;
    return lanes * (fused_instructions(problem, lanes) + shuffles) * (1 + 4.6 / warps) *
           (lanes == 1                       ? 0.7
            : fused_compacts(problem, lanes) ? 0.9
                                             : 1);
}

/* The cheapest number of lanes but for `taken`; 0 if there is none. */
static int fused_lanes(const mgs_candidates *self, int taken) {
    int best = 0;
    for (int lanes = 1; lanes <= MGS_WARP; lanes *= 2)
        if (lanes != taken && fused_cost(self, lanes) > 0 &&
            (!best || fused_cost(self, lanes) < fused_cost(self, best)))
            best = lanes;
    return best;
}

static int fused_roll(const mgs_problem *problem, int lanes) {
    const int instructions = fused_instructions(problem, lanes);
    /* Compacting halves the work of the last steps. Refinement doubles the code again. */
    const bool is_halved = fused_rows(problem, lanes) == 2 && fused_compacts(problem, lanes) &&
                           !mgs_dtype_is_complex(problem->dtype) &&
                           (problem->refine == 0 || mgs_words_of(problem) == 1);
    return lanes == 1 || instructions <= CACHED_INSTRUCTIONS || is_halved ? 1
           : instructions <= 3 * CACHED_INSTRUCTIONS                      ? 3
                                                                          : 4;
}

/* Several warps fetch interleaved arrays together, and the smallest systems need more warps than there can be
 * blocks. The largest are faster with one. */
static void offer_fused(mgs_candidates *self, int lanes, int roll, bool compact, int turns) {
    mgs_variant variant = {MGS_FAMILY_FUSED, {4 * MGS_WARP, 0, lanes, roll, compact, turns}};
    if (self->problem->n > MGS_WARP || mgs_blocks_by_shared(self, &variant) < 2)
        variant.parameter[MGS_THREADS] = MGS_WARP;
    const int registers = fused_registers(self->problem, lanes, compact);
    /* Just under 128 registers, float64 has none left to fetch interleaved matrices with. */
    const bool is_tight = self->problem->dtype == MGS_FLOAT64 && registers > 112 && registers <= 128;
    mgs_offer(self, variant, is_tight ? 136 : registers);
}

static void offer_in_registers(mgs_candidates *self) {
    const mgs_problem *problem = self->problem;
    const int lanes = fused_lanes(self, 0), second = fused_lanes(self, lanes);
    /* The blocked kernel substitutes many right-hand sides with fewer instructions. */
    if (!lanes || (problem->n > 8 && problem->nrhs > mgs_min(256, 512 / mgs_words_of(problem)) / problem->n))
        return;
    if (problem->dtype == MGS_COMPLEX128 && problem->n > 30 &&
        self->limits->architecture == MGS_TENSOR_ARCHITECTURE)
        return; /* there the blocked kernel's tensor cores win */
    const int roll = fused_roll(problem, lanes);
    const bool compact = fused_compacts(problem, lanes);
    /* Where memory sets the pace, short-lived blocks keep it busiest, if each has enough to fetch. */
    const bool brief =
        problem->n <= 4 && mgs_problem_matrix_bytes(problem) >= 32 && problem->dtype != MGS_FLOAT32;
    offer_fused(self, lanes, roll, compact, brief ? 1 : 4);
    if (problem->n <= 8)
        offer_fused(self, lanes, roll, compact, brief ? 4 : 1);
    if (roll == 3)
        offer_fused(self, lanes, 1, compact, 4);
    if (second)
        offer_fused(self, second, fused_roll(problem, second), fused_compacts(problem, second), 4);
}

static void write_name(const mgs_problem *problem, const mgs_variant *variant,
                       char name[MGS_VARIANT_NAME_BYTES]) {
    const int32_t *parameter = variant->parameter;
    snprintf(name, MGS_VARIANT_NAME_BYTES, "fused n=%d lanes=%d%s roll=%d turns=%d blocks=%dx%d", problem->n,
             parameter[MGS_LANES], parameter[MGS_FUSED_COMPACT] ? " compact" : "", parameter[MGS_FUSED_ROLL],
             parameter[MGS_FUSED_TURNS], parameter[MGS_BLOCKS], parameter[MGS_THREADS]);
}

static void write_type(const mgs_problem *problem, const mgs_variant *variant,
                       char type[MGS_KERNEL_TYPE_BYTES]) {
    const int32_t *parameter = variant->parameter;
    snprintf(type, MGS_KERNEL_TYPE_BYTES, "Fused<%s, mgs_layout(%d), %d, %d, %d, %d, %s, %d>",
             mgs_dtype_name(problem->dtype), (int)problem->layout, problem->n, (int)problem->nrhs,
             parameter[MGS_LANES], parameter[MGS_FUSED_ROLL], parameter[MGS_FUSED_COMPACT] ? "true" : "false",
             parameter[MGS_THREADS] / MGS_WARP);
}

const mgs_family mgs_family_fused = {MGS_FAMILY_FUSED,   accepts,           geometry, offer_in_registers,
                                     .name = write_name, .type = write_type};
