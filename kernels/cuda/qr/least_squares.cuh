// Least squares. A thread has one column of [A | b], and holds a chunk of its rows in registers, so that each
// dot product is one thread's sum. A block takes as many systems as it has threads for.
#ifndef MGS_KERNELS_CUDA_QR_LEAST_SQUARES_CUH
#define MGS_KERNELS_CUDA_QR_LEAST_SQUARES_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/qr/memory.h"
#include "kernels/cuda/screen.cuh"
#include "kernels/qr.h"
#endif

namespace mgs {

// The general kernel leaves all after the type at 0, and takes them from its launch. `rows` is then the most.
template <class T, int rows = MGS_QR_MOST_ROWS, int fixed_m = 0, int fixed_n = 0, int fixed_nrhs = 0,
          mgs_layout fixed_layout = MGS_ROW_MAJOR, int fixed_threads = 0>
class LeastSquares {
    using Real = typename RealOf<T>::type;
    static constexpr bool is_fixed = fixed_n > 0;
    static constexpr int vector = vector_length<T>, padded_rows = (rows + vector - 1) / vector * vector;
    static constexpr int group =
        is_fixed ? padded_rows : 8; // rows that the general kernel takes or skips together
    static constexpr bool holds_column = is_fixed && rows * sizeof(T) <= 128;

    struct Header {
        Real reflection[4]; // the diagonal before it, and the reciprocals of the one after and of their sum
        mgs_screen_column probe;
        int32_t failed;
    };
    static_assert(sizeof(Header) <= MGS_QR_HEADER_BYTES);

    const mgs_batch &batch;
    const int m, n, rhs_columns, width, own;
    const int64_t nrhs;
    const mgs_layout layout;
    Header *header;
    T *columns, *triangle;
    Pack<int32_t, 2> *levels; // of each column of R, and of its diagonal entry
    int64_t system = 0, first_rhs = 0;
    bool is_present = false; // this thread has a column
    int turn = 0;

    MGS_DEVICE explicit LeastSquares(const mgs_solve_arguments &arguments)
        : batch(arguments.batch), m(is_fixed ? fixed_m : batch.problem.m),
          n(is_fixed ? fixed_n : batch.problem.n),
          rhs_columns(is_fixed ? fixed_nrhs : arguments.work.rhs_columns), width(n + rhs_columns),
          own(unsigned(thread_index()) % width), nrhs(is_fixed ? fixed_nrhs : batch.problem.nrhs),
          layout(is_fixed ? fixed_layout : batch.problem.layout) {
        const bool in_scratch = !is_fixed && arguments.scratch;
        const int slot = smaller<unsigned>(unsigned(thread_index()) / width, systems() - 1);
        char *const shared =
            shared_memory() + slot * mgs_qr_system_bytes(sizeof(T), n, rows, rhs_columns, !in_scratch);
        char *const after_columns = shared + MGS_QR_HEADER_BYTES + 2 * mgs_qr_column_bytes(sizeof(T), rows);
        header = reinterpret_cast<Header *>(shared);
        columns = reinterpret_cast<T *>(shared + MGS_QR_HEADER_BYTES);
        levels = reinterpret_cast<Pack<int32_t, 2> *>(after_columns);
        triangle = reinterpret_cast<T *>(in_scratch ? static_cast<char *>(arguments.scratch) +
                                                          (int64_t{block_index()} * systems() + slot) *
                                                              mgs_qr_triangle_bytes(sizeof(T), n, rhs_columns)
                                                    : after_columns +
                                                          mgs_whole_vectors(2 * n * int(sizeof(int32_t))));
    }

    MGS_DEVICE int systems() const {
        return (is_fixed ? fixed_threads : thread_count()) / width;
    }

    static MGS_DEVICE void sync() {
        if constexpr (fixed_threads == MGS_WARP)
            sync_warp();
        else
            sync_block();
    }

    // Of R, or from n on of the right-hand sides and the probe.
    MGS_DEVICE T *column_at(unsigned j) const {
        return triangle + (j < unsigned(n) ? j * (j + 1) / 2 : n * (n + 1) / 2 + (j - n) * n);
    }

    MGS_DEVICE void load(T (&a)[padded_rows], int top, int count) const {
        const bool is_rhs = own >= n;
        const int64_t length = is_rhs ? nrhs : n, down = layout == MGS_ROW_MAJOR ? length : 1;
        const T *const from = static_cast<const T *>(is_rhs ? batch.b : batch.a) + system * m * length +
                              mgs_place(layout, m, length, top, is_rhs ? first_rhs + own - n : own);
        MGS_UNROLL
        for (int i = 0; i < padded_rows; i++)
            a[i] = i < rows && i < count && is_present ? from[i * down] : T{};
    }

    // Calls body(i, entry) for each row of the shown column.
    template <class Body> static MGS_DEVICE void for_rows(const T *shown, int count, Body body) {
        MGS_UNROLL
        for (int first = 0; first < padded_rows; first += group) {
            if (!is_fixed && first >= count)
                break;
            MGS_UNROLL
            for (int i = first; i < first + group; i += vector) {
                const Pack<T, vector> entries = pack_at<vector>(shown + i);
                MGS_UNROLL
                for (int e = 0; e < vector; e++)
                    if (i + e < rows)
                        body(i + e, entries.at[e]);
            }
        }
    }

    MGS_DEVICE void reflect(T (&a)[padded_rows], int count, int k, T *own_column, Real &diagonal) {
        Real *const numbers = header->reflection;
        T *const shown = columns + (turn ^= padded_rows);
        MGS_UNROLL
        for (int first = 0; first < padded_rows; first += group)
            if (is_present && own == k && (is_fixed || first < count))
                write_line<group>(shown + first, a + first);
        sync();
        T dot = {}, held[holds_column ? rows : 1];
        if (own >= k)
            for_rows(shown, count, [&](int i, T v) {
                dot = minus_product(dot, conjugate(v), a[i]);
                held[holds_column ? i : 0] = v;
            });
        if (is_present && own == k) {
            const Real squares = -real_part(dot), after = square_root(fused(diagonal, diagonal, squares));
            const bool is_idle = diagonal == 0 && squares < Real(mgs_qr_least_square(is_double<T>));
            const Real reflection[4] = {diagonal, is_idle ? 0 : normal_reciprocal(after),
                                        is_idle ? 0 : normal_reciprocal(diagonal + after)};
            write_line<4>(numbers, reflection);
            diagonal = is_idle ? 0 : after;
        }
        sync();
        if (!is_present || own <= k)
            return;
        Real reflection[4];
        read_line<4>(reflection, numbers);
        const T old = own_column[k],
                top = own_column[k] = scaled(scaled_minus(old, reflection[0], dot), reflection[1]);
        const T factor = scaled(plus(old, top), reflection[2]);
        if constexpr (holds_column) {
            MGS_UNROLL
            for (int i = 0; i < rows; i++)
                a[i] = minus_product(a[i], held[i], factor);
        } else {
            for_rows(shown, count, [&](int i, T v) { a[i] = minus_product(a[i], v, factor); });
        }
    }

    // Leaves R with the reciprocals of its diagonal, and returns the sum of the squares that are left of a
    // column.
    MGS_DEVICE Real factor() {
        const int most = is_fixed ? rows : mgs_qr_chunk_rows(m), above = smaller(own, n);
        T *const own_column = column_at(own);
        Real diagonal = Real(mgs_qr_start(&batch, system, is_double<T>)), squares = 0;
        MGS_KEEP_LOOP
        for (int k = 0; k < above && is_present; k++)
            own_column[k] = T{};
        MGS_KEEP_LOOP
        for (int top = 0; top < m; top += most) {
            const int count = smaller(most, m - top);
            T a[padded_rows], dot = {};
            load(a, top, count);
            MGS_KEEP_LOOP
            for (int k = 0; k < n; k++)
                reflect(a, count, k, own_column, diagonal);
            MGS_UNROLL
            for (int i = 0; i < rows; i++)
                dot = minus_product(dot, conjugate(a[i]), a[i]);
            squares -= real_part(dot);
        }
        if (is_present && own < n) {
            int32_t size = mgs_level(size_bits(diagonal));
            MGS_KEEP_LOOP
            for (int k = 0; k < own; k++)
                size = larger(size, mgs_level(size_bits(own_column[k])));
            levels[own] = {{size, mgs_level(size_bits(diagonal))}};
            own_column[own] = {normal_reciprocal(diagonal)};
        }
        return squares;
    }

    // One thread substitutes back through a whole column. The first thread of a system takes the probe.
    MGS_DEVICE mgs_screen_column substitute(T *y, mgs_qr_screen &screen) const {
        [[maybe_unused]] constexpr int unrolled = is_fixed && fixed_n <= 8 ? fixed_n : 1;
        mgs_screen_column seen = {};
        MGS_UNROLL_BY(unrolled)
        for (int i = n - 1; i >= 0; i--) {
            T sum = own == 0 ? with_bits(T{}, mgs_qr_probe_bits(i, is_double<T>)) : y[i];
            MGS_UNROLL_BY(8)
            for (int k = n - 1; k > i; k--)
                sum = minus_product(sum, column_at(k)[i], y[k]);
            y[i] = sum = scaled(sum, real_part(column_at(i)[i]));
            const Pack<int32_t, 2> level = levels[i];
            mgs_screen_add_entry(&seen, level.at[0], size_bits(sum));
            screen.largest_column = larger(screen.largest_column, level.at[0]);
            screen.least_diagonal = smaller(screen.least_diagonal, level.at[1]);
        }
        return seen;
    }

    // Ends with a barrier, after which the header has the verdict.
    MGS_DEVICE void solve_pass() {
        const Real norm = square_root(factor());
        const bool has_probe = is_present && own == 0, has_rhs = is_present && own >= n;
        T *const y = column_at(has_rhs ? own : width);
        mgs_qr_screen screen = {0, MGS_LEVEL_TOP, {}};
        mgs_screen_column seen = {};
        sync();
        if (has_probe || has_rhs)
            seen = substitute(y, screen);
        if (has_probe) {
            header->probe = screen.probe = seen;
            if (first_rhs == 0)
                header->failed = !mgs_qr_matrix_passes(&screen, m, is_double<T>);
        }
        sync();
        if (has_rhs) {
            const int64_t column = first_rhs + own - n;
            screen.probe = header->probe;
            if (!mgs_qr_solution_passes(&screen, seen, mgs_level(size_bits(norm)), m, is_double<T>) &&
                !is_zero_rhs(column))
                header->failed = true;
            T *const x = static_cast<T *>(batch.x) + system * n * nrhs;
            MGS_UNROLL_BY(4)
            for (int i = 0; i < n; i++)
                x[mgs_place(layout, n, nrhs, i, column)] = without_negative_zero(y[i]);
            if (mgs_problem_has(&batch.problem, MGS_RESIDUAL_NORMS))
                static_cast<Real *>(batch.residual_norms)[system * nrhs + column] = norm;
        }
        sync();
    }

    MGS_DEVICE bool is_zero_rhs(int64_t column) const {
        bool zero = true;
        MGS_KEEP_LOOP
        for (int i = 0; i < m && zero; i++)
            zero = is_zero(
                static_cast<const T *>(batch.b)[system * m * nrhs + mgs_place(layout, m, nrhs, i, column)]);
        return zero;
    }

  public:
    // Right-hand sides that one pass has no threads for are solved by factoring again.
    static MGS_DEVICE void solve(const mgs_solve_arguments &arguments) {
        LeastSquares self(arguments);
        const int systems = self.systems(), slot = unsigned(thread_index()) / self.width;
        const int64_t count = arguments.batch.count;
        MGS_KEEP_LOOP
        for (int64_t first = int64_t{block_index()} * systems; first < count;
             first += int64_t{block_count()} * systems) {
            const bool has_system = slot < systems && first + slot < count;
            self.system = has_system ? first + slot : first;
            self.first_rhs = 0;
            MGS_KEEP_LOOP
            do {
                self.is_present =
                    has_system && (self.own < self.n || self.first_rhs + self.own - self.n < self.nrhs);
                self.solve_pass();
            } while (!is_fixed && (self.first_rhs += self.rhs_columns) < self.nrhs);
            if (has_system && self.own == 0)
                report_status(arguments, self.system, !self.header->failed, MGS_STATUS_SOLVED);
        }
    }
};

} // namespace mgs

#endif
