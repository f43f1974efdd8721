// The kernel for one matrix and many systems, compiled ahead of time.
#include "kernels/cuda/hardware.cuh"

#include "kernels/cuda/lu/one_matrix.cuh"

#define KERNEL(type)                                                                                         \
    extern "C" __global__ void __launch_bounds__(MGS_GENERAL_THREADS)                                        \
        mgs_solve_one_matrix_##type(mgs_solve_arguments arguments) {                                         \
        mgs::OneMatrix<mgs::type>::solve(arguments);                                                         \
    }

KERNEL(float32)
KERNEL(float64)
KERNEL(complex64)
KERNEL(complex128)
