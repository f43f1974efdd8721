// The screen of kernels/guard/screen.h across the threads that share a system, and the list of suspects.
#ifndef MGS_KERNELS_CUDA_SCREEN_CUH
#define MGS_KERNELS_CUDA_SCREEN_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/view.cuh"
#include "kernels/guard/screen.h"
#endif

namespace mgs {

// Folds entries into the size of their row.
template <class T> struct RowSize {
    unsigned largest = 0;

    MGS_DEVICE void add(T entry) {
        largest = larger(largest, size_bits(entry) & exponent_bits<T>);
    }
    MGS_DEVICE unsigned bits() const {
        return largest;
    }
};

// One instruction an entry. It misses a NaN, which reaches a pivot anyway.
template <> struct RowSize<float32> {
    float largest = 0;

    MGS_DEVICE void add(float entry) {
        largest = fmaxf(largest, fabsf(entry));
    }
    MGS_DEVICE unsigned bits() const {
        return leading_bits(largest) & exponent_bits<float>;
    }
};

template <class Real> MGS_DEVICE Real with_bits(Real /*type*/, unsigned bits) {
    Real value;
    set_leading_bits(value, bits);
    return value;
}
template <class Real> MGS_DEVICE Complex<Real> with_bits(Complex<Real> /*type*/, unsigned bits) {
    return {with_bits(Real{}, bits), 0};
}

template <class T> MGS_DEVICE T probe_entry(int row, unsigned row_size) {
    return with_bits(T{}, row_size | mgs_probe_pattern(row, is_double<T>));
}

// Moves an eliminated entry of the probe away from zero, so that no cancellation can hide a tiny pivot.
template <class Real> MGS_DEVICE Real enlarged_probe_entry(Real entry, unsigned row_size) {
    return entry + with_bits(Real{}, entry < 0 ? row_size | 0x80000000U : row_size);
}
template <class Real> MGS_DEVICE Complex<Real> enlarged_probe_entry(Complex<Real> entry, unsigned row_size) {
    return {enlarged_probe_entry(entry.re, row_size), entry.im};
}

template <int lanes> MGS_DEVICE bool group_any(bool condition, int lane) {
    if constexpr (lanes == 1)
        return condition;
    else
        return lanes_where(condition, lanes) >> (lane & -lanes) << (MGS_WARP - lanes) != 0;
}

template <int lanes> MGS_DEVICE void share_largest(int32_t &level) {
    level = int32_t(group_max<lanes>(level));
}

// Lanes that have each seen some of the steps need share only these two, and each solution's size. The system
// then passes if it passes in all of them.
template <int lanes> MGS_DEVICE void share_steps(mgs_screen &screen) {
    share_largest<lanes>(screen.largest_row);
    share_largest<lanes>(screen.probe.size);
}

template <class T, int lanes> MGS_DEVICE bool all_pass(const mgs_screen &screen, int n, int lane) {
    return !group_any<lanes>(!mgs_screen_passes(&screen, n, is_double<T>), lane);
}

// The largest of a whole block's values. `of_warps` is shared memory. Two barriers.
MGS_DEVICE int32_t block_max(int32_t *of_warps, int32_t level) {
    share_largest<MGS_WARP>(level);
    if (thread_index() % MGS_WARP == 0)
        of_warps[thread_index() / MGS_WARP] = level;
    sync_block();
    MGS_KEEP_LOOP
    for (int warp = 0; warp < thread_count() / MGS_WARP; warp++)
        level = larger(level, of_warps[warp]);
    sync_block();
    return level;
}

MGS_DEVICE void list_system(const mgs_solve_arguments &arguments, int64_t system) {
    mgs_suspects *const suspects = arguments.suspects;
    const unsigned room = mgs_suspects_room(arguments.batch.count);
    if (read_fresh(&suspects->count) >= room)
        return;
    if (const unsigned place = add_global(&suspects->count, 1); place < room)
        suspects->systems[place] = system;
}

// For one thread of each system.
MGS_DEVICE void report_status(const mgs_solve_arguments &arguments, int64_t system, bool passed,
                              int32_t status_if_passed, bool needs_check = false) {
    *mgs_gpu_status(&arguments.batch, system) = passed ? status_if_passed : int32_t{MGS_STATUS_SUSPECT};
    if (system == 0)
        arguments.suspects->ended_blocks = 0;
    if (!passed || needs_check)
        list_system(arguments, system);
}

} // namespace mgs

#endif
