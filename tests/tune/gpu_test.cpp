// Real tuning on a real GPU.
#include "tests/device/gpu.hpp"

extern "C" {
#include "tune/scratch_batch.h"
#include "tune/tune.h"
}

namespace {

TEST(OnGpu, ATunedKernelHasTheReferencesBitsAndIsFoundAgain) {
    mgs_test::Gpu gpu;
    if (!gpu.device)
        SKIP_WITHOUT_GPU(gpu.error.message);
    const mgs_test::Scratch cache;
    const mgs_log log{MGS_LOG_NOTE, [](void *, mgs_log_level, const char *line) { ADD_FAILURE() << line; },
                      nullptr};
    mgs_error error;
    for (const mgs_problem problem :
         {mgs_problem{MGS_FLOAT32, MGS_ROW_MAJOR, 7, 1}, {MGS_COMPLEX64, MGS_COLUMN_MAJOR, 40, 3}}) {
        std::string choices[2];
        for (const int cached : {0, 1}) {
            const mgs_tune_request request{problem,
                                           cached ? MGS_TUNE_AUTO : MGS_TUNE_FORCE,
                                           cache.folder().c_str(),
                                           MGS_TUNING_LEVEL_BACKGROUND,
                                           16,
                                           &log,
                                           true,
                                           0,
                                           nullptr};
            mgs_bytes choice{};
            ASSERT_OK(mgs_tune_choose(gpu.device, &request, &choice, &error));
            choices[cached].assign(static_cast<char *>(choice.data),
                                   static_cast<char *>(choice.data) + choice.size);
            mgs_solver *solver = nullptr;
            ASSERT_OK(mgs_tune_load(gpu.device, &problem, &choice, &solver, &error));
            free(choice.data);
            mgs_scratch_batch scratch_batch;
            ASSERT_OK(mgs_scratch_batch_open(&scratch_batch, gpu.device, &problem, 1001, true, &error));
            EXPECT_EQ(mgs_scratch_batch_prove(&scratch_batch, solver, &error), MGS_OK) << error.message;
            mgs_scratch_batch_close(&scratch_batch);
            mgs_solver_close(solver);
        }
        EXPECT_TRUE(choices[0] == choices[1]);
    }
}

} // namespace
