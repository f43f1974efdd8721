#include "kernels/cuda/geometry.h"

#include "base/sizes.h"

enum { SECTOR_BYTES = 32 };

static mgs_geometry fused_geometry(const mgs_problem *problem, const int32_t *parameter) {
    const int warps = parameter[MGS_THREADS] / MGS_WARP, lanes = parameter[MGS_FUSED_LANES];
    return (mgs_geometry){.threads = parameter[MGS_THREADS],
                          .shared_bytes =
                              warps * mgs_fused_warp_bytes(mgs_dtype_bytes(problem->dtype), problem->layout,
                                                           problem->n, (int)problem->nrhs, lanes),
                          .systems = warps * (MGS_WARP / lanes),
                          .turns = parameter[MGS_FUSED_TURNS]};
}

static mgs_geometry blocked_geometry(const mgs_problem *problem, const int32_t *parameter) {
    const int element = mgs_dtype_bytes(problem->dtype), width = parameter[MGS_BLOCKED_WIDTH];
    const bool global = parameter[MGS_BLOCKED_OPTIONS] & MGS_IN_GLOBAL;
    mgs_work_shape work = {.size = (int)mgs_round_up(problem->n, width),
                           .rhs_columns = parameter[MGS_BLOCKED_RHS_COLUMNS]};
    work.offset = mgs_blocked_header_bytes(element, work.size, width, parameter[MGS_THREADS]);

    /* In shared memory, an odd number of vectors puts neighbouring rows in different banks. */
    const int row_bytes = (work.size + work.rhs_columns + 1) * element;
    work.stride = (int)(global ? mgs_round_up(row_bytes, SECTOR_BYTES)
                               : (mgs_divide_up(row_bytes, MGS_VECTOR_BYTES) | 1) * MGS_VECTOR_BYTES) /
                  element;
    const int bytes = work.size * work.stride * element;
    return (mgs_geometry){.threads = parameter[MGS_THREADS],
                          .shared_bytes = work.offset + (global ? 0 : bytes),
                          .systems = 1,
                          .turns = 1,
                          .scratch_bytes = global ? bytes : 0,
                          .work = work};
}

mgs_geometry mgs_geometry_of(const mgs_problem *problem, const mgs_variant *variant) {
    return variant->family == MGS_FAMILY_FUSED ? fused_geometry(problem, variant->parameter)
                                               : blocked_geometry(problem, variant->parameter);
}

int mgs_geometry_blocks(const mgs_geometry *geometry, int64_t count, int64_t resident) {
    const int64_t loads = mgs_divide_up(count, geometry->systems);
    /* The blocked kernel's blocks stay to the end, which bounds the scratch and lets them look ahead. */
    if (loads <= resident || geometry->work.size > 0)
        return (int)mgs_min(loads, resident);
    /* Whole waves of blocks, so that the last wave is as full as the others. */
    const int64_t waves = mgs_clamp(loads / (resident * geometry->turns), 1, INT32_MAX / resident);
    return (int)(waves * resident);
}
