// Solves with one matrix for all systems. Each block factors it once, and then substitutes the right-hand
// sides of many systems at a time, as further columns of the blocked kernel's copy.
#ifndef MGS_KERNELS_CUDA_LU_ONE_MATRIX_CUH
#define MGS_KERNELS_CUDA_LU_ONE_MATRIX_CUH

#include "kernels/cuda/lu/blocked.cuh"

namespace mgs {

template <class T> class OneMatrix {
    using Stages = General<T>;
    using Work = typename Stages::Work;

    // Leaves the matrix's part of the screen in work.screen. Ends with a barrier.
    static MGS_DEVICE void factor(const Work &work, const mgs_gpu_batch &batch) {
        work.clear_keys();
        work.load(batch, 0, 0, 0);
        start_probe(work, batch.problem.n, 0);
        Stages::eliminate(work, work.size + 1);
        invert_pivots(work, batch.problem.n, 0);
        Stages::substitute(work, 0);
        screen_pass(work, batch, 0, 0, 0);
        sync_block();
    }

    // Ends with a barrier.
    static MGS_DEVICE void substitute(const Work &work, int count) {
        const Range columns = {work.size, work.size + count};
        MGS_KEEP_LOOP
        for (int first = 0;; first += Work::width) {
            solve_triangle<false>(work, first, columns);
            sync_block();
            if (first + Work::width == work.size)
                break;
            update<false>(work, first, {first + Work::width, work.size}, columns);
            sync_block();
        }
        Stages::substitute(work, count);
    }

    // These two are for the one thread that has a system, whose columns in the copy begin at `own`.
    static MGS_DEVICE void load(const Work &work, const mgs_gpu_batch &batch, int64_t system, int own) {
        const View<T> b = view_of<T>(batch, MGS_B, system);
        MGS_KEEP_LOOP
        for (int column = 0; column < batch.problem.nrhs; column++) {
            MGS_KEEP_LOOP
            for (int top = 0; top < work.size; top += Work::width) {
                T entries[Work::width];
                MGS_UNROLL
                for (int i = 0; i < Work::width; i++)
                    entries[i] = top + i < batch.problem.n ? b.read(top + i, column) : T{};
                MGS_UNROLL
                for (int i = 0; i < Work::width; i++)
                    work.entries[(top + i) * work.stride + own + column] = entries[i];
            }
        }
    }

    static MGS_DEVICE void finish(const Work &work, const mgs_solve_arguments &arguments, int64_t system,
                                  int own) {
        const mgs_gpu_batch &batch = arguments.batch;
        const int n = batch.problem.n;
        mgs_screen screen = *work.screen;
        MGS_KEEP_LOOP
        for (int column = 0; column < batch.problem.nrhs; column++) {
            mgs_screen_column solution = {};
            MGS_UNROLL_BY(4)
            for (int k = 0; k < n; k++)
                mgs_screen_add_entry(&solution, pivot_ratios(work)[k], size_bits(work.row(k)[own + column]));
            if (solution.size > 0 || !is_zero_rhs<T>(batch, system, column))
                mgs_screen_add_solution(&screen, solution, is_double<T>);
        }
        const bool passed = mgs_screen_passes(&screen, n, is_double<T>);
        report_status(arguments, system, passed, MGS_STATUS_SOLVED);
        const View<T> x = view_of<T>(batch, MGS_X, system);
        MGS_KEEP_LOOP
        for (int column = 0; column < batch.problem.nrhs && passed; column++) {
            MGS_UNROLL_BY(4)
            for (int k = 0; k < n; k++)
                x.write(k, column, without_negative_zero(work.row(k)[own + column]));
        }
    }

  public:
    // For n > 1, and no more systems at a time than the block has threads.
    static MGS_DEVICE void solve(const mgs_solve_arguments &arguments) {
        const mgs_gpu_batch &batch = arguments.batch;
        const Work work(arguments);
        const int nrhs = int(batch.problem.nrhs), systems = arguments.work.rhs_columns / nrhs;
        const int own = work.size + work.thread * nrhs;
        factor(work, batch);
        MGS_KEEP_LOOP
        for (int64_t first = int64_t{block_index()} * systems; first < batch.count;
             first += int64_t{block_count()} * systems) {
            const int present = int(smaller<int64_t>(systems, batch.count - first));
            if (work.thread < present)
                load(work, batch, first + work.thread, own);
            sync_block();
            substitute(work, present * nrhs);
            if (work.thread < present)
                finish(work, arguments, first + work.thread, own);
        }
    }
};

} // namespace mgs

#endif
