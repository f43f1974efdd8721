#include "base/clock.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static struct timespec moment_in(double seconds) {
    double moment = mgs_clock_now() + seconds;
    time_t whole = (time_t)moment;
    return (struct timespec){whole, (long)((moment - (double)whole) * 1e9)};
}

double mgs_clock_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void mgs_clock_init_condition(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

void mgs_clock_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, double seconds) {
    struct timespec deadline = moment_in(seconds);
    pthread_cond_timedwait(condition, mutex, &deadline);
}

void mgs_clock_sleep(double seconds) {
    struct timespec deadline = moment_in(seconds);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL) == EINTR)
        continue;
}

void mgs_clock_sleep_until_counted(const uint32_t *counter, uint32_t seen, double seconds) {
    const struct timespec deadline = moment_in(seconds);
    syscall(SYS_futex, counter, FUTEX_WAIT_BITSET, seen, &deadline, NULL, FUTEX_BITSET_MATCH_ANY);
}

void mgs_clock_count(uint32_t *counter) {
    __atomic_fetch_add(counter, 1, __ATOMIC_SEQ_CST);
    syscall(SYS_futex, counter, FUTEX_WAKE, INT_MAX);
}

void mgs_clock_yield(void) {
    sched_yield();
}
