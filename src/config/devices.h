/* Which GPUs the key `devices` names. */
#ifndef MGS_CONFIG_DEVICES_H
#define MGS_CONFIG_DEVICES_H

#include "base/error.h"

enum { MGS_MAX_GPUS = 64 };

/* The two names of a GPU that a process can use. */
typedef struct mgs_gpu_name {
    int ordinal; /* CUDA's, which also counts the GPUs that are too old to use */
    const char *uuid;
} mgs_gpu_name;

typedef struct mgs_gpu_choice {
    int count;
    int index[MGS_MAX_GPUS];
} mgs_gpu_choice;

/* Finds each item of the list among `gpus`, in the list's order. An empty list names all of them. */
mgs_code mgs_devices_find(const char *devices, const mgs_gpu_name *gpus, int count, mgs_gpu_choice *choice,
                          mgs_error *error);

#endif
