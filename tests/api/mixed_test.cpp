// Mixed sizes in host memory, on the CPU.
#include "tests/api/mixed.hpp"

#include <cmath>

using namespace mgs_test;

namespace {

void expect_right(Context &context, const Mixed &mixed) {
    Mixed::Arrays arrays = mixed.before;
    const mgsolve_problem problem = mixed.problem();
    const mgsolve_batch batch = mixed.batch_on(arrays);
    ASSERT_SUCCESS(mgsolve_run(context, &problem, &batch));
    EXPECT_TRUE(mixed.is_right(arrays));
}

TEST(MixedSizes, KnownValues) {
    const int32_t sizes[] = {1, 0, 2, 2};
    const double a[] = {4, /**/ 0, 2, 3, 1, /**/ 1, 2, 2, 4}, b[] = {2, /**/ 4, 5, /**/ 1, 1};
    std::vector<double> x(5);
    std::vector<int32_t> status(4, 9);
    mgsolve_problem problem = {
        sizeof problem, MGSOLVE_SOLVE, MGSOLVE_FLOAT64, MGSOLVE_ROW_MAJOR, MGSOLVE_HOST, 0, 1};
    problem.sizes = sizes;
    mgsolve_batch batch = {sizeof batch, 4, {a}, {b}, {x.data()}, {}, status.data()};
    Context context;
    ASSERT_SUCCESS(mgsolve_run(context, &problem, &batch));
    EXPECT_EQ(status, (std::vector<int32_t>{0, 0, 0, 2}));
    EXPECT_TRUE(x[0] == 0.5 && x[1] == 1 && x[2] == 2 && std::isnan(x[3]) && std::isnan(x[4]));

    const double gamma = 0.5;
    problem.extras = MGSOLVE_WITH_GAMMA;
    batch.gamma = {&gamma, 0, MGSOLVE_SHARED};
    ASSERT_SUCCESS(mgsolve_run(context, &problem, &batch));
    const double shifted_x[] = {-2, -7, -11, 0, -1};
    for (int i = 0; i < 5; i++)
        EXPECT_NEAR(x[i], shifted_x[i], 1e-14);

    problem.extras = 0;
    problem.sizes = sizes + 1;
    batch = {sizeof batch, 1, {}, {}, {}, {}, &status[3]};
    status[3] = 9;
    ASSERT_SUCCESS(mgsolve_run(context, &problem, &batch));
    EXPECT_EQ(status[3], 0);
}

TEST(MixedSizes, EveryOperationHasTheBitsOfPackedBatches) {
    Context context;
    int turn = 0;
    for (const Operation which : listed_operations())
        for (const mgs_dtype dtype : all_dtypes) {
            context.set("threads", ++turn % 3 ? "3" : "1");
            expect_right(context, Mixed({dtype, both_layouts[turn / 3 % 2], 1, turn % 5 ? 1 : 3}, which,
                                        {0, 1, 2, 3, 4, 9, 14}, 35));
        }
    expect_right(context, Mixed({MGS_FLOAT32, MGS_ROW_MAJOR, 1, 1}, MGS_OPERATION_SOLVE, {2, 5}, 2000));
    expect_right(context, Mixed({MGS_FLOAT64, MGS_ROW_MAJOR, 1, 0}, MGS_OPERATION_SOLVE, {2, 5}, 20));
    expect_right(context, Mixed({MGS_FLOAT64, MGS_COLUMN_MAJOR, 1, 2}, MGS_OPERATION_SOLVE, {131, 3, 70}, 2));
}

TEST(MixedSizes, AreCheckedAndRefinedOnRequest) {
    for (const int period : {1, 61}) {
        Context context{{"tolerance", "0.01"},
                        {"refine", "1"},
                        {"threads", "2"},
                        {"verify", period > 1 ? "sample" : "all"}};
        const mgs_check check = {0.01, period, 0};
        for (const Operation which : {shifted({MGS_OPERATION_SOLVE, 1}), {MGS_OPERATION_INVERSE, 1}})
            expect_right(context, Mixed(small, which, {0, 1, 3, 6}, 130, &check));
    }
}

TEST(MixedSizes, OneCallKeepsItsPlanForTheSameSizes) {
    Context context;
    const Mixed mixed(small, MGS_OPERATION_SOLVE, {2, 3}, 9), other(small, MGS_OPERATION_SOLVE, {3, 2}, 9);
    for (const Mixed &copy : {mixed, other, mixed, other})
        expect_right(context, copy);
    EXPECT_EQ(context.plans_made, 2) << context.log;
}

TEST(MixedSizes, APlanKeepsItsOwnSizes) {
    Context context;
    Mixed mixed(small, MGS_OPERATION_SOLVE, {0, 2, 3}, 9);
    const mgsolve_problem problem = mixed.problem();
    mgsolve_batch batch = mixed.batch_on(mixed.before);
    mgsolve_plan *plan = nullptr;
    ASSERT_SUCCESS(mgsolve_plan_create(context, &problem, batch.count, &plan));
    EXPECT_TRUE(contains(mgsolve_plan_describe(plan), "2 sizes")) << mgsolve_plan_describe(plan);
    std::fill(mixed.sizes.begin(), mixed.sizes.end(), -1);
    ASSERT_SUCCESS(mgsolve_plan_execute(plan, &batch));
    EXPECT_TRUE(mixed.is_right(mixed.before));
    batch.count--;
    EXPECT_TRUE(
        context.refused(mgsolve_plan_execute(plan, &batch), "count is 29, but the plan has 30 sizes"));
}

TEST(MixedSizes, BadArgumentsAreNamed) {
    Context context;
    Mixed mixed(small, MGS_OPERATION_SOLVE, {2, 3}, 4);
    const Mixed::Arrays untouched = mixed.before;
    mgsolve_problem problem = mixed.problem();
    mgsolve_batch batch = mixed.batch_on(mixed.before);
    const auto expect_refused = [&](const char *words) {
        EXPECT_TRUE(context.refused(mgsolve_run(context, &problem, &batch), words));
        problem = mixed.problem();
        batch = mixed.batch_on(mixed.before);
    };
    problem.n = 3;
    expect_refused("n is 3, not 0");
    problem.operation = MGSOLVE_CHOLESKY_SOLVE;
    expect_refused("cholesky_solve takes one size");
    batch.a.ld = 3;
    expect_refused("set only its data");
    batch.b.stride = MGSOLVE_SHARED;
    expect_refused("set only its data");
    batch.b.data = nullptr;
    expect_refused("b is null");
    batch.x.data = mixed.before[MGS_B].data();
    expect_refused("x overlaps b");
    batch.x.data = &mixed.before[MGS_A].back() - 7;
    expect_refused("x overlaps a");
    batch.a.data = &mixed.before[MGS_A][4];
    expect_refused("a is not aligned to 8 bytes");
    mixed.sizes[8] = 1025;
    expect_refused("sizes[8] is 1025");
    mixed.sizes[0] = -1;
    expect_refused("sizes[0] is -1");
    EXPECT_EQ(mixed.before, untouched);
}

} // namespace
