// The kernel that follows every first attempt, and gives each suspect its second. IS_DOUBLE and IS_COMPLEX
// select.
#ifndef MGS_KERNELS_CUDA_RETRY_CUH
#define MGS_KERNELS_CUDA_RETRY_CUH

#include "kernels/cuda/move.h"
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
        value = mgs::lanes_max(threads->lanes, threads->size, value);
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

// Fills the team's copies of a system's inputs, or empties those of its results. Ends with a barrier.
MGS_DEVICE void move_copies(const mgs_retry_arguments &arguments, const team *threads, char *memory,
                            int64_t system, bool unpacks) {
    if (arguments.copies.team_bytes == 0)
        return;
    MGS_KEEP_LOOP
    for (int role = 0; role < MGS_ROLES; role++) {
        const auto &copy = arguments.copies.arrays[role];
        if (copy.offset < 0 || (copy.is_written != 0) != unpacks)
            continue;
        char *const start = mgs_gpu_system(&arguments.batch, mgs_role(role), copy.block.entry_bytes, system);
        MGS_KEEP_LOOP
        for (int64_t index = threads->rank; index < copy.block.rows * copy.block.columns;
             index += threads->size)
            mgs_move_entry(&arguments.batch.arrays[role], &copy.block, start, memory + copy.offset, index,
                           unpacks);
    }
    team_sync(threads);
}

template <bool whole_block>
MGS_DEVICE void retry_one(const mgs_retry_arguments &arguments, team *threads, int slot, int64_t team_index,
                          int64_t system) {
    const mgs_retry_shape &shape = arguments.shape;
    char *const copies =
        static_cast<char *>(arguments.copy_memory) + team_index * arguments.copies.team_bytes;
    mgs_batch alone = {arguments.batch.problem, 1};
    alone.problem.extras &= ~unsigned{MGS_EXTRA_LIST};
    MGS_UNROLL
    for (int role = 0; role < MGS_ROLES; role++) {
        const auto &copy = arguments.copies.arrays[role];
        alone.arrays[role] = copy.offset >= 0 ? copies + copy.offset
                                              : mgs_gpu_system(&arguments.batch, mgs_role(role),
                                                               copy.block.entry_bytes, system);
    }
    move_copies(arguments, threads, copies, system, false);

    // Asking for all of A at once saves waiting for one row after another.
    const mgs_block &of_a = arguments.copies.arrays[MGS_A].block;
    MGS_KEEP_LOOP
    for (int offset = threads->rank * MGS_BANK_BYTES; offset < of_a.rows * of_a.columns * of_a.entry_bytes;
         offset += threads->size * MGS_BANK_BYTES)
        mgs::prefetch(static_cast<const char *>(alone.a) + offset);

    const int64_t matrix_bytes = mgs_retry_matrix_bytes(alone.problem.dtype, mgs_retry_order(&alone.problem));
    char *const shared = mgs::shared_memory() + MGS_RETRY_HEADER_BYTES + slot * shape.shared_bytes;
    char *const scratch = static_cast<char *>(arguments.scratch) + mgs::block_index() * shape.scratch_bytes;
    // The first copy of the code knows that all is in shared memory.
    if (!whole_block || shape.scratch_bytes == 0)
        retry_system(threads, &alone, 0, shared, shared + matrix_bytes);
    else
        retry_system(threads, &alone, 0, scratch, shape.shared_bytes > 0 ? shared : scratch + matrix_bytes);
    move_copies(arguments, threads, copies, system, true);
}

// `lanes` is the size of a team within a warp, or 0 for a whole block. Such teams are several times as fast
// when the compiler knows their size.
template <int lanes> MGS_DEVICE void retry_suspects(const mgs_retry_arguments &arguments) {
    const unsigned listed = arguments.suspects->count;
    if (mgs::block_index() == 0 && mgs::thread_index() == 0)
        arguments.suspects->last_count = listed;
    if (listed == 0)
        return;
    const mgs_gpu_batch &batch = arguments.batch;
    const int size = lanes ? lanes : (mgs::thread_count() > MGS_WARP ? mgs::thread_count() : MGS_WARP);
    const int slot = lanes ? mgs::thread_index() / size : 0, first_lane = slot * size;
    team threads = {mgs::thread_index() & (size - 1), size, lanes ? ((1U << lanes) - 1) << first_lane : ~0U,
                    reinterpret_cast<unsigned *>(mgs::shared_memory()), 0};

    if (mgs::thread_index() == 0)
        threads.maxima[0] = 0;
    mgs::sync_block();

    // A few suspects go to as many blocks. If the list is full, every status is looked at, a group at a time.
    const bool is_full = listed >= mgs_suspects_room(batch.count);
    const int block_teams = lanes ? arguments.teams : 1, group = is_full && lanes ? lanes : 1;
    const int64_t end = is_full ? batch.count : listed,
                  step = int64_t{mgs::block_count()} * block_teams * group;
    int64_t place = is_full ? (int64_t{mgs::block_index()} * block_teams + slot) * group
                            : int64_t{slot} * mgs::block_count() + mgs::block_index();
    place = slot < block_teams ? place : end;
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
                      mgs::replace_global(mgs_gpu_status(&batch, first + threads.rank), MGS_STATUS_SUSPECT,
                                          MGS_STATUS_NONFINITE);
            place += step;
        }
        if (last_claim == 0)
            break;
        claimed = claimed && threads.rank != last_claim - 1;
        retry_one<lanes == 0>(arguments, &threads, slot, int64_t{mgs::block_index()} * block_teams + slot,
                              first + last_claim - 1);
    }
    end_block(arguments.suspects);
}

} // namespace

#endif
