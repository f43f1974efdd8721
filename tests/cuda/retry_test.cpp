// The second attempt's kernel on fibres, where a team shares the work that one thread does on the CPU.
#include "tests/cuda/attempts.hpp"

extern "C" {
#include "kernels/guard/screen.h"
#include "kernels/reference/reference.h"
}

#include <memory>

namespace {

using namespace mgs;
using mgs_test::Systems;

constexpr mgs_gpu_limits large_gpu = {90, 1, 227 << 10, 228 << 10, 2048};

// `junk` entries, which the list may hold before a launch, come before the suspects.
void expect_retry(Systems systems, const mgs_gpu_limits &limits = large_gpu, unsigned junk = 0) {
    SCOPED_TRACE(mgs_test::describe(systems.problem));
    const Systems expected = systems.solved_by_reference();
    std::vector<mgs_listed_system> list;
    const bool is_listed =
        mgs_operation_can_be_listed(systems.problem.operation) && systems.problem.n % 4 == 3;
    const mgs_batch batch = is_listed ? listed_backwards(systems.batch(), list) : systems.batch();
    std::vector<char> workspace(mgs_reference_workspace_bytes(&systems.problem));
    mgs_reference_attempt(&batch, workspace.data());

    const auto suspects = std::make_unique<mgs_suspects>();
    for (suspects->count = 0; suspects->count < std::min<unsigned>(junk, MGS_LISTED_SUSPECTS);
         suspects->count++)
        suspects->systems[suspects->count] = int64_t{suspects->count} - 3;
    for (int64_t system = 0; system < systems.count && junk < MGS_LISTED_SUSPECTS; system++)
        if (*mgs_status_of(&batch, system) == MGS_STATUS_SUSPECT)
            suspects->systems[suspects->count++] = system;

    const int blocks = 2;
    const mgs_retry_geometry geometry = mgs_retry_geometry_of(&systems.problem, &limits);
    std::vector<char> scratch(blocks * geometry.shape.scratch_bytes, -1);
    const mgs_retry_arguments arguments = {batch, suspects.get(), geometry.shape, scratch.data()};
    RetryBody *const bodies[] = {retry_float32, retry_float64, retry_complex64, retry_complex128};
    ASSERT_TRUE(run_on_fibres([&] { bodies[systems.problem.dtype](arguments); }, blocks, geometry.threads,
                              geometry.shared_bytes))
        << "deadlock";
    EXPECT_TRUE(mgs_test::same_results(systems, expected));
    EXPECT_EQ(suspects->count, 0U);
}

Systems awkward(const mgs_problem &problem, mgs_test::Operation operation = MGS_OPERATION_SOLVE) {
    return Systems::awkward(problem, Systems::awkward_period).for_operation(operation);
}

TEST(RetryLogic, TeamsWithinAWarp) {
    int turn = 0;
    for (const mgs_dtype dtype : mgs_test::all_dtypes)
        for (const int n : {1, 2, 3, 7, 9, 17})
            for (const mgs_operation operation :
                 {MGS_OPERATION_SOLVE, MGS_OPERATION_INVERSE, MGS_OPERATION_LOGDET, MGS_OPERATION_LU_FACTOR,
                  MGS_OPERATION_CHOLESKY_SOLVE, MGS_OPERATION_CHOLESKY_FACTOR})
                if (turn++; n < 9 || turn % 3 == 0)
                    expect_retry(
                        awkward({dtype, mgs_test::both_layouts[turn / 5 % 2], n, turn % 3}, operation));
}

TEST(RetryLogic, RcondsDeterminantsAndShifts) {
    for (const mgs_dtype dtype : mgs_test::all_dtypes)
        for (const mgs_test::Operation which :
             {{MGS_OPERATION_RCOND}, {MGS_OPERATION_DET}, mgs_test::shifted(MGS_OPERATION_SOLVE)})
            expect_retry(awkward({dtype, mgs_test::both_layouts[dtype % 2], 3 + 2 * dtype, 1}, which));
    expect_retry(awkward({MGS_FLOAT32, MGS_ROW_MAJOR, 33}, MGS_OPERATION_RCOND));
}

TEST(RetryLogic, BlocksWithSharedMemoryOrWithout) {
    expect_retry(awkward({MGS_FLOAT32, MGS_ROW_MAJOR, 33, 2}));
    expect_retry(awkward({MGS_FLOAT64, MGS_COLUMN_MAJOR, 35, 0}, MGS_OPERATION_LU_FACTOR), {75, 1, 8 << 10});
    expect_retry(awkward({MGS_COMPLEX64, MGS_ROW_MAJOR, 34, 1}), {75, 1, 1 << 10});
}

TEST(RetryLogic, LeastSquares) {
    expect_retry(awkward({MGS_FLOAT32, MGS_ROW_MAJOR, 3, 9}, MGS_OPERATION_LEAST_SQUARES));
    expect_retry(awkward({MGS_COMPLEX128, MGS_COLUMN_MAJOR, 11, 1}, MGS_OPERATION_LEAST_SQUARES));
    expect_retry(awkward({MGS_FLOAT64, MGS_ROW_MAJOR, 35, 1}, MGS_OPERATION_LEAST_SQUARES), {75, 1, 8 << 10});
}

TEST(RetryLogic, TheListMayHoldJunkOrBeFull) {
    for (const unsigned junk : {20U, unsigned{MGS_LISTED_SUSPECTS}})
        expect_retry(Systems::awkward({MGS_FLOAT64, MGS_ROW_MAJOR, 3, 1}, 100), large_gpu, junk);
}

} // namespace
