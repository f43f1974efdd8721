// The cases of number_cases.hpp for the operations beyond a plain solve, and run in the same way:
//
//     INSTANTIATE_TEST_SUITE_P(Operations, Numbers, testing::ValuesIn(mgs_test::operation_cases),
//                              testing::PrintToStringParamName());
//
// The solver does what `systems.problem` names, pivots included. It gets a check only where there is a
// residual.
#pragma once

#include "tests/cpu/number_cases.hpp"

namespace mgs_test {

// Every row of the table, refined too where it can be, but for the plain solve of number_cases.hpp.
inline std::vector<Operation> other_operations() {
    std::vector<Operation> all;
    for (Operation which : every_operation()) {
        if (which.operation != MGS_OPERATION_SOLVE || which.extras)
            all.push_back(which);
        which.refine = mgs_operation_takes_rhs(which.operation) ? 2 : 1;
        if (mgs_operation_has_residual(which.operation))
            all.push_back(which);
    }
    return all;
}

namespace operations {

using numbers::check_all;
using numbers::count_status;
using numbers::for_types_and_layouts;
using Value = Systems::Value;

inline constexpr mgs_operation without_rhs[] = {MGS_OPERATION_INVERSE, MGS_OPERATION_LOGDET,
                                                MGS_OPERATION_LU_FACTOR};

inline const mgs_check *check_for(mgs_operation operation) {
    return mgs_operation_has_residual(operation) ? &check_all : nullptr;
}

inline Systems done(const Solver &solve, const Systems &systems, mgs_operation operation, int refine = 0) {
    Systems result = systems.for_operation(operation, refine);
    solve(result, check_for(operation));
    return result;
}

// A plain solver that factors A, or its transpose or conjugate transpose, and solves with those factors.
inline Solver through_factors(const Solver &solve, Operation stored) {
    return [&solve, stored](Systems &systems, const mgs_check *) {
        Systems factors = systems.for_operation(MGS_OPERATION_LU_FACTOR);
        for (int64_t s = 0; s < systems.count && stored.transpose != MGS_NOT_TRANSPOSED; s++)
            for (int i = 0; i < systems.problem.n; i++)
                for (int j = 0; j < systems.problem.n; j++) {
                    const Value entry = systems.a_at(s, j, i);
                    factors.set_a(s, i, j, stored.transpose == MGS_ADJOINT ? conj(entry) : entry);
                }
        solve(factors, nullptr);
        mgs_problem problem = systems.problem;
        problem.operation = stored.operation;
        problem.transpose = stored.transpose;
        Systems second(problem, systems.count);
        second.a.swap(factors.x);
        second.pivots.swap(factors.pivots);
        second.b = systems.b;
        solve(second, nullptr);
        systems.x.swap(second.x);
        systems.status.swap(second.status);
    };
}

inline Solver refining(const Solver &solve) {
    return [&solve](Systems &systems, const mgs_check *check) {
        systems.problem.refine = 1;
        solve(systems, check);
        systems.problem.refine = 0;
    };
}

// A case of the plain solve, as factor then solve and then with refinement.
template <void (*plain_case)(const Solver &)> void stored_and_refined(const Solver &solve) {
    plain_case(through_factors(solve, MGS_OPERATION_LU_SOLVE));
    SCOPED_TRACE("refined");
    plain_case(refining(solve));
}

template <void (*plain_case)(const Solver &)> void in_every_way(const Solver &solve) {
    stored_and_refined<plain_case>(solve);
    for (const Operation stored : {transposed_lu_solve, adjoint_lu_solve}) {
        SCOPED_TRACE(stored.transpose);
        plain_case(through_factors(solve, stored));
    }
}

inline bool same_result(const Systems &one, int64_t system, const Systems &other, int64_t other_system) {
    const int64_t bytes = mgs_problem_result_bytes(&one.problem), n = one.problem.n;
    return one.status[system] == other.status[other_system] &&
           std::memcmp(&one.x[system * bytes], &other.x[other_system * bytes], bytes) == 0 &&
           (one.pivots.empty() ||
            std::memcmp(&one.pivots[system * n], &other.pivots[other_system * n], 4 * n) == 0);
}

// Whether a system of an operation without b has `status`, and the output that goes with it.
inline bool is_flagged(const Systems &systems, int64_t s, int32_t status) {
    const mgs_problem &problem = systems.problem;
    auto is_nan = [&](int i, int j) {
        const Value x = systems.x_at(s, i, j);
        return std::isnan(x.real()) && (!mgs_dtype_is_complex(problem.dtype) || std::isnan(x.imag()));
    };
    if (systems.status[s] != status)
        return false;
    if (problem.operation == MGS_OPERATION_LOGDET)
        return status > 0 ? systems.x_at(s, 0) == 0.0 && systems.x_at(s, 1) == -HUGE_VAL
                          : is_nan(0, 0) && is_nan(1, 0);
    const bool factors = problem.operation == MGS_OPERATION_LU_FACTOR;
    for (int i = 0; i < problem.n; i++) {
        if (factors && systems.pivots[s * problem.n + i] != i + 1)
            return false;
        for (int j = 0; j < problem.n; j++)
            if (factors && status > 0 && i == j ? systems.x_at(s, i, i) != (i + 1 == status ? 0.0 : 1.0)
                                                : !is_nan(i, j))
                return false;
    }
    return true;
}

// Rows (0, 1), (1, index) have the determinant -1 and the inverse (-index, 1), (1, 0). A scale tells the
// determinants apart.
inline void matrices_around_65536(const Solver &solve) {
    for (int64_t count : {65535, 65536, 65537, 200000}) {
        Systems systems({count % 2 ? MGS_FLOAT32 : MGS_FLOAT64, MGS_ROW_MAJOR, 2, 0}, count);
        for (int64_t s = 0; s < count; s++) {
            systems.set_a(s, 0, 1, 1);
            systems.set_a(s, 1, 0, 1);
            systems.set_a(s, 1, 1, 1.0 * s);
        }
        const Systems inverse = done(solve, systems, MGS_OPERATION_INVERSE);
        for (int64_t s = 0; s < count; s++)
            systems.set_a(s, 0, 1, s + 1.0);
        const Systems logdet = done(solve, systems, MGS_OPERATION_LOGDET);
        for (int64_t s = 0; s < count; s++)
            if (inverse.status[s] != 0 || inverse.x_at(s, 0, 0) != -1.0 * s || logdet.status[s] != 0 ||
                logdet.x_at(s, 0) != -1.0 || !(std::abs(logdet.x_at(s, 1).real() - std::log(s + 1.0)) < 1e-6))
                FAIL() << "system " << s << " of " << count;
    }
}

inline void singular_matrices(const Solver &solve) {
    for (int n : {1, 4, 13, 70})
        for_types_and_layouts(n, 0, [&](const mgs_problem &problem) {
            for (int64_t count : {1, 2, 3, n < 13 ? 1000 : n < 70 ? 35 : 4}) {
                // The identity with its last entry zero, then a zero matrix, then ones over zeros.
                Systems systems(problem, count);
                for (int64_t s = 0; s < count; s++)
                    for (int i = 0; i < n && n > 1; i++)
                        systems.set_a(s, s % 3 ? 0 : i, i, s % 3 == 2 || (s % 3 == 0 && i < n - 1));
                const int32_t status[] = {n, 1, std::min(n, 2)};
                for (mgs_operation operation : without_rhs) {
                    const Systems result = done(solve, systems, operation);
                    for (int64_t s = 0; s < count; s++)
                        ASSERT_TRUE(is_flagged(result, s, status[s % 3]))
                            << describe(result.problem) << ", " << s;
                }
                if (n == 70)
                    break;
            }
        });
}

inline void nonfinite_matrices(const Solver &solve) {
    for (int n : {1, 3, 6})
        for_types_and_layouts(n, 0, [&](const mgs_problem &problem) {
            const Systems systems = Systems::random(problem, 3 * n * n + 16);
            const bool is_complex = mgs_dtype_is_complex(problem.dtype);
            for (mgs_operation operation : without_rhs) {
                const Systems clean = done(solve, systems, operation);
                for (Value poison : {Value(NAN), is_complex ? Value(1, -INFINITY) : INFINITY}) {
                    Systems spoilt = systems;
                    for (int e = 0; e < n * n; e++)
                        spoilt.set_a(3 * e, e / n, e % n, poison);
                    spoilt = done(solve, spoilt, operation);
                    for (int64_t s = 0; s < clean.count; s++)
                        ASSERT_TRUE(s % 3 == 0 && s < 3 * n * n ? is_flagged(spoilt, s, MGS_STATUS_NONFINITE)
                                                                : same_result(spoilt, s, clean, s))
                            << describe(clean.problem) << ", system " << s;
                }
            }
        });
}

// Every other system is spoilt: by NaN at each position of its factors, or by a pivot that getrf cannot give.
inline void spoilt_factors(const Solver &solve) {
    for (int n : {1, 5})
        for_types_and_layouts(n, 1, [&](const mgs_problem &problem) {
            const Systems systems = Systems::random(problem, 2 * n * (n + 4) + 17);
            for (const Operation stored : lu_solves) {
                Systems clean = systems.for_operation(stored);
                solve(clean, nullptr);
                Systems spoilt = clean;
                int64_t s = 0;
                for (int e = 0; e < n * n; e++, s += 2)
                    spoilt.set_a(s, e / n, e % n, NAN);
                for (int k = 0; k < n; k++)
                    for (int32_t pivot : {k, n + 1, INT32_MIN, INT32_MAX}) {
                        spoilt.pivots[s * n + k] = pivot;
                        s += 2;
                    }
                solve(spoilt, nullptr);
                for (int64_t at = 0; at < clean.count; at++)
                    ASSERT_TRUE(at % 2 == 0 && at < s ? spoilt.status[at] == MGS_STATUS_NONFINITE &&
                                                            numbers::x_is_nan(spoilt, at)
                                                      : same_result(spoilt, at, clean, at))
                        << describe(clean.problem) << ", system " << at;
            }
        });
}

inline void subnormal_matrices(const Solver &solve) {
    for_types_and_layouts(2, 0, [&](const mgs_problem &problem) {
        Systems systems(problem, 17);
        for (int64_t s = 0; s < systems.count; s++) {
            for (int e = 0; e < 4; e++)
                systems.set_a(s, e / 2, e % 2, e == 0 ? 2 : e == 3 ? 3 : 1);
            systems.scale(s, mgs_dtype_is_double(problem.dtype) ? -1040 : -140, 0);
        }
        const Systems inverse = done(solve, systems, MGS_OPERATION_INVERSE),
                      logdet = done(solve, systems, MGS_OPERATION_LOGDET);
        const double log = std::log(5.0) - (mgs_dtype_is_double(problem.dtype) ? 2080 : 280) * std::log(2.0);
        for (const int64_t s : {0, 16}) {
            EXPECT_TRUE(is_flagged(inverse, s, MGS_STATUS_NONFINITE)); // it overflows
            EXPECT_EQ(logdet.x_at(s, 0), 1.0);
            EXPECT_NEAR(logdet.x_at(s, 1).real(), log, 2e-5);
        }
        EXPECT_EQ(count_status(logdet, 0), systems.count);
        EXPECT_EQ(count_status(done(solve, systems, MGS_OPERATION_LU_FACTOR), MGS_STATUS_INACCURATE),
                  systems.count);
    });
}

// Each n takes one of the eight types and layouts in turn.
inline void cyclic_matrices(const Solver &solve) {
    for (int n = 1; n <= 72; n++) {
        const mgs_problem problem = {all_dtypes[n % 4], both_layouts[n / 4 % 2], n, 0};
        SCOPED_TRACE(describe(problem));
        auto scale = [](int i) { return std::ldexp(i % 2 ? -1 : 1, i % 11 - 5); };
        Systems systems(problem, n < 20 ? 17 : 1);
        double determinant = n % 2 ? 1 : -1;
        for (int i = 0; i < n; i++) {
            determinant *= scale(i);
            for (int64_t s = 0; s < systems.count; s++)
                systems.set_a(s, i, (i + 1) % n, scale(i));
        }
        const Systems inverse = done(solve, systems, MGS_OPERATION_INVERSE),
                      logdet = done(solve, systems, MGS_OPERATION_LOGDET);
        for (int64_t s : {int64_t{0}, systems.count - 1}) {
            ASSERT_EQ(logdet.x_at(s, 0), std::copysign(1.0, determinant));
            ASSERT_NEAR(logdet.x_at(s, 1).real(), std::log(std::abs(determinant)), 1e-6);
            for (int e = 0; e < n * n; e++)
                if (inverse.x_at(s, e / n, e % n) != (e / n == (e % n + 1) % n ? 1 / scale(e % n) : 0))
                    FAIL() << "entry " << e << " of the inverse";
        }
    }
}

// The determinants are far outside the range of their type.
inline void scaled_matrices(const Solver &solve) {
    for (int n : {3, 12})
        for_types_and_layouts(n, 0, [&](const mgs_problem &problem) {
            const bool wide = mgs_dtype_is_double(problem.dtype);
            const Systems plain = Systems::random(problem, 19);
            const Systems inverse = done(solve, plain, MGS_OPERATION_INVERSE),
                          logdet = done(solve, plain, MGS_OPERATION_LOGDET);
            for (int exponent : {wide ? -700 : -80, wide ? 700 : 80}) {
                Systems scaled = plain;
                for (int64_t s = 0; s < scaled.count; s++)
                    scaled.scale(s, exponent, 0);
                const Systems its_inverse = done(solve, scaled, MGS_OPERATION_INVERSE),
                              its_logdet = done(solve, scaled, MGS_OPERATION_LOGDET);
                const double shift = n * exponent * std::log(2.0);
                for (int64_t s = 0; s < scaled.count; s++) {
                    ASSERT_TRUE(its_inverse.status[s] == 0 && its_logdet.status[s] == 0);
                    ASSERT_EQ(its_logdet.x_at(s, 0), logdet.x_at(s, 0));
                    ASSERT_NEAR(its_logdet.x_at(s, 1).real(), logdet.x_at(s, 1).real() + shift,
                                std::abs(shift) * (wide ? 1e-15 : 2e-7));
                    for (int e = 0; e < n * n; e++)
                        if (its_inverse.x_at(s, e / n, e % n) * std::ldexp(1.0, exponent) !=
                            inverse.x_at(s, e / n, e % n))
                            FAIL() << "system " << s << ", entry " << e;
                }
            }
        });
}

// The growth is 2^39, which only the factors cannot avoid.
inline void growth_spoils_only_factors(const Solver &solve) {
    const int n = 40;
    for (mgs_dtype dtype : {MGS_FLOAT64, MGS_COMPLEX128}) {
        Systems systems = Systems::random({dtype, both_layouts[dtype == MGS_FLOAT64], n, 1}, 9);
        for (int e = 0; e < n * n; e++)
            for (int64_t s : {1, 8})
                systems.set_a(s, e / n, e % n,
                              e / n == e % n || e % n == n - 1 ? 1
                              : e / n > e % n                  ? -0.99
                                                               : 0);
        EXPECT_EQ(done(solve, systems, MGS_OPERATION_LU_FACTOR).status,
                  (std::vector<int32_t>{0, -2, 0, 0, 0, 0, 0, 0, -2}));
        for (mgs_operation operation : {MGS_OPERATION_SOLVE, MGS_OPERATION_INVERSE})
            for (const int refine : {0, 1})
                EXPECT_EQ(count_status(done(solve, systems, operation, refine), 0), systems.count);
    }
}

// The first equation is in other units, so the largest entry of the first column is a bad pivot.
inline void factors_follow_the_units(const Solver &solve) {
    for_types_and_layouts(2, 1, [&](const mgs_problem &problem) {
        numbers::expect_pairs(through_factors(solve, MGS_OPERATION_LU_SOLVE), problem,
                              {{1, 0x1p57, 0x1p57}, {1, 1, 2}}, 1, 1, 0);
    });
}

// A multiple of Hilbert's matrix with whole entries. It loses digits that only a precise residual recovers.
inline void refinement_reaches_full_precision(const Solver &solve) {
    for (const int n : {3, 6})
        for_types_and_layouts(n, 1, [&](const mgs_problem &problem) {
            Systems systems(problem, 17);
            for (int64_t s = 0; s < systems.count; s++)
                for (int i = 0; i < n; i++)
                    for (int j = 0; j < n; j++) {
                        systems.set_a(s, i, j, 27720.0 / (i + j + 1));
                        systems.set_b(s, i, 0, systems.b_at(s, i) + systems.a_at(s, i, j));
                    }
            const Systems refined = done(solve, systems, MGS_OPERATION_SOLVE, 2);
            for (const int64_t s : {0, 16})
                for (int i = 0; i < n; i++)
                    EXPECT_EQ(refined.x_at(s, i), 1.0);
        });
}

inline void matrix_position_in_the_batch(const Solver &solve) {
    for (int n : {4, 9})
        for_types_and_layouts(n, 0, [&](const mgs_problem &problem) {
            const Systems one = Systems::random(problem, 1, 7);
            Systems crowd = Systems::awkward(problem, 52);
            for (int64_t s = 0; s < crowd.count; s += 3)
                std::copy(one.a.begin(), one.a.end(), &crowd.a[s * one.a.size()]);
            for (mgs_operation operation : without_rhs) {
                const Systems alone = done(solve, one, operation), among = done(solve, crowd, operation);
                ASSERT_EQ(alone.status[0], 0);
                for (int64_t s = 0; s < crowd.count; s += 3)
                    ASSERT_TRUE(same_result(among, s, alone, 0))
                        << describe(alone.problem) << ", system " << s;
            }
        });
}

inline void singular_economy_matrices(const Solver &solve) {
    if (data_folder().empty())
        GTEST_SKIP() << "MGSOLVE_TEST_DATA is not set";
    const Systems systems = numbers::load_set("mbeacxc_blocks", 4, 123),
                  solved = systems.solved_by_reference();
    for (mgs_operation operation : without_rhs) {
        const Systems result = done(solve, systems, operation);
        EXPECT_EQ(count_status(result, 0), 85);
        for (int64_t s = 0; s < systems.count; s++)
            EXPECT_TRUE(solved.status[s] == 0 || is_flagged(result, s, solved.status[s])) << "system " << s;
    }
}

// The largest |b - A x| / (|A| |x| + |b|) of any row of any real system. Entries of x count as at
// least `floor` times the largest.
inline double componentwise_error(const Systems &systems, double floor = 0) {
    const int n = systems.problem.n;
    const auto *a = reinterpret_cast<const double *>(systems.a.data()),
               *b = reinterpret_cast<const double *>(systems.b.data()),
               *x = reinterpret_cast<const double *>(systems.x.data());
    long double worst = 0;
    for (int64_t row = 0; row < systems.count * n; row++) {
        long double residual = b[row], size = std::abs(b[row]);
        const double *own_x = x + row / n * n;
        const double least = floor * std::abs(*std::max_element(own_x, own_x + n, [](double p, double q) {
                                 return std::abs(p) < std::abs(q);
                             }));
        for (int j = 0; j < n; j++) {
            const long double term = static_cast<long double>(a[row * n + j]) * own_x[j];
            residual -= term;
            size += std::abs(a[row * n + j]) * std::max(std::abs(own_x[j]), least);
        }
        if (std::isnan(residual))
            return INFINITY;
        worst = residual == 0 ? worst : std::max(worst, std::abs(residual) / size);
    }
    return static_cast<double>(worst);
}

// Partial pivoting loses these sets' small components, and refinement recovers them down to eps squared times
// the largest. Only the first set has smaller ones that matter.
inline void chemistry_is_refined(const Solver &solve) {
    if (data_folder().empty())
        GTEST_SKIP() << "MGSOLVE_TEST_DATA is not set";
    const struct {
        const char *name;
        int n, count;
        double bound, floor;
    } sets[] = {{"pele_lidryer", 10, 100, 1e-14, 1e-16},
                {"pele_drm19", 22, 67, 2e-16},
                {"pele_gri12", 33, 73, 2e-16},
                {"pele_gri30", 54, 90, 2e-16},
                {"pele_isooctane", 144, 36, 1e-12}};
    for (const auto &set : sets) {
        SCOPED_TRACE(set.name);
        const Systems systems = numbers::load_set(set.name, set.n, set.count);
        const Systems plain = done(solve, systems, MGS_OPERATION_SOLVE),
                      refined = done(solve, systems, MGS_OPERATION_SOLVE, 3);
        EXPECT_GT(componentwise_error(plain), 1e-7);
        EXPECT_LT(componentwise_error(refined, set.floor), set.bound);
        EXPECT_EQ(count_status(refined, 0), set.count);
        for (int64_t s = 0; s < set.count; s += 12)
            numbers::expect_near_precise(refined, s, 2e-14);

        Systems stored = systems;
        through_factors(solve, MGS_OPERATION_LU_SOLVE)(stored, nullptr);
        EXPECT_TRUE(same_results(stored, plain));
        for (mgs_operation operation : without_rhs) {
            SCOPED_TRACE(mgs_operation_name(operation));
            const Systems results = done(solve, systems, operation);
            const int64_t warned = count_status(results, MGS_STATUS_NEARLY_SINGULAR);
            EXPECT_EQ(count_status(results, 0) + warned, set.count);
            // The last set's factors magnify errors by 2^37 or more, and a few others' come near their limit.
            if (operation == MGS_OPERATION_LU_FACTOR && set.n == 144)
                EXPECT_EQ(warned, set.count);
            else
                EXPECT_LE(warned, operation == MGS_OPERATION_LU_FACTOR ? set.count / 4 : 0);
        }
    }
}

// A is `scale` times the matrix with 2 on the diagonal and 1 beside it, and the last column of b has one
// entry.
inline void stored_solves_report_underflow(const Solver &solve) {
    struct Row {
        double scale, b; // the latter in smallest normal numbers
        int32_t status;
    };
    const Row rows[] = {{0x1p-40, 0x1p-23, MGS_STATUS_NEARLY_SINGULAR},
                        {0x1p-40, 0, MGS_STATUS_SOLVED},
                        {0x1p-40, 0x1p5, MGS_STATUS_SOLVED},
                        {0x1p-4, 0x1p-20, MGS_STATUS_NEARLY_SINGULAR},
                        {4, 0x1p-10, MGS_STATUS_SOLVED}};
    const auto test = [&](const mgs_problem &problem, Operation stored) {
        const double normal = mgs_dtype_is_double(problem.dtype) ? 0x1p-1022 : 0x1p-126;
        Systems systems(problem, 35);
        for (int64_t s = 0; s < systems.count; s++) {
            for (int i = 0; i < problem.n; i++)
                for (int j = std::max(i - 1, 0); j < std::min(i + 2, problem.n); j++)
                    systems.set_a(s, i, j, rows[s % 5].scale * (i == j ? 2 : 1));
            systems.set_b(s, 0, 0, 1);
            systems.set_b(s, 0, problem.nrhs - 1, rows[s % 5].b * normal);
        }
        Systems second(stored.on(problem), systems.count);
        Systems factors(mgs_problem_behind_factors(&second.problem, 0), systems.count);
        factors.a = systems.a;
        solve(factors, nullptr);
        second.a.swap(factors.x);
        second.pivots.swap(factors.pivots);
        second.b = systems.b;
        solve(second, nullptr);
        for (int64_t s = 0; s < second.count; s++) {
            ASSERT_EQ(second.status[s], rows[s % 5].status) << describe(second.problem) << ", system " << s;
            ASSERT_FALSE(numbers::x_is_nan(second, s));
        }
    };
    for (const auto &[n, nrhs] : {std::pair{2, 1}, {3, 2}, {13, 1}})
        for_types_and_layouts(n, nrhs, [&](const mgs_problem &problem) {
            test(problem, MGS_OPERATION_LU_SOLVE);
            test(problem, MGS_OPERATION_CHOLESKY_STORED_SOLVE);
        });
}

// With its first row in much smaller units, a matrix's transpose gives that unknown only by cancellation.
inline void transposed_solves_report_row_scales(const Solver &solve) {
    for (const auto &[n, nrhs] : {std::pair{2, 1}, {3, 2}, {13, 1}})
        for_types_and_layouts(n, nrhs, [&](const mgs_problem &problem) {
            Systems systems(problem, 35);
            for (int64_t s = 0; s < systems.count; s++)
                for (int i = 0; i < problem.n; i++) {
                    for (int j = std::max(i - 1, 0); j < std::min(i + 2, problem.n); j++)
                        systems.set_a(s, i, j, (i == j ? 3 : 1) * (j > 0 ? 1 : s % 3 ? 0x1p-6 : 0x1p-50));
                    systems.set_b(s, i, 0, 1);
                }
            for (const Operation stored : {transposed_lu_solve, adjoint_lu_solve}) {
                through_factors(solve, stored)(systems, nullptr); // which factors the transpose of that
                for (int64_t s = 0; s < systems.count; s++)
                    ASSERT_EQ(systems.status[s], s % 3 ? MGS_STATUS_SOLVED : MGS_STATUS_NEARLY_SINGULAR) << s;
            }
        });
}

} // namespace operations

inline constexpr NumberCase operation_cases[] = {
    {"SolvesAround65536", operations::stored_and_refined<numbers::batches_around_65536>},
    {"SolvesManyRightHandSides", operations::in_every_way<numbers::many_right_hand_sides>},
    {"SolvesLastPivotZero", operations::stored_and_refined<numbers::last_pivot_zero>},
    {"SolvesZeroRowsAndMatrices", operations::in_every_way<numbers::zero_rows_and_matrices>},
    {"SolvesNonfinite", operations::in_every_way<numbers::nonfinite_at_each_position>},
    {"RefinesSubnormalSystem",
     [](const Solver &solve) { numbers::subnormal_system(operations::refining(solve)); }},
    {"SolvesExactQuotients", operations::in_every_way<numbers::exact_quotients>},
    {"SolvesCyclicPermutations", operations::in_every_way<numbers::cyclic_permutations>},
    {"SolvesExtremeScales", operations::in_every_way<numbers::extreme_scales>},
    {"SolvesPositionInTheBatch", operations::stored_and_refined<numbers::position_in_the_batch>},
    {"SolvesEconomyBlocks", operations::in_every_way<numbers::singular_economy_blocks>},
    {"MatricesAround65536", operations::matrices_around_65536},
    {"SingularMatrices", operations::singular_matrices},
    {"NonfiniteMatrices", operations::nonfinite_matrices},
    {"SpoiltFactors", operations::spoilt_factors},
    {"StoredSolvesReportUnderflow", operations::stored_solves_report_underflow},
    {"TransposedSolvesReportRowScales", operations::transposed_solves_report_row_scales},
    {"SubnormalMatrices", operations::subnormal_matrices},
    {"CyclicMatrices", operations::cyclic_matrices},
    {"ScaledMatrices", operations::scaled_matrices},
    {"GrowthSpoilsOnlyFactors", operations::growth_spoils_only_factors},
    {"FactorsFollowTheUnits", operations::factors_follow_the_units},
    {"RefinementReachesFullPrecision", operations::refinement_reaches_full_precision},
    {"MatrixPositionInTheBatch", operations::matrix_position_in_the_batch},
    {"SingularEconomyMatrices", operations::singular_economy_matrices},
    {"ChemistryIsRefined", operations::chemistry_is_refined},
};

} // namespace mgs_test
