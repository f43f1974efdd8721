// Solves with stored factors. Each is a forward and a backward sweep over the factors or their transpose: the
// plain solve scales by the diagonal in the second and permutes b, the others scale in the first and permute
// x.
#ifndef MGS_KERNELS_CUDA_LU_LU_SOLVE_CUH
#define MGS_KERNELS_CUDA_LU_LU_SOLVE_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/lu/operations.h"
#include "kernels/cuda/operand.cuh"
#include "kernels/cuda/stored.cuh"
#endif

namespace mgs {

// It outranks every pivot's verdict.
constexpr unsigned verdict_bad_exchange = 2 * MGS_MAX_N + 5;

MGS_DEVICE bool is_exchange(int32_t pivot, int row, int n) {
    return pivot > row && pivot <= n;
}

// A block to a system of any size, and a thread to a row. The factors are read where they lie.
template <class T> class GeneralLuSolve {
    int n, row;
    int64_t across;
    bool conjugates;
    const T *entries; // of the thread's row; a thread past the last row repeats it
    T *known;
    T inverse, y;

    MGS_DEVICE T entry(int k) const {
        return conjugate_if(conjugates, read_entry(entries + k * across));
    }

    // Each warp in turn finishes its rows, and the warps still to come subtract them.
    MGS_DEVICE void sweep(bool backward, bool scales) {
        const int warps = thread_count() / MGS_WARP, warp = thread_index() / MGS_WARP;
        MGS_KEEP_LOOP
        for (int turn = 0; turn < warps; turn++) {
            const int leader = backward ? warps - 1 - turn : turn, step = backward ? -1 : 1;
            const int length = smaller<int>(MGS_WARP, n - leader * MGS_WARP);
            const int first = leader * MGS_WARP + (backward ? length - 1 : 0);
            if (warp == leader) {
                MGS_UNROLL_BY(2)
                for (int i = 0, k = first; i < length; i++, k += step) {
                    const T finished = shuffle<MGS_WARP>(choose(scales, product(y, inverse), y), k);
                    y = choose((row - k) * step > 0, minus_product(y, entry(k), finished), y);
                }
                known[thread_index()] = y = choose(scales, product(y, inverse), y);
            }
            sync_block();
            if ((warp - leader) * step > 0) {
                MGS_UNROLL_BY(4)
                for (int i = 0, k = first; i < length; i++, k += step)
                    y = minus_product(y, entry(k), known[k]);
            }
        }
    }

    // The row of the input that the exchanges bring to the thread's.
    MGS_DEVICE int source(const int32_t *pivots) const {
        int32_t place = is_exchange(pivots[row], row, n) ? pivots[row] : row + 1;
        MGS_KEEP_LOOP
        for (int k = row - 1; k >= 0; k--)
            place = pivots[k] == place ? k + 1 : place;
        return place - 1;
    }

  public:
    static MGS_DEVICE void solve(const mgs_solve_arguments &arguments) {
        const mgs_gpu_batch &batch = arguments.batch;
        const mgs_problem &problem = batch.problem;
        const int n = problem.n, thread = thread_index(), row = smaller(thread, n - 1);
        const bool plain = problem.transpose == MGS_NOT_TRANSPOSED;
        GeneralLuSolve own;
        own.n = n;
        own.row = row;
        own.conjugates = problem.transpose == MGS_ADJOINT;
        own.known = reinterpret_cast<T *>(shared_memory() + MGS_VECTOR_BYTES);
        unsigned *const verdict = reinterpret_cast<unsigned *>(shared_memory());
        int32_t *const pivots = reinterpret_cast<int32_t *>(own.known + thread_count());
        int32_t *const of_warps = reinterpret_cast<int32_t *>(own.known); // between sweeps

        MGS_KEEP_LOOP
        for (int64_t system = block_index(); system < batch.count; system += block_count()) {
            const View<T> factors = view_of<T>(batch, MGS_A, system).transposed_if(!plain);
            own.entries = factors.at(row);
            own.across = factors.column_stride;
            pivots[thread] = view_of<int32_t>(batch, MGS_PIVOTS, system).read(row);
            const T diagonal = own.entry(row);
            if (thread == 0)
                *verdict = verdict_solved;
            sync_block();
            unsigned worst =
                is_exchange(pivots[row], row, n) ? pivot_verdict(diagonal, row) : verdict_bad_exchange;
            const int32_t level = mgs_stored_pivot(size_bits(diagonal), false, is_double<T>);
            if (!plain)
                worst = larger(worst, transposed_verdict<T>(level, block_max(of_warps, level)));
            own.inverse = any_reciprocal(diagonal);
            const int source = own.source(pivots);
            MGS_KEEP_LOOP
            for (int64_t column = 0; column < problem.nrhs; column++) {
                const T own_b = own.y = view_of<T>(batch, MGS_B, system).read(plain ? source : row, column);
                MGS_KEEP_LOOP
                for (int backward = 0; backward < 2; backward++)
                    own.sweep(backward != 0, (backward != 0) == plain);
                if (n == 1)
                    own.y = corrected_quotient(own.y, own_b, diagonal, own.inverse);
                if (thread < n)
                    view_of<T>(batch, MGS_X, system)
                        .write(plain ? row : source, column, without_negative_zero(own.y));
                worst = larger(worst, solution_verdict<T>(level, block_max(of_warps, entry_size(own.y))));
            }
            if (worst != verdict_solved)
                raise_shared(verdict, worst);
            sync_block();
            worst = *verdict;
            if (thread == 0)
                *mgs_gpu_status(&batch, system) = status_of(worst);
            if (has_failed(worst))
                write_nans(view_of<T>(batch, MGS_X, system), n, problem.nrhs, thread, thread_count());
            sync_block();
        }
    }
};

// `lanes` lanes share a system, whose factors they read once from shared memory for each right-hand side.
// `single` promises one right-hand side.
template <class T, mgs_transpose transpose, mgs_layout layout, int n, bool single, int lanes, int warps>
class LuSolve {
    static constexpr int rows = (n + lanes - 1) / lanes, systems = MGS_WARP / lanes;
    static constexpr bool plain = transpose == MGS_NOT_TRANSPOSED;
    static constexpr bool conjugates = transpose == MGS_ADJOINT;
    static constexpr mgs_layout read_as = mgs_factors_layout(transpose, layout);
    static constexpr bool by_rows = read_as == MGS_ROW_MAJOR;
    using Matrices = Operand<T, read_as, n, n, lanes>;
    static constexpr int down = by_rows ? Matrices::line_stride : 1;
    static constexpr int across = by_rows ? 1 : Matrices::line_stride;

    const T *matrix;
    int row[rows], source[rows]; // a row past the last repeats it
    T inverse[rows], y[rows];
    int32_t least_pivot; // the level of the lane's

    // Returns the lane's verdict, and finds the rows of the input that the exchanges bring to its own.
    MGS_DEVICE unsigned prepare(const int32_t *pivots) {
        unsigned verdict = verdict_solved;
        int32_t largest_pivot = 0;
        least_pivot = MGS_LEVEL_TOP;
        MGS_UNROLL
        for (int r = 0; r < rows; r++) {
            const T diagonal = conjugate_if(conjugates, matrix[row[r] * (down + across)]);
            const bool sound = is_exchange(pivots[row[r]], row[r], n);
            verdict = larger(verdict, sound ? pivot_verdict(diagonal, row[r]) : verdict_bad_exchange);
            const int32_t level = mgs_stored_pivot(size_bits(diagonal), false, is_double<T>);
            least_pivot = smaller(least_pivot, level);
            largest_pivot = larger(largest_pivot, level);
            inverse[r] = any_reciprocal(diagonal);
            source[r] = sound ? pivots[row[r]] - 1 : row[r];
        }
        if constexpr (!plain) {
            share_largest<lanes>(largest_pivot);
            verdict = larger(verdict, transposed_verdict<T>(least_pivot, largest_pivot));
        }
        constexpr int length = pack_length<int32_t>(n);
        MGS_UNROLL
        for (int first = n - length; first >= 0; first -= length) {
            int32_t some[length];
            read_line<length>(some, pivots + first);
            MGS_UNROLL
            for (int k = first + length - 1; k >= first; k--) {
                MGS_UNROLL
                for (int r = 0; r < rows; r++)
                    if (r >= k / lanes && k < n - 1 && (r > k / lanes || k < row[r]) &&
                        some[k - first] == source[r] + 1)
                        source[r] = k;
            }
        }
        return verdict;
    }

    template <bool backward> MGS_DEVICE void sweep() {
        constexpr bool scales = backward == plain;
        constexpr int length = by_rows ? pack_length<T>(n) : 1;
        MGS_UNROLL
        for (int done = 0; done < n; done += length) {
            const int first = backward ? n - length - done : done;
            T entries[rows][length];
            MGS_UNROLL
            for (int r = 0; r < rows; r++)
                if (backward ? r * lanes < first + length : (r + 1) * lanes > first)
                    read_line<length>(entries[r], matrix + row[r] * down + first * across);
            MGS_UNROLL
            for (int step = 0; step < length; step++) {
                const int j = backward ? length - 1 - step : step, k = first + j, own = k / lanes;
                if (done + step == n - 1)
                    break;
                const T finished = shuffle<lanes>(scales ? product(y[own], inverse[own]) : y[own], k % lanes);
                MGS_UNROLL
                for (int r = 0; r < rows; r++)
                    if (r == own ? (backward ? row[r] < k : row[r] > k) : (r < own) == backward)
                        y[r] = minus_product(y[r], conjugate_if(conjugates, entries[r][j]), finished);
            }
        }
        MGS_UNROLL
        for (int r = 0; r < rows && scales; r++)
            y[r] = product(y[r], inverse[r]);
    }

    MGS_DEVICE void fetch_column(T *to, View<T> b, int64_t column, int first_row) const {
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            if (r * lanes + first_row < n)
                start_entry_copy(to + row[r], b.at(row[r], column));
    }

  public:
    // Each warp works alone. The lanes past the last system read its pivots and b, and write nothing.
    static MGS_DEVICE void solve(const mgs_solve_arguments &arguments) {
        const mgs_gpu_batch &batch = arguments.batch;
        const int64_t nrhs = single ? 1 : batch.problem.nrhs;
        const int lane = thread_index() & (MGS_WARP - 1), slot = lane / lanes, first_row = lane % lanes;
        const int warp = warps == 1 ? 0 : shuffle<MGS_WARP>(thread_index() / MGS_WARP, 0);
        constexpr int warp_bytes = mgs_lu_solve_warp_bytes(sizeof(T), read_as, n, lanes);
        constexpr int b_offset = Matrices::bytes + mgs_warp_list_bytes(sizeof(int32_t), n, lanes);
        char *const shared = shared_memory() + warp * warp_bytes;
        T *const matrices = reinterpret_cast<T *>(shared);
        int32_t *const pivots = reinterpret_cast<int32_t *>(shared + Matrices::bytes) + slot * n;
        T *const staged = reinterpret_cast<T *>(shared + b_offset) + slot * n;
        LuSolve own;
        own.matrix = matrices + slot * Matrices::system_stride;
        MGS_UNROLL
        for (int r = 0; r < rows; r++)
            own.row[r] = (r + 1) * lanes <= n ? r * lanes + first_row : smaller(r * lanes + first_row, n - 1);

        MGS_KEEP_LOOP
        for (int64_t first = (int64_t{block_index()} * warps + warp) * systems; first < batch.count;
             first += int64_t{block_count()} * warps * systems) {
            const int present = int(smaller<int64_t>(systems, batch.count - first));
            const int64_t system = first + smaller(slot, present - 1);
            const View<T> b = view_of<T>(batch, MGS_B, system);
            const View<int32_t> given_pivots = view_of<int32_t>(batch, MGS_PIVOTS, system);
            Matrices::fetch(matrices, batch, MGS_A, first, present, lane);
            MGS_UNROLL
            for (int r = 0; r < rows; r++)
                if (r * lanes + first_row < n)
                    start_copy(pivots + own.row[r], given_pivots.at(own.row[r]));
            own.fetch_column(staged, b, 0, first_row);
            finish_copies();
            sync_warp();
            unsigned verdict = own.prepare(pivots);
            const View<T> x = view_of<T>(batch, MGS_X, system);
            MGS_KEEP_LOOP
            for (int64_t column = 0; column < nrhs; column++) {
                MGS_UNROLL
                for (int r = 0; r < rows; r++)
                    own.y[r] = staged[plain ? own.source[r] : own.row[r]];
                if constexpr (!single) {
                    sync_warp();
                    if (column + 1 < nrhs)
                        own.fetch_column(staged, b, column + 1, first_row);
                }
                const T first_b = own.y[0];
                own.template sweep<false>();
                own.template sweep<true>();
                if constexpr (n == 1)
                    own.y[0] = corrected_quotient(own.y[0], first_b, conjugate_if(conjugates, own.matrix[0]),
                                                  own.inverse[0]);
                int32_t size = 0;
                MGS_UNROLL
                for (int r = 0; r < rows; r++) {
                    size = larger(size, entry_size(own.y[r]));
                    if (slot < present && r * lanes + first_row < n)
                        x.write(plain ? own.row[r] : own.source[r], column, without_negative_zero(own.y[r]));
                }
                share_largest<lanes>(size);
                verdict = larger(verdict, solution_verdict<T>(own.least_pivot, size));
                if constexpr (!single)
                    finish_copies();
                sync_warp();
            }
            verdict = group_max<lanes>(verdict);
            if (slot < present && first_row == 0)
                *mgs_gpu_status(&batch, system) = status_of(verdict);
            if (has_failed(verdict) && slot < present)
                write_nans(x, n, nrhs, first_row, lanes);
        }
    }
};

} // namespace mgs

#endif
