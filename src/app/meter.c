#include "app/meter.h"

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

static mgs_code open_sensor(mgs_meter *meter, mgs_station *station, mgs_error *error) {
    mgs_error why = {.message = "it has no sensor"};
    mgs_code code = station->sensor ? MGS_OK : MGS_FAILED;
    if (!station->sensor && station->access->open_sensor)
        code = station->access->open_sensor(card_uuid(mgs_station_gpu(station)), &station->sensor, &why);
    meter->sensor = station->sensor;
    if (meter->limit == 0)
        return MGS_OK;

    int celsius = 0;
    if (code != MGS_OK || meter->sensor->celsius(meter->sensor, &celsius, &why) != MGS_OK)
        return mgs_error_set(
            error, MGS_INVALID,
            "max_gpu_temperature is set, but the GPU cannot be watched: %s; 0 runs without a limit",
            why.message);
    return MGS_OK;
}

/* The driver serves readings one at a time, each for milliseconds, so a shared GPU's energy is read once. */
mgs_code mgs_meter_open(mgs_meter *meter, mgs_comm *comm, mgs_station *station, bool uses_gpu, double limit,
                        mgs_error *error) {
    *meter = (mgs_meter){.limit = uses_gpu ? limit : 0};
    MGS_TRY(is_first_on_gpu(comm, uses_gpu ? mgs_station_gpu(station) : NULL, &meter->counts_energy, error));
    const bool reads = meter->counts_energy || meter->limit != 0;
    return mgs_comm_agree(comm, reads ? open_sensor(meter, station, error) : MGS_OK, error);
}

mgs_code mgs_meter_check(mgs_meter *meter, double now, mgs_error *error) {
    if (meter->limit == 0 || now < meter->due)
        return MGS_OK;
    meter->due = now + READING_SECONDS;
    int celsius = 0;
    MGS_TRY(meter->sensor->celsius(meter->sensor, &celsius, error));
    if (celsius > meter->limit)
        return mgs_error_set(error, MGS_STOPPED,
                             "stopped because the GPU's temperature is %d C, and max_gpu_temperature is %g",
                             celsius, meter->limit);
    return MGS_OK;
}

double mgs_meter_joules(const mgs_meter *meter) {
    double joules = 0;
    mgs_error ignored;
    const bool readable = meter->counts_energy && meter->sensor;
    return readable && meter->sensor->joules(meter->sensor, &joules, &ignored) == MGS_OK ? joules : NAN;
}
