#include "tests/resume/fake_nvml.h"

#include <stdatomic.h>
#include <string.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 3, NOT_FOUND = 6 };

static atomic_int users, temperature, energy_readings;
static _Thread_local unsigned long long counter = 123456789;

void fake_nvml_set_celsius(int celsius) {
    temperature = celsius;
}

int fake_nvml_users(void) {
    return users;
}

int fake_nvml_take_energy_readings(void) {
    return atomic_exchange(&energy_readings, 0);
}

/* NOLINTBEGIN(readability-identifier-naming): the names are NVML's */
int nvmlInit_v2(void) {
    users++;
    return SUCCESS;
}

int nvmlShutdown(void) {
    users--;
    return SUCCESS;
}

const char *nvmlErrorString(int result) {
    return result == NOT_FOUND ? "Not Found" : "Not Supported";
}

int nvmlDeviceGetHandleByUUID(const char *uuid, void **gpu) {
    *gpu = &users;
    return strncmp(uuid, "GPU-", 4) == 0 ? SUCCESS : NOT_FOUND;
}

int nvmlDeviceGetTemperature(void *gpu, int which, unsigned *celsius) {
    const int now = temperature;
    *celsius = (unsigned)now;
    return gpu == &users && which == 0 && now >= 0 ? SUCCESS : NOT_SUPPORTED;
}

int nvmlDeviceGetTotalEnergyConsumption(void *gpu, unsigned long long *millijoules) {
    energy_readings++;
    *millijoules = counter += 1000ULL * FAKE_NVML_JOULES_PER_READING;
    return gpu == &users && temperature >= 0 ? SUCCESS : NOT_SUPPORTED;
}
/* NOLINTEND(readability-identifier-naming) */
