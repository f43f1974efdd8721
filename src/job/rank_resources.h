/* A rank's place on its node: its cores, its memory and its GPU. It can serve one job after another. */
#ifndef MGS_JOB_RANK_RESOURCES_H
#define MGS_JOB_RANK_RESOURCES_H

#include "device/device.h"
#include "mpi/distribute/node.h"
#include "plan/plan_cache.h"
#include "topo/topo.h"

/* How GPUs are found and opened; tests put simulated ones here. */
typedef struct mgs_gpu_access {
    mgs_code (*list)(mgs_gpu_info gpus[MGS_MAX_GPUS], int *count, mgs_error *error);
    mgs_code (*open)(const mgs_gpu_info *gpu, mgs_device **device, mgs_error *error);
    mgs_code (*open_sensor)(const char *uuid, mgs_sensor **sensor, mgs_error *error); /* may be null */
} mgs_gpu_access;

extern const mgs_gpu_access mgs_cuda_access;

/* Start with `access` set and the rest zero. */
typedef struct mgs_rank_resources {
    const mgs_gpu_access *access;
    mgs_topology *topology; /* null until placed */
    mgs_placement placement;
    mgs_gpu_info gpus[MGS_MAX_GPUS]; /* all that the rank sees */
    int gpu_count;
    mgs_error no_gpu;   /* why the rank has none, if it wanted one */
    mgs_device *device; /* null until opened */
    mgs_sensor *sensor; /* of that GPU; null until a monitor has opened it */

    mgs_plan_cache plans; /* of its jobs so far */
    mgs_node node;
} mgs_rank_resources;

/* Collective. Works out the placement and binds the calling thread to it. Finding no GPU is not a failure.
 * A GPU in exclusive mode is opened here, and passed over if it is busy. */
mgs_code mgs_rank_resources_place(mgs_rank_resources *resources, mgs_comm *comm,
                                  const mgs_placement_options *options, bool wants_gpu, const mgs_log *log,
                                  mgs_error *error);

/* The rank's GPU, or null. */
static inline const mgs_gpu_info *mgs_rank_resources_gpu(const mgs_rank_resources *resources) {
    return resources->placement.gpu < 0 ? NULL : &resources->gpus[resources->placement.gpu];
}

/* Makes the GPU's context, unless it is there already. */
mgs_code mgs_rank_resources_open_gpu(mgs_rank_resources *resources, mgs_error *error);

void mgs_rank_resources_close(mgs_rank_resources *resources);

/* One rank's watch on its GPU during a job: the temperature limit, and the energy used. */
typedef struct mgs_gpu_monitor {
    mgs_sensor *sensor; /* the rank's */
    bool counts_energy;
    double limit; /* degrees Celsius; 0 for none */
    double due;
} mgs_gpu_monitor;

/* Collective. A limit that cannot be watched is refused. */
mgs_code mgs_gpu_monitor_open(mgs_gpu_monitor *monitor, mgs_comm *comm, mgs_rank_resources *resources,
                              bool uses_gpu, double limit, mgs_error *error);

/* MGS_STOPPED if the GPU is too hot. It may be called as often as one likes. */
mgs_code mgs_gpu_monitor_check(mgs_gpu_monitor *monitor, double now, mgs_error *error);

/* The GPU's energy counter; NaN if it has none, or if a lower rank reads it. */
double mgs_gpu_monitor_joules(const mgs_gpu_monitor *monitor);

#endif
