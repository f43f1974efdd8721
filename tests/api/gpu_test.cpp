// libmgsolve on a real GPU, beside the CUDA runtime as a caller would use it.
#include "tests/api/calls.hpp"
#include "tests/api/mixed.hpp"
#include "tests/support/arena.hpp"

#include <cuda_runtime_api.h>

#include <atomic>
#include <chrono>
#include <thread>

using namespace mgs_test;

#define ASSERT_CUDA(call) ASSERT_EQ((call), cudaSuccess)

namespace {

constexpr mgs_problem usual = {MGS_FLOAT64, MGS_COLUMN_MAJOR, 8, 1};

class Gpu : public testing::Test {
  protected:
    void SetUp() override {
        int count = 0;
        if (cudaGetDeviceCount(&count) != cudaSuccess || count == 0)
            SKIP_WITHOUT_GPU("there is no GPU");
        ASSERT_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        ASSERT_CUDA(cudaMalloc(reinterpret_cast<void **>(&memory), memory_bytes));
    }
    void TearDown() override {
        if (stream)
            cudaStreamDestroy(stream);
        if (memory)
            cudaFree(memory);
    }

    Arena lay_out(const Systems &expected, Form form = Form::packed, bool in_place = false) {
        EXPECT_LE(Arena::bytes_for(expected), memory_bytes);
        Arena arena(expected, form, in_place, memory);
        arena.batch.stream = stream;
        return arena;
    }
    void upload(const Arena &arena) {
        ASSERT_CUDA(
            cudaMemcpyAsync(memory, arena.before.data(), arena.before.size(), cudaMemcpyDefault, stream));
    }
    bool holds_results(const Arena &arena) {
        std::vector<char> found(arena.after.size());
        EXPECT_EQ(cudaMemcpyAsync(found.data(), memory, found.size(), cudaMemcpyDefault, stream),
                  cudaSuccess);
        EXPECT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
        return std::memcmp(found.data(), arena.after.data(), found.size()) == 0;
    }
    void expect_every_form(const Systems &expected, mgsolve_plan *plan = nullptr) {
        const mgsolve_problem problem = problem_of(expected, MGSOLVE_DEVICE);
        for (Form form : every_form)
            for (bool in_place : {false, true}) {
                const Arena arena = lay_out(expected, form, in_place);
                upload(arena);
                ASSERT_SUCCESS(plan ? mgsolve_plan_execute(plan, &arena.batch)
                                    : mgsolve_run(context, &problem, &arena.batch));
                EXPECT_TRUE(holds_results(arena)) << "form " << int(form) << ", in place " << in_place;
            }
    }

    // Each array starts 16 bytes into a part of its own.
    char *place_of(int role) const {
        return memory + (int64_t{role} << 23) + 16;
    }
    mgsolve_batch upload(const Mixed &mixed) {
        for (int role = 0; role < MGS_ROLES; role++)
            EXPECT_EQ(cudaMemcpyAsync(place_of(role), mixed.before[role].data(), mixed.before[role].size(),
                                      cudaMemcpyDefault, stream),
                      cudaSuccess);
        mgsolve_batch batch = mixed.batch_at([&](mgs_role role) { return place_of(role); });
        batch.stream = stream;
        return batch;
    }
    testing::AssertionResult holds_results(const Mixed &mixed) {
        Mixed::Arrays found = mixed.before;
        for (int role = 0; role < MGS_ROLES; role++)
            EXPECT_EQ(cudaMemcpyAsync(found[role].data(), place_of(role), found[role].size(),
                                      cudaMemcpyDefault, stream),
                      cudaSuccess);
        EXPECT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
        return mixed.is_right(found);
    }
    void expect_right(const Mixed &mixed) {
        const mgsolve_problem problem = mixed.problem(MGSOLVE_DEVICE);
        const mgsolve_batch batch = upload(mixed);
        ASSERT_SUCCESS(mgsolve_run(context, &problem, &batch));
        EXPECT_TRUE(holds_results(mixed)) << context.last_plan;
    }

    static constexpr size_t memory_bytes = 128 << 20;
    Context context;
    cudaStream_t stream = nullptr;
    char *memory = nullptr;
};

TEST_F(Gpu, EveryOperationInEveryFormHasTheReferencesBits) {
    for (const int n : {1, 3})
        for_every_problem(n, 2, 37, false, [&](const Systems &expected) { expect_every_form(expected); });
}

TEST_F(Gpu, APlanIsSpecialisedAndTakesMoreSystemsThanItWasToldOf) {
    const Systems expected = Systems::awkward(usual, 301).solved_by_reference();
    const mgsolve_problem problem = problem_of(expected, MGSOLVE_DEVICE);
    mgsolve_plan *plan = nullptr;
    ASSERT_SUCCESS(mgsolve_plan_create(context, &problem, 50, &plan));
    EXPECT_FALSE(contains(mgsolve_plan_describe(plan), "general")) << context.log;
    expect_every_form(expected, plan);
}

// The counts leave the last block partly empty.
TEST_F(Gpu, SpecialisedKernelsTakeEveryForm) {
    context.set("tune", "off");
    for (const auto &[shape, count] : {std::pair{mgs_problem{MGS_FLOAT32, MGS_ROW_MAJOR, 9, 1}, 1001},
                                       {{MGS_FLOAT64, MGS_COLUMN_MAJOR, 16, 1}, 701},
                                       {{MGS_COMPLEX64, MGS_ROW_MAJOR, 34, 2}, 131},
                                       {{MGS_FLOAT64, MGS_ROW_MAJOR, 54, 1}, 102},
                                       {{MGS_FLOAT64, MGS_ROW_MAJOR, 100, 1}, 23}})
        expect_every_form(Systems::awkward(shape, count).solved_by_reference());
    for (const Operation which : {MGS_OPERATION_CHOLESKY_SOLVE, MGS_OPERATION_CHOLESKY_FACTOR})
        for (const int n : {6, 70})
            expect_every_form(Systems::awkward({MGS_FLOAT64, MGS_ROW_MAJOR, n, 1}, 67)
                                  .for_operation(which)
                                  .solved_by_reference());
}

// On some GPUs each of them gets a cluster of blocks.
TEST_F(Gpu, AFewLargeSystemsInEveryForm) {
    const Operation refined(MGS_OPERATION_SOLVE, 1);
    for (const auto &[dtype, n, which] : {std::tuple{MGS_FLOAT32, 350, Operation(MGS_OPERATION_LOGDET)},
                                          {MGS_FLOAT32, 250, MGS_OPERATION_INVERSE},
                                          {MGS_FLOAT64, 245, refined},
                                          {MGS_FLOAT64, 171, MGS_OPERATION_RCOND},
                                          {MGS_COMPLEX64, 241, MGS_OPERATION_SOLVE},
                                          {MGS_COMPLEX128, 170, MGS_OPERATION_LU_FACTOR},
                                          {MGS_COMPLEX128, 185, MGS_OPERATION_INVERSE}}) {
        const Systems expected = Systems::awkward({dtype, both_layouts[n % 2], n, 1 + 2 * (dtype % 2)}, 3)
                                     .for_operation(which)
                                     .solved_by_reference();
        SCOPED_TRACE(describe(expected.problem));
        context.set("refine", expected.problem.refine ? "1" : "0");
        expect_every_form(expected);
    }
}

TEST_F(Gpu, OneGammaServesEverySystem) {
    context.set("verify", "all");
    for (const char *tune : {"auto", "off"}) {
        context.set("tune", tune);
        Systems expected = as_checked(with_one_gamma(Systems::awkward(usual, 301)));
        expected.set_gamma(1, NAN);
        const mgsolve_problem problem = problem_of(expected, MGSOLVE_DEVICE);
        Arena arena = lay_out(expected);
        arena.batch.gamma.stride = MGSOLVE_SHARED;
        upload(arena);
        ASSERT_SUCCESS(mgsolve_run(context, &problem, &arena.batch));
        EXPECT_TRUE(holds_results(arena)) << context.last_plan;
    }
}

TEST_F(Gpu, ChecksAndRefinesOnRequest) {
    context.set("verify", "all");
    context.set("tolerance", "0.01");
    context.set("refine", "1");
    const mgs_check check = {0.01, 1, 0};
    for (mgs_operation operation : {MGS_OPERATION_SOLVE, MGS_OPERATION_INVERSE})
        expect_every_form(
            Systems::awkward(usual, 64).for_operation(operation, 1).solved_by_reference(&check));
}

// Some systems miss the first tolerance, and nearly all are cleared by the solve itself under the second.
TEST_F(Gpu, SpecialisedKernelsCheckAndRefine) {
    context.set("tune", "off");
    context.set("verify", "all");
    for (const mgs_problem &shape : {mgs_problem{MGS_FLOAT32, MGS_ROW_MAJOR, 4, 1},
                                     {MGS_COMPLEX64, MGS_COLUMN_MAJOR, 11, 2},
                                     {MGS_FLOAT64, MGS_ROW_MAJOR, 32, 1},
                                     {MGS_FLOAT64, MGS_COLUMN_MAJOR, 67, 1}})
        for (const int refine : {0, 1})
            for (const char *tolerance : {"0.005", "16"}) {
                context.set("refine", refine ? "1" : "0");
                context.set("tolerance", tolerance);
                const mgs_check check = {std::stod(tolerance), 1, 0};
                expect_every_form(Systems::awkward(shape, 70)
                                      .for_operation(MGS_OPERATION_SOLVE, refine)
                                      .solved_by_reference(&check));
            }
}

// The batches are long enough for the matrix to be factored once.
TEST_F(Gpu, OneMatrixServesEverySystem) {
    for (const mgs_problem &shape :
         {mgs_problem{MGS_FLOAT32, MGS_ROW_MAJOR, 45, 1}, {MGS_COMPLEX64, MGS_COLUMN_MAJOR, 150, 3}}) {
        Systems systems = Systems::random(shape, (1 << 23) / shape.n / shape.n + 1);
        const size_t bytes = mgs_problem_matrix_bytes(&shape);
        for (size_t at = bytes; at < systems.a.size(); at += bytes)
            std::memcpy(&systems.a[at], systems.a.data(), bytes);
        systems.set_b(7, 3, 0, NAN);
        Systems expected = systems.solved_by_reference();
        const mgsolve_problem problem = problem_of(expected, MGSOLVE_DEVICE);
        mgsolve_batch batch = {sizeof batch,
                               systems.count,
                               {place_of(MGS_A), 0, MGSOLVE_SHARED},
                               {place_of(MGS_B)},
                               {place_of(MGS_B)}};
        batch.status = reinterpret_cast<int32_t *>(place_of(MGS_STATUS));
        ASSERT_CUDA(cudaMemcpy(place_of(MGS_A), systems.a.data(), bytes, cudaMemcpyDefault));
        ASSERT_CUDA(cudaMemcpy(place_of(MGS_B), systems.b.data(), systems.b.size(), cudaMemcpyDefault));
        ASSERT_SUCCESS(mgsolve_run(context, &problem, &batch));
        ASSERT_CUDA(cudaMemcpy(systems.x.data(), batch.x.data, systems.x.size(), cudaMemcpyDefault));
        ASSERT_CUDA(cudaMemcpy(systems.status.data(), batch.status, 4 * systems.count, cudaMemcpyDefault));
        EXPECT_TRUE(same_results(systems, expected));
    }
}

// The stream is held up until the call has returned, so a call that waited would time out here, and work that
// left the stream would read stale input.
TEST_F(Gpu, FollowsTheCallersStreamWithoutWaiting) {
    context.set("tune", "off"); // a call that switches kernels does wait
    const Systems expected = Systems::awkward(usual, 500).solved_by_reference();
    const mgsolve_problem problem = problem_of(expected, MGSOLVE_DEVICE);
    for (Form form : {Form::packed, Form::pointers}) {
        const Arena arena = lay_out(expected, form);
        upload(arena);
        char *staged = memory + (32 << 20);
        ASSERT_CUDA(cudaMemcpyAsync(staged, memory, arena.before.size(), cudaMemcpyDefault, stream));
        ASSERT_SUCCESS(mgsolve_run(context, &problem, &arena.batch));
        ASSERT_CUDA(cudaMemsetAsync(memory, 0, arena.before.size(), stream));

        struct Gate {
            std::atomic<bool> open{false}, timed_out{false};
        } gate;
        const cudaHostFn_t wait = [](void *argument) {
            auto *self = static_cast<Gate *>(argument);
            for (int naps = 0; !self->open && naps < 5000; naps++)
                std::this_thread::sleep_for(std::chrono::milliseconds(1));
            self->timed_out = !self->open;
        };
        ASSERT_CUDA(cudaLaunchHostFunc(stream, wait, &gate));
        EXPECT_EQ(cudaMemcpyAsync(memory, staged, arena.before.size(), cudaMemcpyDefault, stream),
                  cudaSuccess);
        EXPECT_EQ(mgsolve_run(context, &problem, &arena.batch), MGSOLVE_SUCCESS) << context.message();
        gate.open = true;
        EXPECT_TRUE(holds_results(arena));
        EXPECT_FALSE(gate.timed_out);
    }
}

TEST_F(Gpu, AGraphCapturesEveryOperation) {
    for (const Operation operation : every_operation())
        for (Form form : {Form::packed, Form::padded}) {
            const Systems first =
                Systems::random(usual, 99, 1).for_operation(operation).solved_by_reference();
            const mgsolve_problem problem = problem_of(first, MGSOLVE_DEVICE);
            const Arena arena = lay_out(first, form);
            upload(arena);
            ASSERT_SUCCESS(mgsolve_run(context, &problem, &arena.batch));

            cudaGraph_t graph = nullptr;
            cudaGraphExec_t runnable = nullptr;
            ASSERT_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
            EXPECT_EQ(mgsolve_run(context, &problem, &arena.batch), MGSOLVE_SUCCESS) << context.message();
            ASSERT_CUDA(cudaStreamEndCapture(stream, &graph));
            ASSERT_CUDA(cudaGraphInstantiate(&runnable, graph, 0));
            for (uint64_t seed : {2, 3}) {
                const Arena next = lay_out(
                    Systems::random(usual, 99, seed).for_operation(operation).solved_by_reference(), form);
                upload(next);
                ASSERT_CUDA(cudaGraphLaunch(runnable, stream));
                EXPECT_TRUE(holds_results(next)) << mgs_operation_name(operation.operation);
            }
            cudaGraphExecDestroy(runnable);
            cudaGraphDestroy(graph);
        }
}

// The call that switches runs while its own thread captures another stream, in the strictest mode.
TEST_F(Gpu, SwitchingKernelsHarmsNoCaptureAndNoEarlierGraph) {
    const Systems expected = Systems::awkward(usual, 500).solved_by_reference();
    const mgsolve_problem problem = problem_of(expected, MGSOLVE_DEVICE);
    const Arena arena = lay_out(expected);
    upload(arena);
    cudaGraph_t graphs[2] = {};
    ASSERT_SUCCESS(mgsolve_run(context, &problem, &arena.batch));
    ASSERT_TRUE(contains(context.last_plan, "general")) << context.log;
    ASSERT_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    ASSERT_SUCCESS(mgsolve_run(context, &problem, &arena.batch));
    ASSERT_CUDA(cudaStreamEndCapture(stream, &graphs[0]));
    ASSERT_SUCCESS(mgsolve_run(context, &problem, &arena.batch));

    cudaStream_t other = nullptr;
    ASSERT_CUDA(cudaStreamCreate(&other));
    ASSERT_CUDA(cudaStreamBeginCapture(other, cudaStreamCaptureModeGlobal));
    ASSERT_CUDA(cudaMemsetAsync(memory + (32 << 20), 0, 16, other));
    for (int call = 0; call < 30000 && !contains(context.log, "switched to"); call++) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
        ASSERT_SUCCESS(mgsolve_run(context, &problem, &arena.batch));
    }
    ASSERT_CUDA(cudaStreamEndCapture(other, &graphs[1]));
    cudaStreamDestroy(other);
    EXPECT_TRUE(contains(context.log, "switched to the kernel fused")) << context.log;
    upload(arena);
    ASSERT_SUCCESS(mgsolve_run(context, &problem, &arena.batch));
    EXPECT_TRUE(holds_results(arena));

    cudaGraphExec_t runnable = nullptr;
    ASSERT_CUDA(cudaGraphInstantiate(&runnable, graphs[0], 0));
    upload(arena);
    ASSERT_CUDA(cudaGraphLaunch(runnable, stream));
    EXPECT_TRUE(holds_results(arena));
    cudaGraphExecDestroy(runnable);
    for (cudaGraph_t graph : graphs)
        cudaGraphDestroy(graph);
}

// At n = 260 both kernels work in scratch, which was sized before the second existed.
TEST_F(Gpu, AnEngineSwitchesKernelsBetweenChunks) {
    context.set("backend", "cuda");
    for (const auto &[n, count] : {std::pair{5, 5000}, {260, 6}}) {
        const Systems input = Systems::random({MGS_FLOAT64, MGS_ROW_MAJOR, n, 1}, count);
        const Systems expected = input.solved_by_reference();
        context.log.clear();
        for (int call = 0; call < 3000 && !contains(context.log, "switched to"); call++) {
            std::this_thread::sleep_for(std::chrono::milliseconds(10));
            Systems systems = input;
            ASSERT_SUCCESS(run(context, systems));
            ASSERT_TRUE(same_results(systems, expected));
        }
        EXPECT_TRUE(contains(context.log, "switched to")) << context.log;
    }
}

// Padded arrays and suspects both pass through the workspace.
TEST_F(Gpu, CallsAndGraphsThatShareAPlanMayRunAtOnce) {
    constexpr int users = 4;
    const mgsolve_problem problem = problem_of(Systems::random(usual, 1), MGSOLVE_DEVICE);
    mgsolve_plan *plan = nullptr;
    ASSERT_SUCCESS(mgsolve_plan_create(context, &problem, 5000, &plan));
    std::vector<Arena> arenas;
    cudaStream_t streams[users];
    cudaGraphExec_t graphs[users];
    for (int i = 0; i < users; i++) {
        arenas.emplace_back(Systems::awkward(usual, 600 + 31 * i).solved_by_reference(), Form::padded, false,
                            memory + (int64_t(i) << 24));
        ASSERT_CUDA(cudaStreamCreateWithFlags(&streams[i], cudaStreamNonBlocking));
        arenas[i].batch.stream = streams[i];
        cudaGraph_t graph = nullptr;
        ASSERT_CUDA(cudaStreamBeginCapture(streams[i], cudaStreamCaptureModeGlobal));
        EXPECT_EQ(mgsolve_plan_execute(plan, &arenas[i].batch), MGSOLVE_SUCCESS) << context.message();
        ASSERT_CUDA(cudaStreamEndCapture(streams[i], &graph));
        ASSERT_CUDA(cudaGraphInstantiate(&graphs[i], graph, 0));
        cudaGraphDestroy(graph);
    }
    for (int round = 0; round < 20; round++) {
        for (int i = 0; i < users; i++)
            ASSERT_CUDA(cudaMemcpy(memory + (int64_t(i) << 24), arenas[i].before.data(),
                                   arenas[i].before.size(), cudaMemcpyDefault));
        ASSERT_CUDA(cudaDeviceSynchronize());
        for (int i = 0; i < users; i++) {
            if (round >> i & 1)
                ASSERT_CUDA(cudaGraphLaunch(graphs[i], streams[i]));
            else
                ASSERT_SUCCESS(mgsolve_plan_execute(plan, &arenas[i].batch));
        }
        ASSERT_CUDA(cudaDeviceSynchronize());
        for (int i = 0; i < users; i++) {
            std::vector<char> found(arenas[i].after.size());
            ASSERT_CUDA(
                cudaMemcpy(found.data(), memory + (int64_t(i) << 24), found.size(), cudaMemcpyDefault));
            EXPECT_EQ(std::memcmp(found.data(), arenas[i].after.data(), found.size()), 0)
                << round << " " << i;
        }
    }
    mgsolve_plan_destroy(plan);
    for (int i = 0; i < users; i++) {
        cudaGraphExecDestroy(graphs[i]);
        cudaStreamDestroy(streams[i]);
    }
}

TEST_F(Gpu, MixedSizesInGeneralKernels) {
    int turn = 0;
    for (const Operation which : listed_operations())
        for (const mgs_dtype dtype : all_dtypes) {
            turn++;
            expect_right(Mixed({dtype, both_layouts[turn / 3 % 2], 1, turn % 5 ? 1 : 3}, which,
                               {35, 0, 1, 2, 3, 9, 17}, 23));
        }
    expect_right(Mixed({MGS_FLOAT64, MGS_ROW_MAJOR, 1, 2}, MGS_OPERATION_SOLVE, {259, 3, 131}, 2));
    EXPECT_TRUE(contains(context.last_plan, "kernels for 0 of them")) << context.last_plan;

    context.set("verify", "all");
    context.set("tolerance", "0.01");
    context.set("refine", "1");
    const mgs_check check = {0.01, 1, 0};
    for (const Operation which : {shifted({MGS_OPERATION_SOLVE, 1}), {MGS_OPERATION_INVERSE, 1}})
        expect_right(Mixed(small, which, {0, 1, 3, 6}, 130, &check));
}

// A kernel that failed its proof would be replaced by the general one, so they are counted.
TEST_F(Gpu, MixedSizesInSpecialisedKernels) {
    context.set("tune", "off");
    int turn = 0;
    for (const Operation which : listed_operations()) {
        expect_right(Mixed({all_dtypes[turn % 4], both_layouts[turn / 3 % 2], 1, turn % 3 == 1 ? 2 : 1},
                           which, {55, 0, 1, 3, 8, 13, 16, 32}, 67));
        EXPECT_TRUE(contains(context.last_plan, "kernels for 7 of them")) << context.log;
        turn++;
    }
}

TEST_F(Gpu, AGraphCapturesMixedSizes) {
    const Mixed mixed(usual, MGS_OPERATION_SOLVE, {0, 2, 5}, 99);
    const mgsolve_problem problem = mixed.problem(MGSOLVE_DEVICE);
    const mgsolve_batch batch = upload(mixed);
    ASSERT_SUCCESS(mgsolve_run(context, &problem, &batch));
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t runnable = nullptr;
    ASSERT_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    EXPECT_EQ(mgsolve_run(context, &problem, &batch), MGSOLVE_SUCCESS) << context.message();
    ASSERT_CUDA(cudaStreamEndCapture(stream, &graph));
    ASSERT_CUDA(cudaGraphInstantiate(&runnable, graph, 0));
    for (int replay = 0; replay < 2; replay++) {
        upload(mixed);
        ASSERT_CUDA(cudaGraphLaunch(runnable, stream));
        EXPECT_TRUE(holds_results(mixed));
    }
    cudaGraphExecDestroy(runnable);
    cudaGraphDestroy(graph);
}

TEST_F(Gpu, MixedSizesInHostMemory) {
    context.set("backend", "cuda");
    Mixed mixed(usual, shifted(MGS_OPERATION_LU_FACTOR), {0, 2, 5}, 99);
    const mgsolve_problem problem = mixed.problem();
    const mgsolve_batch batch = mixed.batch_on(mixed.before);
    ASSERT_SUCCESS(mgsolve_run(context, &problem, &batch));
    EXPECT_TRUE(mixed.is_right(mixed.before));
    EXPECT_TRUE(contains(context.last_plan, "on GPU")) << context.log;
}

TEST_F(Gpu, MemoryOnTheWrongSideIsRefused) {
    Systems systems = Systems::random(usual, 4);
    const Arena arena = lay_out(systems);
    mgsolve_problem problem = problem_of(systems, MGSOLVE_DEVICE);
    mgsolve_batch batch = arena.batch;
    batch.status = systems.status.data();
    int reaches_pageable = 0;
    ASSERT_EQ(cudaDeviceGetAttribute(&reaches_pageable, cudaDevAttrPageableMemoryAccess, 0), cudaSuccess);
    if (reaches_pageable) {
        systems.status.assign(systems.status.size(), 7);
        ASSERT_SUCCESS(mgsolve_run(context, &problem, &batch));
        ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
        EXPECT_EQ(systems.status, systems.solved_by_reference().status);
    } else {
        EXPECT_TRUE(context.refused(mgsolve_run(context, &problem, &batch), "status is in host memory"));
    }
    problem.memory = MGSOLVE_HOST;
    batch.stream = nullptr;
    EXPECT_TRUE(context.refused(mgsolve_run(context, &problem, &batch), "a is on a GPU"));
    EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
}

TEST_F(Gpu, HostMemoryMayBePinnedWhollyOrInPart) {
    context.set("backend", "cuda");
    context.set("chunk", "16K");
    for (const Operation operation : every_operation()) {
        const Systems expected = as_checked(Systems::awkward(usual, 300).for_operation(operation));
        const mgsolve_problem problem = problem_of(expected);
        std::vector<char> host(Arena::bytes_for(expected));
        for (size_t pinned : {size_t(8192), host.size()}) {
            ASSERT_CUDA(cudaHostRegister(host.data(), pinned, cudaHostRegisterDefault));
            for (bool in_place : {false, true}) {
                const Arena arena(expected, Form::packed, in_place, host.data());
                std::memcpy(host.data(), arena.before.data(), host.size());
                ASSERT_SUCCESS(mgsolve_run(context, &problem, &arena.batch));
                EXPECT_EQ(std::memcmp(host.data(), arena.after.data(), host.size()), 0)
                    << mgs_operation_name(operation.operation);
            }
            ASSERT_CUDA(cudaHostUnregister(host.data())); // fails unless it is still pinned
        }
    }
    EXPECT_TRUE(contains(context.last_plan, "on GPU")) << context.log;
}

} // namespace
