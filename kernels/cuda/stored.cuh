// What the solves with stored factors need beyond a first attempt's arithmetic, since no second attempt
// follows them.
#ifndef MGS_KERNELS_CUDA_STORED_CUH
#define MGS_KERNELS_CUDA_STORED_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/screen.cuh"
#endif

namespace mgs {

template <class Real> MGS_DEVICE void set_nan(Real &a) {
    set_leading_bits(a, exponent_bits<Real> | exponent_unit<Real> / 2);
}
template <class Real> MGS_DEVICE void set_nan(Complex<Real> &a) {
    set_nan(a.re);
    set_nan(a.im);
}

// The caller has every `step`th row from `first_row` on.
template <class T> MGS_DEVICE void write_nans(View<T> x, int n, int64_t nrhs, int first_row, int step) {
    T nan;
    set_nan(nan);
    MGS_KEEP_LOOP
    for (int64_t column = 0; column < nrhs; column++) {
        MGS_KEEP_LOOP
        for (int row = first_row; row < n; row += step)
            x.write(row, column, nan);
    }
}

template <class Real> MGS_DEVICE Real conjugate_if(bool /*condition*/, Real a) {
    return a;
}
template <class Real> MGS_DEVICE Complex<Real> conjugate_if(bool condition, Complex<Real> a) {
    return {a.re, condition ? -a.im : a.im};
}

template <class Real> MGS_COLD Real huge_reciprocal(Real p) {
    return 1 / p;
}

// Also right where it is subnormal.
template <class Real> MGS_DEVICE Real any_reciprocal(Real p) {
    return (size_bits(p) & magnitude_bits) >= 0x7e800000u ? huge_reciprocal(p) : reciprocal(p);
}
template <class Real> MGS_DEVICE Complex<Real> any_reciprocal(Complex<Real> p) {
    return reciprocal(p);
}

// Verdicts are ordered so that the largest of a system's verdicts decides its status.
constexpr unsigned verdict_solved = 0, verdict_doubtful = 1, verdict_nonfinite = 3;

// The first entry of the diagonal that is not a normal number has the largest.
template <class T> MGS_DEVICE unsigned pivot_verdict(T pivot, unsigned step) {
    const unsigned exponent = size_bits(pivot) & exponent_bits<T>;
    const bool normal = exponent != 0 && exponent != exponent_bits<T>;
    return normal ? verdict_solved : 2 * (MGS_MAX_N + 1 - step) + !is_zero(pivot);
}

template <class T> MGS_DEVICE int32_t entry_size(T x) {
    return is_zero(x) ? 0 : mgs_nonzero_size(size_bits(x), is_double<T>);
}

// From the level of one pivot, and the largest entry_size of a whole solution.
template <class T> MGS_DEVICE unsigned solution_verdict(int32_t pivot, int32_t size) {
    if (size == mgs_level_of_infinity(is_double<T>))
        return verdict_nonfinite;
    return mgs_underflow_matters(pivot, size, is_double<T>) ? verdict_doubtful : verdict_solved;
}

// From the levels of one pivot and of the system's largest.
template <class T> MGS_DEVICE unsigned transposed_verdict(int32_t pivot, int32_t largest) {
    return largest - pivot > mgs_transposed_spread_limit(is_double<T>) ? verdict_doubtful : verdict_solved;
}

MGS_DEVICE bool has_failed(unsigned verdict) {
    return verdict >= verdict_nonfinite;
}

MGS_DEVICE int32_t status_of(unsigned verdict) {
    if (!has_failed(verdict))
        return verdict == verdict_solved ? MGS_STATUS_SOLVED : MGS_STATUS_NEARLY_SINGULAR;
    return verdict % 2 ? int32_t{MGS_STATUS_NONFINITE} : MGS_MAX_N + 2 - int32_t(verdict / 2);
}

} // namespace mgs

#endif
