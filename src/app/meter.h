/* One rank's watch on its GPU during a job: the temperature limit, and the energy used. */
#ifndef MGS_APP_METER_H
#define MGS_APP_METER_H

#include "app/station.h"

typedef struct mgs_meter {
    mgs_sensor *sensor; /* the station's */
    bool counts_energy;
    double limit; /* degrees Celsius; 0 for none */
    double due;
} mgs_meter;

/* Collective. A limit that cannot be watched is refused. */
mgs_code mgs_meter_open(mgs_meter *meter, mgs_comm *comm, mgs_station *station, bool uses_gpu, double limit,
                        mgs_error *error);

/* MGS_STOPPED if the GPU is too hot. It may be called as often as one likes. */
mgs_code mgs_meter_check(mgs_meter *meter, double now, mgs_error *error);

/* The GPU's energy counter; NaN if it has none, or if a lower rank reads it. */
double mgs_meter_joules(const mgs_meter *meter);

#endif
