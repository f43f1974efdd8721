// Runs whole jobs in this process, with threads as ranks and simulated GPUs, while a test watches their
// calls.
#pragma once

#include "tests/engine/simulated_device.hpp"
#include "tests/support/environment.hpp"

#include <atomic>
#include <functional>

extern "C" {
#include "job/job.h"
#include "tests/resume/calls.h"
}

namespace mgs_test {

enum class File { solution, status, journal, other };

// Which partial file the call is for.
File file_of(const call &seen);

// Whether it writes systems of x, and not the partial header or the header.
bool writes_solution(const call &seen);

class Job : public testing::Test {
  protected:
    struct Outcome {
        int status;
        std::string out, err;
    };

    void SetUp() override;
    void TearDown() override;

    // Sets the problem, in words that every run begins with, and solves it once undisturbed. The tolerance
    // flags some of the systems. With `from_files` it is generated into in/ first.
    void pose(int n, int nrhs, int systems, bool from_files = false);

    // Writes x.npy, status.npy and report.json to out/. Clears the hook and the requests afterwards.
    Outcome run(int ranks, const std::string &more = "");

    // Runs, and asks for a stop, or a cancellation, after this many writes to x.
    Outcome run_until(int writes, int ranks, const std::string &more = "", bool cancels = false);

    // Has the hook call `event` at that write to x, and slows all later ones, so that the job cannot end
    // before it notices.
    void after_writes(int writes, const std::function<void()> &event);

    // Runs, and expects the bytes and totals of the undisturbed run, and nothing else in out/.
    Outcome finish(int ranks, const std::string &more = "");
    void expect_finished();

    mgs_config configured() const; // as a run would be
    double reported(const std::string &key) const;
    int64_t saved() const; // as the journal says
    std::vector<std::string> leftovers() const;

    std::function<int(const call &)> hook; // called from all threads
    std::atomic<bool> stopped{false}, cancelled{false};
    std::unique_ptr<SimulatedDevice> gpus[3]; // one for each rank
    bool ranks_share_a_gpu = false;
    int batch = 0;
    std::string expected_x, expected_status;
    Scratch scratch;

  private:
    struct Launch;
    std::string problem_, expected_totals_, former_folder_;
};

} // namespace mgs_test
