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

template <class Real> MGS_DEVICE Real quiet_nan(Real /*type*/) {
    return with_bits(Real{}, is_double<Real> ? 0x7ff80000U : 0x7fc00000U);
}
template <class Real> MGS_DEVICE Complex<Real> quiet_nan(Complex<Real> /*type*/) {
    return {quiet_nan(Real{}), quiet_nan(Real{})};
}

// Of a stored factor's diagonal entry k. The first that is not a normal number has the largest, and the
// others 0. All are above the key of an x that is not finite, which is 1.
template <class Real> MGS_DEVICE int32_t diagonal_key(Real entry, int k) {
    const unsigned exponent = size_bits(entry) & exponent_bits<Real>;
    return exponent != 0 && exponent != exponent_bits<Real> ? 0 : 2 * (MGS_MAX_N - k) + (entry != 0);
}

MGS_DEVICE int32_t status_of_key(int32_t key) {
    return key == 0 ? MGS_STATUS_SOLVED : key & 1 ? MGS_STATUS_NONFINITE : MGS_MAX_N + 1 - key / 2;
}

// For one thread.
template <class T, class Pivot> MGS_DEVICE void write_definite_logdet(T *x, int n, Pivot pivot) {
    mgs_determinant product = {1, 0, 0};
    MGS_KEEP_LOOP
    for (int k = 0; k < n; k++)
        product = mgs_determinant_times(product, pivot(k), 0, false);
    x[0] = one(T{});
    x[1] = from_real<T>(mgs_determinant_log(product.re, product.exponent));
}

} // namespace mgs

#endif
