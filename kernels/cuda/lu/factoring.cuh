// The factoring kernel: a few lanes factor a small matrix in registers, and put L and U back into shared
// memory in pivot order. From there they are stored, multiplied up or inverted.
#ifndef MGS_KERNELS_CUDA_LU_FACTORING_CUH
#define MGS_KERNELS_CUDA_LU_FACTORING_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/lu/elimination.cuh"
#include "kernels/cuda/lu/operations.h"
#include "kernels/cuda/lu/results.cuh"
#include "kernels/cuda/operand.cuh"
#endif

namespace mgs {

template <class T, mgs_operation operation, mgs_layout layout, int n, int lanes, int warps> class Factoring {
    static constexpr int rows = (n + lanes - 1) / lanes, systems = MGS_WARP / lanes;
    using Matrices = Operand<T, layout, n, n, lanes>;
    static constexpr int line_stride = Matrices::line_stride;
    using Real = typename RealOf<T>::type;
    static constexpr bool is_rcond = operation == MGS_OPERATION_RCOND;
    static constexpr bool inverts = operation == MGS_OPERATION_INVERSE || is_rcond;
    static constexpr bool multiplies = operation == MGS_OPERATION_LOGDET || operation == MGS_OPERATION_DET;
    // The inversion reads the factors by columns.
    static constexpr bool factors_by_rows = layout == MGS_ROW_MAJOR && !inverts;

    T *matrix;
    Elimination<T, n, 0, lanes> attempt;
    int first_row;

    MGS_DEVICE Factoring(char *shared, int lane)
        : matrix(reinterpret_cast<T *>(shared) + lane / lanes * Matrices::system_stride),
          attempt(shared + Matrices::bytes, lane), first_row(attempt.head.first_row) {}

    // The rows' sizes are no longer needed once the steps are screened.
    MGS_DEVICE int *spare_list() const {
        return reinterpret_cast<int *>(attempt.sizes);
    }

    MGS_DEVICE bool has_row(int r) const {
        return (r + 1) * lanes <= n || r * lanes + first_row < n;
    }
    MGS_DEVICE T &diagonal(int k) const {
        return matrix[k * (line_stride + 1)];
    }

    template <bool as_line> MGS_DEVICE void put(int place, const T *entries) const {
        T tidy[n];
        MGS_UNROLL
        for (int j = 0; j < n; j++)
            tidy[j] = plus(entries[j], T{});
        if constexpr (as_line) {
            write_line<n>(matrix + place * line_stride, tidy);
        } else {
            MGS_UNROLL
            for (int j = 0; j < n; j++)
                matrix[j * line_stride + place] = tidy[j];
        }
    }

    // Of the matrix whose columns the lanes hold.
    MGS_DEVICE Real norm_of(const T (&columns)[rows][n]) const {
        Real norm = 0;
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            Real sum = modulus(columns[r][0]);
            MGS_UNROLL
            for (int i = 1; i < n; i++)
                sum += modulus(columns[r][i]);
            norm = has_row(r) ? larger(norm, sum) : norm;
        }
        return largest_of<lanes>(norm, lanes - 1 - first_row);
    }

    MGS_DEVICE Real norm_of_input() const {
        T columns[rows][n];
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            const int j = has_row(r) ? r * lanes + first_row : n - 1;
            if constexpr (layout == MGS_COLUMN_MAJOR) {
                read_line<n>(columns[r], matrix + j * line_stride);
            } else {
                MGS_UNROLL
                for (int i = 0; i < n; i++)
                    columns[r][i] = matrix[i * line_stride + j];
            }
        }
        return norm_of(columns);
    }

    // Leaves the factors in `matrix`, with the pivots' reciprocals on the diagonal for an inverse.
    MGS_DEVICE mgs_screen factor(bool is_shifted, T gamma) {
        Matrices::read(attempt.head.a, 0, matrix, 0, first_row);
        if (is_shifted)
            Matrices::shift(attempt.head.a, gamma, first_row);
        attempt.eliminate();
        attempt.substitute();
        const mgs_screen screen = attempt.screen();
        sync_warp();
        int *const places = spare_list();
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            if (has_row(r))
                places[attempt.source(r * lanes + first_row)] = r * lanes + first_row;
        sync_warp();
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            if (!has_row(r))
                continue;
            const int place = places[r * lanes + first_row];
            if constexpr (multiplies) {
                MGS_UNROLL
                for (int j = 0; j < n; j++)
                    write_shared_if(j == place, &diagonal(place), attempt.head.a[r][j]);
            } else {
                put<factors_by_rows>(place, attempt.head.a[r]);
            }
            if constexpr (inverts)
                diagonal(place) = attempt.records[place].values[0];
        }
        sync_warp();
        return screen;
    }

    template <bool backward> MGS_DEVICE void subtract_column(T (&y)[rows][n], int k) const {
        constexpr int length = pack_length<T>(n);
        T column[n];
        MGS_UNROLL
        for (int first = 0; first < n; first += length)
            if (backward ? first <= k : first + length > k + 1)
                read_line<length>(column + first, matrix + k * line_stride + first);
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            if constexpr (backward)
                y[r][k] = product(y[r][k], column[k]);
            MGS_UNROLL
            for (int i = 0; i < n; i++)
                if (backward ? i < k : i > k && k >= r * lanes)
                    y[r][i] = minus_product(y[r][i], column[i], y[r][k]);
        }
    }

    // Each lane solves for whole columns: those whose 1 the exchanges bring to its places. For rcond it
    // returns the inverse's norm.
    MGS_DEVICE Real invert(mgs_screen &screen) const {
        T y[rows][n];
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            MGS_UNROLL
            for (int i = 0; i < n; i++)
                y[r][i] = choose(i / lanes == r && i % lanes == first_row, one(T{}), T{});
        }
        MGS_UNROLL
        for (int k = 0; k < n - 1; k++)
            subtract_column<false>(y, k);
        mgs_screen_column columns[rows] = {};
        MGS_UNROLL
        for (int k = n - 1; k >= 0; k--) {
            subtract_column<true>(y, k);
            MGS_UNROLL
            for (int r = 0; r < rows; r++)
                mgs_screen_add_entry(&columns[r], int32_t(attempt.probe[k]), size_bits(y[r][k]));
        }
        sync_warp();
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            if (!has_row(r))
                continue;
            if constexpr (!is_rcond)
                put<layout == MGS_COLUMN_MAJOR>(attempt.source(r * lanes + first_row), y[r]);
            mgs_screen_add_solution(&screen, columns[r], is_double<T>);
        }
        share_largest<lanes>(screen.least_solution);
        return is_rcond ? norm_of(y) : 0;
    }

    MGS_DEVICE void list_exchanges(View<int32_t> list, int base) const {
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            const int k = r * lanes + first_row;
            if (has_row(r))
                *list.at(k) = base + exchanged_row(k, [&](int place) { return attempt.source(place); });
        }
    }

    static MGS_DEVICE void store(const mgs_gpu_batch &batch, int64_t first, const T *shared, bool writes,
                                 int lane) {
        constexpr int run = Matrices::run, pitch = Matrices::pitch, length = pack_length<T>(run);
        if (!mgs_is_packed(&batch, MGS_X) || lanes_where(!writes, MGS_WARP) != 0)
            return Matrices::visit_entries(batch, MGS_X, first, writes,
                                           [&](int place, T *entry) { write_entry(entry, shared[place]); });
        T *const global = data_of<T>(batch, MGS_X) + first * (n * n);
        MGS_UNROLL
        for (int start = 0; start < systems * n * n; start += MGS_WARP * length)
            if (const unsigned i = start + lane * length; i < systems * n * n)
                pack_at<length>(global + i) = pack_at<length>(shared + i / run * pitch + i % run);
    }

  public:
    // Each warp works alone. The lanes past the last system factor what they find, and write nothing.
    static MGS_DEVICE void solve(const mgs_solve_arguments &arguments) {
        const mgs_gpu_batch &batch = arguments.batch;
        const int warp = warps == 1 ? 0 : shuffle<MGS_WARP>(thread_index() / MGS_WARP, 0);
        constexpr int warp_bytes = mgs_factoring_warp_bytes(sizeof(T), layout, n, lanes);
        char *const shared = shared_memory() + warp * warp_bytes;
        T *const matrices = reinterpret_cast<T *>(shared);

        MGS_KEEP_LOOP
        for (int64_t first = (int64_t{block_index()} * warps + warp) * systems; first < batch.count;
             first += int64_t{block_count()} * warps * systems) {
            const int lane = fresh_thread_index() % MGS_WARP, slot = lane / lanes;
            const int present = int(smaller<int64_t>(systems, batch.count - first));
            Factoring own(shared, lane);
            const bool leads = slot < present && own.first_row == 0;
            Matrices::fetch(matrices, batch, MGS_A, first, present, lane);
            const bool is_shifted =
                operation == MGS_OPERATION_LU_FACTOR && mgs_problem_has(&batch.problem, MGS_GAMMA);
            const T gamma = is_shifted ? gamma_of<T>(batch, first + smaller(slot, present - 1)) : T{};
            finish_copies();
            sync_warp();
            Real condition = is_rcond ? own.norm_of_input() : 0;
            mgs_screen screen = own.factor(is_shifted, gamma);
            if constexpr (inverts)
                condition *= own.invert(screen);
            bool passed = all_pass<T, lanes>(screen, n, lane);
            if (is_rcond && leads)
                passed &= write_rcond(batch, first + slot, condition);
            if (leads)
                report_status(arguments, first + slot, passed,
                              mgs_screen_passed_status(&screen, n, operation, is_double<T>));

            if constexpr (multiplies) {
                own.list_exchanges({own.spare_list(), 1, 0}, 0);
                sync_warp();
                if (leads)
                    write_determinant(operation, view_of<T>(batch, MGS_X, first + slot), n, own.spare_list(),
                                      [&](int k) { return own.diagonal(k); });
            } else if constexpr (!is_rcond) {
                if (operation == MGS_OPERATION_LU_FACTOR && slot < present)
                    own.list_exchanges(view_of<int32_t>(batch, MGS_PIVOTS, first + slot), 1);
                sync_warp();
                store(batch, first, matrices, slot < present && passed, lane);
            }
            sync_warp();
        }
    }
};

} // namespace mgs

#endif
