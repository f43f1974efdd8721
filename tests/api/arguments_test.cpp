// What libmgsolve accepts and refuses as arguments.
#include "tests/api/calls.hpp"
#include "tests/support/arena.hpp"

#include <random>
#include <set>

using namespace mgs_test;

namespace {

TEST(Arguments, EachBadOneIsNamedAndNothingIsWritten) {
    using P = mgsolve_problem;
    using B = mgsolve_batch;
    static void *holes[4];
    const std::pair<const char *, void (*)(P &, B &)> faults[] = {
        {"problem.size", [](P &p, B &) { p.size = 0; }},
        {"batch.size", [](P &, B &b) { b.size = 8; }},
        {"operation is -1", [](P &p, B &) { std::memset(&p.operation, -1, sizeof p.operation); }},
        {"triangle is 1", [](P &p, B &) { p.triangle = MGSOLVE_UPPER; }},
        {"extras is 2", [](P &p, B &) { p.extras = MGSOLVE_WITH_DAMP; }},
        {"m is 9", [](P &p, B &) { p.m = 9; }},
        {"dtype is 0", [](P &p, B &) { p.dtype = {}; }},
        {"layout is 0", [](P &p, B &) { p.layout = {}; }},
        {"memory is -1", [](P &p, B &) { std::memset(&p.memory, -1, sizeof p.memory); }},
        {"n is 0", [](P &p, B &) { p.n = 0; }},
        {"n is 1025", [](P &p, B &) { p.n = 1025; }},
        {"nrhs is -1", [](P &p, B &) { p.nrhs = -1; }},
        {"nrhs is 0", [](P &p, B &) { p.nrhs = 0; }},
        {"nrhs is 0", [](P &p, B &b) { p.nrhs = 0, b.b = {}; }},
        {"nrhs is 0", [](P &p, B &b) { p.nrhs = 0, b.x = {}, b.b = {nullptr, 0, 0, holes}; }},
        {"nrhs is 2", [](P &p, B &) { p.operation = MGSOLVE_INVERSE; }},
        {"b is given", [](P &p, B &) { p.operation = MGSOLVE_LOGDET, p.nrhs = 0; }},
        {"pivots is null", [](P &p, B &) { p.operation = MGSOLVE_LU_SOLVE; }},
        {"pivots is given", [](P &, B &b) { b.pivots.data = holes; }},
        {"count is -1", [](P &, B &b) { b.count = -1; }},
        {"beyond any memory", [](P &, B &b) { b.count = int64_t(1) << 55; }},
        {"a is null", [](P &, B &b) { b.a = {}; }},
        {"b is null", [](P &, B &b) { b.b = {}; }},
        {"x is null", [](P &, B &b) { b.x = {}; }},
        {"status is null", [](P &, B &b) { b.status = nullptr; }},
        {"stream is given", [](P &, B &b) { b.stream = holes; }},
        {"a.ld is 4", [](P &, B &b) { b.a.ld = 4, b.a.stride = 25; }},
        {"a.ld is 4", [](P &, B &b) { b.a.ld = 4, b.a.stride = 25, b.a.inc = 1; }},
        {"a.ld is -4", [](P &, B &b) { b.a.ld = -4, b.a.stride = 25, b.a.inc = 1; }},
        {"a.ld is 9223", [](P &, B &b) { b.a.ld = INT64_MAX, b.a.stride = 25; }},
        {"a.inc is -9223", [](P &, B &b) { b.a.inc = INT64_MIN, b.a.stride = 25; }},
        {"a.stride is 0", [](P &, B &b) { b.a.ld = 5; }},
        {"b.stride 9223", [](P &, B &b) { b.b.stride = INT64_MAX; }},
        {"a.pointers takes the place", [](P &, B &b) { b.a.pointers = holes; }},
        {"x.pointers[0]", [](P &, B &b) { b.x = {nullptr, 0, 0, holes}; }},
        {"a is not aligned", [](P &, B &b) { b.a.data = static_cast<const char *>(b.a.data) + 4; }},
        {"x is written", [](P &, B &b) { b.x.stride = 9; }},
        {"x is written", [](P &, B &b) { b.x.stride = MGSOLVE_SHARED; }},
        {"x overlaps b", [](P &, B &b) { b.b.data = static_cast<double *>(b.x.data) + 1; }},
        {"x overlaps a", [](P &, B &b) { b.a.data = b.x.data; }},
        {"status overlaps x", [](P &, B &b) { b.status = static_cast<int32_t *>(b.x.data); }}};
    Context context;
    Systems systems = Systems::random(small, 4);
    const Systems untouched = systems;
    for (const auto &[words, spoil] : faults) {
        P problem = problem_of(systems);
        B batch = batch_of(systems);
        spoil(problem, batch);
        EXPECT_TRUE(context.refused(mgsolve_run(context, &problem, &batch), words)) << words;
    }
    EXPECT_TRUE(same_results(systems, untouched));
}

TEST(Arguments, StridedArraysAreRefusedExactlyIfTheyShareAnEntry) {
    Context context;
    Systems systems = Systems::random({MGS_FLOAT64, MGS_ROW_MAJOR, 2, 2}, 3);
    const mgsolve_problem problem = problem_of(systems);
    std::mt19937 random(1);
    const auto among = [&](int least, int most) { return least + int(random() % (most - least + 1)); };
    double memory[400] = {};
    int32_t status[3];
    int refusals = 0;
    for (int round = 0; round < 2000; round++) {
        mgsolve_batch batch = batch_of(systems);
        batch.status = status;
        std::set<const double *> entries;
        const auto place = [&](auto &array, double *start) {
            array = {start, among(4, 6), among(9, 20) * (among(0, 1) ? 1 : -1), nullptr, among(1, 2)};
            for (int64_t entry = 0; entry < 12; entry++)
                entries.insert(start + entry / 4 * array.stride + entry / 2 % 2 * array.ld +
                               entry % 2 * array.inc);
        };
        place(batch.b, memory + 200);
        place(batch.x, memory + 200 + among(1, 30) * (among(0, 1) ? 1 : -1));
        const mgsolve_code code = mgsolve_run(context, &problem, &batch);
        EXPECT_EQ(code, entries.size() < 24 ? MGSOLVE_INVALID : MGSOLVE_SUCCESS)
            << round << context.message();
        refusals += code == MGSOLVE_INVALID;
    }
    EXPECT_GT(refusals, 200);
    EXPECT_LT(refusals, 1800);
}

TEST(Arguments, NullsAreRefused) {
    Context context;
    const mgsolve_problem problem = problem_of(Systems(small, 1));
    mgsolve_plan *plan = nullptr;
    EXPECT_EQ(mgsolve_context_create(nullptr), MGSOLVE_INVALID);
    EXPECT_EQ(mgsolve_context_set(nullptr, "threads", "1"), MGSOLVE_INVALID);
    EXPECT_EQ(mgsolve_run(nullptr, &problem, nullptr), MGSOLVE_INVALID);
    EXPECT_EQ(mgsolve_plan_execute(nullptr, nullptr), MGSOLVE_INVALID);
    EXPECT_TRUE(context.refused(mgsolve_run(context, nullptr, nullptr), "problem is null"));
    EXPECT_TRUE(context.refused(mgsolve_run(context, &problem, nullptr), "batch is null"));
    EXPECT_TRUE(context.refused(mgsolve_plan_create(context, &problem, 1, nullptr), "plan is null"));
    EXPECT_TRUE(context.refused(mgsolve_plan_create(context, &problem, -1, &plan), "count"));
    mgsolve_plan_destroy(nullptr);
    mgsolve_context_destroy(nullptr);
}

TEST(Arguments, ALaterHeadersStructServesUnlessItAsksForMore) {
    Systems systems = Systems::random(small, 4);
    const mgsolve_problem problem = problem_of(systems);
    struct {
        mgsolve_batch batch;
        int64_t member;
    } later = {batch_of(systems), 0};
    later.batch.size = sizeof later;
    Context context;
    ASSERT_SUCCESS(mgsolve_run(context, &problem, &later.batch));
    later.member = 1;
    EXPECT_TRUE(context.refused(mgsolve_run(context, &problem, &later.batch), "does not have"));
}

TEST(Version, NumbersAgreeWithTheText) {
    EXPECT_EQ(mgsolve_version(), std::to_string(MGSOLVE_VERSION_NUMBER / 10000) + "." +
                                     std::to_string(MGSOLVE_VERSION_NUMBER / 100 % 100) + "." +
                                     std::to_string(MGSOLVE_VERSION_NUMBER % 100));
}

// These are part of the binary interface, and the Python package relies on them too.
static_assert(offsetof(mgsolve_problem, triangle) == 40 && offsetof(mgsolve_batch, gamma) == 192 &&
              sizeof(mgsolve_input) == 40);

TEST(Arguments, DeviceMemoryIsNeverSolvedOnTheCpu) {
    Systems systems = Systems::random(small, 4);
    const mgsolve_problem problem = problem_of(systems, MGSOLVE_DEVICE);
    const mgsolve_batch batch = batch_of(systems);
    Context context{{"devices", "GPU-00000000-0000"}};
    EXPECT_EQ(mgsolve_run(context, &problem, &batch), MGSOLVE_INVALID);
    EXPECT_TRUE(contains(context.message(), "no GPU") || contains(context.message(), "no usable GPU"));
    context.set("backend", "cpu");
    EXPECT_TRUE(context.refused(mgsolve_run(context, &problem, &batch), "backend"));
}

} // namespace
