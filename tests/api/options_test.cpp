// The options of libmgsolve's contexts.
#include "tests/api/calls.hpp"
#include "tests/cpu/number_cases.hpp"
#include "tests/support/arena.hpp"

using namespace mgs_test;

namespace {

TEST(Options, APlanKeepsThoseItWasMadeWith) {
    Systems systems = Systems::random(small, 40);
    const mgsolve_problem problem = problem_of(systems);
    const mgsolve_batch batch = batch_of(systems);
    Context context{{"refine", "2"}};
    mgsolve_plan *plan = nullptr;
    ASSERT_SUCCESS(mgsolve_plan_create(context, &problem, 40, &plan));
    EXPECT_TRUE(contains(mgsolve_plan_describe(plan), "float64, n = 5"));
    context.set("refine", nullptr);
    context.set("tolerance", "0");
    ASSERT_SUCCESS(mgsolve_plan_execute(plan, &batch));
    EXPECT_TRUE(same_results(systems, as_checked(systems.for_operation(MGS_OPERATION_SOLVE, 2))));
    ASSERT_SUCCESS(run(context, systems));
    EXPECT_GT(numbers::count_status(systems, MGSOLVE_STATUS_INACCURATE), 30);
}

TEST(Options, BadOnesAreNamed) {
    Context context;
    EXPECT_TRUE(context.refused(mgsolve_context_set(context, "thread", "1"), "nearest is 'threads'"));
    EXPECT_TRUE(context.refused(mgsolve_context_set(context, "threads", "0"), "threads"));
    EXPECT_TRUE(context.refused(mgsolve_context_set(context, nullptr, "0"), "key"));
    for (const char *key : {"matrices", "n", "bind", "resume"})
        EXPECT_TRUE(
            context.refused(mgsolve_context_set(context, key, "1"), std::string(key) + "' is a key of the"));
    context.set("threads", "1");
    EXPECT_EQ(context.message(), "");
}

TEST(Options, VerifyAndRefineNeedAnEquation) {
    Systems stored = Systems::random(small, 3).for_operation(MGS_OPERATION_LU_SOLVE);
    for (auto [key, value] : {std::pair{"verify", "all"}, std::pair{"refine", "1"}}) {
        Context context{{key, value}};
        EXPECT_TRUE(context.refused(run(context, stored), key));
        context.set(key, nullptr);
        ASSERT_SUCCESS(run(context, stored));
    }
}

TEST(Options, VerifyPassesOverWhatSolvesNothing) {
    Context context{{"verify", "all"}};
    for (mgs_operation operation : {MGS_OPERATION_LU_FACTOR, MGS_OPERATION_LOGDET}) {
        Systems systems = Systems::random(small, 3).for_operation(operation);
        const Systems expected = as_checked(systems);
        ASSERT_SUCCESS(run(context, systems));
        EXPECT_TRUE(same_results(systems, expected));
    }
}

TEST(Options, TheSampleFileServesEveryOperation) {
    Context context{{"verify", "sample"}}; // which the file replaces
    ASSERT_SUCCESS(mgsolve_context_load(context, SAMPLE_CONFIGURATION));
    context.set("backend", "cpu");
    for (const Operation operation : every_operation()) {
        Systems systems = Systems::awkward(small, 40).for_operation(operation);
        const Systems expected = as_checked(systems);
        ASSERT_SUCCESS(run(context, systems));
        EXPECT_TRUE(same_results(systems, expected)) << mgs_operation_name(operation.operation);
    }
    context.set("verify", "all");
    Systems stored = Systems::random(small, 3).for_operation(MGS_OPERATION_LU_SOLVE);
    EXPECT_TRUE(context.refused(run(context, stored), "verify"));
}

TEST(Options, AFileAppliesWhollyOrNotAtAll) {
    const Scratch scratch;
    Systems systems = Systems::random(small, 40);
    Context context;
    const std::string bad = scratch.write("bad.conf", "tolerance: 0\nbackned: \"cpu\"\n");
    EXPECT_TRUE(context.refused(mgsolve_context_load(context, bad.c_str()), "bad.conf:2"));
    EXPECT_TRUE(context.refused(mgsolve_context_load(context, scratch.path("none").c_str()), "none"));
    EXPECT_TRUE(context.refused(mgsolve_context_load(context, nullptr), "path"));
    ASSERT_SUCCESS(run(context, systems));
    EXPECT_EQ(numbers::count_status(systems, 0), 40);

    const std::string good =
        scratch.write("good.conf", "matrices: \"A.npy\"\ntolerance: 0\n!#0 threads: 3\n");
    ASSERT_SUCCESS(mgsolve_context_load(context, good.c_str()));
    ASSERT_SUCCESS(run(context, systems));
    EXPECT_LT(numbers::count_status(systems, 0), 10);
    EXPECT_TRUE(contains(context.last_plan, "3 CPU threads")) << context.log;
}

} // namespace
