// The general kernels for small systems, compiled ahead of time.
#include "kernels/cuda/hardware.cuh"

#include "kernels/cuda/lu/small.cuh"

#define KERNEL(type, lanes, rows)                                                                            \
    extern "C" __global__ void __launch_bounds__(MGS_SMALL_THREADS)                                          \
        mgs_solve_##lanes##x##rows##_##type(mgs_solve_arguments arguments) {                                 \
        mgs::Small<mgs::type, lanes, rows>::solve(arguments);                                                \
    }

MGS_SMALL_CLASSES(KERNEL)
