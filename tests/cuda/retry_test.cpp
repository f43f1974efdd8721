// The second attempt's kernel on fibres, where a team shares the work that one thread does on the CPU.
#include "tests/cuda/attempts.hpp"

extern "C" {
#include "kernels/guard/screen.h"
#include "kernels/reference/reference.h"
}

#include <algorithm>
#include <memory>

namespace {

using namespace mgs;
using mgs_test::Systems;

constexpr mgs_gpu_limits large_gpu = {90, 1, 227 << 10, 228 << 10, 2048};

void retry(const mgs_gpu_batch &batch, mgs_suspects *suspects, const mgs_gpu_limits &limits) {
    const int blocks = 2;
    const mgs_retry_geometry geometry = mgs_retry_geometry_of(&batch.problem, &limits);
    const mgs_retry_copies copies = mgs_retry_copies_of(&batch);
    ASSERT_LE(copies.team_bytes, mgs_retry_most_copied_bytes(&batch.problem));
    const int teams = copies.team_bytes > 0 && batch.problem.layout == MGS_ROW_MAJOR ? 1 : geometry.teams;
    std::vector<char> scratch(blocks * geometry.shape.scratch_bytes, -1),
        copied(copies.team_bytes * blocks * teams, -1);
    const mgs_retry_arguments arguments = {batch,  suspects,      geometry.shape, scratch.data(),
                                           copies, copied.data(), teams};
    RetryBody *const bodies[] = {retry_float32, retry_float64, retry_complex64, retry_complex128};
    const uint32_t listed = suspects->count;
    ASSERT_TRUE(run_on_fibres([&] { bodies[batch.problem.dtype](arguments); }, blocks, geometry.threads,
                              geometry.shared_bytes))
        << "deadlock";
    EXPECT_EQ(suspects->count, 0U);
    EXPECT_EQ(suspects->last_count, listed);
}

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
    retry(mgs_gpu_batch_of(&batch), suspects.get(), limits);
    EXPECT_TRUE(mgs_test::same_results(systems, expected));
}

// Takes only the suspects among the systems, as no first attempt runs.
void expect_retry_in(mgs_test::Form form, bool in_place, const Systems &systems) {
    Systems screened = systems;
    std::vector<char> workspace(mgs_reference_workspace_bytes(&systems.problem));
    const mgs_batch all = screened.batch();
    mgs_reference_attempt(&all, workspace.data());
    Systems chosen(systems.problem,
                   std::count(screened.status.begin(), screened.status.end(), MGS_STATUS_SUSPECT));
    ASSERT_GT(chosen.count, 4);
    for (int64_t from = 0, to = 0; from < systems.count; to += screened.status[from++] == MGS_STATUS_SUSPECT)
        for (int role = 0; role < MGS_ROLES && screened.status[from] == MGS_STATUS_SUSPECT; role++)
            if (const int64_t bytes = mgs_problem_bytes_if(&systems.problem, mgs_role(role), MGS_READ))
                std::memcpy(static_cast<char *>(chosen.array(mgs_role(role))) + to * bytes,
                            static_cast<char *>(systems.array(mgs_role(role))) + from * bytes, bytes);
    const HostArena own(chosen.solved_by_reference(), form, in_place);
    const auto suspects = std::make_unique<mgs_suspects>();
    for (; suspects->count < chosen.count; suspects->count++) {
        *mgs_gpu_status(&own.batch, suspects->count) = MGS_STATUS_SUSPECT;
        suspects->systems[suspects->count] = suspects->count;
    }
    retry(own.batch, suspects.get(), large_gpu);
    EXPECT_TRUE(own.holds_results()) << mgs_test::describe(systems.problem) << ", form " << int(form);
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

TEST(RetryLogic, ArraysInEveryForm) {
    int turn = 0;
    for (const mgs_test::Form form : mgs_test::every_form)
        for (const mgs_test::Operation which : {mgs_test::shifted(MGS_OPERATION_SOLVE),
                                                {MGS_OPERATION_INVERSE},
                                                {MGS_OPERATION_LU_FACTOR},
                                                {MGS_OPERATION_LOGDET},
                                                {MGS_OPERATION_LEAST_SQUARES}}) {
            turn++;
            const mgs_problem shape = {mgs_test::all_dtypes[turn % 4], mgs_test::both_layouts[turn / 4 % 2],
                                       turn % 7 ? 3 : 17, 2};
            expect_retry_in(form, turn % 3 != 0, awkward(shape, which));
        }
}

TEST(RetryLogic, TheListMayHoldJunkOrBeFull) {
    for (const unsigned junk : {20U, unsigned{MGS_LISTED_SUSPECTS}})
        expect_retry(Systems::awkward({MGS_FLOAT64, MGS_ROW_MAJOR, 3, 1}, 100), large_gpu, junk);
}

} // namespace
