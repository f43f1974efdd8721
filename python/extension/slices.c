/* Runs a call, and cuts long work on the host into slices, since Python sees Ctrl-C only between them. */
#include "call.h"
#include "contexts.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SLICE_SECONDS 0.06
#define FIRST_WORK 0x1p31 /* for each thread: about 10 ms */
#define MIXED_WORK 0x1p34

enum { SAMPLE_PERIOD = 61 }; /* verify="sample" checks its multiples, counted from the start of each call */

static mgsolve_output as_output(mgsolve_input given) {
    return (mgsolve_output){(void *)given.data, given.ld, given.stride, (void *const *)given.pointers,
                            given.inc};
}

static mgsolve_input rest_of(const mgs_call *call, mgs_role role, const mgs_totals *done) {
    mgsolve_input input = call->described[role];
    if (input.pointers)
        input.pointers += done->systems;
    else if (input.data && input.stride != MGSOLVE_SHARED) {
        const int64_t entries =
            call->sizes ? mgs_call_flat_length(call, role, done) : done->systems * input.stride;
        input.data = (const char *)input.data + entries * mgs_type_bytes(call->arrays[role]->type);
    }
    return input;
}

static mgsolve_code run_systems(const mgs_call *call, const mgs_totals *done, int64_t count) {
    static const mgsolve_dtype dtypes[] = {[MGS_FLOAT32] = MGSOLVE_FLOAT32,
                                           [MGS_FLOAT64] = MGSOLVE_FLOAT64,
                                           [MGS_COMPLEX64] = MGSOLVE_COMPLEX64,
                                           [MGS_COMPLEX128] = MGSOLVE_COMPLEX128};
    const mgs_problem *own = &call->problem;
    const int gpu = call->arrays[MGS_A]->gpu;
    const int transpose = mgs_operation_transposes(own->operation) ? call->variant : 0;
    const mgsolve_problem problem = {
        .size = sizeof problem,
        .operation = (mgsolve_operation)(mgs_operation_row_of(own->operation)->public_code + transpose),
        .dtype = dtypes[own->dtype],
        .layout = own->layout == MGS_ROW_MAJOR ? MGSOLVE_ROW_MAJOR : MGSOLVE_COLUMN_MAJOR,
        .memory = gpu == MGS_NO_GPU ? MGSOLVE_HOST : MGSOLVE_DEVICE,
        .n = own->n,
        .nrhs = own->nrhs,
        .triangle = (mgsolve_triangle)(call->variant - transpose),
        .extras = own->extras,
        .m = own->m,
        .sizes = call->sizes ? call->sizes + done->systems : NULL};
    const mgsolve_batch batch = {.size = sizeof batch,
                                 .count = count,
                                 .a = rest_of(call, MGS_A, done),
                                 .b = rest_of(call, MGS_B, done),
                                 .x = as_output(rest_of(call, MGS_X, done)),
                                 .pivots = as_output(rest_of(call, MGS_PIVOTS, done)),
                                 .status = (int32_t *)call->arrays[MGS_STATUS]->data + done->systems,
                                 .stream = call->stream,
                                 .gamma = rest_of(call, MGS_GAMMA, done),
                                 .damp = rest_of(call, MGS_DAMP, done)};
    mgsolve_context *context = NULL;
    const mgsolve_code code = mgs_thread_context(call->options, call->options_bytes, gpu, &context);
    return code == MGSOLVE_SUCCESS ? mgsolve_run(context, &problem, &batch) : code;
}

/* Small systems cost their entries, and large ones n cubed. */
static double work_of(const mgs_problem *problem, double n) {
    const double columns = mgs_problem_equals_identity(problem) ? n : (double)problem->nrhs;
    return (problem->m > n ? problem->m : n) * (n + columns) * (n + 32) * mgs_dtype_bytes(problem->dtype);
}

static const char *option(const mgs_call *call, const char *wanted) {
    const char *end = call->options + call->options_bytes;
    for (const char *key = call->options; key < end; key = mgs_next_text(mgs_next_text(key)))
        if (strcmp(key, wanted) == 0)
            return mgs_next_text(key);
    return "";
}

static int64_t threads_of(const mgs_call *call) {
    cpu_set_t cpus;
    const int64_t cores = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;
    const int64_t asked = strtol(option(call, "threads"), NULL, 10);
    return asked > 0 && asked < cores ? asked : cores;
}

/* The first slice is sized by an estimate, and each later one by the last one's time. A plan for mixed sizes
 * serves only its own slice, so those are always cut at the same places. */
static int64_t slice_length(const mgs_call *call, int64_t first, double systems) {
    const int64_t left = call->count - first;
    const double each = work_of(&call->problem, call->sizes ? call->totals.largest : call->problem.n);
    if (call->arrays[MGS_A]->gpu != MGS_NO_GPU || (double)left * each <= FIRST_WORK)
        return left;
    const int64_t threads = threads_of(call);
    const int64_t unit = strcmp(option(call, "verify"), "sample") == 0 ? SAMPLE_PERIOD : threads;
    if (call->sizes) {
        double room = (double)threads * MIXED_WORK;
        int64_t taken = (double)left * each <= room ? left : 0;
        for (; room > 0 && taken < left; taken++)
            room -= work_of(&call->problem, call->sizes[first + taken]);
        systems = (double)taken;
    } else if (first == 0)
        systems = (double)threads * FIRST_WORK / each;
    return (int64_t)fmin((double)left, ceil(fmax(systems, (double)threads) / (double)unit) * (double)unit);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

mgsolve_code mgs_call_run_slice(const mgs_call *call, mgs_progress *progress) {
    const mgs_totals done = progress->done;
    const int64_t length = slice_length(call, done.systems, progress->slice), end = done.systems + length;
    if (call->sizes && end < call->count)
        mgs_totals_extend(&progress->done, call->sizes, end);
    progress->done.systems = end;
    if (end == call->count)
        return run_systems(call, &done, length);
    const double began = now();
    const mgsolve_code code = run_systems(call, &done, length);
    progress->slice = (double)length * SLICE_SECONDS / (now() - began);
    return code;
}
