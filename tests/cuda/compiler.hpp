// Compiles variants on all cores, each source once.
#pragma once

#include "tests/support/environment.hpp"
#include "tests/support/systems.hpp"

extern "C" {
#include "device/nvrtc.h"
#include "kernels/cuda/registry.h"
}

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

namespace mgs_test {

struct Case {
    mgs_problem problem;
    mgs_variant variant;

    std::string name() const {
        char text[MGS_VARIANT_NAME_BYTES];
        mgs_registry_name(&problem, &variant, text);
        return describe(problem) + ", " + text;
    }
};

inline std::vector<Case> candidates(const mgs_problem &problem, const mgs_gpu_limits &limits) {
    mgs_variant variants[MGS_MAX_VARIANTS];
    std::vector<Case> cases(mgs_registry_list(&problem, &limits, variants));
    for (size_t i = 0; i < cases.size(); i++)
        cases[i] = {problem, variants[i]};
    return cases;
}

inline void on_all_cores(size_t count, const std::function<void(size_t)> &body) {
    std::atomic<size_t> next{0};
    std::vector<std::thread> threads(std::max(1U, std::thread::hardware_concurrency()));
    for (std::thread &thread : threads)
        thread = std::thread([&] {
            for (size_t i = next++; i < count; i = next++)
                body(i);
        });
    for (std::thread &thread : threads)
        thread.join();
}

inline void on_all_cores(const std::vector<Case> &cases, const std::function<void(const Case &)> &body) {
    on_all_cores(cases.size(), [&](size_t i) {
        SCOPED_TRACE(cases[i].name());
        body(cases[i]);
    });
}

class Compiler {
  public:
    // Leaves `nvrtc` null, and the reason in `why_not`, if there is none.
    Compiler() {
        mgs_nvrtc_open(&nvrtc, &why_not);
    }
    ~Compiler() {
        for (auto &[key, entry] : entries_)
            std::free(entry.image.data);
        mgs_nvrtc_close(nvrtc);
    }
    Compiler(const Compiler &) = delete;
    Compiler &operator=(const Compiler &) = delete;

    // Thread-safe. Fails the test and returns null if the source does not compile.
    const void *image(const Case &kernel, int architecture) {
        char *const generated = mgs_registry_source(&kernel.problem, &kernel.variant);
        const std::string source = generated;
        std::free(generated);
        std::unique_lock<std::mutex> lock(mutex_);
        Entry &entry = entries_[{source, architecture}];
        lock.unlock();
        std::call_once(entry.compiled, [&] {
            mgs_nvrtc_compile(nvrtc, source.c_str(), architecture, &entry.image, &entry.error);
        });
        EXPECT_NE(entry.image.data, nullptr) << entry.error.message;
        return entry.image.data;
    }

    mgs_nvrtc *nvrtc = nullptr;
    mgs_error why_not{};

  private:
    struct Entry {
        std::once_flag compiled;
        mgs_bytes image{};
        mgs_error error{};
    };
    std::mutex mutex_;
    std::map<std::pair<std::string, int>, Entry> entries_;
};

} // namespace mgs_test
