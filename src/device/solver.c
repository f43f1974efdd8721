#include "device/solver.h"

#include "kernels/cuda/registry.h"
#include "kernels/cuda/retry.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

/* Second attempts get this much scratch even where the first need less. */
#define RETRY_SCRATCH_BYTES (32 * MGS_MIB)

struct mgs_solver {
    mgs_device *device;
    mgs_loaded_kernel first, retry; /* a solve with stored factors has no retry */
    mgs_geometry geometry;
    mgs_retry_geometry retry_geometry;
    char name[MGS_VARIANT_NAME_BYTES];
    bool borrows_modules;
};

mgs_code mgs_kernel_load(mgs_device *device, const void *image, const char *symbol,
                         const mgs_problem *problem, mgs_launch shape, mgs_loaded_kernel *loaded,
                         mgs_error *error) {
    snprintf(loaded->description, sizeof loaded->description, "%s (%s, n = %d, nrhs = %" PRId64 ", %s-major)",
             shape.description, mgs_dtype_name(problem->dtype), problem->n, problem->nrhs,
             problem->layout == MGS_ROW_MAJOR ? "row" : "column");
    loaded->launch = shape;
    loaded->launch.description = loaded->description;
    int resident_blocks = 0;
    if (image)
        MGS_TRY(device->ops->module_load(device, image, &loaded->module, error));
    MGS_TRY(device->ops->kernel_prepare(device, loaded->module, symbol, shape.threads, shape.shared_bytes,
                                        &loaded->launch.kernel, &resident_blocks, error));
    if (resident_blocks < 1)
        return mgs_error_set(error, MGS_FAILED, "%s does not fit a multiprocessor of the %s",
                             loaded->description, device->info.name);
    loaded->resident_blocks = (int64_t)resident_blocks * device->info.limits.multiprocessors;
    return MGS_OK;
}

mgs_code mgs_kernel_launch(mgs_device *device, mgs_stream *stream, mgs_launch launch, int64_t blocks,
                           const void *arguments, int arguments_bytes, mgs_error *error) {
    launch.blocks = (int)blocks;
    launch.arguments = arguments;
    launch.arguments_bytes = arguments_bytes;
    return device->ops->launch(device, stream, &launch, error);
}

static mgs_code open_kernel(mgs_device *device, const mgs_problem *problem, const mgs_variant *variant,
                            const void *image, const char *symbol, const mgs_solver *lender,
                            mgs_solver **solver, mgs_error *error) {
    *solver = NULL;
    mgs_solver *self = calloc(1, sizeof *self);
    if (!self)
        return mgs_error_memory(error, "the solve kernel");
    self->device = device;
    if (lender) {
        self->borrows_modules = true;
        self->first.module = lender->first.module;
        self->retry.module = lender->retry.module;
    }
    self->geometry = mgs_registry_geometry(problem, variant);
    mgs_registry_name(problem, variant, self->name);
    char retry_name[MGS_VARIANT_NAME_BYTES + 32];
    snprintf(retry_name, sizeof retry_name, "the second attempt after %s", self->name);
    self->retry_geometry = mgs_retry_geometry_of(problem, &device->info.limits);
    const mgs_launch first = {.threads = self->geometry.threads,
                              .shared_bytes = self->geometry.shared_bytes,
                              .description = self->name};
    const mgs_launch retry = {.threads = self->retry_geometry.threads,
                              .shared_bytes = self->retry_geometry.shared_bytes,
                              .description = retry_name};
    mgs_code code = mgs_kernel_load(device, image, symbol, problem, first, &self->first, error);
    if (code == MGS_OK && !mgs_operation_reads_factors(problem->operation))
        code = mgs_kernel_load(device, lender ? NULL : mgs_retry_image(problem->dtype),
                               self->retry_geometry.symbol, problem, retry, &self->retry, error);
    if (code == MGS_OK)
        *solver = self;
    else
        mgs_solver_close(self);
    return code;
}

mgs_code mgs_solver_open_general(mgs_device *device, const mgs_problem *problem, mgs_solver **solver,
                                 mgs_error *error) {
    const mgs_general_kernel kernel = mgs_registry_general(problem, &device->info.limits);
    if (!kernel.image)
        return mgs_error_set(error, MGS_INVALID, "%s is not supported on a GPU",
                             mgs_operation_name(problem->operation));
    return open_kernel(device, problem, &kernel.variant, kernel.image, kernel.symbol, NULL, solver, error);
}

mgs_code mgs_solver_open_beside(const mgs_solver *lender, const mgs_problem *problem, mgs_solver **solver,
                                mgs_error *error) {
    const mgs_general_kernel kernel = mgs_registry_general(problem, &lender->device->info.limits);
    return open_kernel(lender->device, problem, &kernel.variant, NULL, kernel.symbol, lender, solver, error);
}

mgs_code mgs_solver_open(mgs_device *device, const mgs_problem *problem, const mgs_variant *variant,
                         const void *image, mgs_solver **solver, mgs_error *error) {
    return open_kernel(device, problem, variant, image, "mgs_solve", NULL, solver, error);
}

void mgs_solver_close(mgs_solver *solver) {
    if (!solver)
        return;
    if (!solver->borrows_modules) {
        solver->device->ops->module_unload(solver->device, solver->first.module);
        solver->device->ops->module_unload(solver->device, solver->retry.module);
    }
    free(solver);
}

const char *mgs_solver_name(const mgs_solver *solver) {
    return solver->name;
}

static int first_blocks(const mgs_solver *solver, int64_t count) {
    return mgs_geometry_blocks(&solver->geometry, count, solver->first.resident_blocks);
}

static int64_t list_bytes(int64_t count) {
    return mgs_round_up(
        (int64_t)(offsetof(mgs_suspects, systems) + mgs_suspects_room(count) * sizeof(int64_t)), 256);
}

/* The two kernels use the same scratch in turn. */
static int64_t retry_blocks(const mgs_solver *solver, int64_t count) {
    const int64_t each = solver->retry_geometry.shape.scratch_bytes;
    const int64_t room =
        mgs_max(solver->geometry.scratch_bytes * first_blocks(solver, count), RETRY_SCRATCH_BYTES);
    return mgs_min(count, each ? mgs_clamp(room / each, 1, solver->retry.resident_blocks)
                               : solver->retry.resident_blocks);
}

int64_t mgs_solver_scratch_bytes(const mgs_solver *solver, int64_t count) {
    const int64_t first = solver->geometry.scratch_bytes * first_blocks(solver, count);
    if (!solver->retry.launch.kernel)
        return first;
    return list_bytes(count) +
           mgs_max(first, solver->retry_geometry.shape.scratch_bytes * retry_blocks(solver, count));
}

mgs_code mgs_solver_enqueue(const mgs_solver *solver, mgs_stream *stream, const mgs_batch *batch,
                            void *scratch, mgs_error *error) {
    mgs_device *device = solver->device;
    if (batch->count == 0)
        return MGS_OK;
    void *copies = solver->retry.launch.kernel ? (char *)scratch + list_bytes(batch->count) : scratch;
    const mgs_solve_arguments arguments = {*batch, solver->geometry.work,
                                           solver->geometry.scratch_bytes ? copies : NULL, scratch};
    MGS_TRY(mgs_kernel_launch(device, stream, solver->first.launch, first_blocks(solver, batch->count),
                              &arguments, sizeof arguments, error));
    if (!solver->retry.launch.kernel)
        return MGS_OK;

    const mgs_retry_arguments retry = {*batch, scratch, solver->retry_geometry.shape, copies};
    return mgs_kernel_launch(device, stream, solver->retry.launch, retry_blocks(solver, batch->count), &retry,
                             sizeof retry, error);
}
