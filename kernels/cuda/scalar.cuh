// The operations of docs/numerics.md, for real and complex elements.
#ifndef MGS_KERNELS_CUDA_SCALAR_CUH
#define MGS_KERNELS_CUDA_SCALAR_CUH

#ifndef __CUDACC_RTC__
#include "kernels/cuda/solve.h"
#endif

namespace mgs {

template <class Real> struct alignas(2 * sizeof(Real)) Complex { Real re, im; };

using float32 = float;
using float64 = double;
using complex64 = Complex<float>;
using complex128 = Complex<double>;

// Elements that move in one instruction.
template <class T, int count> struct alignas(count * sizeof(T)) Pack { T at[count]; };

template <class T> constexpr int vector_length = MGS_VECTOR_BYTES / sizeof(T);

// The longest pack that divides `elements`.
template <class T> MGS_DEVICE constexpr int pack_length(int elements) {
    int length = vector_length<T>;
    while (elements % length != 0)
        length /= 2;
    return length;
}

template <int count, class T> MGS_DEVICE Pack<T, count> &pack_at(T *first) {
    return *reinterpret_cast<Pack<T, count> *>(first);
}
template <int count, class T> MGS_DEVICE const Pack<T, count> &pack_at(const T *first) {
    return *reinterpret_cast<const Pack<T, count> *>(first);
}

// `from` is aligned as an array of such lines would be.
template <int length, class T> MGS_DEVICE void read_line(T *to, const T *from) {
    constexpr int step = pack_length<T>(length);
    MGS_UNROLL
    for (int first = 0; first < length; first += step) {
        const Pack<T, step> pack = pack_at<step>(from + first);
        MGS_UNROLL
        for (int i = 0; i < step; i++)
            to[first + i] = pack.at[i];
    }
}

template <int length, class T> MGS_DEVICE void write_line(T *to, const T *from) {
    constexpr int step = pack_length<T>(length);
    MGS_UNROLL
    for (int first = 0; first < length; first += step) {
        Pack<T, step> pack;
        MGS_UNROLL
        for (int i = 0; i < step; i++)
            pack.at[i] = from[first + i];
        pack_at<step>(to + first) = pack;
    }
}

template <class T> MGS_DEVICE constexpr T smaller(T a, T b) {
    return a < b ? a : b;
}
template <class T> MGS_DEVICE constexpr T larger(T a, T b) {
    return a > b ? a : b;
}

// Patterns in a number's leading 32 bits.
template <class T> constexpr unsigned exponent_bits = sizeof(T) == 4 ? 0x7f800000u : 0x7ff00000u;
template <class Real> constexpr unsigned exponent_bits<Complex<Real>> = exponent_bits<Real>;
template <class T> constexpr unsigned exponent_unit = exponent_bits<T> &(0u - exponent_bits<T>);
template <class T> constexpr bool is_double = exponent_bits<T> != exponent_bits<float>;
constexpr unsigned magnitude_bits = 0x7fffffffu;

MGS_DEVICE float fused(float a, float b, float c) {
    return fmaf(a, b, c);
}
MGS_DEVICE double fused(double a, double b, double c) {
    return fma(a, b, c);
}

MGS_DEVICE float absolute(float a) {
    return fabsf(a);
}
MGS_DEVICE double absolute(double a) {
    return fabs(a);
}

MGS_DEVICE float square_root(float a) {
    return sqrtf(a);
}
MGS_DEVICE double square_root(double a) {
    return sqrt(a);
}

// The leading bits of the magnitude, but for the sign bit, which may be set.
template <class Real> MGS_DEVICE unsigned size_bits(Real a) {
    return leading_bits(a);
}
template <class Real> MGS_DEVICE unsigned size_bits(Complex<Real> a) {
    return larger(leading_bits(a.re) & magnitude_bits, leading_bits(a.im) & magnitude_bits);
}

template <class Real> MGS_DEVICE Real one(Real /*type*/) {
    return 1;
}
template <class Real> MGS_DEVICE Complex<Real> one(Complex<Real> /*type*/) {
    return {1, 0};
}

template <class Real> MGS_DEVICE bool is_zero(Real a) {
    return a == 0;
}
template <class Real> MGS_DEVICE bool is_zero(Complex<Real> a) {
    return a.re == 0 && a.im == 0;
}

template <class T> MGS_DEVICE bool is_finite(T a) {
    return (size_bits(a) & exponent_bits<T>) != exponent_bits<T>;
}

template <class Real> MGS_DEVICE Real product(Real a, Real r) {
    return a * r;
}
template <class Real> MGS_DEVICE Complex<Real> product(Complex<Real> a, Complex<Real> r) {
    return {fused(-a.im, r.im, a.re * r.re), fused(a.im, r.re, a.re * r.im)};
}

template <class Real> MGS_DEVICE Real plus(Real a, Real b) {
    return a + b;
}
template <class Real> MGS_DEVICE Complex<Real> plus(Complex<Real> a, Complex<Real> b) {
    return {a.re + b.re, a.im + b.im};
}

template <class Real> MGS_DEVICE Real difference(Real a, Real b) {
    return a - b;
}
template <class Real> MGS_DEVICE Complex<Real> difference(Complex<Real> a, Complex<Real> b) {
    return {a.re - b.re, a.im - b.im};
}

template <class Real> MGS_DEVICE Real minus_product(Real c, Real l, Real u) {
    return fused(-l, u, c);
}
template <class Real>
MGS_DEVICE Complex<Real> minus_product(Complex<Real> c, Complex<Real> l, Complex<Real> u) {
    return {fused(l.im, u.im, fused(-l.re, u.re, c.re)), fused(-l.im, u.re, fused(-l.re, u.im, c.im))};
}

// Takes a x from `sum`, and adds to `lost` all that rounding drops.
template <class Real> MGS_DEVICE void subtract_precisely(Real &sum, Real &lost, Real a, Real x) {
    const Real term = a * x, after = sum - term, taken = sum - after;
    lost += ((sum - (after + taken)) + (taken - term)) - fused(a, x, -term);
    sum = after;
}
template <class Real>
MGS_DEVICE void subtract_precisely(Complex<Real> &sum, Complex<Real> &lost, Complex<Real> a,
                                   Complex<Real> x) {
    subtract_precisely(sum.re, lost.re, a.re, x.re);
    subtract_precisely(sum.re, lost.re, -a.im, x.im);
    subtract_precisely(sum.im, lost.im, a.re, x.im);
    subtract_precisely(sum.im, lost.im, a.im, x.re);
}

template <class T> struct RealOf { using type = T; };
template <class Real> struct RealOf<Complex<Real>> { using type = Real; };

template <class Real> MGS_DEVICE Real real_part(Real a) {
    return a;
}
template <class Real> MGS_DEVICE Real real_part(Complex<Real> a) {
    return a.re;
}

template <class Real> MGS_DEVICE Real conjugate(Real a) {
    return a;
}
template <class Real> MGS_DEVICE Complex<Real> conjugate(Complex<Real> a) {
    return {a.re, -a.im};
}

template <class Real> MGS_DEVICE Real scaled(Real a, Real factor) {
    return a * factor;
}
template <class Real> MGS_DEVICE Complex<Real> scaled(Complex<Real> a, Real factor) {
    return {a.re * factor, a.im * factor};
}

// a factor - c
template <class Real> MGS_DEVICE Real scaled_minus(Real a, Real factor, Real c) {
    return fused(factor, a, -c);
}
template <class Real> MGS_DEVICE Complex<Real> scaled_minus(Complex<Real> a, Real factor, Complex<Real> c) {
    return {fused(factor, a.re, -c.re), fused(factor, a.im, -c.im)};
}

// The result is of no use for a pivot that is not normal, or so large that its reciprocal is not. Such a
// system fails the screen.
template <class Real> MGS_DEVICE Real reciprocal(Real p) {
    return normal_reciprocal(p);
}
template <class Real> MGS_DEVICE Complex<Real> reciprocal(Complex<Real> p) {
    Real scale;
    set_leading_bits(scale, ~size_bits(p) & exponent_bits<Real>);
    const Real re = p.re * scale, im = p.im * scale;
    const Real inverse_square = normal_reciprocal(fused(re, re, im * im));
    return {re * inverse_square * scale, -im * inverse_square * scale};
}

// Not a + 0, which on a GPU changes the bits of a NaN.
template <class Real> MGS_DEVICE Real without_negative_zero(Real a) {
    return a == 0 ? 0 : a;
}
template <class Real> MGS_DEVICE Complex<Real> without_negative_zero(Complex<Real> a) {
    return {without_negative_zero(a.re), without_negative_zero(a.im)};
}

// By value, so that neither operand needs an address.
template <class Real> MGS_DEVICE Real choose(bool condition, Real a, Real b) {
    return condition ? a : b;
}
template <class Real> MGS_DEVICE Complex<Real> choose(bool condition, Complex<Real> a, Complex<Real> b) {
    return {choose(condition, a.re, b.re), choose(condition, a.im, b.im)};
}

template <class Real>
MGS_DEVICE Complex<Real> choose_without_branch(bool condition, Complex<Real> a, Complex<Real> b) {
    return {choose_without_branch(condition, a.re, b.re), choose_without_branch(condition, a.im, b.im)};
}

// b / a, from x = b r and the reciprocal r.
template <class T> MGS_DEVICE T corrected_quotient(T x, T b, T a, T r) {
    const T quotient = plus(x, product(minus_product(b, a, x), r));
    return choose(is_finite(quotient), quotient, x);
}

template <int lanes, class Real> MGS_DEVICE Real shuffle(Real a, unsigned source) {
    if constexpr (lanes == 1)
        return a;
    else
        return shuffle_word(a, source, lanes);
}
template <int lanes, class Real> MGS_DEVICE Complex<Real> shuffle(Complex<Real> a, unsigned source) {
    return {shuffle<lanes>(a.re, source), shuffle<lanes>(a.im, source)};
}

template <class Real>
MGS_DEVICE void write_shared_if(bool condition, Complex<Real> *to, Complex<Real> value) {
    write_shared_if(condition, &to->re, value.re);
    write_shared_if(condition, &to->im, value.im);
}

// What a thread knows of one of its rows. The tag turns an entry into a pivot key with one instruction.
// Once the row has been used, the tag is 0 or the step that used it: so small a key never wins.
struct Row {
    unsigned tag;

    static MGS_DEVICE Row at(int index) {
        return {magnitude_bits - index};
    }
    static MGS_DEVICE Row spare(unsigned steps) {
        return {steps};
    }
    MGS_DEVICE bool unused() const {
        return tag > MGS_ROW_TAG_MASK;
    }
    template <class T> MGS_DEVICE unsigned key(T entry) const {
        return (size_bits(entry) | MGS_ROW_TAG_MASK) & tag;
    }
    MGS_DEVICE void end_step(unsigned step, bool chosen) {
        tag = chosen ? step : tag;
    }
};

// The row that a key names.
MGS_DEVICE int row_of(unsigned key) {
    return int(~key & MGS_ROW_TAG_MASK);
}

// The best pivot among the rows that one thread holds.
template <int rows> struct Candidate {
    unsigned keys[rows], best;
    bool beats_earlier[rows];

    template <class T, int columns>
    MGS_DEVICE Candidate(const T (&a)[rows][columns], const Row (&state)[rows], int column) {
        best = keys[0] = state[0].key(a[0][column]);
        MGS_UNROLL
        for (int r = 1; r < rows; r++) {
            keys[r] = state[r].key(a[r][column]);
            beats_earlier[r] = keys[r] > best;
            best = larger(best, keys[r]);
        }
    }

    template <class T, int columns> MGS_DEVICE T entry(const T (&a)[rows][columns], int column) const {
        T value = a[0][column];
        MGS_UNROLL
        for (int r = 1; r < rows; r++)
            value = choose(beats_earlier[r], a[r][column], value);
        return value;
    }
};

} // namespace mgs

#endif
