// One implicit Euler step of a stiff reaction network in each of many cells. A few lanes take a cell through
// its whole Newton iteration, so its Jacobians exist only in registers.
#include <mgsolve/device.cuh>

#include <cmath>
#include <cstdio>
#include <vector>

constexpr int n = 12, cells = 100000, threads = 128;
using Lu = mgsolve::device::Lu<double, n, 8>;

// Species i turns into the next round a ring, at the rate k y[i]^2. A cell's heat speeds up every reaction.
__host__ __device__ double rate_constant(int i, double heat) {
    return heat * (1 << i);
}

// Row i of the step's equation y - old - f(y) = 0, and of its Jacobian. Every index is a constant once the
// loop is unrolled, which keeps the arrays in registers.
__host__ __device__ double equation(int i, const double (&y)[n], double old, double heat,
                                    double (&jacobian)[n]) {
    double residual = -old;
    for (int j = 0; j < n; j++) {
        const double k = rate_constant(j, heat) * ((j == i) - ((j + 1) % n == i));
        residual += (j == i) * y[j] + k * y[j] * y[j];
        jacobian[j] = (j == i) + 2 * k * y[j];
    }
    return residual;
}

__host__ __device__ double heat_of(int cell) {
    return 0.01 * (1 + cell % 997);
}

__global__ void step(double *state, int *failures) {
    __shared__ mgsolve::device::Workspace<Lu, threads> workspace;
    const int cell = (blockIdx.x * threads + threadIdx.x) / Lu::lanes;
    if (cell >= cells)
        return;
    Lu lu(workspace);
    double old[Lu::rows], own[Lu::rows], y[n];
    for (int r = 0; r < Lu::rows; r++)
        own[r] = old[r] = state[cell * n + Lu::row(r)];

    // Cells stop after different numbers of iterations. The lanes of one cell stop together.
    bool has_converged = false;
    for (int iteration = 0; iteration < 50 && !has_converged; iteration++) {
        double jacobian[Lu::rows][n], change[Lu::rows], whole_change[n];
        Lu::gather(own, y);
        for (int r = 0; r < Lu::rows; r++)
            change[r] = equation(Lu::row(r), y, old[r], heat_of(cell), jacobian[r]);
        if (lu.solve(jacobian, change, change) != mgsolve::device::solved)
            break; // a real integrator would take a shorter step
        for (int r = 0; r < Lu::rows; r++)
            own[r] -= change[r];
        Lu::gather(change, whole_change);
        has_converged = true;
        for (int i = 0; i < n; i++)
            has_converged &= fabs(whole_change[i]) < 1e-10;
    }
    for (int r = 0; r < Lu::rows; r++)
        state[cell * n + Lu::row(r)] = own[r];
    if (!has_converged && Lu::row(0) == 0)
        atomicAdd(failures, 1);
}

int main() {
    int gpus = 0;
    if (cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0) {
        puts("There is no GPU.");
        return 77;
    }
    std::vector<double> state(cells * n, 1.0);
    const size_t bytes = state.size() * sizeof(double);
    double *device_state = nullptr;
    int *device_failures = nullptr, failures = 0;
    cudaMalloc(&device_state, bytes);
    cudaMalloc(&device_failures, sizeof failures);
    cudaMemcpy(device_state, state.data(), bytes, cudaMemcpyHostToDevice);
    cudaMemset(device_failures, 0, sizeof failures);
    step<<<(cells * Lu::lanes + threads - 1) / threads, threads>>>(device_state, device_failures);
    cudaMemcpy(state.data(), device_state, bytes, cudaMemcpyDeviceToHost);
    cudaMemcpy(&failures, device_failures, sizeof failures, cudaMemcpyDeviceToHost);
    cudaFree(device_state);
    cudaFree(device_failures);
    if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess) {
        fprintf(stderr, "CUDA failed: %s\n", cudaGetErrorString(error));
        return 1;
    }

    int wrong = 0;
    for (int cell = 0; cell < cells; cell++) {
        double y[n], unused[n];
        for (int i = 0; i < n; i++)
            y[i] = state[cell * n + i];
        for (int i = 0; i < n; i++)
            wrong += !(fabs(equation(i, y, 1.0, heat_of(cell), unused)) < 1e-9);
    }
    printf("%d cells: %d did not converge, and %d equations do not hold\n", cells, failures, wrong);
    return failures || wrong;
}
