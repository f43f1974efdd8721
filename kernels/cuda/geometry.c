#include "kernels/cuda/geometry.h"

#include "base/sizes.h"

int mgs_geometry_blocks(const mgs_geometry *geometry, int64_t count, int64_t resident) {
    const int64_t loads = mgs_divide_up(count, geometry->systems);
    /* The blocked kernel's blocks stay to the end, which bounds the scratch and lets them look ahead. */
    if (loads <= resident || geometry->work.size > 0)
        return (int)mgs_min(loads, resident);
    /* Whole waves of blocks, so that the last wave is as full as the others. */
    const int64_t waves = mgs_clamp(loads / (resident * geometry->turns), 1, INT32_MAX / resident);
    return (int)(waves * resident);
}
