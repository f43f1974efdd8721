/* Which kernels are worth trying for a problem, and in which order (docs/kernels.md). */
#include "base/sizes.h"
#include "kernels/cuda/geometry.h"

#include <string.h>

enum {
    SCHEDULERS = 4,               /* of a multiprocessor, each with its own registers */
    LANE_REGISTERS = 512,         /* of a scheduler, shared by its warps */
    MOST_REGISTERS = 255,         /* of a thread */
    RESERVED_SHARED_BYTES = 1024, /* for each block */
    CACHED_INSTRUCTIONS = 2000,   /* a loop that is longer runs at about half the speed */
    TENSOR_ARCHITECTURE = 90      /* whose tensor cores are fast, and were seen to keep the bits */
};

typedef struct list {
    const mgs_problem *problem;
    const mgs_gpu_limits *limits;
    mgs_variant *variants;
    int count;
} list;

static int words_of(const mgs_problem *problem) {
    return mgs_dtype_bytes(problem->dtype) / 4;
}

/* Registers are dealt out in eights. */
static int warps_by_registers(const mgs_gpu_limits *limits, int registers) {
    return (int)mgs_min(SCHEDULERS * (LANE_REGISTERS / mgs_round_up(registers, 8)),
                        limits->threads_per_multiprocessor / MGS_WARP);
}

/* 0 if the variant cannot launch. */
static int blocks_by_shared(const mgs_problem *problem, const mgs_gpu_limits *limits,
                            const mgs_variant *variant) {
    const int bytes = mgs_geometry_of(problem, variant).shared_bytes;
    if (bytes > limits->shared_per_block)
        return 0;
    return (int)mgs_clamp(limits->shared_per_multiprocessor / (bytes + RESERVED_SHARED_BYTES), 1,
                          limits->threads_per_multiprocessor >= 2048 ? 32 : 16);
}

/* The kernel gets at least `registers`, and more where shared memory leaves them unused. */
static void offer(list *self, mgs_variant variant, int registers) {
    const int warps = variant.parameter[MGS_THREADS] / MGS_WARP;
    const int fitting = blocks_by_shared(self->problem, self->limits, &variant);
    if (fitting == 0 || self->count == MGS_MAX_VARIANTS)
        return;
    const int64_t resident =
        mgs_min(mgs_round_up(fitting * warps, SCHEDULERS), warps_by_registers(self->limits, registers));
    variant.parameter[MGS_BLOCKS] = (int)mgs_max(1, resident / warps);
    for (int i = 0; i < self->count; i++)
        if (memcmp(&self->variants[i], &variant, sizeof variant) == 0)
            return;
    self->variants[self->count++] = variant;
}

/* The fused kernel */

static int fused_rows(const mgs_problem *problem, int lanes) {
    return (int)mgs_divide_up(problem->n, lanes);
}

static int fused_registers(const mgs_problem *problem, int lanes, bool compact) {
    const int rows = fused_rows(problem, lanes), nrhs = (int)problem->nrhs;
    const int elements = rows * (problem->n + nrhs + 4) + nrhs - 1 + mgs_dtype_is_complex(problem->dtype);
    return 20 + (elements + (compact ? lanes + nrhs - 2 * rows : 0)) * words_of(problem);
}

/* Of the elimination, unrolled. */
static int fused_instructions(const mgs_problem *problem, int lanes) {
    const int n = problem->n, rows = fused_rows(problem, lanes);
    const int each_column = rows * (words_of(problem) + (mgs_dtype_is_complex(problem->dtype) ? 4 : 1));
    return n * ((n - 1 + 2 * (int)problem->nrhs) * each_column / 2 + 16 + 10 * rows);
}

static bool fused_compacts(const mgs_problem *problem, int lanes) {
    return lanes >= 8 && lanes < problem->n && fused_rows(problem, lanes) <= 3 &&
           fused_registers(problem, lanes, true) <= MOST_REGISTERS;
}

/* In proportion to the time for a system, as fitted to Hopper: instructions, and too few warps to hide their
 * latency. 0 if these lanes will not do. */
static double fused_cost(const list *self, int lanes) {
    const mgs_problem *problem = self->problem;
    if (problem->n > 48 || problem->nrhs < 1 || problem->nrhs > MGS_WARP || lanes >= 2 * problem->n ||
        (problem->n > MGS_WARP && lanes == MGS_WARP) || fused_rows(problem, lanes) > 8 ||
        fused_registers(problem, lanes, false) > MOST_REGISTERS)
        return 0;
    const int warps = warps_by_registers(self->limits, fused_registers(problem, lanes, false));
    /* With one row to a lane, the shuffles have a pipe to wait for. */
    const int shuffles =
        fused_rows(problem, lanes) == 1 ? problem->n * problem->n / 2 * words_of(problem) : 0;
    return lanes * (fused_instructions(problem, lanes) + shuffles) * (1 + 4.6 / warps) *
           (lanes == 1                       ? 0.7
            : fused_compacts(problem, lanes) ? 0.9
                                             : 1);
}

/* The cheapest number of lanes but for `taken`; 0 if there is none. */
static int fused_lanes(const list *self, int taken) {
    int best = 0;
    for (int lanes = 1; lanes <= MGS_WARP; lanes *= 2)
        if (lanes != taken && fused_cost(self, lanes) > 0 &&
            (!best || fused_cost(self, lanes) < fused_cost(self, best)))
            best = lanes;
    return best;
}

static int fused_roll(const mgs_problem *problem, int lanes) {
    const int instructions = fused_instructions(problem, lanes);
    return lanes == 1 || instructions <= CACHED_INSTRUCTIONS ? 1
           : instructions <= 3 * CACHED_INSTRUCTIONS         ? 3
                                                             : 4;
}

static void offer_fused(list *self, int lanes, int roll, bool compact, int turns) {
    /* The smallest systems need more warps than there can be blocks. */
    const int threads = self->problem->n <= 8 ? 4 * MGS_WARP : MGS_WARP;
    offer(self, (mgs_variant){MGS_FAMILY_FUSED, {threads, 0, lanes, roll, compact, turns}},
          fused_registers(self->problem, lanes, compact));
}

static void offer_in_registers(list *self) {
    const mgs_problem *problem = self->problem;
    const int lanes = fused_lanes(self, 0), second = fused_lanes(self, lanes);
    if (!lanes)
        return;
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

/* The blocked kernel */

static mgs_variant blocked(const mgs_problem *problem, int threads, int rows, int width, int options) {
    const int size = (int)mgs_round_up(problem->n, width);
    /* Past a square of right-hand sides, factoring again costs little. */
    const int columns = (int)mgs_min(problem->nrhs, mgs_max(size, 2 * MGS_WARP));
    if (rows * (threads - MGS_WARP) < size - width || rows * MGS_WARP >= size - width)
        options &= ~MGS_APART;
    return (mgs_variant){MGS_FAMILY_BLOCKED, {threads, 0, rows, width, columns, options}};
}

static void offer_blocked(list *self, int threads, int rows, int width, int options) {
    const mgs_problem *problem = self->problem;
    const int size = (int)mgs_round_up(problem->n, width), row_words = width * words_of(problem);
    rows = (int)mgs_min(rows, mgs_divide_up(size, MGS_WARP));
    if (rows * threads < size || rows * row_words > 64)
        return;
    if (self->limits->architecture == TENSOR_ARCHITECTURE && mgs_dtype_is_double(problem->dtype))
        options |= MGS_TENSOR;
    mgs_variant variant = blocked(problem, threads, rows, width, options);
    /* Two passes in shared memory beat one in global memory. */
    if (blocks_by_shared(problem, self->limits, &variant) == 0 && problem->nrhs > MGS_WARP)
        variant.parameter[MGS_BLOCKED_RHS_COLUMNS] = (variant.parameter[MGS_BLOCKED_RHS_COLUMNS] + 1) / 2;
    offer(self, variant, row_words <= 16 && width == 8 ? 96 : 128);
}

/* The fewer systems a multiprocessor holds, the more warps each needs. */
static void offer_in_shared(list *self) {
    const mgs_problem *problem = self->problem;
    const mgs_variant plain = blocked(problem, MGS_WARP, 1, 8, 0);
    const int n = problem->n, systems = blocks_by_shared(problem, self->limits, &plain),
              words = words_of(problem);
    const bool is_real = !mgs_dtype_is_complex(problem->dtype);
    const int width = is_real && systems <= 2 ? 16 : 8;
    if (systems >= 8 && n <= 96)
        offer_blocked(self, 32, 3, 8, 0);
    if (systems >= 5 && systems < 16 && n <= 72)
        offer_blocked(self, 64, 2, 8, MGS_AHEAD);
    if (n <= 144 && (systems < 8 || self->count == 0) && (systems >= 2 || problem->dtype == MGS_FLOAT64))
        offer_blocked(self, 128, words == 1 && width == 8 ? 4 : 2, width, MGS_AHEAD);
    if (is_real && (systems == 3 || systems == 4))
        offer_blocked(self, 128, 2, 16, MGS_AHEAD);
    if (systems <= 2)
        offer_blocked(self, 256, 2, width, MGS_AHEAD);
    if (self->count == 0)
        offer_blocked(self, 256, 2, 8, MGS_AHEAD);
    if (self->count > 0 && systems <= 2)
        offer_blocked(self, n <= 128 ? 128 : 256, 2, width, MGS_AHEAD | MGS_APART);
}

static void offer_in_global(list *self) {
    const int n = self->problem->n, width = words_of(self->problem) < 4 ? 16 : 8;
    if (mgs_dtype_is_complex(self->problem->dtype) && n > 160)
        offer_blocked(self, n <= 256 ? 256 : 512, 1, 16, MGS_IN_GLOBAL);
    if (n <= 256) {
        offer_blocked(self, 384, 1, width, MGS_IN_GLOBAL);
        offer_blocked(self, 256, 1, 16, MGS_IN_GLOBAL);
    }
    offer_blocked(self, 512, 2, width, MGS_IN_GLOBAL);
    if (n <= 512)
        offer_blocked(self, 512, 2, width, MGS_IN_GLOBAL | MGS_AHEAD | MGS_APART);
}

mgs_variant mgs_variant_general(const mgs_problem *problem, const mgs_gpu_limits *limits) {
    mgs_variant variant = blocked(problem, MGS_WARP, MGS_GENERAL_ROWS, MGS_GENERAL_WIDTH, 0);
    variant.family = MGS_FAMILY_GENERAL;
    int32_t *threads = &variant.parameter[MGS_THREADS];
    const int systems = blocks_by_shared(problem, limits, &variant);
    while (*threads < MGS_GENERAL_THREADS &&
           (*threads * MGS_GENERAL_ROWS < problem->n || *threads * systems < 256))
        *threads *= 2;
    if (blocks_by_shared(problem, limits, &variant) == 0)
        variant.parameter[MGS_BLOCKED_OPTIONS] = MGS_IN_GLOBAL;
    return variant;
}

int mgs_variant_list(const mgs_problem *problem, const mgs_gpu_limits *limits,
                     mgs_variant variants[MGS_MAX_VARIANTS]) {
    list self = {problem, limits, variants, 0};
    /* The blocked kernel substitutes many right-hand sides with fewer instructions. */
    const bool few = problem->n <= 8 || problem->nrhs <= mgs_min(256, 512 / words_of(problem)) / problem->n;
    if (few)
        offer_in_registers(&self);
    if (self.count == 0 || problem->n > MGS_WARP || (problem->n > 8 && problem->nrhs > 4))
        offer_in_shared(&self);
    if (self.count == 0)
        offer_in_global(&self);
    return self.count;
}
