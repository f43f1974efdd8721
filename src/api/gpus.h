/* The GPUs of a context, and of those that share with it: listed at first need, opened one by one, and closed
 * together. */
#ifndef MGS_API_GPUS_H
#define MGS_API_GPUS_H

#include "device/device.h"

#include <pthread.h>

/* Start zeroed. */
typedef struct mgs_gpus {
    pthread_mutex_t lock;
    bool listed;
    int count;
    mgs_error why_none;
    mgs_gpu_info info[MGS_MAX_GPUS];
    mgs_device *opened[MGS_MAX_GPUS];
    bool was_busy[MGS_MAX_GPUS]; /* at the last try to open it */
    mgs_device *_Atomic any;     /* of those opened, or null */
} mgs_gpus;

/* Opens the GPU that the key `devices` names, or else the calling thread's current one, or else any. Where
 * that leaves a choice, the ranks of a node take turns, and a GPU that another process holds is passed over.
 * The first call blocks while the driver starts; it is cheap once that GPU is open. Thread-safe. */
mgs_code mgs_gpus_open(mgs_gpus *gpus, const char *devices, int local_rank, mgs_device **device,
                       mgs_error *error);

/* For a forked child, which may neither use nor close its parent's. */
void mgs_gpus_abandon(mgs_gpus *gpus);

void mgs_gpus_close(mgs_gpus *gpus);

#endif
