// The reference against LAPACK, on the kinds of matrix that LAPACK's own getrf tests use.
#include "tests/cpu/number_cases.hpp"

#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
#include <lapacke.h>

extern "C" {
#include "kernels/reference/reference.h"
}

namespace mgs_test {
namespace {

using Value = Systems::Value;
using Wide = std::complex<long double>;

double epsilon(mgs_dtype dtype) {
    return mgs_dtype_is_double(dtype) ? 0x1p-52 : 0x1p-23;
}

struct Kind {
    bool lower, upper; // which triangles are filled
    double cond;
    int exponent; // A and b are scaled by this power of two
};

// Fills the first system's A with singular values from 1 down to 1 / cond, in geometric steps.
void fill_by_latms(Systems &systems, const Kind &kind, int seed) {
    const int n = systems.problem.n, below = kind.lower ? n - 1 : 0, above = kind.upper ? n - 1 : 0;
    lapack_int state[4] = {1988, 1989, seed, 1991};
    std::vector<double> values(n);
    std::vector<Value> a(static_cast<size_t>(n) * n);
    std::vector<double> real_a(a.size());
    const bool is_complex = mgs_dtype_is_complex(systems.problem.dtype);
    ASSERT_EQ(is_complex ? LAPACKE_zlatms(LAPACK_COL_MAJOR, n, n, 'S', state, 'N', values.data(), 3,
                                          kind.cond, 1, below, above, 'N', a.data(), n)
                         : LAPACKE_dlatms(LAPACK_COL_MAJOR, n, n, 'S', state, 'N', values.data(), 3,
                                          kind.cond, 1, below, above, 'N', real_a.data(), n),
              0);
    for (int e = 0; e < n * n; e++)
        systems.set_a(0, e % n, e / n, is_complex ? a[e] : real_a[e]);
    systems.scale(0, kind.exponent, kind.exponent);
}

template <class Scalar, class Gesv> void run_gesv(Gesv gesv, Systems &systems) {
    const int n = systems.problem.n, nrhs = static_cast<int>(systems.problem.nrhs);
    const bool row_major = systems.problem.layout == MGS_ROW_MAJOR;
    std::vector<char> lu = systems.a;
    std::vector<lapack_int> pivots(n);
    systems.x = systems.b;
    systems.status[0] =
        gesv(row_major ? LAPACK_ROW_MAJOR : LAPACK_COL_MAJOR, n, nrhs, reinterpret_cast<Scalar *>(lu.data()),
             n, pivots.data(), reinterpret_cast<Scalar *>(systems.x.data()), row_major ? nrhs : n);
}

Systems solved_by_lapack(Systems systems) {
    const mgs_dtype dtype = systems.problem.dtype;
    dtype == MGS_FLOAT32     ? run_gesv<float>(LAPACKE_sgesv, systems)
    : dtype == MGS_FLOAT64   ? run_gesv<double>(LAPACKE_dgesv, systems)
    : dtype == MGS_COMPLEX64 ? run_gesv<std::complex<float>>(LAPACKE_cgesv, systems)
                             : run_gesv<Value>(LAPACKE_zgesv, systems);
    return systems;
}

long double absolute(Wide value) {
    return std::abs(value.real()) + std::abs(value.imag());
}

// The scaled residual of docs/numerics.md for the first system, in long double.
double precise_residual(const Systems &systems) {
    const int n = systems.problem.n;
    long double worst = 0;
    for (int64_t column = 0; column < systems.problem.nrhs; column++) {
        long double r_norm = 0, a_norm = 0, x_norm = 0, b_norm = 0;
        for (int i = 0; i < n; i++) {
            Wide r = systems.b_at(0, i, column);
            long double sum = 0;
            b_norm = std::max(b_norm, absolute(r));
            x_norm = std::max(x_norm, absolute(systems.x_at(0, i, column)));
            for (int j = 0; j < n; j++) {
                const Wide entry = systems.a_at(0, i, j);
                sum += absolute(entry);
                r -= entry * Wide(systems.x_at(0, j, column));
            }
            if (!std::isfinite(absolute(r)))
                return INFINITY;
            a_norm = std::max(a_norm, sum);
            r_norm = std::max(r_norm, absolute(r));
        }
        worst = std::max(worst, r_norm / (a_norm * x_norm + b_norm));
    }
    return static_cast<double>(worst / (n * epsilon(systems.problem.dtype)));
}

void expect_close(const Systems &ours, const Systems &theirs, double relative) {
    for (int64_t column = 0; column < ours.problem.nrhs; column++) {
        double size = 0;
        for (int i = 0; i < ours.problem.n; i++)
            size = std::max(size, std::abs(theirs.x_at(0, i, column)));
        for (int i = 0; i < ours.problem.n; i++)
            ASSERT_LE(std::abs(ours.x_at(0, i, column) - theirs.x_at(0, i, column)), relative * size);
    }
}

TEST(Lapack, AgreesOnRegularMatrices) {
    for (int n : {1, 2, 3, 5, 10, 50})
        numbers::for_types_and_layouts(n, 2, [&](const mgs_problem &problem) {
            const double eps = epsilon(problem.dtype);
            const int far = mgs_dtype_is_double(problem.dtype) ? 968 : 101;
            const Kind kinds[] = {{false, false, 2, 0},
                                  {false, true, 2, 0},
                                  {true, false, 2, 0},
                                  {true, true, 2, 0},
                                  {true, true, std::sqrt(0.1 / eps), 0},
                                  {true, true, 0.1 / eps, 0},
                                  {true, true, 2, -far},
                                  {true, true, 2, far}};
            int seed = 0;
            for (const Kind &kind : kinds) {
                SCOPED_TRACE("kind " + std::to_string(++seed));
                Systems systems = Systems::random(problem, 1, seed);
                fill_by_latms(systems, kind, seed);
                const Systems ours = systems.solved_by_reference(&numbers::check_all),
                              theirs = solved_by_lapack(systems);
                ASSERT_EQ(theirs.status[0], 0);
                EXPECT_EQ(ours.status[0], 0);
                EXPECT_LE(precise_residual(ours), 1);
                expect_close(ours, theirs, 4 * (n + 1) * eps * kind.cond);
            }
        });
}

TEST(Lapack, AgreesOnWhichPivotIsZero) {
    for (int n : {1, 2, 3, 5, 10, 50})
        numbers::for_types_and_layouts(n, 1, [&](const mgs_problem &problem) {
            for (auto [from, to] : {std::pair{0, 1}, {n - 1, n}, {n / 2, n}}) {
                Systems systems = Systems::random(problem, 1);
                fill_by_latms(systems, {true, true, 2, 0}, from);
                for (int i = 0; i < n; i++)
                    for (int j = from; j < to; j++)
                        systems.set_a(0, i, j, 0);
                const Systems ours = systems.solved_by_reference();
                EXPECT_EQ(ours.status[0], from + 1);
                EXPECT_EQ(ours.status[0], solved_by_lapack(systems).status[0]);
                EXPECT_TRUE(numbers::x_is_nan(ours, 0));
            }
        });
}

// An error put into x makes the residual large beside the check's own rounding.
TEST(Check, AgreesWithLongDouble) {
    for (int n : {1, 4, 33})
        numbers::for_types_and_layouts(n, 3, [&](const mgs_problem &problem) {
            Systems systems = Systems::random(problem, 1).solved_by_reference(&numbers::check_all);
            EXPECT_NEAR(systems.worst_residual, precise_residual(systems), 1);
            EXPECT_EQ(systems.status[0], 0);

            systems.set_b(0, n - 1, 2, systems.b_at(0, n - 1, 2) + Value(2, -1));
            const mgs_batch batch = systems.batch();
            const double precise = precise_residual(systems);
            EXPECT_NEAR(mgs_reference_check(&batch, &numbers::check_all), precise,
                        1 + precise * n * epsilon(problem.dtype) * 2);
            EXPECT_EQ(systems.status[0], MGS_STATUS_INACCURATE);
        });
}

TEST(Check, ScoresNanAsInfinityAndLooksOnlyAtItsSample) {
    Systems systems = Systems::random({MGS_FLOAT64, MGS_ROW_MAJOR, 3, 1}, 7).solved_by_reference();
    for (int64_t system = 0; system < systems.count; system++)
        systems.set_b(system, 1, 0, NAN);
    const mgs_batch batch = systems.batch();
    const mgs_check sample = {16, 3, 11};
    EXPECT_EQ(mgs_reference_check(&batch, &sample), INFINITY);
    EXPECT_EQ(systems.status, (std::vector<int32_t>{0, -2, 0, 0, -2, 0, 0}));
}

class Numbers : public testing::TestWithParam<NumberCase> {};
INSTANTIATE_TEST_SUITE_P(, Numbers, testing::ValuesIn(number_cases), testing::PrintToStringParamName());

TEST_P(Numbers, GiveTheRightOutcome) {
    GetParam().run(
        [](Systems &systems, const mgs_check *check) { systems = systems.solved_by_reference(check); });
}

} // namespace
} // namespace mgs_test
