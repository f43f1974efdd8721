// The kernel round <mgsolve/device.cuh>, compiled by NVRTC after that header and kernel_arrays.h. These are
// defined: ENTRY, N, NRHS (0 to factor), DEFINITE, THREADS and LANES. One thread moves its system as
// cuSolverDx's does.

using namespace mgsolve::device;
using Peer = Solver<DEFINITE ? Method::cholesky : Method::lu, ENTRY, N, LANES>;

template <class Solver>
__device__ Status factor(Solver &solver, const ENTRY (&a)[Peer::rows][N], ENTRY *matrix, int *pivots) {
    const Status status = solver.factor(a);
    alignas(16) ENTRY own_matrix[N * N];
    alignas(16) int own_pivots[N];
    solver.store_factors(LANES == 1 ? own_matrix : matrix, 1, N);
    solver.store_pivots(LANES == 1 ? own_pivots : pivots);
    if (LANES == 1) {
        copy_alone<sizeof own_matrix>(matrix, own_matrix);
        copy_alone<sizeof own_pivots>(pivots, own_pivots);
    }
    return status;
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
    const long long system = (long long)blockIdx.x * (THREADS / LANES) + threadIdx.x / LANES;
    if (system >= batch.count)
        return;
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
    const Status status = factor(solver, a, matrix, batch.pivots + system * N);
#else
    const Status status =
        solve(solver, a, (const ENTRY *)batch.b + system * N, (ENTRY *)batch.x + system * N);
#endif
    // A suspect has no second attempt here, so it gets a status whose residual the benchmark judges.
    batch.status[system] = status == suspect ? nearly_singular : status;
}
