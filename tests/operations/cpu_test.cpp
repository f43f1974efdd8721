// The CPU kernels of the operations beyond a plain solve, with every array next to a forbidden page.
#include "tests/operations/cholesky_cases.hpp"
#include "tests/operations/least_squares_cases.hpp"
#include "tests/operations/lu_cases.hpp"
#include "tests/operations/operation_cases.hpp"
#include "tests/support/fenced.hpp"

extern "C" {
#include "kernels/cpu/cpu.h"
}

namespace mgs_test {
namespace {

int32_t *integers(const Fenced &memory) {
    return reinterpret_cast<int32_t *>(memory.data);
}

void run_on(mgs_isa isa, Systems &systems, const mgs_check *check, Edge edge = Edge::end) {
    const mgs_cpu_kernel kernel = mgs_cpu_choose(&systems.problem, isa);
    const Fenced a(systems.a, edge), b(systems.b, edge), x(systems.x, edge), status(systems.status, edge),
        pivots(systems.pivots, edge), gamma(systems.gamma, edge), damp(systems.damp, edge),
        norms(systems.residual_norms, edge), workspace(kernel.workspace_bytes, edge);
    std::memset(workspace.data, 0xff, kernel.workspace_bytes);
    const mgs_batch batch = {systems.problem,  systems.count,    a.data,     b.data,    x.data,
                             integers(status), integers(pivots), gamma.data, damp.data, norms.data};
    systems.worst_residual = kernel.solve(&batch, check, workspace.data);
    x.copy_to(systems.x.data());
    status.copy_to(systems.status.data());
    pivots.copy_to(systems.pivots.data());
    norms.copy_to(systems.residual_norms.data());
}

void expect_reference_bits(const Systems &input, const mgs_check &check, bool portable_too) {
    const Systems expected = input.solved_by_reference(&check);
    for (mgs_isa isa : {MGS_ISA_PORTABLE, MGS_ISA_AVX2, MGS_ISA_AVX512}) {
        if (!mgs_cpu_supports(isa) || (isa == MGS_ISA_PORTABLE && !portable_too && isa != mgs_cpu_best_isa()))
            continue;
        Systems actual = input;
        run_on(isa, actual, &check, input.problem.n % 2 ? Edge::end : Edge::start);
        EXPECT_TRUE(same_results(actual, expected)) << mgs_cpu_isa_name(isa);
        EXPECT_EQ(actual.worst_residual, expected.worst_residual) << describe(input.problem);
    }
}

void expect_reference_bits(int n, int64_t nrhs, int64_t count, const mgs_check &check = numbers::check_all) {
    numbers::for_types_and_layouts(n, nrhs, [&](const mgs_problem &problem) {
        const Systems systems = Systems::awkward(problem, count, n);
        for (const Operation &which : other_operations())
            if (nrhs == 1 || mgs_operation_takes_rhs(which.operation))
                expect_reference_bits(systems.for_operation(which), check, n < 36);
    });
}

TEST(Kernels, GiveTheReferenceBitsInLanes) {
    for (int n : {1, 2, 3, 4, 5, 6, 7, 8, 9, 14, 17})
        expect_reference_bits(n, 1, 35);
    expect_reference_bits(33, 1, 17);
}

TEST(Kernels, GiveTheReferenceBitsWithStoredFactors) {
    for (int n : {10, 11, 12, 16})
        numbers::for_types_and_layouts(n, 1, [&](const mgs_problem &problem) {
            const Systems systems = Systems::awkward(problem, 35, n);
            for (const Operation &which : other_operations())
                if (which.operation == MGS_OPERATION_LU_SOLVE)
                    expect_reference_bits(systems.for_operation(which), numbers::check_all, true);
        });
}

// Three systems fill a vector only in the portable kernel.
TEST(Kernels, GiveTheReferenceBitsOneAtATime) {
    for (int64_t count : {0, 3})
        expect_reference_bits(12, 1, count);
    expect_reference_bits(49, 1, 3);
    expect_reference_bits(70, 2, 15);
    expect_reference_bits(131, 2, 1);
}

TEST(Kernels, GiveTheReferenceBitsForAnyNumberOfRightHandSides) {
    for (int64_t nrhs : {0, 2, 5, 32, 33, 101})
        expect_reference_bits(nrhs < 32 ? 10 : 5, nrhs, 19);
}

TEST(Kernels, CheckOnlyTheSample) {
    expect_reference_bits(6, 1, 39, {0.01, 3, 7});
}

TEST(Kernels, GiveTheReferenceBitsAtTheLargestSize) {
    const Systems systems = Systems::random({MGS_FLOAT32, MGS_COLUMN_MAJOR, MGS_MAX_N, 1}, 1);
    const Systems factors = systems.for_operation(transposed_lu_solve);
    expect_reference_bits(factors, numbers::check_all, false);
    Systems ours = systems.for_operation(MGS_OPERATION_LU_FACTOR);
    run_on(mgs_cpu_best_isa(), ours, nullptr);
    EXPECT_TRUE(ours.x == factors.a && ours.pivots == factors.pivots);
}

// All but the last systems are zero, and so take no memory. The other operations would write as much as they
// read.
TEST(Kernels, ReachTheTailPast2To31Elements) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    GTEST_SKIP() << "too slow under a sanitizer";
#endif
    for (auto [n, operation] :
         {std::pair{32, MGS_OPERATION_LU_SOLVE}, std::pair{256, MGS_OPERATION_LOGDET}}) {
        const Systems tail = Systems::random({MGS_FLOAT32, MGS_ROW_MAJOR, n, 1}, n < 64 ? 16 : 1)
                                 .for_operation(operation)
                                 .solved_by_reference();
        const int64_t head = (int64_t{1} << 31) / n / n, count = head + tail.count;
        auto bytes = [&](const auto &array) { return array.size() * sizeof array[0] / tail.count; };
        const Fenced a(count * bytes(tail.a), Edge::end), b(count * bytes(tail.b), Edge::end),
            pivots(count * bytes(tail.pivots), Edge::end), x(count * bytes(tail.x), Edge::end),
            status(count * sizeof(int32_t), Edge::end);
        std::copy(tail.a.begin(), tail.a.end(), a.data + head * bytes(tail.a));
        std::copy(tail.b.begin(), tail.b.end(), b.data + head * bytes(tail.b));
        std::copy(tail.pivots.begin(), tail.pivots.end(), integers(pivots) + head * bytes(tail.pivots) / 4);
        const mgs_batch batch = {tail.problem,     count,           a.data, b.data, x.data,
                                 integers(status), integers(pivots)};
        const mgs_cpu_kernel kernel = mgs_cpu_choose(&tail.problem, mgs_cpu_best_isa());
        kernel.solve(&batch, nullptr, Fenced(kernel.workspace_bytes, Edge::end).data);
        EXPECT_TRUE(std::equal(tail.x.begin(), tail.x.end(), x.data + head * bytes(tail.x)));
        EXPECT_NE(batch.status[head - 1], 0);
        EXPECT_EQ(batch.status[count - 1], 0);
    }
}

class Numbers : public testing::TestWithParam<NumberCase> {};
INSTANTIATE_TEST_SUITE_P(Lu, Numbers, testing::ValuesIn(lu_cases), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, Numbers, testing::ValuesIn(operation_cases), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Cholesky, Numbers, testing::ValuesIn(cholesky_cases),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(LeastSquares, Numbers, testing::ValuesIn(least_squares_cases),
                         testing::PrintToStringParamName());

TEST_P(Numbers, GiveTheRightOutcome) {
    GetParam().run(
        [](Systems &systems, const mgs_check *check) { run_on(mgs_cpu_best_isa(), systems, check); });
}

} // namespace
} // namespace mgs_test
