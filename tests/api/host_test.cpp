// libmgsolve on host memory, through its exported functions alone.
#include "tests/api/arena.hpp"
#include "tests/cpu/number_cases.hpp"

#include <mgsolve/compat.h>

#include <cfenv>
#include <csignal>
#include <filesystem>
#include <future>
#include <random>
#include <set>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

using namespace mgs_test;

namespace {

constexpr mgs_problem small = {MGS_FLOAT64, MGS_ROW_MAJOR, 5, 2};

TEST(Host, EveryOperationInEveryFormHasTheReferencesBits) {
    Context context{{"chunk", "1K"}, {"threads", "2"}};
    for_every_problem(3, 2, 37, true, [&](const Systems &expected) {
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
    });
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

TEST(Host, OneMatrixServesEverySystem) {
    Systems systems = Systems::random(small, 9);
    for (size_t i = 200; i < systems.a.size(); i++)
        systems.a[i] = systems.a[i % 200];
    const std::vector<char> one(systems.a.begin(), systems.a.begin() + 200);
    const mgsolve_problem problem = problem_of(systems);
    mgsolve_batch batch = batch_of(systems);
    batch.a = {one.data(), 0, MGSOLVE_SHARED};
    Context context;
    ASSERT_SUCCESS(mgsolve_run(context, &problem, &batch));
    EXPECT_TRUE(same_results(systems, as_checked(systems)));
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

TEST(Arguments, EachBadOneIsNamedAndNothingIsWritten) {
    using P = mgsolve_problem;
    using B = mgsolve_batch;
    static void *holes[4];
    const std::pair<const char *, void (*)(P &, B &)> faults[] = {
        {"problem.size", [](P &p, B &) { p.size = 0; }},
        {"batch.size", [](P &, B &b) { b.size = 8; }},
        {"operation is 7", [](P &p, B &) { p.operation = mgsolve_operation(7); }},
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
static_assert(sizeof(mgsolve_problem) == 40 && sizeof(mgsolve_batch) == 192 && sizeof(mgsolve_input) == 40);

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

int64_t thread_count() {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST(OneCall, ReusesPlansAndKeepsFew) {
    const int64_t threads = thread_count();
    Context context{{"threads", "1"}};
    for (int64_t count : {10, 10, 3, 20}) {
        Systems systems = Systems::random(small, count);
        context.set("threads", "1");
        ASSERT_SUCCESS(run(context, systems));
    }
    EXPECT_EQ(context.plans_made, 1);
    for (int round = 0; round < 3; round++)
        for (int n = 1; n <= 24; n++) {
            Systems systems = Systems::random({MGS_FLOAT32, MGS_COLUMN_MAJOR, n, 1}, 2);
            context.set("verify", n % 2 ? "all" : "none");
            ASSERT_SUCCESS(run(context, systems));
        }
    EXPECT_EQ(context.plans_made, 1 + 24);
    for (int nrhs = 1; nrhs <= 100; nrhs++) {
        Systems systems = Systems::random({MGS_FLOAT32, MGS_COLUMN_MAJOR, 1, nrhs}, 2);
        ASSERT_SUCCESS(run(context, systems));
    }
    EXPECT_LT(thread_count() - threads, 80);
    EXPECT_FALSE(contains(context.log, "GPU")) << context.log;
}

TEST(OneCall, SharingContextsUseEachOthersPlansFromAnyThread) {
    const Systems given = Systems::awkward(small, 500), expected = as_checked(given);
    const auto plans_made_in = [&](int calls, const mgsolve_context *other) {
        Context context({{"cache_dir", nullptr}}, other);
        for (int call = 0; call < calls; call++) {
            Systems systems = given;
            EXPECT_TRUE(run(context, systems) == MGSOLVE_SUCCESS && same_results(systems, expected));
        }
        return context.plans_made;
    };
    auto first = std::make_unique<Context>();
    EXPECT_EQ(plans_made_in(1, *first), 1);
    const Context heir({}, *first);
    first.reset();
    EXPECT_EQ(plans_made_in(1, heir), 0);
    EXPECT_EQ(plans_made_in(1, nullptr), 1);

    std::vector<std::future<int>> threads(4);
    for (auto &thread : threads)
        thread = std::async(std::launch::async, plans_made_in, 30, static_cast<mgsolve_context *>(heir));
    int plans = 0;
    for (auto &thread : threads)
        plans += thread.get();
    EXPECT_LT(plans, 4); // one for each call at a time, and one was there
    mgsolve_context_clear_cache(heir);
    EXPECT_EQ(plans_made_in(1, heir), 1);

    mgsolve_context *none = nullptr;
    EXPECT_EQ(mgsolve_context_create_shared(nullptr, &none), MGSOLVE_INVALID);
}

TEST(Caller, SeparateContextsWorkFromSeparateThreads) {
    std::vector<std::thread> threads;
    for (int n = 2; n < 6; n++)
        threads.emplace_back([n] {
            Context context;
            const Systems given = Systems::awkward({MGS_COMPLEX64, MGS_ROW_MAJOR, n, 1}, 2000),
                          expected = as_checked(given);
            for (int round = 0; round < 10; round++) {
                Systems systems = given;
                ASSERT_SUCCESS(run(context, systems));
                ASSERT_TRUE(same_results(systems, expected));
            }
        });
    for (std::thread &thread : threads)
        thread.join();
}

TEST(Caller, FloatingPointModesChangeNothingAndAreKept) {
    for (int64_t count : {16, 8000}) { // on the calling thread, and on the workers
        Systems systems = Systems::awkward(small, count);
        const Systems expected = as_checked(systems);
        Context context{{"threads", "2"}};
        std::fesetround(FE_UPWARD);
        std::feclearexcept(FE_ALL_EXCEPT);
        feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
#ifdef __x86_64__
        _mm_setcsr(_mm_getcsr() | 0x8040); // flush to zero, and subnormals are zero
#endif
        const mgsolve_code code = run(context, systems);
        const int rounding = std::fegetround();
#ifdef __x86_64__
        EXPECT_EQ(_mm_getcsr() & 0x8040, 0x8040U);
#endif
        std::fesetenv(FE_DFL_ENV);
        ASSERT_SUCCESS(code);
        EXPECT_EQ(rounding, FE_UPWARD);
        EXPECT_TRUE(same_results(systems, expected));
    }
}

TEST(Caller, NoCallSetsOffATrapOrLeavesAFlag) {
    for (int64_t count : {16, 8000}) {
        Systems systems = Systems::awkward(small, count);
        const Systems expected = as_checked(systems);
        const mgsolve_problem problem = problem_of(systems);
        const mgsolve_batch batch = batch_of(systems);
        mgsolve_context *context = nullptr;
        mgsolve_plan *plan = nullptr;
        std::feclearexcept(FE_ALL_EXCEPT);
        feenableexcept(FE_ALL_EXCEPT);
        const int traps = fegetexcept();
        const bool failed = mgsolve_context_create(&context) ||
                            mgsolve_context_load(context, SAMPLE_CONFIGURATION) ||
                            mgsolve_context_set(context, "backend", "cpu") ||
                            mgsolve_context_set(context, "tolerance", "16.1") ||
                            mgsolve_plan_create(context, &problem, count, &plan) ||
                            mgsolve_plan_execute(plan, &batch) || mgsolve_run(context, &problem, &batch);
        mgsolve_context_destroy(context);
        const int traps_after = fegetexcept(), flags = std::fetestexcept(FE_ALL_EXCEPT);
        std::fesetenv(FE_DFL_ENV);
        EXPECT_FALSE(failed);
        EXPECT_EQ(traps_after, traps);
        EXPECT_EQ(flags, 0);
        EXPECT_TRUE(same_results(systems, expected));
    }
}

TEST(Caller, KeepsItsBindingAndItsSignals) {
    cpu_set_t before, after;
    sched_getaffinity(0, sizeof before, &before);
    Context context{{"threads", "2"}};
    Systems systems = Systems::random(small, 8000);
    ASSERT_SUCCESS(run(context, systems));
    sched_getaffinity(0, sizeof after, &after);
    EXPECT_TRUE(CPU_EQUAL(&before, &after));

    // A worker that took this signal would end the process.
    sigset_t usr1, mask;
    sigemptyset(&usr1);
    sigaddset(&usr1, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &usr1, &mask);
    EXPECT_FALSE(sigismember(&mask, SIGUSR1));
    kill(getpid(), SIGUSR1);
    int taken = 0;
    sigwait(&usr1, &taken);
    pthread_sigmask(SIG_SETMASK, &mask, nullptr);
    EXPECT_EQ(taken, SIGUSR1);
}

TEST(Caller, AForkedChildCarriesOn) {
#ifdef __SANITIZE_THREAD__
    GTEST_SKIP() << "ThreadSanitizer allows no threads after a fork";
#endif
    Systems systems = Systems::random(small, 8000);
    const Systems given = systems, expected = as_checked(systems);
    const mgsolve_problem problem = problem_of(systems);
    const mgsolve_batch batch = batch_of(systems);
    Context context{{"threads", "2"}};
    mgsolve_plan *plan = nullptr;
    ASSERT_SUCCESS(mgsolve_plan_create(context, &problem, 8000, &plan));
    Systems again = given;
    ASSERT_SUCCESS(run(context, again));

    const pid_t child = fork_at_rest();
    if (child == 0) {
        alarm(60);
        again = given;
        const bool right = !mgsolve_plan_execute(plan, &batch) && same_results(systems, expected) &&
                           !run(context, again) && same_results(again, expected);
        mgsolve_context_destroy(context);
        _exit(!right);
    }
    int outcome = -1;
    waitpid(child, &outcome, 0);
    EXPECT_EQ(outcome, 0);
    ASSERT_SUCCESS(mgsolve_plan_execute(plan, &batch));
    EXPECT_TRUE(same_results(systems, expected));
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
