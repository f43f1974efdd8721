// mgsolve-bench, whole, on the CPU and on the fake driver.
#include "tests/support/environment.hpp"

#include <cstdio>
#include <sstream>

extern "C" {
#include "bench/bench.h"
#include "bench/peer.h"
#include "kernels/cuda/registry.h"
#include "kernels/reference/reference.h"
#include "tests/device/fake_driver.h"
}

using mgs_test::contains;

namespace {

class Bench : public testing::Test {
  protected:
    // The words are split at spaces.
    int run(const std::string &line) {
        std::vector<std::string> words{"mgsolve-bench", "--csv", scratch.path("rows.csv"), "--cache-dir",
                                       scratch.path("cache")};
        std::istringstream stream("--level device --megabytes 1 --seconds 1e-6 " + line);
        for (std::string word; stream >> word;)
            words.push_back(word);
        std::vector<char *> argv(words.size() + 1);
        for (size_t i = 0; i < words.size(); i++)
            argv[i] = words[i].data();
        testing::internal::CaptureStdout();
        testing::internal::CaptureStderr();
        const int status = mgs_bench_run(static_cast<int>(words.size()), argv.data());
        output = testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr();
        return status;
    }
    int rows_with(const std::string &part) const {
        std::istringstream csv(scratch.read("rows.csv"));
        int found = 0;
        for (std::string row; std::getline(csv, row);)
            found += contains(row, part);
        return found;
    }

    mgs_test::Scratch scratch;
    std::string output;
};

TEST_F(Bench, SweepsEveryCombinationOnTheCpuBesideItsPeers) {
    ASSERT_EQ(run("--backend cpu --n 2:4,33 --dtype all --layout all --nrhs 1,n --batch 1,37"), 0) << output;
    EXPECT_EQ(rows_with(",ok,"), 4 * 4 * 2 * 2 * 2);
    EXPECT_EQ(rows_with(",solve,complex64,column,33,33,37,"), 1);
}

TEST_F(Bench, LevelHostTimesTheLibraryAndLevelFileTheEngine) {
    const std::string cases =
        "--backend cpu --peers none --n 3,9 --dtype all --layout all --batch 70 --verbose 2 ";
    ASSERT_EQ(run(cases + "--level host"), 0) << output;
    EXPECT_EQ(rows_with(",ok,"), 2 * 4 * 2);
    EXPECT_PRED2(contains, output, "planned solve, complex64, n = 9");
    ASSERT_EQ(run(cases + "--level file --layout row --folder " + scratch.folder()), 0) << output;
    EXPECT_EQ(rows_with(",ok,"), 2 * 4);
}

TEST_F(Bench, EveryOperationRunsAtEveryLevelThatItWorksAt) {
    const std::string cases = "--backend cpu --n 5 --dtype complex64 --batch 70 --folder " + scratch.folder();
    for (int row = 0; row < MGS_OPERATIONS; row++) {
        const std::string name = mgs_operation_name(mgs_operation(row)),
                          line = cases + " --operation " + name;
        EXPECT_EQ(run(line + " --level device,host"), 0) << output;
        EXPECT_EQ(rows_with("," + name + ","), 2);
        EXPECT_EQ(run(line + " --level file"), mgs_operation_works_on_files(mgs_operation(row)) ? 0 : 2)
            << output;
    }
}

TEST_F(Bench, ShiftedAndMixedBatchesStandBesidePlainOnes) {
    const std::string cases =
        "--backend cpu --n 2:5,9 --dtype complex64 --batch 203 --operation solve,factor ";
    ASSERT_EQ(run(cases + "--shifted"), 0) << output;
    EXPECT_EQ(rows_with(",factor-shifted,"), 5);
    EXPECT_PRED2(contains, output, "plain  ratio");
    ASSERT_EQ(run(cases + "--mixed --operation stored,inverse"), 0) << output;
    EXPECT_EQ(rows_with(",ok,"), 2);
    EXPECT_EQ(rows_with(",stored-mixed,complex64,row,9,1,200,"), 1);
    EXPECT_EQ(run(cases + "--mixed --operation rcond"), 2);
}

TEST_F(Bench, BadOptionsAreExit2WithTheirCause) {
    const std::pair<const char *, const char *> cases[] = {
        {"--n 0:4", "--n: '0:4' is outside 1 to 1024"},
        {"--n", "--n needs a value"},
        {"--size 4", "unknown option '--size'"},
        {"4", "unexpected argument '4'"},
        {"--tune off,force", "--tune: tune must be auto, off or force"},
        {"--peers magma", "'magma' is not one of"},
        {"--seconds nan", "--seconds: seconds must be a number"},
        {"--stream-mod dedicated", "the nearest is '--stream-mode'"},
        {"--dry-run", "unknown option '--dry-run'"},
        {"--backend cpu --threads 2048", "is more than the"},
        {"--backend hybrid", "nothing can run here"},
        {"--backend cpu --batch 1e12 --n 1024 --nrhs 1e9", "fit in no memory"},
        {"--csv /no/such/folder/rows.csv", "cannot write '/no/such/folder/rows.csv'"}};
    for (const auto &[line, cause] : cases) {
        EXPECT_EQ(run(line), 2) << line;
        EXPECT_PRED2(contains, output, cause);
    }
}

TEST_F(Bench, ACsvFileThatCannotBeFilledIsAFailure) {
    EXPECT_EQ(run("--backend cpu --n 2 --batch 9 --csv /dev/full"), 3);
    EXPECT_PRED2(contains, output, "cannot write all of '/dev/full'");
}

TEST(BenchPeer, WrongAnswersAreCaught) {
    mgs_bench_options options{};
    options.threads = 1;
    options.megabytes = 1;
    mgs_bench bench{&options, nullptr, &mgs_level_cpu, 0, nullptr, "", 0};
    const mgs_bench_case which{{MGS_FLOAT64, MGS_ROW_MAJOR, 4, 1}, 200};
    mgs_error error;
    ASSERT_OK(mgs_level_cpu.open(&bench, &which, 1, &error));
    const auto judge = [&](void (*solve)(const mgs_batch *)) {
        const mgs_host_peer peer{true, [](const mgs_problem *) { return true; }, solve};
        mgs_measurement measurement{};
        return std::string(mgs_cpu_measure_peer(&bench, &which, &peer, &measurement, &error) ? error.message
                                                                                             : "ok");
    };
    EXPECT_EQ(judge([](const mgs_batch *share) {
                  std::vector<char> workspace(mgs_reference_workspace_bytes(&share->problem));
                  mgs_reference_solve(share, workspace.data());
              }),
              "ok");
    EXPECT_PRED2(contains, judge([](const mgs_batch *) {}), "200 systems are wrong");
    EXPECT_PRED2(contains, judge([](const mgs_batch *share) { std::fill_n(share->status, share->count, 0); }),
                 "a large residual");
    EXPECT_PRED2(contains, judge([](const mgs_batch *share) { std::fill_n(share->status, share->count, 1); }),
                 "called singular");
    mgs_level_cpu.close(&bench);
}

#ifdef MGS_TEST_FAKE_DRIVER

class BenchOnFakeGpu : public Bench {
  protected:
    void SetUp() override {
        fake_driver_reset();
    }
    void TearDown() override {
        EXPECT_EQ(fake.live_objects, 0);
    }
    fake_state &fake = *fake_driver();
    const std::string small =
        "--backend cuda --peers none --dtype float64 --n 2 --batch 10000 --kernels general ";
};

TEST_F(BenchOnFakeGpu, FiguresFollowFromTheMeasuredTimes) {
    fake.gpus[0].name = "Fake \"H200\", 100%";
    ASSERT_EQ(run(small), 0) << output;
    // A launch takes 100 ms, and a copy moves 2 GB/s in all. A system is 68 bytes and 13 1/3 operations.
    EXPECT_EQ(rows_with("\",10000,0.00133333,34,0.0034,"), 1) << scratch.read("rows.csv");
    EXPECT_EQ(rows_with("1,device,cuda,\"Fake \"\"H200\"\", 100%, driver"), 1);
}

TEST_F(BenchOnFakeGpu, AWrongKernelFailsItsRowAndTheRun) {
    const std::pair<fake_conduct, const char *> cases[] = {
        {FAKE_LAST_BIT, "x of system 9999 has other bits"},
        {FAKE_NO_STATUS, "system 0 has status"},
        {FAKE_NEVER_FLAGS, "among singular and tied systems: system 1 has status 0"},
        {FAKE_MIDDLE, "system 5000 has status -2"}};
    for (const auto &[conduct, cause] : cases) {
        fake.real_images.conduct = conduct;
        EXPECT_EQ(run(small), 3);
        EXPECT_PRED2(contains, output, cause);
        EXPECT_EQ(rows_with(",failed,"), 1);
    }
}

TEST_F(BenchOnFakeGpu, EveryOperationIsProved) {
    const std::string all = small + "--batch 500 --operation all";
    ASSERT_EQ(run(all), 0) << output;
    for (const char *operation : {",solve,", ",inverse,", ",logdet,", ",factor,", ",stored,"})
        EXPECT_EQ(rows_with(operation), 1) << operation;
    fake.real_images.conduct = FAKE_LAST_BIT;
    EXPECT_EQ(run(all), 3);
    EXPECT_EQ(rows_with(",failed,"), MGS_OPERATIONS);
}

TEST_F(BenchOnFakeGpu, TheChosenKernelIsTimedThroughTheLibrary) {
    fake_driver_install_gpus(2);
    const int status = run(small + "--kernels chosen --batch 500 --operation all --device 1 --verbose 2");
    if (contains(output, "NVRTC is not on the library path"))
        GTEST_SKIP() << output;
    ASSERT_EQ(status, 0) << output;
    EXPECT_EQ(rows_with("\",200000,"), MGS_OPERATIONS) << output; // one launch of 100 ms
    EXPECT_PRED2(contains, output, "planned stored, float64, n = 2");
    EXPECT_PRED2(contains, output, "on GPU 1");
}

TEST_F(BenchOnFakeGpu, ADroppedDefaultIsNotHiddenBehindTheGeneralKernel) {
    fake.real_images.conduct = FAKE_LAST_BIT;
    EXPECT_EQ(run(small + "--kernels chosen"), 3);
    EXPECT_PRED2(contains, output, "the default kernel cannot be used");
}

TEST_F(BenchOnFakeGpu, ARowTooLargeForTheCardLeavesTheOthers) {
    EXPECT_EQ(run(small + "--batch 1e9,10"), 3);
    EXPECT_PRED2(contains, output, "cannot allocate 32000000000 bytes");
    EXPECT_EQ(rows_with(",ok,"), 1);
}

TEST_F(BenchOnFakeGpu, EveryCandidateGetsARow) {
    const mgs_problem problem{MGS_FLOAT64, MGS_ROW_MAJOR, 2, 1};
    mgs_gpu_info gpus[MGS_MAX_GPUS];
    int count = 0;
    mgs_error error;
    ASSERT_OK(mgs_device_list(gpus, &count, &error));
    mgs_variant variants[MGS_MAX_VARIANTS];
    const int status = run(small + "--kernels all");
    if (contains(output, "NVRTC is not on the library path"))
        GTEST_SKIP() << output;
    ASSERT_EQ(status, 0) << output;
    EXPECT_EQ(rows_with(",ok,"), mgs_registry_list(&problem, &gpus[0].limits, variants) + 1);
}

TEST_F(BenchOnFakeGpu, AMissingGpuIsSkippedUnlessItWasAskedFor) {
    fake.gpu_count = 0;
    EXPECT_EQ(run("--n 2 --batch 9"), 0) << output;
    EXPECT_PRED2(contains, output, "backend cuda skipped: the NVIDIA driver shows no GPU");
    EXPECT_EQ(run(small), 2);
}

#endif

} // namespace
