// Neighbouring threads take neighbouring packed entries.
#include "kernels/cuda/move.h"

extern "C" __global__ void __launch_bounds__(MGS_MOVE_THREADS) mgs_unpack(const mgs_unpack_arguments job) {
    for (int64_t index = int64_t{blockIdx.x} * MGS_MOVE_THREADS + threadIdx.x;
         index < job.count * job.block.rows * job.block.columns;
         index += int64_t{gridDim.x} * MGS_MOVE_THREADS)
        mgs_unpack_entry(&job, index);
}
