#include "device/solver.h"

#include "kernels/cuda/registry.h"
#include "kernels/cuda/retry.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

/* Second attempts get this much scratch even where the first need less. */
#define RETRY_SCRATCH_BYTES (32 * MGS_MIB)

enum { SYSTEMS_FOR_A_COPY = 16 }; /* suspects beyond that share wait for a team that has memory */

typedef struct attempt {
    mgs_loaded_kernel loaded;
    const void *built_in; /* the image, if other solvers may borrow its module */
    bool borrows_module;
} attempt;

typedef struct first_attempt {
    attempt code;
    mgs_geometry geometry;
    char name[MGS_VARIANT_NAME_BYTES];
    char retry_description[sizeof((mgs_loaded_kernel){0}.description) + 32];
} first_attempt;

struct mgs_solver {
    mgs_device *device;
    mgs_problem problem;
    first_attempt initial, expected; /* the latter has no threads unless a switch is expected */
    _Atomic(const first_attempt *) current;
    attempt retry; /* a solve with stored factors has none */
    mgs_retry_geometry retry_geometry;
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

static void describe(const mgs_problem *problem, const mgs_variant *variant, first_attempt *first) {
    first->geometry = mgs_registry_geometry(problem, variant);
    mgs_registry_name(problem, variant, first->name);
}

static void borrow(attempt *borrower, const attempt *lender) {
    if (borrower->built_in && borrower->built_in == lender->built_in) {
        borrower->loaded.module = lender->loaded.module;
        borrower->borrows_module = true;
    }
}

static mgs_code load_first(const mgs_solver *self, first_attempt *first, const void *image,
                           const char *symbol, mgs_error *error) {
    const mgs_launch shape = {.threads = first->geometry.threads,
                              .shared_bytes = first->geometry.shared_bytes,
                              .description = first->name};
    MGS_TRY(mgs_kernel_load(self->device, first->code.borrows_module ? NULL : image, symbol, &self->problem,
                            shape, &first->code.loaded, error));
    snprintf(first->retry_description, sizeof first->retry_description, "the second attempt after %s",
             first->code.loaded.description);
    return MGS_OK;
}

static mgs_code load_retry(mgs_solver *self, mgs_error *error) {
    const mgs_launch shape = {.threads = self->retry_geometry.threads,
                              .shared_bytes = self->retry_geometry.shared_bytes,
                              .description = "the second attempt"};
    return mgs_kernel_load(self->device, self->retry.borrows_module ? NULL : self->retry.built_in,
                           self->retry_geometry.symbol, &self->problem, shape, &self->retry.loaded, error);
}

static mgs_code open_kernel(mgs_device *device, const mgs_problem *problem, const mgs_variant *variant,
                            const void *image, const char *symbol, const mgs_solver *const *lenders,
                            int lender_count, mgs_solver **solver, mgs_error *error) {
    *solver = NULL;
    mgs_solver *self = calloc(1, sizeof *self);
    if (!self)
        return mgs_error_memory(error, "the solve kernel");
    self->device = device;
    self->problem = *problem;
    atomic_init(&self->current, &self->initial);
    describe(problem, variant, &self->initial);
    self->initial.code.built_in = mgs_family_is_general(variant->family) ? image : NULL;
    self->retry.built_in =
        mgs_operation_reads_factors(problem->operation) ? NULL : mgs_retry_image(problem->dtype);
    self->retry_geometry = mgs_retry_geometry_of(problem, &device->info.limits);
    for (int i = 0; i < lender_count; i++)
        if (lenders[i]) {
            borrow(&self->initial.code, &lenders[i]->initial.code);
            borrow(&self->retry, &lenders[i]->retry);
        }
    mgs_code code = load_first(self, &self->initial, image, symbol, error);
    if (code == MGS_OK && self->retry.built_in)
        code = load_retry(self, error);
    if (code == MGS_OK)
        *solver = self;
    else
        mgs_solver_close(self);
    return code;
}

mgs_code mgs_solver_open_beside(mgs_device *device, const mgs_problem *problem,
                                const mgs_solver *const *lenders, int lender_count, mgs_solver **solver,
                                mgs_error *error) {
    const mgs_general_kernel kernel = mgs_registry_general(problem, &device->info.limits);
    if (!kernel.image)
        return mgs_error_set(error, MGS_INVALID, "%s is not supported on a GPU",
                             mgs_operation_name(problem->operation));
    return open_kernel(device, problem, &kernel.variant, kernel.image, kernel.symbol, lenders, lender_count,
                       solver, error);
}

mgs_code mgs_solver_open_general(mgs_device *device, const mgs_problem *problem, mgs_solver **solver,
                                 mgs_error *error) {
    return mgs_solver_open_beside(device, problem, NULL, 0, solver, error);
}

mgs_code mgs_solver_open(mgs_device *device, const mgs_problem *problem, const mgs_variant *variant,
                         const void *image, mgs_solver **solver, mgs_error *error) {
    return open_kernel(device, problem, variant, image, "mgs_solve", NULL, 0, solver, error);
}

void mgs_solver_expect(mgs_solver *solver, const mgs_variant *variant) {
    describe(&solver->problem, variant, &solver->expected);
    solver->expected.code.loaded.resident_blocks =
        mgs_max(variant->parameter[MGS_BLOCKS], 1) * solver->device->info.limits.multiprocessors;
}

mgs_code mgs_solver_switch(mgs_solver *solver, const void *image, mgs_error *error) {
    first_attempt *next = &solver->expected;
    int64_t *resident = &next->code.loaded.resident_blocks;
    const int64_t allowed_for = *resident;
    const mgs_code code = load_first(solver, next, image, "mgs_solve", error);
    if (next->geometry.scratch_bytes)
        *resident = mgs_min(*resident, allowed_for);
    if (code == MGS_OK)
        solver->current = next;
    return code;
}

void mgs_solver_close(mgs_solver *solver) {
    if (!solver)
        return;
    const attempt *const attempts[] = {&solver->initial.code, &solver->expected.code, &solver->retry};
    for (int i = 0; i < 3; i++)
        if (!attempts[i]->borrows_module)
            solver->device->ops->module_unload(solver->device, attempts[i]->loaded.module);
    free(solver);
}

const char *mgs_solver_name(const mgs_solver *solver) {
    return atomic_load(&solver->current)->name;
}

static int first_blocks(const first_attempt *first, int64_t count) {
    return mgs_geometry_blocks(&first->geometry, count, first->code.loaded.resident_blocks);
}

static int64_t list_bytes(int64_t count) {
    return mgs_round_up(
        (int64_t)(offsetof(mgs_suspects, systems) + mgs_suspects_room(count) * sizeof(int64_t)), 256);
}

/* The two kernels use the same scratch in turn. */
static int64_t retry_blocks(const mgs_solver *solver, const first_attempt *first, int64_t count) {
    const int64_t each = solver->retry_geometry.shape.scratch_bytes,
                  resident = solver->retry.loaded.resident_blocks;
    const int64_t room =
        mgs_max(first->geometry.scratch_bytes * first_blocks(first, count), RETRY_SCRATCH_BYTES);
    return mgs_min(count, each ? mgs_clamp(room / each, 1, resident) : resident);
}

static int64_t scratch_bytes_for(const mgs_solver *solver, const first_attempt *first, int64_t count) {
    const int64_t copies = first->geometry.scratch_bytes * first_blocks(first, count);
    if (!solver->retry.built_in)
        return copies;
    return list_bytes(count) +
           mgs_max(copies, solver->retry_geometry.shape.scratch_bytes * retry_blocks(solver, first, count));
}

int64_t mgs_solver_scratch_bytes(const mgs_solver *solver, int64_t count) {
    return mgs_max(scratch_bytes_for(solver, &solver->initial, count),
                   solver->expected.geometry.threads ? scratch_bytes_for(solver, &solver->expected, count)
                                                     : 0);
}

bool mgs_solver_works_in_place(const mgs_solver *solver, bool always) {
    if (!always)
        return atomic_load(&solver->current)->geometry.works_in_place;
    return solver->initial.geometry.works_in_place &&
           (solver->expected.geometry.works_in_place || !solver->expected.geometry.threads);
}

int64_t mgs_solver_copy_bytes(const mgs_solver *solver, int64_t count) {
    if (!solver->retry.built_in)
        return 0;
    const int64_t each = mgs_retry_most_copied_bytes(&solver->problem);
    const int64_t wanted = mgs_clamp(count / SYSTEMS_FOR_A_COPY, mgs_min(count, SYSTEMS_FOR_A_COPY),
                                     solver->retry_geometry.teams * solver->retry.loaded.resident_blocks);
    const int64_t room = mgs_max(RETRY_SCRATCH_BYTES, mgs_solver_scratch_bytes(solver, count) / 2);
    return each * mgs_clamp(room / mgs_max(each, 1), 1, wanted);
}

static int64_t blocks_to_launch(const first_attempt *first, const mgs_gpu_batch *batch) {
    const mgs_geometry *geometry = &first->geometry;
    /* Blocks that stay drift apart, until the cache has lost a line by the time that its next system is
     * wanted. */
    if (geometry->work.size > 0 && !geometry->scratch_bytes && mgs_is_interleaved(batch, MGS_A))
        return mgs_min(mgs_divide_up(batch->count, geometry->systems), INT32_MAX);
    return (int64_t)first_blocks(first, batch->count) * (geometry->is_cluster ? MGS_CLUSTER_BLOCKS : 1);
}

/* The cache would not keep the matrices of as many systems as the GPU works on at once. */
static int64_t interleaved_lead(const first_attempt *first) {
    return first->code.loaded.resident_blocks * first->geometry.systems * 3 / 8;
}

static mgs_code launch_second(const mgs_solver *solver, const first_attempt *first, mgs_stream *stream,
                              const mgs_solver_launch *launch, void *scratch, mgs_error *error) {
    mgs_retry_arguments retry = {launch->batch,
                                 launch->scratch,
                                 solver->retry_geometry.shape,
                                 scratch,
                                 mgs_retry_copies_of(&launch->batch),
                                 launch->copies,
                                 solver->retry_geometry.teams};
    int64_t blocks = retry_blocks(solver, first, launch->batch.count);
    if (retry.copies.team_bytes > 0) {
        const int64_t copies = launch->copy_bytes / retry.copies.team_bytes;
        if (copies < 1)
            return mgs_error_set(error, MGS_FAILED, "there is no room for a copy of a suspect system");
        retry.teams = (int32_t)mgs_min(retry.teams, copies);
        blocks = mgs_min(blocks, copies / retry.teams);
    }
    mgs_launch second = solver->retry.loaded.launch;
    second.description = first->retry_description;
    return mgs_kernel_launch(solver->device, stream, second, blocks, &retry, sizeof retry, error);
}

mgs_code mgs_solver_launch_on(const mgs_solver *solver, mgs_stream *stream, const mgs_solver_launch *launch,
                              const mgs_suspects **listed, mgs_error *error) {
    const int64_t count = launch->batch.count;
    const first_attempt *first = solver->current;
    const bool checks = first->geometry.checks && launch->tolerance > 0;
    *listed = checks ? launch->scratch : NULL;
    if (count == 0)
        return MGS_OK;
    void *rest = (char *)launch->scratch + (solver->retry.built_in ? list_bytes(count) : 0);
    const mgs_solve_arguments arguments = {
        launch->batch,   first->geometry.work,           first->geometry.scratch_bytes ? rest : NULL,
        launch->scratch, checks ? launch->tolerance : 0, interleaved_lead(first)};
    MGS_TRY(mgs_kernel_launch(solver->device, stream, first->code.loaded.launch,
                              blocks_to_launch(first, &launch->batch), &arguments, sizeof arguments, error));
    return solver->retry.built_in ? launch_second(solver, first, stream, launch, rest, error) : MGS_OK;
}

mgs_code mgs_solver_enqueue(const mgs_solver *solver, mgs_stream *stream, const mgs_batch *batch,
                            void *scratch, mgs_error *error) {
    const mgs_suspects *listed = NULL;
    return mgs_solver_launch_on(solver, stream, &(mgs_solver_launch){mgs_gpu_batch_of(batch), scratch},
                                &listed, error);
}
