// Least-squares problems with their right values, run as those of operation_cases.hpp are.
#pragma once

#include "tests/operations/cholesky_cases.hpp"

namespace mgs_test {
namespace fits {

using cholesky::epsilon_of;
using cholesky::expect_x;
using cholesky::Matrix;

// Calls `body` with 17 copies of one problem, in each type and layout.
template <class Body> void for_each_form(const Matrix &a, const Matrix &b, double damp, Body body) {
    const int m = static_cast<int>(b.size()), n = static_cast<int>(a.size()) / m;
    numbers::for_types_and_layouts(n, 1, [&](const mgs_problem &shape) {
        Operation which(MGS_OPERATION_LEAST_SQUARES);
        which.m = m;
        which.extras = mgs_extra_of(MGS_DAMP) | mgs_extra_of(MGS_RESIDUAL_NORMS);
        Systems systems(which.on(shape), 17);
        SCOPED_TRACE(describe(systems.problem));
        for (int64_t s = 0; s < systems.count; s++) {
            for (int e = 0; e < m * n; e++) {
                systems.set_a(s, e / n, e % n, a[e]);
                systems.set_b(s, e / n, 0, b[e / n]);
            }
            systems.set_damp(s, damp);
        }
        body(systems);
    });
}

inline void expect_status(const Solver &solve, Systems systems, int32_t status) {
    solve(systems, nullptr);
    for (const int64_t s : {0, 16})
        EXPECT_TRUE(systems.status[s] == status && numbers::x_is_nan(systems, s) &&
                    std::isnan(systems.residual_norm_at(s)))
            << systems.status[s];
}

// The residual is (1, -2, 1).
inline void line_at_every_scale(const Solver &solve) {
    for_each_form({1, 0, 1, 1, 1, 2}, {2, 1, 6}, 0, [&](const Systems &plain) {
        const bool wide = mgs_dtype_is_double(plain.problem.dtype);
        for (const int exponent :
             {0, wide ? -1060 : -140, wide ? -520 : -70, wide ? 520 : 70, wide ? 1021 : 125}) {
            Systems systems = plain;
            for (int64_t s = 0; s < systems.count; s++)
                systems.scale(s, exponent, exponent);
            expect_x(solve, systems, {1, 2}, 16);
            solve(systems, nullptr);
            EXPECT_NEAR(std::ldexp(systems.residual_norm_at(16), -exponent), std::sqrt(6.0),
                        exponent < -130 && exponent != -520 ? 1e-2 : 16 * epsilon_of(plain.problem));
        }
    });
}

inline void dependent_columns(const Solver &solve) {
    for_each_form({1, 2, 2, 4, 3, 6}, {1, 2, 4}, 0,
                  [&](const Systems &systems) { expect_status(solve, systems, 2); });
    for_each_form({0, 2, 0, 4, 0, 6}, {1, 2, 4}, 0,
                  [&](const Systems &systems) { expect_status(solve, systems, 1); });
    for_each_form({1, 2, 2, 4, 3, 6}, {1, 2, 4}, 1, [&](const Systems &systems) {
        expect_x(solve, systems, {17.0 / 71, 34.0 / 71}, 64);
    });
}

inline void fewer_rows_than_columns(const Solver &solve) {
    for_each_form({1, 2}, {9}, 2, [&](const Systems &systems) { expect_x(solve, systems, {1, 2}, 16); });
}

inline void nonfinite_input(const Solver &solve) {
    const auto expect = [&](const Systems &systems) { expect_status(solve, systems, MGS_STATUS_NONFINITE); };
    for_each_form({0, 0, 0, 1, 0, NAN}, {2, 1, 6}, 0, expect);
    for_each_form({1, 0, 0, 1, 0, 0}, {2, 1, INFINITY}, 0, expect);
    for_each_form({1, 0, 0, 1, 0, 0}, {2, 1, 6}, NAN, expect);
}

// The squares of a whole chunk's first column underflow, as in the tail of a Gaussian.
inline void negligible_rows_first(const Solver &solve) {
    for (const double tiny : {3e-22, 3e-161}) {
        Matrix a, b;
        for (int i = 0; i < 64; i++) {
            a.insert(a.end(), {i < 32 ? tiny * (1 + i) : i - 40.0, 1});
            b.emplace_back(i < 32 ? 2 : i - 38.0);
        }
        for_each_form(a, b, 0, [&](const Systems &systems) { expect_x(solve, systems, {1, 2}, 32); });
    }
}

// Every entry is exact in single precision. Normal equations would lose all of its digits.
inline void polynomial(const Solver &solve) {
    Matrix a, b(17);
    for (int i = 0; i < 17; i++)
        for (int power = 0; power < 6; power++)
            b[i] += a.emplace_back(std::pow(i / 16.0, power));
    for_each_form(a, b, 0, [&](const Systems &systems) { expect_x(solve, systems, Matrix(6, 1), 4096); });
}

} // namespace fits

inline constexpr NumberCase least_squares_cases[] = {
    {"LineAtEveryScale", fits::line_at_every_scale},         {"DependentColumns", fits::dependent_columns},
    {"FewerRowsThanColumns", fits::fewer_rows_than_columns}, {"NonfiniteInput", fits::nonfinite_input},
    {"NegligibleRowsFirst", fits::negligible_rows_first},    {"Polynomial", fits::polynomial},
};

} // namespace mgs_test
