#include "device/executor.h"

#include "device/auxiliary.h"
#include "device/workspace.h"
#include "kernels/cuda/move.h"
#include "kernels/cuda/registry.h"

#include <stdlib.h>

extern const char mgs_move_image[];

enum { PART_ALIGNMENT = 256 };
#define LEAST_PIECE_BYTES (4 * MGS_MIB)
#define USUAL_PIECE_BYTES (64 * MGS_MIB)
#define MOST_PIECE_BYTES MGS_GIB
#define ANY_COUNT ((int64_t)1 << 48)
/* With fewer entries in all matrices, or fewer systems for each multiprocessor, the problem's own kernel ends
 * about as soon as one matrix has been factored. */
#define ONE_MATRIX_LEAST_WAVES ((int64_t)3)
#define ONE_MATRIX_LEAST_ENTRIES ((int64_t)1 << 23)

/* The parts of the workspace. The check's worst residual comes before them. */
enum { STAGED_X, SUSPECTS_COPIES, SCRATCH, PARTS };

struct mgs_device_executor {
    mgs_device *device;
    const mgs_solver *solver;
    mgs_solver *one_matrix, *cluster; /* null if the problem has no such kernel */
    mgs_problem problem;

    mgs_auxiliary *auxiliary; /* null without a check */
    mgs_check check;
    mgs_loaded_kernel unpack; /* loaded only if x may need staging */

    int64_t most_staged, most_direct; /* systems in one piece */
    mgs_workspace *workspace;
    int64_t starts[PARTS + 1];
};

/* Large systems get more room, so that a piece still has one for each multiprocessor. */
static int64_t systems_to_stage(const mgs_device_executor *self, int64_t count) {
    const int64_t bytes = mgs_problem_input_bytes(&self->problem) + mgs_problem_output_bytes(&self->problem);
    const int64_t most = mgs_clamp(self->device->info.limits.multiprocessors, USUAL_PIECE_BYTES / bytes,
                                   MOST_PIECE_BYTES / bytes);
    const int64_t systems = mgs_clamp(count, LEAST_PIECE_BYTES / bytes, most);
    /* Four systems of any array are a whole number of vectors. */
    return systems < 4 ? mgs_max(systems, 1) : mgs_round_up(systems, 4);
}

static int64_t most_for_clusters(const mgs_device_executor *self) {
    return mgs_clusters_in(self->device->info.limits.multiprocessors);
}

static int64_t scratch_bytes(const mgs_device_executor *self, int64_t count) {
    const int64_t of_one_matrix = self->one_matrix ? mgs_solver_scratch_bytes(self->one_matrix, count) : 0;
    const int64_t of_cluster =
        self->cluster ? mgs_solver_scratch_bytes(self->cluster, mgs_min(count, most_for_clusters(self))) : 0;
    return mgs_max(mgs_solver_scratch_bytes(self->solver, count), mgs_max(of_one_matrix, of_cluster));
}

static mgs_code allocate_workspace(mgs_device_executor *self, int64_t count, bool one_stream,
                                   mgs_error *error) {
    self->most_staged = systems_to_stage(self, count);
    self->most_direct = mgs_round_up(mgs_clamp(count, self->most_staged, ANY_COUNT), 4);
    if (scratch_bytes(self, ANY_COUNT) <= mgs_max(scratch_bytes(self, self->most_direct), USUAL_PIECE_BYTES))
        self->most_direct = ANY_COUNT;
    const int64_t bytes[PARTS] = {
        [STAGED_X] = self->unpack.module ? self->most_staged * mgs_problem_result_bytes(&self->problem) : 0,
        [SUSPECTS_COPIES] = mgs_solver_copy_bytes(self->solver, mgs_max(count, self->most_staged)),
        [SCRATCH] = scratch_bytes(self, self->most_direct)};
    self->starts[0] = PART_ALIGNMENT;
    for (int i = 0; i < PARTS; i++) {
        if (bytes[i] > ANY_COUNT)
            return mgs_error_memory(error, "a plan's workspace on the GPU");
        self->starts[i + 1] = self->starts[i] + mgs_round_up(bytes[i], PART_ALIGNMENT);
    }
    return mgs_workspace_open(self->device, self->starts[PARTS], one_stream, &self->workspace, error);
}

/* The check needs the input that work in place would destroy. */
static bool must_stage_x(const mgs_device_executor *self, const mgs_solver *solver, bool ever) {
    return mgs_problem_result_bytes(&self->problem) > 0 &&
           (self->auxiliary || !mgs_solver_works_in_place(solver, ever));
}

static mgs_code open_with(const mgs_device_executor *self, uint32_t extra, mgs_solver **solver,
                          mgs_error *error) {
    mgs_problem problem = self->problem;
    problem.extras |= extra;
    return mgs_solver_open_beside(self->device, &problem, &self->solver, 1, solver, error);
}

mgs_code mgs_device_executor_open(mgs_device *device, const mgs_problem *problem, const mgs_solver *solver,
                                  const mgs_check *check, int64_t count, bool one_stream,
                                  mgs_device_executor **executor, mgs_error *error) {
    mgs_device_executor *self = *executor = malloc(sizeof *self);
    if (!self)
        return mgs_error_memory(error, "a plan for device memory");
    *self = (mgs_device_executor){device, solver, .problem = *problem};
    if (check && mgs_operation_has_residual(problem->operation)) {
        self->check = *check;
        MGS_TRY(mgs_auxiliary_open(device, problem, &self->auxiliary, error));
    }
    if (mgs_registry_takes_one_matrix(problem))
        MGS_TRY(open_with(self, MGS_EXTRA_ONE_MATRIX, &self->one_matrix, error));
    if (mgs_registry_takes_cluster(problem, &device->info.limits))
        MGS_TRY(open_with(self, MGS_EXTRA_CLUSTER, &self->cluster, error));
    const mgs_launch shape = {.threads = MGS_MOVE_THREADS, .description = "unpacking results"};
    if (must_stage_x(self, solver, true))
        MGS_TRY(mgs_kernel_load(device, mgs_move_image, "mgs_unpack", problem, shape, &self->unpack, error));
    return allocate_workspace(self, count, one_stream, error);
}

int64_t mgs_device_executor_bytes(const mgs_device_executor *executor) {
    return executor->starts[PARTS];
}

void mgs_device_executor_close(mgs_device_executor *executor) {
    if (!executor)
        return;
    mgs_workspace_close(executor->workspace);
    executor->device->ops->module_unload(executor->device, executor->unpack.module);
    mgs_solver_close(executor->one_matrix);
    mgs_solver_close(executor->cluster);
    mgs_auxiliary_close(executor->auxiliary);
    free(executor);
}

static const mgs_solver *solver_for(const mgs_device_executor *self, const mgs_operands *operands) {
    if (self->cluster && operands->count <= most_for_clusters(self))
        return self->cluster;
    const bool has_one_matrix =
        mgs_operand_is_shared(&operands->arrays[MGS_A]) &&
        (!mgs_problem_has(&self->problem, MGS_GAMMA) || mgs_operand_is_shared(&operands->arrays[MGS_GAMMA]));
    const int64_t least = mgs_max(ONE_MATRIX_LEAST_ENTRIES / self->problem.n / self->problem.n,
                                  ONE_MATRIX_LEAST_WAVES * self->device->info.limits.multiprocessors);
    return self->one_matrix && has_one_matrix && operands->count >= least ? self->one_matrix : self->solver;
}

typedef struct call {
    const mgs_device_executor *self;
    const mgs_operands *operands;
    const mgs_solver *solver;
    bool stages_x;
} call;

static mgs_code enqueue_piece(const call *job, mgs_stream *stream, char *memory, int64_t first, int64_t count,
                              mgs_error *error) {
    const mgs_device_executor *self = job->self;
    const int64_t *starts = self->starts;
    mgs_solver_launch launch = {mgs_gpu_batch_of_operands(job->operands, first, count),
                                memory + starts[SCRATCH], memory + starts[SUSPECTS_COPIES],
                                starts[SCRATCH] - starts[SUSPECTS_COPIES],
                                self->check.period == 1 ? self->check.tolerance : 0};
    const mgs_block block = mgs_block_of(&self->problem, MGS_X);
    const mgs_operand x = launch.batch.arrays[MGS_X];
    if (job->stages_x) {
        launch.batch.arrays[MGS_X] = mgs_operand_packed(memory + starts[STAGED_X], block);
        launch.batch.packed |= 1U << MGS_X;
        launch.batch.interleaved &= ~(1U << MGS_X);
        launch.batch.in_place = false;
    }

    const mgs_suspects *listed = NULL;
    MGS_TRY(mgs_solver_launch_on(job->solver, stream, &launch, &listed, error));
    if (self->auxiliary) {
        mgs_check_arguments work = {launch.batch, self->check, (double *)memory, listed};
        work.check.first += first;
        MGS_TRY(mgs_auxiliary_check(self->auxiliary, stream, &work, error));
    }
    if (!job->stages_x)
        return MGS_OK;
    const mgs_unpack_arguments results = {x, block, count, memory + starts[STAGED_X]};
    const int64_t blocks = mgs_divide_up(count * block.rows * block.columns, MGS_MOVE_THREADS);
    return mgs_kernel_launch(self->device, stream, self->unpack.launch,
                             mgs_min(blocks, self->unpack.resident_blocks), &results, sizeof results, error);
}

static mgs_code enqueue_call(void *given, mgs_stream *stream, char *memory, mgs_error *error) {
    const call *job = given;
    const int64_t count = job->operands->count;
    const int64_t most = job->stages_x ? job->self->most_staged : job->self->most_direct;
    for (int64_t first = 0; first < count; first += most)
        MGS_TRY(enqueue_piece(job, stream, memory, first, mgs_min(most, count - first), error));
    return MGS_OK;
}

mgs_code mgs_device_executor_enqueue(const mgs_device_executor *executor, mgs_stream *stream,
                                     const mgs_operands *operands, mgs_error *error) {
    const mgs_solver *solver = solver_for(executor, operands);
    call job = {executor, operands, solver,
                mgs_operands_may_be_in_place(operands) && must_stage_x(executor, solver, false)};
    return mgs_workspace_use(executor->workspace, stream, enqueue_call, &job, error);
}
