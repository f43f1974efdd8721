#include "device/auxiliary.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

extern const char mgs_check_image[], mgs_generate_image[];

typedef struct loaded_kernel {
    mgs_kernel *kernel;
    int64_t most_blocks; /* what the GPU holds at once; the kernels loop over the rest */
    char description[128];
} loaded_kernel;

struct mgs_auxiliary {
    mgs_device *device;
    mgs_module *check_module, *generate_module;
    loaded_kernel check, settle, generate;
};

static mgs_code prepare(mgs_device *device, mgs_module *module, const char *name, const mgs_problem *problem,
                        loaded_kernel *loaded, mgs_error *error) {
    int resident_blocks = 0;
    MGS_TRY(device->ops->kernel_prepare(device, module, name, MGS_AUXILIARY_THREADS, 0, &loaded->kernel,
                                        &resident_blocks, error));
    loaded->most_blocks = (int64_t)resident_blocks * device->info.limits.multiprocessors;
    snprintf(loaded->description, sizeof loaded->description, "%s (%s, n = %d, nrhs = %" PRId64 ", %s-major)",
             name, mgs_dtype_name(problem->dtype), problem->n, problem->nrhs,
             problem->layout == MGS_ROW_MAJOR ? "row" : "column");
    return MGS_OK;
}

static mgs_code load(mgs_auxiliary *self, const mgs_problem *problem, mgs_error *error) {
    mgs_device *device = self->device;
    char check_name[48];
    snprintf(check_name, sizeof check_name, "mgs_check_%s_%s", problem->nrhs == 1 ? "one" : "many",
             mgs_dtype_name(problem->dtype));
    MGS_TRY(device->ops->module_load(device, mgs_check_image, &self->check_module, error));
    MGS_TRY(device->ops->module_load(device, mgs_generate_image, &self->generate_module, error));
    MGS_TRY(prepare(device, self->check_module, check_name, problem, &self->check, error));
    MGS_TRY(prepare(device, self->check_module, "mgs_check_settle", problem, &self->settle, error));
    return prepare(device, self->generate_module, "mgs_generate", problem, &self->generate, error);
}

mgs_code mgs_auxiliary_open(mgs_device *device, const mgs_problem *problem, mgs_auxiliary **auxiliary,
                            mgs_error *error) {
    *auxiliary = NULL;
    mgs_auxiliary *self = calloc(1, sizeof *self);
    if (!self)
        return mgs_error_memory(error, "the check and generator kernels");
    self->device = device;
    mgs_code code = load(self, problem, error);
    if (code == MGS_OK)
        *auxiliary = self;
    else
        mgs_auxiliary_close(self);
    return code;
}

void mgs_auxiliary_close(mgs_auxiliary *auxiliary) {
    if (!auxiliary)
        return;
    auxiliary->device->ops->module_unload(auxiliary->device, auxiliary->check_module);
    auxiliary->device->ops->module_unload(auxiliary->device, auxiliary->generate_module);
    free(auxiliary);
}

static mgs_code enqueue(mgs_device *device, mgs_stream *stream, const loaded_kernel *loaded, int64_t items,
                        int lanes, const void *arguments, int arguments_bytes, mgs_error *error) {
    if (items == 0)
        return MGS_OK;
    const int64_t blocks = mgs_divide_up(items, MGS_AUXILIARY_THREADS / lanes);
    const mgs_launch launch = {.kernel = loaded->kernel,
                               .blocks = (int)mgs_min(blocks, loaded->most_blocks),
                               .threads = MGS_AUXILIARY_THREADS,
                               .arguments = arguments,
                               .arguments_bytes = arguments_bytes,
                               .description = loaded->description};
    return device->ops->launch(device, stream, &launch, error);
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
