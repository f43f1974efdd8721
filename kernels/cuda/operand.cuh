// The fused kernel's load stage.
#ifndef MGS_KERNELS_CUDA_OPERAND_CUH
#define MGS_KERNELS_CUDA_OPERAND_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/scalar.cuh"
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

    static constexpr int vector = vector_length<T>, row_vectors = columns / vector;
    static constexpr bool swizzled =
        may_swizzle && mgs_tile_has_rows(layout, columns) && line_stride != columns;
    // Vectors that change places with each other; eight span the banks.
    static constexpr int group = smaller(row_vectors & -row_vectors, 8);

    // Where a vector of the tile goes.
    static MGS_DEVICE unsigned place_of(unsigned index) {
        return index ^ (index / row_vectors * group / 8 % group);
    }

    static MGS_DEVICE void fetch_swizzled(T *shared, const T *global, int present, int lane) {
        constexpr int vectors = systems * n * row_vectors;
        if (present < systems) {
            MGS_KEEP_LOOP
            for (int i = lane; i < present * n * row_vectors; i += MGS_WARP)
                start_copy(&pack_at<vector>(shared + place_of(i) * vector),
                           &pack_at<vector>(global + i * vector));
            return;
        }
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

    static MGS_DEVICE void fetch(T *shared, const T *global, int present, int lane) {
        if constexpr (swizzled)
            fetch_swizzled(shared, global, present, lane);
        else
            fetch_padded(shared, global, present, lane);
    }

    static MGS_DEVICE void fetch_padded(T *shared, const T *global, int present, int lane) {
        if (present < systems) {
            MGS_KEEP_LOOP
            for (int i = lane; i < present * size; i += MGS_WARP)
                start_copy(shared + i / run * pitch + i % run, global + i);
            return;
        }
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

    // For systems that lie apart, and are aligned only as their entries are. Each lane gives the start of the
    // system that it shares. Calls visit(place in the tile, place in the array) for each entry.
    template <class Visit>
    static MGS_DEVICE void visit_listed(int64_t own_start, int present, int lane, Visit visit) {
        constexpr int across = size > 16 ? 32 : size > 8 ? 16 : size > 4 ? 8 : size > 2 ? 4 : size;
        const int own = lane % across;
        MGS_KEEP_LOOP
        for (int top = 0; top < present; top += MGS_WARP / across) {
            const int system = top + lane / across;
            const int64_t start = shuffle<MGS_WARP>(own_start, system * lanes) + own;
            if (system >= present)
                continue;
            if constexpr (mgs_tile_has_rows(layout, columns) && line_stride != columns) {
                MGS_UNROLL_BY(4)
                for (int j = 0; j < size - own; j += across) {
                    const unsigned i = system * size + own + j;
                    visit(swizzled ? place_of(i / vector) * vector + i % vector : i / run * pitch + i % run,
                          start + j);
                }
            } else {
                MGS_UNROLL_BY(32)
                for (int j = 0; j < size; j += across)
                    if (j + across <= size || own < size - j)
                        visit(system * system_stride + own + j, start + j);
            }
        }
    }

    static MGS_DEVICE int64_t own_start(const mgs_batch &batch, mgs_role role, int64_t first, int present,
                                        int lane) {
        return mgs_start_of(&batch, role, first + smaller(lane / lanes, present - 1), size);
    }

    // A or b of the batch's systems from `first` on.
    static MGS_DEVICE void fetch(T *shared, const mgs_batch &batch, mgs_role role, int64_t first, int present,
                                 int lane) {
        const T *const global = static_cast<const T *>(role == MGS_A ? batch.a : batch.b);
        if (mgs_problem_is_listed(&batch.problem))
            visit_listed(own_start(batch, role, first, present, lane), present, lane,
                         [&](int near, int64_t far) { start_copy(shared + near, global + far); });
        else
            fetch(shared, global + first * size, present, lane);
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
