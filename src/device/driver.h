/* The CUDA driver, found at run time so that the same binary starts where there is none. */
#ifndef MGS_DEVICE_DRIVER_H
#define MGS_DEVICE_DRIVER_H

#include "base/error.h"

#include <cuda.h>

/* cuda.h renames some of these to their current versions, in the members and the symbols alike. */
// clang-format off
#define MGS_DRIVER_FUNCTIONS(X) \
    X(cuInit) X(cuCtxGetDevice) X(cuCtxSynchronize) X(cuPointerGetAttributes) \
    X(cuGetErrorName) X(cuGetErrorString) X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) \
    X(cuDeviceGetAttribute) X(cuDeviceTotalMem) X(cuDeviceCanAccessPeer) \
    X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease) X(cuCtxPushCurrent) X(cuCtxPopCurrent) \
    X(cuMemGetInfo) X(cuMemAlloc) X(cuMemFree) X(cuMemHostRegister) X(cuMemHostUnregister) \
    X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize) X(cuStreamWaitEvent) X(cuEventCreate) \
    X(cuEventDestroy) X(cuEventRecord) X(cuEventQuery) X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) \
    X(cuMemcpyDtoDAsync) X(cuMemsetD8Async) X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) \
    X(cuFuncGetAttribute) X(cuFuncSetAttribute) X(cuOccupancyMaxActiveBlocksPerMultiprocessor) \
    X(cuLaunchKernel) X(cuThreadExchangeStreamCaptureMode) X(cuUserObjectCreate) X(cuUserObjectRelease) \
    X(cuGraphRetainUserObject) X(cuStreamGetId)
// clang-format on

#define MGS_DRIVER_MEMBER(name) __typeof__(name) *(name);

/* Plain data that needs no closing: the driver's library stays loaded, as its threads require. */
typedef struct mgs_driver {
    int version; /* 13000 for CUDA 13.0 */
    MGS_DRIVER_FUNCTIONS(MGS_DRIVER_MEMBER)
    /* The first version by name: toolkits from 12.8 on would ask for one that older 12.x drivers lack. */
    CUresult (*event_milliseconds)(float *milliseconds, CUevent from, CUevent to);
    /* The second version by name, which drivers of CUDA 12 and 13 share. */
    CUresult (*capture_info)(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *capture,
                             CUgraph *graph, const CUgraphNode **last_nodes, size_t *count);
    /* Both versions by name. They differ on a MIG slice, where the first names the whole card. */
    CUresult (*card_uuid)(CUuuid *uuid, CUdevice device);
    CUresult (*own_uuid)(CUuuid *uuid, CUdevice device);
} mgs_driver;

/* Loads and starts the driver. Thread-safe. */
mgs_code mgs_driver_load(mgs_driver *driver, mgs_error *error);

/* Describes a failed call and returns MGS_FAILED. */
mgs_code mgs_driver_error(const mgs_driver *driver, CUresult result, const char *call, const char *file,
                          int line, mgs_error *error);

#endif
