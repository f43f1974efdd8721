// The whole command on a node with simulated GPUs, with threads as ranks.
#include "tests/engine/simulated_device.hpp"
#include "tests/support/environment.hpp"

#include <array>
#include <atomic>
#include <regex>

extern "C" {
#include "cli/commands.h"
}

using namespace mgs_test;

namespace {

class Node : public testing::Test {
  protected:
    static constexpr int gpu_count = 3;
    static inline std::array<std::unique_ptr<SimulatedDevice>, gpu_count> gpus;
    static inline std::array<std::atomic<bool>, gpu_count>
        held;                                // which keeps others off a GPU in exclusive mode
    static inline std::atomic<int> contexts; // made by the last run
    static inline int too_old = 0;           // the first so many are not listed
    static inline std::vector<std::string> sensors_asked;

    static mgs_gpu_info &info(int ordinal) {
        return gpus[ordinal]->device()->info;
    }

    void SetUp() override {
        too_old = 0;
        sensors_asked.clear();
        std::fill(held.begin(), held.end(), false);
        for (int i = 0; i < gpu_count; i++)
            gpus[i] = std::make_unique<SimulatedDevice>(i);
    }

    // Solves a generated batch into `name`, and keeps what was printed.
    int run(const std::string &name, std::vector<std::string> words) {
        contexts = 0;
        mgs_gpu_access access{};
        access.list = [](mgs_gpu_info *infos, int *count, mgs_error *) {
            for (*count = 0; too_old + *count < gpu_count; ++*count)
                infos[*count] = info(too_old + *count);
            return MGS_OK;
        };
        access.open = [](const mgs_gpu_info *gpu, mgs_device **device, mgs_error *error) {
            if (gpu->exclusive && held[gpu->ordinal].exchange(true))
                return mgs_error_set(error, MGS_FAILED, "GPU %d is busy", gpu->ordinal);
            contexts++;
            *device = gpus[gpu->ordinal]->device();
            return MGS_OK;
        };
        access.open_sensor = sensor_opener;
        words.insert(words.end(), {"--n=6", "--batch=3000", "--chunk=20K", "--no-bind", "-o",
                                   scratch.path(name), "--cache-dir", scratch.path("cache")});
        std::vector<char *> pointers;
        pointers.reserve(words.size());
        for (std::string &word : words)
            pointers.push_back(word.data());
        testing::internal::CaptureStdout();
        int status = mgs_launch_command(&mgs_command_solve, static_cast<int>(pointers.size()),
                                        pointers.data(), &access);
        printed = testing::internal::GetCapturedStdout();
        return status;
    }

    void expect_the_cpus_bytes(const std::vector<std::string> &words, const std::vector<bool> &gpus_used) {
        ASSERT_EQ(run("cpu.npy", {"--backend=cpu"}), 0);
        ASSERT_EQ(run("x.npy", words), 0) << printed;
        EXPECT_TRUE(scratch.read("x.npy") == scratch.read("cpu.npy"));
        for (int i = 0; i < gpu_count; i++) {
            EXPECT_EQ(gpus[i]->counts().solve_launches > 0, gpus_used[i]) << "GPU " << i << "\n" << printed;
            EXPECT_EQ(gpus[i]->counts().live_objects, 0);
        }
    }

    // A field of each rank in report.json, in a row.
    std::string per_rank(const std::string &field) {
        const std::string report = scratch.read("report.json"),
                          ranks = report.substr(report.find("per_rank"));
        const std::regex pattern('"' + field + "\": *\"?([^,\"]*)");
        std::string values;
        for (std::sregex_iterator at(ranks.begin(), ranks.end(), pattern), end; at != end; ++at)
            values += (values.empty() ? "" : " ") + at->str(1);
        return values;
    }

    static void make_exclusive(const std::vector<int> &busy) {
        for (int i = 0; i < gpu_count; i++)
            info(i).exclusive = true;
        for (const int ordinal : busy)
            held[ordinal] = true;
    }

    decltype(mgs_gpu_access::open_sensor) sensor_opener = nullptr;
    Scratch scratch;
    std::string printed;
};

TEST_F(Node, TheMockBuildDrivesEveryGpuAndTheMpiBuildAloneIsOneRank) {
    const bool mock = !mgs_comm_library();
    expect_the_cpus_bytes({"--backend=cuda"}, {true, mock, mock});
}

TEST_F(Node, EachRankTakesAGpuOfItsOwn) {
    expect_the_cpus_bytes({"--backend=cuda", "--ranks=3", "--distribution=scatter", "--ranks-per-leader=1"},
                          {true, true, true});
    EXPECT_TRUE(contains(printed, "3 x Simulated GPU for 3 ranks")) << printed;
    EXPECT_FALSE(contains(printed, "share a GPU")) << printed;
}

TEST_F(Node, RanksThatShareAGpuAreReported) {
    expect_the_cpus_bytes({"--backend=cuda", "--ranks=4", "--devices=2,0"}, {true, false, true});
    EXPECT_TRUE(contains(printed, "2 x Simulated GPU for 4 ranks")) << printed;
    EXPECT_TRUE(contains(printed, "share a GPU")) << printed;
}

TEST_F(Node, OneOfTheRanksThatShareAGpuDrivesItWithAllTheirThreads) {
    expect_the_cpus_bytes({"--backend=cuda", "--ranks=5", "--devices=2,0", "--threads=2", "--warmup",
                           "--repeat=2", "--report", scratch.path("report.json"), "--trace",
                           scratch.path("trace.json")},
                          {true, false, true});
    EXPECT_EQ(contexts, 2);
    EXPECT_EQ(per_rank("lends_to"), "null null 0 1 0");
    EXPECT_EQ(per_rank("threads"), "6 4 0 0 0");
    EXPECT_EQ(per_rank("gpu"), "2 0 2 0 2");
    EXPECT_EQ(per_rank("gpu_sharers"), "3 2 3 2 3");
    EXPECT_EQ(per_rank("backend"), "cuda cuda cuda cuda cuda");
    EXPECT_TRUE(std::regex_match(per_rank("kernel"), std::regex(R"((\S+)( \1){4})"))) << per_rank("kernel");
    EXPECT_TRUE(contains(printed, "2 x Simulated GPU for 5 ranks, 10 threads")) << printed;
}

TEST_F(Node, RanksThatShareAGpuGiveItTheEngineOfOneRank) {
    const std::string report = scratch.path("report.json");
    ASSERT_EQ(run("x.npy", {"--backend=hybrid", "--gpu-ratio=0.5", "--ranks=1", "--report", report}), 0);
    const std::string threads = per_rank("threads");
    expect_the_cpus_bytes(
        {"--backend=hybrid", "--gpu-ratio=0.5", "--ranks=2", "--devices=0", "--report", report},
        {true, false, false});
    EXPECT_EQ(per_rank("threads"), threads + " 0");
    EXPECT_EQ(per_rank("backend"), "hybrid hybrid");
}

TEST_F(Node, AJobWithLentCoresResumesAfterAFaultOfTheGpu) {
    expect_the_cpus_bytes({"--backend=cuda", "--ranks=2", "--devices=0"}, {true, false, false});
    const int64_t calls = gpus[0]->counts().calls;
    gpus[0] = std::make_unique<SimulatedDevice>(0);
    gpus[0]->fail_call(calls * 3 / 4, true);
    ASSERT_EQ(run("y.npy", {"--backend=cuda", "--ranks=2", "--devices=0", "--checkpoint-interval=1e-6"}), 3);

    ASSERT_EQ(
        run("y.npy", {"--backend=cuda", "--ranks=3", "--devices=1", "--report", scratch.path("report.json")}),
        0);
    EXPECT_TRUE(scratch.read("y.npy") == scratch.read("cpu.npy"));
    EXPECT_EQ(per_rank("lends_to"), "null 0 0");
    EXPECT_LT(std::stoi(per_rank("systems")), 3000);
}

TEST_F(Node, EachRankDrivesASharedGpuWhereItsWorkOrItsKeysAreItsOwn) {
    const std::string config = scratch.write("own.conf", "!#1 streams: 1\n");
    for (const std::vector<std::string> &way : std::vector<std::vector<std::string>>{
             {"--schedule", "static"}, {"--ranks-per-leader", "1"}, {"-c", config}}) {
        expect_the_cpus_bytes({"--backend=cuda", "--ranks=2", "--devices=0", way[0], way[1]},
                              {true, false, false});
        EXPECT_EQ(contexts, 2) << way[0];
    }
}

TEST_F(Node, RanksWithAndWithoutGpusMix) {
    const std::string config =
        scratch.write("mixed.conf", "ranks: 2\nbackend: \"cuda\"\n!#0 backend: \"cpu\"\n");
    expect_the_cpus_bytes({"-c", config}, {true, false, false});
    EXPECT_TRUE(contains(printed, "CPU for 1 rank") && contains(printed, "1 x Simulated GPU for 1 rank"))
        << printed;
}

TEST_F(Node, DevicesCountsGpusThatAreTooOld) {
    too_old = 1;
    expect_the_cpus_bytes({"--backend=cuda", "--devices=1"}, {false, true, false});
    EXPECT_EQ(run("x.npy", {"--backend=cuda", "--devices=0"}), 2);
}

TEST_F(Node, MigSlicesAreChosenByUuidAndMeteredOnceAsTheirCard) {
    for (int i = 0; i < gpu_count; i++) {
        std::snprintf(info(i).uuid, sizeof info(i).uuid, "MIG-a%d", i);
        std::snprintf(info(i).parent_uuid, sizeof info(i).parent_uuid, "GPU-c");
    }
    sensor_opener = [](const char *uuid, mgs_sensor **, mgs_error *error) {
        sensors_asked.emplace_back(uuid);
        return mgs_error_set(error, MGS_FAILED, "no NVML");
    };
    expect_the_cpus_bytes({"--backend=cuda", "--ranks=2", "--devices=MIG-a2,MIG-a1"}, {false, true, true});
    EXPECT_FALSE(contains(printed, "share a GPU")) << printed;
    EXPECT_EQ(sensors_asked, std::vector<std::string>{"GPU-c"});
}

TEST_F(Node, ABusyGpuIsPassedOverForAFreeOne) {
    make_exclusive({0});
    expect_the_cpus_bytes({"--backend=cuda", "--ranks=2"}, {false, true, true});
    EXPECT_TRUE(contains(printed, "took another GPU: GPU 0 is busy")) << printed;
}

TEST_F(Node, UnderAutoARankThatFindsEveryGpuBusyUsesTheCpu) {
    make_exclusive({0, 2});
    expect_the_cpus_bytes({"--gpu-ratio=1", "--ranks=2", "--schedule=static"}, {false, true, false});
    EXPECT_TRUE(contains(printed, "CPU for 1 rank") && contains(printed, "so using the CPU: GPU")) << printed;
    EXPECT_FALSE(contains(printed, "share a GPU")) << printed;
}

TEST_F(Node, ABackendThatNeedsAGpuFailsIfThoseNamedAreBusy) {
    make_exclusive({1});
    EXPECT_EQ(run("x.npy", {"--backend=cuda", "--devices=1"}), 3);
    EXPECT_FALSE(held[0] || held[2]);
    EXPECT_EQ(scratch.entries(), 0);
}

TEST_F(Node, AutoStartsNoGpuForAShortJob) {
    expect_the_cpus_bytes({}, {false, false, false});
    EXPECT_EQ(gpus[0]->counts().calls, 0);
}

} // namespace
