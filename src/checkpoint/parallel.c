/* Runs numbered steps on some threads. */
#include "checkpoint/audit.h"

#include "base/pages.h"

#include <pthread.h>
#include <stdatomic.h>

#define ALL_BUFFERS_BYTES (128 * MGS_MIB)

enum { MOST_THREADS = 16, FEWEST_STEPS_EACH = 4 };

typedef struct work {
    int64_t steps, buffer_bytes;
    mgs_parallel_step *step;
    void *context;
    _Atomic int64_t next;
    atomic_bool failed;
    mgs_error *failure; /* the first */
} work;

static void take_steps(work *self, const mgs_parallel *caller) {
    mgs_bytes buffer = {0};
    mgs_error error;
    mgs_code code = mgs_pages_allocate(self->buffer_bytes, "reading a file", &buffer, &error);
    for (int64_t step; code == MGS_OK && !self->failed && (step = self->next++) < self->steps;) {
        code = self->step(self->context, step, buffer.data, &error);
        if (code == MGS_OK && caller)
            code = mgs_stop_check_ask(&caller->stop, &error);
    }
    mgs_pages_release(&buffer);
    if (code != MGS_OK && !atomic_exchange(&self->failed, true))
        *self->failure = error;
}

static void *help(void *self) {
    take_steps(self, NULL);
    return NULL;
}

mgs_code mgs_parallel_run(const mgs_parallel *parallel, int64_t steps, int64_t buffer_bytes,
                          mgs_parallel_step *step, void *context, mgs_error *error) {
    work self = {steps, buffer_bytes, step, context, .failure = error};
    const int64_t wanted = mgs_min(mgs_min(parallel->threads, MOST_THREADS),
                                   mgs_min(steps / FEWEST_STEPS_EACH, ALL_BUFFERS_BYTES / buffer_bytes));
    pthread_t helpers[MOST_THREADS];
    int started = 0;
    while (started + 1 < wanted && pthread_create(&helpers[started], NULL, help, &self) == 0)
        started++;
    take_steps(&self, parallel);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
    return self.failed ? error->code : MGS_OK;
}
