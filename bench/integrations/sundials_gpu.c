/* Both solvers keep everything on the GPU, and wait for it at the end of each call. */
#include "bench/integrations/sundials.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <stdlib.h>

typedef struct device_array {
    sunindextype length;
    double *data;
} device_array;

typedef struct gpu_run {
    const mgs_newton_work *work;
    SUNMatrix matrix;
    SUNLinearSolver solver;
    device_array b, x;
    N_Vector b_vector, x_vector;
    cublasHandle_t handle;
    double **matrices, **solutions;
    int *pivots, *info;
} gpu_run;

static void check(cudaError_t code) {
    mgs_require(code == cudaSuccess, cudaGetErrorString(code));
}

static void *allocate(size_t bytes) {
    void *memory = NULL;
    check(cudaMalloc(&memory, bytes));
    return memory;
}

static sunindextype length_of(N_Vector vector) {
    return ((device_array *)vector->content)->length;
}

static double *data_of(N_Vector vector) {
    return ((device_array *)vector->content)->data;
}

/* All that the solver asks of a device vector. */
static N_Vector new_vector(device_array *array, int64_t length, SUNContext sundials) {
    *array = (device_array){length, allocate(sizeof(double) * length)};
    N_Vector vector = N_VNewEmpty(sundials);
    vector->content = array;
    vector->ops->nvgetlength = length_of;
    vector->ops->nvgetdevicearraypointer = data_of;
    return vector;
}

static double **new_pointers(double *first, int64_t stride, int64_t count) {
    double **on_device = allocate(sizeof(double *) * count), **list = malloc(sizeof(double *) * count);
    mgs_require(list, "out of memory");
    for (int64_t i = 0; i < count; i++)
        list[i] = first + i * stride;
    check(cudaMemcpy(on_device, list, sizeof(double *) * count, cudaMemcpyDefault));
    free(list);
    return on_device;
}

static void restore(void *self) {
    const gpu_run *run = self;
    check(cudaMemcpy(mgsolve_sundials_data(run->matrix), run->work->matrices,
                     sizeof(double) * run->b.length * run->work->n, cudaMemcpyDefault));
    check(cudaDeviceSynchronize());
}

static void call_ours(void *self, bool setup) {
    const gpu_run *run = self;
    mgs_require(!(setup ? SUNLinSolSetup(run->solver, run->matrix)
                        : SUNLinSolSolve(run->solver, run->matrix, run->x_vector, run->b_vector, 0)),
                mgsolve_sundials_message());
}

static void call_cublas(void *self, bool setup) {
    const gpu_run *run = self;
    const int n = (int)run->work->n, cells = (int)run->work->cells;
    int invalid = 0;
    if (!setup)
        check(cudaMemcpyAsync(run->x.data, run->b.data, sizeof(double) * run->b.length, cudaMemcpyDefault,
                              NULL));
    const cublasStatus_t status =
        setup ? cublasDgetrfBatched(run->handle, n, run->matrices, n, run->pivots, run->info, cells)
              : cublasDgetrsBatched(run->handle, CUBLAS_OP_N, n, 1, (const double *const *)run->matrices, n,
                                    run->pivots, run->solutions, n, &invalid, cells);
    mgs_require(status == CUBLAS_STATUS_SUCCESS, cublasGetStatusString(status));
    check(cudaDeviceSynchronize());
}

bool mgs_newton_time_gpu(const mgs_newton_work *work, SUNContext sundials, mgs_newton_result *ours,
                         mgs_newton_result *cublas) {
    const int64_t n = work->n, cells = work->cells, bytes = (int64_t)sizeof(double) * cells * n;
    int gpus = 0;
    if (cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0)
        return false;
    gpu_run run = {work, mgsolve_sundials_matrix(cells, n, MGSOLVE_DEVICE, NULL, sundials)};
    mgs_require(run.matrix, mgsolve_sundials_message());
    run.b_vector = new_vector(&run.b, cells * n, sundials);
    run.x_vector = new_vector(&run.x, cells * n, sundials);
    run.solver = mgsolve_sundials_solver(NULL, run.x_vector, run.matrix, sundials);
    mgs_require(run.solver, mgsolve_sundials_message());
    mgs_require(cublasCreate(&run.handle) == CUBLAS_STATUS_SUCCESS, "cuBLAS did not start");
    run.matrices = new_pointers(mgsolve_sundials_data(run.matrix), n * n, cells);
    run.solutions = new_pointers(run.x.data, n, cells);
    run.pivots = allocate(sizeof(int) * cells * n);
    run.info = allocate(sizeof(int) * cells);
    check(cudaMemcpy(run.b.data, work->rhs, bytes, cudaMemcpyDefault));

    mgs_newton_time(work, restore, call_ours, &run, ours);
    check(cudaMemcpy(ours->x, run.x.data, bytes, cudaMemcpyDefault));
    mgs_newton_time(work, restore, call_cublas, &run, cublas);
    check(cudaMemcpy(cublas->x, run.x.data, bytes, cudaMemcpyDefault));

    void *arrays[] = {run.b.data, run.x.data, run.matrices, run.solutions, run.pivots, run.info};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        cudaFree(arrays[i]);
    cublasDestroy(run.handle);
    SUNLinSolFree(run.solver);
    SUNMatDestroy(run.matrix);
    N_VFreeEmpty(run.b_vector);
    N_VFreeEmpty(run.x_vector);
    return true;
}
