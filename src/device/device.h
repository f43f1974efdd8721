/* One GPU behind a table of functions, so that tests can put a simulator in its place. */
#ifndef MGS_DEVICE_DEVICE_H
#define MGS_DEVICE_DEVICE_H

#include "base/error.h"
#include "base/sizes.h"
#include "config/devices.h"
#include "kernels/cuda/variant.h"

typedef struct mgs_gpu_info {
    int ordinal; /* among the GPUs this process sees */
    char name[96];
    char uuid[48];        /* "GPU-..." or "MIG-...", as nvidia-smi prints it */
    char pci_address[16]; /* "0000:3b:00.0" */
    int driver_version;
    int64_t memory_bytes;
    uint64_t peers; /* bit i: can reach the memory of ordinal i */
    mgs_gpu_limits limits;
    char parent_uuid[48];  /* of the card that a MIG slice is part of; empty for a whole card */
    bool exclusive;        /* its compute mode lets in one process at most, so opening it may fail */
    bool reaches_pageable; /* its kernels can use any of the host's memory, as on Grace Hopper */
} mgs_gpu_info;

typedef struct mgs_device mgs_device;
typedef struct mgs_stream mgs_stream; /* on a real GPU, a CUstream of its primary context */
typedef struct mgs_event mgs_event;
typedef struct mgs_module mgs_module;
typedef struct mgs_kernel mgs_kernel;

typedef struct mgs_launch {
    mgs_kernel *kernel;
    int blocks, threads, shared_bytes;
    const void *arguments; /* every kernel takes one struct by value */
    int arguments_bytes;
    const char *description; /* kernel and problem, for error messages */
} mgs_launch;

typedef enum mgs_memory_kind { MGS_PAGEABLE, MGS_PINNED, MGS_ON_GPU, MGS_MANAGED } mgs_memory_kind;

/* What the driver knows of an address. */
typedef struct mgs_location {
    mgs_memory_kind kind;
    int ordinal;   /* of the GPU that holds MGS_ON_GPU memory */
    int64_t bytes; /* from the address to the end of its allocation; 0 if not known */
} mgs_location;

/* Any thread may call these, and its current CUDA context is left as it was. Functions that take a stream
 * only enqueue; those that release accept null. */
typedef struct mgs_device_ops {
    void (*close)(mgs_device *device);

    mgs_code (*free_memory)(mgs_device *device, int64_t *bytes, mgs_error *error);
    mgs_code (*allocate)(mgs_device *device, int64_t bytes, void **memory, mgs_error *error);
    void (*release)(mgs_device *device, void *memory);
    /* Pins host memory that the caller allocated, and so placed. */
    mgs_code (*pin)(mgs_device *device, void *memory, int64_t bytes, mgs_error *error);
    void (*unpin)(mgs_device *device, void *memory);

    mgs_code (*stream_create)(mgs_device *device, mgs_stream **stream, mgs_error *error);
    /* Blocks until the stream's work has ended, well or badly. */
    void (*stream_destroy)(mgs_device *device, mgs_stream *stream);
    mgs_code (*stream_finish)(mgs_device *device, mgs_stream *stream, mgs_error *error);
    mgs_code (*stream_wait)(mgs_device *device, mgs_stream *stream, mgs_event *event, mgs_error *error);

    mgs_code (*event_create)(mgs_device *device, bool timed, mgs_event **event, mgs_error *error);
    void (*event_destroy)(mgs_device *device, mgs_event *event);
    mgs_code (*event_record)(mgs_device *device, mgs_stream *stream, mgs_event *event, mgs_error *error);
    mgs_code (*event_query)(mgs_device *device, mgs_event *event, bool *reached, mgs_error *error);
    /* Both events must be timed, and have been reached. */
    mgs_code (*event_seconds)(mgs_device *device, mgs_event *from, mgs_event *to, double *seconds,
                              mgs_error *error);

    mgs_code (*upload)(mgs_device *device, mgs_stream *stream, void *to, const void *from, int64_t bytes,
                       mgs_error *error);
    mgs_code (*download)(mgs_device *device, mgs_stream *stream, void *to, const void *from, int64_t bytes,
                         mgs_error *error);
    mgs_code (*fill)(mgs_device *device, mgs_stream *stream, void *memory, int byte, int64_t bytes,
                     mgs_error *error);

    /* `image` is a cubin, a fatbin or PTX. */
    mgs_code (*module_load)(mgs_device *device, const void *image, mgs_module **module, mgs_error *error);
    void (*module_unload)(mgs_device *device, mgs_module *module);
    /* Finds a kernel, allows it `shared_bytes`, and says how many such blocks one multiprocessor holds. */
    mgs_code (*kernel_prepare)(mgs_device *device, mgs_module *module, const char *name, int threads,
                               int shared_bytes, mgs_kernel **kernel, int *resident_blocks, mgs_error *error);
    mgs_code (*launch)(mgs_device *device, mgs_stream *stream, const mgs_launch *launch, mgs_error *error);

    /* From device memory to device memory. */
    mgs_code (*copy)(mgs_device *device, mgs_stream *stream, void *to, const void *from, int64_t bytes,
                     mgs_error *error);

    /* For work on a caller's memory and streams. Only `finish` blocks, until the whole GPU is idle. */
    mgs_location (*locate)(mgs_device *device, const void *memory);
    /* `capture`, unless null, gets a number that no other capture has. */
    bool (*stream_is_capturing)(mgs_device *device, mgs_stream *stream, uint64_t *capture);
    /* Outside a capture: a number that no other stream ever has, as it may have the handle. */
    mgs_code (*stream_identify)(mgs_device *device, mgs_stream *stream, uint64_t *identity, mgs_error *error);
    /* Calls `release` from any thread, on failure or once the graph that `stream` captures is gone. */
    mgs_code (*graph_hold)(mgs_device *device, mgs_stream *stream, void (*release)(void *), void *held,
                           mgs_error *error);
    void (*finish)(mgs_device *device);
    /* The GPU of the calling thread's current context, whichever device is asked, or -1. */
    int (*current_ordinal)(mgs_device *device);
} mgs_device_ops;

struct mgs_device {
    const mgs_device_ops *ops;
    mgs_gpu_info info;
};

/* A kernel that is ready to launch. It points into itself, so it must stay where it was loaded. */
typedef struct mgs_loaded_kernel {
    mgs_module *module;      /* which its owner unloads */
    mgs_launch launch;       /* without blocks and arguments */
    int64_t resident_blocks; /* what the whole GPU holds at once */
    char description[MGS_VARIANT_NAME_BYTES + 128];
} mgs_loaded_kernel;

/* `shape` gives threads, shared bytes and a name. A null `image` keeps the module that is there. */
mgs_code mgs_kernel_load(mgs_device *device, const void *image, const char *symbol,
                         const mgs_problem *problem, mgs_launch shape, mgs_loaded_kernel *loaded,
                         mgs_error *error);
mgs_code mgs_kernel_launch(mgs_device *device, mgs_stream *stream, mgs_launch launch, int64_t blocks,
                           const void *arguments, int arguments_bytes, mgs_error *error);

/* Lists the usable GPUs without making a context. If there are none, the error says why.
 * Thread-safe; the first call blocks while the driver starts. */
mgs_code mgs_device_list(mgs_gpu_info gpus[MGS_MAX_GPUS], int *count, mgs_error *error);

/* ops->current_ordinal, for a caller that has listed the GPUs but opened none. */
int mgs_device_current_ordinal(void);

/* Blocks while the GPU's primary context is made. End with ops->close. */
mgs_code mgs_device_open(const mgs_gpu_info *gpu, mgs_device **device, mgs_error *error);

/* Named, nested ranges on the calling thread, for NVIDIA's profilers (NVTX). Free when none is attached. */
void mgs_marker_push(const char *name);
void mgs_marker_pop(void);

/* A GPU's temperature and energy counter, behind a table so that tests can put their own in its place. One
 * thread at a time may call a sensor; a reading can block for some milliseconds. */
typedef struct mgs_sensor mgs_sensor;

struct mgs_sensor {
    mgs_code (*celsius)(mgs_sensor *sensor, int *celsius, mgs_error *error);
    /* Used by the whole card since some fixed moment. */
    mgs_code (*joules)(mgs_sensor *sensor, double *joules, mgs_error *error);
    void (*close)(mgs_sensor *sensor);
};

/* Finds NVML at run time, and only ever reads from it. It goes by UUID because NVML numbers the GPUs in its
 * own way, whatever CUDA_VISIBLE_DEVICES says. */
mgs_code mgs_sensor_open(const char *uuid, mgs_sensor **sensor, mgs_error *error);

#endif
