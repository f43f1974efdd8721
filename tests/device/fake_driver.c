#include "tests/device/fake_driver.h"

#include "kernels/cuda/auxiliary.h"
#include "kernels/reference/reference.h"
#include "tests/support/packed_copy.h"

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(misc-unused-parameters,performance-no-int-to-ptr,readability-*): cuda.h dictates the signatures

typedef enum role { SOLVE, CHECK, GENERATE, UNPACK, RETRY, ROLES } role;

struct CUfunc_st {
    role role;
    fake_image image;
    int allowed_shared;
};
struct CUmod_st {
    struct CUfunc_st functions[ROLES];
};
struct CUevent_st {
    double milliseconds;
};

enum { SHARED_BYTES = 227 * 1024 };
static _Thread_local fake_state fake;
static _Thread_local double clock_milliseconds;

fake_state *fake_driver(void) {
    return &fake;
}

void fake_driver_reset(void) {
    fake = (fake_state){.version = CUDA_VERSION,
                        .gpu_count = 1,
                        .gpus = {{"Fake H200", 90}},
                        .total_bytes = (int64_t)80 << 30,
                        .free_bytes = 64 << 10,
                        .real_images = {"fake", FAKE_CORRECT, 100}};
}

void fake_driver_install_gpus(int count) {
    fake.gpus[0].reaches_pageable = true;
    fake.memory_type = 0;
    for (fake.gpu_count = 1; fake.gpu_count < count; fake.gpu_count++)
        fake.gpus[fake.gpu_count] = fake.gpus[0];
}

static CUresult outcome(void) {
    return fake.faulted                        ? CUDA_ERROR_ILLEGAL_ADDRESS
           : ++fake.calls == fake.failing_call ? CUDA_ERROR_UNKNOWN
                                               : CUDA_SUCCESS;
}

static CUresult in_context(void) {
    fake.calls_outside_context += fake.contexts_pushed != 1;
    return outcome();
}

static void risk_captures(void) {
    fake.calls_that_end_captures += fake.capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED;
}

static CUresult create(size_t bytes, void *handle) {
    risk_captures();
    const CUresult result = in_context();
    if (result == CUDA_SUCCESS) {
        void *object = calloc(1, bytes);
        memcpy(handle, &object, sizeof object);
        fake.live_objects++;
    }
    return result;
}

static CUresult destroy(void *object) {
    risk_captures();
    fake.calls_outside_context += fake.contexts_pushed != 1;
    fake.live_objects--;
    free(object);
    return CUDA_SUCCESS;
}

static CUresult move(void *to, const void *from, size_t bytes) {
    const CUresult result = in_context();
    if (result == CUDA_SUCCESS)
        memcpy(to, from, bytes);
    clock_milliseconds += 1e-6 * (double)bytes;
    return result;
}

CUresult cuDriverGetVersion(int *version) {
    *version = fake.version;
    return CUDA_SUCCESS;
}
CUresult cuInit(unsigned flags) {
    return (CUresult)fake.init_result;
}
CUresult cuGetErrorName(CUresult result, const char **name) {
    *name = result == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS" : NULL;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuGetErrorString(CUresult result, const char **text) {
    return cuGetErrorName(result, text);
}
CUresult cuDeviceGetCount(int *count) {
    *count = fake.gpu_count;
    return outcome();
}
CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = ordinal;
    return outcome();
}
CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    snprintf(name, (size_t)size, "%s", fake.gpus[device].name);
    return outcome();
}
static CUresult write_uuid(CUuuid *uuid, int first_byte) {
    for (int i = 0; i < 16; i++)
        uuid->bytes[i] = (char)(first_byte + i);
    return outcome();
}
#undef cuDeviceGetUuid
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
    return write_uuid(uuid, fake.gpus[device].is_slice ? 0x10 : 0xa0 + 16 * device);
}
CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
    return write_uuid(uuid, 0xa0 + 16 * device);
}
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    const int answers[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = fake.gpus[device].architecture / 10,
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR] = fake.gpus[device].architecture % 10,
        [CU_DEVICE_ATTRIBUTE_PCI_BUS_ID] = 0x3b + device,
        [CU_DEVICE_ATTRIBUTE_COMPUTE_MODE] =
            fake.gpus[device].exclusive ? CU_COMPUTEMODE_EXCLUSIVE_PROCESS : CU_COMPUTEMODE_DEFAULT,
        [CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS] = fake.gpus[device].reaches_pageable,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 132,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = SHARED_BYTES,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = SHARED_BYTES + 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2048};
    *value = answers[attribute];
    return outcome();
}
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
    *bytes = (size_t)fake.total_bytes;
    return outcome();
}
CUresult cuDeviceCanAccessPeer(int *reaches, CUdevice device, CUdevice peer) {
    *reaches = device / 2 == peer / 2;
    return outcome();
}
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    const CUresult result = fake.gpus[device].busy ? CUDA_ERROR_DEVICE_UNAVAILABLE : outcome();
    *context = (CUcontext)&fake;
    fake.live_objects += result == CUDA_SUCCESS;
    return result;
}
CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    fake.live_objects--;
    return CUDA_SUCCESS;
}
CUresult cuCtxPushCurrent(CUcontext context) {
    fake.contexts_pushed++;
    return CUDA_SUCCESS;
}
CUresult cuCtxPopCurrent(CUcontext *context) {
    fake.contexts_pushed--;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    *device = fake.current_gpu;
    return fake.current_gpu < 0 ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}
CUresult cuCtxSynchronize(void) {
    return in_context();
}
#undef cuStreamGetCaptureInfo_v2
CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *capture,
                                   CUgraph *graph, const CUgraphNode **last_nodes, size_t *count) {
    *status = fake.capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}
CUresult cuStreamGetId(CUstream stream, unsigned long long *identity) {
    *identity = (uintptr_t)stream + ((unsigned long long)fake.streams_replaced << 48);
    return CUDA_SUCCESS;
}
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    const CUstreamCaptureMode earlier = (CUstreamCaptureMode)fake.capture_mode;
    fake.capture_mode = (int)*mode;
    *mode = earlier;
    return CUDA_SUCCESS;
}
/* Its graphs end at once. */
CUresult cuUserObjectCreate(CUuserObject *object, void *held, CUhostFn release, unsigned owners,
                            unsigned flags) {
    release(held);
    return CUDA_SUCCESS;
}
CUresult cuUserObjectRelease(CUuserObject object, unsigned count) {
    return CUDA_SUCCESS;
}
CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count, unsigned flags) {
    return CUDA_SUCCESS;
}
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *questions, void **answers,
                                CUdeviceptr at) {
    for (unsigned i = 0; i < count; i++) {
        if (questions[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            *(unsigned *)answers[i] = fake.memory_type;
        if (questions[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
            *(int *)answers[i] = fake.memory_gpu;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *unused, size_t *total) {
    *unused = *total = (size_t)fake.free_bytes;
    return in_context();
}
CUresult cuMemAlloc(CUdeviceptr *memory, size_t bytes) {
    fake.last_allocation_bytes = (int64_t)bytes;
    return bytes > 1 << 28 ? CUDA_ERROR_OUT_OF_MEMORY : create(bytes, memory);
}
CUresult cuMemFree(CUdeviceptr memory) {
    return destroy((void *)memory);
}
CUresult cuMemHostRegister(void *memory, size_t bytes, unsigned flags) {
    return in_context();
}
CUresult cuMemHostUnregister(void *memory) {
    return CUDA_SUCCESS;
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    return move((void *)to, from, bytes);
}
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return move(to, (void *)from, bytes);
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return move((void *)to, (void *)from, bytes);
}
CUresult cuMemsetD8Async(CUdeviceptr memory, unsigned char byte, size_t bytes, CUstream stream) {
    memset((void *)memory, byte, bytes);
    return in_context();
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    return flags == CU_STREAM_NON_BLOCKING ? create(1, stream) : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuStreamDestroy(CUstream stream) {
    return destroy(stream);
}
CUresult cuStreamSynchronize(CUstream stream) {
    risk_captures();
    return in_context();
}
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    return in_context();
}
CUresult cuEventCreate(CUevent *event, unsigned flags) {
    return create(sizeof **event, event);
}
CUresult cuEventDestroy(CUevent event) {
    return destroy(event);
}
CUresult cuEventQuery(CUevent event) {
    return fake.events_recorded ? in_context() : CUDA_ERROR_NOT_READY;
}
CUresult cuEventRecord(CUevent event, CUstream stream) {
    event->milliseconds = clock_milliseconds;
    fake.events_recorded++;
    return in_context();
}
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent from, CUevent to) {
    *milliseconds = (float)(to->milliseconds - from->milliseconds);
    return in_context();
}

CUresult cuModuleLoadData(CUmodule *module, const void *bytes) {
    fake_image image = fake.real_images;
    if (strcmp(bytes, "fake") == 0) {
        memcpy(&image, bytes, sizeof image);
        if (image.conduct == FAKE_UNLOADABLE || fake.rejects_fake_images)
            return CUDA_ERROR_INVALID_IMAGE;
    }
    const CUresult result = create(sizeof **module, module);
    fake.modules_loaded += result == CUDA_SUCCESS;
    for (int i = 0; i < ROLES && result == CUDA_SUCCESS; i++)
        (*module)->functions[i] = (struct CUfunc_st){(role)i, image, 48 << 10};
    return result;
}
CUresult cuModuleUnload(CUmodule module) {
    fake.modules_loaded--;
    return destroy(module);
}
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    static const char *const prefixes[ROLES] = {"mgs_solve", "mgs_check", "mgs_generate", "mgs_unpack",
                                                "mgs_retry"};
    for (int i = 0; i < ROLES; i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0) {
            *function = &module->functions[i];
            return in_context();
        }
    return CUDA_ERROR_NOT_FOUND;
}
CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
    *value = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : function->allowed_shared;
    return in_context();
}
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    function->allowed_shared = value;
    return value > SHARED_BYTES ? CUDA_ERROR_INVALID_VALUE : in_context();
}
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t shared) {
    *blocks = function->image.conduct != FAKE_TOO_LARGE;
    return in_context();
}

static void solve(const mgs_batch *batch, fake_conduct conduct) {
    void *workspace = malloc((size_t)mgs_reference_workspace_bytes(&batch->problem));
    int32_t *unseen = malloc((size_t)batch->count * sizeof *unseen);
    mgs_batch actual = *batch;
    actual.status = conduct == FAKE_NO_STATUS ? unseen : batch->status;
    mgs_reference_solve(&actual, workspace);
    free(unseen);
    free(workspace);
    const int64_t x_bytes = mgs_problem_result_bytes(&batch->problem);
    if (conduct == FAKE_LAST_BIT)
        ((unsigned char *)batch->x)[(batch->count - 1) * x_bytes] ^= 1;
    if (conduct == FAKE_MIDDLE)
        memset((char *)batch->x + batch->count / 2 * x_bytes, 0, (size_t)x_bytes);
    if (conduct == FAKE_NEVER_FLAGS)
        memset(batch->status, 0, (size_t)batch->count * sizeof *batch->status);
    fake.faulted = conduct == FAKE_FAULTS;
    fake.solves++;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned blocks_y, unsigned blocks_z,
                        unsigned threads, unsigned threads_y, unsigned threads_z, unsigned shared,
                        CUstream stream, void **arguments, void **extra) {
    if (function->image.conduct == FAKE_REFUSED || blocks == 0 || (int)shared > function->allowed_shared)
        return CUDA_ERROR_INVALID_VALUE;
    const CUresult result = in_context();
    if (result != CUDA_SUCCESS || function->role == RETRY) /* a fake solve leaves no suspects */
        return result;
    clock_milliseconds += function->image.milliseconds;
    if (function->role == SOLVE) {
        const mgs_batch batch = packed_copy_open(arguments[0]);
        solve(&batch, function->image.conduct);
        packed_copy_close(arguments[0], &batch);
    } else if (function->role == CHECK) {
        const mgs_check_arguments *check = arguments[0];
        const mgs_batch batch = packed_copy_open(&check->batch);
        const double worst = mgs_reference_check(&batch, &check->check);
        packed_copy_close(&check->batch, &batch);
        *check->worst = worst > *check->worst ? worst : *check->worst;
    } else if (function->role == UNPACK) {
        const mgs_unpack_arguments *job = arguments[0];
        for (int64_t index = 0; index < job->count * job->block.rows * job->block.columns; index++)
            mgs_unpack_entry(job, index);
    } else {
        const mgs_generate_arguments *job = arguments[0];
        mgs_reference_generate(&job->generator, &job->problem, job->first, job->count, job->a, job->b);
    }
    return CUDA_SUCCESS;
}

// NOLINTEND(misc-unused-parameters,performance-no-int-to-ptr,readability-*)
