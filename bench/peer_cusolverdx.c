/* cuSolverDx: its fused gesv with partial pivoting, in the fastest of a few ways to use it. */
#include "bench/cusolverdx_build.h"
#include "bench/level_gpu.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

typedef struct dx_state {
    mgs_gpu_task task;
    mgs_module *modules[MGS_DX_WAYS];
    mgs_launch launch;
} dx_state;

static mgs_code solve(void *state, mgs_error *error) {
    const dx_state *self = state;
    return self->task.device->ops->launch(self->task.device, self->task.stream, &self->launch, error);
}

static void end(void *state) {
    dx_state *self = state;
    for (int way = 0; way < MGS_DX_WAYS; way++)
        self->task.device->ops->module_unload(self->task.device, self->modules[way]);
    free(self);
}

/* Makes `kernel` the state's launch and times it. A kernel too large for the GPU leaves `seconds` alone. */
static mgs_code time_way(dx_state *self, int way, const mgs_dx_kernel *kernel, double *seconds,
                         mgs_error *error) {
    mgs_device *device = self->task.device;
    const int64_t blocks = mgs_divide_up(self->task.batch.count, kernel->systems_per_block);
    self->launch = (mgs_launch){NULL,
                                (int)blocks,
                                kernel->threads,
                                kernel->shared_bytes,
                                &self->task.batch,
                                sizeof self->task.batch,
                                "cuSolverDx gesv"};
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
                 "timed cuSolverDx with %d systems to %d threads%s: %.4g ns a system",
                 kernel->systems_per_block, kernel->threads,
                 way == MGS_DX_THREAD   ? ", one each"
                 : way >= MGS_DX_PADDED ? ", padded"
                                        : "",
                 1e9 * *seconds / (double)self->task.batch.count);
    return MGS_OK;
}

static mgs_code begin(const mgs_gpu_task *task, void **state, mgs_error *error) {
    dx_state *self = *state = calloc(1, sizeof *self);
    if (!self)
        return mgs_error_memory(error, "cuSolverDx");
    self->task = *task;
    mgs_launch fastest = {0};
    double best = INFINITY;
    for (int way = 0; way < MGS_DX_WAYS; way++) {
        mgs_dx_kernel *kernel = NULL;
        MGS_TRY(mgs_dx_build(&task->batch.problem, &task->device->info.limits, way,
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

const mgs_gpu_peer mgs_peer_cusolverdx = {begin, solve, end, NULL};
