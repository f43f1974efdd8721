#include "tests/support/environment.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>
#include <unistd.h>

namespace mgs_test {

static std::string variable(const char *name) {
    const char *value = std::getenv(name);
    return value ? value : "";
}

bool gpu_required() {
    return variable("MGSOLVE_REQUIRE_GPU") == "1";
}

std::string data_folder() {
    return variable("MGSOLVE_TEST_DATA");
}

static int threads_awake() {
    int awake = 0;
    for (const auto &task : std::filesystem::directory_iterator("/proc/self/task")) {
        std::string stat;
        std::getline(std::ifstream(task.path() / "stat"), stat);
        awake += !contains(stat, ") S ");
    }
    return awake;
}

pid_t fork_at_rest() {
    // Twice in a row, since looking can itself make a thread wait for the allocator.
    for (int quiet_looks = 0; quiet_looks < 2; quiet_looks = threads_awake() == 1 ? quiet_looks + 1 : 0)
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
    return fork();
}

Scratch::Scratch() : folder_(std::filesystem::temp_directory_path() / "mgsolve-test-XXXXXX") {
    if (!mkdtemp(folder_.data()))
        throw std::runtime_error("cannot make " + folder_);
}

Scratch::~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
}

std::string Scratch::path(const std::string &name) const {
    return folder_ + "/" + name;
}

std::string Scratch::write(const std::string &name, const std::string &content) const {
    std::ofstream(path(name), std::ios::binary) << content;
    return path(name);
}

std::string Scratch::read(const std::string &name) const {
    std::ostringstream content;
    content << std::ifstream(path(name), std::ios::binary).rdbuf();
    return content.str();
}

int Scratch::entries() const {
    return static_cast<int>(std::distance(std::filesystem::directory_iterator(folder_), {}));
}

} // namespace mgs_test
