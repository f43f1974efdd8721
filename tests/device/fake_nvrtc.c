#include "tests/device/fake_nvrtc.h"

#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// NOLINTBEGIN(misc-unused-parameters,readability-*): nvrtc.h dictates the signatures

static const char variable[] = "MGSOLVE_TEST_FAKE_NVRTC", complaint[] = "syntax error";

struct _nvrtcProgram {
    size_t size;
    char image[64];
};

void fake_nvrtc_use(const char *folder) {
    if (folder)
        setenv(variable, folder, 1);
    else
        unsetenv(variable);
}

static FILE *open_file(const char *name, const char *mode) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv(variable), name);
    return fopen(path, mode);
}

nvrtcResult nvrtcVersion(int *major, int *minor) {
    *major = *minor = 0;
    return getenv(variable) ? NVRTC_SUCCESS : NVRTC_ERROR_INTERNAL_ERROR;
}

const char *nvrtcGetErrorString(nvrtcResult result) {
    return "fake";
}

nvrtcResult nvrtcGetNumSupportedArchs(int *count) {
    *count = 1;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int *architectures) {
    *architectures = 90;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *name, int count,
                               const char *const *headers, const char *const *names) {
    *program = calloc(1, sizeof **program);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program) {
    free(*program);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char *const *options) {
    FILE *file = open_file("started", "a");
    if (!file)
        return NVRTC_ERROR_COMPILATION;
    fprintf(file, "%d\n", (int)getpid());
    fclose(file);
    while (!(file = open_file("image", "r")) && access(getenv(variable), F_OK) == 0)
        usleep(1000);
    if (file) {
        program->size = fread(program->image, 1, sizeof program->image, file);
        fclose(file);
    }
    return program->size ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *size) {
    *size = sizeof complaint;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *log) {
    memcpy(log, complaint, sizeof complaint);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *size) {
    *size = program->size;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *image) {
    memcpy(image, program->image, program->size);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t *size) {
    return nvrtcGetCUBINSize(program, size);
}

nvrtcResult nvrtcGetPTX(nvrtcProgram program, char *image) {
    return nvrtcGetCUBIN(program, image);
}

// NOLINTEND(misc-unused-parameters,readability-*)
