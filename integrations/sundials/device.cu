#include "integrations/sundials/storage.h"

namespace {

constexpr int THREADS = 256, MOST_GROUPS = 1 << 16;

const char *cause(cudaError_t code) {
    return code == cudaSuccess ? nullptr : cudaGetErrorString(code);
}

cudaStream_t stream_of(mgs_blocks a) {
    return static_cast<cudaStream_t>(a.stream);
}

__host__ __device__ int64_t entries_of(mgs_blocks a) {
    return a.count * a.n * a.n;
}

template <class Body> __global__ void each_index(int64_t count, Body body) {
    for (int64_t i = int64_t{blockIdx.x} * THREADS + threadIdx.x; i < count;
         i += int64_t{gridDim.x} * THREADS)
        body(i);
}

template <class Body> const char *launch(mgs_blocks a, int64_t count, Body body) {
    const int64_t groups = (count + THREADS - 1) / THREADS;
    void *arguments[] = {&count, &body};
    return cause(cudaLaunchKernel(each_index<Body>, groups < MOST_GROUPS ? groups : MOST_GROUPS, THREADS,
                                  arguments, 0, stream_of(a)));
}

struct ScaleAdd {
    mgs_real scale;
    mgs_blocks a;
    const mgs_real *b;
    __device__ void operator()(int64_t i) const {
        const mgs_real scaled = scale * a.data[i];
        if (b)
            a.data[i] = scaled + b[i];
        else
            a.data[i] = unsigned(i % (a.n * a.n)) % unsigned(a.n + 1) ? scaled : scaled + 1;
    }
};

struct MultiplyRow {
    mgs_blocks a;
    const mgs_real *x;
    mgs_real *y;
    __device__ void operator()(int64_t row) const {
        const int64_t i = row % a.n, first = row - i;
        mgs_real sum = 0;
        for (int64_t j = first; j < first + a.n; j++)
            sum += a.data[j * a.n + i] * x[j];
        y[row] = sum;
    }
};

struct NoteFailure {
    const int32_t *status;
    unsigned long long *first;
    __device__ void operator()(int64_t block) const {
        if (MGS_IS_FAILURE(status[block]))
            atomicMin(first, static_cast<unsigned long long>(block));
    }
};

const char *allocate(size_t bytes, void **memory) {
    return cause(cudaMalloc(memory, bytes));
}

void release(void *memory) {
    cudaFree(memory);
}

const char *zero(mgs_blocks a) {
    return cause(cudaMemsetAsync(a.data, 0, sizeof *a.data * entries_of(a), stream_of(a)));
}

const char *copy(mgs_blocks from, mgs_blocks to) {
    return cause(cudaMemcpyAsync(to.data, from.data, sizeof *to.data * entries_of(to),
                                 cudaMemcpyDeviceToDevice, stream_of(to)));
}

const char *scale_add(mgs_real scale, mgs_blocks a, const mgs_real *b) {
    return launch(a, entries_of(a), ScaleAdd{scale, a, b});
}

const char *multiply(mgs_blocks a, const mgs_real *x, mgs_real *y) {
    return launch(a, a.count * a.n, MultiplyRow{a, x, y});
}

const char *fetch(mgs_blocks a, void *to, const void *from, size_t bytes) {
    const cudaError_t code = cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream_of(a));
    return cause(code != cudaSuccess ? code : cudaStreamSynchronize(stream_of(a)));
}

const char *find_failure(mgs_blocks a, const int32_t *status, void *scratch, int64_t *block,
                         int32_t *its_status) {
    const char *failure = cause(cudaMemsetAsync(scratch, 0xff, sizeof *block, stream_of(a)));
    if (!failure)
        failure = launch(a, a.count, NoteFailure{status, static_cast<unsigned long long *>(scratch)});
    if (!failure)
        failure = fetch(a, block, scratch, sizeof *block);
    if (!failure && *block >= 0)
        return fetch(a, its_status, status + *block, sizeof *its_status);
    *block = a.count;
    return failure;
}

} // namespace

const mgs_storage *mgs_device_storage(void) {
    static const mgs_storage storage = {MGSOLVE_DEVICE, allocate,  release,  zero,
                                        copy,           scale_add, multiply, find_failure};
    return &storage;
}
