// The tuner on the fake driver, with a compiler whose kernels behave as a test says.
#pragma once

#include "tests/device/gpu.hpp"

#include <atomic>
#include <cstring>
#include <filesystem>
#include <mutex>
#include <vector>

extern "C" {
#include "base/clock.h"
#include "kernels/cuda/registry.h"
#include "tests/device/fake_driver.h"
#include "tune/tune.h"
}

namespace mgs_test {

class TunerRig : public testing::Test {
  protected:
    // The first candidate, which is the default; the second, which is faster; and all others, which are
    // slower.
    enum Role { first, second, others };

    void SetUp() override {
        fake_driver_reset();
        current = this;
        const Gpu gpu;
        ASSERT_TRUE(gpu.device) << gpu.error.message;
        mgs_variant variants[MGS_MAX_VARIANTS];
        ASSERT_GE(mgs_registry_list(&request.problem, &gpu.device->info.limits, variants), 2);
        for (const Role role : {first, second}) {
            char name[MGS_VARIANT_NAME_BYTES];
            mgs_registry_name(&request.problem, &variants[role], name);
            names[role] = name;
            char *source = mgs_registry_source(&request.problem, &variants[role]);
            sources[role] = source;
            free(source);
        }
        ASSERT_NE(sources[first], sources[second]);
    }
    void TearDown() override {
        EXPECT_EQ(fake.live_objects, 0);
    }

    // The name of the kernel that a new job would run, or the error.
    std::string choose(mgs_tune_mode mode, mgs_tuning_level level = MGS_TUNING_LEVEL_BACKGROUND) const {
        mgs_tune_request job = request;
        job.mode = mode;
        job.level = level;
        Gpu gpu;
        mgs_bytes choice{};
        mgs_solver *solver = nullptr;
        if (gpu.device && mgs_tune_choose(gpu.device, &job, &choice, &gpu.error) == MGS_OK)
            mgs_tune_load(gpu.device, &job.problem, &choice, &solver, &gpu.error);
        std::string name = solver ? mgs_solver_name(solver) : std::string("error: ") + gpu.error.message;
        mgs_solver_close(solver);
        free(choice.data);
        return name.rfind("general", 0) == 0 ? "general" : name;
    }

    std::vector<std::filesystem::path> cache_files(const std::string &extension = "") const {
        std::vector<std::filesystem::path> files;
        for (const auto &entry : std::filesystem::directory_iterator(folder))
            if (extension.empty() || entry.path().extension() == extension)
                files.push_back(entry.path());
        return files;
    }

    static mgs_code open_compiler(mgs_nvrtc **nvrtc, mgs_error *error) {
        current->opens++;
        if (!current->has_compiler)
            return mgs_error_set(error, MGS_FAILED, "NVRTC is not here");
        *nvrtc = &current->nvrtc;
        return MGS_OK;
    }
    static mgs_code compile(const mgs_nvrtc *, const char *source, int, mgs_bytes *image, mgs_error *error) {
        current->compilations++;
        if (current->while_compiling)
            current->while_compiling(*current);
        const Role role = source == current->sources[first]    ? first
                          : source == current->sources[second] ? second
                                                               : others;
        if (!current->compiles[role])
            return mgs_error_set(error, MGS_FAILED, "syntax error");
        *image = {malloc(sizeof(fake_image)), sizeof(fake_image)};
        std::memcpy(image->data, &current->images[role], sizeof(fake_image));
        return MGS_OK;
    }
    static void note(void *, mgs_log_level, const char *line) {
        const std::lock_guard<std::mutex> lock(current->mutex);
        current->notes.emplace_back(line);
    }

  public:
    static inline TunerRig *current = nullptr;
    fake_state &fake = *fake_driver();
    fake_image images[3] = {
        {"fake", FAKE_CORRECT, 20}, {"fake", FAKE_CORRECT, 10}, {"fake", FAKE_CORRECT, 30}};
    bool compiles[3] = {true, true, true}, has_compiler = true;
    void (*while_compiling)(TunerRig &rig) = nullptr;
    std::string names[2], sources[2];
    std::atomic<int> opens{0}, compilations{0};
    std::mutex mutex;
    std::vector<std::string> notes;

    Scratch scratch;
    std::string folder = scratch.path("a 100% \"new\"/caché");
    mgs_nvrtc nvrtc{};
    mgs_compiler compiler{open_compiler, compile, [](mgs_nvrtc *) {}};
    mgs_log log{MGS_LOG_NOTE, note, nullptr};
    mgs_tune_request request{{MGS_FLOAT64, MGS_ROW_MAJOR, 12, 1},
                             MGS_TUNE_AUTO,
                             folder.c_str(),
                             MGS_TUNING_LEVEL_BACKGROUND,
                             2,
                             &log,
                             false,
                             0,
                             &compiler};
};

} // namespace mgs_test
