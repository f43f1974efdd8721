// The kernel that follows every first attempt, and gives each suspect its second. IS_DOUBLE and IS_COMPLEX
// select.
#ifndef MGS_KERNELS_CUDA_RETRY_CUH
#define MGS_KERNELS_CUDA_RETRY_CUH

#include "kernels/cuda/retry.h"
#include "kernels/guard/screen.h"

// Adjacent lanes of a warp, or the whole block. Its size is a power of two.
struct team {
    int rank, size;
    unsigned lanes;   // its own within the warp
    unsigned *maxima; // three, used in turn, so that one barrier serves for each maximum
    int turn;
};

MGS_DEVICE int team_rank(const team *threads) {
    return threads->rank;
}

MGS_DEVICE int team_size(const team *threads) {
    return threads->size;
}

MGS_DEVICE void team_sync(const team *threads) {
    if (threads->size >= MGS_WARP)
        mgs::sync_block();
    else
        mgs::sync_lanes(threads->lanes);
}

MGS_DEVICE uint32_t team_max(team *threads, uint32_t value) {
    if (threads->size < MGS_WARP) {
        value = mgs::lanes_max(threads->lanes, value);
        mgs::sync_lanes(threads->lanes);
        return value;
    }
    value = mgs::group_max<MGS_WARP>(value);
    if (threads->size == MGS_WARP) {
        mgs::sync_warp();
        return value;
    }
    unsigned *const maximum = threads->maxima + threads->turn;
    threads->turn = threads->turn == 2 ? 0 : threads->turn + 1;
    if (threads->rank == 0)
        threads->maxima[threads->turn] = 0;
    if (threads->rank % MGS_WARP == 0)
        mgs::raise_shared(maximum, value);
    mgs::sync_block();
    return *maximum;
}

#include "kernels/guard/retry.h"

namespace {

// Empties the list for the next launch, once no block still needs its count.
MGS_DEVICE void end_block(mgs_suspects *suspects) {
    mgs::sync_block();
    const unsigned last = mgs::block_count() - 1;
    if (mgs::thread_index() == 0 && mgs::add_global(&suspects->ended_blocks, 1) == last)
        suspects->count = 0;
}

MGS_DEVICE void retry_one(const mgs_retry_arguments &arguments, team *threads, int slot, int64_t system) {
    const mgs_batch &batch = arguments.batch;
    const mgs_retry_shape &shape = arguments.shape;
    const int64_t matrix_bytes = mgs_retry_matrix_bytes(batch.problem.dtype, batch.problem.n);
    char *const shared = mgs::shared_memory() + MGS_RETRY_HEADER_BYTES + slot * shape.shared_bytes;
    char *const scratch = static_cast<char *>(arguments.scratch) + mgs::block_index() * shape.scratch_bytes;
    // Asking for all of A at once saves waiting for one row after another.
    const int a_bytes = int(mgs_problem_matrix_bytes(&batch.problem));
    MGS_KEEP_LOOP
    for (int offset = threads->rank * MGS_BANK_BYTES; offset < a_bytes;
         offset += threads->size * MGS_BANK_BYTES)
        mgs::prefetch(static_cast<const char *>(batch.a) + system * a_bytes + offset);
    // The first copy of the code knows that all is in shared memory.
    if (shape.scratch_bytes == 0)
        retry_system(threads, &batch, system, shared, shared + matrix_bytes);
    else
        retry_system(threads, &batch, system, scratch,
                     shape.shared_bytes > 0 ? shared : scratch + matrix_bytes);
}

MGS_DEVICE void retry_suspects(const mgs_retry_arguments &arguments) {
    const unsigned listed = arguments.suspects->count;
    if (listed == 0)
        return;
    const mgs_batch &batch = arguments.batch;
    const int size = arguments.shape.team_threads, slot = mgs::thread_index() / size;
    const int first_lane = mgs::thread_index() & -size;
    team threads = {mgs::thread_index() & (size - 1), size,
                    size < MGS_WARP ? ((1U << size) - 1) << first_lane : ~0U,
                    reinterpret_cast<unsigned *>(mgs::shared_memory()), 0};

    if (mgs::thread_index() == 0)
        threads.maxima[0] = 0;
    mgs::sync_block();

    // A few suspects go to as many blocks. If the list is full, every system is looked at.
    const bool is_full = listed >= mgs_suspects_room(batch.count);
    const int64_t teams = int64_t{mgs::block_count()} * (mgs::thread_count() / size);
    const int64_t own = is_full ? int64_t{mgs::block_index()} * (mgs::thread_count() / size) + slot
                                : int64_t{slot} * mgs::block_count() + mgs::block_index();
    const int64_t end = is_full ? batch.count : listed;
    MGS_KEEP_LOOP
    for (int64_t place = own; place < end;) {
        int64_t system = -1;
        MGS_KEEP_LOOP
        for (; place < end && system < 0; place += teams) {
            const int64_t candidate = is_full ? place : arguments.suspects->systems[place];
            const bool claimed =
                threads.rank == 0 && candidate >= 0 && candidate < batch.count &&
                mgs::replace_global(batch.status + candidate, MGS_STATUS_SUSPECT, MGS_STATUS_NONFINITE);
            system = team_max(&threads, claimed) ? candidate : -1;
        }
        if (system >= 0)
            retry_one(arguments, &threads, slot, system);
    }
    end_block(arguments.suspects);
}

} // namespace

#endif
