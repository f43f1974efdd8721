#include "kernels/cuda/retry.h"

#include "base/sizes.h"
#include "kernels/guard/workspace.h"

extern const char mgs_retry_float32_image[], mgs_retry_float64_image[], mgs_retry_complex64_image[],
    mgs_retry_complex128_image[];

/* A lane for each row. Larger systems are few, so a whole multiprocessor's threads shorten the wait for the
 * last. */
static int team_threads(int n) {
    return n <= 8 ? 8 : n <= 16 ? 16 : n <= 32 ? 32 : n <= 48 ? 128 : n <= 80 ? 256 : MGS_RETRY_MOST_THREADS;
}

mgs_retry_geometry mgs_retry_geometry_of(const mgs_problem *problem, const mgs_gpu_limits *limits) {
    const int team = team_threads(problem->n), room = limits->shared_per_block - MGS_RETRY_HEADER_BYTES;
    const int vector_bytes = mgs_retry_vector_bytes(problem->dtype, mgs_retry_order(problem));
    const int64_t all_bytes = mgs_retry_bytes(problem);
    const int shared = all_bytes <= room ? (int)all_bytes : vector_bytes <= room ? vector_bytes : 0;
    const int teams = team < MGS_WARP ? MGS_WARP / team : 1;
    const char *symbol = team == 8 ? "mgs_retry_8" : team == 16 ? "mgs_retry_16" : "mgs_retry";
    return (mgs_retry_geometry){
        symbol, teams * team, MGS_RETRY_HEADER_BYTES + teams * shared, teams, {shared, all_bytes - shared}};
}

mgs_retry_copies mgs_retry_copies_of(const mgs_gpu_batch *batch) {
    mgs_retry_copies copies = {0};
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const mgs_block block = copies.arrays[role].block = mgs_block_of(&batch->problem, role);
        const int64_t bytes = block.rows * block.columns * block.entry_bytes;
        const bool is_copied = bytes > 0 && ((role == MGS_X && batch->in_place) ||
                                             !mgs_operand_is_dense(&batch->arrays[role], block));
        copies.arrays[role].is_written = mgs_direction_of(batch->problem.operation, role) == MGS_WRITTEN;
        copies.arrays[role].offset = is_copied ? copies.team_bytes : -1;
        copies.team_bytes += is_copied ? mgs_round_up(bytes, MGS_VECTOR_BYTES) : 0;
    }
    return copies;
}

int64_t mgs_retry_most_copied_bytes(const mgs_problem *problem) {
    return mgs_retry_copies_of(&(mgs_gpu_batch){*problem, .in_place = true}).team_bytes;
}

const void *mgs_retry_image(mgs_dtype dtype) {
    const char *const images[] = {mgs_retry_float32_image, mgs_retry_float64_image, mgs_retry_complex64_image,
                                  mgs_retry_complex128_image};
    return images[dtype];
}
