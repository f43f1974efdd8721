/* cuSOLVER: potrfBatched and potrsBatched, which takes one right-hand side. */
#include "bench/level_gpu.h"

#include <cuda_runtime_api.h>
#include <cusolverDn.h>
#include <limits.h>
#include <stdlib.h>

typedef struct cusolver_state {
    mgs_gpu_task task;
    void *matrices, *solutions; /* arrays of pointers */
    void *bad_argument;         /* an int */
} cusolver_state;

static mgs_code checked(cusolverStatus_t status, const char *call, mgs_error *error) {
    return status ? mgs_error_set(error, MGS_FAILED, "%s failed with status %d", call, (int)status) : MGS_OK;
}

static mgs_code begin(const mgs_gpu_task *task, void **state, mgs_error *error) {
    const mgs_batch *batch = &task->batch;
    if (batch->problem.nrhs > 1 || batch->count > INT_MAX)
        return MGS_OK;
    const cudaError_t selected = cudaSetDevice(task->device->info.ordinal);
    if (selected != cudaSuccess)
        return mgs_error_set(error, MGS_FAILED, "cudaSetDevice failed: %s", cudaGetErrorString(selected));
    cusolverDnHandle_t handle = *task->kept;
    if (!handle)
        MGS_TRY(checked(cusolverDnCreate(&handle), "cusolverDnCreate", error));
    *task->kept = handle;
    MGS_TRY(checked(cusolverDnSetStream(handle, (cudaStream_t)task->stream), "cusolverDnSetStream", error));

    cusolver_state *self = *state = calloc(1, sizeof *self);
    if (!self)
        return mgs_error_memory(error, "cuSOLVER");
    self->task = *task;
    MGS_TRY(mgs_gpu_list_pointers(task, batch->a, mgs_problem_matrix_bytes(&batch->problem), &self->matrices,
                                  error));
    MGS_TRY(mgs_gpu_list_pointers(task, batch->x, mgs_problem_rhs_bytes(&batch->problem), &self->solutions,
                                  error));
    return task->device->ops->allocate(task->device, sizeof(int), &self->bad_argument, error);
}

/* Calls the routine of the batch's type, such as cusolverDnDpotrfBatched. */
#define CALL(routine, ...)                                                                                   \
    MGS_TRY(checked(dtype == MGS_FLOAT32     ? cusolverDnS##routine(__VA_ARGS__)                             \
                    : dtype == MGS_FLOAT64   ? cusolverDnD##routine(__VA_ARGS__)                             \
                    : dtype == MGS_COMPLEX64 ? cusolverDnC##routine(__VA_ARGS__)                             \
                                             : cusolverDnZ##routine(__VA_ARGS__),                            \
                    #routine, error))

static mgs_code solve(void *state, mgs_error *error) {
    const cusolver_state *self = state;
    const mgs_batch *batch = &self->task.batch;
    const mgs_dtype dtype = batch->problem.dtype;
    const int n = batch->problem.n, count = (int)batch->count;
    cusolverDnHandle_t handle = *self->task.kept;
    if (!mgs_operation_reads_factors(batch->problem.operation))
        CALL(potrfBatched, handle, CUBLAS_FILL_MODE_LOWER, n, self->matrices, n, batch->status, count);
    if (batch->problem.nrhs > 0)
        CALL(potrsBatched, handle, CUBLAS_FILL_MODE_LOWER, n, 1, self->matrices, n, self->solutions, n,
             self->bad_argument, count);
    return MGS_OK;
}

static void end(void *state) {
    cusolver_state *self = state;
    mgs_device *device = self->task.device;
    cusolverDnSetStream(*self->task.kept, NULL); /* the task's stream is about to go */
    device->ops->release(device, self->matrices);
    device->ops->release(device, self->solutions);
    device->ops->release(device, self->bad_argument);
    free(self);
}

static void release(void *kept) {
    cusolverDnDestroy(kept);
}

const mgs_gpu_peer mgs_peer_cusolver = {begin, solve, end, release};
