// The second attempt's kernel for fibres. The build sets RETRY_BODY, IS_DOUBLE and IS_COMPLEX.
#include "tests/cuda/fibres.hpp"

#include "kernels/cuda/retry.cuh"

namespace mgs {

void RETRY_BODY(const mgs_retry_arguments &arguments) {
    const int n = arguments.batch.problem.n;
    (n <= 8 ? retry_suspects<8> : n <= 16 ? retry_suspects<16> : retry_suspects<0>)(arguments);
}

} // namespace mgs
