// The register kernel's Cholesky, for rows that a user's kernel holds. Its members are those of lu.cuh.
#ifndef MGS_KERNELS_CUDA_HEADER_CHOLESKY_CUH
#define MGS_KERNELS_CUDA_HEADER_CHOLESKY_CUH

#include "kernels/cuda/cholesky/results.cuh"
#include "kernels/cuda/cholesky/substitution.cuh"
#include "kernels/cuda/header/common.cuh"

namespace mgs {

template <class T, int n, int lanes> class GroupCholesky {
    using Matrix = Triangle<T, n, lanes>;
    static constexpr int rows = (n + lanes - 1) / lanes;
    using Steps = Substitution<T, n, lanes, false, MGS_LOWER>;

    // A single lane keeps the triangle in registers. A member that pointed at it would force it into memory.
    mutable T alone[lanes == 1 ? Matrix::entries : 1];
    T *shared;
    int lane = lane_index() % lanes;
    typename Steps::Real reciprocals[rows];

    MGS_DEVICE Steps steps() const {
        return {lanes == 1 ? alone : shared, lanes == 1 ? 0 : lane};
    }

    template <class Entries> static MGS_DEVICE void eliminate(Steps &work, Entries a) {
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            MGS_UNROLL
            for (int j = 0; j < n; j++)
                if (j < (r + 1) * lanes && j <= work.row_at(r) && work.has_row(r))
                    work.u[Matrix::start(j) + work.row_at(r)] = a(r, j);
        }
        Matrix::sync();
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            work.scales[r] = mgs_definite_scale(leading_bits(work.diagonal(work.row_at(r))), is_double<T>);
        Matrix::template eliminate<true>(work.u, work.own);
    }

    // The pass of mgs_cholesky_passes, which only n = 1 takes.
    static MGS_DEVICE T refined(const Steps &work, T x, T b) {
        if constexpr (n == 1) {
            T lost = {};
            subtract_precisely(b, lost, from_real<T>(work.diagonal(0)), x);
            x = plus(x, scaled(plus(b, lost), work.reciprocals[0]));
        }
        return x;
    }

  public:
    struct Shared {
        T u[mgs_cholesky_system_entries(MGS_OPERATION_CHOLESKY_SOLVE, n, lanes)];
    };

    static MGS_DEVICE int lane_of_row(int row) {
        return row % lanes;
    }

    MGS_DEVICE explicit GroupCholesky(Shared *own) : shared(lanes == 1 ? nullptr : own->u) {}

    template <class Entries> MGS_DEVICE int32_t solve(Entries a, T (&y)[rows]) {
        T both[2][rows];
        bool is_nonzero = false;
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            both[0][r] = y[r];
            is_nonzero |= !is_zero(y[r]);
        }
        Steps work = steps();
        eliminate(work, a);
        mgs_screen screen = work.solve_with_probe(both);
        const mgs_screen_column seen = work.screen_column(both[0]);
        if (group_any<lanes>(is_nonzero, lane_index()))
            mgs_screen_add_solution(&screen, seen, is_double<T>);
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            y[r] = refined(work, both[0][r], y[r]);
        if (n == 1 && !is_finite(y[0]))
            return MGS_STATUS_SUSPECT;
        return screened_status<T, lanes>(screen, n, MGS_OPERATION_CHOLESKY_SOLVE);
    }

    template <class Entries> MGS_DEVICE mgs_screen factor(Entries a) {
        Steps work = steps();
        eliminate(work, a);
        T probe[1][rows];
        const mgs_screen screen = work.solve_with_probe(probe);
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            reciprocals[r] = work.reciprocals[r];
        return screen;
    }

    MGS_DEVICE void solve_factored(T (&y)[rows]) {
        Steps work = steps();
        T x[1][rows];
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            work.reciprocals[r] = reciprocals[r];
            x[0][r] = y[r];
        }
        work.solve_for(x);
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            y[r] = refined(work, x[0][r], y[r]);
    }

    // A lane's rows of the upper factor are its columns of the lower.
    template <class Put> MGS_DEVICE void store_factors(Put put) const {
        const Steps work = steps();
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            if (!work.has_row(r))
                continue;
            const int k = work.row_at(r);
            const auto root = square_root(work.diagonal(k)), inverse = normal_reciprocal(root);
            MGS_UNROLL
            for (int j = 0; j < n; j++)
                put(j, k,
                    j > k    ? conjugate(scaled(work.u[Matrix::start(k) + j], inverse))
                    : j == k ? from_real<T>(root)
                             : T{});
        }
    }
};

} // namespace mgs

#endif
