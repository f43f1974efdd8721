// Least squares of a fixed shape that a warp can hold. A few lanes share a system, and each holds a chunk of
// every `lanes`th column of [A | b]. Handing a column round costs more than using it, so several columns to a
// lane are faster than one.
#ifndef MGS_KERNELS_CUDA_QR_LANES_CUH
#define MGS_KERNELS_CUDA_QR_LANES_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/qr/triangle.cuh"
#endif

namespace mgs {

// A block is one warp. There are more lanes than right-hand sides, so that the probe has a lane of its own.
template <class T, int rows, int m, int n, int nrhs, mgs_layout layout, int lanes> class LeastSquaresInLanes {
    static_assert(lanes > nrhs && lanes <= MGS_WARP);
    using Real = typename RealOf<T>::type;
    static constexpr int width = n + nrhs, held = (width + lanes - 1) / lanes, systems = MGS_WARP / lanes;
    static constexpr int last_rows = (m - 1) % rows + 1;
    static constexpr bool by_rows = layout == MGS_ROW_MAJOR;
    // The next chunk waits in shared memory, in the order in which it lies: that of A, and then that of b.
    static constexpr int pitch = rows | 1,
                         chunk_stride = mgs_qr_chunk_entries(sizeof(T), layout, rows, width, lanes);

    QrTriangle<T, n> r;
    const int own, slot;
    T *const chunks;
    T a[held][rows];
    Real diagonals[held];
    bool is_present = false;

    // Lanes that are left over follow the last system, and write nothing.
    MGS_DEVICE explicit LeastSquaresInLanes(const mgs_gpu_batch &batch)
        : r{batch, m, n, width, nrhs, layout}, own(unsigned(thread_index()) % lanes),
          slot(smaller<unsigned>(unsigned(thread_index()) / lanes, systems - 1)),
          chunks(reinterpret_cast<T *>(shared_memory())) {
        r.place(shared_memory() + mgs_whole_vectors(systems * chunk_stride * int(sizeof(T))) +
                slot * mgs_qr_system_bytes(sizeof(T), n, nrhs, true, 0));
    }

    template <class Value> MGS_DEVICE Value from_lane(Value value, int lane) const {
        return lanes == 1 ? value : shuffle<MGS_WARP>(value, slot * lanes + lane);
    }

    // For an array that is not packed: the lanes of each system copy its own chunk.
    template <int columns>
    MGS_DEVICE void fetch_entries(T *shared, mgs_role role, int64_t first, int present, int top) const {
        const unsigned lane = fresh_thread_index(), system = lane / lanes;
        if (int(system) >= present)
            return;
        const View<T> array = view_of<T>(r.batch, role, first + system);
        MGS_KEEP_LOOP
        for (unsigned e = lane % lanes; e < rows * columns; e += lanes) {
            const int i = by_rows ? e / columns : e % rows, j = by_rows ? e % columns : e / rows;
            if (top + i < m)
                start_entry_copy(shared + system * chunk_stride + (by_rows ? e : j * pitch + i),
                                 array.at(top + i, j));
        }
    }

    template <int columns>
    MGS_DEVICE void fetch_array(T *shared, mgs_role role, int64_t first, int present, int top) const {
        constexpr int runs = by_rows ? 1 : columns, across = by_rows ? columns : 1;
        if (!mgs_is_packed(&r.batch, role))
            return fetch_entries<columns>(shared, role, first, present, top);
        const int lane = thread_index(), left = smaller(rows, m - top) * across - lane;
        const T *const from =
            settled(data_of<T>(r.batch, role) + first * (m * columns) + top * across + lane);
        MGS_UNROLL
        for (int system = 0; system < systems; system++) {
            MGS_UNROLL
            for (int run = 0; run < runs; run++) {
                MGS_UNROLL
                for (int at = 0; at < rows * across; at += MGS_WARP)
                    if (system < present && (at + MGS_WARP <= last_rows * across || at < left))
                        start_copy(shared + system * chunk_stride + run * pitch + at + lane,
                                   from + system * (m * columns) + run * m + at);
            }
        }
    }

    MGS_DEVICE void fetch(int64_t first, int top) const {
        const int present = int(smaller<int64_t>(systems, r.batch.count - first));
        fetch_array<n>(chunks, MGS_A, first, present, top);
        if constexpr (nrhs > 0)
            fetch_array<nrhs>(chunks + n * (by_rows ? rows : pitch), MGS_B, first, present, top);
    }

    // A column past the last repeats it.
    MGS_DEVICE int column_of(int c) const {
        return (c + 1) * lanes <= width ? c * lanes + own : smaller(c * lanes + own, width - 1);
    }

    MGS_DEVICE void take_chunk(bool is_last) {
        MGS_UNROLL
        for (int c = 0; c < held; c++) {
            const int j = column_of(c);
            const bool is_rhs = (c + 1) * lanes > n && j >= n;
            const int down = !by_rows ? 1 : is_rhs ? nrhs : n;
            const T *const from = chunks + slot * chunk_stride +
                                  (!by_rows ? j * pitch
                                   : is_rhs ? n * rows + j - n
                                            : j);
            MGS_UNROLL
            for (int i = 0; i < rows; i++)
                a[c][i] = i >= last_rows && is_last ? T{} : from[i * down];
        }
    }

    // Lane `source` has the reflection's column, as its column `first`. Finished columns become junk.
    MGS_DEVICE void reflect(int first, int source, bool is_top) {
        const int k = first * lanes + source;
        // Without room to keep the column, it is handed round twice. Finished columns make room.
        const bool keeps_column = (held - first + 1) * rows * sizeof(T) <= MGS_QR_MOST_HELD_BYTES;
        T kept[rows], dots[held] = {};
        MGS_UNROLL
        for (int i = 0; i < rows; i++) {
            const T v = kept[i] = from_lane(a[first][i], source);
            MGS_UNROLL
            for (int c = 0; c < held; c++)
                if (c >= first)
                    dots[c] = minus_product(dots[c], conjugate(v), a[c][i]);
        }
        Real diagonal = from_lane(diagonals[first], source);
        const auto reflection = Reflection<Real>::make(diagonal, -from_lane(real_part(dots[first]), source));
        diagonals[first] = own == source ? diagonal : diagonals[first];
        MGS_UNROLL
        for (int c = 0; c < held; c++) {
            if (c < first)
                continue;
            const bool is_open = is_present && (c > first || own > source) &&
                                 ((c + 1) * lanes <= width || c * lanes + own < width);
            T *const place = r.column_at(column_of(c)) + k;
            T entry = is_open && !is_top ? *place : T{};
            dots[c] = reflection.apply(entry, dots[c]);
            write_shared_if(is_open, place, entry);
        }
        MGS_UNROLL
        for (int i = 0; i < rows; i++) {
            const T v = keeps_column ? kept[i] : from_lane(a[first][i], source);
            MGS_UNROLL
            for (int c = 0; c < held; c++)
                if (c >= first)
                    a[c][i] = minus_product(a[c][i], v, dots[c]);
        }
    }

    // Returns the sum of the squares that are left of the lane's right-hand side, which is column `task`.
    MGS_DEVICE Real fold_chunk(bool is_top, int task) {
        MGS_UNROLL
        for (int c = 0; c * lanes < n; c++) {
            MGS_KEEP_LOOP
            for (int source = 0; source < smaller(lanes, n - c * lanes); source++)
                reflect(c, source, is_top);
        }
        Real squares = 0;
        MGS_UNROLL
        for (int c = n / lanes; c < held; c++) {
            T dot = {};
            MGS_UNROLL
            for (int i = 0; i < rows; i++)
                dot = minus_product(dot, conjugate(a[c][i]), a[c][i]);
            squares = c * lanes + own == task ? -real_part(dot) : squares;
        }
        return squares;
    }

  public:
    static MGS_DEVICE void solve(const mgs_solve_arguments &arguments) {
        LeastSquaresInLanes self(arguments.batch);
        QrTriangle<T, n> &r = self.r;
        const int64_t count = arguments.batch.count, step = int64_t{block_count()} * systems;
        const int task = n + unsigned(self.own + lanes - n % lanes) % lanes;
        int64_t first = int64_t{block_index()} * systems;
        self.fetch(first, 0);
        MGS_KEEP_LOOP
        for (; first < count; first += step) {
            self.is_present = thread_index() < systems * lanes && first + self.slot < count;
            r.system = smaller(first + self.slot, count - 1);
            Real squares = 0;
            MGS_UNROLL
            for (int c = 0; c < held; c++)
                self.diagonals[c] = r.first_diagonal();
            MGS_KEEP_LOOP
            for (int top = 0; top < m; top += rows) {
                const bool is_last = top + rows >= m;
                finish_copies();
                sync_warp();
                self.take_chunk(is_last);
                sync_warp();
                if (!is_last || first + step < count)
                    self.fetch(is_last ? first + step : first, is_last ? 0 : top + rows);
                squares += self.fold_chunk(top == 0, task);
            }
            MGS_UNROLL
            for (int c = 0; c * lanes < n; c++)
                if (self.is_present && c * lanes + self.own < n)
                    r.close_column(c * lanes + self.own, self.diagonals[c]);
            const bool has_task = self.is_present && task <= width;
            r.solve(has_task ? task : 0, squares, [] { sync_warp(); });
            if (has_task && task == width)
                report_status(arguments, r.system, !r.header->failed, MGS_STATUS_SOLVED);
        }
    }
};

} // namespace mgs

#endif
