#include "kernels/cuda/geometry.h"

#include "base/sizes.h"

/* A cluster's multiprocessors must be neighbours, which leaves some out. */
int64_t mgs_clusters_in(int64_t blocks) {
    return mgs_max(blocks / (MGS_CLUSTER_BLOCKS + 1), 1);
}

int mgs_geometry_blocks(const mgs_geometry *geometry, int64_t count, int64_t resident) {
    if (geometry->is_cluster)
        resident = mgs_clusters_in(resident);
    const int64_t loads = mgs_divide_up(count, geometry->systems);
    /* The blocked kernel's blocks stay to the end, which bounds the scratch and lets them look ahead. */
    if (loads <= resident || geometry->work.size > 0)
        return (int)mgs_min(loads, resident);
    /* Whole waves of blocks, so that the last wave is as full as the others. */
    const int64_t waves = mgs_clamp(loads / (resident * geometry->turns), 1, INT32_MAX / resident);
    return (int)(waves * resident);
}
