// Compiling in the background, with the stand-in driver and a compiler that ends only when a test says so.
#include "tests/api/mixed.hpp"

#include <cuda.h>
#include <fcntl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <functional>

extern "C" {
#include "tests/device/fake_driver.h"
#include "tests/device/fake_nvrtc.h"
}

using namespace mgs_test;
namespace fs = std::filesystem;

namespace {

bool eventually(const std::function<bool()> &condition) {
    for (int naps = 0; naps < 30000; naps++, usleep(1000))
        if (condition())
            return true;
    return false;
}

class Background : public testing::Test {
  protected:
    Background() {
        fake_driver_reset();
        fake.free_bytes = 1 << 18;
        fake.memory_type = CU_MEMORYTYPE_DEVICE;
        fake_nvrtc_use(scratch.folder().c_str());
    }
    void TearDown() override {
        fake_nvrtc_use(nullptr);
        EXPECT_EQ(fake.live_objects, 0);
        EXPECT_EQ(fake.calls_that_end_captures, 0);
        EXPECT_EQ(fake.capture_mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
    }

    bool solves(mgsolve_context *context) const {
        Systems systems = input;
        const mgsolve_problem problem = problem_of(systems, MGSOLVE_DEVICE);
        const mgsolve_batch batch = batch_of(systems);
        return mgsolve_run(context, &problem, &batch) == MGSOLVE_SUCCESS && same_results(systems, expected);
    }
    testing::AssertionResult solves_until(const Context &context, const char *words) const {
        bool right = true;
        if (eventually([&] { return !(right = solves(context)) || contains(context.log, words); }) && right)
            return testing::AssertionSuccess();
        return testing::AssertionFailure() << context.message() << "\n" << context.log;
    }
    // Another test's compiler may have the place for a while.
    bool starts_compiler(const Context &context) const {
        return solves_until(context, "in the background") && eventually([&] { return compilations() > 0; });
    }

    void finish_compiling(fake_conduct conduct = FAKE_CORRECT, size_t bytes = sizeof(fake_image)) const {
        const fake_image image = {"fake", conduct, 1};
        fs::rename(scratch.write("part", std::string(reinterpret_cast<const char *>(&image), bytes)),
                   scratch.path("image"));
    }
    long compilations() const {
        const std::string lines = fs::exists(scratch.path("started")) ? scratch.read("started") : "";
        return std::count(lines.begin(), lines.end(), '\n');
    }
    bool is_cached(const char *extension) const {
        const fs::directory_iterator files(cache);
        return std::any_of(begin(files), end(files), [&](const fs::directory_entry &file) {
            return file.path().extension() == extension;
        });
    }

    fake_state &fake = *fake_driver();
    const Scratch scratch;
    const std::string cache = scratch.path("cache");
    const Systems input = Systems::random({MGS_FLOAT64, MGS_ROW_MAJOR, 4, 1}, 8);
    const Systems expected = input.solved_by_reference();
};

TEST_F(Background, CallsGoOnWhileItCompilesAndThenSwitch) {
    Context context{{"cache_dir", cache.c_str()}};
    ASSERT_TRUE(starts_compiler(context));
    EXPECT_TRUE(contains(context.last_plan, "general"));
    const int modules = fake.modules_loaded;
    finish_compiling();
    ASSERT_TRUE(solves_until(context, "switched to the kernel fused"));
    EXPECT_EQ(fake.modules_loaded, modules + 1); // the general kernel stays, for the graphs that have it
    EXPECT_EQ(context.plans_made, 1);
    fake.failing_call = fake.calls + 1;
    EXPECT_FALSE(solves(context));
    EXPECT_TRUE(contains(context.message(), "last kernel: fused")) << context.message();

    Context later{{"cache_dir", cache.c_str()}};
    ASSERT_TRUE(solves(later));
    EXPECT_TRUE(contains(later.log, "took the default kernel fused")) << later.log;
    EXPECT_EQ(compilations(), 1);
}

TEST_F(Background, AProgramEndsAtOnceAndStillFillsTheCache) {
    int ends[2];
    ASSERT_EQ(pipe(ends), 0);
    std::fflush(stdout);
    const pid_t program = fork_at_rest();
    if (program == 0) {
        dup2(ends[1], STDOUT_FILENO);
        close(STDIN_FILENO);
        const bool started = starts_compiler(Context{{"cache_dir", cache.c_str()}});
        const bool is_childless = wait(nullptr) == -1;
        _exit(!(started && is_childless));
    }
    close(ends[1]);
    char byte = 0;
    EXPECT_EQ(read(ends[0], &byte, 1), 0); // the compiler holds none of the program's files
    close(ends[0]);
    int outcome = -1;
    waitpid(program, &outcome, 0);
    ASSERT_EQ(outcome, 0);

    finish_compiling();
    ASSERT_TRUE(eventually([&] { return is_cached(".code"); }));
    fake_nvrtc_use(nullptr);
    Context next{{"cache_dir", cache.c_str()}};
    ASSERT_TRUE(solves(next));
    EXPECT_TRUE(contains(next.last_plan, "fused")) << next.log;
    EXPECT_TRUE(is_cached(".default"));
}

TEST_F(Background, AllWhoWantAKernelShareOneCompiler) {
    Context first{{"cache_dir", cache.c_str()}}, second{{"cache_dir", cache.c_str()}};
    ASSERT_TRUE(starts_compiler(first));
    ASSERT_TRUE(solves(second));
    finish_compiling();
    EXPECT_TRUE(solves_until(second, "switched to"));
    EXPECT_TRUE(solves_until(first, "switched to"));
    EXPECT_EQ(compilations(), 1);
}

TEST_F(Background, ACaptureOnlyLaunches) {
    Context context{{"cache_dir", cache.c_str()}};
    ASSERT_TRUE(starts_compiler(context));
    finish_compiling();
    ASSERT_TRUE(eventually([&] { return is_cached(".code"); }));
    const int modules = fake.modules_loaded;
    fake.capturing = true;
    for (int call = 0; call < 50; call++, usleep(1000))
        ASSERT_TRUE(solves(context));
    EXPECT_EQ(fake.modules_loaded, modules);
    fake.capturing = false;
    EXPECT_TRUE(solves_until(context, "switched to"));

    fake.capturing = true; // a later graph gets the better kernel
    fake.failing_call = fake.calls + 2;
    EXPECT_FALSE(solves(context));
    EXPECT_TRUE(contains(context.message(), "last kernel: fused")) << context.message();
}

TEST_F(Background, AForkedChildLeavesTheCompilerToItsParent) {
    Context context;
    ASSERT_TRUE(starts_compiler(context));
    const pid_t child = fork_at_rest();
    if (child == 0) {
        Systems systems = input;
        const bool solved = run(context, systems) == MGSOLVE_SUCCESS && same_results(systems, expected);
        mgsolve_context_destroy(context);
        _exit(!solved);
    }
    int outcome = -1;
    waitpid(child, &outcome, 0);
    EXPECT_EQ(outcome, 0);
    finish_compiling();
    EXPECT_TRUE(solves_until(context, "switched to"));
}

TEST_F(Background, AKernelWithOtherBitsIsNeverUsedAndItsCodeIsReplaced) {
    finish_compiling(FAKE_LAST_BIT);
    Context context{{"cache_dir", cache.c_str()}};
    ASSERT_TRUE(solves_until(context, "other bits"));
    EXPECT_TRUE(solves(context));
    EXPECT_FALSE(contains(context.log, "switched to") || is_cached(".default"));

    finish_compiling();
    Context later{{"cache_dir", cache.c_str()}};
    EXPECT_TRUE(solves_until(later, "switched to"));
    EXPECT_EQ(compilations(), 2);
}

TEST_F(Background, ACompilerThatIsMissingFailsOrDiesIsANote) {
    Context killed, failed, lacking;
    ASSERT_TRUE(starts_compiler(killed));
    ASSERT_EQ(kill(std::stoi(scratch.read("started")), SIGKILL), 0);
    EXPECT_TRUE(solves_until(killed, "the compiler's process died"));
    finish_compiling(FAKE_CORRECT, 0);
    EXPECT_TRUE(solves_until(failed, "syntax error"));
    fake_nvrtc_use(nullptr);
    EXPECT_TRUE(solves_until(lacking, "the general kernel runs, which is slower: libnvrtc"));
}

TEST_F(Background, ItSwitchesWithoutACacheThatCanBeWritten) {
    finish_compiling();
    Context context{{"cache_dir", scratch.write("file", "").c_str()}};
    EXPECT_TRUE(solves_until(context, "switched to"));
    EXPECT_TRUE(contains(context.log, "the kernel cache cannot be written")) << context.log;
}

TEST_F(Background, EachOfMixedSizesSwitches) {
    finish_compiling();
    Context context;
    const Mixed mixed(small, MGS_OPERATION_SOLVE, {2, 3, 5}, 3);
    const mgsolve_problem problem = mixed.problem(MGSOLVE_DEVICE);
    EXPECT_TRUE(eventually([&] {
        Mixed::Arrays arrays = mixed.before;
        const mgsolve_batch batch = mixed.batch_on(arrays);
        EXPECT_EQ(mgsolve_run(context, &problem, &batch), MGSOLVE_SUCCESS);
        EXPECT_TRUE(mixed.is_right(arrays));
        const auto switched = [&](int n) {
            return contains(context.log, "to the kernel fused n=" + std::to_string(n));
        };
        return switched(2) && switched(3) && switched(5);
    })) << context.log;
}

} // namespace
