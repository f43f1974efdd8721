#include "device/auxiliary.h"

#include <stdio.h>
#include <stdlib.h>

extern const char mgs_check_image[], mgs_generate_image[];

struct mgs_auxiliary {
    mgs_device *device;
    mgs_loaded_kernel check, settle, generate; /* the first two are in one module */
};

static mgs_code prepare(mgs_device *device, const void *image, const char *name, const mgs_problem *problem,
                        mgs_loaded_kernel *loaded, mgs_error *error) {
    const mgs_launch shape = {.threads = MGS_AUXILIARY_THREADS, .description = name};
    return mgs_kernel_load(device, image, name, problem, shape, loaded, error);
}

mgs_code mgs_auxiliary_open(mgs_device *device, const mgs_problem *problem, mgs_auxiliary **auxiliary,
                            mgs_error *error) {
    mgs_auxiliary *self = *auxiliary = calloc(1, sizeof *self);
    if (!self)
        return mgs_error_memory(error, "the check and generator kernels");
    self->device = device;
    char check_name[48];
    snprintf(check_name, sizeof check_name, "mgs_check_%s_%s", problem->nrhs == 1 ? "one" : "many",
             mgs_dtype_name(problem->dtype));
    MGS_TRY(prepare(device, mgs_check_image, check_name, problem, &self->check, error));
    self->settle.module = self->check.module;
    MGS_TRY(prepare(device, NULL, "mgs_check_settle", problem, &self->settle, error));
    return prepare(device, mgs_generate_image, "mgs_generate", problem, &self->generate, error);
}

void mgs_auxiliary_close(mgs_auxiliary *auxiliary) {
    if (!auxiliary)
        return;
    auxiliary->device->ops->module_unload(auxiliary->device, auxiliary->check.module);
    auxiliary->device->ops->module_unload(auxiliary->device, auxiliary->generate.module);
    free(auxiliary);
}

/* The kernels loop over what the GPU does not hold at once. */
static mgs_code enqueue(mgs_device *device, mgs_stream *stream, const mgs_loaded_kernel *loaded,
                        int64_t items, int lanes, const void *arguments, int arguments_bytes,
                        mgs_error *error) {
    if (items == 0)
        return MGS_OK;
    const int64_t blocks =
        mgs_min(mgs_divide_up(items, MGS_AUXILIARY_THREADS / lanes), loaded->resident_blocks);
    return mgs_kernel_launch(device, stream, loaded->launch, blocks, arguments, arguments_bytes, error);
}

mgs_code mgs_auxiliary_check(const mgs_auxiliary *auxiliary, mgs_stream *stream,
                             const mgs_check_arguments *arguments, mgs_error *error) {
    const mgs_check_cut cut = mgs_check_cut_batch(&arguments->batch, &arguments->check);
    MGS_TRY(enqueue(auxiliary->device, stream, &auxiliary->check, cut.items, cut.lanes, arguments,
                    sizeof *arguments, error));
    if (cut.items == 0 || cut.items_per_system == 1)
        return MGS_OK;
    return enqueue(auxiliary->device, stream, &auxiliary->settle, arguments->batch.count, 1, arguments,
                   sizeof *arguments, error);
}

mgs_code mgs_auxiliary_generate(const mgs_auxiliary *auxiliary, mgs_stream *stream,
                                const mgs_generate_arguments *arguments, mgs_error *error) {
    const mgs_generate_cut cut = mgs_generate_cut_batch(arguments);
    return enqueue(auxiliary->device, stream, &auxiliary->generate, cut.items, cut.lanes, arguments,
                   sizeof *arguments, error);
}
