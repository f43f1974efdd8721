#include "device/driver.h"

#include "base/sizes.h"

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

#define QUOTED(name) #name
#define SYMBOL(name) {QUOTED(name), offsetof(mgs_driver, name)},

static const struct {
    const char *name;
    size_t offset;
} symbols[] = {{"cuEventElapsedTime", offsetof(mgs_driver, event_milliseconds)},
               {"cuStreamGetCaptureInfo_v2", offsetof(mgs_driver, capture_info)},
               {"cuDeviceGetUuid", offsetof(mgs_driver, card_uuid)},
               {"cuDeviceGetUuid_v2", offsetof(mgs_driver, own_uuid)},
               MGS_DRIVER_FUNCTIONS(SYMBOL)};

mgs_code mgs_driver_error(const mgs_driver *driver, CUresult result, const char *call, const char *file,
                          int line, mgs_error *error) {
    const char *name = NULL, *text = NULL, *slash = strrchr(file, '/');
    driver->cuGetErrorName(result, &name);
    driver->cuGetErrorString(result, &text);
    return mgs_error_set(error, MGS_FAILED, "%s failed at %s:%d: %s (%s, %d)", call, slash ? slash + 1 : file,
                         line, text ? text : "unknown error", name ? name : "CUresult", (int)result);
}

static mgs_code find_functions(void *library, mgs_driver *driver, mgs_error *error) {
    __typeof__(cuDriverGetVersion) *get_version = dlsym(library, "cuDriverGetVersion");
    if (!get_version || get_version(&driver->version) != CUDA_SUCCESS)
        return mgs_error_set(error, MGS_FAILED, "no NVIDIA driver: libcuda.so.1 is only a stub");
    if (driver->version / 1000 < CUDA_VERSION / 1000)
        return mgs_error_set(error, MGS_FAILED,
                             "the NVIDIA driver supports CUDA %d.%d, but this build needs %d.0: update the "
                             "driver, or build with an older toolkit",
                             driver->version / 1000, driver->version % 1000 / 10, CUDA_VERSION / 1000);
    for (int i = 0; i < MGS_COUNT(symbols); i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function)
            return mgs_error_set(error, MGS_FAILED, "the NVIDIA driver lacks %s: update it", symbols[i].name);
        memcpy((char *)driver + symbols[i].offset, &function, sizeof function);
    }
    return MGS_OK;
}

mgs_code mgs_driver_load(mgs_driver *driver, mgs_error *error) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NODELETE);
    if (!library)
        return mgs_error_set(error, MGS_FAILED, "no NVIDIA driver (%s)", dlerror());
    mgs_code code = find_functions(library, driver, error);
    dlclose(library);
    MGS_TRY(code);
    CUresult result = driver->cuInit(0);
    if (result == CUDA_ERROR_NO_DEVICE)
        return mgs_error_set(
            error, MGS_FAILED,
            "the NVIDIA driver shows no GPU: check CUDA_VISIBLE_DEVICES and what the job was "
            "granted");
    if (result != CUDA_SUCCESS)
        return mgs_driver_error(driver, result, "cuInit", __FILE__, __LINE__, error);
    return MGS_OK;
}
