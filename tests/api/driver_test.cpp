// Which GPU and which plan a call on device memory gets, on the stand-in driver.
#include "tests/api/mixed.hpp"

#include <cuda.h>
#include <sys/wait.h>

extern "C" {
#include "tests/device/fake_driver.h"
}

using namespace mgs_test;

namespace {

class Driver : public testing::Test {
  protected:
    Driver() {
        fake_driver_reset();
        fake.gpu_count = 2;
        fake.gpus[1] = {"Fake A100", 80};
        fake.free_bytes = 1 << 28;
        fake.memory_type = CU_MEMORYTYPE_DEVICE;
    }
    void TearDown() override {
        EXPECT_EQ(fake.live_objects, 0);
        EXPECT_EQ(fake.contexts_pushed, 0); // the caller's current device is as it was
        EXPECT_EQ(fake.calls_outside_context, 0);
    }

    mgsolve_code solve(mgsolve_context *context, uintptr_t stream = 0) {
        const mgsolve_problem problem = problem_of(systems, MGSOLVE_DEVICE);
        mgsolve_batch batch = batch_of(systems);
        batch.stream = reinterpret_cast<void *>(stream);
        return mgsolve_run(context, &problem, &batch);
    }

    fake_state &fake = *fake_driver();
    Systems systems = Systems::random({MGS_FLOAT64, MGS_ROW_MAJOR, 4, 1}, 8);
};

TEST_F(Driver, ALaterCallOnlyLaunchesAndDoesNotCheck) {
    Context context{{"tolerance", "0"}};
    ASSERT_SUCCESS(solve(context));
    const int calls = fake.calls;
    ASSERT_SUCCESS(solve(context));
    EXPECT_EQ(fake.calls, calls + 2); // both attempts
    EXPECT_TRUE(same_results(systems, systems.solved_by_reference()));
}

TEST_F(Driver, MixedSizesShareTheirCodeAndALaterCallOnlyLaunches) {
    Context context;
    const Mixed mixed(small, shifted(MGS_OPERATION_LU_FACTOR), {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, 3);
    const mgsolve_problem problem = mixed.problem(MGSOLVE_DEVICE);
    for (const bool is_first : {true, false}) {
        Mixed::Arrays arrays = mixed.before;
        const mgsolve_batch batch = mixed.batch_on(arrays);
        const int calls = fake.calls;
        ASSERT_SUCCESS(mgsolve_run(context, &problem, &batch));
        EXPECT_TRUE(mixed.is_right(arrays));
        EXPECT_TRUE(is_first || fake.calls == calls + 22); // two attempts for each size, a fill and an event
        EXPECT_LT(fake.live_objects, 10);
    }
}

// The earlier stream's work may still be using the plan's workspace.
TEST_F(Driver, ANewStreamWithAnOldHandleGetsOtherMemoryAndThenTakesTurns) {
    Context context;
    ASSERT_SUCCESS(solve(context));
    const int objects = fake.live_objects;
    fake.streams_replaced++;
    ASSERT_SUCCESS(solve(context));
    EXPECT_EQ(fake.live_objects, objects + 2); // the memory and an event
    fake.streams_replaced++;
    const int calls = fake.calls;
    ASSERT_SUCCESS(solve(context));
    EXPECT_EQ(fake.calls, calls + 4); // a wait, both attempts and the event
    EXPECT_EQ(fake.live_objects, objects + 2);
}

TEST_F(Driver, MixedSizesInHostMemoryGoToTheGpuOnRequest) {
    fake.memory_type = 0;
    const mgs_check check = {0.01, 1, 0};
    const Mixed mixed(small, shifted(MGS_OPERATION_SOLVE), {0, 2, 5}, 25, &check);
    const mgsolve_problem problem = mixed.problem();
    Mixed::Arrays arrays = mixed.before;
    const mgsolve_batch batch = mixed.batch_on(arrays);
    for (int failing = 1; fake.solves < 2 || fake.calls >= fake.failing_call; failing++) {
        Context context{{"backend", "cuda"}, {"tolerance", "0.01"}};
        fake.failing_call = fake.calls + failing; // each call fails in turn, and must leak nothing
        fake.solves = 0;
        mgsolve_run(context, &problem, &batch);
    }
    fake.failing_call = 0;
    EXPECT_TRUE(mixed.is_right(arrays));
    Context capped{{"backend", "cuda"}, {"device_memory", "4K"}};
    EXPECT_TRUE(capped.refused(mgsolve_run(capped, &problem, &batch), "device_memory allows 4096"));
}

TEST_F(Driver, TheGpuIsTheNamedOneOrElseTheCurrentOne) {
    Context context;
    fake.current_gpu = fake.memory_gpu = 1;
    ASSERT_SUCCESS(solve(context));
    EXPECT_TRUE(contains(context.last_plan, "GPU 1 (Fake A100)")) << context.log;
    fake.current_gpu = -1;
    EXPECT_TRUE(context.refused(solve(context), "a is on GPU 1, but the plan is for GPU 0"));
    for (const char *devices : {"1,0", "GPU-b0"}) {
        context.set("devices", devices);
        ASSERT_SUCCESS(solve(context));
    }
    context.set("devices", "2");
    EXPECT_TRUE(context.refused(solve(context), "devices names GPU 2"));
    context.set("devices", nullptr);
    fake.memory_type = 0;
    EXPECT_TRUE(context.refused(solve(context), "a is in host memory"));
}

TEST_F(Driver, DevicesNamesSlicesAndCountsGpusThatAreTooOld) {
    fake.gpu_count = 3;
    fake.gpus[2] = fake.gpus[0];
    fake.gpus[0] = {"Fake V100", 70};
    fake.gpus[1].is_slice = true;
    fake.memory_gpu = 1;
    for (const char *devices : {"1", "MIG-b0b1"}) {
        Context context{{"devices", devices}};
        ASSERT_SUCCESS(solve(context));
        EXPECT_TRUE(contains(context.last_plan, "GPU 1 (Fake A100)")) << context.log;
    }
}

TEST_F(Driver, ABusyGpuIsPassedOverForAnotherOrForTheCpu) {
    fake.current_gpu = -1;
    fake.memory_gpu = 1;
    fake.gpus[0].exclusive = fake.gpus[1].exclusive = fake.gpus[0].busy = true;
    Context context;
    ASSERT_SUCCESS(solve(context));
    fake.gpus[0].busy = false; // which must not draw the next call away from its memory
    ASSERT_SUCCESS(solve(context));
    EXPECT_EQ(context.plans_made, 1);

    fake.gpus[0].busy = fake.gpus[1].busy = true;
    Context late{{"gpu_ratio", "1"}};
    ASSERT_EQ(run(late, systems), MGSOLVE_SUCCESS);
    EXPECT_TRUE(contains(late.log, "using the CPU alone: the GPU is busy")) << late.log;
    fake.gpus[1].busy = false;
    EXPECT_EQ(solve(late), MGSOLVE_SUCCESS);
}

TEST_F(Driver, AGpuThatReachesPageableMemoryTakesIt) {
    fake.gpus[0].reaches_pageable = true;
    fake.memory_type = 0;
    Context context;
    ASSERT_SUCCESS(solve(context));
    EXPECT_TRUE(same_results(systems, systems.solved_by_reference()));
}

TEST_F(Driver, EachStreamHasItsOwnPlan) {
    Context context;
    for (uintptr_t stream : {16, 32, 16, 32})
        ASSERT_SUCCESS(solve(context, stream));
    EXPECT_EQ(context.plans_made, 2);
}

TEST_F(Driver, EightGpusInTurnWith24SizesInTurnArePlannedForOnce) {
    fake_driver_install_gpus(8);
    Context context;
    for (int round = 0; round < 3; round++)
        for (int n = 1; n <= 24; n++)
            for (fake.current_gpu = 0; fake.current_gpu < 8; fake.current_gpu++) {
                systems = Systems::random({MGS_FLOAT64, MGS_ROW_MAJOR, n, 1}, 1);
                ASSERT_SUCCESS(solve(context));
            }
    EXPECT_EQ(context.plans_made, 8 * 24);
}

TEST_F(Driver, KeptPlansAreBoundedInBytesForEachGpu) {
    fake_driver_install_gpus(2);
    ASSERT_EQ(solve(Context()), MGSOLVE_SUCCESS);
    fake.total_bytes = 8 * (3 * fake.last_allocation_bytes); // three workspaces fill an eighth
    Context context;
    const auto plans_made_by = [&](int gpu, std::initializer_list<uintptr_t> streams) {
        const int before = context.plans_made;
        fake.current_gpu = gpu;
        for (uintptr_t stream : streams)
            EXPECT_EQ(solve(context, stream), MGSOLVE_SUCCESS);
        return context.plans_made - before;
    };
    EXPECT_EQ(plans_made_by(0, {16, 17, 18}), 3);
    EXPECT_EQ(plans_made_by(1, {16, 17, 18, 16, 19}), 4);
    EXPECT_EQ(plans_made_by(0, {16, 17, 18}), 0);
    EXPECT_EQ(plans_made_by(1, {16, 18, 19}), 0);
    EXPECT_EQ(plans_made_by(1, {17}), 1);
}

TEST_F(Driver, ACapturedPlanIsNeverDropped) {
    ASSERT_EQ(solve(Context()), MGSOLVE_SUCCESS);
    fake.total_bytes = 8 * (3 * fake.last_allocation_bytes);
    Context context;
    fake.capturing = true;
    EXPECT_TRUE(context.refused(solve(context, 8), "once before the capture"));
    for (int round = 0; round < 2; round++) {
        fake.capturing = false;
        for (uintptr_t stream = 16; stream < 60; stream++)
            ASSERT_SUCCESS(solve(context, stream));
        fake.capturing = true;
        ASSERT_SUCCESS(solve(context, 8));
    }
    fake.capturing = false;
    const int objects = fake.live_objects;
    systems = Systems::random({MGS_FLOAT64, MGS_COLUMN_MAJOR, 4, 1}, 8); // whose plans are as large
    for (uintptr_t stream = 16; stream < 60; stream++)
        ASSERT_SUCCESS(solve(context, stream));
    EXPECT_EQ(fake.live_objects, objects);

    mgsolve_context_clear_cache(context);
    EXPECT_LT(fake.live_objects, objects);
    systems = Systems::random({MGS_FLOAT64, MGS_ROW_MAJOR, 4, 1}, 8);
    fake.capturing = true;
    ASSERT_SUCCESS(solve(context, 8));
}

TEST_F(Driver, AnyFailingCallIsReportedAndLeaksNothing) {
    for (int failing = 1;; failing++) {
        Context context;
        fake.calls = 0;
        fake.failing_call = failing;
        const mgsolve_code code = solve(context);
        if (fake.calls < failing) {
            ASSERT_SUCCESS(code);
            return;
        }
        EXPECT_NE(code, MGSOLVE_SUCCESS) << failing;
        EXPECT_TRUE(contains(context.message(), "failed")) << context.message();
    }
}

TEST_F(Driver, SmallHostWorkNeverStartsIt) {
    Context context;
    const mgsolve_problem problem = problem_of(systems);
    mgsolve_plan *plan = nullptr;
    ASSERT_SUCCESS(mgsolve_plan_create(context, &problem, 100, &plan));
    for (int i = 0; i < 1000; i++)
        ASSERT_SUCCESS(run(context, systems));
    EXPECT_EQ(fake.calls, 0);
}

TEST_F(Driver, WithoutAGpuOnlyAutoGoesOn) {
    fake.init_result = CUDA_ERROR_NO_DEVICE;
    Context context{{"backend", "cuda"}};
    EXPECT_TRUE(context.refused(run(context, systems), "CUDA_VISIBLE_DEVICES"));
    context.set("backend", "auto");
    context.set("gpu_ratio", "1");
    ASSERT_SUCCESS(run(context, systems));
    EXPECT_TRUE(contains(context.log, "using the CPU alone"));
    EXPECT_TRUE(same_results(systems, as_checked(systems)));
}

TEST_F(Driver, AForkedChildLeavesItsParentsGpuAlone) {
    Context context;
    ASSERT_SUCCESS(solve(context));
    const pid_t child = fork_at_rest();
    if (child == 0) {
        const int calls = fake.calls, objects = fake.live_objects;
        const bool refused = context.refused(solve(context), "forked");
        mgsolve_context_destroy(context);
        _exit(!(refused && fake.calls == calls && fake.live_objects == objects));
    }
    int outcome = -1;
    waitpid(child, &outcome, 0);
    EXPECT_EQ(outcome, 0);
}

} // namespace
