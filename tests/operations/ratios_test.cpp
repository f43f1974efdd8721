// The reference's Cholesky and least squares, by the ratios and the threshold of LAPACK's own tests.
#include "tests/cpu/number_cases.hpp"

#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
#include <lapacke.h>

namespace mgs_test {
namespace {

using Value = Systems::Value;
constexpr double threshold = 30;

template <class Entry> double one_norm(int rows, int64_t columns, Entry entry) {
    double norm = 0;
    for (int j = 0; j < columns; j++) {
        double sum = 0;
        for (int i = 0; i < rows; i++)
            sum += abs(entry(i, j));
        norm = sum <= norm ? norm : sum;
    }
    return norm;
}

template <class Term> Value sum_of(int count, Term term) {
    Value sum = 0;
    for (int k = 0; k < count; k++)
        sum += term(k);
    return sum;
}

double epsilon_of(const Systems &systems) {
    return mgs_dtype_is_double(systems.problem.dtype) ? 0x1p-53 : 0x1p-24;
}

// As dpot01 and dpot02, for the lower triangle of `systems`.
void expect_cholesky_ratios(const Systems &systems, int64_t s) {
    const int n = systems.problem.n;
    Systems factors(Operation(MGS_OPERATION_CHOLESKY_FACTOR).on(systems.problem), 1),
        solved(systems.problem, 1);
    numbers::copy_system(solved, 0, systems, s);
    factors.a = solved.a;
    factors = factors.solved_by_reference();
    solved = solved.solved_by_reference();
    ASSERT_TRUE(mgs_status_is_solved(factors.status[0]) && solved.status[0] == 0);
    const auto a = [&](int i, int j) {
        return i > j   ? solved.a_at(0, i, j)
               : i < j ? conj(solved.a_at(0, j, i))
                       : solved.a_at(0, i, i).real();
    };
    const auto x = [&](int i, int j) { return solved.x_at(0, i, j); };
    const double unit = one_norm(n, n, a) * epsilon_of(systems);
    EXPECT_LT(one_norm(n, n,
                       [&](int i, int j) {
                           return sum_of(n,
                                         [&](int k) {
                                             return factors.x_at(0, i, k) * conj(factors.x_at(0, j, k));
                                         }) -
                                  a(i, j);
                       }),
              threshold * n * unit);
    EXPECT_LT(one_norm(n, 1,
                       [&](int i, int j) {
                           return sum_of(n, [&](int k) { return a(i, k) * x(k, j); }) - solved.b_at(0, i, j);
                       }),
              threshold * one_norm(n, 1, x) * unit);
}

TEST(Ratios, OfCholesky) {
    for (const int n : {1, 2, 7, 45})
        numbers::for_types_and_layouts(n, 1, [&](const mgs_problem &problem) {
            SCOPED_TRACE(describe(problem));
            expect_cholesky_ratios(Systems::random(problem, 1).for_operation(MGS_OPERATION_CHOLESKY_SOLVE),
                                   0);
        });
}

TEST(Ratios, OfCholeskyOnStiffnessMatrices) {
    if (data_folder().empty())
        GTEST_SKIP() << "MGSOLVE_TEST_DATA is not set";
    Systems systems = numbers::load_set("bcsstk13_blocks", 32, 62);
    systems.problem.operation = MGS_OPERATION_CHOLESKY_SOLVE;
    for (int64_t s = 0; s < systems.count; s++)
        expect_cholesky_ratios(systems, s);
}

// As dqrt17: the residual is orthogonal to the columns. Its norm must be the one that was given too.
void expect_orthogonal_residual(const Systems &fit, int64_t s) {
    const int m = fit.problem.m, n = fit.problem.n;
    ASSERT_EQ(fit.status[s], 0);
    const auto a = [&](int i, int j) { return fit.a_at(s, i, j); };
    std::vector<Value> r(m);
    for (int i = 0; i < m; i++)
        r[i] = fit.b_at(s, i) - sum_of(n, [&](int k) { return a(i, k) * fit.x_at(s, k); });
    const double unit =
        threshold * m * epsilon_of(fit) * one_norm(m, 1, [&](int i, int) { return fit.b_at(s, i); });
    EXPECT_LT(
        one_norm(n, 1, [&](int j, int) { return sum_of(m, [&](int i) { return conj(a(i, j)) * r[i]; }); }),
        unit * one_norm(m, n, a));
    EXPECT_NEAR(fit.residual_norm_at(s), sqrt(sum_of(m, [&](int i) { return norm(r[i]); }).real()), unit / m);
}

mgs_problem tall(const mgs_problem &shape, int m) {
    Operation which(MGS_OPERATION_LEAST_SQUARES);
    which.m = m;
    which.extras = mgs_extra_of(MGS_RESIDUAL_NORMS);
    return which.on(shape);
}

TEST(Ratios, OfLeastSquares) {
    for (const auto &[m, n] : {std::pair{1, 1}, {8, 3}, {33, 20}, {200, 40}, {4096, 3}})
        numbers::for_types_and_layouts(n, 1, [&, m = m](const mgs_problem &shape) {
            SCOPED_TRACE(describe(tall(shape, m)));
            expect_orthogonal_residual(Systems::random(tall(shape, m), 1).solved_by_reference(), 0);
        });
}

TEST(Ratios, OfLeastSquaresOnTheFirstColumnsOfStiffnessMatrices) {
    if (data_folder().empty())
        GTEST_SKIP() << "MGSOLVE_TEST_DATA is not set";
    const Systems square = numbers::load_set("bcsstk13_blocks", 32, 62);
    Systems fit(tall({MGS_FLOAT64, MGS_ROW_MAJOR, 12, 1}, 32), square.count);
    fit.b = square.b;
    for (int e = 0; e < fit.count * 32 * 12; e++)
        fit.set_a(e / (32 * 12), e / 12 % 32, e % 12, square.a_at(e / (32 * 12), e / 12 % 32, e % 12));
    fit = fit.solved_by_reference();
    for (int64_t s = 0; s < fit.count; s++)
        expect_orthogonal_residual(fit, s);
}

TEST(LeastSquares, FitsAPolynomialInSinglePrecisionAsWellAsGels) {
    const int m = 49, n = 7;
    Systems fit(tall({MGS_FLOAT32, MGS_COLUMN_MAJOR, n, 1}, m), 1),
        wide(tall({MGS_FLOAT64, MGS_COLUMN_MAJOR, n, 1}, m), 1);
    for (int e = 0; e < m * n; e++) {
        const double t = e % m / (m - 1.0);
        fit.set_a(0, e % m, e / m, std::pow(t, e / m));
        fit.set_b(0, e % m, 0, std::sin(3 * t));
        wide.set_a(0, e % m, e / m, fit.a_at(0, e % m, e / m));
        wide.set_b(0, e % m, 0, fit.b_at(0, e % m));
    }
    const Systems ours = fit.solved_by_reference();
    ASSERT_EQ(LAPACKE_sgels(LAPACK_COL_MAJOR, 'N', m, n, 1, static_cast<float *>(fit.array(MGS_A)), m,
                            static_cast<float *>(fit.array(MGS_B)), m),
              0);
    ASSERT_EQ(LAPACKE_dgels(LAPACK_COL_MAJOR, 'N', m, n, 1, static_cast<double *>(wide.array(MGS_A)), m,
                            static_cast<double *>(wide.array(MGS_B)), m),
              0);
    EXPECT_EQ(ours.status[0], 0);
    EXPECT_LE(one_norm(n, 1, [&](int i, int) { return ours.x_at(0, i) - wide.b_at(0, i); }),
              one_norm(n, 1, [&](int i, int) { return fit.b_at(0, i) - wide.b_at(0, i); }));
}

} // namespace
} // namespace mgs_test
