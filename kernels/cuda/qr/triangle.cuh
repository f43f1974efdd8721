// A least-squares system's R, and what follows the reflections: the substitutions, the screen and the
// results.
#ifndef MGS_KERNELS_CUDA_QR_TRIANGLE_CUH
#define MGS_KERNELS_CUDA_QR_TRIANGLE_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/qr/memory.h"
#include "kernels/cuda/screen.cuh"
#include "kernels/qr.h"
#endif

namespace mgs {

template <class Real> struct Reflection {
    Real before, over_after, over_sum; // the diagonal of R, and the reciprocals of the next and of their sum

    // `diagonal` becomes the next. `squares` is their sum over the chunk's column.
    static MGS_DEVICE Reflection make(Real &diagonal, Real squares) {
        const Real before = diagonal, after = square_root(fused(before, before, squares));
        const bool is_idle = before == 0 && squares < Real(mgs_qr_least_square(is_double<Real>));
        diagonal = is_idle ? 0 : after;
        return {before, is_idle ? 0 : normal_reciprocal(after),
                is_idle ? 0 : normal_reciprocal(before + after)};
    }

    // Reflects an entry of R, and returns the multiple of the reflection's column that the chunk loses.
    template <class T> MGS_DEVICE T apply(T &entry, T minus_dot) const {
        const T old = entry;
        entry = scaled(scaled_minus(old, before, minus_dot), over_after);
        return scaled(plus(old, entry), over_sum);
    }
};

// Columns under n are those of R. The right-hand sides of a pass follow, and column `width` is the probe.
template <class T, int fixed_n> struct QrTriangle {
    using Real = typename RealOf<T>::type;
    struct Header {
        Reflection<Real> reflection;
        mgs_screen_column probe;
        int32_t failed;
    };
    static_assert(sizeof(Header) <= MGS_QR_HEADER_BYTES);

    const mgs_gpu_batch &batch;
    const int m, n, width;
    const int64_t nrhs;
    const mgs_layout layout;
    Header *header = nullptr;
    Pack<int32_t, 2> *levels = nullptr; // of each column of R, and of its diagonal entry
    T *entries = nullptr;
    int64_t system = 0, first_rhs = 0;

    // The entries come last, so that a kernel may keep them elsewhere.
    MGS_DEVICE void place(char *shared) {
        header = reinterpret_cast<Header *>(shared);
        levels = reinterpret_cast<Pack<int32_t, 2> *>(shared + MGS_QR_HEADER_BYTES);
        entries = reinterpret_cast<T *>(shared + mgs_qr_front_bytes(n));
    }

    MGS_DEVICE Real first_diagonal() const {
        const bool has_own = mgs_problem_has(&batch.problem, MGS_DAMP);
        return Real(mgs_qr_first_diagonal(
            has_own ? view_of<Real>(batch, MGS_DAMP, system).read(0) : batch.problem.damp, is_double<T>));
    }

    MGS_DEVICE T *column_at(unsigned j) const {
        return entries + (j < unsigned(n) ? j * (j + 1) / 2 : n * (n + 1) / 2 + (j - n) * n);
    }

    // Notes the levels of a column of R, and gives it the reciprocal of its diagonal.
    MGS_DEVICE void close_column(int j, Real diagonal) const {
        T *const column = column_at(j);
        int32_t size = mgs_level(size_bits(diagonal));
        MGS_UNROLL_BY(4)
        for (int k = 0; k < j; k++)
            size = larger(size, mgs_level(size_bits(column[k])));
        levels[j] = {{size, mgs_level(size_bits(diagonal))}};
        column[j] = {normal_reciprocal(diagonal)};
    }

    // For all threads that meet at `sync`. Each column from n to `width` has one of them, and the others give
    // a smaller number. `squares` is the sum over the residual. Afterwards the header has the verdict.
    template <class Sync> MGS_DEVICE void solve(int own, Real squares, Sync sync) const {
        T *const y = column_at(larger(own, n));
        mgs_qr_screen screen = {0, MGS_LEVEL_TOP, {}};
        mgs_screen_column seen = {};
        sync();
        if (own >= n)
            seen = substitute(y, own == width, screen);
        if (own == width) {
            header->probe = screen.probe = seen;
            if (first_rhs == 0)
                header->failed = !mgs_qr_matrix_passes(&screen, m, is_double<T>);
        }
        sync();
        if (own >= n && own < width) {
            const int64_t column = first_rhs + own - n;
            const Real norm = square_root(squares);
            screen.probe = header->probe;
            if (!mgs_qr_solution_passes(&screen, seen, mgs_level(size_bits(norm)), m, is_double<T>) &&
                !view_of<T>(batch, MGS_B, system).is_zero_column(m, column))
                header->failed = true;
            const View<T> x = view_of<T>(batch, MGS_X, system);
            MGS_UNROLL_BY(8)
            for (int i = 0; i < n; i++)
                x.write(i, column, without_negative_zero(y[i]));
            if (mgs_problem_has(&batch.problem, MGS_RESIDUAL_NORMS))
                *view_of<Real>(batch, MGS_RESIDUAL_NORMS, system).at(column) = norm;
        }
        sync();
    }

  private:
    // One thread substitutes back through a whole column.
    MGS_DEVICE mgs_screen_column substitute(T *y, bool is_probe, mgs_qr_screen &screen) const {
        constexpr bool is_short = fixed_n > 0 && fixed_n <= 16;
        [[maybe_unused]] constexpr int outer = is_short ? fixed_n : 1, inner = is_short ? fixed_n : 8;
        T held[is_short ? fixed_n : 1];
        T *const known = is_short ? held : y;
        mgs_screen_column seen = {};
        MGS_UNROLL_BY(outer)
        for (int i = n - 1; i >= 0; i--) {
            T sum = is_probe ? with_bits(T{}, mgs_qr_probe_bits(i, is_double<T>)) : y[i];
            MGS_UNROLL_BY(inner)
            for (int k = n - 1; k > i; k--)
                sum = minus_product(sum, column_at(k)[i], known[k]);
            known[i] = y[i] = sum = scaled(sum, real_part(column_at(i)[i]));
            const Pack<int32_t, 2> level = levels[i];
            mgs_screen_add_entry(&seen, level.at[0], size_bits(sum));
            screen.largest_column = larger(screen.largest_column, level.at[0]);
            screen.least_diagonal = smaller(screen.least_diagonal, level.at[1]);
        }
        return seen;
    }
};

} // namespace mgs

#endif
