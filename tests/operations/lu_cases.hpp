// Inputs of rcond, det and shifted systems with their right values, run as those of operation_cases.hpp are.
#pragma once

#include "tests/operations/operation_cases.hpp"

#include <cfloat>

namespace mgs_test {
namespace lu {

using Value = Systems::Value;

struct Known {
    std::vector<Value> matrix; // by rows
    Value x;
    int32_t status = 0;
    double ulps = 0;
};

// Each matrix is repeated often enough to fill vectors and leave a rest.
inline void expect_known(const Solver &solve, mgs_operation operation, mgs_problem shape,
                         const std::vector<Known> &cases) {
    const double eps = mgs_dtype_is_double(shape.dtype) ? DBL_EPSILON : FLT_EPSILON;
    for (const Known &known : cases) {
        const int n = shape.n = static_cast<int>(std::sqrt(known.matrix.size()));
        Systems systems(Operation(operation).on(shape), 17);
        for (int64_t s = 0; s < systems.count; s++)
            for (int e = 0; e < n * n; e++)
                systems.set_a(s, e / n, e % n, known.matrix[e]);
        solve(systems, nullptr);
        for (int64_t s = 0; s < systems.count; s++) {
            const Value x = systems.x_at(s, 0);
            const bool right = std::isnan(known.x.real())
                                   ? std::isnan(x.real())
                                   : x == known.x || abs(x - known.x) < known.ulps * eps * abs(known.x);
            ASSERT_TRUE(right && systems.status[s] == known.status)
                << "case " << &known - cases.data() << " gives " << x << " and status " << systems.status[s];
        }
    }
}

inline void known_rconds(const Solver &solve) {
    numbers::for_types_and_layouts(1, 0, [&](const mgs_problem &shape) {
        const bool wide = mgs_dtype_is_double(shape.dtype);
        const double eps = wide ? DBL_EPSILON : FLT_EPSILON, most = wide ? DBL_MAX : FLT_MAX;
        const double tiny = wide ? 0x1p-1070 : 0x1p-145, huge = wide ? 0x1p1021 : 0x1p125;
        const double root = wide ? 0x1p520 : 0x1p70;
        expect_known(solve, MGS_OPERATION_RCOND, shape,
                     {{{0, 0, 0, 0}, 0, 1},
                      {{1, 1, 1, 1}, 0, 2},
                      {{1, NAN, 0, 1}, NAN, -1},
                      {{most}, 1},
                      {{49}, 1},
                      {{1, 2, 3, 4}, 1. / 21, 0, 4},
                      {{1, 8, 8, 0, 1, 0, 0, 0, 1}, 1. / 81, 0, 1}, // 1 / 289 in the infinity norm
                      {{tiny, 2 * tiny, 3 * tiny, 4 * tiny}, 1. / 21, 0, 4},
                      {{huge, 2 * huge, 3 * huge, 4 * huge}, 1. / 21, 0, 4},
                      {{most, most, -most, most}, 0.5, 0, 2},
                      {{root, 0, 0, 1 / root}, 1 / root / root},
                      {{1, 1, 1, 1 + eps}, eps / 4, MGS_STATUS_NEARLY_SINGULAR, 4}});
        if (mgs_dtype_is_complex(shape.dtype))
            expect_known(solve, MGS_OPERATION_RCOND, shape,
                         {{{{0, 2}, 0, 0, -8}, 0.25}, {{{3, 4}, 0, 0, 1}, 0.2, 0, 0.023 / eps}});
    });
}

inline void known_determinants(const Solver &solve) {
    numbers::for_types_and_layouts(1, 0, [&](const mgs_problem &shape) {
        const bool wide = mgs_dtype_is_double(shape.dtype);
        const double big = wide ? 0x1p600 : 0x1p80, tiny = wide ? 0x1p-535 : 0x1p-72;
        expect_known(solve, MGS_OPERATION_DET, shape,
                     {{{49}, 49},
                      {{0, 2, 4, 0}, -8},
                      {{2, 1, 1, 1}, 1},
                      {{2, -3, 1, 2, 0, -1, 1, 4, 5}, 49, 0, 4},
                      {{1, 2, 3, 4, 5, 6, 7, 8, 9}, 0, 3},
                      {{0, 1, 0, NAN}, NAN, -1},
                      {{0, big, big, 0}, -INFINITY},
                      {{1 / big, 0, 0, -1 / big}, 0},
                      {{tiny, 0, 1, 3 * tiny}, 3 * tiny * tiny},
                      {{big, 0, 0, 0, big, 0, 0, 0, 1 / big}, big}});
        if (mgs_dtype_is_complex(shape.dtype))
            expect_known(solve, MGS_OPERATION_DET, shape, {{{0, {0, 2}, {1, 1}, 5}, {2, -2}}});
    });
}

template <class Real> Value shifted_entry(bool on_diagonal, std::complex<Real> gamma, std::complex<Real> a) {
    return {std::fma(gamma.imag(), a.imag(), std::fma(-gamma.real(), a.real(), Real(on_diagonal))),
            std::fma(-gamma.imag(), a.real(), std::fma(-gamma.real(), a.imag(), Real(0)))};
}

inline void shifts_equal_formed_matrices(const Solver &solve) {
    for (const int n : {1, 3, 10})
        numbers::for_types_and_layouts(n, 1, [&](const mgs_problem &shape) {
            const Systems input = Systems::awkward(shape, 2 * Systems::awkward_period);
            for (const Operation which :
                 {Operation(MGS_OPERATION_SOLVE), {MGS_OPERATION_SOLVE, 1}, {MGS_OPERATION_LU_FACTOR}}) {
                Systems formed = input.for_operation(which);
                Systems shifted = input.for_operation(mgs_test::shifted(which));
                for (int64_t s = 0; s < input.count; s++)
                    for (int e = 0; e < n * n; e++) {
                        const Value gamma = shifted.gamma_at(s), a = shifted.a_at(s, e / n, e % n);
                        formed.set_a(s, e / n, e % n,
                                     mgs_dtype_is_double(shape.dtype)
                                         ? shifted_entry(e / n == e % n, gamma, a)
                                         : shifted_entry(e / n == e % n, std::complex<float>(gamma),
                                                         std::complex<float>(a)));
                    }
                solve(formed, operations::check_for(which.operation));
                solve(shifted, operations::check_for(which.operation));
                ASSERT_TRUE(same_results(shifted, formed));
            }
        });
}

// A is (1, 2), (0, 4), whose eigenvalues are 1 and 4.
inline void known_shifts(const Solver &solve) {
    const double gammas[] = {0.5, 0, 1, 0.25, NAN, INFINITY}, x[2][2] = {{2, -3}, {4, 3}};
    const int32_t statuses[] = {0, 0, 1, 2, -1, -1};
    numbers::for_types_and_layouts(2, 1, [&](mgs_problem problem) {
        problem.extras = mgs_extra_of(MGS_GAMMA);
        Systems systems(problem, 18);
        for (int64_t s = 0; s < systems.count; s++) {
            systems.set_gamma(s, gammas[s % 6]);
            for (int i = 0; i < 2; i++) {
                systems.set_a(s, i, 0, 1 - i);
                systems.set_a(s, i, 1, 2 + 2 * i);
                systems.set_b(s, i, 0, 4 - i);
            }
        }
        solve(systems, &numbers::check_all);
        for (int64_t s = 0; s < systems.count; s++) {
            ASSERT_EQ(systems.status[s], statuses[s % 6]) << s;
            ASSERT_TRUE(s % 6 > 1 ? numbers::x_is_nan(systems, s)
                                  : systems.x_at(s, 0) == x[s % 6][0] && systems.x_at(s, 1) == x[s % 6][1])
                << s;
        }
    });
}

} // namespace lu

inline constexpr NumberCase lu_cases[] = {
    {"KnownRconds", lu::known_rconds},
    {"KnownDeterminants", lu::known_determinants},
    {"KnownShifts", lu::known_shifts},
    {"ShiftsEqualFormedMatrices", lu::shifts_equal_formed_matrices},
};

} // namespace mgs_test
