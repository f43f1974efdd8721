#include "tests/tune/rig.hpp"

extern "C" {
#include "tune/tune.h"
}

using mgs_test::contains;

namespace {

using Tuner = mgs_test::TunerRig;

TEST_F(Tuner, ForceKeepsTheFastestAndAShortJobThenGetsItWithoutACompiler) {
    EXPECT_EQ(choose(MGS_TUNE_FORCE), names[second]);
    opens = fake.solves = 0;
    EXPECT_EQ(choose(MGS_TUNE_AUTO), names[second]);
    EXPECT_EQ(choose(MGS_TUNE_AUTO, MGS_TUNING_LEVEL_TUNE), names[second]);
    EXPECT_EQ(opens, 0);
    EXPECT_EQ(fake.solves, 0);
    EXPECT_TRUE(notes.empty()) << notes[0];
}

TEST_F(Tuner, ForceTimesAgainWithTheCachedCodeAndMayPickTheGeneralKernel) {
    choose(MGS_TUNE_FORCE);
    compilations = 0;
    fake.real_images.milliseconds = 5;
    EXPECT_EQ(choose(MGS_TUNE_FORCE), "general");
    EXPECT_EQ(compilations, 0);
    fake.solves = 0;
    EXPECT_EQ(choose(MGS_TUNE_AUTO, MGS_TUNING_LEVEL_TUNE), "general");
    EXPECT_EQ(fake.solves, 0);
}

TEST_F(Tuner, OffCompilesTheDefaultOnceAndTimesNothing) {
    EXPECT_EQ(choose(MGS_TUNE_OFF), names[first]);
    EXPECT_EQ(choose(MGS_TUNE_OFF), names[first]);
    EXPECT_EQ(choose(MGS_TUNE_AUTO), names[first]);
    EXPECT_EQ(compilations, 1);
    EXPECT_EQ(fake.events_recorded, 0);
    EXPECT_EQ(choose(MGS_TUNE_AUTO, MGS_TUNING_LEVEL_TUNE), names[second]);
    EXPECT_EQ(choose(MGS_TUNE_OFF), names[first]);
}

TEST_F(Tuner, AutoNeitherCompilesNorRunsAnything) {
    EXPECT_EQ(choose(MGS_TUNE_AUTO), "general");
    EXPECT_EQ(compilations, 0);
    EXPECT_EQ(fake.solves, 0);
    EXPECT_EQ(scratch.entries(), 0);
}

TEST_F(Tuner, ACandidateThatCannotLaunchOrGivesOtherBitsIsDroppedAndLogged) {
    for (const fake_conduct conduct :
         {FAKE_UNLOADABLE, FAKE_TOO_LARGE, FAKE_REFUSED, FAKE_LAST_BIT, FAKE_NO_STATUS, FAKE_NEVER_FLAGS}) {
        SCOPED_TRACE(conduct);
        std::filesystem::remove_all(folder);
        notes.clear();
        images[second].conduct = conduct;
        EXPECT_EQ(choose(MGS_TUNE_FORCE), names[first]);
        ASSERT_EQ(notes.size(), 1U);
        EXPECT_PRED2(contains, notes[0], "dropped the kernel " + names[second]);
    }
}

TEST_F(Tuner, ACandidateThatDoesNotCompileIsDroppedAndLogged) {
    compiles[second] = false;
    EXPECT_EQ(choose(MGS_TUNE_FORCE), names[first]);
    ASSERT_EQ(notes.size(), 1U);
    EXPECT_PRED2(contains, notes[0], "syntax error");
}

TEST_F(Tuner, ADefaultThatGivesOtherBitsIsNeverUsed) {
    images[first].conduct = FAKE_LAST_BIT;
    EXPECT_EQ(choose(MGS_TUNE_OFF), "general");
    EXPECT_EQ(choose(MGS_TUNE_OFF), "general");
    EXPECT_EQ(compilations, 2); // the second job tries the cached code, and then compiles afresh
    ASSERT_EQ(notes.size(), 3U);
    EXPECT_PRED2(contains, notes[2], "other bits");
}

TEST_F(Tuner, AFaultInAKernelIsAnErrorThatNamesIt) {
    images[second].conduct = FAKE_FAULTS;
    const std::string result = choose(MGS_TUNE_FORCE);
    EXPECT_PRED2(contains, result, "error: while trying the kernel " + names[second]);
    EXPECT_PRED2(contains, result, "CUDA_ERROR_ILLEGAL_ADDRESS");
    EXPECT_TRUE(cache_files(".tuned").empty());
}

TEST_F(Tuner, IfNoKernelHasTheRightBitsNoneIsChosen) {
    fake.real_images.conduct = images[first].conduct = images[second].conduct = images[others].conduct =
        FAKE_LAST_BIT;
    EXPECT_PRED2(contains, choose(MGS_TUNE_FORCE), "error: no kernel works on this GPU");
}

TEST_F(Tuner, AnyFailedDriverCallIsReportedAndLeaksNothing) {
    fake.free_bytes = 32 << 10;
    compiles[others] = false;
    log.verbosity = 0;
    choose(MGS_TUNE_FORCE);
    for (int k = fake.calls; k > 0; k--) {
        fake.calls = 0;
        fake.failing_call = k;
        const std::string result = choose(MGS_TUNE_FORCE);
        EXPECT_TRUE(result == names[first] || result == names[second] || result == "general" ||
                    contains(result, " failed at "))
            << result;
        ASSERT_EQ(fake.live_objects, 0) << "call " << k;
    }
}

TEST_F(Tuner, WithoutNvrtcTheGeneralKernelRunsAndOneNoteSaysSo) {
    has_compiler = false;
    EXPECT_EQ(choose(MGS_TUNE_FORCE), "general");
    ASSERT_EQ(notes.size(), 1U);
    EXPECT_PRED2(contains, notes[0], "NVRTC is not here");
    request.must_cache = true;
    EXPECT_EQ(choose(MGS_TUNE_FORCE), "error: NVRTC is not here");
    has_compiler = true;
    EXPECT_EQ(choose(MGS_TUNE_AUTO, MGS_TUNING_LEVEL_TUNE), names[second]);
}

TEST_F(Tuner, WithoutRoomForScratchDataNothingIsKept) {
    fake.free_bytes = 100;
    EXPECT_EQ(choose(MGS_TUNE_FORCE), "general");
    EXPECT_EQ(notes.size(), 1U);
    EXPECT_TRUE(cache_files(".tuned").empty());
}

TEST_F(Tuner, ASpentBudgetStillGivesTheDefault) {
    request.budget_seconds = 1e-12;
    EXPECT_EQ(choose(MGS_TUNE_FORCE), names[first]);
    EXPECT_EQ(compilations, 1);
}

TEST_F(Tuner, CandidatesCompileSideBySide) {
    request.budget_seconds = 1000;
    while_compiling = [](TunerRig &rig) {
        for (int wait = 0; wait < 20000 && rig.compilations < 2; wait++)
            mgs_clock_sleep(0.001);
        EXPECT_GE(rig.compilations, 2);
    };
    EXPECT_EQ(choose(MGS_TUNE_FORCE), names[second]);
}

TEST_F(Tuner, AChoiceLoadsWithoutTheCacheButOnlyForItsProblem) {
    const mgs_test::Gpu gpu;
    mgs_error error;
    mgs_bytes choice{};
    mgs_solver *solver = nullptr;
    request.mode = MGS_TUNE_FORCE;
    ASSERT_OK(mgs_tune_choose(gpu.device, &request, &choice, &error));
    std::filesystem::remove_all(folder);
    ASSERT_OK(mgs_tune_load(gpu.device, &request.problem, &choice, &solver, &error));
    EXPECT_EQ(mgs_solver_name(solver), names[second]);
    mgs_solver_close(solver);
    const mgs_bytes cut{choice.data, 10};
    EXPECT_EQ(mgs_tune_load(gpu.device, &request.problem, &cut, &solver, &error), MGS_FAILED);
    for (int i = 0; i < 64; i++) { // the problem and the variant
        static_cast<unsigned char *>(choice.data)[i] ^= 0x50;
        EXPECT_EQ(mgs_tune_load(gpu.device, &request.problem, &choice, &solver, &error), MGS_FAILED) << i;
        static_cast<unsigned char *>(choice.data)[i] ^= 0x50;
    }
    request.problem.layout = MGS_COLUMN_MAJOR;
    EXPECT_EQ(mgs_tune_load(gpu.device, &request.problem, &choice, &solver, &error), MGS_FAILED);
    free(choice.data);
}

} // namespace
