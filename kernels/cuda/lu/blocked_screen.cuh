// The screen in the blocked kernel. The probe is the column after the `count` right-hand sides of a pass.
#ifndef MGS_KERNELS_CUDA_LU_BLOCKED_SCREEN_CUH
#define MGS_KERNELS_CUDA_LU_BLOCKED_SCREEN_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/lu/work.cuh"
#endif

namespace mgs {

// Measures the rows of a matrix that was just loaded, and makes the probe. Ends with a barrier.
template <class Work> MGS_DEVICE void start_probe(const Work &work, int n, int count) {
    using T = typename Work::T;
    // In global memory, neighbouring lanes should read neighbouring vectors.
    constexpr int vector = Work::vector, lanes = Work::in_shared ? 1 : 4;
    MGS_KEEP_LOOP
    for (int first = work.warp * (MGS_WARP / lanes); first < work.size; first += work.threads / lanes) {
        const int i = first + work.thread % MGS_WARP / lanes;
        T *const row = work.entries + smaller(i, work.size - 1) * work.stride;
        RowSize<T> size;
        // A lane past the end of a row repeats its last vector, so that no load waits for a branch.
        MGS_UNROLL_BY(8)
        for (int j = 0; j < work.size; j += lanes * vector) {
            const Pack<T, vector> pack = pack_at<vector>(
                row + (lanes == 1 ? j : smaller(j + work.thread % lanes * vector, work.size - vector)));
            MGS_UNROLL
            for (int k = 0; k < vector; k++)
                size.add(pack.at[k]);
        }
        const unsigned bits = group_max<lanes>(size.bits());
        if (i < work.size && work.thread % lanes == 0) {
            work.sizes[i] = bits >> 16;
            row[work.size + count] = choose(i < n, probe_entry<T>(i, bits), T{});
        }
    }
    Work::sync();
}

// Replaces the pivots by their reciprocals, and readies the probe for back substitution. Each pivot's bits go
// to the second list of rows, which is free by now. Ends with a barrier.
template <class Work> MGS_DEVICE void invert_pivots(const Work &work, int n, int count) {
    using T = typename Work::T;
    MGS_KEEP_LOOP
    for (int k = work.thread; k < work.size; k += work.threads) {
        T *const row = work.row(k);
        work.order[work.size + k] = int(size_bits(row[k]));
        row[k] = reciprocal(row[k]);
        if (k < n)
            row[work.size + count] =
                enlarged_probe_entry(row[work.size + count], unsigned{work.sizes[work.source(k)]} << 16);
    }
    Work::sync();
}

template <int lanes> MGS_DEVICE void share_column(mgs_screen_column &column) {
    share_largest<lanes>(column.size);
    share_largest<lanes>(column.weight);
}

MGS_DEVICE void raise_level(int32_t *maximum, int32_t level) {
    raise_shared(reinterpret_cast<unsigned *>(maximum), level);
}

template <class T> MGS_DEVICE bool is_zero_rhs(const mgs_gpu_batch &batch, int64_t system, int64_t column) {
    return !mgs_operation_inverts(batch.problem.operation) &&
           view_of<T>(batch, MGS_B, system).is_zero_column(batch.problem.n, column);
}

// Where screen_pass leaves each pivot's ratio to its row's size.
template <class Work> MGS_DEVICE int *pivot_ratios(const Work &work) {
    return work.order + work.size;
}

// Takes the solutions of a pass, the first of which is for right-hand side `first`, into work.screen. A
// barrier must follow.
template <class Work>
MGS_DEVICE void screen_pass(const Work &work, const mgs_gpu_batch &batch, int64_t system, int64_t first,
                            int count) {
    using T = typename Work::T;
    const int n = batch.problem.n;
    int *const ratios = pivot_ratios(work);
    mgs_screen seen = {};
    if (work.warp == 0) {
        mgs_screen_column solution = {};
        MGS_KEEP_LOOP
        for (int k = work.thread; k < n; k += MGS_WARP) {
            const T *const x = work.row(k) + work.size;
            const unsigned size = unsigned{work.sizes[work.source(k)]} << 16;
            mgs_screen_add_step(&seen, ratios[k], size, size_bits(x[count]), is_double<T>);
            ratios[k] = mgs_pivot_ratio(ratios[k], size);
            mgs_screen_add_entry(&solution, ratios[k], size_bits(x[0]));
        }
        share_steps<MGS_WARP>(seen);
        share_largest<MGS_WARP>(seen.smallest_row);
        share_largest<MGS_WARP>(seen.largest_pivot);
        share_largest<MGS_WARP>(seen.smallest_pivot);
        share_largest<MGS_WARP>(seen.probe.weight);
        share_column<MGS_WARP>(solution);
        if (work.thread == 0) {
            if (first > 0)
                seen = *work.screen;
            if (count > 0 && (solution.size > 0 || !is_zero_rhs<T>(batch, system, first)))
                mgs_screen_add_solution(&seen, solution, is_double<T>);
            *work.screen = seen;
        }
    }
    if (count <= 1)
        return;
    Work::sync();
    // Four lanes share a column.
    constexpr int lanes = 4;
    MGS_KEEP_LOOP
    for (int start = 1; start < count; start += work.threads / lanes) {
        const int column = start + work.thread / lanes;
        mgs_screen_column solution = {};
        MGS_UNROLL_BY(4)
        for (int k = work.thread % lanes; k < n && column < count; k += lanes)
            mgs_screen_add_entry(&solution, ratios[k], size_bits(work.row(k)[work.size + column]));
        share_column<lanes>(solution);
        if (column < count && (solution.size > 0 || !is_zero_rhs<T>(batch, system, first + column)))
            mgs_screen_add_solution(&seen, solution, is_double<T>);
    }
    share_largest<MGS_WARP>(seen.excess);
    share_largest<MGS_WARP>(seen.least_solution);
    if (work.thread % MGS_WARP == 0) {
        raise_level(&work.screen->excess, seen.excess);
        raise_level(&work.screen->least_solution, seen.least_solution);
    }
}

// Whether the results of the one pass may be stored, which in place would spoil a suspect's input.
template <class Work> MGS_DEVICE bool may_store(const Work &work, const mgs_gpu_batch &batch) {
    if (!batch.in_place)
        return true;
    Work::sync();
    return mgs_screen_passes(work.screen, batch.problem.n, is_double<typename Work::T>);
}

// After the barrier that follows the last pass.
template <class Work>
MGS_DEVICE void report_screen(const Work &work, const mgs_solve_arguments &arguments, int64_t system,
                              bool needs_check = false) {
    constexpr bool in_double = is_double<typename Work::T>;
    const mgs_problem &problem = arguments.batch.problem;
    if (work.thread == 0)
        report_status(arguments, system, mgs_screen_passes(work.screen, problem.n, in_double),
                      mgs_screen_passed_status(work.screen, problem.n, problem.operation, in_double),
                      needs_check);
}

} // namespace mgs

#endif
