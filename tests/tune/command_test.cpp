// `mgsolve tune` on the fake driver with the real NVRTC, and the lists that it takes.
#include "tests/support/environment.hpp"

#include <filesystem>

extern "C" {
#include "cli/command_tune.h"
#include "device/nvrtc.h"
#include "tests/device/fake_driver.h"
#include "tune/sweep.h"
}

using mgs_test::contains;

namespace {

std::string sizes(const char *text) {
    mgs_sweep list;
    mgs_error error;
    if (mgs_sweep_numbers("--n", text, 1, 1000000, &list, &error) != MGS_OK)
        return error.message;
    std::string values;
    for (int i = 0; i < list.count; i++)
        values += std::to_string(list.value[i]) + " ";
    return values;
}

TEST(Sweep, ReadsNumbersAndRanges) {
    EXPECT_EQ(sizes("54,4,8,4"), "54 4 8 ");
    EXPECT_EQ(sizes("1:3,8:25:8,1e6,5:6:1e300"), "1 2 3 8 16 24 1000000 5 ");
}

TEST(Sweep, NamesWhatIsWrong) {
    for (const char *text :
         {"", "4,", ",4", "4:", "8:4", "1:9:0", "1:2:3:4", "1.5", "4x", "nan", "inf", "n", "1-32"})
        EXPECT_PRED2(contains, sizes(text), "is not a whole number or a rising range") << text;
    EXPECT_EQ(sizes("4,0:3"), "--n: '0:3' is outside 1 to 1000000");
    EXPECT_EQ(sizes("1e30"), "--n: '1e30' is outside 1 to 1000000");
    EXPECT_EQ(sizes("1:2000"), "--n: more than 1024 values");
}

class Command : public testing::Test {
  protected:
    void SetUp() override {
        fake_driver_reset();
    }
    int run(std::vector<std::string> words) {
        words.insert(words.begin(), {"tune", "--cache-dir", folder});
        std::vector<char *> argv;
        argv.reserve(words.size());
        for (std::string &word : words)
            argv.push_back(word.data());
        testing::internal::CaptureStdout();
        testing::internal::CaptureStderr();
        const int status = mgs_command_tune(static_cast<int>(argv.size()), argv.data());
        output = testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr();
        return status;
    }
    int count(const std::string &part) const {
        int found = 0;
        for (size_t at = output.find(part); at != std::string::npos; at = output.find(part, at + 1))
            found++;
        return found;
    }

    fake_state &fake = *fake_driver();
    mgs_test::Scratch scratch;
    std::string folder = scratch.path("cache"), output;
};

TEST_F(Command, TunesOnceUnlessForced) {
    mgs_nvrtc *nvrtc = nullptr;
    mgs_error error;
    if (mgs_nvrtc_open(&nvrtc, &error) != MGS_OK)
        GTEST_SKIP() << error.message;
    mgs_nvrtc_close(nvrtc);

    ASSERT_EQ(run({"--n", "2", "--dtype", "float32"}), 0) << output;
    EXPECT_GT(fake.events_recorded, 0);
    EXPECT_EQ(count("dropped"), 0) << output;
    fake.events_recorded = 0;
    ASSERT_EQ(run({"--n", "2", "--dtype", "float32"}), 0) << output;
    EXPECT_EQ(fake.events_recorded, 0);
    fake.real_images.conduct = FAKE_LAST_BIT;
    EXPECT_EQ(run({"--n", "2", "--dtype", "float32", "--force"}), 3);
    EXPECT_PRED2(contains, output, "1 of the kernels could not be tuned");
}

TEST_F(Command, CoversEveryCombinationOnceForEachModel) {
    fake.gpu_count = 3;
    fake.gpus[1] = fake.gpus[0];
    fake.gpus[2] = {"Fake A100", 80};
    ASSERT_EQ(
        run({"--n", "4:6", "--dtype", "ALL", "--nrhs", "1,n", "--batch-axis", "first,last", "--dry-run"}), 0)
        << output;
    EXPECT_EQ(count("not run"), 2 * 3 * 4 * 2 * 2);
    EXPECT_EQ(count("complex64  n 5    nrhs 5    batch axis last"), 2) << output;
    EXPECT_EQ(count("GPU 1"), 0);
    ASSERT_EQ(run({"--n", "4", "--devices", "GPU-b0b1", "--dry-run"}), 0) << output;
    EXPECT_EQ(count("GPU "), 1);
    EXPECT_EQ(count("GPU 1"), 1);
    EXPECT_EQ(scratch.entries(), 0);
}

TEST_F(Command, DevicesCountsGpusThatAreTooOld) {
    fake.gpu_count = 3;
    fake.gpus[2] = fake.gpus[0];
    fake.gpus[0] = {"Fake V100", 70};
    fake.gpus[1] = {"Fake A100", 80};
    ASSERT_EQ(run({"--n", "4", "--devices", "1", "--dry-run"}), 0) << output;
    EXPECT_EQ(count("GPU 1, Fake A100"), 1) << output;
}

TEST_F(Command, ABusyGpuIsPassedOverForAnotherOfItsModel) {
    fake.gpu_count = 2;
    fake.gpus[0].exclusive = true;
    fake.gpus[1] = fake.gpus[0];
    fake.gpus[0].busy = true;
    run({"--n", "1", "--tune", "off"});
    EXPECT_EQ(count("GPU 1, Fake H200; cache"), 1) << output;
    fake.gpus[1].busy = true;
    EXPECT_EQ(run({"--n", "1", "--tune", "off"}), 3);
    EXPECT_PRED2(contains, output, "the GPU is busy");
    EXPECT_EQ(fake.live_objects, 0);
}

TEST_F(Command, TakesTheProblemFromAConfiguration) {
    const std::string file = scratch.write("job.conf", "n: 54\ndtype: \"complex128\"\nnrhs: 3\n");
    ASSERT_EQ(run({"-c", file, "--nrhs", "2", "--dry-run"}), 0) << output;
    EXPECT_EQ(count("complex128 n 54   nrhs 2 "), 1) << output;
}

TEST_F(Command, BadInputIsExit2WithItsCause) {
    const std::pair<std::vector<std::string>, std::string> cases[] = {
        {{}, "--n 4,8,54"},
        {{"--n", "1025"}, "outside 1 to 1024"},
        {{"--n", "4", "--dtype", "float16"}, "'float16' is not one of: float32, float64"},
        {{"--n", "4", "--devices", "0-1"}, "devices names GPU 1"},
        {{"--n", "4", "--cache-dir", scratch.write("file", "")}, "the kernel cache cannot be written"}};
    for (const auto &[words, cause] : cases) {
        EXPECT_EQ(run(words), 2) << cause;
        EXPECT_PRED2(contains, output, cause);
    }
    fake.gpu_count = 0;
    EXPECT_EQ(run({"--n", "4"}), 2);
    EXPECT_PRED2(contains, output, "tune needs a GPU");
}

} // namespace
