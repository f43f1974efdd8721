/* Finds the GPUs and what they can do. */
#include "device/device.h"
#include "device/driver.h"

#include <stdio.h>
#include <string.h>

enum { OLDEST_ARCHITECTURE = 75 };

#define ASK(function, ...)                                                                                   \
    MGS_TRY(answered(driver, driver->function(__VA_ARGS__), #function, __LINE__, error))

static mgs_code answered(const mgs_driver *driver, CUresult result, const char *call, int line,
                         mgs_error *error) {
    return result == CUDA_SUCCESS ? MGS_OK : mgs_driver_error(driver, result, call, __FILE__, line, error);
}

static void format_uuid(const char *prefix, const CUuuid *uuid, char *text) {
    text = stpcpy(text, prefix);
    for (int i = 0; i < 16; i++) {
        bool begins_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        text += sprintf(text, "%s%02x", begins_group ? "-" : "", (unsigned char)uuid->bytes[i]);
    }
}

static mgs_code read_uuids(const mgs_driver *driver, CUdevice handle, mgs_gpu_info *gpu, mgs_error *error) {
    CUuuid own, card;
    MGS_TRY(answered(driver, driver->own_uuid(&own, handle), "cuDeviceGetUuid_v2", __LINE__, error));
    MGS_TRY(answered(driver, driver->card_uuid(&card, handle), "cuDeviceGetUuid", __LINE__, error));
    const bool is_slice = memcmp(&own, &card, sizeof own) != 0;
    format_uuid(is_slice ? "MIG" : "GPU", &own, gpu->uuid);
    if (is_slice)
        format_uuid("GPU", &card, gpu->parent_uuid);
    return MGS_OK;
}

static mgs_code describe(const mgs_driver *driver, int ordinal, int visible, mgs_gpu_info *gpu,
                         mgs_error *error) {
    *gpu = (mgs_gpu_info){.ordinal = ordinal, .driver_version = driver->version};
    CUdevice handle = 0;
    size_t memory_bytes = 0;
    ASK(cuDeviceGet, &handle, ordinal);
    ASK(cuDeviceGetName, gpu->name, sizeof gpu->name, handle);
    MGS_TRY(read_uuids(driver, handle, gpu, error));
    ASK(cuDeviceTotalMem, &memory_bytes, handle);
    gpu->memory_bytes = (int64_t)memory_bytes;

    int major = 0, minor = 0, domain = 0, bus = 0, slot = 0, compute_mode = 0, reaches_pageable = 0;
    mgs_gpu_limits *limits = &gpu->limits;
    const struct {
        CUdevice_attribute attribute;
        int *value;
    } questions[] = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor},
        {CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, &domain},
        {CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, &bus},
        {CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, &slot},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, &compute_mode},
        {CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, &reaches_pageable},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &limits->multiprocessors},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &limits->shared_per_block},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, &limits->shared_per_multiprocessor},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, &limits->threads_per_multiprocessor}};
    for (int i = 0; i < MGS_COUNT(questions); i++)
        ASK(cuDeviceGetAttribute, questions[i].value, questions[i].attribute, handle);
    limits->architecture = 10 * major + minor;
    gpu->exclusive = compute_mode != CU_COMPUTEMODE_DEFAULT;
    gpu->reaches_pageable = reaches_pageable;
    snprintf(gpu->pci_address, sizeof gpu->pci_address, "%04x:%02x:%02x.0", domain, bus, slot);

    for (int other = 0; other < visible; other++) {
        CUdevice peer = 0;
        int reaches = 0;
        ASK(cuDeviceGet, &peer, other);
        if (other != ordinal)
            ASK(cuDeviceCanAccessPeer, &reaches, handle, peer);
        gpu->peers |= (uint64_t)(reaches != 0) << other;
    }
    return MGS_OK;
}

mgs_code mgs_device_list(mgs_gpu_info gpus[MGS_MAX_GPUS], int *count, mgs_error *error) {
    *count = 0;
    mgs_driver loaded;
    const mgs_driver *driver = &loaded;
    int visible = 0, usable = 0;
    MGS_TRY(mgs_driver_load(&loaded, error));
    ASK(cuDeviceGetCount, &visible);
    if (visible <= 0)
        return mgs_error_set(error, MGS_FAILED, "the NVIDIA driver shows no GPU");
    visible = (int)mgs_min(visible, MGS_MAX_GPUS);
    for (int ordinal = 0; ordinal < visible; ordinal++) {
        if (describe(driver, ordinal, visible, &gpus[usable], error) != MGS_OK)
            return mgs_error_prefix(error, "GPU %d", ordinal);
        usable += gpus[usable].limits.architecture >= OLDEST_ARCHITECTURE;
    }
    if (usable == 0)
        return mgs_error_set(error, MGS_FAILED, "%s (sm_%d) is too old: a GPU must be sm_%d or newer",
                             gpus[0].name, gpus[0].limits.architecture, OLDEST_ARCHITECTURE);
    *count = usable;
    return MGS_OK;
}
