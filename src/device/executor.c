#include "device/executor.h"

#include "device/auxiliary.h"
#include "device/workspace.h"
#include "kernels/cuda/move.h"

#include <stdlib.h>

extern const char mgs_move_image[];

enum { KERNEL_ALIGNMENT = 16, PART_ALIGNMENT = 256 };
#define LEAST_STAGING_BYTES (4 * MGS_MIB)
#define USUAL_STAGING_BYTES (64 * MGS_MIB)
#define MOST_STAGING_BYTES MGS_GIB
#define ANY_COUNT ((int64_t)1 << 48)

struct mgs_device_executor {
    mgs_device *device;
    const mgs_solver *solver;
    mgs_problem problem;
    mgs_block blocks[MGS_ROLES];

    mgs_auxiliary *auxiliary; /* null without a check */
    mgs_check check;
    mgs_loaded_kernel mover;

    int64_t most_staged, most_direct; /* systems in one piece */
    /* The check's worst residual, then each array's staging, then the solver's scratch. */
    mgs_workspace *workspace;
    int64_t starts[MGS_ROLES + 1];
    int64_t workspace_bytes;
};

static int64_t bytes_of(mgs_block block) {
    return block.rows * block.columns * block.entry_bytes;
}

/* Large systems get more room, so that a piece still has one for each multiprocessor. */
static int64_t systems_to_stage(const mgs_device_executor *self, int64_t count) {
    const int64_t bytes = mgs_problem_input_bytes(&self->problem) + mgs_problem_output_bytes(&self->problem);
    const int64_t most = mgs_clamp(self->device->info.limits.multiprocessors, USUAL_STAGING_BYTES / bytes,
                                   MOST_STAGING_BYTES / bytes);
    const int64_t systems = mgs_clamp(count, LEAST_STAGING_BYTES / bytes, most);
    /* Four systems of any array are a multiple of the kernels' alignment. */
    return systems < 4 ? mgs_max(systems, 1) : mgs_round_up(systems, 4);
}

static mgs_code allocate_workspace(mgs_device_executor *self, int64_t count, mgs_error *error) {
    self->most_staged = systems_to_stage(self, count);
    self->most_direct = mgs_round_up(mgs_clamp(count, self->most_staged, ANY_COUNT), 4);
    const int64_t enough =
        mgs_max(mgs_solver_scratch_bytes(self->solver, self->most_direct), USUAL_STAGING_BYTES);
    if (mgs_solver_scratch_bytes(self->solver, ANY_COUNT) <= enough)
        self->most_direct = ANY_COUNT;
    const int64_t scratch_bytes = mgs_solver_scratch_bytes(self->solver, self->most_direct);

    int64_t *starts = self->starts;
    starts[0] = PART_ALIGNMENT;
    for (int i = 0; i < MGS_ROLES; i++) {
        int64_t bytes = 0;
        if (!mgs_multiply(self->most_staged, bytes_of(self->blocks[i]), &bytes) || bytes > ANY_COUNT)
            return mgs_error_memory(error, "a plan's workspace on the GPU");
        starts[i + 1] = starts[i] + mgs_round_up(bytes, PART_ALIGNMENT);
    }
    self->workspace_bytes = starts[MGS_ROLES] + scratch_bytes;
    return mgs_workspace_open(self->device, self->workspace_bytes, &self->workspace, error);
}

mgs_code mgs_device_executor_open(mgs_device *device, const mgs_problem *problem, const mgs_solver *solver,
                                  const mgs_check *check, int64_t count, mgs_device_executor **executor,
                                  mgs_error *error) {
    mgs_device_executor *self = *executor = malloc(sizeof *self);
    if (!self)
        return mgs_error_memory(error, "a plan for device memory");
    *self = (mgs_device_executor){device, solver, *problem};
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        self->blocks[role] = mgs_block_of(problem, role);
    const mgs_launch shape = {.threads = MGS_MOVE_THREADS, .description = "moving arrays"};
    MGS_TRY(mgs_kernel_load(device, mgs_move_image, "mgs_move_arrays", problem, shape, &self->mover, error));
    if (check && mgs_operation_has_residual(problem->operation)) {
        self->check = *check;
        MGS_TRY(mgs_auxiliary_open(device, problem, &self->auxiliary, error));
    }
    return allocate_workspace(self, count, error);
}

int64_t mgs_device_executor_bytes(const mgs_device_executor *executor) {
    return executor->workspace_bytes;
}

void mgs_device_executor_close(mgs_device_executor *executor) {
    if (!executor)
        return;
    mgs_workspace_close(executor->workspace);
    executor->device->ops->module_unload(executor->device, executor->mover.module);
    mgs_auxiliary_close(executor->auxiliary);
    free(executor);
}

/* The kernels read such an array's one entry themselves, so it forces no pieces on the others. */
static bool is_shared_gamma(const mgs_device_executor *self, const mgs_operands *operands, mgs_role role) {
    const mgs_operand *operand = &operands->arrays[role];
    return role == MGS_GAMMA && operand->data && operand->batch_stride == 0 &&
           (uintptr_t)operand->data % self->blocks[role].entry_bytes == 0;
}

/* Whether the kernels can take an array as it lies, from system `first` on. Work in place gets a staged x. */
static bool is_direct(const mgs_device_executor *self, const mgs_operands *operands, mgs_role role,
                      int64_t first) {
    const mgs_operand *operand = &operands->arrays[role];
    const mgs_block block = self->blocks[role];
    if (bytes_of(block) == 0 || is_shared_gamma(self, operands, role))
        return true;
    if (!operand->data || !mgs_operand_is_packed(operand, block, operands->count))
        return false;
    if (role == MGS_X && mgs_operands_are_in_place(operands))
        return false;
    return mgs_operation_row_of(self->problem.operation)->arrays[role].element == MGS_INTEGERS ||
           ((uintptr_t)operand->data + first * bytes_of(block)) % KERNEL_ALIGNMENT == 0;
}

static mgs_code move(const mgs_device_executor *self, mgs_stream *stream, const mgs_move_arguments *arguments,
                     mgs_error *error) {
    int64_t entries = 0;
    for (int i = 0; i < arguments->move_count; i++)
        entries = mgs_max(entries, mgs_move_entries(&arguments->moves[i], arguments->count));
    if (entries == 0)
        return MGS_OK;
    const int64_t blocks = mgs_min(mgs_divide_up(entries, MGS_MOVE_THREADS), self->mover.resident_blocks);
    mgs_launch launch = self->mover.launch;
    launch.description = arguments->unpacks ? "unpacking results" : "packing inputs";
    return mgs_kernel_launch(self->device, stream, launch, blocks, arguments, sizeof *arguments, error);
}

static mgs_code enqueue_piece(const mgs_device_executor *self, mgs_stream *stream, char *memory,
                              const mgs_operands *operands, int64_t first, int64_t count, mgs_error *error) {
    mgs_move_arguments inputs = {first, count, false}, outputs = {first, count, true};
    mgs_check_arguments work = {{self->problem, count}, self->check, (double *)memory};
    void **at = work.batch.arrays;
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const mgs_operand *operand = &operands->arrays[role];
        const mgs_block block = self->blocks[role];
        at[role] = memory + self->starts[role];
        if (bytes_of(block) == 0 || !mgs_operand_is_given(operand))
            continue;
        if (is_direct(self, operands, role, first)) {
            at[role] = mgs_operand_system(operand, block.entry_bytes, first);
            work.batch.shares_gamma |= is_shared_gamma(self, operands, role);
            continue;
        }
        mgs_move_arguments *list =
            mgs_direction_of(self->problem.operation, role) == MGS_READ ? &inputs : &outputs;
        list->moves[list->move_count++] = (mgs_move){*operand, block, at[role]};
    }

    work.check.first += first;
    MGS_TRY(move(self, stream, &inputs, error));
    MGS_TRY(mgs_solver_enqueue(self->solver, stream, &work.batch, memory + self->starts[MGS_ROLES], error));
    if (self->auxiliary)
        MGS_TRY(mgs_auxiliary_check(self->auxiliary, stream, &work, error));
    return move(self, stream, &outputs, error);
}

typedef struct call {
    const mgs_device_executor *self;
    const mgs_operands *operands;
} call;

static mgs_code enqueue_call(void *given, mgs_stream *stream, char *memory, mgs_error *error) {
    const mgs_device_executor *self = ((call *)given)->self;
    const mgs_operands *operands = ((call *)given)->operands;
    int64_t most = self->most_direct;
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        if (!is_direct(self, operands, role, 0))
            most = self->most_staged;
    for (int64_t first = 0; first < operands->count; first += most)
        MGS_TRY(enqueue_piece(self, stream, memory, operands, first, mgs_min(most, operands->count - first),
                              error));
    return MGS_OK;
}

mgs_code mgs_device_executor_enqueue(const mgs_device_executor *executor, mgs_stream *stream,
                                     const mgs_operands *operands, mgs_error *error) {
    return mgs_workspace_use(executor->workspace, stream, enqueue_call, &(call){executor, operands}, error);
}
