// The general kernels that give each system a cluster of blocks, compiled ahead of time for sm_90 alone.
#include "kernels/cuda/hardware.cuh"

#include "kernels/cuda/lu/in_cluster.cuh"

using namespace mgs;

#define KERNEL(T)                                                                                            \
    extern "C" __global__ void __cluster_dims__(MGS_CLUSTER_BLOCKS) __launch_bounds__(MGS_GENERAL_THREADS)   \
        mgs_solve_cluster_##T(mgs_solve_arguments arguments) {                                               \
        using Copy = Work<T, 0, MGS_GENERAL_WIDTH, Home::global, false, 1, MGS_CLUSTER_BLOCKS>;              \
        InCluster<Copy, MGS_GENERAL_ROWS, is_double<T>>::solve(arguments);                                   \
    }

KERNEL(float32)
KERNEL(float64)
KERNEL(complex64)
KERNEL(complex128)
