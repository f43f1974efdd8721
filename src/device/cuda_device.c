/* The device's table of functions over the CUDA driver. */
#include "device/device.h"
#include "device/driver.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct launch_record {
    char description[256];
    int blocks, threads, shared_bytes; /* no threads: nothing was launched yet */
} launch_record;

typedef struct cuda_device {
    mgs_device base;
    mgs_driver driver;
    CUdevice handle;
    CUcontext context;
    pthread_mutex_t mutex;
    launch_record last_launch; /* a kernel's fault shows only in some later call */
} cuda_device;

static cuda_device *cuda(mgs_device *device) {
    return (cuda_device *)device;
}

static CUdeviceptr address(const void *memory) {
    return (CUdeviceptr)(uintptr_t)memory;
}

static mgs_code checked(mgs_device *device, CUresult result, const char *call, int line, mgs_error *error) {
    if (result == CUDA_SUCCESS)
        return MGS_OK;
    pthread_mutex_lock(&cuda(device)->mutex);
    launch_record last = cuda(device)->last_launch;
    pthread_mutex_unlock(&cuda(device)->mutex);

    mgs_error cause;
    mgs_driver_error(&cuda(device)->driver, result, call, __FILE__, line, &cause);
    char launch[sizeof last.description + 128] = "none";
    if (last.threads)
        snprintf(launch, sizeof launch, "%s, %d blocks of %d threads, %d bytes of shared memory",
                 last.description, last.blocks, last.threads, last.shared_bytes);
    return mgs_error_set(error, MGS_FAILED, "GPU %d (%s, %s): %s; last kernel: %s", device->info.ordinal,
                         device->info.name, device->info.uuid, cause.message, launch);
}

/* In any other mode, allocating or waiting would end a capture that the caller has begun on some other
 * stream. */
static _Thread_local CUstreamCaptureMode callers_mode;

static CUresult enter(mgs_device *device) {
    const CUresult result = cuda(device)->driver.cuCtxPushCurrent(cuda(device)->context);
    callers_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (result == CUDA_SUCCESS)
        cuda(device)->driver.cuThreadExchangeStreamCaptureMode(&callers_mode);
    return result;
}

static CUresult leave(mgs_device *device, CUresult result) {
    CUcontext popped = NULL;
    cuda(device)->driver.cuThreadExchangeStreamCaptureMode(&callers_mode);
    cuda(device)->driver.cuCtxPopCurrent(&popped);
    return result;
}

/* The driver's result for one call made in the device's context. Making a context current fails only once
 * it is gone. */
#define IN_CONTEXT(function, ...)                                                                            \
    (enter(device) == CUDA_SUCCESS ? leave(device, cuda(device)->driver.function(__VA_ARGS__))               \
                                   : CUDA_ERROR_INVALID_CONTEXT)
#define CALL(function, ...) checked(device, IN_CONTEXT(function, __VA_ARGS__), #function, __LINE__, error)

static void close_device(mgs_device *device) {
    if (!device)
        return;
    if (cuda(device)->context)
        cuda(device)->driver.cuDevicePrimaryCtxRelease(cuda(device)->handle);
    pthread_mutex_destroy(&cuda(device)->mutex);
    free(device);
}

static mgs_code free_memory(mgs_device *device, int64_t *bytes, mgs_error *error) {
    size_t unused = 0, total = 0;
    MGS_TRY(CALL(cuMemGetInfo, &unused, &total));
    *bytes = (int64_t)unused;
    return MGS_OK;
}

static mgs_code allocate(mgs_device *device, int64_t bytes, void **memory, mgs_error *error) {
    CUdeviceptr start = 0;
    *memory = NULL;
    if (CALL(cuMemAlloc, &start, (size_t)mgs_max(bytes, 1)) != MGS_OK)
        return mgs_error_prefix(error, "cannot allocate %" PRId64 " bytes", bytes);
    memcpy(memory, &start, sizeof *memory);
    return MGS_OK;
}

static void release(mgs_device *device, void *memory) {
    if (memory)
        (void)IN_CONTEXT(cuMemFree, address(memory));
}

static mgs_code pin(mgs_device *device, void *memory, int64_t bytes, mgs_error *error) {
    return CALL(cuMemHostRegister, memory, (size_t)bytes, CU_MEMHOSTREGISTER_PORTABLE);
}

static void unpin(mgs_device *device, void *memory) {
    if (memory)
        (void)IN_CONTEXT(cuMemHostUnregister, memory);
}

static mgs_code stream_create(mgs_device *device, mgs_stream **stream, mgs_error *error) {
    CUstream created = NULL;
    mgs_code code = CALL(cuStreamCreate, &created, CU_STREAM_NON_BLOCKING);
    *stream = code == MGS_OK ? (mgs_stream *)created : NULL;
    return code;
}

static void stream_destroy(mgs_device *device, mgs_stream *stream) {
    if (!stream)
        return;
    (void)IN_CONTEXT(cuStreamSynchronize, (CUstream)stream);
    (void)IN_CONTEXT(cuStreamDestroy, (CUstream)stream);
}

static mgs_code stream_finish(mgs_device *device, mgs_stream *stream, mgs_error *error) {
    return CALL(cuStreamSynchronize, (CUstream)stream);
}

static mgs_code stream_wait(mgs_device *device, mgs_stream *stream, mgs_event *event, mgs_error *error) {
    return CALL(cuStreamWaitEvent, (CUstream)stream, (CUevent)event, 0);
}

static mgs_code event_create(mgs_device *device, bool timed, mgs_event **event, mgs_error *error) {
    CUevent created = NULL;
    mgs_code code = CALL(cuEventCreate, &created, timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING);
    *event = code == MGS_OK ? (mgs_event *)created : NULL;
    return code;
}

static void event_destroy(mgs_device *device, mgs_event *event) {
    if (event)
        (void)IN_CONTEXT(cuEventDestroy, (CUevent)event);
}

static mgs_code event_record(mgs_device *device, mgs_stream *stream, mgs_event *event, mgs_error *error) {
    return CALL(cuEventRecord, (CUevent)event, (CUstream)stream);
}

static mgs_code event_query(mgs_device *device, mgs_event *event, bool *reached, mgs_error *error) {
    CUresult result = IN_CONTEXT(cuEventQuery, (CUevent)event);
    *reached = result == CUDA_SUCCESS;
    return result == CUDA_ERROR_NOT_READY ? MGS_OK : checked(device, result, "cuEventQuery", __LINE__, error);
}

static mgs_code event_seconds(mgs_device *device, mgs_event *from, mgs_event *to, double *seconds,
                              mgs_error *error) {
    float milliseconds = 0;
    CUresult result = IN_CONTEXT(event_milliseconds, &milliseconds, (CUevent)from, (CUevent)to);
    *seconds = 1e-3 * milliseconds;
    return checked(device, result, "cuEventElapsedTime", __LINE__, error);
}

static mgs_code upload(mgs_device *device, mgs_stream *stream, void *to, const void *from, int64_t bytes,
                       mgs_error *error) {
    return bytes ? CALL(cuMemcpyHtoDAsync, address(to), from, (size_t)bytes, (CUstream)stream) : MGS_OK;
}

static mgs_code download(mgs_device *device, mgs_stream *stream, void *to, const void *from, int64_t bytes,
                         mgs_error *error) {
    return bytes ? CALL(cuMemcpyDtoHAsync, to, address(from), (size_t)bytes, (CUstream)stream) : MGS_OK;
}

static mgs_code copy(mgs_device *device, mgs_stream *stream, void *to, const void *from, int64_t bytes,
                     mgs_error *error) {
    if (!bytes)
        return MGS_OK;
    return CALL(cuMemcpyDtoDAsync, address(to), address(from), (size_t)bytes, (CUstream)stream);
}

static mgs_code fill(mgs_device *device, mgs_stream *stream, void *memory, int byte, int64_t bytes,
                     mgs_error *error) {
    if (!bytes)
        return MGS_OK;
    return CALL(cuMemsetD8Async, address(memory), (unsigned char)byte, (size_t)bytes, (CUstream)stream);
}

static mgs_code module_load(mgs_device *device, const void *image, mgs_module **module, mgs_error *error) {
    CUmodule loaded = NULL;
    mgs_code code = CALL(cuModuleLoadData, &loaded, image);
    *module = code == MGS_OK ? (mgs_module *)loaded : NULL;
    return code;
}

static void module_unload(mgs_device *device, mgs_module *module) {
    if (module)
        (void)IN_CONTEXT(cuModuleUnload, (CUmodule)module);
}

static mgs_code prepare(mgs_device *device, CUmodule module, const char *name, int threads, int shared_bytes,
                        CUfunction *function, int *resident_blocks, mgs_error *error) {
    const CUfunction_attribute allowance = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    int allowed = 0, most_threads = 0;
    MGS_TRY(CALL(cuModuleGetFunction, function, module, name));
    MGS_TRY(CALL(cuFuncGetAttribute, &allowed, allowance, *function));
    MGS_TRY(CALL(cuFuncGetAttribute, &most_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, *function));
    if (shared_bytes > allowed) /* never lowered: an earlier caller may still need more */
        MGS_TRY(CALL(cuFuncSetAttribute, *function, allowance, shared_bytes));
    MGS_TRY(CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor, resident_blocks, *function, threads,
                 (size_t)shared_bytes));
    bool fits = *resident_blocks > 0 && threads <= most_threads;
    return checked(device, fits ? CUDA_SUCCESS : CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "fitting one block",
                   __LINE__, error);
}

static mgs_code kernel_prepare(mgs_device *device, mgs_module *module, const char *name, int threads,
                               int shared_bytes, mgs_kernel **kernel, int *resident_blocks,
                               mgs_error *error) {
    CUfunction function = NULL;
    if (prepare(device, (CUmodule)module, name, threads, shared_bytes, &function, resident_blocks, error))
        return mgs_error_prefix(error, "cannot prepare %s for %d threads and %d bytes of shared memory", name,
                                threads, shared_bytes);
    *kernel = (mgs_kernel *)function;
    return MGS_OK;
}

static mgs_code launch(mgs_device *device, mgs_stream *stream, const mgs_launch *launch, mgs_error *error) {
    launch_record record = {"", launch->blocks, launch->threads, launch->shared_bytes};
    strncat(record.description, launch->description, sizeof record.description - 1);
    pthread_mutex_lock(&cuda(device)->mutex);
    cuda(device)->last_launch = record;
    pthread_mutex_unlock(&cuda(device)->mutex);

    void *arguments[] = {(void *)launch->arguments};
    return CALL(cuLaunchKernel, (CUfunction)launch->kernel, launch->blocks, 1, 1, launch->threads, 1, 1,
                launch->shared_bytes, (CUstream)stream, arguments, NULL);
}

/* This query needs no context, and takes an address that it has never seen for no error. */
static mgs_location locate(mgs_device *device, const void *memory) {
    unsigned type = 0, managed = 0;
    int ordinal = -1;
    CUdeviceptr start = 0;
    size_t size = 0;
    CUpointer_attribute questions[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                       CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                       CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                       CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *answers[] = {&type, &managed, &ordinal, &start, &size};
    if (cuda(device)->driver.cuPointerGetAttributes(MGS_COUNT(questions), questions, answers,
                                                    address(memory)) ||
        !type)
        return (mgs_location){MGS_PAGEABLE, -1, 0};
    const mgs_memory_kind kind = managed ? MGS_MANAGED : type == CU_MEMORYTYPE_HOST ? MGS_PINNED : MGS_ON_GPU;
    const uint64_t offset = address(memory) - start;
    return (mgs_location){kind, ordinal, offset < size ? (int64_t)(size - offset) : 0};
}

static bool stream_is_capturing(mgs_device *device, mgs_stream *stream, uint64_t *capture) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return IN_CONTEXT(capture_info, (CUstream)stream, &status, capture, NULL, NULL, NULL) == CUDA_SUCCESS &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

static mgs_code stream_identify(mgs_device *device, mgs_stream *stream, uint64_t *identity,
                                mgs_error *error) {
    unsigned long long number = 0;
    const mgs_code code = CALL(cuStreamGetId, (CUstream)stream, &number);
    *identity = number;
    return code;
}

static mgs_code graph_hold(mgs_device *device, mgs_stream *stream, void (*release_held)(void *), void *held,
                           mgs_error *error) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUgraph graph = NULL;
    CUuserObject object = NULL;
    if (CALL(capture_info, (CUstream)stream, &status, NULL, &graph, NULL, NULL) ||
        CALL(cuUserObjectCreate, &object, held, release_held, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)) {
        release_held(held);
        return MGS_FAILED;
    }
    const mgs_code code = CALL(cuGraphRetainUserObject, graph, object, 1, 0);
    (void)IN_CONTEXT(cuUserObjectRelease, object, 1);
    return code;
}

static void finish(mgs_device *device) {
    if (enter(device) == CUDA_SUCCESS)
        leave(device, cuda(device)->driver.cuCtxSynchronize());
}

/* The driver's handle of a GPU is its ordinal. */
static int ask_current(const mgs_driver *driver) {
    CUdevice handle = 0;
    return driver->cuCtxGetDevice(&handle) == CUDA_SUCCESS ? handle : -1;
}

static int current_ordinal(mgs_device *device) {
    return ask_current(&cuda(device)->driver);
}

int mgs_device_current_ordinal(void) {
    mgs_driver driver;
    mgs_error ignored;
    return mgs_driver_load(&driver, &ignored) == MGS_OK ? ask_current(&driver) : -1;
}

static const mgs_device_ops cuda_ops = {
    .close = close_device,
    .free_memory = free_memory,
    .allocate = allocate,
    .release = release,
    .pin = pin,
    .unpin = unpin,
    .stream_create = stream_create,
    .stream_destroy = stream_destroy,
    .stream_finish = stream_finish,
    .stream_wait = stream_wait,
    .event_create = event_create,
    .event_destroy = event_destroy,
    .event_record = event_record,
    .event_query = event_query,
    .event_seconds = event_seconds,
    .upload = upload,
    .download = download,
    .fill = fill,
    .module_load = module_load,
    .module_unload = module_unload,
    .kernel_prepare = kernel_prepare,
    .launch = launch,
    .copy = copy,
    .locate = locate,
    .stream_is_capturing = stream_is_capturing,
    .stream_identify = stream_identify,
    .graph_hold = graph_hold,
    .finish = finish,
    .current_ordinal = current_ordinal,
};

static mgs_code retain_context(mgs_device *device, mgs_error *error) {
    cuda_device *self = cuda(device);
    CUcontext context = NULL;
    MGS_TRY(mgs_driver_load(&self->driver, error));
    CUresult result = self->driver.cuDeviceGet(&self->handle, device->info.ordinal);
    MGS_TRY(checked(device, result, "cuDeviceGet", __LINE__, error));
    result = self->driver.cuDevicePrimaryCtxRetain(&context, self->handle);
    if (checked(device, result, "cuDevicePrimaryCtxRetain", __LINE__, error) != MGS_OK)
        return device->info.exclusive
                   ? mgs_error_prefix(error, "the GPU is busy, or closed by its compute mode")
                   : MGS_FAILED;
    self->context = context;
    return MGS_OK;
}

mgs_code mgs_device_open(const mgs_gpu_info *gpu, mgs_device **device, mgs_error *error) {
    *device = NULL;
    cuda_device *self = calloc(1, sizeof *self);
    if (!self)
        return mgs_error_memory(error, "a GPU's state");
    self->base = (mgs_device){&cuda_ops, *gpu};
    pthread_mutex_init(&self->mutex, NULL);
    mgs_code code = retain_context(&self->base, error);
    if (code == MGS_OK)
        *device = &self->base;
    else
        close_device(&self->base);
    return code;
}
