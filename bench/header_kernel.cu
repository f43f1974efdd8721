// The kernel round <mgsolve/device.cuh>, compiled by NVRTC after that header and kernel_arrays.h. These are
// defined: ENTRY, N, NRHS (0 to factor), DEFINITE, THREADS and LANES. One thread moves its system as
// cuSolverDx's does.

using namespace mgsolve::device;
using Peer = Solver<DEFINITE ? Method::cholesky : Method::lu, ENTRY, N, LANES>;

// Small factors leave through shared memory in whole lines, as from cuSolverDx's block.
constexpr int systems = THREADS / LANES, pitch = N * N | 1;
constexpr bool is_staged = NRHS == 0 && N > 2 && N <= 8 && systems *(pitch + N) * sizeof(ENTRY) <= 32768;

template <class Solver> __device__ void store_staged(Solver &solver, const mgs_kernel_arrays &batch) {
    __shared__ ENTRY matrices[is_staged ? systems * pitch : 1];
    __shared__ int pivots[is_staged ? systems * N : 1];
    solver.store_factors(matrices + threadIdx.x / LANES * pitch, 1, N);
    solver.store_pivots(pivots + threadIdx.x / LANES * N);
    __syncthreads();
    const long long first = (long long)blockIdx.x * systems;
    const unsigned present = (unsigned)min(batch.count - first, (long long)systems);
#pragma unroll 8
    for (unsigned i = threadIdx.x; i < present * N * N; i += THREADS)
        ((ENTRY *)batch.a)[first * N * N + i] = matrices[i + i / (N * N) * (pitch - N * N)];
    for (unsigned i = threadIdx.x; i < present * N; i += THREADS)
        batch.pivots[first * N + i] = pivots[i];
}

template <class Solver> __device__ void store_directly(Solver &solver, ENTRY *matrix, int *pivots) {
    alignas(16) ENTRY own_matrix[N * N];
    alignas(16) int own_pivots[N];
    solver.store_factors(LANES == 1 ? own_matrix : matrix, 1, N);
    solver.store_pivots(LANES == 1 ? own_pivots : pivots);
    if (LANES == 1) {
        copy_alone<sizeof own_matrix>(matrix, own_matrix);
        copy_alone<sizeof own_pivots>(pivots, own_pivots);
    }
}

__device__ Status solve(Peer &solver, const ENTRY (&a)[Peer::rows][N], const ENTRY *b, ENTRY *x) {
    alignas(16) ENTRY y[Peer::rows];
    if (LANES == 1)
        copy_alone<sizeof y>(y, b);
#pragma unroll
    for (int r = 0; r < Peer::rows && LANES > 1; r++)
        y[r] = b[Peer::row(r)];
    const Status status = solver.solve(a, y, y);
    if (LANES == 1)
        copy_alone<sizeof y>(x, y);
#pragma unroll
    for (int r = 0; r < Peer::rows && LANES > 1; r++)
        x[Peer::row(r)] = y[r];
    return status;
}

extern "C" __global__ void __launch_bounds__(THREADS) peer_solve(const mgs_kernel_arrays batch) {
    __shared__ Workspace<Peer, THREADS> workspace;
    const long long own = (long long)blockIdx.x * systems + threadIdx.x / LANES;
    if (!is_staged && own >= batch.count)
        return;
    const long long system = is_staged ? min(own, batch.count - 1) : own;
    ENTRY *const matrix = (ENTRY *)batch.a + system * (N * N);
    alignas(16) ENTRY whole[N * N], a[Peer::rows][N];
    if (LANES == 1)
        copy_alone<sizeof whole>(whole, matrix);
#pragma unroll
    for (int j = 0; j < N; j++) {
#pragma unroll
        for (int r = 0; r < Peer::rows; r++)
            if (!DEFINITE || j <= Peer::row(r))
                a[r][j] = (LANES == 1 ? whole : matrix)[j * N + Peer::row(r)];
    }
    Peer solver(workspace);
#if NRHS == 0
    const Status status = solver.factor(a);
    if (is_staged)
        store_staged(solver, batch);
    else
        store_directly(solver, matrix, batch.pivots + system * N);
#else
    const Status status =
        solve(solver, a, (const ENTRY *)batch.b + system * N, (ENTRY *)batch.x + system * N);
#endif
    // A suspect has no second attempt here, so it gets a status whose residual the benchmark judges.
    batch.status[system] = status == suspect ? nearly_singular : status;
}
