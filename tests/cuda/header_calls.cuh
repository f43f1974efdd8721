// Every call of <mgsolve/device.cuh> on one system. Compiled for fibres and by NVRTC.
#ifndef MGS_TESTS_CUDA_HEADER_CALLS_CUH
#define MGS_TESTS_CUDA_HEADER_CALLS_CUH

// Row-major. Each system has three statuses: of solve, factor and solve_factored.
struct HeaderArrays {
    int count;
    void *a, *b, *x, *factors, *factored_x;
    int *pivots, *statuses;
};

template <mgsolve::device::Method method, class T, int n, int lanes>
CALLS_FUNCTION void make_calls(mgsolve::device::Solver<method, T, n, lanes> &solver,
                               const HeaderArrays &arrays, int system, int lane) {
    using Solver = mgsolve::device::Solver<method, T, n, lanes>;
    const auto part = [&](void *array, int size) { return static_cast<T *>(array) + system * size; };
    T a[Solver::rows][n], b[Solver::rows], x[Solver::rows] = {}, whole[n];
    for (int r = 0; r < Solver::rows; r++) {
        for (int j = 0; j < n; j++)
            a[r][j] = part(arrays.a, n * n)[Solver::row(r) * n + j];
        b[r] = part(arrays.b, n)[Solver::row(r)];
    }
    int statuses[3];
    statuses[0] = solver.solve(a, b, x);
    for (int r = 0; r < Solver::rows; r++)
        part(arrays.x, n)[Solver::row(r)] = x[r];

    statuses[1] = solver.factor(a);
    statuses[2] = solver.solve_factored(x, x); // must leave the factors as they were
    statuses[2] = solver.solve_factored(b, b);
    solver.store_factors(part(arrays.factors, n * n));
    if constexpr (method == mgsolve::device::Method::lu)
        solver.store_pivots(arrays.pivots + system * n);
    Solver::gather(b, whole);
    // Each lane's view is checked on some system.
    if (lane != system % lanes)
        return;
    for (int i = 0; i < n; i++)
        part(arrays.factored_x, n)[i] = whole[i];
    for (int i = 0; i < 3; i++)
        arrays.statuses[3 * system + i] = statuses[i];
}

#endif
