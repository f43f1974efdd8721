/* A rank's place on its node: its cores, its memory and its GPU. It can serve one job after another. */
#ifndef MGS_APP_STATION_H
#define MGS_APP_STATION_H

#include "device/device.h"
#include "device/sensor.h"
#include "mpi/comm.h"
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
typedef struct mgs_station {
    const mgs_gpu_access *access;
    mgs_topology *topology; /* null until placed */
    mgs_placement placement;
    mgs_gpu_info gpus[MGS_MAX_GPUS]; /* all that the rank sees */
    int gpu_count;
    mgs_error no_gpu;   /* why the rank has none, if it wanted one */
    mgs_device *device; /* null until opened */
    mgs_sensor *sensor; /* of that GPU; null until a meter has opened it */

    mgs_plan_cache plans; /* of its jobs so far */
} mgs_station;

/* Collective. Works out the placement and binds the calling thread to it. Finding no GPU is not a failure.
 * A GPU in exclusive mode is opened here, and passed over if it is busy. */
mgs_code mgs_station_place(mgs_station *station, mgs_comm *comm, const mgs_placement_options *options,
                           bool wants_gpu, const mgs_log *log, mgs_error *error);

/* The rank's GPU, or null. */
static inline const mgs_gpu_info *mgs_station_gpu(const mgs_station *station) {
    return station->placement.gpu < 0 ? NULL : &station->gpus[station->placement.gpu];
}

/* Makes the GPU's context, unless it is there already. */
mgs_code mgs_station_open_gpu(mgs_station *station, mgs_error *error);

void mgs_station_close(mgs_station *station);

#endif
