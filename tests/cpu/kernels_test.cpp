// Every instruction set against the reference, bit for bit, with every array next to a forbidden page.
#include "tests/cpu/number_cases.hpp"
#include "tests/support/fenced.hpp"

extern "C" {
#include "kernels/cpu/cpu.h"
#include "kernels/reference/reference.h"
}

namespace mgs_test {
namespace {

void solve_on(mgs_isa isa, Systems &systems, const mgs_check *check, Edge edge = Edge::end) {
    const mgs_cpu_kernel kernel = mgs_cpu_choose(&systems.problem, isa);
    Fenced a(systems.a, edge), b(systems.b, edge), x(systems.x, edge), status(systems.status, edge);
    Fenced workspace(kernel.workspace_bytes, edge);
    std::memset(workspace.data, 0xff, kernel.workspace_bytes);
    const mgs_batch batch = {systems.problem, systems.count, a.data,
                             b.data,          x.data,        reinterpret_cast<int32_t *>(status.data)};
    systems.worst_residual = kernel.solve(&batch, check, workspace.data);
    x.copy_to(systems.x.data());
    status.copy_to(systems.status.data());
}

void expect_reference_bits(mgs_isa isa, const Systems &systems,
                           const mgs_check *check = &numbers::check_all) {
    const Systems expected = systems.solved_by_reference(check);
    Systems actual = systems;
    solve_on(isa, actual, check);
    EXPECT_TRUE(same_results(actual, expected));
    EXPECT_EQ(actual.worst_residual, expected.worst_residual) << describe(systems.problem);
    if (systems.problem.n <= 20) {
        actual = systems;
        solve_on(isa, actual, check, Edge::start);
        EXPECT_TRUE(same_results(actual, expected));
    }
}

const auto all_isas = testing::Values(MGS_ISA_PORTABLE, MGS_ISA_AVX2, MGS_ISA_AVX512);

class Kernels : public testing::TestWithParam<mgs_isa> {
    void SetUp() override {
        if (!mgs_cpu_supports(GetParam()))
            GTEST_SKIP() << "this CPU lacks " << mgs_cpu_isa_name(GetParam());
    }
};
INSTANTIATE_TEST_SUITE_P(, Kernels, all_isas, [](const auto &test) { return mgs_cpu_isa_name(test.param); });

// 35 systems are whole vectors and a remainder on every instruction set.
TEST_P(Kernels, GiveTheReferenceBitsAtEverySmallSize) {
    for (int n = 1; n <= 36; n++)
        numbers::for_types_and_layouts(n, 1, [&](const mgs_problem &problem) {
            expect_reference_bits(GetParam(), Systems::awkward(problem, 35, n));
        });
}

// Fewer systems than lanes go to the blocked kernel.
TEST_P(Kernels, GiveTheReferenceBitsOneSystemAtATime) {
    for (int n : {1, 2, 3, 7, 8, 9, 16, 17, 25})
        numbers::for_types_and_layouts(n, 1, [&](const mgs_problem &problem) {
            const Systems all = Systems::awkward(problem, Systems::awkward_period, n);
            for (int64_t system = 0; system < all.count; system++) {
                Systems one(problem, 1);
                numbers::copy_system(one, 0, all, system);
                expect_reference_bits(GetParam(), one);
            }
        });
}

// One odd lane in a vector of ordinary systems.
TEST_P(Kernels, NoticeOneAwkwardLane) {
    for (int n : {1, 2, 4, 8})
        for (mgs_dtype dtype : all_dtypes) {
            const mgs_problem problem = {dtype, MGS_ROW_MAJOR, n, 1};
            const Systems odd = Systems::awkward(problem, Systems::awkward_period, n);
            Systems systems = Systems::random(problem, 16 * odd.count);
            for (int64_t system = 0; system < odd.count; system++)
                numbers::copy_system(systems, 16 * system + system % 16, odd, system);
            // A subnormal last pivot whose reciprocal is finite, as is x.
            for (int i = 0; i < n; i++) {
                const double subnormal = mgs_dtype_is_double(dtype) ? 0x1.8p-1023 : 0x1.8p-127;
                systems.set_a(0, n - 1, i, i < n - 1 ? 0 : subnormal);
                systems.set_b(0, i, 0, 0);
            }
            EXPECT_EQ(systems.solved_by_reference().status[0], MGS_STATUS_SOLVED);
            expect_reference_bits(GetParam(), systems);
        }
}

TEST_P(Kernels, GiveTheReferenceBitsAroundBlockEdges) {
    int turn = 0;
    for (int n : {40, 47, 48, 49, 63, 64, 65, 69, 97, 98, 128, 129, 256, 273}) {
        turn++;
        for (mgs_dtype dtype : all_dtypes)
            expect_reference_bits(GetParam(),
                                  Systems::awkward({dtype, both_layouts[(turn + dtype) % 2], n, 1},
                                                   n < 100   ? 17
                                                   : n < 200 ? 5
                                                             : 2,
                                                   n));
    }
}

TEST_P(Kernels, GiveTheReferenceBitsAtTheLargestSizes) {
    expect_reference_bits(GetParam(), Systems::random({MGS_FLOAT32, MGS_ROW_MAJOR, 1024, 1}, 1));
    expect_reference_bits(GetParam(), Systems::random({MGS_FLOAT64, MGS_COLUMN_MAJOR, 521, 2}, 1));
    if (GetParam() == mgs_cpu_best_isa())
        expect_reference_bits(GetParam(), Systems::random({MGS_COMPLEX128, MGS_COLUMN_MAJOR, 1023, 1}, 1));
}

TEST_P(Kernels, GiveTheReferenceBitsForAnyNumberOfRightHandSides) {
    for (int n : {1, 3, 6, 13})
        for (int nrhs : {0, 2, 3, 5, 8, 16, 17, 32, 33, 48, 49, 101})
            numbers::for_types_and_layouts(n, nrhs, [&](const mgs_problem &problem) {
                expect_reference_bits(GetParam(), Systems::awkward(problem, 17, nrhs));
            });
    for (int nrhs : {0, 3, 50})
        numbers::for_types_and_layouts(67, nrhs, [&](const mgs_problem &problem) {
            expect_reference_bits(GetParam(), Systems::awkward(problem, 2, nrhs));
        });
}

TEST_P(Kernels, TakeEveryCount) {
    for (int n : {2, 3, 10})
        for (mgs_dtype dtype : all_dtypes)
            for (int count = 0; count <= 33; count++)
                expect_reference_bits(GetParam(), Systems::random({dtype, MGS_ROW_MAJOR, n, 1}, count),
                                      nullptr);
}

// A tolerance within the range of ordinary residuals flags some systems and passes others.
TEST_P(Kernels, CheckTheSameSampleAsTheReference) {
    const int64_t far = int64_t{1} << 40;
    const mgs_check checks[] = {{0.02, 1, 5}, {0.02, 3, far},    {0, 61, 0},
                                {0, 61, far}, {0, INT64_MAX, 0}, {1e300, 1, 0}};
    for (mgs_dtype dtype : all_dtypes)
        for (auto [n, nrhs] : {std::pair{4, 1}, {10, 2}, {4, 70}}) {
            const Systems systems = Systems::awkward({dtype, MGS_COLUMN_MAJOR, n, nrhs}, 131);
            for (const mgs_check &check : checks)
                expect_reference_bits(GetParam(), systems, &check);
        }
}

// Each system's own residual, which the worst of a batch would hide.
TEST_P(Kernels, FlagExactlyAboveTheTolerance) {
    for (int n : {4, 11, 70})
        numbers::for_types_and_layouts(n, 1, [&](const mgs_problem &problem) {
            Systems systems = Systems::random(problem, n < 70 ? 16 : 1);
            mgs_check check = {systems.solved_by_reference(&numbers::check_all).worst_residual, 1, 0};
            solve_on(GetParam(), systems, &check);
            EXPECT_EQ(numbers::count_status(systems, MGS_STATUS_INACCURATE), 0);
            check.tolerance = std::nextafter(check.tolerance, 0);
            solve_on(GetParam(), systems, &check);
            EXPECT_EQ(numbers::count_status(systems, MGS_STATUS_INACCURATE), 1);
        });
}

TEST_P(Kernels, NeedOnlyTheAlignmentOfARealNumber) {
    for (int n : {3, 16, 70})
        numbers::for_types_and_layouts(n, 1, [&](const mgs_problem &problem) {
            const Systems expected = Systems::random(problem, n < 70 ? 19 : 2).solved_by_reference();
            const int shift = mgs_dtype_is_double(problem.dtype) ? 8 : 4;
            const auto padded = [&](std::vector<char> bytes) {
                bytes.insert(bytes.begin(), shift, -1); // NaN
                bytes.insert(bytes.end(), 64, -1);
                return bytes;
            };
            std::vector<char> a = padded(expected.a), b = padded(expected.b), x = padded(expected.b);
            std::vector<int32_t> status(expected.count, 9);
            const mgs_batch batch = {problem, expected.count, &a[shift], &b[shift], &x[shift], status.data()};
            const mgs_cpu_kernel kernel = mgs_cpu_choose(&problem, GetParam());
            kernel.solve(&batch, &numbers::check_all, Fenced(kernel.workspace_bytes, Edge::end).data);
            EXPECT_TRUE(x == padded(expected.x) && a == padded(expected.a) && b == padded(expected.b));
            EXPECT_EQ(status, expected.status);
        });
}

TEST_P(Kernels, NameTheirMethodAndBoundTheirWorkspace) {
    const std::string isa = mgs_cpu_isa_name(GetParam());
    const auto choose = [&](int n, int64_t nrhs) {
        const mgs_problem problem = {MGS_COMPLEX128, MGS_ROW_MAJOR, n, nrhs};
        return mgs_cpu_choose(&problem, GetParam());
    };
    EXPECT_EQ(choose(3, 1).name, "unrolled-" + isa);
    EXPECT_EQ(choose(12, 2).name, "lanes-" + isa);
    EXPECT_EQ(choose(100, 1).name, "blocked-" + isa);
    EXPECT_LT(choose(3, 600000).workspace_bytes, 64 << 10);
    EXPECT_LT(choose(1024, int64_t{1} << 40).workspace_bytes, 33 << 20);
}

TEST_P(Kernels, GenerateTheReferenceBits) {
    const int64_t first = (int64_t{1} << 33) - 3;
    const auto test_one = [&](mgs_generator_kind kind, const mgs_problem &problem, int64_t count) {
        const mgs_generator generator = {kind, 12345, 1e4};
        Systems expected(problem, count), actual = expected;
        mgs_reference_generate(&generator, &problem, first, count, expected.a.data(), expected.b.data());
        Fenced a(actual.a, Edge::end), b(actual.b, Edge::end);
        mgs_cpu_choose(&problem, GetParam()).generate(&generator, &problem, first, count, a.data, b.data);
        a.copy_to(actual.a.data());
        b.copy_to(actual.b.data());
        EXPECT_TRUE(actual.a == expected.a && actual.b == expected.b)
            << describe(problem) << ", kind " << kind;
    };
    const auto test = [&](mgs_generator_kind kind, const mgs_problem &problem, int64_t count) {
        test_one(kind, problem, count);
        if (problem.n < 40 && problem.nrhs < 10)
            for (const mgs_operation operation : {MGS_OPERATION_CHOLESKY_SOLVE, MGS_OPERATION_LEAST_SQUARES})
                if (kind != MGS_GENERATOR_CONDITIONED || !mgs_operation_has_m(operation))
                    test_one(kind, Operation(operation).on(problem), std::min<int64_t>(count, 5));
    };
    for (auto kind :
         {MGS_GENERATOR_UNIFORM, MGS_GENERATOR_NORMAL, MGS_GENERATOR_DOMINANT, MGS_GENERATOR_CONDITIONED})
        for (auto [n, nrhs] : {std::pair{1, 1}, {2, 0}, {3, 19}, {17, 1}, {70, 2}})
            numbers::for_types_and_layouts(n, nrhs, [&](const mgs_problem &problem) {
                test(kind, problem, 1100 / problem.n / problem.n + 2);
            });
    test(MGS_GENERATOR_CONDITIONED, {MGS_COMPLEX64, MGS_COLUMN_MAJOR, 1024, 1}, 1);
    for (mgs_layout layout : both_layouts)
        test(MGS_GENERATOR_UNIFORM, {MGS_FLOAT32, layout, 2, 600000}, 1);
}

// All but the last systems are zero, and so take no memory.
TEST(LargeBatch, TailIsSolvedPast2To31Elements) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    GTEST_SKIP() << "too slow under a sanitizer";
#endif
    for (int n : {8, 16, 128}) {
        const mgs_problem problem = {MGS_FLOAT32, MGS_ROW_MAJOR, n, 1};
        const Systems expected = Systems::random(problem, 19).solved_by_reference();
        const int64_t head = (int64_t{1} << 31) / n / n, count = head + expected.count;
        const int64_t a_bytes = mgs_problem_matrix_bytes(&problem), b_bytes = mgs_problem_rhs_bytes(&problem);
        Fenced a(count * a_bytes, Edge::end), b(count * b_bytes, Edge::end), x(count * b_bytes, Edge::end);
        Fenced status(count * sizeof(int32_t), Edge::end);
        std::memcpy(a.data + head * a_bytes, expected.a.data(), expected.a.size());
        std::memcpy(b.data + head * b_bytes, expected.b.data(), expected.b.size());
        const mgs_batch batch = {problem, count,  a.data,
                                 b.data,  x.data, reinterpret_cast<int32_t *>(status.data)};
        const mgs_cpu_kernel kernel = mgs_cpu_choose(&problem, mgs_cpu_best_isa());
        kernel.solve(&batch, nullptr, Fenced(kernel.workspace_bytes, Edge::end).data);
        EXPECT_EQ(std::memcmp(x.data + head * b_bytes, expected.x.data(), expected.x.size()), 0)
            << kernel.name;
        EXPECT_EQ(batch.status[head - 1], 1);
        EXPECT_EQ(std::vector<int32_t>(batch.status + head, batch.status + count), expected.status);
    }
}

class Numbers : public testing::TestWithParam<std::tuple<mgs_isa, NumberCase>> {};
INSTANTIATE_TEST_SUITE_P(, Numbers, testing::Combine(all_isas, testing::ValuesIn(number_cases)),
                         [](const auto &test) {
                             return std::string(std::get<1>(test.param).name) + "_" +
                                    mgs_cpu_isa_name(std::get<0>(test.param));
                         });

TEST_P(Numbers, GiveTheRightOutcome) {
    const mgs_isa isa = std::get<0>(GetParam());
    if (!mgs_cpu_supports(isa))
        GTEST_SKIP() << "this CPU lacks " << mgs_cpu_isa_name(isa);
    std::get<1>(GetParam()).run([&](Systems &systems, const mgs_check *check) {
        solve_on(isa, systems, check);
    });
}

} // namespace
} // namespace mgs_test
