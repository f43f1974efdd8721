// The device layer and its kernels on a real GPU.
#include "tests/device/gpu.hpp"
#include "tests/support/systems.hpp"

#include <cmath>
#include <cstring>
#include <dlfcn.h>

extern "C" {
#include "device/auxiliary.h"
#include "kernels/cpu/cpu.h"
#include "kernels/reference/reference.h"
}

using mgs_test::contains;
using mgs_test::Systems;

namespace {

TEST(NoGpu, TheReasonIsGiven) {
    if (dlopen("libcuda.so.1", RTLD_LAZY))
        GTEST_SKIP() << "this machine has a driver";
    const mgs_test::Gpu gpu;
    EXPECT_FALSE(gpu.device);
    EXPECT_TRUE(contains(gpu.error.message, "no NVIDIA driver") ||
                contains(gpu.error.message, "-DMGSOLVE_CUDA=ON"))
        << gpu.error.message;
}

class OnGpu : public testing::Test {
  protected:
    void SetUp() override {
        if (!device)
            SKIP_WITHOUT_GPU(gpu.error.message);
        ASSERT_OK(device->ops->stream_create(device, &stream, &error));
        void *memory = nullptr;
        ASSERT_OK(device->ops->allocate(device, arena_bytes, &memory, &error));
        arena = static_cast<char *>(memory);
    }
    void TearDown() override {
        if (!device)
            return;
        device->ops->stream_destroy(device, stream);
        mgs_auxiliary_close(auxiliary);
        device->ops->release(device, arena);
    }

    void begin(const mgs_problem &problem) {
        mgs_auxiliary_close(auxiliary);
        used = 0;
        ASSERT_OK(mgs_auxiliary_open(device, &problem, &auxiliary, &error));
    }
    // The copy begins `skew` bytes past a 16-byte boundary.
    template <typename T> T *upload(const std::vector<T> &host, int skew = 0) {
        char *start = arena + used + skew;
        const auto bytes = static_cast<int64_t>(host.size() * sizeof(T));
        used += mgs_round_up(bytes + skew, 16);
        EXPECT_LE(used, arena_bytes);
        EXPECT_EQ(device->ops->upload(device, stream, start, host.data(), bytes, &error), MGS_OK)
            << error.message;
        return reinterpret_cast<T *>(start);
    }
    template <typename T> void download(std::vector<T> &host, const void *from) {
        ASSERT_OK(device->ops->download(device, stream, host.data(), from, host.size() * sizeof(T), &error));
        ASSERT_OK(device->ops->stream_finish(device, stream, &error));
    }

    void expect_same_check(Systems systems, const mgs_check &check, int skew = 0) {
        SCOPED_TRACE(mgs_test::describe(systems.problem) + ", period " + std::to_string(check.period));
        used = 0;
        std::vector<double> worst{0};
        const mgs_batch uploaded = {systems.problem,         systems.count,           upload(systems.a, skew),
                                    upload(systems.b, skew), upload(systems.x, skew), upload(systems.status)};
        const mgs_check_arguments arguments{mgs_gpu_batch_of(&uploaded), check, upload(worst)};
        ASSERT_OK(mgs_auxiliary_check(auxiliary, stream, &arguments, &error));
        std::vector<int32_t> status(systems.count);
        download(status, uploaded.status);
        download(worst, arguments.worst);
        const mgs_batch batch = systems.batch();
        EXPECT_EQ(worst[0], mgs_reference_check(&batch, &check));
        EXPECT_EQ(status, systems.status);
    }

    void expect_same_systems(const mgs_generator &generator, const mgs_problem &problem, int64_t count) {
        SCOPED_TRACE(mgs_test::describe(problem) + ", kind " + std::to_string(generator.kind));
        const int64_t first = (int64_t{1} << 33) - 2;
        Systems expected(problem, count + 1), actual = expected; // the last one must stay as it is
        used = 0;
        const mgs_generate_arguments arguments{generator, problem,          first,
                                               count,     upload(actual.a), upload(actual.b)};
        ASSERT_OK(mgs_auxiliary_generate(auxiliary, stream, &arguments, &error));
        download(actual.a, arguments.a);
        download(actual.b, arguments.b);
        mgs_reference_generate(&generator, &problem, first, count, expected.a.data(), expected.b.data());
        EXPECT_TRUE(actual.a == expected.a);
        EXPECT_TRUE(actual.b == expected.b);
    }

    static constexpr int64_t arena_bytes = 256 * MGS_MIB;
    mgs_test::Gpu gpu;
    mgs_device *device = gpu.device;
    mgs_stream *stream = nullptr;
    mgs_auxiliary *auxiliary = nullptr;
    char *arena = nullptr;
    int64_t used = 0;
    mgs_error error{};
};

Systems solved(Systems systems) {
    const mgs_cpu_kernel kernel = mgs_cpu_choose(&systems.problem, mgs_cpu_best_isa());
    void *workspace = aligned_alloc(64, mgs_round_up(kernel.workspace_bytes + 1, 64));
    const mgs_batch batch = systems.batch();
    kernel.solve(&batch, nullptr, workspace);
    free(workspace);
    return systems;
}

struct Size {
    int n;
    int64_t nrhs, count;
};

class OnGpuForType : public OnGpu, public testing::WithParamInterface<mgs_dtype> {};
INSTANTIATE_TEST_SUITE_P(, OnGpuForType, testing::ValuesIn(mgs_test::all_dtypes));

TEST_P(OnGpuForType, CheckHasTheReferencesBits) {
    const Size sizes[] = {{1, 1, 700}, {2, 1, 300000}, {3, 0, 20},   {3, 2, 200},  {3, 60001, 3},
                          {4, 1, 200}, {7, 4, 130},    {8, 5, 130},  {16, 1, 130}, {33, 1, 70},
                          {54, 9, 35}, {64, 64, 17},   {127, 1, 17}, {128, 1, 17}, {130, 6, 17},
                          {515, 1, 2}, {1024, 3, 1}};
    for (const Size &size : sizes)
        for (mgs_layout layout : mgs_test::both_layouts) {
            const mgs_problem problem{GetParam(), layout, size.n, size.nrhs};
            begin(problem);
            Systems good = solved(Systems::random(problem, size.count));
            // A tolerance among the residuals makes every status depend on one of them.
            Systems copy = good;
            const mgs_batch batch = copy.batch();
            const mgs_check lenient{INFINITY, 1, 0};
            const double tolerance = mgs_reference_check(&batch, &lenient) / 2;
            expect_same_check(good, {tolerance, 1, 0});
            expect_same_check(good, {tolerance, 61, (int64_t{1} << 40) + 3},
                              mgs_dtype_is_double(GetParam()) ? 8 : 4);
            if (size.count < Systems::awkward_period || size.count > 1000)
                continue;
            Systems awkward = solved(Systems::awkward(problem, size.count));
            expect_same_check(awkward, {tolerance, 1, 0});
            // As if a kernel had passed NaNs off as solved, and an earlier check had flagged one system.
            std::fill(awkward.status.begin(), awkward.status.end(), MGS_STATUS_SOLVED);
            awkward.status[0] = MGS_STATUS_INACCURATE;
            expect_same_check(awkward, {16, 1, 0});
        }
}

TEST_P(OnGpuForType, CheckOfInversesHasTheReferencesBits) {
    for (int n : {1, 3, 4, 9, 40})
        for (mgs_layout layout : mgs_test::both_layouts) {
            const Systems inverses =
                solved(Systems::awkward({GetParam(), layout, n, 0, MGS_OPERATION_INVERSE}, 50));
            begin(inverses.problem);
            for (double tolerance : {0.05, 16.0})
                expect_same_check(inverses, {tolerance, 1, 0});
        }
}

TEST_P(OnGpuForType, GeneratorHasTheReferencesBits) {
    const Size sizes[] = {{1, 1, 1000}, {2, 0, 70}, {3, 2, 500}, {5, 1, 20000},
                          {32, 1, 9},   {33, 7, 5}, {300, 2, 2}};
    for (mgs_layout layout : mgs_test::both_layouts) {
        begin({GetParam(), layout, 1, 1});
        for (mgs_generator_kind kind :
             {MGS_GENERATOR_UNIFORM, MGS_GENERATOR_NORMAL, MGS_GENERATOR_DOMINANT, MGS_GENERATOR_CONDITIONED})
            for (const Size &size : sizes)
                expect_same_systems({kind, 7, 1e5}, {GetParam(), layout, size.n, size.nrhs}, size.count);
        expect_same_systems({MGS_GENERATOR_UNIFORM, 8, 1}, {GetParam(), layout, 1024, 1}, 1);
        expect_same_systems({MGS_GENERATOR_UNIFORM, 9, 1}, {GetParam(), layout, 2, 600000}, 2);
    }
}

TEST_F(OnGpu, AnErrorNamesGpuCallLineAndLastKernel) {
    const mgs_problem problem{MGS_COMPLEX64, MGS_ROW_MAJOR, 5, 2};
    begin(problem);
    expect_same_systems({}, problem, 3);
    void *memory = nullptr;
    ASSERT_EQ(device->ops->allocate(device, 4 * device->info.memory_bytes, &memory, &error), MGS_FAILED);
    for (const char *part : {static_cast<const char *>(device->info.uuid),
                             "cuMemAlloc failed at cuda_device.c:", "CUDA_ERROR_OUT_OF_MEMORY",
                             "mgs_generate (complex64, n = 5, nrhs = 2, row-major)", "blocks of 256 threads"})
        EXPECT_PRED2(contains, error.message, part);
}

} // namespace
