// What the tests of the GPU's two attempts on fibres share.
#pragma once

#include "tests/cuda/fibres.hpp"
#include "tests/support/arena.hpp"

#include "kernels/cuda/scalar.cuh"

extern "C" {
#include "kernels/cuda/registry.h"
#include "kernels/cuda/retry.h"
}

namespace mgs {

template <class T> inline constexpr mgs_dtype dtype_of = MGS_FLOAT32;
template <> inline constexpr mgs_dtype dtype_of<float64> = MGS_FLOAT64;
template <> inline constexpr mgs_dtype dtype_of<complex64> = MGS_COMPLEX64;
template <> inline constexpr mgs_dtype dtype_of<complex128> = MGS_COMPLEX128;

using RetryBody = void(const mgs_retry_arguments &);
RetryBody retry_float32, retry_float64, retry_complex64, retry_complex128;

// Runs `first` on two blocks, so that each takes several turns, and compares its verdicts and results with
// the reference's first attempt. Unless they are listed, the systems are then solved again in one of the
// other forms.
void expect_first_attempt(KernelBody first, const mgs_geometry &geometry, mgs_test::Systems systems,
                          bool is_listed = false);

// The same in a given form. A kernel that can check the residuals is asked to.
void expect_first_attempt_in(mgs_test::Form form, bool in_place, KernelBody first,
                             const mgs_geometry &geometry, const mgs_test::Systems &systems);

// How many systems the kernel leaves to the residual check.
size_t count_unclear(KernelBody first, const mgs_geometry &geometry, mgs_test::Systems systems,
                     double tolerance);

// An arena in the host's memory.
struct HostArena {
    HostArena(const mgs_test::Systems &expected, mgs_test::Form form, bool in_place);

    bool holds_results() const {
        return memory == arena.after;
    }

    std::vector<char> memory;
    mgs_test::Arena arena;
    mgs_gpu_batch batch;
};

// The same batch as a listed one, which takes its systems backwards.
mgs_batch listed_backwards(mgs_batch batch, std::vector<mgs_listed_system> &list);

} // namespace mgs
