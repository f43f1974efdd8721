// The general least-squares kernel, compiled ahead of time.
#include "kernels/cuda/hardware.cuh"

#include "kernels/cuda/qr/least_squares.cuh"

#define KERNEL(type)                                                                                         \
    extern "C" __global__ void __launch_bounds__(MGS_QR_MOST_THREADS)                                        \
        mgs_solve_qr_##type(mgs_solve_arguments arguments) {                                                 \
        mgs::LeastSquares<mgs::type>::solve(arguments);                                                      \
    }

KERNEL(float32)
KERNEL(float64)
KERNEL(complex64)
KERNEL(complex128)
