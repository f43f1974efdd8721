// What the service keeps between jobs, seen from a simulated GPU.
#include "tests/engine/simulated_device.hpp"
#include "tests/support/environment.hpp"
#include "tests/support/words.hpp"

#include <atomic>
#include <thread>

extern "C" {
#include "cli/commands.h"
#include "config/options.h"
#include "service/job_file.h"
}

namespace {

using mgs_test::Words;

mgs_test::SimulatedDevice *simulated;
std::atomic<int> contexts;

mgs_sensor warm_sensor = {[](mgs_sensor *, int *celsius, mgs_error *) {
                              *celsius = 60;
                              return MGS_OK;
                          },
                          [](mgs_sensor *, double *, mgs_error *) { return MGS_FAILED; },
                          [](mgs_sensor *) {}};

class Served : public testing::Test {
  protected:
    void SetUp() override {
        simulated = &gpu;
        contexts = 0;
        gpu.device()->info.memory_bytes = MGS_GIB;
        access.list = [](mgs_gpu_info *gpus, int *count, mgs_error *) {
            gpus[0] = simulated->device()->info;
            *count = 1;
            return MGS_OK;
        };
        access.open = [](const mgs_gpu_info *, mgs_device **device, mgs_error *) {
            contexts++;
            *device = simulated->device();
            return MGS_OK;
        };
        access.open_sensor = [](const char *, mgs_sensor **sensor, mgs_error *) {
            *sensor = &warm_sensor;
            return MGS_OK;
        };
        service = std::thread([this] {
            Words line(spool + " --backend cuda " + placement + " --verbose 0 --cache-dir " +
                       scratch.path("cache"));
            service_status = mgs_service_serve(line.count, line.words, &access);
        });
    }

    void TearDown() override {
        if (service.joinable()) {
            Words line(spool);
            EXPECT_EQ(mgs_service_control("stop", line.count, line.words), 0);
            service.join();
            EXPECT_EQ(service_status, 0);
        }
        EXPECT_EQ(gpu.counts().live_objects, 0);
        EXPECT_TRUE(gpu.misuses().empty());
    }

    int submit(const std::string &options) {
        Words line(spool + " --wait --verbose 2 " + options);
        jobs++;
        return mgs_service_submit(line.count, line.words);
    }

    bool reuses_engine(const std::string &options) {
        EXPECT_EQ(submit(options), 0) << options;
        return mgs_test::contains(scratch.read("spool/jobs/" + std::to_string(jobs) + "/log"),
                                  "took the engine");
    }

    std::string placement = "--ranks 1 --threads 1";
    mgs_test::Scratch scratch;
    const std::string spool = scratch.path("spool");
    mgs_test::SimulatedDevice gpu;
    mgs_gpu_access access{};
    std::thread service;
    int service_status = -1, jobs = 0;
};

TEST_F(Served, ALikeJobAllocatesNothingAndGivesTheBytesOfTheCpu) {
    EXPECT_FALSE(reuses_engine("--n 5 --batch 100"));
    const auto before = gpu.counts();
    EXPECT_GT(before.live_objects, 0);
    EXPECT_TRUE(reuses_engine("--n 5 --batch 120 --seed 3 -o " + scratch.path("gpu.npy")));
    EXPECT_EQ(gpu.counts().live_objects, before.live_objects);
    EXPECT_EQ(gpu.counts().peak_memory, before.peak_memory);
    EXPECT_GT(gpu.counts().solve_launches, before.solve_launches);
    EXPECT_TRUE(mgs_test::contains(scratch.read("spool/jobs/2/log"), "120 systems (120 on the GPU)"));

    EXPECT_FALSE(reuses_engine("--n 5 --batch 120 --seed 3 --backend cpu -o " + scratch.path("cpu.npy")));
    EXPECT_GT(scratch.read("cpu.npy").size(), 120 * 5 * sizeof(double));
    EXPECT_EQ(scratch.read("gpu.npy"), scratch.read("cpu.npy"));
}

TEST_F(Served, AnyOtherPlanGetsItsOwnEngine) {
    EXPECT_FALSE(reuses_engine("--n 5 --batch 100"));
    for (const std::string &change :
         {std::string("--n 6"), std::string("--nrhs 2"), std::string("--dtype float32"),
          std::string("--batch-axis last"), std::string("--batch 1000"), std::string("--verify none"),
          std::string("--tolerance 99"), std::string("--chunk 1K"), "--trace " + scratch.path("trace")}) {
        EXPECT_FALSE(reuses_engine("--n 5 --batch 100 " + change)) << change;
        EXPECT_TRUE(reuses_engine("--n 5 --batch 100")) << change;
    }
}

TEST_F(Served, ManySizesInTurnKeepTheirEnginesUnlessMemoryIsCapped) {
    for (bool again : {false, true})
        for (int n = 1; n <= 24; n++)
            EXPECT_EQ(reuses_engine("--batch 10 --n " + std::to_string(n)), again) << n;
    const int64_t objects = gpu.counts().live_objects;
    EXPECT_FALSE(reuses_engine("--batch 10 --n 1 --device-memory 1M"));
    EXPECT_EQ(gpu.counts().live_objects, objects / 24);
}

TEST_F(Served, AJobThatFailsOnTheGpuFailsAlone) {
    EXPECT_EQ(submit("--n 5 --batch 100"), 0);
    gpu.fail_call(gpu.counts().calls + 2);
    EXPECT_EQ(submit("--n 5 --batch 100"), MGS_FAILED);
    EXPECT_FALSE(reuses_engine("--n 5 --batch 100"));
}

TEST_F(Served, AJobOverItsTemperatureLimitDoesNotHoldUpTheQueue) {
    EXPECT_EQ(submit("--n 5 --batch 100 --max-gpu-temperature 50"), MGS_STOPPED);
    EXPECT_EQ(scratch.read("spool/jobs/1/state"), "failed 4 0\n");
    EXPECT_EQ(submit("--n 5 --batch 100 --max-gpu-temperature 70"), 0);
}

TEST_F(Served, KeptEnginesMakeWayWhenANewOneCannotBeMade) {
    EXPECT_EQ(submit("--n 5 --batch 100"), 0);
    gpu.set_free_memory(gpu.counts().peak_memory);
    EXPECT_FALSE(reuses_engine("--n 4 --batch 100"));
    EXPECT_FALSE(reuses_engine("--n 5 --batch 100"));
}

TEST_F(Served, ALostGpuEndsTheService) {
    EXPECT_EQ(submit("--n 5 --batch 100"), 0);
    gpu.fail_call(gpu.counts().calls + 1, true);
    EXPECT_EQ(submit("--n 5 --batch 100"), MGS_FAILED);
    service.join();
    EXPECT_EQ(service_status, MGS_FAILED);
}

class ServedByTwo : public Served {
  protected:
    ServedByTwo() {
        placement = "--ranks 2 --no-bind";
    }
};

TEST_F(ServedByTwo, ARankOpensASharedGpuOnlyForAJobThatNeedsIt) {
    EXPECT_FALSE(reuses_engine("--n 5 --batch 100 -o " + scratch.path("lent.npy")));
    EXPECT_EQ(contexts, 1);
    EXPECT_TRUE(mgs_test::contains(scratch.read("spool/jobs/1/log"), "lent its cores to rank 0"));
    EXPECT_FALSE(reuses_engine("--n 5 --batch 100 --schedule static -o " + scratch.path("static.npy")));
    EXPECT_EQ(contexts, 2);
    EXPECT_TRUE(reuses_engine("--n 5 --batch 100"));
    EXPECT_EQ(scratch.read("lent.npy"), scratch.read("static.npy"));
}

TEST(JobFile, EveryKeyThatIsAPathIsMadeAbsolute) {
    for (int row = 0; row < mgs_option_count; row++) {
        if (mgs_option_table[row].type != MGS_OPTION_PATH)
            continue;
        Words line(std::string("-A a -b b --") + mgs_option_table[row].key + "=name");
        mgs_error error;
        mgs_arguments arguments;
        mgs_bytes none{}, bytes{};
        mgs_job_file job_file;
        mgs_config config;
        const mgs_identity identity{0, 0, "host"};
        mgs_config_defaults(&config);
        ASSERT_OK(mgs_arguments_parse(line.count, line.words, nullptr, &arguments, &error));
        const mgs_given_input inputs[MGS_INPUTS]{};
        ASSERT_OK(mgs_job_file_write(&arguments, &none, inputs, &bytes, &error));
        ASSERT_OK(mgs_job_file_parse(&bytes, &job_file, &error));
        ASSERT_OK(mgs_job_file_apply(&job_file, &identity, &config, &error));
        EXPECT_EQ(reinterpret_cast<char *>(&config) + mgs_option_table[row].offset,
                  job_file.directory + std::string("/name"));
        free(bytes.data);
    }
}

} // namespace
