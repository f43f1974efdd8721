#include "app/station.h"

#include <stdlib.h>
#include <string.h>

const mgs_gpu_access mgs_cuda_access = {mgs_device_list, mgs_device_open, mgs_sensor_open};

static mgs_code stake_claim(mgs_station *station, const mgs_placement_options *options, bool wants_gpu,
                            mgs_claim *claim, mgs_error *error) {
    MGS_TRY(mgs_topo_load(NULL, &station->topology, error));
    if (wants_gpu && station->access->list(station->gpus, &station->gpu_count, &station->no_gpu) != MGS_OK) {
        station->gpu_count = 0;
        station->no_gpu.code = MGS_INVALID;
    }
    claim->granted = mgs_topo_granted(station->topology);
    claim->options = *options;
    claim->gpu_count = station->gpu_count;
    for (int i = 0; i < station->gpu_count; i++) {
        claim->gpus[i].ordinal = station->gpus[i].ordinal;
        memcpy(claim->gpus[i].uuid, station->gpus[i].uuid, sizeof claim->gpus[i].uuid);
        memcpy(claim->gpus[i].pci_address, station->gpus[i].pci_address, sizeof claim->gpus[i].pci_address);
    }
    return MGS_OK;
}

/* Collective. `claims` has room for those of the node. */
static mgs_code place(mgs_station *station, mgs_comm *comm, const mgs_claim *mine, mgs_claim *claims,
                      const mgs_log *log, mgs_error *error) {
    comm->ops->share_on_node(comm, mine, sizeof *mine, claims);
    return mgs_comm_agree(comm,
                          mgs_topo_place(station->topology, claims, comm->local_size, comm->local_rank, log,
                                         &station->placement, error),
                          error);
}

/* Opens the rank's GPU if that is in exclusive mode. The rank then claims that GPU alone or, if it was
 * refused, only the others. Returns whether the claim changed. */
static bool try_exclusive_gpu(mgs_station *station, mgs_claim *claim) {
    const mgs_gpu_info *gpu = mgs_station_gpu(station);
    if (!gpu || !gpu->exclusive || station->device)
        return false;
    mgs_placement cpus_only = station->placement; /* for the driver's threads; the rank may yet move */
    cpus_only.memory_policy = MGS_MEMORY_NONE;
    mgs_topo_bind_rank(station->topology, &cpus_only, NULL);
    const bool opened = mgs_station_open_gpu(station, &station->no_gpu) == MGS_OK;
    for (int i = 0; i < claim->gpu_count; i++)
        claim->gpus[i].ruled_out |= opened ? i != station->placement.gpu : i == station->placement.gpu;
    return true;
}

/* Collective. Only opening a GPU in exclusive mode shows whether it is free, so the ranks are placed again
 * until each has a GPU that it can have, or none is left. */
static mgs_code settle_claim(mgs_station *station, mgs_comm *comm, mgs_claim *mine, mgs_claim *claims,
                             const mgs_log *log, mgs_error *error) {
    bool sees_exclusive = false;
    for (int i = 0; i < station->gpu_count; i++)
        sees_exclusive |= station->gpus[i].exclusive;
    for (bool unsure = sees_exclusive; comm->ops->minimum(comm, !unsure) == 0;) {
        MGS_TRY(place(station, comm, mine, claims, NULL, error));
        unsure = try_exclusive_gpu(station, mine);
    }
    MGS_TRY(place(station, comm, mine, claims, log, error));
    if (mgs_station_gpu(station) && station->no_gpu.code != MGS_OK) {
        mgs_log_line(log, MGS_LOG_NOTE, "took another GPU: %s", station->no_gpu.message);
        station->no_gpu.code = MGS_OK;
    }
    return MGS_OK;
}

mgs_code mgs_station_place(mgs_station *station, mgs_comm *comm, const mgs_placement_options *options,
                           bool wants_gpu, const mgs_log *log, mgs_error *error) {
    mgs_claim mine = {0}, *claims = calloc((size_t)comm->local_size, sizeof *claims);
    mgs_code code = claims ? stake_claim(station, options, wants_gpu, &mine, error)
                           : mgs_error_memory(error, "the placement");
    code = mgs_comm_agree(comm, code, error);
    if (code == MGS_OK)
        code = settle_claim(station, comm, &mine, claims, log, error);
    free(claims);
    if (code == MGS_OK)
        mgs_topo_bind_rank(station->topology, &station->placement, log);
    return code;
}

mgs_code mgs_station_open_gpu(mgs_station *station, mgs_error *error) {
    return station->device ? MGS_OK
                           : station->access->open(mgs_station_gpu(station), &station->device, error);
}

void mgs_station_close(mgs_station *station) {
    mgs_plan_cache_close(&station->plans);
    if (station->sensor)
        station->sensor->close(station->sensor);
    station->sensor = NULL;
    if (station->device)
        station->device->ops->close(station->device);
    if (station->topology)
        mgs_topo_free(station->topology);
    station->device = NULL;
    station->topology = NULL;
}
