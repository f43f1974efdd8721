// The Cholesky operations for a fixed n: the elimination of triangle.cuh, then substitution.cuh.
#ifndef MGS_KERNELS_CUDA_CHOLESKY_REGISTERS_CUH
#define MGS_KERNELS_CUDA_CHOLESKY_REGISTERS_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/cholesky/results.cuh"
#include "kernels/cuda/cholesky/substitution.cuh"
#include "kernels/cuda/stored.cuh"
#endif

namespace mgs {

// `single` says that there is one right-hand side.
template <class T, mgs_operation operation, mgs_layout layout, mgs_triangle triangle, int n, bool single,
          int lanes, int threads>
class Cholesky : Substitution<T, n, lanes, operation == MGS_OPERATION_CHOLESKY_STORED_SOLVE, triangle> {
    using Real = typename RealOf<T>::type;
    using Matrix = Triangle<T, n, lanes>;
    static constexpr bool is_stored = operation == MGS_OPERATION_CHOLESKY_STORED_SOLVE;
    static constexpr bool by_rows = (layout == MGS_ROW_MAJOR) == (triangle == MGS_UPPER);
    static constexpr int stride = mgs_cholesky_system_entries(operation, n, lanes);
    using Base = Substitution<T, n, lanes, is_stored, triangle>;
    using Base::diagonal, Base::has_row, Base::row_at, Base::screen_column, Base::solve_with_probe;
    using Base::own, Base::reciprocals, Base::rows, Base::u, Base::width;

    const mgs_gpu_batch &batch;
    int64_t system = 0;
    bool is_present = false;

    MGS_DEVICE Cholesky(const mgs_gpu_batch &systems, T *matrix, int lane)
        : Base(matrix, lane), batch(systems) {}

    MGS_DEVICE View<T> view(mgs_role role) const {
        return view_of<T>(batch, role, system);
    }

    // For a matrix that is not packed: the lanes of each system copy its own triangle.
    MGS_DEVICE void fetch_triangle() const {
        const View<T> upper = view(MGS_A).transposed_if(triangle == MGS_LOWER);
        const int lane = fresh_thread_index() % lanes;
        MGS_UNROLL_BY(2)
        for (int line = 0; line < n; line++) {
            MGS_UNROLL_BY(4)
            for (int at = (by_rows ? line : 0) + lane; at < (by_rows ? n : line + 1); at += lanes) {
                const int k = by_rows ? line : at, j = by_rows ? at : line;
                start_entry_copy(u + Matrix::start(k) + j, upper.at(k, j));
            }
        }
    }

    MGS_DEVICE void load(T (&y)[rows], int64_t column) const {
        if constexpr (lanes == 1 && single)
            if (mgs_is_packed(&batch, MGS_B))
                return read_line<n>(y, data_of<T>(batch, MGS_B) + system * n);
        const View<T> b = view(MGS_B);
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            y[r] = b.read(row_at(r), column);
    }

    MGS_DEVICE void store(T (&y)[rows], int64_t column) const {
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            y[r] = without_negative_zero(y[r]);
        if (!is_present)
            return;
        if constexpr (lanes == 1 && single)
            if (mgs_is_packed(&batch, MGS_X))
                return write_line<n>(data_of<T>(batch, MGS_X) + system * n, y);
        const View<T> x = view(MGS_X);
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            if (has_row(r))
                x.write(row_at(r), column, y[r]);
    }

    MGS_DEVICE void screen_solution(T (&x)[rows], int64_t column, mgs_screen &screen) const {
        const mgs_screen_column seen = screen_column(x);
        if (seen.size > 0 || !view(MGS_B).is_zero_column(n, column))
            mgs_screen_add_solution(&screen, seen, is_double<T>);
    }

    // With a single right-hand side, the first of `y` holds it.
    MGS_DEVICE void solve_and_screen(const mgs_solve_arguments &arguments, T (&y)[1 + single][rows],
                                     int lane) {
        mgs_screen screen = solve_with_probe(y);
        if constexpr (single) {
            screen_solution(y[0], 0, screen);
        } else if constexpr (operation == MGS_OPERATION_CHOLESKY_SOLVE) {
            MGS_KEEP_LOOP
            for (int64_t column = 0; column < batch.problem.nrhs; column++) {
                load(y[0], column);
                this->solve_for(y);
                screen_solution(y[0], column, screen);
                store(y[0], column);
            }
        }
        const bool passed = all_pass<T, width>(screen, n, lane);
        if (single && passed)
            store(y[0], 0);
        if (own != 0 || !is_present)
            return;
        report_status(arguments, system, passed,
                      mgs_screen_passed_status(&screen, n, operation, is_double<T>));
        if constexpr (operation == MGS_OPERATION_CHOLESKY_LOGDET)
            write_definite_logdet(view(MGS_X), n, [&](int k) { return diagonal(k); });
    }

    MGS_DEVICE void solve_stored(T (&y)[1][rows]) {
        const int64_t nrhs = single ? 1 : batch.problem.nrhs;
        unsigned verdict = verdict_solved;
        int32_t least_pivot = MGS_LEVEL_TOP;
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            const Real root = diagonal(row_at(r));
            reciprocals[r] = 1 / root;
            verdict = larger(verdict, pivot_verdict(root, row_at(r)));
            least_pivot = smaller(least_pivot, mgs_stored_pivot(size_bits(root), true, is_double<T>));
        }
        MGS_KEEP_LOOP
        for (int64_t column = 0; column < nrhs; column++) {
            if constexpr (!single)
                load(y[0], column);
            this->solve_for(y);
            int32_t size = 0;
            MGS_UNROLL
            for (int r = 0; r < rows; r++)
                size = larger(size, has_row(r) ? entry_size(y[0][r]) : 0);
            share_largest<width>(size);
            verdict = larger(verdict, solution_verdict<T>(least_pivot, size));
            store(y[0], column);
        }
        verdict = group_max<width>(verdict);
        if (has_failed(verdict) && is_present)
            write_nans(view(MGS_X), n, nrhs, own, width);
        if (own == 0 && is_present)
            *mgs_gpu_status(&batch, system) = status_of(verdict);
    }

    static MGS_DEVICE T factor_at(const T *matrix, unsigned line, unsigned at) {
        const unsigned k = by_rows ? line : at, j = by_rows ? at : line;
        T entry = j >= k ? matrix[Matrix::start(k) + j] : T{};
        entry = choose(j > k, scaled(entry, real_part(matrix[Matrix::entries + k])), entry);
        return without_negative_zero(choose(triangle == MGS_LOWER, conjugate(entry), entry));
    }

    // If the factors are packed, the whole team writes its systems' in the order in which they lie.
    MGS_DEVICE void write_factors(const T *matrices, int64_t first, int present, int rank) const {
        Matrix::sync();
        MGS_KEEP_LOOP
        for (int k = own; k < n; k += lanes) {
            const Real root = square_root(diagonal(k));
            u[Matrix::start(k) + k] = from_real<T>(root);
            u[Matrix::entries + k] = from_real<T>(normal_reciprocal(root));
        }
        Matrix::sync();
        // In place, a suspect's A must stay for its second attempt.
        const bool stays = batch.in_place && *mgs_gpu_status(&batch, system) == MGS_STATUS_SUSPECT;
        if (mgs_is_packed(&batch, MGS_X) && lanes_where(stays, MGS_WARP) == 0) {
            T *const x = data_of<T>(batch, MGS_X) + first * (n * n);
            MGS_UNROLL_BY(4)
            for (unsigned e = rank; e < unsigned(present * n * n); e += Matrix::team)
                x[e] = factor_at(matrices + e / (n * n) * stride, e / n % n, e % n);
        } else if (is_present && !stays) {
            const View<T> lines = view(MGS_X).transposed_if(layout != MGS_ROW_MAJOR);
            MGS_UNROLL_BY(4)
            for (unsigned e = own; e < n * n; e += lanes)
                lines.write(e / n, e % n, factor_at(u, e / n, e % n));
        }
    }

  public:
    static MGS_DEVICE void solve(const mgs_solve_arguments &arguments) {
        constexpr int teams = threads / Matrix::team, systems = Matrix::systems;
        const mgs_gpu_batch &batch = arguments.batch;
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
            if (mgs_is_packed(&batch, MGS_A))
                Matrix::template fetch<by_rows, stride>(matrices, data_of<T>(batch, MGS_A) + first * (n * n),
                                                        present, rank);
            else
                self.fetch_triangle();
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
