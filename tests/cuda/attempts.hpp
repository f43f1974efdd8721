// What the tests of the GPU's two attempts on fibres share.
#pragma once

#include "tests/cuda/fibres.hpp"
#include "tests/support/systems.hpp"

extern "C" {
#include "kernels/cuda/registry.h"
#include "kernels/cuda/retry.h"
}

namespace mgs {

using RetryBody = void(const mgs_retry_arguments &);
RetryBody retry_float32, retry_float64, retry_complex64, retry_complex128;

// Runs `first` on two blocks, so that each takes several turns, and compares its verdicts and results with
// the reference's first attempt.
void expect_first_attempt(KernelBody first, const mgs_geometry &geometry, mgs_test::Systems systems);

} // namespace mgs
