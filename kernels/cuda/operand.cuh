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

    // The lanes take `across` entries of each of `down` lines in several systems. `lines` is the view of the
    // system that the lane shares, with the tile's lines as its rows.
    template <int across, int down, class Visit>
    static MGS_DEVICE void visit_by(View<T> lines, unsigned wanted, int lane, Visit visit) {
        constexpr int together = MGS_WARP / (across * down);
        [[maybe_unused]] constexpr int overlapped = line_count <= 2 * down ? 4 : 1;
        const int own_entry = lane % across, own_line = lane / across % down;
        const int64_t own_offset = lines.at(own_line, own_entry) - lines.start;
        MGS_UNROLL_BY(overlapped)
        for (int top = 0; top < systems; top += together) {
            const int system = top + lane / (across * down);
            T *line_start = shuffle_pointer(lines.start, system * lanes) + own_offset;
            if (system >= systems || (wanted >> system * lanes & 1) == 0)
                continue;
            MGS_UNROLL_BY(4)
            for (int first = 0; first < line_count; first += down, line_start += down * lines.row_stride) {
                const unsigned line = first + own_line;
                MGS_UNROLL
                for (int start = 0; start < line_length; start += across) {
                    const unsigned entry = start + own_entry;
                    if ((line_count % down == 0 || line < line_count) &&
                        (start + across <= line_length || entry < line_length))
                        visit(swizzled
                                  ? place_of((system * n + line) * row_vectors + entry / vector) * vector +
                                        entry % vector
                                  : system * system_stride + line * line_stride + entry,
                              line_start + start * lines.column_stride);
                }
            }
        }
    }

    // For an array that lies in any way. Calls visit(place in the tile, address in the array) for each entry
    // of the systems whose lanes say `wanted`, in the order that brings the lanes' addresses nearest
    // together.
    template <class Visit>
    static MGS_DEVICE void visit_entries(const mgs_gpu_batch &batch, mgs_role role, int64_t first,
                                         bool wanted, Visit visit) {
        const int lane = fresh_thread_index() % MGS_WARP;
        const View<T> lines = view_of<T>(batch, role, smaller(first + lane / lanes, batch.count - 1))
                                  .transposed_if(!mgs_tile_has_rows(batch.problem.layout, columns));
        const unsigned all_wanted = lanes_where(wanted, MGS_WARP);
        constexpr int across = lanes_for(line_length, MGS_WARP);
        if (systems > 1 && batch.arrays[role].batch_stride == 1 && !mgs_problem_is_listed(&batch.problem))
            visit_by<lanes_for(line_length, lanes), lanes / lanes_for(line_length, lanes)>(lines, all_wanted,
                                                                                           lane, visit);
        else
            visit_by<across, lanes_for(line_count, MGS_WARP / across)>(lines, all_wanted, lane, visit);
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
