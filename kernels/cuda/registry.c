#include "kernels/cuda/registry.h"

#include "kernels/cuda/family.h"

#include <string.h>

extern const char mgs_kernels_text[];
extern const mgs_family mgs_family_fused, mgs_family_factoring, mgs_family_blocked, mgs_family_lu_solve,
    mgs_family_small, mgs_family_one_matrix, mgs_family_cluster, mgs_family_general_solve,
    mgs_family_general_derived, mgs_family_general_lu_solve, mgs_family_cholesky, mgs_family_general_cholesky,
    mgs_family_least_squares_in_lanes, mgs_family_least_squares, mgs_family_general_least_squares;

/* The likeliest come first. */
static const mgs_family *const families[] = {&mgs_family_fused,
                                             &mgs_family_factoring,
                                             &mgs_family_blocked,
                                             &mgs_family_lu_solve,
                                             &mgs_family_small,
                                             &mgs_family_one_matrix,
                                             &mgs_family_cluster,
                                             &mgs_family_general_solve,
                                             &mgs_family_general_derived,
                                             &mgs_family_general_lu_solve,
                                             &mgs_family_cholesky,
                                             &mgs_family_general_cholesky,
                                             &mgs_family_least_squares_in_lanes,
                                             &mgs_family_least_squares,
                                             &mgs_family_general_least_squares};

enum {
    SCHEDULERS = 4,              /* of a multiprocessor, each with its own registers */
    LANE_REGISTERS = 512,        /* of a scheduler, shared by its warps */
    RESERVED_SHARED_BYTES = 1024 /* for each block */
};
enum { FAMILIES = sizeof families / sizeof(const mgs_family *) };

static const mgs_family *find(const mgs_problem *problem, int32_t id) {
    for (int i = 0; i < FAMILIES; i++)
        if (families[i]->id == id && families[i]->accepts(problem))
            return families[i];
    return NULL;
}

/* Registers are dealt out in eights. */
int mgs_warps_by_registers(const mgs_gpu_limits *limits, int registers) {
    return (int)mgs_min(SCHEDULERS * (LANE_REGISTERS / mgs_round_up(registers, 8)),
                        limits->threads_per_multiprocessor / MGS_WARP);
}

int mgs_blocks_by_shared(const mgs_candidates *candidates, const mgs_variant *variant) {
    const mgs_gpu_limits *limits = candidates->limits;
    const int bytes = mgs_registry_geometry(candidates->problem, variant).shared_bytes;
    if (bytes > limits->shared_per_block)
        return 0;
    return (int)mgs_clamp(limits->shared_per_multiprocessor / (bytes + RESERVED_SHARED_BYTES), 1,
                          limits->threads_per_multiprocessor >= 2048 ? 32 : 16);
}

void mgs_offer(mgs_candidates *candidates, mgs_variant variant, int registers) {
    const int warps = variant.parameter[MGS_THREADS] / MGS_WARP;
    const int fitting = mgs_blocks_by_shared(candidates, &variant);
    if (fitting == 0 || candidates->count == MGS_MAX_VARIANTS)
        return;
    const int64_t resident = mgs_min(mgs_round_up(fitting * warps, SCHEDULERS),
                                     mgs_warps_by_registers(candidates->limits, registers));
    variant.parameter[MGS_BLOCKS] = (int)mgs_max(1, resident / warps);
    for (int i = 0; i < candidates->count; i++)
        if (memcmp(&candidates->variants[i], &variant, sizeof variant) == 0)
            return;
    candidates->variants[candidates->count++] = variant;
}

mgs_general_kernel mgs_registry_general(const mgs_problem *problem, const mgs_gpu_limits *limits) {
    mgs_general_kernel kernel = {0};
    mgs_candidates offered = {problem, limits, &kernel.variant, 0};
    const mgs_family *family = NULL;
    for (int i = 0; i < FAMILIES && offered.count == 0; i++) {
        family = families[i];
        if (mgs_family_is_general(family->id) && family->accepts(problem))
            family->offer(&offered);
    }
    if (offered.count == 0)
        return kernel;
    kernel.image = family->image;
    char size_class[24] = "";
    if (family->id == MGS_FAMILY_SMALL)
        snprintf(size_class, sizeof size_class, "%dx%d_", kernel.variant.parameter[MGS_LANES],
                 kernel.variant.parameter[MGS_SMALL_ROWS]);
    snprintf(kernel.symbol, sizeof kernel.symbol, "%s%s%s", family->prefix, size_class,
             mgs_dtype_name(problem->dtype));
    return kernel;
}

int mgs_registry_list(const mgs_problem *problem, const mgs_gpu_limits *limits,
                      mgs_variant variants[MGS_MAX_VARIANTS]) {
    mgs_candidates candidates = {problem, limits, variants, 0};
    for (int i = 0; i < FAMILIES; i++)
        if (!mgs_family_is_general(families[i]->id) && families[i]->accepts(problem))
            families[i]->offer(&candidates);
    return candidates.count;
}

mgs_geometry mgs_registry_geometry(const mgs_problem *problem, const mgs_variant *variant) {
    mgs_geometry geometry = find(problem, variant->family)->geometry(problem, variant);
    /* A determinant or an rcond is written before the verdict, and at n = 1 it may be a itself. */
    geometry.works_in_place &= problem->n > 1 || mgs_operation_takes_rhs(problem->operation);
    return geometry;
}

void mgs_registry_name(const mgs_problem *problem, const mgs_variant *variant,
                       char name[MGS_VARIANT_NAME_BYTES]) {
    if (mgs_family_is_general(variant->family))
        snprintf(name, MGS_VARIANT_NAME_BYTES, "general");
    else
        find(problem, variant->family)->name(problem, variant, name);
}

char *mgs_registry_source(const mgs_problem *problem, const mgs_variant *variant) {
    char type[MGS_KERNEL_TYPE_BYTES], *source = NULL;
    find(problem, variant->family)->type(problem, variant, type);
    const mgs_work_shape work = mgs_registry_geometry(problem, variant).work;
    /* What the launch will say again is assigned, so that the compiler takes it for constant. Problems with
     * several right-hand sides can share a kernel. */
    char nrhs[32] = "";
    if (problem->nrhs <= 1)
        snprintf(nrhs, sizeof nrhs, ", problem.nrhs = %d", (int)problem->nrhs);
    const int length =
        asprintf(&source,
                 "%s\nusing namespace mgs;\n"
                 "extern \"C\" __global__ void __launch_bounds__(%d, %d)\n"
                 "mgs_solve(mgs_solve_arguments arguments) {\n"
                 "    mgs_problem &problem = arguments.batch.problem;\n"
                 "    problem.n = %d, problem.layout = mgs_layout(%d)%s;\n"
                 "    problem.extras = %u, problem.refine = %d;\n"
                 "    arguments.work = {%d, %d, %d, %d};\n"
                 "    %s::solve(arguments);\n"
                 "}\n",
                 mgs_kernels_text, variant->parameter[MGS_THREADS], variant->parameter[MGS_BLOCKS],
                 problem->n, (int)problem->layout, nrhs, problem->extras, problem->refine, work.size,
                 work.rhs_columns, work.stride, work.offset, type);
    return length < 0 ? NULL : source;
}
