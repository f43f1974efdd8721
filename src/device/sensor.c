#include "device/device.h"

#include <dlfcn.h>
#include <stdlib.h>

/* NVML's header is a package of its own, which these few calls do not justify. They give 0 for success. */
enum { NVML_TEMPERATURE_GPU = 0 };

typedef struct nvml_sensor {
    mgs_sensor sensor;
    void *gpu;
    int (*init)(void);
    int (*shut_down)(void);
    const char *(*error_text)(int result);
    int (*find)(const char *uuid, void **gpu);
    int (*temperature)(void *gpu, int which, unsigned *celsius);
    int (*energy)(void *gpu, unsigned long long *millijoules);
} nvml_sensor;

static mgs_code check(const nvml_sensor *self, int result, const char *action, mgs_error *error) {
    return result ? mgs_error_set(error, MGS_FAILED, "NVML cannot %s: %s", action, self->error_text(result))
                  : MGS_OK;
}

static mgs_code read_celsius(mgs_sensor *sensor, int *celsius, mgs_error *error) {
    const nvml_sensor *self = (nvml_sensor *)sensor;
    unsigned reading = 0;
    MGS_TRY(check(self, self->temperature(self->gpu, NVML_TEMPERATURE_GPU, &reading),
                  "read the GPU's temperature", error));
    *celsius = (int)reading;
    return MGS_OK;
}

static mgs_code read_joules(mgs_sensor *sensor, double *joules, mgs_error *error) {
    const nvml_sensor *self = (nvml_sensor *)sensor;
    unsigned long long millijoules = 0;
    MGS_TRY(check(self, self->energy(self->gpu, &millijoules), "read the GPU's energy", error));
    *joules = (double)millijoules / 1e3;
    return MGS_OK;
}

static void close_sensor(mgs_sensor *sensor) {
    ((nvml_sensor *)sensor)->shut_down(); /* NVML counts its users */
    free(sensor);
}

static mgs_code load(nvml_sensor *self, mgs_error *error) {
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_NODELETE);
    if (!library)
        return mgs_error_set(error, MGS_FAILED, "no NVML (%s)", dlerror());
    self->init = dlsym(library, "nvmlInit_v2");
    self->shut_down = dlsym(library, "nvmlShutdown");
    self->error_text = dlsym(library, "nvmlErrorString");
    self->find = dlsym(library, "nvmlDeviceGetHandleByUUID");
    self->temperature = dlsym(library, "nvmlDeviceGetTemperature");
    self->energy = dlsym(library, "nvmlDeviceGetTotalEnergyConsumption");
    dlclose(library);
    if (!self->init || !self->shut_down || !self->error_text || !self->find || !self->temperature ||
        !self->energy)
        return mgs_error_set(error, MGS_FAILED, "libnvidia-ml.so.1 lacks a function that is needed");
    return check(self, self->init(), "start", error);
}

mgs_code mgs_sensor_open(const char *uuid, mgs_sensor **sensor, mgs_error *error) {
    nvml_sensor found = {.sensor = {read_celsius, read_joules, close_sensor}}, *self = NULL;
    MGS_TRY(load(&found, error));
    mgs_code code = check(&found, found.find(uuid, &found.gpu), "find the GPU by its UUID", error);
    if (code == MGS_OK && !(self = malloc(sizeof *self)))
        code = mgs_error_memory(error, "the GPU's sensor");
    if (code != MGS_OK) {
        found.shut_down();
        return code;
    }
    *self = found;
    *sensor = &self->sensor;
    return MGS_OK;
}
