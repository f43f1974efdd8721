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

std::vector<mgs_isa> supported_isas() {
    std::vector<mgs_isa> isas;
    for (mgs_isa isa : {MGS_ISA_PORTABLE, MGS_ISA_AVX2, MGS_ISA_AVX512})
        if (mgs_cpu_supports(isa))
            isas.push_back(isa);
    return isas;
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
    for (mgs_isa isa : supported_isas()) {
        if (isa == MGS_ISA_PORTABLE && !portable_too && isa != mgs_cpu_best_isa())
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

// Weights the diagonals of most vectors of systems so that they need no exchange, or only a late one.
Systems with_heavy_diagonals(Systems systems) {
    const int n = systems.problem.n;
    for (int64_t system = 0; system < systems.count; system++)
        for (int k = 0; k < n && system / 16 % 5 != 3; k++)
            if (system % 37 != 36 || k != n - 2)
                systems.set_a(system, k, k, systems.a_at(system, k, k) * 1e6);
    return systems;
}

TEST(Kernels, GiveTheReferenceBitsWithoutExchanges) {
    for (int n = 2; n <= 7; n++)
        for (mgs_dtype dtype : {MGS_FLOAT32, MGS_FLOAT64}) {
            const mgs_problem problem = {dtype, both_layouts[(n + dtype) % 2], n, 1};
            Systems systems = with_heavy_diagonals(Systems::random(problem, 64 * Systems::awkward_period));
            const Systems odd = Systems::awkward(problem, Systems::awkward_period, n);
            for (int64_t system = 0; system < odd.count; system++)
                numbers::copy_system(systems, 64 * system + system % 16, odd, system);
            for (mgs_operation operation : {MGS_OPERATION_INVERSE, MGS_OPERATION_RCOND, MGS_OPERATION_LOGDET})
                expect_reference_bits(systems.for_operation(operation), numbers::check_all, true);
        }
}

void expect_reference_bits_when_grouped(const Systems &systems) {
    const Systems factors = systems.for_operation(MGS_OPERATION_LU_FACTOR).solved_by_reference();
    const Systems expected = systems.for_operation(MGS_OPERATION_LU_SOLVE).solved_by_reference();
    const int64_t count = systems.count, x_bytes = mgs_problem_result_bytes(&expected.problem);
    for (mgs_isa isa : supported_isas()) {
        SCOPED_TRACE(describe(systems.problem) + " " + mgs_cpu_isa_name(isa));
        const mgs_grouped_kernel kernel = mgs_cpu_choose(&factors.problem, isa).grouped;
        const Edge edge = systems.problem.n % 2 ? Edge::end : Edge::start;
        const Fenced a(systems.a, edge), x(systems.b, edge), status(systems.status, edge),
            groups(((count - 1) / kernel.group_systems + 1) * kernel.group_bytes, edge),
            workspace(kernel.workspace_bytes, edge);
        const mgs_batch factoring = {factors.problem, count, a.data, nullptr, groups.data, integers(status)};
        kernel.factor(&factoring, workspace.data);
        ASSERT_EQ(std::vector(integers(status), integers(status) + count), factors.status);
        const mgs_batch solving = {factors.problem, count, groups.data, x.data, x.data, integers(status)};
        kernel.solve(&solving, workspace.data);
        for (int64_t system = 0; system < count; system++) {
            // Of a singular system the factors' status says more.
            ASSERT_EQ(integers(status)[system],
                      mgs_status_is_solved(expected.status[system]) ? 0 : MGS_STATUS_NONFINITE)
                << system;
            ASSERT_EQ(std::memcmp(x.data + system * x_bytes, &expected.x[system * x_bytes], x_bytes), 0)
                << system;
        }
    }
}

// The tests of every other kernel's bits rely on that.
TEST(AwkwardSystems, MakeSomeStoredSolvesUnderflow) {
    for (const mgs_dtype dtype : all_dtypes)
        for (const mgs_operation stored : {MGS_OPERATION_LU_SOLVE, MGS_OPERATION_CHOLESKY_STORED_SOLVE}) {
            const Systems systems = Systems::awkward({dtype, MGS_ROW_MAJOR, 5, 1}, Systems::awkward_period);
            EXPECT_GT(numbers::count_status(systems.for_operation(stored).solved_by_reference(),
                                            MGS_STATUS_NEARLY_SINGULAR),
                      0)
                << mgs_dtype_name(dtype) << " " << stored;
        }
}

TEST(Kernels, GiveTheReferenceBitsWithGroupedFactors) {
    for (mgs_dtype dtype : {MGS_FLOAT32, MGS_FLOAT64}) {
        for (int n : {4, 5, 6, 7, 8, 9, 10, 11, 12, 22, 33})
            expect_reference_bits_when_grouped(
                Systems::awkward({dtype, MGS_COLUMN_MAJOR, n, 1}, 24 + 2 * n, n));
        expect_reference_bits_when_grouped(
            with_heavy_diagonals(Systems::random({dtype, MGS_COLUMN_MAJOR, 15, 1}, 80)));
    }
    expect_reference_bits_when_grouped(Systems::random({MGS_FLOAT64, MGS_COLUMN_MAJOR, 256, 1}, 1));
}

// Puts the index of the blocks fastest. An entry has `bytes`.
std::vector<char> transposed(const std::vector<char> &packed, int64_t blocks, int bytes) {
    std::vector<char> result(packed.size());
    const int64_t entries = static_cast<int64_t>(packed.size()) / blocks / bytes;
    for (int64_t at = 0; at < blocks * entries; at++)
        std::memcpy(&result[(at % entries * blocks + at / entries) * bytes], &packed[at * bytes], bytes);
    return result;
}

void expect_reference_bits_when_interleaved(mgs_isa isa, Systems systems, bool vectors_too) {
    const Systems expected = systems.solved_by_reference();
    const int64_t n = systems.problem.n, count = systems.count, head = 5;
    const int bytes = mgs_dtype_bytes(systems.problem.dtype);
    const mgs_cpu_kernel kernel = mgs_cpu_choose(&systems.problem, isa);
    const Fenced a(transposed(systems.a, count, bytes), Edge::end),
        workspace(kernel.workspace_bytes, Edge::end),
        x(vectors_too ? transposed(systems.b, count, bytes) : systems.b, Edge::end);
    const mgs_block block = mgs_block_of(&systems.problem, MGS_A);
    mgs_operands operands = {systems.problem, count};
    operands.arrays[MGS_A] = {a.data, nullptr, 1, block.row_stride * count, block.column_stride * count};
    operands.arrays[MGS_B] =
        operands.arrays[MGS_X] = {x.data, nullptr, vectors_too ? 1 : n, vectors_too ? count : 1};
    ASSERT_TRUE(kernel.solve_interleaved(&operands, 0, head, &systems.status[0], workspace.data));
    ASSERT_TRUE(
        kernel.solve_interleaved(&operands, head, count - head, &systems.status[head], workspace.data));
    x.copy_to(systems.x.data());
    if (vectors_too)
        systems.x = transposed(systems.x, n, bytes);
    EXPECT_TRUE(same_results(systems, expected)) << mgs_cpu_isa_name(isa);
    operands.arrays[MGS_X].batch_stride = 2 * n;
    EXPECT_FALSE(kernel.solve_interleaved(&operands, 0, count, &systems.status[0], workspace.data));
}

TEST(Kernels, GiveTheReferenceBitsWhereInterleavedSystemsLie) {
    for (int n = 2; n <= 8; n++)
        for (mgs_dtype dtype : {MGS_FLOAT32, MGS_FLOAT64})
            for (mgs_isa isa : supported_isas())
                for (int form = 0; form < 4; form++)
                    expect_reference_bits_when_interleaved(
                        isa, Systems::awkward({dtype, both_layouts[form % 2], n, 1}, 53 + form % 2, n),
                        form / 2);
}

// Each count puts A at another place in a cache line.
TEST(Kernels, GiveTheReferenceBitsWhereLongInterleavedBatchesLie) {
    for (int64_t count = 528; count < 544; count++)
        for (mgs_dtype dtype : {MGS_FLOAT32, MGS_FLOAT64})
            for (mgs_isa isa : supported_isas())
                expect_reference_bits_when_interleaved(
                    isa, Systems::awkward({dtype, both_layouts[count / 8 % 2], count % 3 ? 3 : 5, 1}, count),
                    count / 4 % 2);
}

TEST(Kernels, GiveTheReferenceBitsWithOneMatrixInEveryLane) {
    for (int n = 2; n <= 4; n++)
        for (mgs_dtype dtype : {MGS_FLOAT32, MGS_FLOAT64})
            for (mgs_isa isa : supported_isas()) {
                Systems systems = Systems::random({dtype, both_layouts[n % 2], n, 1}, 53);
                const int64_t bytes = mgs_problem_matrix_bytes(&systems.problem);
                for (int64_t system = 1; system < systems.count; system++)
                    std::memcpy(&systems.a[system * bytes], systems.a.data(), bytes);
                const Systems expected = systems.solved_by_reference();
                const mgs_cpu_kernel kernel = mgs_cpu_choose(&systems.problem, isa);
                const Fenced workspace(kernel.workspace_bytes, Edge::end);
                mgs_operands operands = {systems.problem, systems.count};
                for (const auto &[role, array] :
                     {std::pair{MGS_A, &systems.a}, {MGS_B, &systems.b}, {MGS_X, &systems.x}})
                    operands.arrays[role] =
                        mgs_operand_packed(array->data(), mgs_block_of(&systems.problem, role));
                operands.arrays[MGS_A].batch_stride = 0;
                ASSERT_TRUE(kernel.solve_interleaved(&operands, 0, systems.count, systems.status.data(),
                                                     workspace.data));
                EXPECT_TRUE(same_results(systems, expected)) << mgs_cpu_isa_name(isa);
            }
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
