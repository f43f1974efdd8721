// What <mgsolve/device.cuh> asks of the GPU beyond kernels/cuda/hardware.cuh. The tests replace this too.
#ifndef MGS_KERNELS_CUDA_HEADER_HARDWARE_CUH
#define MGS_KERNELS_CUDA_HEADER_HARDWARE_CUH

#include "kernels/cuda/hardware.cuh"
#include "kernels/cuda/screen.cuh"

namespace mgs {

// A user's block may have three dimensions.
MGS_DEVICE unsigned rank_in_block() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}
MGS_DEVICE unsigned threads_in_block() {
    return blockDim.x * blockDim.y * blockDim.z;
}
MGS_DEVICE bool is_shared(const void *pointer) {
    return __isShared(pointer);
}

// The library is compiled with --fmad=false and keeps subnormal numbers, but a user's kernel may have any
// flags. So the header runs the library's templates on this type, whose instructions no flag changes.
template <class Real> struct Strict {
    Real value;

    Strict() = default;
    MGS_DEVICE Strict(Real number) : value(number) {}
    MGS_DEVICE explicit operator Real() const {
        return value;
    }
};

// An explicit rounding mode forbids contraction. Only assembly escapes -ftz, which concerns floats alone.
#define MGS_STRICT_OPERATOR(symbol, name)                                                                    \
    MGS_DEVICE Strict<float> operator symbol(Strict<float> a, Strict<float> b) {                             \
        asm(#name ".rn.f32 %0, %1, %2;" : "=f"(a.value) : "f"(a.value), "f"(b.value));                       \
        return a;                                                                                            \
    }                                                                                                        \
    MGS_DEVICE Strict<double> operator symbol(Strict<double> a, Strict<double> b) {                          \
        return __d##name##_rn(a.value, b.value);                                                             \
    }
MGS_STRICT_OPERATOR(+, add)
MGS_STRICT_OPERATOR(-, sub)
MGS_STRICT_OPERATOR(*, mul)

#define MGS_STRICT_COMPARISON(symbol, name)                                                                  \
    MGS_DEVICE bool operator symbol(Strict<float> a, Strict<float> b) {                                      \
        unsigned holds;                                                                                      \
        asm("{ .reg .pred p; setp." #name ".f32 p, %1, %2; selp.u32 %0, 1, 0, p; }"                          \
            : "=r"(holds)                                                                                    \
            : "f"(a.value), "f"(b.value));                                                                   \
        return holds != 0;                                                                                   \
    }                                                                                                        \
    MGS_DEVICE bool operator symbol(Strict<double> a, Strict<double> b) {                                    \
        return a.value symbol b.value;                                                                       \
    }
MGS_STRICT_COMPARISON(==, eq)
MGS_STRICT_COMPARISON(<, lt)

template <class Real> MGS_DEVICE void operator+=(Strict<Real> &a, Strict<Real> b) {
    a = a + b;
}

MGS_DEVICE Strict<float> operator-(Strict<float> a) {
    asm("neg.f32 %0, %1;" : "=f"(a.value) : "f"(a.value));
    return a;
}
MGS_DEVICE Strict<double> operator-(Strict<double> a) {
    return -a.value;
}

MGS_DEVICE Strict<float> fused(Strict<float> a, Strict<float> b, Strict<float> c) {
    asm("fma.rn.f32 %0, %1, %2, %3;" : "=f"(a.value) : "f"(a.value), "f"(b.value), "f"(c.value));
    return a;
}
MGS_DEVICE Strict<double> fused(Strict<double> a, Strict<double> b, Strict<double> c) {
    return fused(a.value, b.value, c.value);
}

MGS_DEVICE Strict<float> square_root(Strict<float> a) {
    asm("sqrt.rn.f32 %0, %1;" : "=f"(a.value) : "f"(a.value));
    return a;
}
MGS_DEVICE Strict<double> square_root(Strict<double> a) {
    return __dsqrt_rn(a.value);
}

MGS_DEVICE Strict<float> normal_reciprocal(Strict<float> a) {
    const Strict<float> estimate = reciprocal_estimate(a.value);
    return fused(estimate, fused(-a, estimate, 1), estimate);
}
MGS_DEVICE Strict<double> normal_reciprocal(Strict<double> a) {
    return normal_reciprocal(a.value);
}

template <> struct RowSize<Strict<float>> : RowSize<float> {
    MGS_DEVICE void add(Strict<float> entry) {
        asm("{ .reg .f32 size; abs.f32 size, %1; max.f32 %0, %0, size; }" : "+f"(largest) : "f"(entry.value));
    }
};

// These only move bits.

template <class Real> MGS_DEVICE unsigned leading_bits(Strict<Real> a) {
    return leading_bits(a.value);
}
template <class Real> MGS_DEVICE void set_leading_bits(Strict<Real> &a, unsigned bits) {
    set_leading_bits(a.value, bits);
}
template <class Real> MGS_DEVICE Strict<Real> shuffle_word(Strict<Real> a, unsigned source, int lanes) {
    return shuffle_word(a.value, source, lanes);
}
template <class Real> MGS_DEVICE Strict<Real> choose(bool condition, Strict<Real> a, Strict<Real> b) {
    return choose(condition, a.value, b.value);
}
template <class Real>
MGS_DEVICE Strict<Real> choose_without_branch(bool condition, Strict<Real> a, Strict<Real> b) {
    return choose_without_branch(condition, a.value, b.value);
}

} // namespace mgs

#endif
