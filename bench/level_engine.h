/* The levels at which the data starts in host memory or in files and goes through the whole engine. A case
 * gives a row for each back end, kind of memory and stream mode asked for. */
#ifndef MGS_BENCH_LEVEL_ENGINE_H
#define MGS_BENCH_LEVEL_ENGINE_H

#include "bench/host_batch.h"
#include "topo/topo.h"

typedef struct mgs_engine_level {
    mgs_device *device; /* null if there is no GPU, or none is wanted */
    mgs_topology *topology;
    mgs_placement placement;
    mgs_team *team;
    char folder[MGS_PATH_BYTES / 2]; /* of level file, or empty */
    void *peer_kept;                 /* as in mgs_gpu_task */
    void (*release_peer)(void *kept);
} mgs_engine_level;

#endif
