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

template <bool whole_block>
MGS_DEVICE void retry_one(const mgs_retry_arguments &arguments, team *threads, int slot, int64_t system) {
    const mgs_batch &batch = arguments.batch;
    const mgs_retry_shape &shape = arguments.shape;
    const int64_t matrix_bytes = mgs_retry_matrix_bytes(batch.problem.dtype, mgs_retry_order(&batch.problem));
    char *const shared = mgs::shared_memory() + MGS_RETRY_HEADER_BYTES + slot * shape.shared_bytes;
    char *const scratch = static_cast<char *>(arguments.scratch) + mgs::block_index() * shape.scratch_bytes;
    // Asking for all of A at once saves waiting for one row after another.
    const int a_bytes = int(mgs_problem_matrix_bytes(&batch.problem));
    const int64_t a_start = mgs_start_of(&batch, MGS_A, system, batch.problem.n * batch.problem.n);
    MGS_KEEP_LOOP
    for (int offset = threads->rank * MGS_BANK_BYTES; offset < a_bytes;
         offset += threads->size * MGS_BANK_BYTES)
        mgs::prefetch(static_cast<const char *>(batch.a) + a_start * int(PARTS * sizeof(real)) + offset);
    // The first copy of the code knows that all is in shared memory.
    if (!whole_block || shape.scratch_bytes == 0)
        retry_system(threads, &batch, system, shared, shared + matrix_bytes);
    else
        retry_system(threads, &batch, system, scratch,
                     shape.shared_bytes > 0 ? shared : scratch + matrix_bytes);
}

// `lanes` is the size of a team within a warp, or 0 for a whole block. Such teams are several times as fast
// when the compiler knows their size.
template <int lanes> MGS_DEVICE void retry_suspects(const mgs_retry_arguments &arguments) {
    const unsigned listed = arguments.suspects->count;
    if (listed == 0)
        return;
    const mgs_batch &batch = arguments.batch;
    const int size = lanes ? lanes : (mgs::thread_count() > MGS_WARP ? mgs::thread_count() : MGS_WARP);
    const int slot = lanes ? mgs::thread_index() / size : 0, first_lane = slot * size;
    team threads = {mgs::thread_index() & (size - 1), size, lanes ? ((1U << lanes) - 1) << first_lane : ~0U,
                    reinterpret_cast<unsigned *>(mgs::shared_memory()), 0};

    if (mgs::thread_index() == 0)
        threads.maxima[0] = 0;
    mgs::sync_block();

    // A few suspects go to as many blocks. If the list is full, every status is looked at, a group at a time.
    const bool is_full = listed >= mgs_suspects_room(batch.count);
    const int block_teams = lanes ? MGS_WARP / size : 1, group = is_full && lanes ? lanes : 1;
    const int64_t end = is_full ? batch.count : listed,
                  step = int64_t{mgs::block_count()} * block_teams * group;
    int64_t place = is_full ? (int64_t{mgs::block_index()} * block_teams + slot) * group
                            : int64_t{slot} * mgs::block_count() + mgs::block_index();
    int64_t first = 0;
    bool claimed = false; // system first + rank
    MGS_KEEP_LOOP
    for (;;) {
        int last_claim;
        MGS_KEEP_LOOP
        while (last_claim = int(team_max(&threads, claimed ? threads.rank + 1 : 0)),
               last_claim == 0 && place < end) {
            first = is_full ? place : arguments.suspects->systems[place];
            claimed = threads.rank < group && first >= 0 && first < batch.count - threads.rank &&
                      mgs::replace_global(mgs_status_of(&batch, first + threads.rank), MGS_STATUS_SUSPECT,
                                          MGS_STATUS_NONFINITE);
            place += step;
        }
        if (last_claim == 0)
            break;
        claimed = claimed && threads.rank != last_claim - 1;
        retry_one<lanes == 0>(arguments, &threads, slot, first + last_claim - 1);
    }
    end_block(arguments.suspects);
}

} // namespace

#endif
