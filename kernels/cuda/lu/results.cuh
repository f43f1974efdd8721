// What the kernels for factors, inverses and determinants have in common.
#ifndef MGS_KERNELS_CUDA_LU_RESULTS_CUH
#define MGS_KERNELS_CUDA_LU_RESULTS_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/scalar.cuh"
#include "kernels/determinant.h"
#endif

namespace mgs {

// The row, counted from 0, that LAPACK would exchange with row k. `source(k)` is the input row that ends in
// place k; one that began above k has been moved out of the way since, perhaps several times.
template <class Source> MGS_DEVICE int exchanged_row(int k, Source source) {
    int row = source(k);
    MGS_KEEP_LOOP
    while (row < k)
        row = source(row);
    return row;
}

template <class Real> MGS_DEVICE mgs_determinant times(mgs_determinant product, Real pivot) {
    return mgs_determinant_times(product, pivot, 0, false);
}
template <class Real> MGS_DEVICE mgs_determinant times(mgs_determinant product, Complex<Real> pivot) {
    return mgs_determinant_times(product, pivot.re, pivot.im, true);
}

template <class Real> MGS_DEVICE void write_finished(Real *x, mgs_determinant product, int swaps) {
    const mgs_logdet result = mgs_determinant_finish(product, swaps, false);
    x[0] = Real(result.sign_re);
    x[1] = Real(result.log);
}
template <class Real> MGS_DEVICE void write_finished(Complex<Real> *x, mgs_determinant product, int swaps) {
    const mgs_logdet result = mgs_determinant_finish(product, swaps, true);
    x[0] = without_negative_zero(Complex<Real>{Real(result.sign_re), Real(result.sign_im)});
    x[1] = {Real(result.log), 0};
}

// For one thread. `exchanged` lists exchanged_row for each step.
template <class T, class Pivot> MGS_DEVICE void write_logdet(T *x, int n, const int *exchanged, Pivot pivot) {
    mgs_determinant product = {1, 0, 0};
    int swaps = 0;
    MGS_KEEP_LOOP
    for (int k = 0; k < n; k++) {
        product = times(product, pivot(k));
        swaps += exchanged[k] != k;
    }
    write_finished(x, product, swaps);
}

} // namespace mgs

#endif
