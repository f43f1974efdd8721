// Solves and inverts small systems in registers, for any n up to a class's size (docs/kernels.md). Every step
// shares one loop body, so n need not be a constant and the code stays short enough to build in.
#ifndef MGS_KERNELS_CUDA_LU_SMALL_CUH
#define MGS_KERNELS_CUDA_LU_SMALL_CUH

#include "kernels/cuda/lu/small.h"
#include "kernels/cuda/screen.cuh"

namespace mgs {

// A lane holds rows first_row, first_row + lanes and so on. They run against the lanes, so that the low bits
// of a key name the lane that holds it.
template <class T, int lanes, int rows> class Small {
    static constexpr int width = lanes * rows, systems = MGS_WARP / lanes;
    static constexpr int columns_per_test = width <= 6 ? 1 : width <= 12 ? 2 : 4; // for the end of a row
    static constexpr int bank_shift = sizeof(T) == 4 ? 5 : sizeof(T) == 8 ? 4 : 3;

    // From one row or column of an array to the next.
    struct Strides {
        int row, column;
    };
    struct Shape {
        int n, columns;
        Strides of_a;
        int skip_shift, pitch; // of the tile: see entry and fetch_packed
    };

    const mgs_gpu_batch &batch;
    const Shape &shape;
    const int n, lane, first_row;
    const bool inverts;

    // In shared memory. The tile holds the warp's matrices at first, and then each lane's rows of the
    // factors.
    T *const tile, *const inverses;
    unsigned *const keys, *const sizes;

    T a[rows][width] = {};
    T y[rows][2]; // two columns of right-hand sides; at first the probe and b's first
    Row state[rows];
    mgs_screen seen = {};

    MGS_DEVICE int own_list() const {
        return lane / lanes * (n | 1);
    }

    // The shuffle only keeps the compiler from working the value out again in every branch.
    static MGS_DEVICE int once(int value) {
        return width <= 2 ? value : shuffle<MGS_WARP>(value, 0);
    }

    static MGS_DEVICE Shape shape_of(const mgs_problem &problem) {
        const int n = width <= 2 ? width : problem.n, columns = int(mgs_problem_columns(&problem));
        const bool by_rows = problem.layout == MGS_ROW_MAJOR, skips = n % 4 == 0;
        return {n,
                columns,
                {once(by_rows ? n : 1), once(by_rows ? 1 : n)},
                once(skips ? bank_shift : 31),
                once(MGS_WARP + (skips ? MGS_WARP >> bank_shift : 0))};
    }

    MGS_DEVICE Small(const mgs_gpu_batch &whole, const Shape &own_shape, char *shared, int own_lane)
        : batch(whole), shape(own_shape), n(shape.n), lane(own_lane), first_row(lanes - 1 - own_lane % lanes),
          inverts(whole.problem.operation == MGS_OPERATION_INVERSE), tile(reinterpret_cast<T *>(shared)),
          inverses(reinterpret_cast<T *>(shared + mgs_small_tile_bytes(sizeof(T), n, rows)) + own_list()),
          keys(reinterpret_cast<unsigned *>(inverses - own_list() + systems * (n | 1)) + own_list()),
          sizes(keys + systems * (n | 1)) {}

    // A row past the last repeats it, but is never a pivot.
    MGS_DEVICE int row(int r) const {
        return smaller(r * lanes + first_row, n - 1);
    }
    MGS_DEVICE bool has_row(int r) const {
        return r * lanes + first_row < n;
    }

    // Where 4 divides n, the skipped elements spread over the banks what the lanes read at once.
    MGS_DEVICE T &entry(unsigned index) const {
        return tile[index + (index >> shape.skip_shift)];
    }
    MGS_DEVICE T &factor(int k, int r) const {
        return tile[(k * rows + r) * MGS_WARP + lane];
    }

    MGS_DEVICE void fetch_packed(int64_t first, int present) const {
        constexpr int at_once = width * rows <= 18 ? width * rows : 16;
        const T *from = data_of<T>(batch, MGS_A) + first * (n * n) + lane;
        T *to = &entry(lane);
        MGS_KEEP_LOOP
        for (int left = present * n * n; left > 0; left -= at_once * MGS_WARP) {
            T held[at_once] = {};
            MGS_UNROLL
            for (int i = 0; i < at_once; i++)
                if (i * MGS_WARP < left - lane)
                    held[i] = from[i * MGS_WARP];
            MGS_UNROLL
            for (int i = 0; i < at_once; i++, to += shape.pitch)
                if (i * MGS_WARP < left - lane)
                    *to = held[i];
            from += at_once * MGS_WARP;
        }
    }

    MGS_DEVICE void prefetch_packed(int64_t first) const {
        const char *from = reinterpret_cast<const char *>(data_of<T>(batch, MGS_A) + first * (n * n));
        const int bytes = int(smaller<int64_t>(systems, batch.count - first)) * n * n * int(sizeof(T));
        MGS_KEEP_LOOP
        for (int at = lane * MGS_BANK_BYTES; at < bytes; at += MGS_WARP * MGS_BANK_BYTES)
            prefetch(from + at);
    }

    // Each lane copies its own rows.
    MGS_DEVICE void fetch_rows(int64_t system) const {
        constexpr int at_once = width < 8 ? width : 8;
        const View<T> from = view_of<T>(batch, MGS_A, system);
        MGS_KEEP_LOOP
        for (int i = first_row; i < n; i += lanes) {
            MGS_KEEP_LOOP
            for (int first = 0; first < n; first += at_once) {
                T held[at_once];
                MGS_UNROLL
                for (int j = 0; j < at_once; j++)
                    held[j] = from.read(i, smaller(first + j, n - 1));
                MGS_UNROLL
                for (int j = 0; j < at_once; j++)
                    if (first + j < n)
                        entry(lane / lanes * n * n + i * shape.of_a.row + (first + j) * shape.of_a.column) =
                            held[j];
            }
        }
    }

    MGS_DEVICE void shift(int64_t system) const {
        const T gamma = gamma_of<T>(batch, system);
        MGS_KEEP_LOOP
        for (int i = first_row; i < n; i += lanes) {
            MGS_KEEP_LOOP
            for (int j = 0; j < n; j++) {
                T &shifted = entry(lane / lanes * n * n + i * n + j);
                shifted = minus_product(choose(i == j, one(T{}), T{}), gamma, shifted);
            }
        }
    }

    template <int j> MGS_DEVICE void read_columns(int (&places)[rows]) {
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            a[r][j] = entry(places[r]);
            places[r] += shape.of_a.column;
        }
        if constexpr (j + 1 < width)
            if (j + 1 < n)
                read_columns<j + 1>(places);
    }

    MGS_DEVICE void read_matrix(int slot) {
        int places[rows];
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            places[r] = slot * n * n + row(r) * shape.of_a.row;
        read_columns<0>(places);
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            RowSize<T> size;
            MGS_UNROLL
            for (int j = 0; j < width; j++)
                size.add(a[r][j]);
            y[r][0] = probe_entry<T>(row(r), size.bits());
            state[r] = has_row(r) ? Row::at(row(r)) : Row::spare(0);
            if (has_row(r))
                sizes[row(r)] = size.bits();
        }
    }

    MGS_DEVICE void read_column(int c, int64_t system, int column) {
        const View<T> b = view_of<T>(batch, MGS_B, system);
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            y[r][c] = inverts ? choose(row(r) == column, one(T{}), T{}) : b.read(row(r), column);
    }

    MGS_DEVICE bool is_nonzero(int c) const {
        bool any = false;
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            any |= !is_zero(y[r][c]);
        return group_any<lanes>(any, lane);
    }

    // Of the row that `key` names.
    MGS_DEVICE T right_side(unsigned key, int c) const {
        T value = y[0][c];
        MGS_UNROLL
        for (int r = 1; r < rows; r++)
            value = choose_without_branch(row_of(key) >= r * lanes, y[r][c], value);
        return shuffle<lanes>(value, key);
    }

    // Rows are never swapped: a used row gets a zero multiplier. Each step puts its column into the tile, and
    // moves the others one place left.
    MGS_DEVICE void eliminate() {
        MGS_KEEP_LOOP
        for (int k = 0; k < n; k++) {
            const Candidate<rows> own(a, state, 0);
            const unsigned winner = group_max<lanes>(own.best);
            const T inverse = shuffle<lanes>(reciprocal(own.entry(a, 0)), winner);
            if (first_row == 0) {
                keys[k] = winner;
                inverses[k] = inverse;
            }
            const T pivots_sides[2] = {shuffle<lanes>(own.entry(y, 0), winner),
                                       shuffle<lanes>(own.entry(y, 1), winner)};
            T multipliers[rows];
            MGS_UNROLL
            for (int r = 0; r < rows; r++) {
                state[r].end_step(k, own.keys[r] == winner);
                const T multiplier = product(a[r][0], inverse);
                multipliers[r] = choose(state[r].unused(), multiplier, T{});
                factor(k, r) = choose(state[r].unused(), multiplier, a[r][0]);
                MGS_UNROLL
                for (int c = 0; c < 2; c++)
                    y[r][c] = minus_product(y[r][c], multipliers[r], pivots_sides[c]);
            }
            update<1>(own, winner, multipliers, n - k);
        }
        sync_warp();
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            y[r][0] = enlarged_probe_entry(y[r][0], sizes[row(r)]);
    }

    template <int first>
    MGS_DEVICE void update(const Candidate<rows> &own, unsigned winner, const T (&multipliers)[rows],
                           int end) {
        if (first >= end)
            return;
        MGS_UNROLL
        for (int j = first; j < smaller(first + columns_per_test, width); j++) {
            const T u = shuffle<lanes>(own.entry(a, j), winner);
            MGS_UNROLL
            for (int r = 0; r < rows; r++)
                a[r][j - 1] = minus_product(a[r][j], multipliers[r], u);
        }
        if constexpr (first + columns_per_test < width)
            update<first + columns_per_test>(own, winner, multipliers, end);
    }

    // For later right-hand sides. A row's tag is by now the step that used it.
    MGS_DEVICE void substitute_forward() {
        MGS_KEEP_LOOP
        for (int k = 0; k < n - 1; k++) {
            const T pivots_sides[2] = {right_side(keys[k], 0), right_side(keys[k], 1)};
            MGS_UNROLL
            for (int r = 0; r < rows; r++) {
                const T multiplier = choose(int(state[r].tag) > k, factor(k, r), T{});
                MGS_UNROLL
                for (int c = 0; c < 2; c++)
                    y[r][c] = minus_product(y[r][c], multiplier, pivots_sides[c]);
            }
        }
    }

    // Stores and screens each column, unless it is the probe. Rows that are solved already get junk.
    template <bool has_probe>
    MGS_DEVICE void substitute_back(int64_t system, const int (&columns)[2], bool stores,
                                    const bool (&is_screened)[2]) {
        mgs_screen_column solutions[2] = {};
        const View<T> all = view_of<T>(batch, MGS_X, system);
        T *x = all.at(n - 1, columns[0]);
        const int64_t between = (columns[1] - columns[0]) * all.column_stride;
        MGS_KEEP_LOOP
        for (int k = n - 1; k >= 0; k--) {
            const unsigned key = keys[k], size = sizes[row_of(key)];
            const T inverse = inverses[k];
            T column[rows];
            MGS_UNROLL
            for (int r = 0; r < rows; r++)
                column[r] = factor(k, r);
            MGS_UNROLL
            for (int c = 0; c < 2; c++) {
                const T side = right_side(key, c);
                T solved = product(side, inverse);
                MGS_UNROLL
                for (int r = 0; r < rows; r++)
                    y[r][c] = minus_product(y[r][c], column[r], solved);
                if (has_probe && c == 0) {
                    mgs_screen_add_step(&seen, key, size, size_bits(solved), is_double<T>);
                    continue;
                }
                mgs_screen_add_entry(&solutions[c], mgs_pivot_ratio(key, size), size_bits(solved));
                if (width == 1 && mgs_problem_corrects_quotient(&batch.problem))
                    solved = corrected_quotient(solved, side, column[0], inverse);
                if (stores)
                    write_entry(x + c * between, without_negative_zero(solved));
            }
            x -= k > 0 ? all.row_stride : 0;
        }
        MGS_UNROLL
        for (int c = has_probe; c < 2; c++)
            if (is_screened[c])
                mgs_screen_add_solution(&seen, solutions[c], is_double<T>);
    }

    // The lanes past the last system solve that one again, and write nothing.
    MGS_DEVICE void solve_from(const mgs_solve_arguments &arguments, int64_t first, int64_t next) {
        const int present = int(smaller<int64_t>(systems, batch.count - first));
        const int slot = smaller(lane / lanes, present - 1);
        const int64_t system = first + slot;
        const bool is_present = lane / lanes < present, leads = is_present && first_row == 0;

        read_column(1, system, 0);
        if (mgs_is_packed(&batch, MGS_A)) {
            if (next < batch.count)
                prefetch_packed(next);
            fetch_packed(first, present);
        } else if (is_present) {
            fetch_rows(system);
        }
        sync_warp();
        if (mgs_problem_has(&batch.problem, MGS_GAMMA)) {
            if (is_present)
                shift(system);
            sync_warp();
        }
        read_matrix(slot);
        sync_warp();

        const bool is_screened = is_nonzero(1);
        eliminate();
        substitute_back<true>(system, {0, 0}, leads, {false, is_screened});
        MGS_KEEP_LOOP
        for (int column = 1; column < shape.columns; column += 2) {
            const int second = smaller(column + 1, shape.columns - 1);
            read_column(0, system, column);
            read_column(1, system, second);
            const bool are_screened[2] = {is_nonzero(0), is_nonzero(1)};
            substitute_forward();
            substitute_back<false>(system, {column, second}, leads, are_screened);
        }
        if (leads)
            report_status(arguments, system, mgs_screen_passes(&seen, n, is_double<T>), MGS_STATUS_SOLVED);
        sync_warp();
    }

  public:
    // Each warp works alone.
    static MGS_DEVICE void solve(const mgs_solve_arguments &arguments) {
        constexpr int warps = MGS_SMALL_THREADS / MGS_WARP;
        const mgs_gpu_batch &whole = arguments.batch;
        const Shape shape = shape_of(whole.problem);
        const int warp = shuffle<MGS_WARP>(thread_index() / MGS_WARP, 0);
        char *const shared = shared_memory() + warp * mgs_small_warp_bytes(sizeof(T), shape.n, lanes, rows);
        const int64_t stride = int64_t{block_count()} * warps * systems;
        MGS_KEEP_LOOP
        for (int64_t first = (int64_t{block_index()} * warps + warp) * systems; first < whole.count;
             first += stride)
            Small(whole, shape, shared, thread_index() % MGS_WARP)
                .solve_from(arguments, first, first + stride);
    }
};

} // namespace mgs

#endif
