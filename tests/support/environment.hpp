// What a test needs from the machine it runs on.
#pragma once

#include <gtest/gtest.h>

#include <string>

extern "C" {
#include "base/error.h"
}

// Expects a local `mgs_error error`, whose message explains a failure.
#define ASSERT_OK(call) ASSERT_EQ((call), MGS_OK) << error.message

// For a test that finds no GPU: a skip, or a failure under MGSOLVE_REQUIRE_GPU=1.
#define SKIP_WITHOUT_GPU(reason)                                                                             \
    do {                                                                                                     \
        ASSERT_FALSE(mgs_test::gpu_required()) << (reason);                                                  \
        GTEST_SKIP() << (reason);                                                                            \
    } while (0)

namespace mgs_test {

bool gpu_required();

// The folder named by MGSOLVE_TEST_DATA, with matrices/ and topologies/ in it; empty if there is none.
std::string data_folder();

// Forks once all other threads sleep. GCC 12's AddressSanitizer would leave the child any lock of its
// allocator that a starting thread held.
pid_t fork_at_rest();

// A fresh folder that is removed with everything in it.
class Scratch {
  public:
    Scratch();
    ~Scratch();
    Scratch(const Scratch &) = delete;
    Scratch &operator=(const Scratch &) = delete;

    const std::string &folder() const {
        return folder_;
    }
    std::string path(const std::string &name) const;
    std::string write(const std::string &name, const std::string &content) const;
    std::string read(const std::string &name) const;
    int entries() const;

  private:
    std::string folder_;
};

inline bool contains(const std::string &text, const std::string &part) {
    return text.find(part) != std::string::npos;
}

} // namespace mgs_test
