// The blocked kernel with nothing fixed but the type, compiled ahead of time.
#include "kernels/cuda/hardware.cuh"

#include "kernels/cuda/lu/blocked.cuh"

extern "C" {
__global__ void __launch_bounds__(MGS_GENERAL_THREADS) mgs_solve_float32(mgs_solve_arguments arguments) {
    mgs::General<mgs::float32>::solve(arguments);
}
__global__ void __launch_bounds__(MGS_GENERAL_THREADS) mgs_solve_float64(mgs_solve_arguments arguments) {
    mgs::General<mgs::float64>::solve(arguments);
}
__global__ void __launch_bounds__(MGS_GENERAL_THREADS) mgs_solve_complex64(mgs_solve_arguments arguments) {
    mgs::General<mgs::complex64>::solve(arguments);
}
__global__ void __launch_bounds__(MGS_GENERAL_THREADS) mgs_solve_complex128(mgs_solve_arguments arguments) {
    mgs::General<mgs::complex128>::solve(arguments);
}
}
