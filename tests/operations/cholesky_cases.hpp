// Cholesky's inputs with their right values, run as those of operation_cases.hpp are.
#pragma once

#include "tests/operations/operation_cases.hpp"

namespace mgs_test {
namespace cholesky {

using Value = Systems::Value;
using Matrix = std::vector<Value>; // by rows

template <class Body> void for_each_form(int n, int64_t nrhs, mgs_operation operation, Body body) {
    numbers::for_types_and_layouts(n, nrhs, [&](const mgs_problem &shape) {
        for (const mgs_triangle triangle : {MGS_LOWER, MGS_UPPER}) {
            const mgs_problem problem = Operation(operation, 0, MGS_NOT_TRANSPOSED, triangle).on(shape);
            SCOPED_TRACE(describe(problem));
            body(problem);
        }
    });
}

// The matrices take turns, often enough to fill vectors and leave a rest. The unused half is NaN.
inline Systems repeated(const mgs_problem &problem, const std::vector<Matrix> &matrices, const Matrix &b) {
    Systems systems(problem, static_cast<int64_t>(17 * matrices.size()));
    const int n = problem.n;
    for (int64_t s = 0; s < systems.count; s++)
        for (int e = 0; e < n * n; e++) {
            const bool unused = mgs_is_mirrored(problem.triangle, e / n, e % n);
            systems.set_a(s, e / n, e % n, unused ? NAN : matrices[s % matrices.size()][e]);
            if (e < n && problem.nrhs > 0)
                systems.set_b(s, e, 0, b[e]);
        }
    return systems;
}

inline double epsilon_of(const mgs_problem &problem) {
    return mgs_dtype_is_double(problem.dtype) ? 0x1p-52 : 0x1p-23;
}

inline void expect_x(const Solver &solve, Systems systems, const Matrix &x, double ulps, int32_t status = 0) {
    solve(systems, operations::check_for(systems.problem.operation));
    ASSERT_EQ(numbers::count_status(systems, status), systems.count) << systems.status[0];
    for (int64_t s = 0; s < systems.count; s++)
        for (int i = 0; i < static_cast<int>(x.size()); i++)
            ASSERT_LE(abs(systems.x_at(s, i) - x[i]), ulps * epsilon_of(systems.problem) * abs(x[i]))
                << s << ", " << i;
}

inline const Matrix small = {4, 2, -2, 2, 10, 5, -2, 5, 6};

inline void known_solutions(const Solver &solve) {
    for_each_form(3, 1, MGS_OPERATION_CHOLESKY_SOLVE, [&](const mgs_problem &problem) {
        expect_x(solve, repeated(problem, {small}, {2, 37, 26}), {1, 2, 3}, 32);
    });
    for_each_form(2, 1, MGS_OPERATION_CHOLESKY_SOLVE, [&](const mgs_problem &problem) {
        if (mgs_dtype_is_complex(problem.dtype))
            expect_x(solve, repeated(problem, {{{2, 9}, {0, -1}, {0, 1}, 2}}, {3, {0, 3}}), {1, {0, 1}}, 4);
    });
    for_each_form(1, 1, MGS_OPERATION_CHOLESKY_SOLVE, [&](const mgs_problem &problem) {
        expect_x(solve, repeated(problem, {{49}}, {49}), {1}, 0);
    });
}

inline void statuses(const Solver &solve) {
    const std::vector<Matrix> matrices = {{4, 2, 2, 10},     {1, 2, 2, 1},   {4, 2, 2, 1},
                                          {-1, 0, 0, 1},     {4, 2, 2, NAN}, {1, 3, 3, 9},
                                          {-1, NAN, NAN, 1}, {0, 0, 0, 0},   {1e-30, 1e30, 1e30, 1e-30}};
    const int32_t expected[] = {0, 2, 2, 1, -1, 2, -1, 1, 2};
    for_each_form(2, 1, MGS_OPERATION_CHOLESKY_SOLVE, [&](const mgs_problem &problem) {
        Systems systems = repeated(problem, matrices, {1, 1});
        solve(systems, &numbers::check_all);
        for (int64_t s = 0; s < systems.count; s++) {
            ASSERT_EQ(systems.status[s], expected[s % matrices.size()]) << s;
            ASSERT_EQ(numbers::x_is_nan(systems, s), systems.status[s] != 0) << s;
        }
    });
}

inline void ends_of_the_range(const Solver &solve) {
    for_each_form(3, 1, MGS_OPERATION_CHOLESKY_SOLVE, [&](const mgs_problem &problem) {
        const bool wide = mgs_dtype_is_double(problem.dtype);
        for (const int exponent : {wide ? -1060 : -140, wide ? -1020 : -124, wide ? 1018 : 122}) {
            Systems systems = repeated(problem, {small}, {2, 37, 26});
            for (int64_t s = 0; s < systems.count; s++)
                systems.scale(s, exponent, exponent);
            expect_x(solve, systems, {1, 2, 3}, 32);
        }
    });
}

// The determinant is one unit in the last place.
inline void nearly_singular(const Solver &solve) {
    for_each_form(2, 1, MGS_OPERATION_CHOLESKY_SOLVE, [&](const mgs_problem &problem) {
        const double eps = epsilon_of(problem);
        expect_x(solve, repeated(problem, {{1, 1, 1, 1 + eps}}, {0, 1}), {-1 / eps, 1 / eps}, 1,
                 MGS_STATUS_NEARLY_SINGULAR);
    });
}

// A multiple of Hilbert's matrix with whole entries.
inline void refinement_reaches_full_precision(const Solver &solve) {
    Matrix a(25), b(5);
    for (int i = 0; i < 5; i++)
        for (int j = 0; j < 5; j++)
            b[i] += a[5 * i + j] = 2520.0 / (i + j + 1);
    for_each_form(5, 1, MGS_OPERATION_CHOLESKY_SOLVE, [&](mgs_problem problem) {
        problem.refine = 2;
        expect_x(solve, repeated(problem, {a}, b), Matrix(5, 1), 0);
    });
}

inline Systems solved_with(const Solver &solve, const Systems &factors, const Matrix &b) {
    mgs_problem problem = factors.problem;
    problem.operation = MGS_OPERATION_CHOLESKY_STORED_SOLVE;
    problem.nrhs = 1;
    Systems stored(problem, factors.count);
    stored.a = factors.x;
    for (int64_t e = 0; e < stored.count * problem.n; e++)
        stored.set_b(e / problem.n, static_cast<int>(e % problem.n), 0, b[e % problem.n]);
    solve(stored, nullptr);
    return stored;
}

// The second scale is subnormal, and so takes the second attempt.
inline void factor_and_solve_with_it(const Solver &solve) {
    const double lower[3][3] = {{2, 0, 0}, {1, 3, 0}, {-1, 2, 1}};
    for_each_form(3, 0, MGS_OPERATION_CHOLESKY_FACTOR, [&](const mgs_problem &problem) {
        for (const double root : {1.0, mgs_dtype_is_double(problem.dtype) ? 0x1p-530 : 0x1p-70}) {
            Matrix a = small;
            for (Value &entry : a)
                entry *= root * root;
            Systems factors = repeated(problem, {a}, {});
            solve(factors, nullptr);
            const Systems stored = solved_with(solve, factors, {2 * root, 37 * root, 26 * root});
            for (const int64_t s : {0, 16})
                for (int e = 0; e < 9; e++) {
                    const int i = e / 3, j = e % 3;
                    const double entry = problem.triangle == MGS_LOWER ? lower[i][j] : lower[j][i];
                    ASSERT_TRUE(factors.status[s] == 0 && stored.status[s] == 0);
                    ASSERT_LE(abs(factors.x_at(s, i, j) / root - entry),
                              4 * epsilon_of(problem) * std::abs(entry));
                    ASSERT_LE(abs(stored.x_at(s, i) * root - (i + 1.0)), 64 * epsilon_of(problem));
                }
        }
    });
}

inline void factors_pass_their_status_on(const Solver &solve) {
    for_each_form(2, 0, MGS_OPERATION_CHOLESKY_FACTOR, [&](const mgs_problem &problem) {
        Systems factors = repeated(
            problem, {{1, 2, 2, 1}, {-1, 0, 0, 1}, {4, 2, 2, NAN}, {1, 1, 1, 1 + 64 * epsilon_of(problem)}},
            {});
        solve(factors, nullptr);
        const Systems stored = solved_with(solve, factors, {1, 1});
        const int32_t expected[] = {2, 1, -1, -3};
        for (int64_t s = 0; s < factors.count; s++) {
            ASSERT_EQ(factors.status[s], expected[s % 4]);
            ASSERT_EQ(stored.status[s], s % 4 == 3 ? 0 : expected[s % 4]);
            ASSERT_EQ(numbers::x_is_nan(stored, s), s % 4 != 3);
        }
    });
}

inline void log_determinants(const Solver &solve) {
    for_each_form(2, 0, MGS_OPERATION_CHOLESKY_LOGDET, [&](const mgs_problem &problem) {
        const double eps = epsilon_of(problem), logs[] = {std::log(36.0), std::log(eps), 240 * std::log(2.0)};
        Systems systems = repeated(
            problem, {{4, 2, 2, 10}, {1, 1, 1, 1 + eps}, {0x1p120, 0, 0, 0x1p120}, {1, 2, 2, 1}}, {});
        solve(systems, nullptr);
        for (int64_t s = 0; s < systems.count; s++)
            if (s % 4 == 3)
                ASSERT_TRUE(systems.status[s] == 2 && std::isnan(systems.x_at(s, 1).real()));
            else
                ASSERT_TRUE(systems.x_at(s, 0) == 1.0 &&
                            abs(systems.x_at(s, 1) / logs[s % 4] - 1.0) < 2 * eps)
                    << s;
    });
}

} // namespace cholesky

inline constexpr NumberCase cholesky_cases[] = {
    {"KnownSolutions", cholesky::known_solutions},
    {"FactorAndSolveWithIt", cholesky::factor_and_solve_with_it},
    {"FactorsPassTheirStatusOn", cholesky::factors_pass_their_status_on},
    {"LogDeterminants", cholesky::log_determinants},
    {"Statuses", cholesky::statuses},
    {"EndsOfTheRange", cholesky::ends_of_the_range},
    {"NearlySingular", cholesky::nearly_singular},
    {"RefinementReachesFullPrecision", cholesky::refinement_reaches_full_precision},
};

} // namespace mgs_test
