#include "kernels/cuda/catalog.h"

#include "base/sizes.h"
#include "kernels/cuda/operations.h"

#include <stdio.h>

extern const char mgs_general_image[], mgs_operations_image[], mgs_solve_text[], mgs_operations_text[];

enum {
    REGISTERS = 1 << 16,          /* of a multiprocessor */
    RESERVED_SHARED_BYTES = 1024, /* for each block */
    MOST_BLOCKS = 16,             /* on a multiprocessor of any GPU */
    MOST_ROWS = 4,                /* in one lane */
    TURNS = 4,                    /* of a block in a large batch, where one would not repay its start */
    LARGEST_FACTORING = MGS_WARP,
    LARGEST_STORED = 4 * MGS_WARP
};

static bool is_plain(const mgs_problem *problem) {
    return problem->operation == MGS_OPERATION_SOLVE && problem->refine == 0;
}

static bool has_lanes(const mgs_variant *variant) {
    return variant->family == MGS_FAMILY_FACTORING || variant->family == MGS_FAMILY_STORED;
}

/* The plain solve that needs the same room. */
static mgs_problem as_solve(const mgs_problem *problem) {
    return (mgs_problem){problem->dtype, problem->layout, problem->n, mgs_problem_columns(problem)};
}

mgs_general_kernel mgs_catalog_general(const mgs_problem *problem, const mgs_gpu_limits *limits) {
    const mgs_problem solve = as_solve(problem);
    const bool stored = mgs_operation_is_stored(problem->operation);
    mgs_general_kernel kernel = {{MGS_FAMILY_GENERAL, {(int)mgs_round_up(problem->n, MGS_WARP)}},
                                 is_plain(problem) ? mgs_general_image : mgs_operations_image};
    if (!stored)
        kernel.variant = mgs_variant_general(&solve, limits);
    const char *kind = stored ? "stored_" : is_plain(problem) ? "" : "derived_";
    snprintf(kernel.symbol, sizeof kernel.symbol, "mgs_solve_%s%s", kind, mgs_dtype_name(problem->dtype));
    return kernel;
}

mgs_geometry mgs_catalog_geometry(const mgs_problem *problem, const mgs_variant *variant) {
    const int threads = variant->parameter[MGS_THREADS], element = mgs_dtype_bytes(problem->dtype);
    if (has_lanes(variant)) {
        const int lanes = variant->parameter[MGS_OPERATION_LANES];
        const mgs_layout layout = mgs_factors_layout(problem->operation, problem->layout);
        const int warp_bytes = variant->family == MGS_FAMILY_STORED
                                   ? mgs_stored_warp_bytes(element, layout, problem->n, lanes)
                                   : mgs_factoring_warp_bytes(element, layout, problem->n, lanes);
        return (mgs_geometry){.threads = threads,
                              .shared_bytes = threads / MGS_WARP * warp_bytes,
                              .systems = threads / lanes,
                              .turns = problem->n <= 8 ? TURNS : 1};
    }
    if (mgs_operation_is_stored(problem->operation))
        return (mgs_geometry){.threads = threads,
                              .shared_bytes = mgs_stored_block_bytes(element, threads),
                              .systems = 1,
                              .turns = TURNS};
    const mgs_problem solve = as_solve(problem);
    return mgs_geometry_of(&solve, variant);
}

/* Adds the factoring or stored kernel with so many lanes, if it fits. */
static int offer_lanes(const mgs_problem *problem, const mgs_gpu_limits *limits, int lanes,
                       mgs_variant *variants, int count) {
    const int n = problem->n, words = mgs_dtype_bytes(problem->dtype) / 4;
    if (lanes < 1 || lanes > MGS_WARP || lanes >= 2 * n || lanes * MOST_ROWS < n)
        return count;
    const bool stored = mgs_operation_is_stored(problem->operation);
    const int rows = (int)mgs_divide_up(n, lanes), threads = n <= 8 ? 128 : n <= MGS_WARP ? 64 : MGS_WARP;
    const int registers = stored ? 40 + 8 * rows * words : 32 + (rows * (n + 3) + 4) * words;
    mgs_variant variant = {stored ? MGS_FAMILY_STORED : MGS_FAMILY_FACTORING, {threads, 0, lanes}};
    const int bytes = mgs_catalog_geometry(problem, &variant).shared_bytes;
    if (registers > 224 || bytes > limits->shared_per_block)
        return count;
    const int64_t warps = REGISTERS / MGS_WARP / 4 / mgs_round_up(registers, 8) * 4;
    const int64_t by_threads = mgs_min(warps * MGS_WARP, limits->threads_per_multiprocessor) / threads;
    const int64_t by_shared = limits->shared_per_multiprocessor / (bytes + RESERVED_SHARED_BYTES);
    variant.parameter[MGS_BLOCKS] = (int)mgs_clamp(mgs_min(by_threads, by_shared), 1, MOST_BLOCKS);
    variants[count] = variant;
    return count + 1;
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

static int list_with_lanes(const mgs_problem *problem, const mgs_gpu_limits *limits, mgs_variant *variants) {
    const int lanes = usual_lanes(problem);
    int count = offer_lanes(problem, limits, lanes, variants, 0);
    count = offer_lanes(problem, limits, 2 * lanes, variants, count);
    return offer_lanes(problem, limits, lanes / 2, variants, count);
}

int mgs_catalog_list(const mgs_problem *problem, const mgs_gpu_limits *limits,
                     mgs_variant variants[MGS_MAX_VARIANTS]) {
    if (is_plain(problem))
        return mgs_variant_list(problem, limits, variants);
    if (mgs_operation_is_stored(problem->operation))
        return problem->n <= LARGEST_STORED && problem->nrhs > 0 ? list_with_lanes(problem, limits, variants)
                                                                 : 0;
    if (problem->n <= LARGEST_FACTORING && problem->refine == 0)
        return list_with_lanes(problem, limits, variants);
    const mgs_problem solve = as_solve(problem);
    const int listed = mgs_variant_list(&solve, limits, variants);
    int count = 0;
    for (int i = 0; i < listed; i++)
        if (variants[i].family == MGS_FAMILY_BLOCKED)
            variants[count++] = variants[i];
    return count;
}

void mgs_catalog_name(const mgs_problem *problem, const mgs_variant *variant,
                      char name[MGS_VARIANT_NAME_BYTES]) {
    const int32_t *parameter = variant->parameter;
    if (has_lanes(variant))
        snprintf(name, MGS_VARIANT_NAME_BYTES, "%s n=%d lanes=%d blocks=%dx%d",
                 variant->family == MGS_FAMILY_STORED ? "stored" : "factoring", problem->n,
                 parameter[MGS_OPERATION_LANES], parameter[MGS_BLOCKS], parameter[MGS_THREADS]);
    else
        mgs_variant_name(problem, variant, name);
}

static void write_type(const mgs_problem *problem, const mgs_variant *variant, char *type, size_t bytes) {
    if (!has_lanes(variant)) {
        char stages[MGS_KERNEL_TYPE_BYTES];
        const mgs_problem solve = as_solve(problem);
        mgs_variant_type(&solve, variant, stages);
        snprintf(type, bytes, "Derived<%s, %d>", stages, (int)problem->operation);
        return;
    }
    const bool stored = variant->family == MGS_FAMILY_STORED;
    const char *single = problem->nrhs == 1 ? "true, " : "false, ";
    snprintf(type, bytes, "%s<%s, mgs_operation(%d), mgs_layout(%d), %d, %s%d, %d>",
             stored ? "Stored" : "Factoring", mgs_dtype_name(problem->dtype), (int)problem->operation,
             (int)problem->layout, problem->n, stored ? single : "", variant->parameter[MGS_OPERATION_LANES],
             variant->parameter[MGS_THREADS] / MGS_WARP);
}

char *mgs_catalog_source(const mgs_problem *problem, const mgs_variant *variant) {
    if (is_plain(problem))
        return mgs_variant_source(problem, variant);
    char type[2 * MGS_KERNEL_TYPE_BYTES], *source = NULL;
    write_type(problem, variant, type, sizeof type);
    const int length = asprintf(&source,
                                "%s\n%s\nusing namespace mgs;\n"
                                "extern \"C\" __global__ void __launch_bounds__(%d, %d)\n"
                                "mgs_solve(mgs_solve_arguments arguments) {\n"
                                "    %s::solve(arguments);\n"
                                "}\n",
                                mgs_solve_text, mgs_operations_text, variant->parameter[MGS_THREADS],
                                variant->parameter[MGS_BLOCKS], type);
    return length < 0 ? NULL : source;
}
