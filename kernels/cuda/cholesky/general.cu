// The general Cholesky kernel, compiled ahead of time.
#include "kernels/cuda/hardware.cuh"

#include "kernels/cuda/cholesky/general.cuh"

#define KERNEL(type)                                                                                         \
    extern "C" __global__ void __launch_bounds__(MGS_MAX_N)                                                  \
        mgs_solve_cholesky_##type(mgs_solve_arguments arguments) {                                           \
        mgs::GeneralCholesky<mgs::type>::solve(arguments);                                                   \
    }

KERNEL(float32)
KERNEL(float64)
KERNEL(complex64)
KERNEL(complex128)
