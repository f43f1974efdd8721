// The blocked kernel: a block of threads solves one system of any size, panel by panel (docs/kernels.md).
#ifndef MGS_KERNELS_CUDA_LU_BLOCKED_CUH
#define MGS_KERNELS_CUDA_LU_BLOCKED_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/lu/blocked_screen.cuh"
#include "kernels/cuda/lu/in_memory.cuh"
#include "kernels/cuda/row_check.cuh"
#endif

namespace mgs {

// `Elimination` is InMemory or InTwoLevels.
template <class Elimination> struct Blocked : Elimination {
    using Work = typename Elimination::Copy;
    using T = typename Work::T;
    using Elimination::eliminate;
    static constexpr int width = Work::width;

    // Back substitution for many columns, once the pivots are inverted. Ends with a barrier.
    static MGS_DEVICE void substitute_panels(const Work &work, Range columns) {
        MGS_KEEP_LOOP
        for (int first = work.size - width;; first -= width) {
            solve_triangle<true>(work, first, columns);
            Work::sync();
            if (first == 0)
                break;
            update<true>(work, first, {0, first}, columns);
            Work::sync();
        }
    }

    // The same for `count` right-hand sides and the probe.
    static MGS_DEVICE void substitute(const Work &work, int count) {
        if (count == 0)
            substitute_columns<1>(work);
        else if (count == 1)
            substitute_columns<2>(work);
        else
            substitute_panels(work, {work.size, work.size + count + 1});
    }

    static MGS_DEVICE void correct_quotients(const Work &work, const mgs_gpu_batch &batch, int64_t system,
                                             int64_t first, int count) {
        T a = view_of<T>(batch, MGS_A, system).read(0);
        if (mgs_problem_has(&batch.problem, MGS_GAMMA))
            a = minus_product(one(T{}), gamma_of<T>(batch, system), a);
        const View<T> b = view_of<T>(batch, MGS_B, system);
        T *const x = work.row(0) + work.size;
        Work::sync();
        MGS_KEEP_LOOP
        for (int column = work.thread; column < count; column += work.threads)
            x[column] = corrected_quotient(x[column], b.read(0, first + column), a, reciprocal(a));
        Work::sync();
    }

    // For one right-hand side. A comes from the cache again, and x waits in the probe's column. Ends with a
    // barrier.
    static MGS_DEVICE bool is_clearly_within(const Work &work, const mgs_gpu_batch &batch, int64_t system,
                                             double tolerance) {
        const int n = batch.problem.n;
        T *const x = work.entries + work.size + 1;
        MGS_KEEP_LOOP
        for (int k = work.thread; k < n; k += work.threads)
            x[k * work.stride] = work.row(k)[work.size];
        Work::sync();
        work.load(batch, system, 0, 1);
        bool is_clear = true;
        MGS_KEEP_LOOP
        for (int i = work.thread; i < n; i += work.threads) {
            const T *const row = work.entries + i * work.stride;
            RowCheck<T> check(row[work.size]);
            MGS_UNROLL_BY(4)
            for (int first = 0; first < n; first += Work::vector) {
                const Pack<T, Work::vector> pack = pack_at<Work::vector>(row + first);
                MGS_UNROLL
                for (int j = 0; j < Work::vector; j++)
                    if (first + j < n)
                        check.add(pack.at[j], x[(first + j) * work.stride]);
            }
            is_clear &= check.is_clear(n, tolerance);
        }
        const bool is_doubted = group_any<MGS_WARP>(!is_clear, work.thread % MGS_WARP);
        if (!Work::one_warp && is_doubted)
            raise_shared(work.keys, 1);
        Work::sync();
        is_clear = Work::one_warp ? !is_doubted : work.keys[0] == 0;
        Work::sync();
        work.clear_keys();
        return is_clear;
    }

    // Right-hand sides that do not fit beside A are solved in further passes, each of which factors A anew.
    static MGS_DEVICE void solve(const mgs_solve_arguments &arguments) {
        const mgs_gpu_batch &batch = arguments.batch;
        Work{arguments}.clear_keys();
        MGS_KEEP_LOOP
        for (int64_t system = Work{arguments}.first_system(); system < batch.count;
             system += Work::system_step()) {
            const Work work(arguments);
            int64_t first = 0;
            do {
                const int count =
                    int(smaller<int64_t>(arguments.work.rhs_columns, batch.problem.nrhs - first));
                work.load(batch, system, first, count);
                work.prefetch_matrix(arguments, system);
                start_probe(work, batch.problem.n, count);
                eliminate(work, work.size + count + 1);
                invert_pivots(work, batch.problem.n, count);
                substitute(work, count);
                screen_pass(work, batch, system, first, count);
                if (batch.problem.n == 1)
                    correct_quotients(work, batch, system, first, count);
                if (may_store(work, batch))
                    work.store(batch, system, first, count);
                Work::sync();
                first += count;
            } while (first < batch.problem.nrhs);
            const bool checks = Work::in_shared && batch.problem.nrhs == 1 && arguments.tolerance > 0;
            report_screen(work, arguments, system,
                          checks && !is_clearly_within(work, batch, system, arguments.tolerance));
        }
    }
};

template <class T>
using General =
    Blocked<InMemory<Work<T, 0, MGS_GENERAL_WIDTH, Home::either>, MGS_GENERAL_ROWS, false, false>>;

} // namespace mgs

#endif
