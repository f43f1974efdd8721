// Factors, determinants, inverses, rcond and refinement at any size, from the blocked kernel's stages.
#ifndef MGS_KERNELS_CUDA_LU_DERIVED_CUH
#define MGS_KERNELS_CUDA_LU_DERIVED_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/lu/blocked.cuh"
#include "kernels/cuda/lu/results.cuh"
#endif

namespace mgs {

// `fixed_operation` is negative where only the launch knows.
template <class Stages, int fixed_operation = -1> class Derived {
    using Work = typename Stages::Copy;
    using T = typename Work::T;
    using Real = typename RealOf<T>::type;

    // Puts b, or the residual of the x that is stored, beside an A that is not yet factored.
    static MGS_DEVICE void load_right_sides(const Work &work, const mgs_gpu_batch &batch, int64_t system,
                                            int64_t first, int count, bool refining) {
        const int n = batch.problem.n;
        const View<T> b = view_of<T>(batch, MGS_B, system), x = view_of<T>(batch, MGS_X, system);
        work.spread(count, [&](int column, int first_row, int step) {
            MGS_KEEP_LOOP
            for (int i = first_row; i < work.size; i += step) {
                T *const row = work.entries + i * work.stride;
                T value = choose(i == first + column, one(T{}), T{});
                if (!mgs_operation_inverts(batch.problem.operation))
                    value = i < n ? b.read(i, first + column) : T{};
                T lost = {};
                MGS_KEEP_LOOP
                for (int j = 0; refining && i < n && j < n; j++)
                    subtract_precisely(value, lost, row[j], x.read(j, first + column));
                row[work.size + column] = plus(value, lost);
            }
        });
    }

    static MGS_DEVICE void add_stored_x(const Work &work, const mgs_gpu_batch &batch, int64_t system,
                                        int64_t first, int count) {
        const View<T> x = view_of<T>(batch, MGS_X, system);
        work.spread(count, [&](int column, int first_row, int step) {
            MGS_KEEP_LOOP
            for (int i = first_row; i < batch.problem.n; i += step) {
                T &entry = work.row(i)[work.size + column];
                entry = plus(x.read(i, first + column), entry);
                if (!is_finite(entry))
                    raise_level(&work.screen->excess, MGS_LEVEL_FAILED);
            }
        });
        Work::sync();
    }

    // By now the diagonal holds reciprocals, and the pivots themselves are in the column after the probe.
    static MGS_DEVICE void store_factors(const Work &work, const mgs_gpu_batch &batch, int64_t system) {
        const int n = batch.problem.n;
        const bool by_rows = batch.problem.layout == MGS_ROW_MAJOR;
        const View<T> lines = view_of<T>(batch, MGS_X, system).transposed_if(!by_rows);
        work.spread(n, [&](int inner, int first_outer, int step) {
            T *entry = lines.at(first_outer, inner);
            MGS_UNROLL_BY(4)
            for (int outer = first_outer; outer < n; outer += step, entry += step * lines.row_stride) {
                const int column = inner == outer ? work.size + 1 : by_rows ? inner : outer;
                write_entry(entry, without_negative_zero(work.row(by_rows ? outer : inner)[column]));
            }
        });
    }

    // For the operations that need only the elimination. Ends with a barrier.
    static MGS_DEVICE void take_pivots(const Work &work, const mgs_gpu_batch &batch, int64_t system) {
        const int n = batch.problem.n;
        const bool factors = batch.problem.operation == MGS_OPERATION_LU_FACTOR;
        int *const exchanged = work.order + work.size;
        MGS_KEEP_LOOP
        for (int k = work.thread; k < n; k += work.threads) {
            const int row = exchanged_row(k, [&](int place) { return work.source(place); });
            if (factors) {
                *view_of<int32_t>(batch, MGS_PIVOTS, system).at(k) = row + 1;
                work.row(k)[work.size + 1] = work.row(k)[k];
            } else {
                exchanged[k] = row;
            }
        }
        if (!factors) {
            Work::sync();
            if (work.thread == 0)
                write_determinant(batch.problem.operation, view_of<T>(batch, MGS_X, system), n, exchanged,
                                  [&](int k) { return work.row(k)[k]; });
        }
        Work::sync();
    }

    // The largest sum among the thread's share of `count` columns.
    static MGS_DEVICE Real own_norm(const Work &work, int n, int first_column, int count) {
        Real norm = 0;
        MGS_KEEP_LOOP
        for (int j = first_column + work.thread; j < first_column + count; j += work.threads) {
            Real sum = 0;
            MGS_UNROLL_BY(4)
            for (int i = 0; i < n; i++)
                sum += modulus(work.row(i)[j]);
            norm = larger(norm, sum);
        }
        return norm;
    }

    // The threads' norms meet where the system was. Ends with a barrier.
    static MGS_DEVICE void finish_rcond(const Work &work, const mgs_gpu_batch &batch, int64_t system,
                                        Real norm, Real inverse_norm) {
        const int holders = smaller(batch.problem.n, work.threads);
        Real *const norms = reinterpret_cast<Real *>(work.entries);
        if (work.thread < holders) {
            norms[2 * work.thread] = norm;
            norms[2 * work.thread + 1] = inverse_norm;
        }
        Work::sync();
        if (work.warp == 0) {
            MGS_KEEP_LOOP
            for (int other = work.thread + MGS_WARP; other < holders; other += MGS_WARP) {
                norm = larger(norm, norms[2 * other]);
                inverse_norm = larger(inverse_norm, norms[2 * other + 1]);
            }
            const Real condition =
                largest_of<MGS_WARP>(norm, work.thread) * largest_of<MGS_WARP>(inverse_norm, work.thread);
            if (work.thread == 0 && !write_rcond(batch, system, condition))
                work.screen->excess = MGS_LEVEL_FAILED;
        }
        Work::sync();
    }

  public:
    // Each pass of refinement factors A anew, which gives the same factors and needs no second copy of A.
    static MGS_DEVICE void solve(const mgs_solve_arguments &arguments) {
        mgs_gpu_batch batch = arguments.batch;
        if constexpr (fixed_operation >= 0)
            batch.problem.operation = mgs_operation(fixed_operation);
        batch.problem.nrhs = mgs_problem_columns(&batch.problem);
        const bool is_rcond = batch.problem.operation == MGS_OPERATION_RCOND;
        const bool substitutes = is_rcond || mgs_operation_has_residual(batch.problem.operation);
        const Work work(arguments);
        work.clear_keys();
        MGS_KEEP_LOOP
        for (int64_t system = work.first_system(); system < batch.count; system += Work::system_step()) {
            int64_t first = 0;
            int pass = 0;
            Real norm = 0, inverse_norm = 0;
            do {
                const int count =
                    substitutes
                        ? int(smaller<int64_t>(arguments.work.rhs_columns, batch.problem.nrhs - first))
                        : 0;
                work.load(batch, system, 0, 0);
                work.prefetch_matrix(arguments, system);
                if (is_rcond)
                    norm = own_norm(work, batch.problem.n, 0, batch.problem.n);
                if (substitutes)
                    load_right_sides(work, batch, system, first, count, pass > 0);
                start_probe(work, batch.problem.n, count);
                Stages::eliminate(work, work.size + count + 1);
                if (!substitutes)
                    take_pivots(work, batch, system);
                invert_pivots(work, batch.problem.n, count);
                Stages::substitute(work, count);
                if (pass == 0)
                    screen_pass(work, batch, system, first, count);
                else
                    add_stored_x(work, batch, system, first, count);
                if (is_rcond)
                    inverse_norm = larger(inverse_norm, own_norm(work, batch.problem.n, work.size, count));
                else if (substitutes && may_store(work, batch))
                    work.store(batch, system, first, count);
                else if (batch.problem.operation == MGS_OPERATION_LU_FACTOR && may_store(work, batch))
                    store_factors(work, batch, system);
                Work::sync();
                pass = pass < batch.problem.refine ? pass + 1 : 0;
                first += pass == 0 ? count : 0;
            } while (first < batch.problem.nrhs);
            if (is_rcond)
                finish_rcond(work, batch, system, norm, inverse_norm);
            report_screen(work, arguments, system);
        }
    }
};

} // namespace mgs

#endif
