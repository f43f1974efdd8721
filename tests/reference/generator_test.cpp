// What each kind of generated input promises. Seeds are fixed, so the statistical bounds cannot flicker.
#include "tests/support/systems.hpp"

#include <algorithm>
#include <cmath>

#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
#include <lapacke.h>

extern "C" {
#include "kernels/reference/reference.h"
}

namespace mgs_test {
namespace {

constexpr mgs_generator_kind all_kinds[] = {MGS_GENERATOR_UNIFORM, MGS_GENERATOR_NORMAL,
                                            MGS_GENERATOR_DOMINANT, MGS_GENERATOR_CONDITIONED};

Systems generate(const mgs_generator &generator, const mgs_problem &problem, int64_t count,
                 int64_t first = 0) {
    Systems systems(problem, count);
    mgs_reference_generate(&generator, &problem, first, count, systems.a.data(), systems.b.data());
    return systems;
}

TEST(Generator, KeepsItsReleasedBits) {
    const uint64_t released[4][4] = {
        {0xf8d4cb34d1124c62, 0x7b59487555ba6bad, 0x754a2d85292fd6b9, 0x839ea7a847e17471},
        {0x6918187036f21273, 0x66a63a7a73bdddf1, 0xb7c0ba572afae89d, 0xc96ae17adb62ca45},
        {0xb4efce0efcc14fc4, 0x5e4c5025d13d7935, 0x4296691f3e3f27c2, 0x4f386e600bd6386d},
        {0xa5fa0d40045cda67, 0xe3fa9a9b5b0af4f1, 0x0cce9fb2dc500b31, 0x46a3e4e180eb0da6}};
    for (mgs_generator_kind kind : all_kinds)
        for (mgs_dtype dtype : all_dtypes) {
            const Systems systems = generate({kind, 42, 1000}, {dtype, MGS_ROW_MAJOR, 5, 2}, 20, 5000000000);
            uint64_t hash = 0xcbf29ce484222325; // FNV-1a
            for (const std::vector<char> *bytes : {&systems.a, &systems.b})
                for (char byte : *bytes)
                    hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
            EXPECT_EQ(hash, released[kind][dtype]) << "kind " << kind << ", " << mgs_dtype_name(dtype);
        }
}

TEST(Generator, DependsOnSeedAndIndexButNotOnLayoutRangeOrRightHandSides) {
    for (mgs_generator_kind kind : all_kinds)
        for (mgs_dtype dtype : all_dtypes) {
            const mgs_problem problem = {dtype, MGS_ROW_MAJOR, 3, 2};
            const Systems whole = generate({kind, 1, 10}, problem, 9);
            const Systems part = generate({kind, 1, 10}, {dtype, MGS_COLUMN_MAJOR, 3, 5}, 1, 8);
            for (int e = 0; e < 9; e++) {
                EXPECT_EQ(whole.a_at(8, e / 3, e % 3), part.a_at(0, e / 3, e % 3));
                EXPECT_EQ(whole.b_at(8, e / 3, e % 2), part.b_at(0, e / 3, e % 2));
            }
            EXPECT_NE(whole.a_at(1, 0, 0), generate({kind, 2, 10}, problem, 1).a_at(0, 0, 0));
            EXPECT_NE(whole.a_at(0, 0, 0),
                      generate({kind, 1, 10}, problem, 1, int64_t{1} << 32).a_at(0, 0, 0));
        }
}

// Each pair of numbers falls in a cell of a 16 by 16 grid of equal probability. The chi-squared statistic has
// mean 255 and deviation 23 if both have the right distribution and are independent.
TEST(Generator, EntriesAreIndependentAndHaveTheirDistribution) {
    const int count = 20000;
    for (mgs_generator_kind kind : {MGS_GENERATOR_UNIFORM, MGS_GENERATOR_NORMAL})
        for (mgs_dtype dtype : {MGS_COMPLEX64, MGS_COMPLEX128}) {
            const Systems systems = generate({kind, 3, 0}, {dtype, MGS_ROW_MAJOR, 2, 2}, count + 1);
            const auto cell = [&](double value) {
                return static_cast<int>(
                    8 * (kind == MGS_GENERATOR_NORMAL ? std::erfc(-value / std::sqrt(2)) : value + 1));
            };
            std::vector<std::vector<int>> grids(5, std::vector<int>(256));
            for (int s = 0; s < count; s++) {
                const Systems::Value entry = systems.a_at(s, 0, 0);
                const double others[] = {entry.imag(), systems.a_at(s, 0, 1).real(),
                                         systems.a_at(s, 1, 0).real(), systems.a_at(s + 1, 0, 0).real(),
                                         systems.b_at(s, 0).real()};
                for (int pair = 0; pair < 5; pair++)
                    grids[pair].at(16 * cell(entry.real()) + cell(others[pair]))++;
            }
            for (const std::vector<int> &grid : grids) {
                double chi_squared = 0;
                for (int hits : grid)
                    chi_squared += std::pow(hits - count / 256.0, 2) / (count / 256.0);
                EXPECT_NEAR(chi_squared, 255, 4 * 23) << "kind " << kind << ", " << mgs_dtype_name(dtype);
            }
        }
}

TEST(Generator, NormalHasTailsAndDoublesHaveFullMantissas) {
    const mgs_problem problem = {MGS_FLOAT64, MGS_ROW_MAJOR, 1000, 0};
    for (mgs_generator_kind kind : {MGS_GENERATOR_UNIFORM, MGS_GENERATOR_NORMAL}) {
        const Systems systems = generate({kind, 4, 0}, problem, 1);
        const double *values = reinterpret_cast<const double *>(systems.a.data());
        int outside = 0, short_mantissas = 0;
        for (int e = 0; e < 1000000; e++) {
            outside += !(std::abs(values[e]) < (kind == MGS_GENERATOR_NORMAL ? 3.5 : 1));
            short_mantissas += values[e] * 0x1p40 == std::rint(values[e] * 0x1p40);
        }
        const double expected = kind == MGS_GENERATOR_NORMAL ? 465 : 0;
        EXPECT_NEAR(outside, expected, 4 * std::sqrt(expected));
        EXPECT_LT(short_mantissas, 1000);
    }
}

TEST(Generator, DominantIsStrictlyDominant) {
    for (mgs_dtype dtype : all_dtypes)
        for (int n : {1, 2, 3, 40}) {
            const Systems systems =
                generate({MGS_GENERATOR_DOMINANT, 5, 0}, {dtype, MGS_ROW_MAJOR, n, 0}, 400 / n);
            for (int64_t s = 0; s < systems.count; s++)
                for (int i = 0; i < n; i++) {
                    double rest = 0;
                    for (int j = 0; j < n; j++)
                        rest += i == j ? 0 : std::abs(systems.a_at(s, i, j));
                    ASSERT_GT(std::abs(systems.a_at(s, i, i)), rest) << describe(systems.problem);
                }
        }
}

TEST(Generator, ConditionedIsDenseWithGeometricSingularValues) {
    for (mgs_dtype dtype : all_dtypes)
        for (int n : {1, 2, 7, 60})
            for (double cond : {1.0, 30.0, mgs_dtype_is_double(dtype) ? 1e11 : 1e4}) {
                const Systems systems =
                    generate({MGS_GENERATOR_CONDITIONED, 6, cond}, {dtype, MGS_ROW_MAJOR, n, 0}, 1);
                std::vector<Systems::Value> a;
                for (int e = 0; e < n * n; e++)
                    a.push_back(systems.a_at(0, e % n, e / n));
                EXPECT_EQ(std::count(a.begin(), a.end(), 0.0), 0);
                std::vector<double> sigma(n), spare(n);
                ASSERT_EQ(LAPACKE_zgesvd(LAPACK_COL_MAJOR, 'N', 'N', n, n, a.data(), n, sigma.data(), nullptr,
                                         1, nullptr, 1, spare.data()),
                          0);
                for (int i = 0; i < n; i++)
                    EXPECT_NEAR(sigma[i], std::pow(cond, -i / std::max(n - 1.0, 1.0)),
                                mgs_dtype_is_double(dtype) ? 2e-14 : 3e-7)
                        << describe(systems.problem) << ", cond " << cond;
            }
}

} // namespace
} // namespace mgs_test
