// The kernels beyond a plain solve on a real GPU, bit for bit against the reference.
// The tests named *Sanitizer* are few enough to run under compute-sanitizer.
#include "tests/cuda/compiler.hpp"
#include "tests/device/gpu.hpp"
#include "tests/operations/cholesky_cases.hpp"
#include "tests/operations/least_squares_cases.hpp"
#include "tests/operations/lu_cases.hpp"
#include "tests/operations/operation_cases.hpp"
#include "tests/support/arena.hpp"

extern "C" {
#include "device/executor.h"
#include "device/nvrtc.h"
#include "kernels/cuda/registry.h"
}

namespace mgs_test {
namespace {

// One batch on the GPU. Each array has its exact size, so that memcheck sees an overrun.
class ScratchBatch {
  public:
    ScratchBatch(mgs_device *device, Systems &systems) : device_(device), systems_(systems) {}
    ScratchBatch(const ScratchBatch &) = delete;
    ScratchBatch &operator=(const ScratchBatch &) = delete;
    ~ScratchBatch() {
        device_->ops->stream_destroy(device_, stream_);
        mgs_device_executor_close(executor_);
        mgs_solver_close(solver_);
        device_->ops->release(device_, arena_);
        for (void *array : arrays_)
            device_->ops->release(device_, array);
    }

    // A null `variant` is the general kernel.
    mgs_code run(const mgs_variant *variant, const void *image, const mgs_check *check) {
        const mgs_problem *problem = &systems_.problem;
        const mgs_device_ops *ops = device_->ops;
        MGS_TRY(ops->stream_create(device_, &stream_, &error));
        MGS_TRY(variant ? mgs_solver_open(device_, problem, variant, image, &solver_, &error)
                        : mgs_solver_open_general(device_, problem, &solver_, &error));
        MGS_TRY(mgs_device_executor_open(device_, problem, solver_, check, systems_.count, false, &executor_,
                                         &error));
        int64_t bytes[MGS_ROLES];
        mgs_operands operands = {*problem, systems_.count};
        const mgs_batch host = systems_.batch();
        for (int i = 0; i < MGS_ROLES; i++) {
            bytes[i] = systems_.count * mgs_problem_bytes(problem, mgs_role(i));
            MGS_TRY(ops->allocate(device_, bytes[i], &arrays_[i], &error));
            MGS_TRY(ops->upload(device_, stream_, arrays_[i], host.arrays[i], bytes[i], &error));
            operands.arrays[i] = mgs_operand_packed(arrays_[i], mgs_block_of(problem, mgs_role(i)));
        }
        MGS_TRY(mgs_device_executor_enqueue(executor_, stream_, &operands, &error));
        for (int i = 0; i < MGS_ROLES; i++)
            MGS_TRY(ops->download(device_, stream_, host.arrays[i], arrays_[i], bytes[i], &error));
        return ops->stream_finish(device_, stream_, &error);
    }

    // After `run`, whose results are taken to be right.
    mgs_code run_again_in(Form form, bool in_place, bool *is_right) {
        const mgs_device_ops *ops = device_->ops;
        std::vector<char> found(Arena::bytes_for(systems_));
        const auto bytes = int64_t(found.size());
        if (!arena_)
            MGS_TRY(ops->allocate(device_, bytes, &arena_, &error));
        const Arena arena(systems_, form, in_place, static_cast<char *>(arena_));
        MGS_TRY(ops->upload(device_, stream_, arena_, arena.before.data(), bytes, &error));
        MGS_TRY(mgs_device_executor_enqueue(executor_, stream_, &arena.operands, &error));
        MGS_TRY(ops->download(device_, stream_, found.data(), arena_, bytes, &error));
        MGS_TRY(ops->stream_finish(device_, stream_, &error));
        *is_right = found == arena.after;
        return MGS_OK;
    }

    mgs_error error{};

  private:
    mgs_device *device_;
    Systems &systems_;
    mgs_stream *stream_ = nullptr;
    mgs_solver *solver_ = nullptr;
    mgs_device_executor *executor_ = nullptr;
    void *arrays_[MGS_ROLES] = {}, *arena_ = nullptr;
};

class Operations : public testing::Test {
  protected:
    void SetUp() override {
        if (!gpu.device)
            SKIP_WITHOUT_GPU(gpu.error.message);
    }

    void add(const mgs_problem &shape) {
        for (const Operation &which : other_operations())
            if (shape.n <= MGS_MAX_FITTED || !mgs_operation_has_m(which.operation))
                problems.push_back(which.on(shape));
    }

    // Ragged counts, with one system of each awkward kind where the reference can afford it.
    void expect_reference(const mgs_problem &problem, const mgs_variant *variant, const void *image) {
        const int n = problem.n;
        const int64_t count = n <= 8 && problem.nrhs < 9 && problem.m < 99 ? 1061
                              : n <= 40                                    ? 67
                              : n <= 130                                   ? 17
                                                                           : 1;
        Systems systems = Systems::awkward({problem.dtype, problem.layout, n, problem.nrhs}, count)
                              .for_operation(Operation::of(problem));
        if (problem.operation == MGS_OPERATION_LU_SOLVE && count > 1)
            systems.pivots.back() = n % 2 ? INT32_MIN : n + 1;
        const Systems expected = systems.solved_by_reference();
        ScratchBatch trial(gpu.device, systems);
        ASSERT_EQ(trial.run(variant, image, nullptr), MGS_OK) << trial.error.message;
        EXPECT_TRUE(same_results(systems, expected));
        EXPECT_TRUE(systems.a == expected.a && systems.b == expected.b) << "the input changed";
        // Plain solves take every form, and the many other problems take turns.
        const int step = problem.operation == MGS_OPERATION_SOLVE && problem.extras == 0 ? 1 : 5;
        for (int turn = 1 + (n + problem.operation + problem.dtype) % step;
             turn < 12 && n <= 130 && problem.m < 999; turn += step) {
            bool is_right = false;
            ASSERT_EQ(trial.run_again_in(every_form[turn / 2], turn % 2, &is_right), MGS_OK)
                << trial.error.message;
            EXPECT_TRUE(is_right) << "form " << turn / 2 << ", in place " << turn % 2;
        }
    }

    void expect_candidates(const mgs_problem &problem, const mgs_nvrtc *nvrtc, int most) {
        mgs_variant variants[MGS_MAX_VARIANTS];
        const mgs_gpu_limits &limits = gpu.device->info.limits;
        const int count = std::min(mgs_registry_list(&problem, &limits, variants), most);
        for (int i = 0; i < count; i++) {
            char name[MGS_VARIANT_NAME_BYTES];
            mgs_registry_name(&problem, &variants[i], name);
            SCOPED_TRACE(name);
            mgs_bytes image{};
            mgs_error error;
            char *const source = mgs_registry_source(&problem, &variants[i]);
            const mgs_code code = mgs_nvrtc_compile(nvrtc, source, limits.architecture, &image, &error);
            std::free(source);
            ASSERT_EQ(code, MGS_OK) << error.message;
            expect_reference(problem, &variants[i], image.data);
            std::free(image.data);
        }
    }

    // Tries the general kernel if `candidates` is 0, and else up to so many of the others.
    void expect_all(int candidates) {
        mgs_nvrtc *nvrtc = nullptr;
        if (candidates > 0 && mgs_nvrtc_open(&nvrtc, &gpu.error) != MGS_OK)
            SKIP_WITHOUT_GPU(gpu.error.message);
        on_all_cores(problems.size(), [&](size_t i) {
            SCOPED_TRACE(describe(problems[i]) + ", " + mgs_operation_name(problems[i].operation));
            if (candidates > 0)
                expect_candidates(problems[i], nvrtc, candidates);
            else
                expect_reference(problems[i], nullptr, nullptr);
        });
        mgs_nvrtc_close(nvrtc);
    }

    Gpu gpu;
    std::vector<mgs_problem> problems;
};

TEST_F(Operations, GeneralKernels) {
    add({MGS_FLOAT32, MGS_COLUMN_MAJOR, MGS_MAX_N, 1});
    add({MGS_COMPLEX128, MGS_ROW_MAJOR, 257, 2});
    for (const mgs_dtype dtype : all_dtypes)
        for (const mgs_layout layout : both_layouts)
            for (const auto &[n, nrhs] : {std::pair{129, 1}, {33, 3}, {8, 0}, {5, 131}, {1, 1}})
                add({dtype, layout, n, nrhs});
    expect_all(0);
}

TEST_F(Operations, GeneralKernelsForSmallSystems) {
    for (const mgs_dtype dtype : all_dtypes)
        for (int n = 1; n <= 49; n++) {
            const mgs_problem shape = {dtype, both_layouts[n / 2 % 2], n, 1 + n % 4};
            problems.push_back(Operation(MGS_OPERATION_INVERSE).on(shape));
            problems.push_back(shifted(MGS_OPERATION_SOLVE).on(shape));
        }
    expect_all(0);
}

// Types, layouts and right-hand sides take turns, as every kernel costs a compilation.
TEST_F(Operations, SpecialisedKernels) {
    int turn = 0;
    for (const int n : {128, 64, 47, 33, 32, 24, 17, 16, 12, 8, 7, 4, 3, 2, 1}) {
        add({all_dtypes[turn % 4], both_layouts[turn / 4 % 2], n, turn % 3 ? 1 : 5});
        turn++;
    }
    expect_all(1);
}

TEST_F(Operations, PlainSolves) {
    int turn = 0;
    for (const int n : {200, 100, 54, 40, 32, 21, 16, 8, 5, 4, 2, 1})
        for (int again = 0; again < 2; again++, turn++)
            problems.push_back(
                {all_dtypes[(turn + turn / 4) % 4], both_layouts[turn / 3 % 2], n, turn % 5 ? 1 : 3});
    expect_all(0);
    expect_all(1);
}

TEST_F(Operations, LargeLeastSquares) {
    for (const auto &[m, n, nrhs] : {std::tuple{4096, 256, 1}, {160, 131, 170}, {20000, 3, 2}})
        for (const mgs_dtype dtype : {MGS_FLOAT32, MGS_COMPLEX128})
            if (dtype == MGS_FLOAT32 || nrhs < 170)
                problems.push_back({dtype, both_layouts[nrhs % 2], n, nrhs, MGS_OPERATION_LEAST_SQUARES, 0,
                                    MGS_NOT_TRANSPOSED, MGS_LOWER, 0, m});
    expect_all(0);
}

TEST_F(Operations, EveryCandidate) {
    add({MGS_FLOAT64, MGS_ROW_MAJOR, 40, 1});
    add({MGS_FLOAT32, MGS_COLUMN_MAJOR, 14, 2});
    add({MGS_COMPLEX64, MGS_ROW_MAJOR, 4, 1});
    expect_all(MGS_MAX_VARIANTS);
}

TEST_F(Operations, FewEnoughForTheSanitizer) {
    add({MGS_FLOAT64, MGS_COLUMN_MAJOR, 41, 2});
    add({MGS_FLOAT32, MGS_ROW_MAJOR, 12, 1});
    expect_all(0);
    expect_all(1);
}

TEST_F(Operations, SanitizerSampleWithPanelsApart) {
    add({MGS_FLOAT64, MGS_ROW_MAJOR, 120, 1});
    expect_all(MGS_MAX_VARIANTS);
}

class Numbers : public Operations, public testing::WithParamInterface<NumberCase> {};
INSTANTIATE_TEST_SUITE_P(Lu, Numbers, testing::ValuesIn(lu_cases), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, Numbers, testing::ValuesIn(operation_cases), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Cholesky, Numbers, testing::ValuesIn(cholesky_cases),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(LeastSquares, Numbers, testing::ValuesIn(least_squares_cases),
                         testing::PrintToStringParamName());

TEST_P(Numbers, GiveTheRightOutcome) {
    GetParam().run([this](Systems &systems, const mgs_check *check) {
        ScratchBatch trial(gpu.device, systems);
        ASSERT_EQ(trial.run(nullptr, nullptr, check), MGS_OK) << trial.error.message;
    });
}

} // namespace
} // namespace mgs_test
