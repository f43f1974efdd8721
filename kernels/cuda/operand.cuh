// How the kernels that hold systems in registers load and store their arrays.
#ifndef MGS_KERNELS_CUDA_OPERAND_CUH
#define MGS_KERNELS_CUDA_OPERAND_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/view.cuh"
#endif

namespace mgs {

// Moves one operand of a warp's systems, n x columns each, from global memory to the lanes.
// Rows whose padding would shift them against the sectors that they arrive in are slow to copy. With
// `may_swizzle` they lie end to end instead, and the vectors within each row change places.
template <class T, mgs_layout layout, int n, int columns, int lanes, bool may_swizzle = false>
struct Operand {
    static constexpr mgs_tile tile = mgs_tile_of(sizeof(T), layout, n, columns, lanes);
    static constexpr int size = n * columns, systems = MGS_WARP / lanes;
    static constexpr int runs = tile.runs, run = tile.run, pitch = tile.pitch, bytes = tile.bytes;
    static constexpr int line_stride = tile.line_stride, system_stride = tile.system_stride;

    static constexpr int line_length = mgs_tile_has_rows(layout, columns) ? columns : n;
    static constexpr int line_count = size / line_length;

    static constexpr int vector = vector_length<T>, row_vectors = columns / vector;
    static constexpr bool swizzled =
        may_swizzle && mgs_tile_has_rows(layout, columns) && line_stride != columns;
    // Vectors that change places with each other; eight span the banks.
    static constexpr int group = smaller(row_vectors & -row_vectors, 8);

    // Where a vector of the tile goes.
    static MGS_DEVICE unsigned place_of(unsigned index) {
        return index ^ (index / row_vectors * group / 8 % group);
    }

    static MGS_DEVICE void fetch_swizzled(T *shared, const T *global, int lane) {
        constexpr int vectors = systems * n * row_vectors;
        constexpr int period = (row_vectors % 4 ? 16 : 8) * row_vectors; // of place_of, in whole warps
        global = settled(global + lane * vector);
        MGS_UNROLL
        for (int i = 0; i < vectors; i += MGS_WARP)
            if (i + MGS_WARP <= vectors || lane < vectors - i)
                start_copy(&pack_at<vector>(shared + place_of(i % period + lane) * vector +
                                            i / period * period * vector),
                           &pack_at<vector>(global + i * vector));
    }

    template <int rows, int width>
    static MGS_DEVICE void read_swizzled(T (&a)[rows][width], int first_column, const T *shared, int system,
                                         int first_row) {
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            // Rows eight apart are in the same order, so they can share their addresses.
            const int skipped = (r + 1) * lanes <= n ? r * lanes / 8 * 8 : 0;
            const int row = (r + 1) * lanes <= n ? r * lanes + first_row - skipped
                                                 : smaller(r * lanes + first_row, n - 1);
            const unsigned start = place_of((system * n + row) * row_vectors) * vector;
            MGS_UNROLL
            for (int j = 0; j < row_vectors; j++)
                read_line<vector>(&a[r][first_column + j * vector],
                                  shared + (start ^ (j % group * vector)) +
                                      (skipped * row_vectors + j / group * group) * vector);
        }
    }

    static MGS_DEVICE void fetch_padded(T *shared, const T *global, int lane) {
        // Every address is the lane's first plus a constant.
        constexpr int length = pack_length<T>(run), packs = run / length;
        constexpr int across = smaller<int>(packs, MGS_WARP), down = MGS_WARP / across;
        const int own_run = lane / across, own_pack = lane % across;
        shared += own_run * pitch + own_pack * length;
        global = settled(global + own_run * run + own_pack * length);
        if (own_run >= down)
            return;
        MGS_UNROLL
        for (int i = 0; i < runs; i += down) {
            MGS_UNROLL
            for (int j = 0; j < packs; j += across)
                if ((i + down <= runs || own_run < runs - i) && (j + across <= packs || own_pack < packs - j))
                    start_copy(&pack_at<length>(shared + i * pitch + j * length),
                               &pack_at<length>(global + i * run + j * length));
        }
    }

    // For as many systems as the warp holds, in an array that is packed.
    static MGS_DEVICE void fetch_packed(T *shared, const mgs_gpu_batch &batch, mgs_role role, int64_t first,
                                        int lane) {
        const T *const global = data_of<T>(batch, role) + first * size;
        if constexpr (swizzled)
            fetch_swizzled(shared, global, lane);
        else
            fetch_padded(shared, global, lane);
    }

    static MGS_DEVICE constexpr int lanes_for(int items, int most) {
        return most > 1 && items <= most / 2 ? lanes_for(items, most / 2) : most;
    }

    static MGS_DEVICE unsigned place_in_tile(int system, unsigned line, unsigned entry) {
        if constexpr (swizzled)
            return place_of((system * n + line) * row_vectors + entry / vector) * vector + entry % vector;
        else
            return system * system_stride + line * line_stride + entry;
    }

    // A system of the array, with the tile's lines as its rows.
    static MGS_DEVICE View<T> lines_of(const mgs_gpu_batch &batch, mgs_role role, int64_t system) {
        return view_of<T>(batch, role, system)
            .transposed_if(!mgs_tile_has_rows(batch.problem.layout, columns));
    }

    // Calls visit(place in the tile, address in the array) for one part of a system of the tile. The parts
    // take `across` entries of each of `down` lines at a time.
    template <int across, int down, class Visit>
    static MGS_DEVICE void visit_part(View<T> lines, int system, int part, Visit visit) {
        const int own_entry = part % across, own_line = part / across;
        T *line_start = lines.at(own_line, own_entry);
        MGS_UNROLL_BY(4)
        for (int first = 0; first < line_count; first += down, line_start += down * lines.row_stride) {
            const unsigned line = first + own_line;
            MGS_UNROLL
            for (int start = 0; start < line_length; start += across) {
                const unsigned entry = start + own_entry;
                if ((line_count % down == 0 || line < line_count) &&
                    (start + across <= line_length || entry < line_length))
                    visit(place_in_tile(system, line, entry), line_start + start * lines.column_stride);
            }
        }
    }

    // The same for a system that is cut into as many parts as it has lanes.
    template <class Visit>
    static MGS_DEVICE void visit_own_part(View<T> lines, int system, int part, Visit visit) {
        constexpr int across = lanes_for(line_length, lanes);
        visit_part<across, lanes / across>(lines, system, part, visit);
    }

    // The same for all entries of the systems whose lanes say `wanted`, in an array that lies in any way.
    // They go in the order that brings the lanes' addresses nearest together.
    template <class Visit>
    static MGS_DEVICE void visit_entries(const mgs_gpu_batch &batch, mgs_role role, int64_t first,
                                         bool wanted, Visit visit) {
        constexpr int across = lanes_for(line_length, MGS_WARP),
                      down = lanes_for(line_count, MGS_WARP / across);
        const int lane = fresh_thread_index() % MGS_WARP;
        const View<T> own = lines_of(batch, role, smaller(first + lane / lanes, batch.count - 1));
        const unsigned all_wanted = lanes_where(wanted, MGS_WARP);
        if (systems > 1 && mgs_is_interleaved(&batch, role)) {
            if (wanted)
                visit_own_part(own, lane / lanes, lane % lanes, visit);
            return;
        }
        [[maybe_unused]] constexpr int overlapped = line_count <= 2 * down ? 4 : 1;
        MGS_UNROLL_BY(overlapped)
        for (int top = 0; top < systems; top += MGS_WARP / (across * down)) {
            const int system = top + lane / (across * down);
            const View<T> lines = {shuffle_pointer(own.start, system * lanes), own.row_stride,
                                   own.column_stride};
            if (system < systems && (all_wanted >> system * lanes & 1) != 0)
                visit_part<across, down>(lines, system, lane % (across * down), visit);
        }
    }

    // One part of a system, which need not be the calling warp's.
    static MGS_DEVICE void fetch_part(T *shared, const mgs_gpu_batch &batch, mgs_role role, int64_t system,
                                      int slot, int part) {
        visit_own_part(lines_of(batch, role, system), slot, part,
                       [&](int place, const T *entry) { start_entry_copy(shared + place, entry); });
    }

    // A or b of the batch's systems from `first` on.
    static MGS_DEVICE void fetch(T *shared, const mgs_gpu_batch &batch, mgs_role role, int64_t first,
                                 int present, int lane) {
        if (present == systems && mgs_is_packed(&batch, role))
            fetch_packed(shared, batch, role, first, lane);
        else
            visit_entries(batch, role, first, lane / lanes < present,
                          [&](int place, const T *entry) { start_entry_copy(shared + place, entry); });
    }

    // Turns the rows that `read` gave into those of I - gamma A.
    template <int rows, int width> static MGS_DEVICE void shift(T (&a)[rows][width], T gamma, int first_row) {
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            MGS_UNROLL
            for (int j = 0; j < n; j++)
                a[r][j] = minus_product(choose(j / lanes == r && j % lanes == first_row, one(T{}), T{}),
                                        gamma, a[r][j]);
        }
    }

    // A row past the last repeats it.
    template <int rows, int width>
    static MGS_DEVICE void read(T (&a)[rows][width], int first_column, const T *shared, int system,
                                int first_row) {
        if constexpr (!swizzled)
            shared += system * system_stride;
        if constexpr (swizzled) {
            read_swizzled(a, first_column, shared, system, first_row);
        } else if constexpr (lanes == 1 && !mgs_tile_has_rows(layout, columns)) {
            MGS_UNROLL
            for (int j = 0; j < columns; j++) {
                T column[n];
                read_line<n>(column, shared + j * line_stride);
                MGS_UNROLL
                for (int r = 0; r < n; r++)
                    a[r][first_column + j] = column[r];
            }
        } else {
            MGS_UNROLL
            for (int r = 0; r < rows; r++) {
                const int row =
                    (r + 1) * lanes <= n ? r * lanes + first_row : smaller(r * lanes + first_row, n - 1);
                if constexpr (mgs_tile_has_rows(layout, columns)) {
                    read_line<columns>(&a[r][first_column], shared + row * line_stride);
                } else {
                    MGS_UNROLL
                    for (int j = 0; j < columns; j++)
                        a[r][first_column + j] = shared[j * line_stride + row];
                }
            }
        }
    }
};

} // namespace mgs

#endif
