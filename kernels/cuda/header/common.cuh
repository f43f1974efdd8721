// What both factorizations of <mgsolve/device.cuh> need: the user's number types, and a status from the
// screen.
#ifndef MGS_KERNELS_CUDA_HEADER_COMMON_CUH
#define MGS_KERNELS_CUDA_HEADER_COMMON_CUH

#include "kernels/cuda/header/lanes.h"
#include "kernels/cuda/screen.cuh"

namespace mgs {

template <class T> constexpr bool is_real = false;
template <> inline constexpr bool is_real<float> = true;
template <> inline constexpr bool is_real<double> = true;

template <class User, class = void> struct Number {
    static constexpr bool is_supported = is_real<User>;
    using Type = Strict<User>;

    static MGS_DEVICE Type from_user(User a) {
        return a;
    }
    static MGS_DEVICE User to_user(Type a) {
        return User(a);
    }
};

template <class User, class Real> struct ComplexNumber {
    static constexpr bool is_supported = is_real<Real> && sizeof(User) == 2 * sizeof(Real);
    using Type = Complex<Strict<Real>>;

    static MGS_DEVICE User to_user(Type a) {
        return User{Real(a.re), Real(a.im)};
    }
};

// float2 and double2, which are also cuComplex.h's types.
template <class User> struct Number<User, decltype(void(User::y))> : ComplexNumber<User, decltype(User::y)> {
    static MGS_DEVICE Complex<Strict<decltype(User::y)>> from_user(User a) {
        return {a.x, a.y};
    }
};

// Classes like std::complex.
template <class User>
struct Number<User, decltype(void(User().imag()))> : ComplexNumber<User, typename User::value_type> {
    static MGS_DEVICE Complex<Strict<typename User::value_type>> from_user(User a) {
        return {a.real(), a.imag()};
    }
};

// NVRTC has no std::conditional.
template <bool takes_first, class First, class Second> struct EitherOf { using Type = First; };
template <class First, class Second> struct EitherOf<false, First, Second> { using Type = Second; };
template <bool takes_first, class First, class Second>
using Either = typename EitherOf<takes_first, First, Second>::Type;

template <bool is_definite, class T, int n>
constexpr int suggested_lanes = mgs_suggested_lanes(is_definite, sizeof(T), n);

template <class T, int lanes>
MGS_DEVICE int32_t screened_status(const mgs_screen &screen, int n, mgs_operation operation) {
    return all_pass<T, lanes>(screen, n, lane_index())
               ? mgs_screen_passed_status(&screen, n, operation, is_double<T>)
               : int32_t{MGS_STATUS_SUSPECT};
}

template <class T, int lanes>
MGS_DEVICE int32_t factors_status(const mgs_screen &screen, int n, bool is_definite) {
    return screened_status<T, lanes>(screen, n,
                                     is_definite ? MGS_OPERATION_CHOLESKY_FACTOR : MGS_OPERATION_LU_FACTOR);
}

MGS_DEVICE int32_t least_pivot(const mgs_screen &screen) {
    return MGS_LEVEL_TOP - screen.smallest_pivot;
}

} // namespace mgs

#endif
