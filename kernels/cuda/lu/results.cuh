// What the kernels for factors, inverses, determinants and rcond have in common.
#ifndef MGS_KERNELS_CUDA_LU_RESULTS_CUH
#define MGS_KERNELS_CUDA_LU_RESULTS_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/view.cuh"
#include "kernels/determinant.h"
#include "kernels/modulus.h"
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

template <class Real> MGS_DEVICE void write_finished(View<Real> x, mgs_determinant product, int swaps) {
    const mgs_logdet result = mgs_determinant_finish(product, swaps, false);
    x.write(0, 0, Real(result.sign_re));
    x.write(1, 0, Real(result.log));
}
template <class Real>
MGS_DEVICE void write_finished(View<Complex<Real>> x, mgs_determinant product, int swaps) {
    const mgs_logdet result = mgs_determinant_finish(product, swaps, true);
    x.write(0, 0, without_negative_zero(Complex<Real>{Real(result.sign_re), Real(result.sign_im)}));
    x.write(1, 0, {Real(result.log), 0});
}

template <class Real> MGS_DEVICE void write_value(Real *x, mgs_determinant value) {
    *x = without_negative_zero(Real(value.re));
}
template <class Real> MGS_DEVICE void write_value(Complex<Real> *x, mgs_determinant value) {
    write_entry(x, without_negative_zero(Complex<Real>{Real(value.re), Real(value.im)}));
}

// For one thread. `exchanged` lists exchanged_row for each step.
template <class T, class Pivot>
MGS_DEVICE void write_determinant(mgs_operation operation, View<T> x, int n, const int *exchanged,
                                  Pivot pivot) {
    mgs_determinant product = {1, 0, 0};
    int swaps = 0;
    MGS_KEEP_LOOP
    for (int k = 0; k < n; k++) {
        product = times(product, pivot(k));
        swaps += exchanged[k] != k;
    }
    if (operation == MGS_OPERATION_DET)
        write_value(x.start, mgs_determinant_value(product, swaps));
    else
        write_finished(x, product, swaps);
}

template <class Real> MGS_DEVICE Real modulus(Real a) {
    return absolute(a);
}
template <class Real> MGS_DEVICE Real modulus(Complex<Real> a) {
    const Real re = absolute(a.re), im = absolute(a.im), large = re > im ? re : im, small = re > im ? im : re;
    return larger(large, fused(Real(MGS_MODULUS_OF_SMALLER), small, Real(MGS_MODULUS_OF_LARGER) * large));
}

template <int lanes, class Real> MGS_DEVICE Real largest_of(Real value, int lane) {
    MGS_UNROLL
    for (int distance = 1; distance < lanes; distance *= 2)
        value = larger(value, shuffle<lanes>(value, lane ^ distance));
    return value;
}

// For one thread. False if the condition number overflows.
template <class Real>
MGS_DEVICE bool write_rcond(const mgs_gpu_batch &batch, int64_t system, Real condition) {
    *view_of<Real>(batch, MGS_X, system).start = 1 / larger(condition, Real(1));
    return is_finite(condition);
}

} // namespace mgs

#endif
