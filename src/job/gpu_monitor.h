/* One rank's watch on its GPU during a job: the temperature limit, and the energy used. */
#ifndef MGS_JOB_GPU_MONITOR_H
#define MGS_JOB_GPU_MONITOR_H

#include "job/rank_resources.h"

typedef struct mgs_gpu_monitor {
    mgs_sensor *sensor; /* the rank's */
    bool counts_energy;
    double limit; /* degrees Celsius; 0 for none */
    double due;
} mgs_gpu_monitor;

/* Collective. A limit that cannot be watched is refused. */
mgs_code mgs_gpu_monitor_open(mgs_gpu_monitor *monitor, mgs_comm *comm, mgs_rank_resources *resources,
                              bool uses_gpu, double limit, mgs_error *error);

/* MGS_STOPPED if the GPU is too hot. It may be called as often as one likes. */
mgs_code mgs_gpu_monitor_check(mgs_gpu_monitor *monitor, double now, mgs_error *error);

/* The GPU's energy counter; NaN if it has none, or if a lower rank reads it. */
double mgs_gpu_monitor_joules(const mgs_gpu_monitor *monitor);

#endif
