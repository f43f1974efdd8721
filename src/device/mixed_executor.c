#include "device/mixed_executor.h"

#include "device/auxiliary.h"
#include "device/workspace.h"

#include <stdlib.h>

enum { PART_ALIGNMENT = 256 };

struct mgs_mixed_executor {
    mgs_mixed_executor_config config;
    mgs_stream *own_stream;
    void *list;
    mgs_auxiliary *auxiliary; /* null without a check */

    /* The check's worst residual, then the copy of each array from the host, then the solvers' scratch. */
    mgs_workspace *workspace;
    int64_t starts[MGS_ROLES + 1];
    int64_t bytes;
};

static int64_t bytes_of(const mgs_mixed_executor *self, mgs_role role) {
    return mgs_groups_bytes(&self->config.problem, self->config.groups->total, role);
}

mgs_code mgs_mixed_executor_open(const mgs_mixed_executor_config *config, mgs_mixed_executor **executor,
                                 mgs_error *error) {
    mgs_mixed_executor *self = *executor = malloc(sizeof *self);
    if (!self)
        return mgs_error_memory(error, "a plan for mixed sizes");
    *self = (mgs_mixed_executor){*config, .starts = {PART_ALIGNMENT}};
    mgs_device *device = config->device;
    const mgs_groups *groups = config->groups;
    const int64_t list_bytes = (groups->total.index + 1) * (int64_t)sizeof *groups->list;
    MGS_TRY(device->ops->stream_create(device, &self->own_stream, error));
    MGS_TRY(device->ops->allocate(device, list_bytes, &self->list, error));
    MGS_TRY(device->ops->upload(device, self->own_stream, self->list, groups->list, list_bytes, error));
    MGS_TRY(device->ops->stream_finish(device, self->own_stream, error));
    if (config->check)
        MGS_TRY(mgs_auxiliary_open(device, &config->problem, &self->auxiliary, error));

    for (mgs_role role = 0; role < MGS_ROLES; role++)
        self->starts[role + 1] =
            self->starts[role] + (config->from_host ? mgs_round_up(bytes_of(self, role), PART_ALIGNMENT) : 0);
    int64_t scratch_bytes = 0;
    for (int i = 0; i < groups->count; i++)
        scratch_bytes =
            mgs_max(scratch_bytes, mgs_solver_scratch_bytes(config->solvers[i], groups->each[i].count));
    self->bytes = list_bytes + self->starts[MGS_ROLES] + scratch_bytes;
    return mgs_workspace_open(device, self->bytes - list_bytes, false, &self->workspace, error);
}

int64_t mgs_mixed_executor_bytes(const mgs_mixed_executor *executor) {
    return executor->bytes;
}

void mgs_mixed_executor_close(mgs_mixed_executor *executor) {
    if (!executor)
        return;
    mgs_device *device = executor->config.device;
    device->ops->stream_destroy(device, executor->own_stream);
    mgs_workspace_close(executor->workspace);
    mgs_auxiliary_close(executor->auxiliary);
    device->ops->release(device, executor->list);
    free(executor);
}

static mgs_code enqueue_groups(const mgs_mixed_executor *self, mgs_stream *stream, char *memory,
                               const mgs_batch *whole, mgs_error *error) {
    mgs_device *device = self->config.device;
    const mgs_groups *groups = self->config.groups;
    if (groups->listed < groups->total.index) /* no kernel writes the status of an empty system */
        MGS_TRY(device->ops->fill(device, stream, whole->status, 0, bytes_of(self, MGS_STATUS), error));
    for (int i = 0; i < groups->count; i++) {
        mgs_batch batch = *whole;
        batch.problem = groups->each[i].problem;
        batch.count = groups->each[i].count;
        batch.list = (const mgs_listed_system *)self->list + groups->each[i].first;
        MGS_TRY(mgs_solver_enqueue(self->config.solvers[i], stream, &batch, memory + self->starts[MGS_ROLES],
                                   error));
        if (self->auxiliary)
            MGS_TRY(mgs_auxiliary_check(
                self->auxiliary, stream,
                &(mgs_check_arguments){mgs_gpu_batch_of(&batch), *self->config.check, (double *)memory},
                error));
    }
    return MGS_OK;
}

typedef struct call {
    const mgs_mixed_executor *self;
    const mgs_batch *whole;
} call;

static mgs_code enqueue_call(void *given, mgs_stream *stream, char *memory, mgs_error *error) {
    const mgs_mixed_executor *self = ((call *)given)->self;
    const mgs_batch *whole = ((call *)given)->whole;
    if (!self->config.from_host)
        return enqueue_groups(self, stream, memory, whole, error);

    mgs_device *device = self->config.device;
    const mgs_operation operation = self->config.problem.operation;
    mgs_batch copy = *whole;
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const int64_t bytes = role == MGS_GAMMA && whole->shares_gamma ? mgs_dtype_bytes(whole->problem.dtype)
                                                                       : bytes_of(self, role);
        copy.arrays[role] = memory + self->starts[role];
        if (bytes > 0 && mgs_direction_of(operation, role) == MGS_READ)
            MGS_TRY(
                device->ops->upload(device, stream, copy.arrays[role], whole->arrays[role], bytes, error));
    }
    MGS_TRY(enqueue_groups(self, stream, memory, &copy, error));
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        if (bytes_of(self, role) > 0 && mgs_direction_of(operation, role) == MGS_WRITTEN)
            MGS_TRY(device->ops->download(device, stream, whole->arrays[role], copy.arrays[role],
                                          bytes_of(self, role), error));
    return MGS_OK;
}

mgs_code mgs_mixed_executor_run(const mgs_mixed_executor *executor, mgs_stream *stream,
                                const mgs_batch *whole, mgs_error *error) {
    call job = {executor, whole};
    if (!executor->config.from_host)
        return mgs_workspace_use(executor->workspace, stream, enqueue_call, &job, error);
    mgs_device *device = executor->config.device;
    mgs_error later; /* after a failure too, no copy may outlast the call */
    const mgs_code code =
        mgs_workspace_use(executor->workspace, executor->own_stream, enqueue_call, &job, error);
    const mgs_code finished = device->ops->stream_finish(device, executor->own_stream, code ? &later : error);
    return code ? code : finished;
}
