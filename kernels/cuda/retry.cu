// The second attempt, compiled ahead of time for each type.
#include "kernels/cuda/hardware.cuh"

#include "kernels/cuda/retry.cuh"

extern "C" __global__ void __launch_bounds__(MGS_RETRY_MOST_THREADS)
    mgs_retry(const __grid_constant__ mgs_retry_arguments arguments) {
    retry_suspects<0>(arguments);
}

extern "C" __global__ void __launch_bounds__(MGS_WARP, MGS_MOST_WARPS)
    mgs_retry_8(const __grid_constant__ mgs_retry_arguments arguments) {
    retry_suspects<8>(arguments);
}

extern "C" __global__ void __launch_bounds__(MGS_WARP, MGS_MOST_WARPS)
    mgs_retry_16(const __grid_constant__ mgs_retry_arguments arguments) {
    retry_suspects<16>(arguments);
}
