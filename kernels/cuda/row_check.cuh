// What a solve kernel can tell of the residual check while it still has the system.
#ifndef MGS_KERNELS_CUDA_ROW_CHECK_CUH
#define MGS_KERNELS_CUDA_ROW_CHECK_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/scalar.cuh"
#endif

namespace mgs {

// One row's residual, with the bits that check.cu gives it. That kernel sets it against the norms of the
// whole system, which are at least this row's. So a system whose rows are all clear would pass there, and
// only the others need go to it.
template <class T> class RowCheck {
    using Real = typename RealOf<T>::type;

    T residual;
    Real of_b, of_a = 0, of_x = 0;

    static MGS_DEVICE Real size_of(Real entry) {
        return absolute(entry);
    }
    static MGS_DEVICE Real size_of(Complex<Real> entry) {
        return absolute(entry.re) + absolute(entry.im);
    }

  public:
    MGS_DEVICE explicit RowCheck(T b) : residual(b), of_b(size_of(b)) {}

    // From left to right.
    MGS_DEVICE void add(T a, T x) {
        residual = minus_product(residual, a, x);
        of_a += size_of(a);
        of_x = larger(of_x, size_of(x));
    }

    // The quarter leaves room for the rounding here, also where it underflows.
    MGS_DEVICE bool is_clear(int n, double tolerance) const {
        const Real limit = Real(tolerance * n * (is_double<T> ? 0x1p-52 : 0x1p-23) / 4);
        const Real scale = fused(of_a, of_x, of_b);
        return is_zero(residual) || (is_finite(scale) && size_of(residual) < limit * scale);
    }
};

} // namespace mgs

#endif
