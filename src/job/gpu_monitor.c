#include "job/rank_resources.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define READING_SECONDS 0.1 /* a card warms by far less than a degree in this time */

/* Temperature and energy are those of a whole card, also for a MIG slice of it. */
static const char *card_uuid(const mgs_gpu_info *gpu) {
    return gpu->parent_uuid[0] ? gpu->parent_uuid : gpu->uuid;
}

/* Collective. `gpu` is null for a rank that uses none. */
static mgs_code is_first_on_gpu(mgs_comm *comm, const mgs_gpu_info *gpu, bool *first, mgs_error *error) {
    char mine[sizeof gpu->uuid] = "";
    char(*uuids)[sizeof mine] = calloc((size_t)comm->local_size, sizeof *uuids);
    const mgs_code code =
        mgs_comm_agree(comm, uuids ? MGS_OK : mgs_error_memory(error, "the list of GPUs"), error);
    if (code == MGS_OK && uuids) {
        if (gpu)
            memcpy(mine, card_uuid(gpu), sizeof mine);
        comm->ops->share_on_node(comm, mine, sizeof mine, uuids);
        *first = gpu != NULL;
        for (int rank = 0; rank < comm->local_rank; rank++)
            *first &= strcmp(uuids[rank], mine) != 0;
    }
    free(uuids);
    return code;
}

static mgs_code open_sensor(mgs_gpu_monitor *monitor, mgs_rank_resources *resources, mgs_error *error) {
    mgs_error why = {.message = "it has no sensor"};
    mgs_code code = resources->sensor ? MGS_OK : MGS_FAILED;
    if (!resources->sensor && resources->access->open_sensor)
        code = resources->access->open_sensor(card_uuid(mgs_rank_resources_gpu(resources)),
                                              &resources->sensor, &why);
    monitor->sensor = resources->sensor;
    if (monitor->limit == 0)
        return MGS_OK;

    int celsius = 0;
    if (code != MGS_OK || monitor->sensor->celsius(monitor->sensor, &celsius, &why) != MGS_OK)
        return mgs_error_set(
            error, MGS_INVALID,
            "max_gpu_temperature is set, but the GPU cannot be watched: %s; 0 runs without a limit",
            why.message);
    return MGS_OK;
}

/* The driver serves readings one at a time, each for milliseconds, so a shared GPU's energy is read once. */
mgs_code mgs_gpu_monitor_open(mgs_gpu_monitor *monitor, mgs_comm *comm, mgs_rank_resources *resources,
                              bool uses_gpu, double limit, mgs_error *error) {
    *monitor = (mgs_gpu_monitor){.limit = uses_gpu ? limit : 0};
    MGS_TRY(is_first_on_gpu(comm, uses_gpu ? mgs_rank_resources_gpu(resources) : NULL,
                            &monitor->counts_energy, error));
    const bool reads = monitor->counts_energy || monitor->limit != 0;
    return mgs_comm_agree(comm, reads ? open_sensor(monitor, resources, error) : MGS_OK, error);
}

mgs_code mgs_gpu_monitor_check(mgs_gpu_monitor *monitor, double now, mgs_error *error) {
    if (monitor->limit == 0 || now < monitor->due)
        return MGS_OK;
    monitor->due = now + READING_SECONDS;
    int celsius = 0;
    MGS_TRY(monitor->sensor->celsius(monitor->sensor, &celsius, error));
    if (celsius > monitor->limit)
        return mgs_error_set(error, MGS_STOPPED,
                             "stopped because the GPU's temperature is %d C, and max_gpu_temperature is %g",
                             celsius, monitor->limit);
    return MGS_OK;
}

double mgs_gpu_monitor_joules(const mgs_gpu_monitor *monitor) {
    double joules = 0;
    mgs_error ignored;
    const bool readable = monitor->counts_energy && monitor->sensor;
    return readable && monitor->sensor->joules(monitor->sensor, &joules, &ignored) == MGS_OK ? joules : NAN;
}
