// What the policy decides as the work grows. A float64 system of n = 16 is reckoned at about 0.6 µs on one
// core.
#include <gtest/gtest.h>

extern "C" {
#include "plan/policy.h"
}

namespace {

class Policy : public testing::Test {
  protected:
    Policy() {
        mgs_config_defaults(&config);
    }

    mgs_plan_request request(int64_t count, double systems) {
        mgs_plan_request made{};
        made.spec.problem = {MGS_FLOAT64, MGS_ROW_MAJOR, 16, 1};
        made.options = &config.execution;
        made.devices = config.placement.devices;
        made.count = count;
        made.systems = systems;
        return made;
    }

    bool wants_gpu(int64_t count, double systems, int cores, bool gpu_is_open = false) {
        mgs_plan_request asked = request(count, systems);
        asked.gpu_is_open = gpu_is_open;
        return mgs_policy_wants_gpu(&asked, cores);
    }

    mgs_config config;
};

TEST_F(Policy, AGpuNeedsLongBatchesAndEnoughOfThem) {
    EXPECT_TRUE(wants_gpu(10000, 1e6, 1));
    EXPECT_FALSE(wants_gpu(10000, 1e6, 2));
    EXPECT_TRUE(wants_gpu(10000, 1e6, 2, true));
    EXPECT_FALSE(wants_gpu(1000, 1e12, 1, true));
}

TEST_F(Policy, OptionsOverruleTheAmountOfWork) {
    config.execution.gpu_ratio = 0;
    EXPECT_FALSE(wants_gpu(1000000, 1e12, 1));
    config.execution.backend = MGS_BACKEND_CUDA;
    EXPECT_TRUE(wants_gpu(1, 1, 64));
}

TEST_F(Policy, CallsAddUpToAGpuButAPlacedRankKeepsWhatItWasGiven) {
    const mgs_plan_request earlier = request(10000, 1e6);
    mgs_plan_request call = request(10000, 10000), job = call;
    EXPECT_TRUE(mgs_policy_outgrows(&call, &earlier, 1) && call.wants_gpu);
    const mgs_placement placement{};
    job.placement = &placement;
    EXPECT_FALSE(mgs_policy_outgrows(&job, &earlier, 1));
}

TEST_F(Policy, BuffersGrowOnlyForOverTwiceTheSystems) {
    const mgs_plan_request earlier = request(100, 100);
    for (int64_t count : {1, 200, 202}) {
        mgs_plan_request next = request(count, double(count));
        EXPECT_EQ(mgs_policy_outgrows(&next, &earlier, 1), count == 202) << count;
    }
}

} // namespace
