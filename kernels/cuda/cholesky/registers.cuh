// The Cholesky operations for a fixed n: the elimination of triangle.cuh, then substitutions with rows in
// lanes.
#ifndef MGS_KERNELS_CUDA_CHOLESKY_REGISTERS_CUH
#define MGS_KERNELS_CUDA_CHOLESKY_REGISTERS_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/cholesky/results.cuh"
#include "kernels/cuda/cholesky/triangle.cuh"
#endif

namespace mgs {

// `single` says that there is one right-hand side.
template <class T, mgs_operation operation, mgs_layout layout, mgs_triangle triangle, int n, bool single,
          int lanes, int threads>
class Cholesky {
    using Real = typename RealOf<T>::type;
    using Matrix = Triangle<T, n, lanes>;
    static constexpr bool is_stored = operation == MGS_OPERATION_CHOLESKY_STORED_SOLVE;
    static constexpr bool by_rows = (layout == MGS_ROW_MAJOR) == (triangle == MGS_UPPER);
    static constexpr int stride = mgs_cholesky_system_entries(operation, n, lanes);
    // Only a system's first warp substitutes.
    static constexpr int width = lanes < MGS_WARP ? lanes : MGS_WARP, rows = (n + width - 1) / width;

    const mgs_batch &batch;
    T *const u;
    const int own;
    int64_t system = 0;
    bool is_present = false;
    Real reciprocals[rows];
    unsigned scales[rows];

    MGS_DEVICE Cholesky(const mgs_batch &systems, T *matrix, int lane)
        : batch(systems), u(matrix), own(lane) {}

    MGS_DEVICE int row_at(int r) const {
        return Matrix::template index_of<width>(r, own);
    }
    MGS_DEVICE bool has_row(int r) const {
        return (r + 1) * width <= n || r * width + own < n;
    }
    MGS_DEVICE Real diagonal(int row) const {
        return real_part(u[Matrix::start(row) + row]);
    }
    MGS_DEVICE int64_t place_of(int row, int64_t column) const {
        const int64_t nrhs = single ? 1 : batch.problem.nrhs;
        return system * n * nrhs + mgs_place(layout, n, nrhs, row, column);
    }

    MGS_DEVICE void load(T (&y)[rows], int64_t column) const {
        const T *const b = static_cast<const T *>(batch.b);
        if constexpr (lanes == 1 && single)
            return read_line<n>(y, b + system * n);
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            y[r] = b[place_of(row_at(r), column)];
    }

    MGS_DEVICE void store(T (&y)[rows], int64_t column) const {
        T *const x = static_cast<T *>(batch.x);
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            y[r] = without_negative_zero(y[r]);
            if (is_present && has_row(r) && (lanes > 1 || !single))
                x[place_of(row_at(r), column)] = y[r];
        }
        if constexpr (lanes == 1 && single)
            if (is_present)
                write_line<n>(x + system * n, y);
    }

    // Lane `source` has the unknown, in its row `r`. A stored lower factor has not been conjugated.
    template <bool forward, int count>
    MGS_DEVICE void substitute_one(T (&y)[count][rows], int r, int source) const {
        const int k = r * width + source;
        T known[count];
        MGS_UNROLL
        for (int c = 0; c < count; c++)
            known[c] = shuffle<width>(scaled(y[c][r], reciprocals[r]), source);
        MGS_UNROLL
        for (int i = 0; i < rows; i++) {
            if (forward ? i < r : i > r)
                continue;
            const T stored = forward ? u[Matrix::start(k) + row_at(i)] : u[Matrix::start(row_at(i)) + k];
            const T entry =
                choose(forward != (is_stored && triangle == MGS_LOWER), conjugate(stored), stored);
            MGS_UNROLL
            for (int c = 0; c < count; c++)
                y[c][i] = choose(i != r || (forward ? own > source : own < source),
                                 minus_product(y[c][i], entry, known[c]), y[c][i]);
        }
    }

    template <bool forward, int count> MGS_DEVICE void sweep(T (&y)[count][rows]) const {
        MGS_UNROLL
        for (int turn = 0; turn < rows; turn++) {
            const int r = forward ? turn : rows - 1 - turn, sources = smaller(width, n - r * width);
            MGS_UNROLL_BY(8)
            for (int step = 0; step < sources; step++)
                substitute_one<forward>(y, r, forward ? step : sources - 1 - step);
            MGS_UNROLL
            for (int c = 0; c < count; c++)
                y[c][r] = choose(!forward || is_stored, scaled(y[c][r], reciprocals[r]), y[c][r]);
        }
    }

    // The last of `y` becomes the probe's solution, and those before it their own.
    template <int count> MGS_DEVICE mgs_screen solve_with_probe(T (&y)[count][rows]) {
        T(&z)[rows] = y[count - 1];
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            reciprocals[r] = normal_reciprocal(diagonal(row_at(r)));
            z[r] = probe_entry<T>(row_at(r), scales[r]);
        }
        sweep<true>(y);
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            z[r] = enlarged_probe_entry(z[r], scales[r]);
        sweep<false>(y);
        mgs_screen screen = {};
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            if (has_row(r))
                mgs_screen_add_definite_step(&screen, leading_bits(diagonal(row_at(r))), scales[r],
                                             size_bits(z[r]), is_double<T>);
        share_steps<width>(screen);
        return screen;
    }

    MGS_DEVICE void finish_column(T (&x)[rows], int64_t column, mgs_screen &screen) const {
        mgs_screen_column seen = {};
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            if (has_row(r))
                mgs_screen_add_entry(&seen, mgs_scale_ratio(scales[r], is_double<T>), size_bits(x[r]));
        share_largest<width>(seen.size);
        bool counts = seen.size > 0;
        MGS_KEEP_LOOP
        for (int i = 0; i < n && !counts; i++)
            counts = !is_zero(static_cast<const T *>(batch.b)[place_of(i, column)]);
        if (counts)
            mgs_screen_add_solution(&screen, seen, is_double<T>);
        store(x, column);
    }

    // With a single right-hand side, the first of `y` holds it.
    MGS_DEVICE void solve_and_screen(const mgs_solve_arguments &arguments, T (&y)[1 + single][rows],
                                     int lane) {
        mgs_screen screen = solve_with_probe(y);
        if constexpr (single) {
            finish_column(y[0], 0, screen);
        } else if constexpr (operation == MGS_OPERATION_CHOLESKY_SOLVE) {
            MGS_KEEP_LOOP
            for (int64_t column = 0; column < batch.problem.nrhs; column++) {
                load(y[0], column);
                sweep<true>(y);
                sweep<false>(y);
                finish_column(y[0], column, screen);
            }
        }
        const bool passed = all_pass<T, width>(screen, n, lane);
        if (own != 0 || !is_present)
            return;
        report_status(arguments, system, passed,
                      mgs_screen_passed_status(&screen, n, operation, is_double<T>));
        if constexpr (operation == MGS_OPERATION_CHOLESKY_LOGDET)
            write_definite_logdet(static_cast<T *>(batch.x) + 2 * system, n,
                                  [&](int k) { return diagonal(k); });
    }

    MGS_DEVICE void solve_stored(T (&y)[1][rows]) {
        const int64_t nrhs = single ? 1 : batch.problem.nrhs;
        int32_t key = 0;
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            reciprocals[r] = 1 / diagonal(row_at(r));
            key = larger(key, diagonal_key(diagonal(row_at(r)), row_at(r)));
        }
        MGS_KEEP_LOOP
        for (int64_t column = 0; column < nrhs; column++) {
            if constexpr (!single)
                load(y[0], column);
            sweep<true>(y);
            sweep<false>(y);
            MGS_UNROLL
            for (int r = 0; r < rows; r++)
                key = larger<int32_t>(key, has_row(r) && !is_finite(y[0][r]));
            store(y[0], column);
        }
        share_largest<width>(key);
        MGS_KEEP_LOOP
        for (int64_t column = 0; column < nrhs && key != 0 && is_present; column++) {
            MGS_KEEP_LOOP
            for (int row = own; row < n; row += width)
                static_cast<T *>(batch.x)[place_of(row, column)] = quiet_nan(T{});
        }
        if (own == 0 && is_present)
            batch.status[system] = status_of_key(key);
    }

    // The whole team writes its systems' factors in the order in which they lie.
    MGS_DEVICE void write_factors(const T *matrices, int64_t first, int present, int rank) const {
        Matrix::sync();
        MGS_KEEP_LOOP
        for (int k = own; k < n; k += lanes) {
            const Real root = square_root(diagonal(k));
            u[Matrix::start(k) + k] = from_real<T>(root);
            u[Matrix::entries + k] = from_real<T>(normal_reciprocal(root));
        }
        Matrix::sync();
        T *const x = static_cast<T *>(batch.x) + first * (n * n);
        MGS_UNROLL_BY(4)
        for (unsigned e = rank; e < unsigned(present * n * n); e += Matrix::team) {
            const unsigned line = e / n % n, at = e % n, k = by_rows ? line : at, j = by_rows ? at : line;
            const T *const matrix = matrices + e / (n * n) * stride;
            T entry = j >= k ? matrix[Matrix::start(k) + j] : T{};
            entry = choose(j > k, scaled(entry, real_part(matrix[Matrix::entries + k])), entry);
            x[e] = without_negative_zero(choose(triangle == MGS_LOWER, conjugate(entry), entry));
        }
    }

  public:
    static MGS_DEVICE void solve(const mgs_solve_arguments &arguments) {
        constexpr int teams = threads / Matrix::team, systems = Matrix::systems;
        const mgs_batch &batch = arguments.batch;
        const int rank = thread_index() % Matrix::team, slot = rank / lanes;
        const int team = teams == 1 ? 0 : shuffle<MGS_WARP>(thread_index() / MGS_WARP, 0);
        T *const matrices = reinterpret_cast<T *>(shared_memory()) + team * systems * stride;
        Cholesky self(batch, matrices + slot * stride, rank % lanes);
        const bool substitutes = lanes <= MGS_WARP || rank < MGS_WARP;

        MGS_KEEP_LOOP
        for (int64_t first = (int64_t{block_index()} * teams + team) * systems; first < batch.count;
             first += int64_t{block_count()} * teams * systems) {
            const int present = int(smaller<int64_t>(systems, batch.count - first));
            self.is_present = slot < present;
            self.system = first + smaller(slot, present - 1);
            Matrix::template fetch<by_rows, stride>(
                matrices, static_cast<const T *>(batch.a) + first * (n * n), present, rank);
            T y[single && !is_stored ? 2 : 1][rows];
            if (single && substitutes)
                self.load(y[0], 0);
            finish_copies();
            Matrix::sync();
            if constexpr (is_stored) {
                self.solve_stored(y);
            } else {
                MGS_UNROLL
                for (int r = 0; r < rows; r++)
                    self.scales[r] =
                        !substitutes
                            ? 0
                            : mgs_definite_scale(leading_bits(self.diagonal(self.row_at(r))), is_double<T>);
                Matrix::template eliminate<triangle == MGS_LOWER>(self.u, self.own);
                if (substitutes)
                    self.solve_and_screen(arguments, y, rank);
            }
            if constexpr (operation == MGS_OPERATION_CHOLESKY_FACTOR)
                self.write_factors(matrices, first, present, rank);
            Matrix::sync();
        }
    }
};

} // namespace mgs

#endif
