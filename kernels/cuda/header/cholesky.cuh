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

    T alone[lanes == 1 ? Matrix::entries : 1]; // a single lane keeps the triangle in registers
    Substitution<T, n, lanes, false, MGS_LOWER> kept;

    template <class Entries> MGS_DEVICE void eliminate(Entries a) {
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            MGS_UNROLL
            for (int j = 0; j < n; j++)
                if (j < (r + 1) * lanes && j <= kept.row_at(r) && kept.has_row(r))
                    kept.u[Matrix::start(j) + kept.row_at(r)] = a(r, j);
        }
        Matrix::sync();
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            kept.scales[r] = mgs_definite_scale(leading_bits(kept.diagonal(kept.row_at(r))), is_double<T>);
        Matrix::template eliminate<true>(kept.u, kept.own);
    }

    // The pass of mgs_cholesky_passes, which only n = 1 takes.
    MGS_DEVICE T refined(T x, T b) const {
        if constexpr (n == 1) {
            T lost = {};
            subtract_precisely(b, lost, from_real<T>(kept.diagonal(0)), x);
            x = plus(x, scaled(plus(b, lost), kept.reciprocals[0]));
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

    MGS_DEVICE explicit GroupCholesky(Shared *own)
        : kept(lanes == 1 ? alone : own->u, lane_index() % lanes) {}

    template <class Entries> MGS_DEVICE int32_t solve(Entries a, T (&y)[rows]) {
        T both[2][rows];
        bool is_nonzero = false;
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            both[0][r] = y[r];
            is_nonzero |= !is_zero(y[r]);
        }
        eliminate(a);
        mgs_screen screen = kept.solve_with_probe(both);
        const mgs_screen_column seen = kept.screen_column(both[0]);
        if (group_any<lanes>(is_nonzero, lane_index()))
            mgs_screen_add_solution(&screen, seen, is_double<T>);
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            y[r] = refined(both[0][r], y[r]);
        if (n == 1 && !is_finite(y[0]))
            return MGS_STATUS_SUSPECT;
        return screened_status<T, lanes>(screen, n, MGS_OPERATION_CHOLESKY_SOLVE);
    }

    template <class Entries> MGS_DEVICE int32_t factor(Entries a) {
        eliminate(a);
        T probe[1][rows];
        return screened_status<T, lanes>(kept.solve_with_probe(probe), n, MGS_OPERATION_CHOLESKY_FACTOR);
    }

    MGS_DEVICE void solve_factored(T (&y)[rows]) {
        T x[1][rows];
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            x[0][r] = y[r];
        kept.solve_for(x);
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            y[r] = refined(x[0][r], y[r]);
    }

    // A lane's rows of the upper factor are its columns of the lower.
    template <class Put> MGS_DEVICE void store_factors(Put put) const {
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            if (!kept.has_row(r))
                continue;
            const int k = kept.row_at(r);
            const auto root = square_root(kept.diagonal(k)), inverse = normal_reciprocal(root);
            MGS_UNROLL
            for (int j = 0; j < n; j++)
                put(j, k,
                    j > k    ? conjugate(scaled(kept.u[Matrix::start(k) + j], inverse))
                    : j == k ? from_real<T>(root)
                             : T{});
        }
    }
};

} // namespace mgs

#endif
