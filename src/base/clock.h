#ifndef MGS_BASE_CLOCK_H
#define MGS_BASE_CLOCK_H

#include <pthread.h>
#include <stdint.h>

/* Seconds on a clock that never steps back. */
double mgs_clock_now(void);

/* Makes a condition that mgs_clock_wait can wait for. Any other would time out at once. */
void mgs_clock_init_condition(pthread_cond_t *condition);

/* Blocks until `condition` is signalled or `seconds` have passed. `mutex` must be held. */
void mgs_clock_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, double seconds);

void mgs_clock_sleep(double seconds);

/* Sleeps at most that long, while `counter` is `seen`. The counter may lie in memory that processes share. */
void mgs_clock_sleep_until_counted(const uint32_t *counter, uint32_t seen, double seconds);

/* Adds one, and wakes those who sleep on the counter. */
void mgs_clock_count(uint32_t *counter);

/* Lets another thread have the core, if one is waiting for it. */
void mgs_clock_yield(void);

#endif
