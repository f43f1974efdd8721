// The reference's operations against LAPACK, and against each other.
#include "tests/cpu/number_cases.hpp"

#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
#include <lapacke.h>

extern "C" {
#include "kernels/determinant.h"
}

namespace mgs_test {
namespace {

using Value = Systems::Value;

// Converts to a pointer to any of the four types.
struct Entries {
    std::vector<char> &bytes;
    template <class Scalar> operator Scalar *() const {
        return reinterpret_cast<Scalar *>(bytes.data());
    }
};

template <class Call, class... Routines>
lapack_int lapack(const mgs_problem &problem, Call call, Routines... routines) {
    const int layout = problem.layout == MGS_ROW_MAJOR ? LAPACK_ROW_MAJOR : LAPACK_COL_MAJOR;
    lapack_int info = -1;
    int dtype = 0;
    ((dtype++ == problem.dtype ? info = call(routines, layout, problem.n) : 0), ...);
    return info;
}

// These work on one system. getrf leaves the factors in A.
lapack_int getrf(Systems &s) {
    s.pivots.resize(s.problem.n);
    auto call = [&](auto f, int layout, int n) { return f(layout, n, n, Entries{s.a}, n, s.pivots.data()); };
    return lapack(s.problem, call, LAPACKE_sgetrf, LAPACKE_dgetrf, LAPACKE_cgetrf, LAPACKE_zgetrf);
}

lapack_int getrs(Systems &s) {
    const int nrhs = static_cast<int>(s.problem.nrhs);
    s.x = s.b;
    auto call = [&](auto f, int layout, int n) {
        return f(
            layout, "NTC" [s.problem.transpose], n, nrhs, Entries { s.a }, n, s.pivots.data(), Entries{s.x},
            layout == LAPACK_ROW_MAJOR ? nrhs : n);
    };
    return lapack(s.problem, call, LAPACKE_sgetrs, LAPACKE_dgetrs, LAPACKE_cgetrs, LAPACKE_zgetrs);
}

lapack_int getri(Systems &s) {
    s.x = s.a;
    auto call = [&](auto f, int layout, int n) { return f(layout, n, Entries{s.x}, n, s.pivots.data()); };
    return lapack(s.problem, call, LAPACKE_sgetri, LAPACKE_dgetri, LAPACKE_cgetri, LAPACKE_zgetri);
}

template <class Body> void for_random_systems(Body body) {
    for (int n : {1, 2, 3, 7, 16, 45})
        for (mgs_dtype dtype : all_dtypes)
            for (mgs_layout layout : both_layouts) {
                const mgs_problem problem = {dtype, layout, n, 3};
                SCOPED_TRACE(describe(problem));
                // Enough for these matrices' condition, and far below the error of a wrong row or conjugate.
                body(Systems::random(problem, 1, n),
                     50 * n * (mgs_dtype_is_double(dtype) ? 0x1p-52 : 0x1p-23));
            }
}

void expect_close(const Systems &ours, const Systems &theirs, double relative) {
    ASSERT_EQ(ours.status[0], 0);
    for (int64_t column = 0; column < mgs_problem_columns(&ours.problem); column++) {
        double size = 0;
        for (int i = 0; i < ours.problem.n; i++)
            size = std::max(size, std::abs(theirs.x_at(0, i, column)));
        for (int i = 0; i < ours.problem.n; i++)
            ASSERT_LE(std::abs(ours.x_at(0, i, column) - theirs.x_at(0, i, column)), relative * size);
    }
}

TEST(Lapack, EachSolvesWithTheOthersFactors) {
    for_random_systems([](const Systems &systems, double relative) {
        for (const Operation stored : lu_solves) {
            SCOPED_TRACE(stored.transpose);
            Systems ours = systems.for_operation(stored), theirs = ours;
            theirs.a = systems.a;
            ASSERT_EQ(getrf(theirs), 0);
            ASSERT_EQ(getrs(theirs), 0);
            expect_close(ours.solved_by_reference(), theirs, relative);
            expect_close(theirs.solved_by_reference(), theirs, relative);
            ours.status[0] = getrs(ours);
            expect_close(ours, theirs, relative);
        }
    });
}

TEST(Lapack, ItsSingularFactorsGiveItsInfo) {
    for_random_systems([](Systems systems, double) {
        const int n = systems.problem.n;
        for (int i = 0; i < n; i++)
            systems.set_a(0, i, n / 2, 0);
        systems.problem.operation = MGS_OPERATION_LU_SOLVE;
        ASSERT_EQ(getrf(systems), n / 2 + 1);
        EXPECT_EQ(systems.solved_by_reference().status[0], n / 2 + 1);
    });
}

TEST(Lapack, AgreesOnInversesAndDeterminants) {
    for_random_systems([](const Systems &systems, double relative) {
        Systems theirs = systems.for_operation(MGS_OPERATION_INVERSE);
        ASSERT_EQ(getrf(theirs), 0);
        ASSERT_EQ(getri(theirs), 0);
        expect_close(systems.for_operation(MGS_OPERATION_INVERSE).solved_by_reference(), theirs, relative);

        Value determinant = 1;
        for (int k = 0; k < systems.problem.n; k++)
            determinant *= theirs.a_at(0, k, k) * (theirs.pivots[k] == k + 1 ? 1.0 : -1.0);
        const Systems ours = systems.for_operation(MGS_OPERATION_LOGDET).solved_by_reference();
        EXPECT_LE(std::abs(ours.x_at(0, 0) - determinant / std::abs(determinant)),
                  mgs_dtype_is_complex(systems.problem.dtype) ? relative : 0);
        EXPECT_LE(std::abs(ours.x_at(0, 1) - std::log(std::abs(determinant))), relative);
        const Value det = systems.for_operation(MGS_OPERATION_DET).solved_by_reference().x_at(0, 0);
        if (mgs_dtype_is_double(systems.problem.dtype) || std::abs(determinant) < 1e38)
            EXPECT_LE(std::abs(det / determinant - 1.0), relative);
        else
            EXPECT_TRUE(std::isinf(std::abs(det)));
    });
}

template <class Entry> double one_norm(int n, Entry entry) {
    std::vector<double> sums(n);
    for (int e = 0; e < n * n; e++)
        sums[e % n] += std::abs(entry(e / n, e % n));
    return *std::max_element(sums.begin(), sums.end());
}

// Rows in other units send a system to the second attempt.
TEST(Lapack, AgreesOnRcond) {
    for_random_systems([](const Systems &systems, double relative) {
        const int n = systems.problem.n;
        for (const double unit : {1.0, 0x1p40}) {
            Systems theirs = systems.for_operation(MGS_OPERATION_INVERSE), scaled = systems;
            ASSERT_EQ(getrf(theirs), 0);
            ASSERT_EQ(getri(theirs), 0);
            for (int j = 0; j < n; j++)
                scaled.set_a(0, n - 1, j, unit * systems.a_at(0, n - 1, j));
            const double condition =
                one_norm(n, [&](int i, int j) { return scaled.a_at(0, i, j); }) *
                one_norm(n, [&](int i, int j) { return theirs.x_at(0, i, j) / (j == n - 1 ? unit : 1); });
            const double ours =
                scaled.for_operation(MGS_OPERATION_RCOND).solved_by_reference().x_at(0, 0).real();
            EXPECT_NEAR(ours * condition, 1, relative + 0.05 * mgs_dtype_is_complex(systems.problem.dtype));
        }
    });
}

TEST(Reference, StoredFactorsAndTheInverseHaveTheBitsOfSolve) {
    const mgs_check check = {1, 1, 0};
    for (mgs_dtype dtype : all_dtypes)
        for (mgs_layout layout : both_layouts) {
            const int n = 11;
            Systems systems = Systems::awkward({dtype, layout, n, n}, 32);
            Systems stored = systems.for_operation(MGS_OPERATION_LU_SOLVE).solved_by_reference();
            Systems first = systems;
            const mgs_batch batch = first.batch();
            std::vector<char> workspace(mgs_reference_workspace_bytes(&first.problem));
            mgs_reference_attempt(&batch, workspace.data());
            EXPECT_GE(numbers::count_status(first, 0), 5);
            for (int64_t s = 0; s < systems.count; s++)
                EXPECT_TRUE(first.status[s] != 0 ||
                            (mgs_status_is_solved(stored.status[s]) && numbers::same_x(stored, s, first, s)));

            for (int64_t s = 0; s < systems.count; s++)
                for (int e = 0; e < n * n; e++)
                    systems.set_b(s, e / n, e % n, e / n == e % n);
            for (int refine : {0, 1})
                EXPECT_TRUE(same_results(
                    systems.for_operation(MGS_OPERATION_INVERSE, refine).solved_by_reference(&check),
                    systems.for_operation(MGS_OPERATION_SOLVE, refine).solved_by_reference(&check)));
        }
}

TEST(Reference, TheLogarithmIsWithinItsSixRoundings) {
    for (int exponent : {-1022, -30, -1, 0, 1, 1023})
        for (int step = 0; step < 4096; step++) {
            const double mantissa = step % 2   ? 1 + step / 4096.1
                                    : step % 4 ? 1 + 0x1p-52 * step
                                               : 2 - 0x1p-52 * (step + 1);
            const double pivot = -std::ldexp(mantissa, exponent);
            const mgs_logdet result =
                mgs_determinant_finish(mgs_determinant_times({1, 0, 0}, pivot, 0, 0), 0, 0);
            const long double exact = std::log(static_cast<long double>(-pivot));
            if (result.sign_re != -1 || !(std::abs(result.log - exact) <= 0x6p-53 * std::abs(exact)))
                FAIL() << "the pivot " << std::hexfloat << pivot << " gave " << result.log;
        }
    EXPECT_EQ(mgs_determinant_finish(mgs_determinant_times({1, 0, 0}, 0, 1, 1), 0, 1).log, 0);
}

} // namespace
} // namespace mgs_test
