// Least squares of any width. A thread has one column of [A | b], and holds a chunk of its rows in registers,
// so that each dot product is one thread's sum. A block takes as many systems as it has threads for.
#ifndef MGS_KERNELS_CUDA_QR_LEAST_SQUARES_CUH
#define MGS_KERNELS_CUDA_QR_LEAST_SQUARES_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/qr/triangle.cuh"
#endif

namespace mgs {

// The general kernel leaves all after the type at 0, and takes them from its launch. `rows` is then the most.
template <class T, int rows = MGS_QR_MOST_ROWS, int fixed_m = 0, int fixed_n = 0, int fixed_nrhs = 0,
          mgs_layout fixed_layout = MGS_ROW_MAJOR, int fixed_threads = 0>
class LeastSquares {
    using Real = typename RealOf<T>::type;
    static constexpr bool is_fixed = fixed_n > 0;
    static constexpr int vector = vector_length<T>, padded_rows = (rows + vector - 1) / vector * vector;
    // Rows that the general kernel takes or skips together.
    static constexpr int group = is_fixed ? padded_rows : 8;
    static constexpr bool holds_column = is_fixed && rows * sizeof(T) <= 128;

    QrTriangle<T, fixed_n> r;
    const int own;
    T *columns;
    bool is_present = false; // this thread has a column
    int turn = 0;

    MGS_DEVICE explicit LeastSquares(const mgs_solve_arguments &arguments)
        : r{arguments.batch,
            is_fixed ? fixed_m : arguments.batch.problem.m,
            is_fixed ? fixed_n : arguments.batch.problem.n,
            is_fixed ? fixed_n + fixed_nrhs : arguments.batch.problem.n + arguments.work.rhs_columns,
            is_fixed ? fixed_nrhs : arguments.batch.problem.nrhs,
            is_fixed ? fixed_layout : arguments.batch.problem.layout},
          own(unsigned(thread_index()) % r.width) {
        const bool in_scratch = !is_fixed && arguments.scratch;
        const int slot = smaller<unsigned>(unsigned(thread_index()) / r.width, systems() - 1);
        const int rhs_columns = r.width - r.n, shown_bytes = 2 * mgs_qr_column_bytes(sizeof(T), rows);
        char *const shared = shared_memory() + slot * mgs_qr_system_bytes(sizeof(T), r.n, rhs_columns,
                                                                          !in_scratch, shown_bytes);
        columns = reinterpret_cast<T *>(shared);
        r.place(shared + shown_bytes);
        if (in_scratch)
            r.entries = reinterpret_cast<T *>(static_cast<char *>(arguments.scratch) +
                                              (int64_t{block_index()} * systems() + slot) *
                                                  mgs_qr_triangle_bytes(sizeof(T), r.n, rhs_columns));
    }

    MGS_DEVICE int systems() const {
        return (is_fixed ? fixed_threads : thread_count()) / r.width;
    }

    MGS_DEVICE void load(T (&a)[padded_rows], int top, int count) const {
        const bool is_rhs = own >= r.n;
        const View<T> array =
            is_rhs ? view_of<T>(r.batch, MGS_B, r.system) : view_of<T>(r.batch, MGS_A, r.system);
        const T *const from = array.at(top, is_rhs ? r.first_rhs + own - r.n : own);
        MGS_UNROLL
        for (int i = 0; i < padded_rows; i++)
            a[i] = i < rows && i < count && is_present ? read_entry(from + i * array.row_stride) : T{};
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
        T *const shown = columns + (turn ^= padded_rows);
        MGS_UNROLL
        for (int first = 0; first < padded_rows; first += group)
            if (is_present && own == k && (is_fixed || first < count))
                write_line<group>(shown + first, a + first);
        sync_block();
        T dot = {}, held[holds_column ? rows : 1];
        if (own >= k)
            for_rows(shown, count, [&](int i, T v) {
                dot = minus_product(dot, conjugate(v), a[i]);
                held[holds_column ? i : 0] = v;
            });
        if (is_present && own == k)
            r.header->reflection = Reflection<Real>::make(diagonal, -real_part(dot));
        sync_block();
        if (!is_present || own <= k)
            return;
        const Reflection<Real> reflection = r.header->reflection;
        const T factor = reflection.apply(own_column[k], dot);
        if constexpr (holds_column) {
            MGS_UNROLL
            for (int i = 0; i < rows; i++)
                a[i] = minus_product(a[i], held[i], factor);
        } else {
            for_rows(shown, count, [&](int i, T v) { a[i] = minus_product(a[i], v, factor); });
        }
    }

    MGS_DEVICE void solve_pass() {
        const int most = is_fixed ? rows : mgs_qr_chunk_rows(r.m), above = smaller(own, r.n);
        T *const own_column = r.column_at(own);
        Real diagonal = r.first_diagonal(), squares = 0;
        MGS_KEEP_LOOP
        for (int k = 0; k < above && is_present; k++)
            own_column[k] = T{};
        MGS_KEEP_LOOP
        for (int top = 0; top < r.m; top += most) {
            const int count = smaller(most, r.m - top);
            T a[padded_rows], dot = {};
            load(a, top, count);
            MGS_KEEP_LOOP
            for (int k = 0; k < r.n; k++)
                reflect(a, count, k, own_column, diagonal);
            MGS_UNROLL
            for (int i = 0; i < rows; i++)
                dot = minus_product(dot, conjugate(a[i]), a[i]);
            squares -= real_part(dot);
        }
        if (is_present && own < r.n)
            r.close_column(own, diagonal);
        r.solve(!is_present ? 0 : own == 0 ? r.width : own, squares, [] { sync_block(); });
    }

  public:
    // Right-hand sides that one pass has no threads for are solved by factoring again.
    static MGS_DEVICE void solve(const mgs_solve_arguments &arguments) {
        LeastSquares self(arguments);
        QrTriangle<T, fixed_n> &r = self.r;
        const int systems = self.systems(), slot = unsigned(thread_index()) / r.width;
        const int64_t count = arguments.batch.count;
        MGS_KEEP_LOOP
        for (int64_t first = int64_t{block_index()} * systems; first < count;
             first += int64_t{block_count()} * systems) {
            const bool has_system = slot < systems && first + slot < count;
            r.system = has_system ? first + slot : first;
            r.first_rhs = 0;
            MGS_KEEP_LOOP
            do {
                self.is_present = has_system && (self.own < r.n || r.first_rhs + self.own - r.n < r.nrhs);
                self.solve_pass();
            } while (!is_fixed && (r.first_rhs += r.width - r.n) < r.nrhs);
            if (has_system && self.own == 0)
                report_status(arguments, r.system, !r.header->failed, MGS_STATUS_SOLVED);
        }
    }
};

} // namespace mgs

#endif
