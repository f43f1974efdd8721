// Inputs on which batched solvers have failed their users, with the right outcome of each.
// To run them all on a back end:
//
//     class Numbers : public testing::TestWithParam<mgs_test::NumberCase> {};
//     TEST_P(Numbers, GiveTheRightOutcome) { GetParam().run(my_solver); }
//     INSTANTIATE_TEST_SUITE_P(, Numbers, testing::ValuesIn(mgs_test::number_cases),
//     testing::PrintToStringParamName());
#pragma once

#include "tests/support/environment.hpp"
#include "tests/support/systems.hpp"

extern "C" {
#include "kernels/reference/reference.h"
}

#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>
#include <functional>

namespace mgs_test {

// Writes x and status, and checks unless `check` is null. The tolerance is always 16, and the period 1.
using Solver = std::function<void(Systems &systems, const mgs_check *check)>;

namespace numbers {

inline constexpr mgs_check check_all = {16, 1, 0};

template <class Body> void for_types_and_layouts(int n, int64_t nrhs, Body body) {
    for (mgs_dtype dtype : all_dtypes)
        for (mgs_layout layout : both_layouts) {
            const mgs_problem problem = {dtype, layout, n, nrhs};
            SCOPED_TRACE(describe(problem));
            body(problem);
        }
}

inline int64_t count_status(const Systems &systems, int32_t status) {
    return std::count(systems.status.begin(), systems.status.end(), status);
}

inline bool x_is_nan(const Systems &systems, int64_t system) {
    for (int i = 0; i < systems.problem.n; i++)
        for (int64_t column = 0; column < systems.problem.nrhs; column++) {
            const Systems::Value x = systems.x_at(system, i, column);
            if (!std::isnan(x.real()) ||
                (mgs_dtype_is_complex(systems.problem.dtype) && !std::isnan(x.imag())))
                return false;
        }
    return true;
}

inline bool same_x(const Systems &one, int64_t system, const Systems &other, int64_t other_system) {
    const int64_t bytes = mgs_problem_rhs_bytes(&one.problem);
    return std::memcmp(&one.x[system * bytes], &other.x[other_system * bytes], bytes) == 0;
}

inline void copy_system(Systems &to, int64_t system, const Systems &from, int64_t source) {
    const int64_t a_bytes = mgs_problem_matrix_bytes(&to.problem),
                  b_bytes = mgs_problem_rhs_bytes(&to.problem);
    std::memcpy(&to.a[system * a_bytes], &from.a[source * a_bytes], a_bytes);
    std::memcpy(&to.b[system * b_bytes], &from.b[source * b_bytes], b_bytes);
}

// Rows (1, 2), (4, 4) need a swap and round nothing, so x = (index, 1) exactly.
inline void batches_around_65536(const Solver &solve) {
    for (int64_t count : {65535, 65536, 65537, 200000}) {
        Systems systems({count % 2 ? MGS_FLOAT32 : MGS_FLOAT64, MGS_ROW_MAJOR, 2, 1}, count);
        for (int64_t s = 0; s < count; s++) {
            for (int e = 0; e < 4; e++)
                systems.set_a(s, e / 2, e % 2, std::min(1 << e, 4));
            systems.set_b(s, 0, 0, s + 2.0);
            systems.set_b(s, 1, 0, 4.0 * s + 4);
        }
        solve(systems, &check_all);
        for (int64_t s = 0; s < count; s++)
            if (systems.status[s] != 0 || systems.x_at(s, 0) != 1.0 * s || systems.x_at(s, 1) != 1.0)
                FAIL() << "system " << s << " of " << count;
    }
}

// x = (column, 1, system) exactly.
inline void many_right_hand_sides(const Solver &solve) {
    const double a[3][3] = {{0, 2, 1}, {1, 0, 0}, {0, 0, 4}};
    auto test = [&](const mgs_problem &problem, int64_t count) {
        Systems systems(problem, count);
        for (int64_t s = 0; s < count; s++)
            for (int i = 0; i < 3; i++) {
                for (int j = 0; j < 3; j++)
                    systems.set_a(s, i, j, a[i][j]);
                for (int64_t column = 0; column < problem.nrhs; column++)
                    systems.set_b(s, i, column, a[i][0] * column + a[i][1] + a[i][2] * s);
            }
        solve(systems, &check_all);
        EXPECT_EQ(count_status(systems, 0), count);
        for (int64_t s = 0; s < count; s++)
            for (int64_t column = 0; column < problem.nrhs; column++)
                if (systems.x_at(s, 0, column) != 1.0 * column || systems.x_at(s, 1, column) != 1.0 ||
                    systems.x_at(s, 2, column) != 1.0 * s)
                    FAIL() << describe(problem) << ", system " << s << ", column " << column;
    };
    for_types_and_layouts(3, 1025, [&](const mgs_problem &problem) { test(problem, 3); });
    test({MGS_FLOAT32, MGS_ROW_MAJOR, 3, 600000}, 1);
    test({MGS_FLOAT64, MGS_COLUMN_MAJOR, 3, 600000}, 1);
}

inline void last_pivot_zero(const Solver &solve) {
    for (int n : {1, 4, 13, 70})
        for_types_and_layouts(n, 1, [&](const mgs_problem &problem) {
            for (int64_t count : {1, 2, 3, n < 70 ? 1000 : 4}) {
                Systems systems(problem, count);
                for (int64_t s = 0; s < count; s++)
                    for (int i = 0; i < n - 1; i++)
                        systems.set_a(s, i, i, 1);
                solve(systems, &check_all);
                EXPECT_EQ(count_status(systems, n), count);
                EXPECT_TRUE(x_is_nan(systems, 0) && x_is_nan(systems, count - 1));
            }
        });
}

inline void zero_rows_and_matrices(const Solver &solve) {
    for_types_and_layouts(2, 1, [&](const mgs_problem &problem) {
        Systems systems(problem, 35);
        for (int64_t s = 0; s < systems.count; s++)
            for (int i = 0; i < 2; i++) {
                systems.set_a(s, 0, i, s % 2 ? 1 : 0);
                systems.set_b(s, i, 0, 1);
            }
        solve(systems, nullptr);
        for (int64_t s = 0; s < systems.count; s++) {
            EXPECT_EQ(systems.status[s], s % 2 ? 2 : 1);
            EXPECT_TRUE(x_is_nan(systems, s));
        }
    });
}

// Every third system is spoilt, each at another position of [A | b].
inline void nonfinite_at_each_position(const Solver &solve) {
    for (int n : {1, 3, 9})
        for_types_and_layouts(n, 1, [&](const mgs_problem &problem) {
            Systems clean = Systems::random(problem, 3 * n * (n + 1) + 16);
            solve(clean, nullptr);
            std::vector<Systems::Value> poisons = {NAN, INFINITY};
            if (mgs_dtype_is_complex(problem.dtype))
                poisons.insert(poisons.end(), {{1, NAN}, {1, -INFINITY}});
            for (Systems::Value poison : poisons) {
                Systems spoilt = clean;
                for (int e = 0; e < n * (n + 1); e++)
                    e < n *n ? spoilt.set_a(3 * e, e / n, e % n, poison)
                             : spoilt.set_b(3 * e, e % n, 0, poison);
                solve(spoilt, nullptr);
                for (int64_t s = 0; s < clean.count; s++) {
                    const bool hit = s % 3 == 0 && s < 3 * n * (n + 1);
                    ASSERT_EQ(spoilt.status[s], hit ? MGS_STATUS_NONFINITE : 0) << "system " << s;
                    ASSERT_TRUE(hit ? x_is_nan(spoilt, s) : same_x(spoilt, s, clean, s)) << "system " << s;
                }
            }
        });
}

inline void subnormal_system(const Solver &solve) {
    for_types_and_layouts(2, 1, [&](const mgs_problem &problem) {
        const double tiny = mgs_dtype_is_double(problem.dtype) ? 0x1p-1040 : 0x1p-140;
        const double rows[2][3] = {{2, 1, 4}, {1, 3, 7}};
        Systems systems(problem, 17);
        for (int64_t s = 0; s < systems.count; s++)
            for (int i = 0; i < 2; i++) {
                systems.set_a(s, i, 0, rows[i][0] * tiny);
                systems.set_a(s, i, 1, rows[i][1] * tiny);
                systems.set_b(s, i, 0, rows[i][2] * tiny);
            }
        solve(systems, &check_all);
        EXPECT_EQ(count_status(systems, 0), systems.count);
        for (int64_t s = 0; s < systems.count; s++)
            EXPECT_TRUE(systems.x_at(s, 0) == 1.0 && systems.x_at(s, 1) == 2.0);
    });
}

// Each n takes one of the eight types and layouts in turn.
inline void cyclic_permutations(const Solver &solve) {
    for (int n = 1; n <= 72; n++) {
        const mgs_problem problem = {all_dtypes[n % 4], both_layouts[n / 4 % 2], n, 1};
        Systems systems(problem, 17);
        for (int64_t s = 0; s < systems.count; s++)
            for (int i = 0; i < n; i++) {
                const double scale = std::ldexp(i % 2 ? -1 : 1, i % 11 - 5);
                systems.set_a(s, i, (i + 1) % n, scale);
                systems.set_b(s, i, 0, scale * ((i + 1) % n + s));
            }
        solve(systems, &check_all);
        EXPECT_EQ(count_status(systems, 0), systems.count) << describe(problem);
        for (int64_t s = 0; s < systems.count; s++)
            for (int i = 0; i < n; i++)
                ASSERT_EQ(systems.x_at(s, i), 1.0 * (i + s)) << describe(problem);
    }
}

inline void extreme_scales(const Solver &solve) {
    for (int n : {3, 12})
        for_types_and_layouts(n, 1, [&](const mgs_problem &problem) {
            Systems plain = Systems::random(problem, 19);
            solve(plain, &check_all);
            EXPECT_EQ(count_status(plain, 0), plain.count);
            const int far = mgs_dtype_is_double(problem.dtype) ? 700 : 80;
            for (int exponent : {-far, far}) {
                Systems scaled = Systems::random(problem, 19);
                for (int64_t s = 0; s < scaled.count; s++)
                    scaled.scale(s, exponent, exponent);
                solve(scaled, &check_all);
                EXPECT_TRUE(same_results(scaled, plain));
            }
        });
}

inline void pivot_growth(const Solver &solve) {
    for (const int n : {11, 20, 29, 64})
        for_types_and_layouts(n, 1, [&](const mgs_problem &problem) {
            Systems systems(problem, 9);
            const auto x = [&](int64_t s, int i) { return std::cos(1.0 * s + i * i); };
            for (int64_t s = 0; s < systems.count; s++)
                for (int i = 0; i < n; i++) {
                    Systems::Value b = 0;
                    for (int j = 0; j < n; j++) {
                        systems.set_a(s, i, j, i == j || j == n - 1 ? 1 : i > j ? -0.99 : 0);
                        b += systems.a_at(s, i, j) * x(s, j);
                    }
                    systems.set_b(s, i, 0, b);
                }
            solve(systems, &check_all);
            EXPECT_EQ(count_status(systems, 0), systems.count);
            for (int64_t s = 0; s < systems.count; s++)
                for (int i = 0; i < n; i++)
                    ASSERT_LT(std::abs(systems.x_at(s, i) - x(s, i)),
                              mgs_dtype_is_double(problem.dtype) ? 1e-7 : 1e-4);
        });
}

// Solves 17 copies of one system of size 2, given as the rows of [A | b].
inline Systems solved_pairs(const Solver &solve, const mgs_problem &problem, const double (&rows)[2][3]) {
    Systems systems(problem, 17);
    for (int64_t s = 0; s < systems.count; s++)
        for (int i = 0; i < 2; i++) {
            systems.set_a(s, i, 0, rows[i][0]);
            systems.set_a(s, i, 1, rows[i][1]);
            systems.set_b(s, i, 0, rows[i][2]);
        }
    solve(systems, &check_all);
    return systems;
}

inline void expect_pairs(const Solver &solve, const mgs_problem &problem, const double (&rows)[2][3],
                         double first, double second, double tolerance, int32_t status = 0) {
    const Systems systems = solved_pairs(solve, problem, rows);
    EXPECT_EQ(count_status(systems, status), systems.count) << systems.status[0];
    for (const int64_t s : {0, 16}) {
        EXPECT_LE(std::abs(systems.x_at(s, 0) - first), tolerance);
        EXPECT_LE(std::abs(systems.x_at(s, 1) - second), tolerance);
    }
}

inline void ends_of_the_range(const Solver &solve) {
    for_types_and_layouts(2, 1, [&](const mgs_problem &problem) {
        const bool wide = mgs_dtype_is_double(problem.dtype);
        const double least = wide ? 0x1p-1074 : 0x1p-149, huge = wide ? 0x1p1023 : 0x1p127,
                     root = std::sqrt(huge / 2) * 0x1p20;
        expect_pairs(solve, problem, {{1, 0x1p57, 0x1p57}, {1, 1, 2}}, 1, 1, 0);
        expect_pairs(solve, problem, {{3, 1, 5000 * least}, {1, 7, 15000 * least}}, 1000 * least,
                     2000 * least, 2 * least);
        expect_pairs(solve, problem, {{huge / 8, 0, 1 / root}, {0, huge / 8, 0}}, 0, 0, 0);
        // The multiplier underflows.
        expect_pairs(solve, problem, {{root, root, 3 * root}, {1 / root, 2 / root, 5 / root}}, 1, 2, 0);
        // U overflows, and then the first sum of the residual.
        expect_pairs(solve, problem, {{huge, huge, huge}, {-huge, huge, 0}}, 0.5, 0.5, 0);
        expect_pairs(solve, problem, {{huge, huge, huge}, {huge, 1.5 * huge, -huge}}, 5, -4, 0);
    });
}

// The determinant is one unit in the last place of an entry.
inline void nearly_singular(const Solver &solve) {
    for_types_and_layouts(2, 1, [&](const mgs_problem &problem) {
        const double eps = mgs_dtype_is_double(problem.dtype) ? 0x1p-52 : 0x1p-23;
        expect_pairs(solve, problem, {{3, 3, 0}, {1, 1 + eps, 1}}, -1 / eps, 1 / eps, 0,
                     MGS_STATUS_NEARLY_SINGULAR);
    });
}

inline void singular_digits(const Solver &solve) {
    for_types_and_layouts(2, 1, [&](const mgs_problem &problem) {
        Systems systems(problem, int64_t{9} * 9 * 9 * 9);
        for (int64_t s = 0; s < systems.count; s++)
            for (int64_t entry = 0, digits = s; entry < 4; entry++, digits /= 9)
                systems.set_a(s, entry / 2, entry % 2, digits % 9 + 1.0);
        solve(systems, &check_all);
        EXPECT_EQ(count_status(systems, 2), 209);
        EXPECT_EQ(count_status(systems, 0), systems.count - 209);
    });
}

inline void exact_quotients(const Solver &solve) {
    for (const int nrhs : {1, 2, 130})
        for_types_and_layouts(1, nrhs, [&](const mgs_problem &problem) {
            Systems systems(problem, 203);
            for (int64_t s = 0; s < systems.count; s++) {
                systems.set_a(s, 0, 0, s + 1.0);
                for (int column = 0; column < nrhs; column++)
                    systems.set_b(s, 0, column, (s + 1.0) * (column + 1));
            }
            solve(systems, &check_all);
            for (int64_t s = 0; s < systems.count; s++)
                for (int column = 0; column < nrhs; column++)
                    ASSERT_EQ(systems.x_at(s, 0, column), column + 1.0) << "system " << s;
        });
}

inline void position_in_the_batch(const Solver &solve) {
    auto test = [&](const mgs_problem &problem, Systems crowd, int64_t every) {
        Systems alone = Systems::random(problem, 1, 7);
        solve(alone, nullptr);
        ASSERT_EQ(alone.status[0], 0);
        for (int64_t s = 0; s < crowd.count; s += every)
            copy_system(crowd, s, alone, 0);
        solve(crowd, nullptr);
        for (int64_t s = 0; s < crowd.count; s += every)
            if (crowd.status[s] != 0 || !same_x(crowd, s, alone, 0))
                FAIL() << "system " << s;
    };
    for (int n : {4, 17})
        for_types_and_layouts(
            n, 1, [&](const mgs_problem &problem) { test(problem, Systems::awkward(problem, 103), 3); });
    const mgs_problem small = {MGS_FLOAT32, MGS_ROW_MAJOR, 2, 1};
    test(small, Systems(small, 1000000), 1);
}

// The sets are little-endian, C-ordered float64 .npy files of known shape, so their data is their tail.
inline Systems load_set(const std::string &name, int n, int64_t count) {
    Systems systems({MGS_FLOAT64, MGS_ROW_MAJOR, n, 1}, count);
    for (auto [suffix, data] : {std::pair{"_A.npy", &systems.a}, std::pair{"_b.npy", &systems.b}}) {
        std::ifstream file(data_folder() + "/matrices/" + name + suffix, std::ios::binary);
        const auto bytes = static_cast<std::streamsize>(data->size());
        EXPECT_TRUE(file.seekg(-bytes, std::ios::end).read(data->data(), bytes)) << name << suffix;
    }
    return systems;
}

// Textbook elimination in long double, of one real system.
inline std::vector<long double> precise_solution(const Systems &systems, int64_t system) {
    const int n = systems.problem.n;
    std::vector<long double> entries(static_cast<size_t>(n) * (n + 1)), x(n);
    std::vector<long double *> rows(n);
    for (int i = 0; i < n; i++) {
        rows[i] = &entries[i * (n + 1)];
        for (int j = 0; j <= n; j++)
            rows[i][j] = (j < n ? systems.a_at(system, i, j) : systems.b_at(system, i)).real();
    }
    for (int k = 0; k < n; k++) {
        for (int i = k + 1; i < n; i++)
            if (std::abs(rows[i][k]) > std::abs(rows[k][k]))
                std::swap(rows[i], rows[k]);
        for (int i = k + 1; i < n; i++) {
            long double *row = rows[i], *pivot = rows[k], multiplier = row[k] / pivot[k];
            for (int j = k + 1; j <= n && multiplier != 0; j++)
                row[j] -= multiplier * pivot[j];
        }
    }
    for (int k = n - 1; k >= 0; k--) {
        x[k] = rows[k][n] / rows[k][k];
        for (int i = 0; i < k; i++)
            rows[i][n] -= rows[i][k] * x[k];
    }
    return x;
}

inline void expect_near_precise(const Systems &systems, int64_t system, double relative) {
    const std::vector<long double> x = precise_solution(systems, system);
    long double size = 0;
    for (long double entry : x)
        size = std::max(size, std::abs(entry));
    for (int i = 0; i < systems.problem.n; i++)
        ASSERT_LE(std::abs(systems.x_at(system, i).real() - x[i]), relative * size) << "system " << system;
}

inline void singular_economy_blocks(const Solver &solve) {
    if (data_folder().empty())
        GTEST_SKIP() << "MGSOLVE_TEST_DATA is not set";
    Systems systems = load_set("mbeacxc_blocks", 4, 123);
    solve(systems, &check_all);
    EXPECT_EQ(count_status(systems, 0), 85);
    for (int64_t s = 0; s < systems.count; s++)
        if (systems.status[s] == 0)
            expect_near_precise(systems, s, 1e-11);
        else
            EXPECT_TRUE(systems.status[s] > 0 && x_is_nan(systems, s)) << "system " << s;
}

// Their scaling lets a single-precision solve pass the residual check, so x itself is compared.
inline void chemistry_sets(const Solver &solve) {
    if (data_folder().empty())
        GTEST_SKIP() << "MGSOLVE_TEST_DATA is not set";
    const struct {
        const char *name;
        int n, count;
    } sets[] = {{"pele_lidryer", 10, 100},
                {"pele_drm19", 22, 67},
                {"pele_gri12", 33, 73},
                {"pele_gri30", 54, 90},
                {"pele_isooctane", 144, 36}};
    for (const auto &set : sets) {
        SCOPED_TRACE(set.name);
        Systems systems = load_set(set.name, set.n, set.count), screened = systems;
        const mgs_batch batch = screened.batch();
        std::vector<char> workspace(mgs_reference_workspace_bytes(&systems.problem));
        mgs_reference_attempt(&batch, workspace.data());
        EXPECT_GT(count_status(screened, 0), 0.95 * set.count) << "too many need a second attempt";
        solve(systems, &check_all);
        EXPECT_EQ(count_status(systems, 0), systems.count);
        for (int64_t s = 0; s < systems.count; s++)
            expect_near_precise(systems, s, 2e-14);
    }
}

} // namespace numbers

struct NumberCase {
    const char *name;
    void (*run)(const Solver &solve);
};

inline std::ostream &operator<<(std::ostream &out, const NumberCase &number_case) {
    return out << number_case.name;
}

inline constexpr NumberCase number_cases[] = {
    {"BatchesAround65536", numbers::batches_around_65536},
    {"ManyRightHandSides", numbers::many_right_hand_sides},
    {"LastPivotZero", numbers::last_pivot_zero},
    {"ZeroRowsAndMatrices", numbers::zero_rows_and_matrices},
    {"NonfiniteAtEachPosition", numbers::nonfinite_at_each_position},
    {"SubnormalSystem", numbers::subnormal_system},
    {"CyclicPermutations", numbers::cyclic_permutations},
    {"ExtremeScales", numbers::extreme_scales},
    {"PivotGrowth", numbers::pivot_growth},
    {"EndsOfTheRange", numbers::ends_of_the_range},
    {"NearlySingular", numbers::nearly_singular},
    {"SingularDigits", numbers::singular_digits},
    {"ExactQuotients", numbers::exact_quotients},
    {"PositionInTheBatch", numbers::position_in_the_batch},
    {"SingularEconomyBlocks", numbers::singular_economy_blocks},
    {"ChemistrySets", numbers::chemistry_sets},
};

} // namespace mgs_test
