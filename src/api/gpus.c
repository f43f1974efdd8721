#include "api/gpus.h"

#include <stddef.h>

static mgs_code list_choices(const mgs_gpus *gpus, const char *devices, mgs_gpu_choice *choice,
                             mgs_error *error) {
    const int current = *devices    ? -1
                        : gpus->any ? gpus->any->ops->current_ordinal(gpus->any)
                                    : mgs_device_current_ordinal();
    mgs_gpu_name names[MGS_MAX_GPUS];
    for (int i = 0; i < gpus->count; i++) {
        names[i] = (mgs_gpu_name){gpus->info[i].ordinal, gpus->info[i].uuid};
        if (names[i].ordinal == current) {
            choice->count = 1;
            choice->index[0] = i;
            return MGS_OK;
        }
    }
    if (current >= 0)
        return mgs_error_set(error, MGS_INVALID, "the current CUDA device, GPU %d, is too old", current);
    return mgs_devices_find(devices, names, gpus->count, choice, error);
}

static mgs_code open_one(mgs_gpus *gpus, const char *devices, int local_rank, mgs_device **device,
                         mgs_error *error) {
    if (!gpus->listed)
        mgs_device_list(gpus->info, &gpus->count, &gpus->why_none);
    gpus->listed = true;
    if (gpus->count == 0)
        return mgs_error_set(error, MGS_INVALID, "there is no GPU to use: %s", gpus->why_none.message);
    mgs_gpu_choice choice;
    MGS_TRY(list_choices(gpus, devices, &choice, error));
    /* A GPU that was busy is asked again only in the second round, so that later calls stay on one GPU. */
    for (int turn = 0; turn < 2 * choice.count; turn++) {
        const int index = choice.index[(local_rank + turn) % choice.count];
        if (gpus->was_busy[index] && turn < choice.count)
            continue;
        const mgs_code code =
            gpus->opened[index] ? MGS_OK : mgs_device_open(&gpus->info[index], &gpus->opened[index], error);
        gpus->was_busy[index] = code != MGS_OK && gpus->info[index].exclusive;
        if (code == MGS_OK)
            gpus->any = *device = gpus->opened[index];
        if (!gpus->was_busy[index])
            return code;
    }
    return error->code;
}

mgs_code mgs_gpus_open(mgs_gpus *gpus, const char *devices, int local_rank, mgs_device **device,
                       mgs_error *error) {
    pthread_mutex_lock(&gpus->lock);
    const mgs_code code = open_one(gpus, devices, local_rank, device, error);
    pthread_mutex_unlock(&gpus->lock);
    return code;
}

void mgs_gpus_abandon(mgs_gpus *gpus) {
    pthread_mutex_init(&gpus->lock, NULL); /* a thread of the parent may have held it */
    if (gpus->count == 0)
        return;
    *gpus = (mgs_gpus){.listed = true};
    mgs_error_format(&gpus->why_none, MGS_INVALID, 0,
                     "CUDA does not work in a process that was forked after its parent had used it");
}

void mgs_gpus_close(mgs_gpus *gpus) {
    for (int i = 0; i < gpus->count; i++)
        if (gpus->opened[i])
            gpus->opened[i]->ops->close(gpus->opened[i]);
}
