// Batches that take several pieces of a plan's workspace, on the fake driver, whose memory is the host's.
#include "tests/device/gpu.hpp"
#include "tests/support/systems.hpp"

extern "C" {
#include "device/executor.h"
#include "tests/device/fake_driver.h"
}

namespace {

using mgs_test::Systems;

class Executor : public testing::Test {
  protected:
    Executor() {
        fake_driver_reset();
        fake.free_bytes = 1 << 28;
    }
    void TearDown() override {
        EXPECT_EQ(fake.live_objects, 0);
    }

    static mgs_operands operands_of(Systems &systems) {
        const mgs_problem *problem = &systems.problem;
        return {*problem,
                systems.count,
                mgs_operand_packed(systems.a.data(), mgs_block_of(problem, MGS_A)),
                mgs_operand_packed(systems.b.data(), mgs_block_of(problem, MGS_B)),
                mgs_operand_packed(systems.x.data(), mgs_block_of(problem, MGS_X)),
                mgs_operand_packed(systems.status.data(), mgs_block_of(problem, MGS_STATUS)),
                mgs_operand_packed(systems.pivots.data(), mgs_block_of(problem, MGS_PIVOTS))};
    }

    // With a plan that was told of one system.
    static void run(const mgs_operands &operands, const mgs_check *check = nullptr) {
        mgs_test::Gpu gpu;
        mgs_error &error = gpu.error;
        mgs_solver *solver = nullptr;
        mgs_device_executor *executor = nullptr;
        ASSERT_TRUE(gpu.device) << error.message;
        ASSERT_OK(mgs_solver_open_general(gpu.device, &operands.problem, &solver, &error));
        ASSERT_OK(mgs_device_executor_open(gpu.device, &operands.problem, solver, check, 1, false, &executor,
                                           &error));
        EXPECT_EQ(mgs_device_executor_enqueue(executor, nullptr, &operands, &error), MGS_OK) << error.message;
        mgs_device_executor_close(executor);
        mgs_solver_close(solver);
    }

    fake_state &fake = *fake_driver();
    Systems systems = Systems::awkward({MGS_FLOAT64, MGS_COLUMN_MAJOR, 3, 1}, 70001);
};

TEST_F(Executor, PackedArraysTakeOneLaunch) {
    run(operands_of(systems));
    EXPECT_EQ(fake.solves, 1);
    EXPECT_TRUE(same_results(systems, systems.solved_by_reference()));
}

TEST_F(Executor, SoDoArraysThatLieOtherwiseOrAreFactoredInPlace) {
    systems = systems.for_operation(MGS_OPERATION_LU_FACTOR);
    const Systems expected = systems.solved_by_reference();
    mgs_operands operands = operands_of(systems);
    operands.arrays[MGS_X] = operands.arrays[MGS_A];
    for (const mgs_role role : {MGS_A, MGS_X}) {
        mgs_operand &backwards = operands.arrays[role];
        backwards.data = mgs_operand_system(&backwards, sizeof(double), systems.count - 1);
        backwards.batch_stride *= -1;
    }
    run(operands);
    EXPECT_EQ(fake.solves, 1);
    EXPECT_EQ(systems.a, expected.x);
}

TEST_F(Executor, TheSampleIsCountedThroughAllPieces) {
    const mgs_check check = {0, 61, 0};
    const Systems expected = systems.solved_by_reference(&check);
    mgs_operands operands = operands_of(systems);
    operands.arrays[MGS_X] = operands.arrays[MGS_B];
    run(operands, &check);
    systems.x = systems.b;
    EXPECT_GT(fake.solves, 2);
    EXPECT_TRUE(same_results(systems, expected));
}

// The general kernel for so small a system has its x staged.
TEST_F(Executor, PointersAreFollowedInEveryPiece) {
    const Systems expected = systems.solved_by_reference();
    mgs_operands operands = operands_of(systems);
    std::vector<void *> pointers[MGS_ROLES];
    for (const mgs_role role : {MGS_B, MGS_X}) {
        for (int64_t i = 0; i < systems.count; i++)
            pointers[role].push_back(mgs_operand_system(&operands.arrays[role], sizeof(double), i));
        operands.arrays[role].data = nullptr;
        operands.arrays[role].pointers = pointers[role].data();
    }
    run(operands);
    EXPECT_GT(fake.solves, 2);
    EXPECT_TRUE(same_results(systems, expected));
}

} // namespace
