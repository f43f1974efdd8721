// The real engine and pipeline, on the CPU, the simulated device and, where there is one, the card.
#include "tests/cpu/number_cases.hpp"
#include "tests/device/gpu.hpp"
#include "tests/engine/rig.hpp"
#include "tests/engine/simulated_device.hpp"

#include <atomic>
#include <random>

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

extern "C" {
#include "base/clock.h"
#include "kernels/reference/reference.h"
}

using namespace mgs_test;

namespace {

const mgs_problem small = {MGS_FLOAT64, MGS_ROW_MAJOR, 5, 2};
const mgs_stream_mode stream_modes[] = {MGS_STREAMS_ROUND_ROBIN, MGS_STREAMS_DEDICATED,
                                        MGS_STREAMS_DEDICATED_MULTI};

void expect_tidy(const SimulatedDevice &gpu) {
    EXPECT_EQ(gpu.misuses(), std::vector<std::string>{});
    EXPECT_EQ(gpu.counts().live_objects, 0);
}

void solve_in_chunks(mgs_device *device, mgs_stream_mode mode, Systems &systems, bool pinned) {
    Rig rig(systems.problem, systems.count, device);
    rig.plan.options.stream_mode = mode;
    rig.plan.options.streams = 3;
    rig.set_chunk_systems(37);
    ASSERT_EQ(rig.solve(Rig::task_for(systems, pinned)), MGS_OK) << rig.error.message;
    expect_reference(systems, rig.status_counts);
}

TEST(Pipeline, EachStreamModeOverlapsChunksAndGivesTheReferencesBits) {
    const int streams_used[] = {3, 3, 5};
    for (mgs_stream_mode mode : stream_modes) {
        SimulatedDevice gpu;
        Systems systems = Systems::awkward(small, 1000);
        for (const auto *array : {&systems.a, &systems.b, &systems.x})
            gpu.add_pinned(array->data(), static_cast<int64_t>(array->size()));
        solve_in_chunks(gpu.device(), mode, systems, true);
        EXPECT_EQ(gpu.counts().streams_used, streams_used[mode]);
        EXPECT_GE(gpu.counts().most_solves_in_flight, 3);

        Systems staged = Systems::awkward(small, 1000, 2);
        solve_in_chunks(gpu.device(), mode, staged, false);
        expect_tidy(gpu);
    }
}

TEST(Pipeline, TheSimulatorShowsAMissingWait) {
    SimulatedDevice gpu;
    gpu.ignore_stream_waits();
    Systems systems = Systems::random(small, 100);
    Rig rig(small, systems.count, gpu.device());
    rig.plan.options.stream_mode = MGS_STREAMS_DEDICATED;
    rig.solve(Rig::task_for(systems));
    EXPECT_FALSE(same_results(systems, systems.solved_by_reference(&check_everything)));
}

TEST(Pipeline, WorkersShareTheFillingAndDrainingOfALargeChunk) {
    SimulatedDevice gpu;
    Systems systems = Systems::random({MGS_FLOAT64, MGS_COLUMN_MAJOR, 2, 600}, 400);
    Rig rig(systems.problem, systems.count, gpu.device());
    ASSERT_EQ(rig.solve(Rig::task_for(systems)), MGS_OK) << rig.error.message;
    EXPECT_EQ(gpu.counts().solve_launches, 1);
    EXPECT_LT(3 * mgs_engine_sizing(rig.engine)->fill_piece, systems.count);
    EXPECT_LT(3 * mgs_engine_sizing(rig.engine)->drain_piece, systems.count);
    expect_reference(systems, rig.status_counts);
}

// Neighbouring chunks are filled at different speeds, so they reach the GPU out of order.
TEST(Pipeline, APinnedInputIsNotFilledAgainBeforeItsUpload) {
    for (mgs_stream_mode mode : stream_modes) {
        SimulatedDevice gpu;
        Systems systems = Systems::random(small, 2000);
        Rig rig(small, systems.count, gpu.device());
        rig.plan.options.stream_mode = mode;
        rig.plan.options.streams = MGS_MAX_STREAMS;
        rig.set_chunk_systems(10);
        mgs_task task = Rig::task_for(systems);
        task.source.kind = MGS_SOURCE_READER; // the arrays hold the systems already
        task.source.read = [](void *, mgs_range range, void *const *, mgs_error *) {
            mgs_clock_sleep(range.first % 30 ? 0 : 1e-3);
            return MGS_OK;
        };
        ASSERT_EQ(rig.solve(task), MGS_OK) << rig.error.message;
        expect_reference(systems, rig.status_counts);
        rig.close();
        expect_tidy(gpu);
    }
}

TEST(Pipeline, EveryFailingDeviceCallIsReportedAndLeaksNothing) {
    for (bool sticky : {false, true})
        for (int64_t call = 1;; call++) {
            SCOPED_TRACE("call " + std::to_string(call));
            SimulatedDevice gpu;
            gpu.fail_call(call, sticky);
            Systems systems = Systems::random(small, 12);
            Rig rig(small, systems.count, gpu.device());
            rig.set_chunk_systems(3);
            const mgs_code code = rig.solve(Rig::task_for(systems));
            rig.close();
            expect_tidy(gpu);
            if (!gpu.counts().failure_injected) {
                ASSERT_EQ(code, MGS_OK);
                ASSERT_GT(call, 80);
                break;
            }
            ASSERT_EQ(code, MGS_FAILED);
            ASSERT_TRUE(contains(rig.error.message, "simulated GPU failure")) << rig.error.message;
        }
}

TEST(Pipeline, RunsWithANoteWhenPinningIsRefused) {
    SimulatedDevice gpu;
    gpu.refuse_pinning();
    std::string notes;
    const mgs_log log = {
        1, [](void *text, mgs_log_level, const char *line) { *static_cast<std::string *>(text) += line; },
        &notes};
    Systems systems = Systems::random(small, 50);
    Rig rig(small, systems.count, gpu.device());
    rig.plan.log = &log;
    ASSERT_EQ(rig.solve(Rig::task_for(systems)), MGS_OK) << rig.error.message;
    expect_reference(systems, rig.status_counts);
    EXPECT_TRUE(contains(notes, "could not be pinned")) << notes;
}

TEST(Pipeline, StaysWithinDeviceMemory) {
    SimulatedDevice gpu;
    Systems systems = Systems::random(small, 3000);
    Rig rig(small, systems.count, gpu.device());
    rig.plan.options.device_memory = 40000;
    ASSERT_EQ(rig.solve(Rig::task_for(systems)), MGS_OK) << rig.error.message;
    expect_reference(systems, rig.status_counts);
    EXPECT_LE(gpu.counts().peak_memory, 40000);

    rig.close();
    rig.plan.options.device_memory = 100;
    EXPECT_EQ(rig.open(), MGS_INVALID);
    EXPECT_TRUE(contains(rig.error.message, "raise device_memory")) << rig.error.message;
    rig.plan.options.device_memory = MGS_UNSET;
    gpu.set_free_memory(100);
    EXPECT_EQ(rig.open(), MGS_FAILED);
    EXPECT_TRUE(contains(rig.error.message, "backend \"cpu\"")) << rig.error.message;
}

void expect_generated_in_place(mgs_device *device) {
    const mgs_generator generator = {MGS_GENERATOR_NORMAL, 7, 1};
    Systems systems(small, 500);
    mgs_task task = Rig::task_for(systems);
    task.source.kind = MGS_SOURCE_GENERATOR;
    task.source.generator = generator;
    Rig rig(small, systems.count, device);
    rig.plan.generated = true;
    rig.set_chunk_systems(64);
    ASSERT_EQ(rig.solve(task), MGS_OK) << rig.error.message;
    mgs_reference_generate(&generator, &small, 0, systems.count, systems.a.data(), systems.b.data());
    expect_reference(systems, rig.status_counts);
}

TEST(Engine, GeneratedInputIsMadeWhereItIsSolved) {
    SimulatedDevice gpu;
    expect_generated_in_place(nullptr);
    expect_generated_in_place(gpu.device());
    EXPECT_EQ(gpu.counts().uploaded_bytes, 0);
    expect_tidy(gpu);
}

TEST(Engine, AFixedRatioIsKeptExactly) {
    for (double ratio : {0.0, 0.25, 0.9, 1.0}) {
        SimulatedDevice gpu;
        Systems systems = Systems::awkward(small, 2000);
        Rig rig(small, systems.count, gpu.device());
        rig.plan.options.backend = MGS_BACKEND_HYBRID;
        rig.plan.options.gpu_ratio = ratio;
        rig.set_chunk_systems(70);
        ASSERT_EQ(rig.solve(Rig::task_for(systems)), MGS_OK) << rig.error.message;
        expect_reference(systems, rig.status_counts);
        EXPECT_EQ(mgs_engine_progress_of(rig.engine).gpu_systems, std::llround(2000 * ratio));
    }
}

TEST(Engine, TheSampleDependsOnlyOnTheIndexInTheJob) {
    SimulatedDevice gpu;
    for (mgs_device *device : {static_cast<mgs_device *>(nullptr), gpu.device()}) {
        Systems systems = Systems::random(small, 400);
        Rig rig(small, systems.count, device);
        rig.plan.verify = MGS_VERIFY_SAMPLE;
        rig.plan.tolerance = 1e-30; // flags whatever is checked
        rig.set_chunk_systems(50);
        ASSERT_EQ(rig.solve(Rig::task_for(systems)), MGS_OK) << rig.error.message;
        for (int64_t i = 0; i < systems.count; i++)
            ASSERT_EQ(systems.status[i], i % 61 ? 0 : MGS_STATUS_INACCURATE) << "system " << i;
    }
}

TEST(Engine, AFailingSinkEndsTheTaskAndTheEngineWorksAgain) {
    SimulatedDevice gpu;
    for (mgs_device *device : {static_cast<mgs_device *>(nullptr), gpu.device()}) {
        Systems systems = Systems::random(small, 3000);
        Rig rig(small, systems.count, device);
        rig.set_chunk_systems(20);
        std::atomic<int> writes{0};
        mgs_task task = Rig::task_for(systems);
        task.sink.kind = MGS_SINK_WRITER;
        task.sink.context = &writes;
        task.sink.write = [](void *context, mgs_range, void *const *, mgs_error *error) {
            return ++*static_cast<std::atomic<int> *>(context) < 4
                       ? MGS_OK
                       : mgs_error_set(error, MGS_FAILED, "disk full");
        };
        ASSERT_EQ(rig.solve(task), MGS_FAILED);
        EXPECT_STREQ(rig.error.message, "disk full");
        EXPECT_LT(writes, 30);
        ASSERT_EQ(rig.solve(Rig::task_for(systems)), MGS_OK) << rig.error.message;
        expect_reference(systems, rig.status_counts);
    }
}

#ifdef __SSE2__
TEST(Engine, TheCreatorsFlushToZeroDoesNotReachTheWorkers) {
    const unsigned callers = _mm_getcsr(), flush_to_zero = 0x8040;
    Systems systems = Systems::awkward(small, 20000);
    Rig rig(small, systems.count, nullptr);
    _mm_setcsr(callers | flush_to_zero);
    const mgs_code opened = rig.open();
    _mm_setcsr(callers);
    ASSERT_EQ(opened, MGS_OK);
    ASSERT_EQ(rig.solve(Rig::task_for(systems)), MGS_OK);
    expect_reference(systems, rig.status_counts);
}
#endif

void expect_random_plans_agree(mgs_device *device, int rounds) {
    std::mt19937 random(20); // NOLINT(cert-msc32-c,cert-msc51-cpp): failures must repeat
    auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    const double ratios[] = {1, -1, 0.5, 0};
    for (int round = 0; round < rounds; round++) {
        const mgs_problem problem = {all_dtypes[below(4)], both_layouts[below(2)],
                                     1 + below(round % 8 ? 9 : 40), below(4)};
        SCOPED_TRACE("round " + std::to_string(round) + ", " + describe(problem));
        Systems systems = Systems::awkward(problem, below(300), round);
        Rig rig(problem, systems.count, device);
        rig.plan.options.backend = MGS_BACKEND_HYBRID;
        rig.plan.options.gpu_ratio = ratios[below(4)];
        rig.plan.options.stream_mode = stream_modes[below(3)];
        rig.plan.options.streams = 1 + below(5);
        rig.plan.options.threads = 1 + below(4);
        rig.set_chunk_systems(1 + below(80));
        ASSERT_EQ(rig.solve(Rig::task_for(systems)), MGS_OK) << rig.error.message;
        expect_reference(systems, rig.status_counts);
    }
}

TEST(Engine, RandomPlansGiveTheReferencesBits) {
    SimulatedDevice gpu;
    expect_random_plans_agree(gpu.device(), 120);
    expect_tidy(gpu);
}

TEST(OnTheCard, RandomPlansAndGeneratedInputGiveTheReferencesBits) {
    Gpu gpu;
    if (!gpu.device)
        SKIP_WITHOUT_GPU(gpu.error.message);
    expect_random_plans_agree(gpu.device, 60);
    expect_generated_in_place(gpu.device);
}

TEST(OnTheCard, TheCallersPinnedMemoryIsUsedInPlace) {
    Gpu gpu;
    if (!gpu.device)
        SKIP_WITHOUT_GPU(gpu.error.message);
    mgs_error error;
    for (mgs_stream_mode mode : stream_modes) {
        Systems systems = Systems::awkward(small, 20000);
        for (auto *array : {&systems.a, &systems.b, &systems.x})
            ASSERT_OK(
                gpu.device->ops->pin(gpu.device, array->data(), static_cast<int64_t>(array->size()), &error));
        solve_in_chunks(gpu.device, mode, systems, true);
        for (auto *array : {&systems.a, &systems.b, &systems.x})
            gpu.device->ops->unpin(gpu.device, array->data());
    }
}

class Numbers : public testing::TestWithParam<NumberCase> {};

TEST_P(Numbers, GiveTheRightOutcomeOnWorkerThreads) {
    GetParam().run([](Systems &systems, const mgs_check *check) {
        Rig rig(systems.problem, systems.count, nullptr);
        rig.plan.verify = check ? MGS_VERIFY_ALL : MGS_VERIFY_NONE;
        rig.plan.cores = 2;
        ASSERT_EQ(rig.solve(Rig::task_for(systems)), MGS_OK) << rig.error.message;
    });
}

INSTANTIATE_TEST_SUITE_P(, Numbers, testing::ValuesIn(number_cases), testing::PrintToStringParamName());

} // namespace
