// The solve kernels on a real GPU, bit for bit against the reference.
// The tests named *Sanitizer* are few enough to run under compute-sanitizer.
#include "tests/cpu/number_cases.hpp"
#include "tests/cuda/compiler.hpp"
#include "tests/device/gpu.hpp"

extern "C" {
#include "device/auxiliary.h"
#include "device/solver.h"
#include "kernels/reference/reference.h"
}

namespace {

using namespace mgs_test;

// Shared by the tests of one process, so that they share compiled kernels.
struct Machine : Gpu, Compiler {};
Machine &machine() {
    static Machine *const shared = new Machine;
    return *shared;
}

// One batch and one kernel on the GPU. Each array has its exact size, so that memcheck sees an overrun.
class ScratchBatch {
  public:
    mgs_device *const device = machine().device;
    mgs_stream *stream = nullptr;
    mgs_batch batch{};
    mgs_error error{};

    ScratchBatch() = default;
    ScratchBatch(const ScratchBatch &) = delete;
    ScratchBatch &operator=(const ScratchBatch &) = delete;
    ~ScratchBatch() {
        device->ops->stream_destroy(device, stream);
        mgs_solver_close(solver_);
        for (void *array : arrays_)
            device->ops->release(device, array);
    }

    mgs_code open(const Case &kernel, int64_t count) {
        const mgs_problem &problem = kernel.problem;
        MGS_TRY(device->ops->stream_create(device, &stream, &error));
        if (mgs_family_is_general(kernel.variant.family))
            MGS_TRY(mgs_solver_open_general(device, &problem, &solver_, &error));
        else if (const void *image = machine().image(kernel, device->info.limits.architecture))
            MGS_TRY(mgs_solver_open(device, &problem, &kernel.variant, image, &solver_, &error));
        else
            return MGS_FAILED;
        const int64_t bytes[] = {count * mgs_problem_matrix_bytes(&problem),
                                 count * mgs_problem_rhs_bytes(&problem),
                                 count * mgs_problem_rhs_bytes(&problem), count * int64_t{sizeof(int32_t)},
                                 mgs_solver_scratch_bytes(solver_, count)};
        for (int i = 0; i < MGS_COUNT(bytes); i++)
            if (bytes[i] > 0) {
                MGS_TRY(device->ops->allocate(device, bytes[i], &arrays_[i], &error));
                MGS_TRY(device->ops->fill(device, stream, arrays_[i], 0x5a, bytes[i], &error));
            }
        batch = {problem, count, arrays_[A], arrays_[B], arrays_[X], static_cast<int32_t *>(arrays_[STATUS])};
        return MGS_OK;
    }

    mgs_code upload(const Systems &systems) {
        for (const auto &[array, data] : {std::pair{A, &systems.a}, std::pair{B, &systems.b}})
            if (!data->empty())
                MGS_TRY(
                    device->ops->upload(device, stream, arrays_[array], data->data(), data->size(), &error));
        return MGS_OK;
    }

    mgs_code generate() {
        mgs_auxiliary *auxiliary = nullptr;
        MGS_TRY(mgs_auxiliary_open(device, &batch.problem, &auxiliary, &error));
        const mgs_generate_arguments arguments = {
            {MGS_GENERATOR_UNIFORM, 1, 1}, batch.problem, 0, batch.count, arrays_[A], arrays_[B]};
        mgs_code code = mgs_auxiliary_generate(auxiliary, stream, &arguments, &error);
        if (code == MGS_OK)
            code = device->ops->stream_finish(device, stream, &error);
        mgs_auxiliary_close(auxiliary);
        return code;
    }

    mgs_code solve() {
        return mgs_solver_enqueue(solver_, stream, &batch, arrays_[SCRATCH], &error);
    }

    // All four arrays of the systems from `first` on.
    mgs_code download(Systems &systems, int64_t first = 0) {
        const std::pair<void *, size_t> targets[] = {
            {systems.a.data(), systems.a.size()},
            {systems.b.data(), systems.b.size()},
            {systems.x.data(), systems.x.size()},
            {systems.status.data(), systems.count * sizeof(int32_t)}};
        for (int i = 0; i < MGS_COUNT(targets); i++)
            if (const auto [to, bytes] = targets[i]; bytes > 0)
                MGS_TRY(device->ops->download(device, stream, to,
                                              static_cast<char *>(arrays_[i]) + bytes / systems.count * first,
                                              bytes, &error));
        return device->ops->stream_finish(device, stream, &error);
    }

  private:
    enum Array { A, B, X, STATUS, SCRATCH, ARRAYS };
    void *arrays_[ARRAYS] = {};
    mgs_solver *solver_ = nullptr;
};

void compile(const Case &kernel) {
    if (!mgs_family_is_general(kernel.variant.family))
        machine().image(kernel, machine().device->info.limits.architecture);
}

void solve(const Case &kernel, Systems &systems) {
    ScratchBatch trial;
    const mgs_error &error = trial.error;
    ASSERT_OK(trial.open(kernel, systems.count));
    ASSERT_OK(trial.upload(systems));
    ASSERT_OK(trial.solve());
    ASSERT_OK(trial.download(systems));
}

void expect_reference(const Case &kernel, Systems systems) {
    const Systems expected = systems.solved_by_reference();
    solve(kernel, systems);
    EXPECT_TRUE(same_results(systems, expected));
    EXPECT_TRUE(systems.a == expected.a && systems.b == expected.b) << "the input changed";
}

// Ragged counts, with one system of each awkward kind where the reference can afford it.
void expect_reference_on_awkward(const Case &kernel) {
    const int n = kernel.problem.n;
    expect_reference(kernel, Systems::awkward(kernel.problem, n <= 8     ? 1061
                                                              : n <= 40  ? 67
                                                              : n <= 300 ? 17
                                                                         : 2));
}

Case general(const mgs_problem &problem) {
    return {problem, mgs_registry_general(&problem, &machine().device->info.limits).variant};
}

Case untuned(const mgs_problem &problem) {
    return candidates(problem, machine().device->info.limits).at(0);
}

class OnGpu : public testing::Test {
  protected:
    void SetUp() override {
        if (!machine().device)
            SKIP_WITHOUT_GPU(machine().error.message);
        if (!machine().nvrtc)
            SKIP_WITHOUT_GPU(machine().why_not.message);
    }

    void add_untuned_and_general(const mgs_problem &problem) {
        cases.push_back(untuned(problem));
        cases.push_back(general(problem));
    }

    void expect_reference_in_turn() {
        on_all_cores(cases, compile);
        for (const Case &kernel : cases) {
            SCOPED_TRACE(kernel.name());
            expect_reference(kernel, Systems::awkward(kernel.problem, kernel.problem.n > 32 ? 12 : 45));
        }
    }

    std::vector<Case> cases;
};

TEST_F(OnGpu, EverySizeTo128AndSomeBeyond) {
    std::vector<int> sizes = {1024, 1009, 513, 512, 257, 256, 241, 225, 200, 161, 160, 144, 129};
    for (int n = 128; n >= 1; n--)
        sizes.push_back(n);
    // The layouts take turns, as every specialised kernel costs a compilation.
    for (const int n : sizes)
        for (const mgs_dtype dtype : all_dtypes) {
            add_untuned_and_general({dtype, both_layouts[(n + dtype) % 2], n, 1});
            cases.push_back(general({dtype, both_layouts[(n + dtype + 1) % 2], n, 1}));
        }
    on_all_cores(cases, expect_reference_on_awkward);
}

TEST_F(OnGpu, EveryCandidateAtBoundarySizes) {
    for (const int n : {257, 129, 128, 65, 64, 33, 32, 17, 16, 9, 8, 2, 1})
        for (const mgs_dtype dtype : all_dtypes)
            for (const mgs_layout layout : both_layouts)
                for (const Case &kernel : candidates({dtype, layout, n, 1}, machine().device->info.limits))
                    cases.push_back(kernel);
    on_all_cores(cases, expect_reference_on_awkward);
}

TEST_F(OnGpu, NoneOrManyRightHandSides) {
    for (const int n : {128, 50, 32, 13, 8, 3})
        for (const int nrhs : {0, 2, 4, 7, n, 2 * n + 67})
            for (const mgs_dtype dtype : all_dtypes)
                for (const mgs_layout layout : both_layouts)
                    if (n >= 50 || layout == both_layouts[(nrhs + dtype) % 2])
                        add_untuned_and_general({dtype, layout, n, nrhs});
    on_all_cores(cases, expect_reference_on_awkward);
}

// The limits of a smaller GPU lead to variants that this one would not choose.
TEST_F(OnGpu, DefaultsOfASmallerGpu) {
    const mgs_gpu_limits turing = {75, 40, 64 << 10, 64 << 10, 1024};
    for (const int n : {300, 128, 100, 64, 32})
        for (const mgs_dtype dtype : all_dtypes)
            cases.push_back(candidates({dtype, MGS_ROW_MAJOR, n, 1}, turing).at(0));
    on_all_cores(cases, expect_reference_on_awkward);
}

// Blocks take many turns, and awkward systems lie between good ones.
TEST_F(OnGpu, LongBatches) {
    for (const int n : {1, 8, 17, 33, 64})
        for (const mgs_dtype dtype : all_dtypes)
            add_untuned_and_general({dtype, both_layouts[n % 2], n, 1});
    on_all_cores(cases, [](const Case &kernel) {
        const int n = kernel.problem.n;
        expect_reference(kernel, Systems::awkward(kernel.problem, n == 1    ? 1000003
                                                                  : n == 8  ? 200000
                                                                  : n == 17 ? 65537
                                                                            : 160000 / n));
    });
}

// More systems than clusters, on a GPU that has those.
TEST_F(OnGpu, LongBatchOfLargeSystemsWithManyRightHandSides) {
    const Case kernel = general({MGS_COMPLEX128, MGS_ROW_MAJOR, 184, 184});
    expect_reference(kernel, Systems::random(kernel.problem, 35));
}

// With n = 1 and b = 1, x is the reciprocal. Significands near the ends are the hard ones to round.
TEST_F(OnGpu, ReciprocalsAreCorrectlyRoundedAtEveryExponent) {
    for (const mgs_dtype dtype : {MGS_FLOAT32, MGS_FLOAT64})
        add_untuned_and_general({dtype, MGS_ROW_MAJOR, 1, 1});
    on_all_cores(cases, [](const Case &kernel) {
        const bool wide = kernel.problem.dtype == MGS_FLOAT64;
        const int exponents = wide ? 2046 : 254, each = 256;
        const double last_place = wide ? 0x1p-52 : 0x1p-23;
        Systems systems = Systems::random(kernel.problem, exponents * each);
        for (int s = 0; s < systems.count; s++) {
            const int i = s % each, places = i / 4;
            const double significand = i % 4 == 0   ? 1 + places * last_place
                                       : i % 4 == 1 ? 2 - (places + 1) * last_place
                                                    : 1 + std::abs(systems.a_at(s, 0, 0));
            systems.set_a(s, 0, 0, std::ldexp(significand, s / each + 1 - exponents / 2));
            systems.set_b(s, 0, 0, 1);
        }
        expect_reference(kernel, systems);
    });
}

TEST_F(OnGpu, BatchesPast32BitOffsets) {
    const int64_t elements = int64_t{1} << 31, window = 40;
    for (const mgs_problem &problem :
         {mgs_problem{MGS_FLOAT32, MGS_ROW_MAJOR, 4, 4}, mgs_problem{MGS_FLOAT32, MGS_COLUMN_MAJOR, 64, 64}})
        add_untuned_and_general(problem);
    int64_t free_bytes = 0;
    mgs_device *device = machine().device;
    ASSERT_EQ(device->ops->free_memory(device, &free_bytes, &machine().error), MGS_OK);
    if (free_bytes < 14 * elements)
        GTEST_SKIP() << "needs 28 GiB on the GPU";
    for (const Case &kernel : cases) {
        SCOPED_TRACE(kernel.name());
        const int64_t limit = elements / (kernel.problem.n * kernel.problem.n),
                      count = limit + 3 * window + 1;
        ScratchBatch trial;
        const mgs_error &error = trial.error;
        ASSERT_OK(trial.open(kernel, count));
        ASSERT_OK(trial.generate());
        ASSERT_OK(trial.solve());
        for (const int64_t middle : {window / 2, limit / 4, limit / 2, limit, count - window / 2}) {
            Systems systems(kernel.problem, window);
            ASSERT_OK(trial.download(systems, middle - window / 2));
            EXPECT_TRUE(same_results(systems, systems.solved_by_reference())) << "around system " << middle;
            EXPECT_EQ(systems.status[window / 2], MGS_STATUS_SOLVED);
        }
    }
}

TEST_F(OnGpu, SanitizerSample) {
    for (const mgs_problem &problem : std::vector<mgs_problem>{{MGS_FLOAT32, MGS_ROW_MAJOR, 3, 1},
                                                               {MGS_FLOAT64, MGS_COLUMN_MAJOR, 12, 2},
                                                               {MGS_FLOAT32, MGS_ROW_MAJOR, 32, 1},
                                                               {MGS_COMPLEX64, MGS_COLUMN_MAJOR, 21, 1},
                                                               {MGS_FLOAT64, MGS_ROW_MAJOR, 54, 1},
                                                               {MGS_FLOAT32, MGS_COLUMN_MAJOR, 99, 5},
                                                               {MGS_FLOAT64, MGS_ROW_MAJOR, 120, 1},
                                                               {MGS_COMPLEX128, MGS_ROW_MAJOR, 125, 3},
                                                               {MGS_FLOAT32, MGS_ROW_MAJOR, 5, 150}})
        add_untuned_and_general(problem);
    expect_reference_in_turn();
}

TEST_F(OnGpu, SanitizerSampleOfPanelsApart) {
    for (const mgs_problem &problem : std::vector<mgs_problem>{{MGS_FLOAT64, MGS_ROW_MAJOR, 120, 1},
                                                               {MGS_FLOAT32, MGS_COLUMN_MAJOR, 150, 2},
                                                               {MGS_COMPLEX64, MGS_ROW_MAJOR, 110, 1},
                                                               {MGS_FLOAT64, MGS_ROW_MAJOR, 180, 1}})
        for (const Case &kernel : candidates(problem, machine().device->info.limits))
            if (kernel.variant.parameter[MGS_BLOCKED_OPTIONS] & MGS_APART)
                cases.push_back(kernel);
    ASSERT_FALSE(cases.empty());
    expect_reference_in_turn();
}

class NumbersOnGpu : public OnGpu, public testing::WithParamInterface<NumberCase> {
  protected:
    // The residual check on the GPU has tests of its own.
    static void run(Case (*choose)(const mgs_problem &)) {
        GetParam().run([&](Systems &systems, const mgs_check *check) {
            solve(choose(systems.problem), systems);
            const mgs_batch batch = systems.batch();
            if (check)
                systems.worst_residual = mgs_reference_check(&batch, check);
        });
    }
};

TEST_P(NumbersOnGpu, General) {
    run(general);
}

TEST_P(NumbersOnGpu, Specialised) {
    // A rehearsal on the reference tells which kernels to compile side by side.
    GetParam().run([&](Systems &systems, const mgs_check *check) {
        cases.push_back(untuned(systems.problem));
        systems = systems.solved_by_reference(check);
    });
    on_all_cores(cases, compile);
    run(untuned);
}

INSTANTIATE_TEST_SUITE_P(, NumbersOnGpu, testing::ValuesIn(number_cases), testing::PrintToStringParamName());

} // namespace
