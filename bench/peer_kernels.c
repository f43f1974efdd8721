#include "bench/peer_kernels.h"

#include "bench/kernel_arrays.h"
#include "bench/level_gpu.h"
#include "tune/cache.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

mgs_code mgs_peer_kernel_get(const mgs_kernel_maker *maker, const mgs_problem *problem,
                             const mgs_gpu_limits *limits, int way, const char *cache_dir,
                             mgs_peer_kernel **kernel, mgs_error *error) {
    const int identity[] = {way, maker->version ? maker->version() : 0};
    const uint64_t hash = mgs_cache_hash(0, identity, sizeof identity);
    const mgs_cache_key key = {maker->name, *problem,
                               mgs_cache_hash(hash, maker->source, (int64_t)strlen(maker->source))};
    mgs_cache cache; /* nothing here is tuned, so the code serves a whole architecture */
    mgs_cache_init(&cache, cache_dir, &(mgs_gpu_info){.limits.architecture = limits->architecture});

    mgs_bytes entry = {0};
    mgs_code code = MGS_OK;
    if (!mgs_cache_load(&cache, &key, &entry)) {
        code = maker->build(problem, limits, way, &entry, error);
        mgs_error ignored; /* it will be compiled again */
        if (code == MGS_OK)
            mgs_cache_store(&cache, &key, &entry, &ignored);
    }
    *kernel = code == MGS_OK && entry.size > 0 ? entry.data : NULL;
    if (!*kernel)
        free(entry.data);
    return code;
}

typedef struct peer_state {
    const mgs_kernel_maker *maker;
    mgs_gpu_task task;
    mgs_kernel_arrays arrays;
    mgs_module *modules[MGS_PEER_WAYS];
    mgs_launch launch;
} peer_state;

static mgs_code solve(void *state, mgs_error *error) {
    const peer_state *self = state;
    return self->task.device->ops->launch(self->task.device, self->task.stream, &self->launch, error);
}

static void end(void *state) {
    peer_state *self = state;
    for (int way = 0; way < MGS_PEER_WAYS; way++)
        self->task.device->ops->module_unload(self->task.device, self->modules[way]);
    free(self);
}

/* Makes `kernel` the state's launch and times it. A kernel too large for the GPU leaves `seconds` alone. */
static mgs_code time_way(peer_state *self, int way, const mgs_peer_kernel *kernel, double *seconds,
                         mgs_error *error) {
    mgs_device *device = self->task.device;
    const int64_t blocks = mgs_divide_up(self->task.batch.count, kernel->systems_per_block);
    self->launch = (mgs_launch){NULL,          (int)blocks,         kernel->threads,  kernel->shared_bytes,
                                &self->arrays, sizeof self->arrays, self->maker->name};
    MGS_TRY(device->ops->module_load(device, kernel->image, &self->modules[way], error));
    int resident_blocks = 0;
    if (blocks > INT_MAX ||
        device->ops->kernel_prepare(device, self->modules[way], "peer_solve", kernel->threads,
                                    kernel->shared_bytes, &self->launch.kernel, &resident_blocks,
                                    error) != MGS_OK)
        return MGS_OK;
    const mgs_timed_work work = {.run = solve, .context = self};
    MGS_TRY(mgs_stopwatch_median(device, self->task.stream, &work, 0, seconds, error));
    mgs_log_line(self->task.bench->log, MGS_LOG_STAGES,
                 "timed %s with %d systems to %d threads%s: %.4g ns a system", self->maker->name,
                 kernel->systems_per_block, kernel->threads, kernel->is_padded ? ", padded" : "",
                 1e9 * *seconds / (double)self->task.batch.count);
    return MGS_OK;
}

static mgs_code begin(const mgs_kernel_maker *maker, const mgs_gpu_task *task, void **state,
                      mgs_error *error) {
    peer_state *self = *state = calloc(1, sizeof *self);
    if (!self)
        return mgs_error_memory(error, maker->name);
    const mgs_batch *batch = &task->batch;
    self->maker = maker;
    self->task = *task;
    self->arrays =
        (mgs_kernel_arrays){batch->count, (char *)batch->a, batch->b, batch->x, batch->status, batch->pivots};
    mgs_launch fastest = {0};
    double best = INFINITY;
    for (int way = 0; way < MGS_PEER_WAYS; way++) {
        mgs_peer_kernel *kernel = NULL;
        MGS_TRY(mgs_peer_kernel_get(maker, &batch->problem, &task->device->info.limits, way,
                                    task->bench->options->cache_dir, &kernel, error));
        double seconds = INFINITY;
        const mgs_code code = kernel ? time_way(self, way, kernel, &seconds, error) : MGS_OK;
        free(kernel);
        MGS_TRY(code);
        if (seconds < best) {
            best = seconds;
            fastest = self->launch;
        }
    }
    self->launch = fastest;
    if (!fastest.kernel) {
        end(self);
        *state = NULL;
    }
    return MGS_OK;
}

static mgs_code begin_header(const mgs_gpu_task *task, void **state, mgs_error *error) {
    return begin(&mgs_header_maker, task, state, error);
}
const mgs_gpu_peer mgs_peer_header = {begin_header, solve, end, NULL};

static mgs_code begin_cusolverdx(const mgs_gpu_task *task, void **state, mgs_error *error) {
    return begin(&mgs_cusolverdx_maker, task, state, error);
}
const mgs_gpu_peer mgs_peer_cusolverdx = {begin_cusolverdx, solve, end, NULL};
