#include "job/rank_resources.h"

#include <stdlib.h>
#include <string.h>

const mgs_gpu_access mgs_cuda_access = {mgs_device_list, mgs_device_open, mgs_sensor_open};

static mgs_code stake_claim(mgs_rank_resources *resources, const mgs_placement_options *options,
                            bool wants_gpu, mgs_claim *claim, mgs_error *error) {
    MGS_TRY(mgs_topo_load(NULL, &resources->topology, error));
    if (wants_gpu &&
        resources->access->list(resources->gpus, &resources->gpu_count, &resources->no_gpu) != MGS_OK) {
        resources->gpu_count = 0;
        resources->no_gpu.code = MGS_INVALID;
    }
    claim->granted = mgs_topo_granted(resources->topology);
    claim->options = *options;
    claim->gpu_count = resources->gpu_count;
    for (int i = 0; i < resources->gpu_count; i++) {
        claim->gpus[i].ordinal = resources->gpus[i].ordinal;
        memcpy(claim->gpus[i].uuid, resources->gpus[i].uuid, sizeof claim->gpus[i].uuid);
        memcpy(claim->gpus[i].pci_address, resources->gpus[i].pci_address, sizeof claim->gpus[i].pci_address);
    }
    return MGS_OK;
}

/* Collective. `claims` has room for those of the node. */
static mgs_code place(mgs_rank_resources *resources, mgs_comm *comm, const mgs_claim *mine, mgs_claim *claims,
                      const mgs_log *log, mgs_error *error) {
    comm->ops->share_on_node(comm, mine, sizeof *mine, claims);
    return mgs_comm_agree(comm,
                          mgs_topo_place(resources->topology, claims, comm->local_size, comm->local_rank, log,
                                         &resources->placement, error),
                          error);
}

/* Opens the rank's GPU if that is in exclusive mode. The rank then claims that GPU alone or, if it was
 * refused, only the others. Returns whether the claim changed. */
static bool try_exclusive_gpu(mgs_rank_resources *resources, mgs_claim *claim) {
    const mgs_gpu_info *gpu = mgs_rank_resources_gpu(resources);
    if (!gpu || !gpu->exclusive || resources->device)
        return false;
    mgs_placement cpus_only = resources->placement; /* for the driver's threads; the rank may yet move */
    cpus_only.memory_policy = MGS_MEMORY_NONE;
    mgs_topo_bind_rank(resources->topology, &cpus_only, NULL);
    const bool opened = mgs_rank_resources_open_gpu(resources, &resources->no_gpu) == MGS_OK;
    for (int i = 0; i < claim->gpu_count; i++)
        claim->gpus[i].ruled_out |= opened ? i != resources->placement.gpu : i == resources->placement.gpu;
    return true;
}

/* Collective. Only opening a GPU in exclusive mode shows whether it is free, so the ranks are placed again
 * until each has a GPU that it can have, or none is left. */
static mgs_code settle_claim(mgs_rank_resources *resources, mgs_comm *comm, mgs_claim *mine,
                             mgs_claim *claims, const mgs_log *log, mgs_error *error) {
    bool sees_exclusive = false;
    for (int i = 0; i < resources->gpu_count; i++)
        sees_exclusive |= resources->gpus[i].exclusive;
    for (bool unsure = sees_exclusive; comm->ops->minimum(comm, !unsure) == 0;) {
        MGS_TRY(place(resources, comm, mine, claims, NULL, error));
        unsure = try_exclusive_gpu(resources, mine);
    }
    MGS_TRY(place(resources, comm, mine, claims, log, error));
    if (mgs_rank_resources_gpu(resources) && resources->no_gpu.code != MGS_OK) {
        mgs_log_note(log, "took another GPU: %s", resources->no_gpu.message);
        resources->no_gpu.code = MGS_OK;
    }
    return MGS_OK;
}

mgs_code mgs_rank_resources_place(mgs_rank_resources *resources, mgs_comm *comm,
                                  const mgs_placement_options *options, bool wants_gpu, const mgs_log *log,
                                  mgs_error *error) {
    mgs_claim mine = {0}, *claims = calloc((size_t)comm->local_size, sizeof *claims);
    mgs_code code = claims ? stake_claim(resources, options, wants_gpu, &mine, error)
                           : mgs_error_memory(error, "the placement");
    code = mgs_comm_agree(comm, code, error);
    if (code == MGS_OK)
        code = settle_claim(resources, comm, &mine, claims, log, error);
    free(claims);
    if (code == MGS_OK)
        mgs_topo_bind_rank(resources->topology, &resources->placement, log);
    return code;
}

mgs_code mgs_rank_resources_open_gpu(mgs_rank_resources *resources, mgs_error *error) {
    return resources->device
               ? MGS_OK
               : resources->access->open(mgs_rank_resources_gpu(resources), &resources->device, error);
}

void mgs_rank_resources_close(mgs_rank_resources *resources) {
    mgs_node_close(&resources->node);
    mgs_plan_cache_close(&resources->plans);
    if (resources->sensor)
        resources->sensor->close(resources->sensor);
    resources->sensor = NULL;
    if (resources->device)
        resources->device->ops->close(resources->device);
    mgs_topo_free(resources->topology);
    resources->device = NULL;
    resources->topology = NULL;
}
