// The blocked kernel: a block of threads solves one system of any size, panel by panel (docs/kernels.md).
#ifndef MGS_KERNELS_CUDA_LU_BLOCKED_CUH
#define MGS_KERNELS_CUDA_LU_BLOCKED_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/lu/blocked_screen.cuh"
#include "kernels/cuda/lu/panel.cuh"
#include "kernels/cuda/lu/update.cuh"
#endif

namespace mgs {

// A thread holds up to `rows` rows of a panel. `tensor` sends the updates to the tensor cores. With `ahead`,
// a panel is factored while the warps that it leaves idle finish the update before it.
template <class Work, int rows, bool tensor, bool ahead> struct Blocked {
    using Copy = Work;
    using T = typename Work::T;
    static constexpr int width = Work::width;

    template <bool narrow> static MGS_DEVICE void update_below(const Work &work, int first, Range columns) {
        if constexpr (tensor)
            update_tiles<(narrow || width * sizeof(T) > 128 ? 1 : 2)>(work, first, {first + width, work.size},
                                                                      columns);
        else
            update<false>(work, first, {first + width, work.size}, columns);
    }

    // Whether other warps can work while the panel at `first` is factored.
    static MGS_DEVICE bool leaves_others_free(const Work &work, int first) {
        return Work::apart || panel_warps<rows>(work.size - first) == 1;
    }

    // The right-hand sides and the probe ride along as further columns.
    static MGS_DEVICE void eliminate(const Work &work, int columns) {
        MGS_KEEP_LOOP
        for (int first = 0;; first += width) {
            const int next = first + width, busy_warps = panel_warps<rows>(work.size - first);
            if (Work::one_warp || work.warp < busy_warps)
                factor_panel<rows>(work, first);
            else if (!leaves_others_free(work, first))
                follow_panel<Work>();
            else if (ahead && first > 0)
                update_below<false>(work.later_warps(busy_warps), first - width, {next, columns});
            sync_block();
            work.clear_keys();
            if constexpr (ahead)
                work.keep_order(first);
            solve_triangle<false>(work, first, {next, columns});
            sync_block();
            if (next == work.size)
                break;
            const bool only_next_panel = ahead && leaves_others_free(work, next);
            update_below<(ahead && Work::apart)>(work, first,
                                                 {next, only_next_panel ? next + width : columns});
            sync_block();
        }
    }

    // For `count` right-hand sides and the probe, once the pivots are inverted. Ends with a barrier.
    static MGS_DEVICE void substitute(const Work &work, int count) {
        const Range columns = {work.size, work.size + count + 1};
        if (count == 0)
            substitute_columns<1>(work);
        if (count == 1)
            substitute_columns<2>(work);
        MGS_KEEP_LOOP
        for (int first = work.size - width; count > 1; first -= width) {
            solve_triangle<true>(work, first, columns);
            sync_block();
            if (first == 0)
                break;
            update<true>(work, first, {0, first}, columns);
            sync_block();
        }
    }

    static MGS_DEVICE void correct_quotients(const Work &work, const mgs_batch &batch, int64_t system,
                                             int64_t first, int count) {
        T a = static_cast<const T *>(batch.a)[mgs_start_of(&batch, MGS_A, system, 1)];
        if (mgs_problem_has(&batch.problem, MGS_GAMMA))
            a = minus_product(one(T{}), *gamma_of<T>(batch, system), a);
        const T *const b =
            static_cast<const T *>(batch.b) + mgs_start_of(&batch, MGS_B, system, batch.problem.nrhs) + first;
        T *const x = work.row(0) + work.size;
        sync_block();
        MGS_KEEP_LOOP
        for (int column = work.thread; column < count; column += work.threads)
            x[column] = corrected_quotient(x[column], b[column], a, reciprocal(a));
        sync_block();
    }

    // Right-hand sides that do not fit beside A are solved in further passes, each of which factors A anew.
    static MGS_DEVICE void solve(const mgs_solve_arguments &arguments) {
        const mgs_batch &batch = arguments.batch;
        const Work work(arguments);
        work.clear_keys();
        MGS_KEEP_LOOP
        for (int64_t system = block_index(); system < batch.count; system += block_count()) {
            int64_t first = 0;
            do {
                const int count =
                    int(smaller<int64_t>(arguments.work.rhs_columns, batch.problem.nrhs - first));
                work.load(batch, system, first, count);
                work.prefetch_matrix(batch, system + block_count());
                start_probe(work, batch.problem.n, count);
                eliminate(work, work.size + count + 1);
                invert_pivots(work, batch.problem.n, count);
                substitute(work, count);
                screen_pass(work, batch, system, first, count);
                if (batch.problem.n == 1)
                    correct_quotients(work, batch, system, first, count);
                work.store(batch, system, first, count);
                sync_block();
                first += count;
            } while (first < batch.problem.nrhs);
            report_screen(work, arguments, system);
        }
    }
};

template <class T>
using General = Blocked<Work<T, 0, MGS_GENERAL_WIDTH, Home::either>, MGS_GENERAL_ROWS, false, false>;

} // namespace mgs

#endif
