// The blocked kernel's usual elimination, in which every update reads and writes the copy of the system.
#ifndef MGS_KERNELS_CUDA_LU_IN_MEMORY_CUH
#define MGS_KERNELS_CUDA_LU_IN_MEMORY_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/lu/panel.cuh"
#include "kernels/cuda/lu/update.cuh"
#endif

namespace mgs {

// A thread holds up to `rows` rows of a panel. `tensor` sends the updates to the tensor cores. With `ahead`,
// a panel is factored while the warps that it leaves idle finish the update before it.
template <class Work, int rows, bool tensor, bool ahead> struct InMemory {
    using Copy = Work;
    static constexpr int width = Work::width;

    template <bool narrow> static MGS_DEVICE void update_below(const Work &work, int first, Range columns) {
        if constexpr (tensor)
            update_tiles<(narrow || width * sizeof(typename Work::T) > 128 ? 1 : 2)>(
                work, first, {first + width, work.size}, columns);
        else
            update<false>(work, first, {first + width, work.size}, columns);
    }

    // Whether other warps can work while the panel at `first` is factored.
    static MGS_DEVICE bool leaves_others_free(const Work &work, int first) {
        return Work::apart || panel_warps<rows>(work.size - first) == 1;
    }

    // The right-hand sides and the probe ride along as further columns.
    static MGS_DEVICE void eliminate(const Work &work, int columns) {
        eliminate(work, {0, work.size}, columns);
    }

    // Takes some of the steps, in the columns before `columns`.
    static MGS_DEVICE void eliminate(const Work &work, Range steps, int columns) {
        MGS_KEEP_LOOP
        for (int first = steps.begin;; first += width) {
            const int next = first + width, busy_warps = panel_warps<rows>(work.size - first);
            if (Work::one_warp || work.warp < busy_warps)
                factor_panel<rows>(work, first);
            else if (!leaves_others_free(work, first))
                follow_panel<Work>();
            else if (ahead && first > steps.begin)
                update_below<false>(work.later_warps(busy_warps), first - width, {next, columns});
            Work::sync();
            work.clear_keys();
            if constexpr (ahead)
                work.keep_order(first);
            solve_triangle<false>(work, first, {next, columns});
            Work::sync();
            if (next == steps.end)
                break;
            const bool only_next_panel = ahead && leaves_others_free(work, next);
            update_below<(ahead && Work::apart)>(work, first,
                                                 {next, only_next_panel ? next + width : columns});
            Work::sync();
        }
    }
};

} // namespace mgs

#endif
