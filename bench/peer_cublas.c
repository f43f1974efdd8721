/* cuBLAS: getrfBatched, getrsBatched, getriBatched and gelsBatched as the operation needs them, or
 * matinvBatched. */
#include "bench/level_gpu.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <limits.h>
#include <stdlib.h>

enum { LARGEST_MATINV = 32 };

typedef struct cublas_state {
    mgs_gpu_task task;
    cublasHandle_t handle;
    int64_t per_call;           /* cuBLAS counts systems and pivots in an int */
    void *matrices, *solutions; /* arrays of pointers */
    void *pivots;               /* null if the batch has them */
    bool direct;                /* matinvBatched */
} cublas_state;

static mgs_code checked(cublasStatus_t status, const char *call, mgs_error *error) {
    if (status == CUBLAS_STATUS_SUCCESS)
        return MGS_OK;
    return mgs_error_set(error, MGS_FAILED, "%s failed: %s", call, cublasGetStatusString(status));
}

static mgs_code begin(const mgs_gpu_task *task, void **state, mgs_error *error) {
    const mgs_batch *batch = &task->batch;
    const mgs_problem *problem = &batch->problem;
    if (problem->nrhs * problem->n > INT_MAX)
        return MGS_OK;
    const cudaError_t selected = cudaSetDevice(task->device->info.ordinal);
    if (selected != cudaSuccess)
        return mgs_error_set(error, MGS_FAILED, "cudaSetDevice failed: %s", cudaGetErrorString(selected));
    cublasHandle_t handle = *task->kept;
    if (!handle)
        MGS_TRY(checked(cublasCreate(&handle), "cublasCreate", error));
    *task->kept = handle;
    MGS_TRY(checked(cublasSetStream(handle, (cudaStream_t)task->stream), "cublasSetStream", error));

    cublas_state *self = *state = calloc(1, sizeof *self);
    if (!self)
        return mgs_error_memory(error, "cuBLAS");
    *self = (cublas_state){.task = *task, .handle = handle, .per_call = INT_MAX / problem->n};
    MGS_TRY(mgs_gpu_list_pointers(task, batch->a, mgs_problem_matrix_bytes(problem), &self->matrices, error));
    MGS_TRY(mgs_gpu_list_pointers(task, batch->x,
                                  mgs_max(mgs_problem_result_bytes(problem), mgs_problem_rhs_bytes(problem)),
                                  &self->solutions, error));
    if (batch->pivots)
        return MGS_OK;
    return task->device->ops->allocate(task->device, batch->count * problem->n * (int64_t)sizeof(int),
                                       &self->pivots, error);
}

static mgs_code begin_matinv(const mgs_gpu_task *task, void **state, mgs_error *error) {
    if (task->batch.problem.n > LARGEST_MATINV)
        return MGS_OK;
    MGS_TRY(begin(task, state, error));
    ((cublas_state *)*state)->direct = true;
    return MGS_OK;
}

/* Calls the routine of the batch's type, such as cublasDgetrfBatched. */
#define CALL(routine, ...)                                                                                   \
    MGS_TRY(checked(dtype == MGS_FLOAT32     ? cublasS##routine(self->handle, __VA_ARGS__)                   \
                    : dtype == MGS_FLOAT64   ? cublasD##routine(self->handle, __VA_ARGS__)                   \
                    : dtype == MGS_COMPLEX64 ? cublasC##routine(self->handle, __VA_ARGS__)                   \
                                             : cublasZ##routine(self->handle, __VA_ARGS__),                  \
                    #routine, error))

static mgs_code solve(void *state, mgs_error *error) {
    const cublas_state *self = state;
    const mgs_batch *batch = &self->task.batch;
    const mgs_dtype dtype = batch->problem.dtype;
    const mgs_operation operation = batch->problem.operation;
    const int m = batch->problem.m, n = batch->problem.n, nrhs = (int)batch->problem.nrhs;
    for (int64_t done = 0; done < batch->count; done += self->per_call) {
        const int count = (int)mgs_min(batch->count - done, self->per_call);
        void *a = (void **)self->matrices + done, *x = (void **)self->solutions + done;
        int *pivots = batch->pivots ? batch->pivots + done * n : self->pivots, *info = batch->status + done;
        int bad_argument = 0; /* which the call's own status reports too */
        if (m) {
            CALL(gelsBatched, CUBLAS_OP_N, m, n, nrhs, a, m, x, m, &bad_argument, info, count);
            continue;
        }
        if (self->direct)
            CALL(matinvBatched, n, a, n, x, n, info, count);
        else if (operation != MGS_OPERATION_LU_SOLVE)
            CALL(getrfBatched, n, a, n, pivots, info, count);
        if (operation == MGS_OPERATION_INVERSE && !self->direct)
            CALL(getriBatched, n, a, n, pivots, x, n, info, count);
        if (mgs_operation_takes_rhs(operation))
            CALL(getrsBatched, CUBLAS_OP_N, n, nrhs, a, n, pivots, x, n, &bad_argument, count);
    }
    return MGS_OK;
}

static void end(void *state) {
    cublas_state *self = state;
    mgs_device *device = self->task.device;
    cublasSetStream(self->handle, NULL); /* the task's stream is about to go */
    device->ops->release(device, self->matrices);
    device->ops->release(device, self->solutions);
    device->ops->release(device, self->pivots);
    free(self);
}

static void release(void *kept) {
    cublasDestroy(kept);
}

const mgs_gpu_peer mgs_peer_cublas = {begin, solve, end, release};
const mgs_gpu_peer mgs_peer_matinv = {begin_matinv, solve, end, release, true};
