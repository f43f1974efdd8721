#include "device/nvrtc.h"

#include <cuda.h>
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <nvrtc.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MGS_NVRTC_SONAME "libnvrtc.so." MGS_TOOLKIT_MAJOR

// clang-format off
#define FUNCTIONS(X) \
    X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs) \
    X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcCompileProgram) X(nvrtcGetProgramLogSize) \
    X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) X(nvrtcGetPTXSize) X(nvrtcGetPTX)
// clang-format on
#define MEMBER(name) __typeof__(name) *(name);
#define SYMBOL(name) {#name, offsetof(compiler, name)},

typedef struct compiler {
    mgs_nvrtc base;
    FUNCTIONS(MEMBER)
} compiler;

static const struct {
    const char *name;
    size_t offset;
} symbols[] = {FUNCTIONS(SYMBOL)};

int mgs_nvrtc_toolkit(void) {
    return CUDA_VERSION;
}

/* The libraries stay loaded: NVRTC keeps state for every thread that has compiled. */
enum { LOAD_FLAGS = RTLD_NOW | RTLD_NODELETE };

/* NVRTC asks for its built-ins by bare name, which finds those beside it only if they are loaded. */
static void load_builtins(void *library, int major, int minor) {
    char folder[PATH_MAX], path[PATH_MAX + 64];
    if (dlinfo(library, RTLD_DI_ORIGIN, folder) != 0)
        return;
    snprintf(path, sizeof path, "%s/libnvrtc-builtins.so.%d.%d", folder, major, minor);
    void *builtins = dlopen(path, LOAD_FLAGS);
    if (builtins)
        dlclose(builtins);
}

static mgs_code start(void *library, compiler *self, mgs_error *error) {
    for (int i = 0; i < MGS_COUNT(symbols); i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function)
            return mgs_error_set(error, MGS_FAILED, MGS_NVRTC_SONAME " lacks %s", symbols[i].name);
        memcpy((char *)self + symbols[i].offset, &function, sizeof function);
    }
    int major = 0, minor = 0, *count = &self->base.architecture_count;
    if (self->nvrtcVersion(&major, &minor) || self->nvrtcGetNumSupportedArchs(count) || *count < 1 ||
        *count > MGS_MAX_ARCHITECTURES || self->nvrtcGetSupportedArchs(self->base.architectures))
        return mgs_error_set(error, MGS_FAILED, MGS_NVRTC_SONAME " does not say which GPUs it supports");
    self->base.version = 1000 * major + 10 * minor;
    struct link_map *loaded = NULL;
    self->base.path =
        dlinfo(library, RTLD_DI_LINKMAP, (void *)&loaded) == 0 ? loaded->l_name : MGS_NVRTC_SONAME;
    load_builtins(library, major, minor);
    return MGS_OK;
}

mgs_code mgs_nvrtc_open(mgs_nvrtc **nvrtc, mgs_error *error) {
    *nvrtc = NULL;
    void *library = dlopen(MGS_NVRTC_SONAME, LOAD_FLAGS);
    if (!library)
        library = dlopen(MGS_TOOLKIT_LIBRARIES "/" MGS_NVRTC_SONAME, LOAD_FLAGS);
    if (!library)
        return mgs_error_set(error, MGS_FAILED,
                             "NVRTC is not on the library path (%s); it comes with the CUDA %d toolkit, or "
                             "for Python with pip install '%s'",
                             dlerror(), CUDA_VERSION / 1000,
                             CUDA_VERSION < 13000 ? "nvidia-cuda-nvrtc-cu12"
                                                  : "nvidia-cuda-nvrtc==" MGS_TOOLKIT_MAJOR ".*");
    compiler *self = calloc(1, sizeof *self);
    mgs_code code = self ? start(library, self, error) : mgs_error_memory(error, "NVRTC");
    dlclose(library);
    if (code == MGS_OK)
        *nvrtc = &self->base;
    else
        free(self);
    return code;
}

void mgs_nvrtc_close(mgs_nvrtc *nvrtc) {
    free(nvrtc);
}

static mgs_code compile_error(const compiler *self, nvrtcProgram program, nvrtcResult result,
                              const char *target, mgs_error *error) {
    size_t size = 0;
    char *log = program && !self->nvrtcGetProgramLogSize(program, &size) ? calloc(size + 1, 1) : NULL;
    if (log)
        self->nvrtcGetProgramLog(program, log);
    mgs_error_format(error, MGS_FAILED, 0, "NVRTC failed with %s (%s): %s", target,
                     self->nvrtcGetErrorString(result), log ? log : "no log");
    free(log);
    return MGS_FAILED;
}

static nvrtcResult take_image(const compiler *self, nvrtcProgram program, bool native, mgs_bytes *image) {
    size_t size = 0;
    nvrtcResult result = (native ? self->nvrtcGetCUBINSize : self->nvrtcGetPTXSize)(program, &size);
    if (result != NVRTC_SUCCESS)
        return result;
    char *data = malloc(size);
    result =
        data ? (native ? self->nvrtcGetCUBIN : self->nvrtcGetPTX)(program, data) : NVRTC_ERROR_OUT_OF_MEMORY;
    if (result == NVRTC_SUCCESS)
        *image = (mgs_bytes){data, (int64_t)size};
    else
        free(data);
    return result;
}

mgs_code mgs_nvrtc_compile(const mgs_nvrtc *nvrtc, const char *source, int architecture, mgs_bytes *image,
                           mgs_error *error) {
    const compiler *self = (const compiler *)nvrtc;
    *image = (mgs_bytes){0};
    int nearest = 0;
    for (int i = 0; i < nvrtc->architecture_count; i++)
        if (nvrtc->architectures[i] <= architecture)
            nearest = (int)mgs_max(nearest, nvrtc->architectures[i]);
    if (!nearest)
        return mgs_error_set(error, MGS_FAILED, "this NVRTC no longer supports sm_%d", architecture);
    const bool native = nearest == architecture;
    char target[32];
    snprintf(target, sizeof target, "-arch=%s_%d", native ? "sm" : "compute", nearest);
    /* From 12.9 on, NVRTC would start the driver to keep a second cache in the user's home. */
    const char *options[] = {target, "-std=c++17", "--fmad=false", "--no-cache"};
    const int option_count = MGS_COUNT(options) - (nvrtc->version < 12090);

    nvrtcProgram program = NULL;
    nvrtcResult result = self->nvrtcCreateProgram(&program, source, "mgsolve.cu", 0, NULL, NULL);
    if (result == NVRTC_SUCCESS)
        result = self->nvrtcCompileProgram(program, option_count, options);
    if (result == NVRTC_SUCCESS)
        result = take_image(self, program, native, image);
    mgs_code code = result == NVRTC_SUCCESS ? MGS_OK : compile_error(self, program, result, target, error);
    if (program)
        self->nvrtcDestroyProgram(&program);
    return code;
}
