/* Takes the place of base/clock.c under SimGrid. */
#include "base/clock.h"

#include <simgrid/actor.h>
#include <simgrid/engine.h>

#define TURN_SECONDS 20e-6 /* a rank that looks without a pause is charged this much for each look */
#define TICK_SECONDS 2e-9  /* SimGrid may round a shorter sleep to none */

double mgs_clock_now(void) {
    return simgrid_get_clock();
}

void mgs_clock_sleep(double seconds) {
    sg_actor_sleep_for(seconds + TICK_SECONDS);
}

/* The sleeper is not woken early, so the simulation errs on the slow side. */
void mgs_clock_sleep_until_counted(const uint32_t *counter, uint32_t seen, double seconds) {
    (void)counter, (void)seen;
    mgs_clock_sleep(seconds);
}

void mgs_clock_count(uint32_t *counter) {
    (void)counter;
}

void mgs_clock_yield(void) {
    mgs_clock_sleep(TURN_SECONDS);
}
