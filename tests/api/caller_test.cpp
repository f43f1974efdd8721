// libmgsolve inside the caller's process: threads, kept plans, floating-point modes, signals and forks.
#include "tests/api/calls.hpp"
#include "tests/support/arena.hpp"

#include <cfenv>
#include <csignal>
#include <filesystem>
#include <future>
#include <sys/wait.h>
#include <thread>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

using namespace mgs_test;

namespace {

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

} // namespace
