// The device layer over the fake driver, and NVRTC, which needs no driver.
#include "tests/device/gpu.hpp"

#include <cstring>
#include <thread>

extern "C" {
#include "device/auxiliary.h"
#include "device/nvrtc.h"
#include "tests/device/fake_driver.h"
}

using mgs_test::contains;

namespace {

class Driver : public testing::Test {
  protected:
    void SetUp() override {
        fake_driver_reset();
    }
    void TearDown() override {
        EXPECT_EQ(fake.live_objects, 0);
        EXPECT_EQ(fake.contexts_pushed, 0);
        EXPECT_EQ(fake.calls_outside_context, 0);
    }
    std::string why_no_gpu() {
        EXPECT_EQ(mgs_device_list(gpus, &count, &error), MGS_FAILED);
        EXPECT_EQ(count, 0);
        return error.message;
    }

    fake_state &fake = *fake_driver();
    mgs_gpu_info gpus[MGS_MAX_GPUS]{};
    int count = -1;
    mgs_error error{};
};

TEST_F(Driver, DescribesGpusAndLeavesOutOldOnes) {
    fake.gpu_count = 3;
    fake.gpus[1] = {"Fake V100", 70};
    fake.gpus[2] = {"Fake T4", 75};
    ASSERT_OK(mgs_device_list(gpus, &count, &error));
    ASSERT_EQ(count, 2);
    EXPECT_STREQ(gpus[0].uuid, "GPU-a0a1a2a3-a4a5-a6a7-a8a9-aaabacadaeaf");
    EXPECT_STREQ(gpus[0].pci_address, "0000:3b:00.0");
    EXPECT_EQ(gpus[0].peers, 0b10U);
    EXPECT_EQ(gpus[0].limits.multiprocessors, 132);
    EXPECT_STREQ(gpus[1].name, "Fake T4");
    EXPECT_EQ(gpus[1].ordinal, 2);
    EXPECT_EQ(gpus[1].limits.architecture, 75);
}

TEST_F(Driver, AMigSliceHasItsOwnUuidAndKnowsItsCard) {
    fake.gpu_count = 2;
    fake.gpus[1] = fake.gpus[0];
    fake.gpus[1].is_slice = true;
    ASSERT_OK(mgs_device_list(gpus, &count, &error));
    EXPECT_STREQ(gpus[0].parent_uuid, "");
    EXPECT_STREQ(gpus[1].uuid, "MIG-b0b1b2b3-b4b5-b6b7-b8b9-babbbcbdbebf");
    EXPECT_STREQ(gpus[1].parent_uuid, "GPU-10111213-1415-1617-1819-1a1b1c1d1e1f");
}

TEST_F(Driver, SaysWhyThereIsNoGpu) {
    fake.gpus[0] = {"Fake V100", 70};
    EXPECT_PRED2(contains, why_no_gpu(), "Fake V100 (sm_70) is too old");
    fake.gpu_count = 0;
    EXPECT_PRED2(contains, why_no_gpu(), "shows no GPU");
    fake.init_result = 100; // CUDA_ERROR_NO_DEVICE
    EXPECT_PRED2(contains, why_no_gpu(), "CUDA_VISIBLE_DEVICES");
    fake.init_result = 803; // the kernel module is of another version
    EXPECT_PRED2(contains, why_no_gpu(), "cuInit failed");
    fake.version = 11040;
    EXPECT_PRED2(contains, why_no_gpu(), "supports CUDA 11.4");
}

TEST_F(Driver, ALaterErrorNamesGpuCallLineAndLastKernel) {
    const mgs_test::Gpu gpu;
    mgs_device *device = gpu.device;
    ASSERT_TRUE(device) << gpu.error.message;
    const mgs_problem problem{MGS_FLOAT64, MGS_COLUMN_MAJOR, 2, 1};
    mgs_auxiliary *auxiliary = nullptr;
    ASSERT_OK(mgs_auxiliary_open(device, &problem, &auxiliary, &error));
    double a[4], b[2];
    const mgs_generate_arguments arguments{{}, problem, 0, 1, a, b};
    ASSERT_OK(mgs_auxiliary_generate(auxiliary, nullptr, &arguments, &error));
    mgs_auxiliary_close(auxiliary);

    fake.faulted = true;
    ASSERT_EQ(device->ops->stream_finish(device, nullptr, &error), MGS_FAILED);
    for (const char *part : {"GPU 0 (Fake H200, GPU-a0a1",
                             "cuStreamSynchronize failed at cuda_device.c:", "CUDA_ERROR_ILLEGAL_ADDRESS",
                             "mgs_generate (float64, n = 2, nrhs = 1, column-major)",
                             "1 blocks of 256 threads, 0 bytes of shared memory"})
        EXPECT_PRED2(contains, error.message, part);
}

TEST_F(Driver, AnEventThatIsNotReachedIsNoError) {
    const mgs_test::Gpu gpu;
    mgs_device *device = gpu.device;
    mgs_event *event = nullptr;
    bool reached = true;
    ASSERT_OK(device->ops->event_create(device, true, &event, &error));
    ASSERT_OK(device->ops->event_query(device, event, &reached, &error));
    EXPECT_FALSE(reached);
    ASSERT_OK(device->ops->event_record(device, nullptr, event, &error));
    ASSERT_OK(device->ops->event_query(device, event, &reached, &error));
    EXPECT_TRUE(reached);
    device->ops->event_destroy(device, event);
}

TEST_F(Driver, EveryFailedCallIsReportedAndLeaksNothing) {
    const mgs_problem problem{MGS_FLOAT32, MGS_ROW_MAJOR, 3, 5};
    for (int k = 1;; k++) {
        fake.calls = 0;
        fake.failing_call = k;
        mgs_test::Gpu gpu;
        mgs_auxiliary *auxiliary = nullptr;
        const bool opened =
            gpu.device && mgs_auxiliary_open(gpu.device, &problem, &auxiliary, &gpu.error) == MGS_OK;
        mgs_auxiliary_close(auxiliary);
        ASSERT_EQ(opened, fake.calls < k) << "call " << k;
        if (opened)
            break;
        EXPECT_PRED2(contains, gpu.error.message, " failed at ");
    }
}

class Nvrtc : public testing::Test {
  protected:
    void SetUp() override {
        if (mgs_nvrtc_open(&nvrtc, &error) != MGS_OK)
            GTEST_SKIP() << error.message;
    }
    void TearDown() override {
        mgs_nvrtc_close(nvrtc);
    }
    // The image, or the error's message.
    std::string compile(int architecture, const char *source = multiply_add) const {
        mgs_bytes image{};
        mgs_error cause{};
        if (mgs_nvrtc_compile(nvrtc, source, architecture, &image, &cause) != MGS_OK)
            return cause.message;
        std::string bytes(static_cast<char *>(image.data), image.size);
        free(image.data);
        return bytes;
    }

    static constexpr const char *multiply_add = "__global__ void f(float *p) { p[0] = p[1] * p[2] + p[3]; }";
    mgs_nvrtc *nvrtc = nullptr;
    mgs_error error{};
};

TEST_F(Nvrtc, MakesMachineCodeOnSeveralThreads) {
    EXPECT_EQ(nvrtc->version / 1000, mgs_nvrtc_toolkit() / 1000);
    std::string newest;
    std::thread other([&] { newest = compile(nvrtc->architectures[nvrtc->architecture_count - 1]); });
    const std::string oldest = compile(75);
    other.join();
    EXPECT_EQ(oldest.substr(1, 3), "ELF") << oldest;
    EXPECT_EQ(newest.substr(1, 3), "ELF") << newest;
    EXPECT_NE(oldest, newest);
}

TEST_F(Nvrtc, MakesUncontractedPtxForAnUnknownGpu) {
    const std::string ptx = compile(990);
    EXPECT_PRED2(contains, ptx, "mul.rn.f32");
    EXPECT_FALSE(contains(ptx, "fma."));
}

TEST_F(Nvrtc, AFailureCarriesTheCompilersLog) {
    EXPECT_PRED2(contains, compile(80, "__global__ void f() { no_such_name(); }"), "no_such_name");
    EXPECT_PRED2(contains, compile(20), "no longer supports sm_20");
}

} // namespace
