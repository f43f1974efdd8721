/* An NVML whose GPUs are all those with a UUID that begins "GPU-". Thread-safe. */
#ifndef MGS_TEST_FAKE_NVML_H
#define MGS_TEST_FAKE_NVML_H

enum { FAKE_NVML_JOULES_PER_READING = 50 }; /* as each thread sees the counter */

/* A negative temperature makes every reading, of energy too, fail. */
void fake_nvml_set_celsius(int celsius);

/* Starts that have not been matched by a shutdown. */
int fake_nvml_users(void);

/* Since the last call. */
int fake_nvml_take_energy_readings(void);

#endif
