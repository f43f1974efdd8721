#include "tune/stopwatch.h"

#include <math.h>
#include <stdlib.h>

enum { FEWEST_RUNS = 3, MOST_RUNS = 101 };

typedef struct stopwatch {
    mgs_device *device;
    mgs_stream *stream;
    const mgs_timed_work *work;
    mgs_event *starts[MOST_RUNS], *ends[MOST_RUNS];
} stopwatch;

static int compare(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double mgs_median(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, compare);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* All runs are enqueued before any is awaited, so that the host's launch time hides behind the run before. */
static mgs_code time_runs(stopwatch *watch, int runs, double *median, mgs_error *error) {
    mgs_device *device = watch->device;
    const mgs_timed_work *work = watch->work;
    for (int i = 0; i < runs; i++) {
        if (watch->starts[i])
            continue;
        MGS_TRY(device->ops->event_create(device, true, &watch->starts[i], error));
        MGS_TRY(device->ops->event_create(device, true, &watch->ends[i], error));
    }
    for (int i = 0; i < runs; i++) {
        if (work->prepare)
            MGS_TRY(work->prepare(work->context, error));
        MGS_TRY(device->ops->event_record(device, watch->stream, watch->starts[i], error));
        MGS_TRY(work->run(work->context, error));
        MGS_TRY(device->ops->event_record(device, watch->stream, watch->ends[i], error));
    }
    MGS_TRY(device->ops->stream_finish(device, watch->stream, error));
    double seconds[MOST_RUNS];
    for (int i = 0; i < runs; i++)
        MGS_TRY(device->ops->event_seconds(device, watch->starts[i], watch->ends[i], &seconds[i], error));
    *median = mgs_median(seconds, runs);
    return MGS_OK;
}

mgs_code mgs_stopwatch_median(mgs_device *device, mgs_stream *stream, const mgs_timed_work *work,
                              double budget, double *seconds, mgs_error *error) {
    stopwatch watch = {.device = device, .stream = stream, .work = work};
    double estimate = 0;
    mgs_code code = time_runs(&watch, 1, &estimate, error);
    if (code == MGS_OK)
        code = time_runs(&watch, (int)fmax(FEWEST_RUNS, fmin(budget / estimate, MOST_RUNS)), seconds, error);
    if (code != MGS_OK) {
        mgs_error ignored; /* the caller is about to free what the runs use */
        device->ops->stream_finish(device, stream, &ignored);
    }
    for (int i = 0; i < MOST_RUNS; i++) {
        device->ops->event_destroy(device, watch.starts[i]);
        device->ops->event_destroy(device, watch.ends[i]);
    }
    return code;
}
