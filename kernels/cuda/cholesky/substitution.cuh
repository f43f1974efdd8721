// The substitutions through the triangle of triangle.cuh, with rows in lanes, and their screen.
#ifndef MGS_KERNELS_CUDA_CHOLESKY_SUBSTITUTION_CUH
#define MGS_KERNELS_CUDA_CHOLESKY_SUBSTITUTION_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/cholesky/triangle.cuh"
#include "kernels/cuda/screen.cuh"
#endif

namespace mgs {

// With `is_stored`, `u` holds that triangle of a finished factor.
template <class T, int n, int lanes, bool is_stored, mgs_triangle triangle> struct Substitution {
    using Real = typename RealOf<T>::type;
    using Matrix = Triangle<T, n, lanes>;
    // Only a system's first warp substitutes.
    static constexpr int width = lanes < MGS_WARP ? lanes : MGS_WARP, rows = (n + width - 1) / width;

    T *const u;
    const int own;
    Real reciprocals[rows];
    unsigned scales[rows];

    MGS_DEVICE Substitution(T *matrix, int lane) : u(matrix), own(lane) {}

    MGS_DEVICE int row_at(int r) const {
        return Matrix::template index_of<width>(r, own);
    }
    MGS_DEVICE bool has_row(int r) const {
        return (r + 1) * width <= n || r * width + own < n;
    }
    MGS_DEVICE Real diagonal(int row) const {
        return real_part(u[Matrix::start(row) + row]);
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

    template <int count> MGS_DEVICE void solve_for(T (&y)[count][rows]) const {
        sweep<true>(y);
        sweep<false>(y);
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

    MGS_DEVICE mgs_screen_column screen_column(const T (&x)[rows]) const {
        mgs_screen_column seen = {};
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            if (has_row(r))
                mgs_screen_add_entry(&seen, mgs_scale_ratio(scales[r], is_double<T>), size_bits(x[r]));
        share_largest<width>(seen.size);
        return seen;
    }
};

} // namespace mgs

#endif
