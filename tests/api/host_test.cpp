// libmgsolve on host memory, through its exported functions alone.
#include "tests/api/calls.hpp"
#include "tests/cpu/number_cases.hpp"
#include "tests/support/arena.hpp"

#include <mgsolve/compat.h>

#include <sys/mman.h>

using namespace mgs_test;

namespace {

void expect_results_in_every_form(Context &context, const Systems &expected) {
    const mgsolve_problem problem = problem_of(expected);
    mgsolve_plan *plan = nullptr;
    ASSERT_SUCCESS(mgsolve_plan_create(context, &problem, 10, &plan));
    std::vector<char> memory(Arena::bytes_for(expected));
    for (Form form : every_form)
        for (bool in_place : {false, true}) {
            const Arena arena(expected, form, in_place, memory.data());
            std::memcpy(memory.data(), arena.before.data(), memory.size());
            ASSERT_SUCCESS(mgsolve_plan_execute(plan, &arena.batch));
            ASSERT_EQ(std::memcmp(memory.data(), arena.after.data(), memory.size()), 0)
                << "form " << int(form) << ", in place " << in_place;
        }
    mgsolve_plan_destroy(plan);
}

TEST(Host, EveryOperationInEveryFormHasTheReferencesBits) {
    Context context{{"chunk", "1K"}, {"threads", "2"}};
    for_every_problem(3, 2, 37, true,
                      [&](const Systems &expected) { expect_results_in_every_form(context, expected); });
}

// With one right-hand side, the straight-line kernels take some forms where they lie.
TEST(Host, SmallSolvesInEveryFormHaveTheReferencesBitsAndStatuses) {
    Context context{{"backend", "cpu"}, {"chunk", "8K"}, {"threads", "2"}};
    for (int n = 1; n <= 9; n++)
        for (mgs_dtype dtype : {MGS_FLOAT32, MGS_FLOAT64}) {
            const Systems systems = Systems::awkward({dtype, both_layouts[n % 2], n, 1}, 75);
            SCOPED_TRACE(describe(systems.problem));
            expect_results_in_every_form(context, systems.solved_by_reference());
        }
}

class Numbers : public testing::TestWithParam<NumberCase> {};
TEST_P(Numbers, GiveTheRightOutcome) {
    Context context{{"backend", "cpu"}};
    GetParam().run([&](Systems &systems, const mgs_check *check) {
        context.set("verify", check ? "all" : "none");
        ASSERT_SUCCESS(run(context, systems));
    });
}
INSTANTIATE_TEST_SUITE_P(, Numbers, testing::ValuesIn(number_cases), testing::PrintToStringParamName());

// Every system takes the matrix of system `donor`, and with `shares_scalars` its gamma and damp too.
void expect_own_results_with_one_matrix(Context &context, Systems systems, int64_t donor, bool shares_scalars,
                                        Form form = Form::packed, bool in_place = false) {
    SCOPED_TRACE(describe(systems.problem) + ", donor " + std::to_string(donor));
    const auto repeat = [&](auto &array) {
        const size_t length = array.size() / systems.count;
        for (size_t i = 0; i < array.size(); i++)
            array[i] = array[donor * length + i % length];
    };
    repeat(systems.a);
    repeat(systems.pivots);
    if (shares_scalars) {
        repeat(systems.gamma);
        repeat(systems.damp);
    }
    std::vector<char> memory(Arena::bytes_for(systems));
    Arena arena(systems.solved_by_reference(), form, in_place, memory.data());
    const auto share = [](auto &array) { array.stride = array.data ? MGSOLVE_SHARED : 0; };
    share(arena.batch.a);
    share(arena.batch.pivots);
    if (shares_scalars) {
        share(arena.batch.gamma);
        share(arena.batch.damp);
    }
    const mgsolve_problem problem = problem_of(systems);
    context.set("refine", std::to_string(systems.problem.refine).c_str());
    std::memcpy(memory.data(), arena.before.data(), memory.size());
    ASSERT_SUCCESS(mgsolve_run(context, &problem, &arena.batch));
    EXPECT_EQ(std::memcmp(memory.data(), arena.after.data(), memory.size()), 0)
        << "form " << int(form) << ", in place " << in_place;
}

// Small chunks keep some of the awkward right-hand sides apart from the ordinary ones.
TEST(Host, OneMatrixServesEverySystem) {
    Context whole{{"backend", "cpu"}}, chunked{{"backend", "cpu"}, {"chunk", "1K"}};
    for (Operation which : every_operation())
        for (int turn = 0; turn < 8 && mgs_operation_takes_rhs(which.operation); turn++) {
            const mgs_problem shape = {all_dtypes[turn % 4], both_layouts[turn % 2], 2 + turn, 1 + turn / 6};
            which.refine = turn == 5 && mgs_operation_has_residual(which.operation);
            const Systems random = Systems::random(shape, 401).for_operation(which);
            expect_own_results_with_one_matrix(whole, random, 0, false);
            expect_own_results_with_one_matrix(whole, random, 0, true, Form::batch_fastest, true);
            const Systems awkward = Systems::awkward(shape, Systems::awkward_period).for_operation(which);
            for (int donor = 0; donor < Systems::awkward_period; donor++) {
                expect_own_results_with_one_matrix(chunked, awkward, donor, false);
                if (!awkward.gamma.empty() || !awkward.damp.empty())
                    expect_own_results_with_one_matrix(chunked, awkward, donor, true);
            }
        }
}

TEST(Host, OneTinyMatrixServesEverySystem) {
    Context context{{"backend", "cpu"}};
    const Form forms[] = {Form::packed, Form::batch_fastest, Form::padded};
    for (int turn = 0; turn < 16; turn++) {
        const mgs_problem shape = {all_dtypes[turn % 2], both_layouts[turn / 2 % 2], 2 + turn / 4, 1};
        const Systems awkward = Systems::awkward(shape, 3 * Systems::awkward_period);
        for (int donor = 0; donor < Systems::awkward_period; donor++)
            expect_own_results_with_one_matrix(context, awkward, donor, false, forms[donor % 3], donor % 2);
    }
}

TEST(Host, OneGammaServesEverySystem) {
    Systems systems = with_one_gamma(Systems::random(small, 41));
    const Systems expected = as_checked(systems);
    const mgsolve_problem problem = problem_of(systems);
    mgsolve_batch batch = batch_of(systems);
    batch.gamma.stride = MGSOLVE_SHARED;
    batch.x.data = systems.b.data();
    systems.set_gamma(1, NAN);
    Context context;
    ASSERT_SUCCESS(mgsolve_run(context, &problem, &batch));
    EXPECT_EQ(systems.b, expected.x);
}

TEST(Host, StridesReachPastFourGigabytes) {
    const int64_t stride = (int64_t(1) << 31) + 1, bytes = 4 * (2 * stride + 1);
    void *pages =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        GTEST_SKIP() << "no 16 GiB of address space";
    auto *a = static_cast<float *>(pages);
    a[0] = 1, a[stride] = 2, a[2 * stride] = 4;
    int32_t status[3];
    const mgsolve_problem problem = {sizeof problem,    MGSOLVE_INVERSE, MGSOLVE_FLOAT32,
                                     MGSOLVE_ROW_MAJOR, MGSOLVE_HOST,    1};
    const mgsolve_batch batch = {sizeof batch, 3, {a, 1, stride}, {}, {a, 1, stride}, {}, status};
    Context context;
    ASSERT_SUCCESS(mgsolve_run(context, &problem, &batch));
    EXPECT_EQ(a[stride], 0.5F);
    EXPECT_EQ(a[2 * stride], 0.25F);
    munmap(pages, bytes);
}

TEST(Host, EmptyWorkNeedsNoArrays) {
    Context context;
    ASSERT_SUCCESS(mgsolve_solve(context, MGSOLVE_FLOAT64, MGSOLVE_ROW_MAJOR, 4, 1, 0, nullptr, nullptr,
                                 nullptr, nullptr));
    const double a[] = {1, 0};
    int32_t status[] = {9, 9};
    ASSERT_SUCCESS(
        mgsolve_solve(context, MGSOLVE_FLOAT64, MGSOLVE_ROW_MAJOR, 1, 0, 2, a, nullptr, nullptr, status));
    EXPECT_EQ(status[0], 0);
    EXPECT_EQ(status[1], 1);
}

TEST(Compatibility, ReturnsTheFirstInfo) {
    float a[] = {1, 4, 2, 4, /**/ 1, 0, 0, 0, /**/ 0, 0, 0, 0}, b[] = {5, 12, 1, 1, 1, 1}, x[6] = {},
          *result = x;
    int info[] = {9, 9, 9};
    EXPECT_EQ(gpuLinearSolverBatched(2, a, b, &result, info, 1), 0);
    EXPECT_EQ(gpuLinearSolverBatched(2, a, b, &result, info, 3), 2);
    EXPECT_EQ(result, x);
    EXPECT_EQ(std::vector<float>(x, x + 2), (std::vector<float>{1, 2}));
    EXPECT_EQ(std::vector<int>(info, info + 3), (std::vector<int>{0, 2, 1}));
    EXPECT_EQ(gpuLinearSolverBatched(0, a, b, &result, info, 3), MGSOLVE_COMPAT_INVALID);
    EXPECT_EQ(gpuLinearSolverBatched(2, a, b, nullptr, info, 3), MGSOLVE_COMPAT_INVALID);
}

} // namespace
