// The kernel round cuSolverDx's gesv, posv or getrf, compiled by NVRTC after kernel_arrays.h. These are
// defined: ENTRY_BYTES, N, LDA, NRHS (0 for getrf), DEFINITE, THREADS, SYSTEMS (to a block) and PER_THREAD.
// Like mgsolve's solves, the first two store no factors.

constexpr int a_bytes = N * N * ENTRY_BYTES, b_bytes = N * NRHS * ENTRY_BYTES;

#if DEFINITE
extern "C" __device__ void routine(void *a, void *b, int *info);
#define CALL(a, pivots, b, info) routine(a, b, info)
#elif NRHS == 0
extern "C" __device__ void routine(void *a, int *pivots, int *info);
#define CALL(a, pivots, b, info) routine(a, pivots, info)
#else
extern "C" __device__ void routine(void *a, int *pivots, void *b, int *info);
#define CALL routine
#endif

#if PER_THREAD

extern "C" __global__ void __launch_bounds__(THREADS) peer_solve(const mgs_kernel_arrays batch) {
    const long long system = (long long)blockIdx.x * THREADS + threadIdx.x;
    if (system >= batch.count)
        return;
    alignas(16) char a[a_bytes], b[NRHS ? b_bytes : 1];
    alignas(16) int pivots[N], info = 0;
    copy_alone<a_bytes>(a, batch.a + system * a_bytes);
    copy_alone<b_bytes>(b, batch.b + system * b_bytes);
    CALL(a, pivots, b, &info);
    copy_alone<b_bytes>(batch.x + system * b_bytes, b);
    if (NRHS == 0) {
        copy_alone<a_bytes>(batch.a + system * a_bytes, a);
        copy_alone<sizeof pivots>(batch.pivots + system * N, pivots);
    }
    batch.status[system] = info;
}

#else

template <int system_bytes> __device__ void copy(void *to, const void *from, int systems) {
    using Whole = Widest<system_bytes * SYSTEMS>;
    if (systems == SYSTEMS) {
#pragma unroll 8
        for (int i = threadIdx.x; i < system_bytes * SYSTEMS / int(sizeof(Whole)); i += THREADS)
            ((Whole *)to)[i] = ((const Whole *)from)[i];
    } else {
#pragma unroll 1
        for (int i = threadIdx.x; i < system_bytes * systems / 4; i += THREADS)
            ((int *)to)[i] = ((const int *)from)[i];
    }
}

template <bool inward> __device__ void copy_matrices(void *to, const void *from, int systems) {
    using Entry = Piece<ENTRY_BYTES>;
    if (LDA == N)
        return copy<a_bytes>(to, from, systems);
#pragma unroll 8
    for (unsigned i = threadIdx.x; i < systems * N * N; i += THREADS) {
        const unsigned padded = i + i / N * (LDA - N);
        ((Entry *)to)[inward ? padded : i] = ((const Entry *)from)[inward ? i : padded];
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) peer_solve(const mgs_kernel_arrays batch) {
    extern __shared__ Piece<16> a[];
    Piece<16> *b = a + (SYSTEMS * LDA * N * ENTRY_BYTES + 15) / 16;
    int *pivots = (int *)(b + (SYSTEMS * b_bytes + 15) / 16), *info = pivots + SYSTEMS * N;
    const long long first = (long long)blockIdx.x * SYSTEMS;
    const int systems = (int)min(batch.count - first, (long long)SYSTEMS);
    copy_matrices<true>(a, batch.a + first * a_bytes, systems);
    copy<b_bytes>(b, batch.b + first * b_bytes, systems);
    __syncthreads();
    CALL(a, pivots, b, info);
    __syncthreads();
    copy<b_bytes>(batch.x + first * b_bytes, b, systems);
    if (NRHS == 0) {
        copy_matrices<false>(batch.a + first * a_bytes, a, systems);
        copy<N * sizeof(int)>(batch.pivots + first * N, pivots, systems);
    }
    for (int i = threadIdx.x; i < systems; i += THREADS)
        batch.status[first + i] = info[i];
}

#endif
