// The blocked kernel's copy of one system, and the stages that fill it and empty it.
#ifndef MGS_KERNELS_CUDA_LU_WORK_CUH
#define MGS_KERNELS_CUDA_LU_WORK_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/interleaved.cuh"
#include "kernels/cuda/screen.cuh"
#endif

namespace mgs {

enum class Home { shared, global, either };

// Rows never move. `order` lists where they begin: the used ones in pivot order, then the others in the order
// of the input, so that a row's place in the list breaks ties as its index would.
// `fixed_threads` is 0 where only the launch knows. With `own_barrier`, the warps of a panel wait only for
// each other, not for the whole block.
// With several `systems`, each warp of the block has one to itself. With several `sharing_blocks`, those have
// one copy between them.
template <class Element, int fixed_threads, int panel_width, Home home, bool own_barrier = false,
          int systems = 1, int sharing_blocks = 1>
struct Work {
    using T = Element;
    static constexpr int width = panel_width, vector = vector_length<T>;
    static constexpr int height = home == Home::shared ? 2 : 4; // rows in flight in an update
    static constexpr int most_warps = fixed_threads ? fixed_threads / MGS_WARP : MGS_MOST_WARPS;
    static constexpr bool one_warp = fixed_threads == MGS_WARP, apart = own_barrier;
    static constexpr bool in_shared = home == Home::shared;
    static constexpr int blocks = sharing_blocks;
    static_assert(systems == 1 || (one_warp && in_shared));

    int thread, threads, warp, size, stride;
    int slot, slot_bytes; // among the block's systems, and from one's shared memory to the next's
    mgs_screen *screen;
    unsigned *keys;
    int *order;
    unsigned short *sizes; // the upper half of the bits of each row's size, in the order of the input
    T *passed, *entries;
    char *spare; // the rest of shared memory, if the copy is not there

    MGS_DEVICE explicit Work(const mgs_solve_arguments &arguments)
        : thread(fresh_thread_index() % (fixed_threads ? fixed_threads : MGS_MAX_N)),
          threads(fixed_threads ? fixed_threads : thread_count()),
          warp(one_warp ? 0 : shuffle<MGS_WARP>(thread / MGS_WARP, 0)), size(arguments.work.size),
          stride(arguments.work.stride),
          slot(systems == 1 ? 0 : shuffle<MGS_WARP>(fresh_thread_index() / MGS_WARP, 0)),
          slot_bytes(arguments.work.offset + size * stride * int(sizeof(T))) {
        char *const shared = shared_memory() + slot * slot_bytes;
        static_assert(sizeof *screen <= MGS_SCREEN_BYTES);
        screen = reinterpret_cast<mgs_screen *>(shared);
        keys = reinterpret_cast<unsigned *>(shared + MGS_SCREEN_BYTES);
        order = reinterpret_cast<int *>(keys + 2 * MGS_MOST_WARPS);
        sizes = reinterpret_cast<unsigned short *>(order + 2 * size);
        passed = reinterpret_cast<T *>(sizes + size);
        spare = shared + arguments.work.offset;
        if (home == Home::shared || (home == Home::either && !arguments.scratch))
            entries = reinterpret_cast<T *>(spare);
        else
            entries = static_cast<T *>(arguments.scratch) + first_system() * size * stride;
    }

    // For the threads that share the system. The second barrier orders nothing more, but without it racecheck
    // loses count once some warps have used a barrier of their own, and reports false hazards.
    static MGS_DEVICE void sync() {
        if constexpr (one_warp)
            sync_warp();
        else
            sync_block();
        if constexpr (apart)
            sync_block();
    }

    MGS_DEVICE int64_t first_system() const {
        return int64_t{block_index() / blocks} * systems + slot;
    }
    static MGS_DEVICE int64_t system_step() {
        return int64_t{block_count() / blocks} * systems;
    }

    // It has the least to do, so it runs the errands.
    MGS_DEVICE bool is_last_warp() const {
        return one_warp || warp == threads / MGS_WARP - 1;
    }

    // The warps from `first_warp` on as a block of their own, with the list as keep_order found it.
    MGS_DEVICE Work later_warps(int first_warp) const {
        Work team = *this;
        team.warp -= first_warp;
        team.thread -= first_warp * MGS_WARP;
        team.threads -= first_warp * MGS_WARP;
        team.order += size;
        return team;
    }
    MGS_DEVICE void keep_order(int first) const {
        MGS_KEEP_LOOP
        for (int place = first + thread % MGS_WARP; place < size && is_last_warp(); place += MGS_WARP)
            order[size + place] = order[place];
    }

    MGS_DEVICE void clear_keys() const {
        if (!one_warp && thread < 2 * MGS_MOST_WARPS)
            keys[thread] = 0;
    }

    // `order` holds bytes, which saves a multiplication in every address.
    static MGS_DEVICE T *moved(T *entry, int bytes) {
        return reinterpret_cast<T *>(reinterpret_cast<char *>(entry) + bytes);
    }
    MGS_DEVICE T *row(int place) const {
        return moved(entries, order[place]);
    }

    // The row of the input that is at a place.
    MGS_DEVICE int source(int place) const {
        return int(unsigned(order[place]) / unsigned(stride * sizeof(T)));
    }

    // Spreads a table of `columns` columns over the threads: visit(column, first_row, row_step).
    template <class Visit> MGS_DEVICE void spread(int columns, Visit visit) const {
        MGS_KEEP_LOOP
        for (int first = 0, across; first < columns; first += across) {
            // Shared memory serves twice as much when neighbouring lanes read the same address.
            across = smaller(columns - first > 1 ? (columns - first + 1) & ~1 : 1, threads);
            if (2 * across > threads && 3 * across < 2 * threads)
                across = threads / 2;
            const int group = small_quotient(thread, across), groups = small_quotient(threads, across);
            const int column = first + thread - group * across;
            if (group < groups && column < columns)
                visit(column, group, groups);
        }
    }

    // Several at a time, all read before any is written.
    template <int length, int burst = 4>
    static MGS_DEVICE void copy_down(T *to, int to_step, const T *from, int64_t from_step, int count) {
        MGS_KEEP_LOOP
        for (; count >= burst; count -= burst, to += burst * to_step, from += burst * from_step) {
            Pack<T, length> packs[burst];
            MGS_UNROLL
            for (int i = 0; i < burst; i++) {
                if constexpr (home == Home::shared)
                    start_copy(&pack_at<length>(to + i * to_step), &pack_at<length>(from + i * from_step));
                else
                    packs[i] = pack_at<length>(from + i * from_step);
            }
            if constexpr (home != Home::shared) {
                MGS_UNROLL
                for (int i = 0; i < burst; i++)
                    pack_at<length>(to + i * to_step) = packs[i];
            }
        }
        if constexpr (burst > 1)
            copy_down<length, 1>(to, to_step, from, from_step, count);
    }

    // In the longest packs that the alignment allows.
    template <int length>
    MGS_DEVICE void load_rows(T *to, const T *from, int rows, int columns, int64_t row_step) const {
        if constexpr (length > 1) {
            if ((columns | row_step | reinterpret_cast<uint64_t>(from) / sizeof(T)) % length != 0)
                return load_rows<length / 2>(to, from, rows, columns, row_step);
        }
        spread(columns / length, [&](int pack, int first, int step) {
            copy_down<length>(to + first * stride + pack * length, step * stride,
                              from + first * row_step + pack * length, step * row_step,
                              small_quotient(rows - first + step - 1, step));
        });
    }

    // Eight rows of a few columns at a time: whole sectors are read, and all banks written.
    MGS_DEVICE void load_columns(T *to, View<T> from, int rows, int columns) const {
        constexpr int down = 8;
        const int first_row = thread % down;
        MGS_KEEP_LOOP
        for (int column = thread / down; column < columns; column += threads / down)
            copy_down<1>(to + first_row * stride + column, down * stride, from.at(first_row, column), down,
                         (rows - first_row + down - 1) / down);
    }

    // In the order of their addresses, since entries that are far apart also lie on many pages.
    MGS_DEVICE void load_entries(T *to, View<T> from, int rows, int columns) const {
        const bool by_rows = from.row_stride > from.column_stride;
        const View<T> lines = from.transposed_if(!by_rows);
        const int length = by_rows ? columns : rows;
        MGS_UNROLL_BY(4)
        for (int i = thread; i < rows * columns; i += threads) {
            const int line = unsigned(i) / length, at = i - line * length;
            T *const place = to + (by_rows ? line * stride + at : at * stride + line);
            if constexpr (home == Home::shared)
                start_entry_copy(place, lines.at(line, at));
            else
                *place = lines.read(line, at);
        }
    }

    MGS_DEVICE void load_array(T *to, View<T> from, int rows, int columns) const {
        const bool is_aligned = sizeof(T) == sizeof(typename RealOf<T>::type) ||
                                reinterpret_cast<uint64_t>(from.start) % sizeof(T) == 0;
        if (is_aligned && (from.column_stride == 1 || columns == 1))
            load_rows<vector>(to, from.start, rows, columns, from.row_stride);
        else if (is_aligned && from.row_stride == 1)
            load_columns(to, from, rows, columns);
        else
            load_entries(to, from, rows, columns);
    }

    // The block's warps load their matrices together, for the reason in interleaved.cuh. Each takes a run of
    // entries in the order of their addresses, so that it comes to a page only once.
    MGS_DEVICE void load_interleaved(const mgs_gpu_batch &batch, int64_t system) const {
        constexpr int together = MGS_WARP / systems; // entries that a warp takes at a time
        const int n = batch.problem.n, owner = thread % systems;
        const int turns = (n * n + systems * together - 1) / (systems * together);
        const View<T> from = view_of<T>(batch, MGS_A, system - slot + owner);
        const bool by_rows = from.row_stride > from.column_stride;
        T *const to = moved(entries, (owner - slot) * slot_bytes);
        sync_block();
        MGS_UNROLL_BY(4)
        for (int turn = 0; turn < turns; turn++) {
            const unsigned entry = (slot * turns + turn) * together + thread / systems;
            const int i = by_rows ? entry / n : entry % n, j = by_rows ? entry % n : entry / n;
            if (thread < together * systems && entry < unsigned(n * n))
                start_interleaved_copy(to + i * stride + j, from.at(i, j));
        }
        finish_copies();
        sync_block();
    }

    // Whether A's rows are whole, aligned vectors, and the second list of rows has room for each warp's
    // signal.
    MGS_DEVICE bool takes_row_copies(View<T> a, int n) const {
        return has_row_copies && in_shared && size >= 2 * most_warps && n % vector == 0 &&
               a.column_stride == 1 &&
               (reinterpret_cast<uint64_t>(a.start) | a.row_stride * sizeof(T)) % MGS_VECTOR_BYTES == 0;
    }

    // Turns A into I - gamma A, and leaves the padding. Ends with a barrier.
    MGS_DEVICE void shift(int n, T gamma) const {
        spread((n + vector - 1) / vector, [&](int which, int first_row, int step) {
            MGS_UNROLL_BY(2)
            for (int i = first_row; i < n; i += step) {
                Pack<T, vector> pack = pack_at<vector>(entries + i * stride + which * vector);
                MGS_UNROLL
                for (int k = 0; k < vector; k++)
                    if (const int j = which * vector + k; j < n)
                        pack.at[k] = minus_product(choose(i == j, one(T{}), T{}), gamma, pack.at[k]);
                pack_at<vector>(entries + i * stride + which * vector) = pack;
            }
        });
        sync();
    }

    // Takes A and the right-hand sides from `first` on. Ends with a barrier.
    MGS_DEVICE void load(const mgs_gpu_batch &batch, int64_t system, int64_t first, int count) const {
        const int n = batch.problem.n;
        const bool is_interleaved =
            systems > 1 && mgs_is_interleaved(&batch, MGS_A) && system - slot + systems <= batch.count;
        if (is_interleaved)
            load_interleaved(batch, system);
        const View<T> a = view_of<T>(batch, MGS_A, system);
        const bool by_rows = !is_interleaved && takes_row_copies(a, n);
        void *const signal = order + size + 2 * warp;
        if (by_rows)
            start_row_copies(signal, entries + warp * stride, most_warps * stride, a.at(warp),
                             most_warps * a.row_stride, n, (n - warp + most_warps - 1) / most_warps);
        MGS_KEEP_LOOP
        for (int is_b = is_interleaved || by_rows; is_b <= (count > 0); is_b++) {
            View<T> from = is_b ? view_of<T>(batch, MGS_B, system) : view_of<T>(batch, MGS_A, system);
            from.start = from.at(0, is_b ? first : 0);
            load_array(is_b ? entries + size : entries, from, n, is_b ? count : n);
        }
        MGS_KEEP_LOOP
        for (int i = thread; i < size + count; i += threads) {
            if (i < size)
                order[i] = i * stride * int(sizeof(T));
            MGS_KEEP_LOOP
            for (int extra = n; extra < size; extra++) {
                entries[extra * stride + i] = choose(i == extra, one(T{}), T{});
                if (i < n)
                    entries[i * stride + extra] = T{};
            }
        }
        const bool is_shifted = mgs_problem_has(&batch.problem, MGS_GAMMA);
        const T gamma = is_shifted ? gamma_of<T>(batch, system) : T{};
        finish_copies();
        if (by_rows)
            finish_row_copies(signal);
        sync();
        if (is_shifted)
            shift(n, gamma);
    }

    // Of a system after `current`. A copy in global memory needs the cache for itself.
    MGS_DEVICE void prefetch_matrix(const mgs_solve_arguments &arguments, int64_t current) const {
        const mgs_gpu_batch &batch = arguments.batch;
        if (in_shared && mgs_is_interleaved(&batch, MGS_A))
            return prefetch_interleaved<T>(batch, current + arguments.interleaved_lead, thread, threads);
        const int64_t system = current + system_step();
        if (!in_shared || system >= batch.count || !is_last_warp())
            return;
        const int n = batch.problem.n;
        const View<T> lines =
            view_of<T>(batch, MGS_A, system).transposed_if(batch.problem.layout != MGS_ROW_MAJOR);
        if (lines.column_stride != 1 || lines.row_stride < n || lines.row_stride > 2 * n)
            return;
        const int bytes = ((n - 1) * int(lines.row_stride) + n) * int(sizeof(T));
        const char *const a = reinterpret_cast<const char *>(lines.start);
        MGS_KEEP_LOOP
        for (int offset = thread % MGS_WARP * MGS_BANK_BYTES; offset < bytes;
             offset += MGS_WARP * MGS_BANK_BYTES)
            prefetch(a + offset);
    }

    MGS_DEVICE void store(const mgs_gpu_batch &batch, int64_t system, int64_t first, int count) const {
        const int n = batch.problem.n;
        const int64_t nrhs = batch.problem.nrhs;
        const View<T> x = view_of<T>(batch, MGS_X, system);
        const bool by_rows = batch.problem.layout == MGS_ROW_MAJOR && nrhs > 1;
        spread(by_rows ? count : n, [&](int inner, int first_outer, int step) {
            // From global memory several at a time, all read before any is written.
            constexpr int burst = in_shared ? 1 : 4;
            const int end = by_rows ? n : count;
            MGS_KEEP_LOOP
            for (int top = first_outer; top < end; top += burst * step) {
                T values[burst];
                MGS_UNROLL
                for (int i = 0; i < burst; i++) {
                    const int outer = smaller(top + i * step, end - 1);
                    values[i] = by_rows ? row(outer)[size + inner] : row(inner)[size + outer];
                }
                MGS_UNROLL
                for (int i = 0; i < burst; i++)
                    if (const int outer = top + i * step; outer < end)
                        x.write(by_rows ? outer : inner, first + (by_rows ? inner : outer),
                                without_negative_zero(values[i]));
            }
        });
    }
};

} // namespace mgs

#endif
