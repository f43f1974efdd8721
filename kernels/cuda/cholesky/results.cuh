// What both Cholesky kernels need for the operations other than the solve.
#ifndef MGS_KERNELS_CUDA_CHOLESKY_RESULTS_CUH
#define MGS_KERNELS_CUDA_CHOLESKY_RESULTS_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/screen.cuh"
#include "kernels/determinant.h"
#endif

namespace mgs {

template <class T> MGS_DEVICE T from_real(typename RealOf<T>::type value) {
    return {value};
}

// For one thread.
template <class T, class Pivot> MGS_DEVICE void write_definite_logdet(View<T> x, int n, Pivot pivot) {
    mgs_determinant product = {1, 0, 0};
    MGS_KEEP_LOOP
    for (int k = 0; k < n; k++)
        product = mgs_determinant_times(product, pivot(k), 0, false);
    x.write(0, 0, one(T{}));
    x.write(1, 0, from_real<T>(mgs_determinant_log(product.re, product.exponent)));
}

} // namespace mgs

#endif
