// The collective calls, on three ranks. No test leaves early, or the others would wait for it.
#include "tests/api/calls.hpp"
#include "tests/support/arena.hpp"

#include <mgsolve/mgsolve_mpi.h>
#include <sched.h>

using namespace mgs_test;

namespace {

constexpr mgs_problem usual = {MGS_FLOAT64, MGS_COLUMN_MAJOR, 12, 2};

int rank_in(MPI_Comm comm = MPI_COMM_WORLD) {
    int rank = 0;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

// `shared` is memory from mgsolve_mpi_alloc to use.
void expect_solved(Context &context, const Systems &expected, Form form, int root, MPI_Comm comm,
                   char *shared = nullptr) {
    if (rank_in(comm) != root) {
        EXPECT_EQ(mgsolve_mpi_run(context, nullptr, nullptr, root, comm), MGSOLVE_SUCCESS)
            << context.message();
        return;
    }
    std::vector<char> own(Arena::bytes_for(expected));
    char *memory = shared ? shared : own.data();
    const Arena arena(expected, form, form == Form::packed && expected.count % 2 == 0, memory);
    std::memcpy(memory, arena.before.data(), own.size());
    const mgsolve_problem problem = problem_of(expected);
    EXPECT_EQ(mgsolve_mpi_run(context, &problem, &arena.batch, root, comm), MGSOLVE_SUCCESS)
        << context.message();
    EXPECT_EQ(std::memcmp(memory, arena.after.data(), own.size()), 0);
}

// The arrays reach the others through the kernel, in messages from where they lie, and packed by workers.
TEST(Collective, EveryOperationGetsTheReferencesBitsOnAnyRoot) {
    int turn = 0;
    for (const Operation operation : every_operation())
        for (const char *ranks_per_leader : {"auto", "1"}) {
            const int root = turn++ % 3;
            Context context{{"schedule", "static"}, {"ranks_per_leader", ranks_per_leader}};
            context.set("tolerance", rank_in() == root ? "16" : "0"); // only the root's counts
            for (const auto &[form, count] :
                 {std::pair{Form::packed, 60}, {Form::packed, 61}, {Form::pointers, 60}})
                expect_solved(context, as_checked(Systems::awkward(usual, count).for_operation(operation)),
                              form, root, MPI_COMM_WORLD);
            EXPECT_EQ(context.plans_made, 1);
        }
}

TEST(Collective, ANodesRanksMapTheSameMemoryAndSolveInIt) {
    const Systems expected = as_checked(Systems::random(usual, 2000));
    const auto bytes = static_cast<int64_t>(Arena::bytes_for(expected));
    for (const char *ranks_per_leader : {"auto", "2"}) {
        Context context{{"ranks_per_leader", ranks_per_leader}, {"threads", "1"}};
        void *memory = &context;
        EXPECT_EQ(mgsolve_mpi_alloc(context, rank_in() == 1 ? bytes : -1, &memory, 1, MPI_COMM_WORLD),
                  MGSOLVE_SUCCESS);
        EXPECT_EQ(memory != nullptr, rank_in() < 2 || ranks_per_leader[0] == 'a');
        auto *shared = static_cast<char *>(memory);
        if (rank_in() == 0)
            shared[bytes - 1] = 42;
        MPI_Barrier(MPI_COMM_WORLD);
        EXPECT_TRUE(!shared || (shared[0] == 0 && shared[bytes - 1] == 42));
        MPI_Barrier(MPI_COMM_WORLD);
        for (const Form form : {Form::packed, Form::backwards, Form::pointers})
            expect_solved(context, expected, form, 1, MPI_COMM_WORLD, shared);
        expect_solved(context, expected, Form::packed, 0, MPI_COMM_WORLD,
                      shared); // another root that maps it

        EXPECT_TRUE(context.refused(mgsolve_mpi_free(context, &context), "not from mgsolve_mpi_alloc"));
        if (rank_in() == 0) { // a rank that has let go still takes part
            EXPECT_EQ(mgsolve_mpi_free(context, memory), MGSOLVE_SUCCESS);
        }
        expect_solved(context, expected, Form::padded, 1, MPI_COMM_WORLD, shared);
        EXPECT_EQ(mgsolve_mpi_free(context, nullptr), MGSOLVE_SUCCESS);
    }
}

// Confines this rank to the `index`-th of rank 0's CPUs for a while.
struct OnOneCpu {
    cpu_set_t before;
    bool confined = false;

    explicit OnOneCpu(int index) {
        sched_getaffinity(0, sizeof before, &before);
        cpu_set_t firsts = before, one{};
        MPI_Bcast(&firsts, sizeof firsts, MPI_BYTE, 0, MPI_COMM_WORLD);
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
            if (CPU_ISSET(cpu, &firsts) && index-- == 0)
                CPU_SET(cpu, &one);
        confined = sched_setaffinity(0, sizeof one, &one) == 0;
        MPI_Allreduce(MPI_IN_PLACE, &confined, 1, MPI_CXX_BOOL, MPI_LAND, MPI_COMM_WORLD);
    }
    ~OnOneCpu() {
        sched_setaffinity(0, sizeof before, &before);
    }
};

TEST(Collective, TheRootSolvesItsOwnMemoryWithTheThreadsOfRanksWhoseCpusItMayUse) {
    const Systems expected = as_checked(Systems::random(usual, 16000));
    const char *const threads[] = {"1", "2", "4"};
    const struct {
        const char *ranks_per_leader;
        int cpu_of_rank_2;
        const char *roots_threads;
    } cases[] = {{"auto", 0, "7 CPU"}, {"2", 0, "3 CPU"}, {"auto", 1, "3 CPU"}, {"1", 0, "2 CPU"}};
    for (const auto &[ranks_per_leader, cpu_of_rank_2, roots_threads] : cases) {
        const OnOneCpu place(rank_in() == 2 ? cpu_of_rank_2 : 0);
        Context context{
            {"backend", "cpu"}, {"threads", threads[rank_in()]}, {"ranks_per_leader", ranks_per_leader}};
        expect_solved(context, expected, cpu_of_rank_2 ? Form::padded : Form::packed, 1, MPI_COMM_WORLD);
        EXPECT_TRUE(rank_in() != 1 || !place.confined || contains(context.last_plan, roots_threads))
            << context.log;
        if (rank_in() == 0 && place.confined) { // it rests unless it is a node of its own
            EXPECT_EQ(context.plans_made, ranks_per_leader[0] == '1') << context.log;
        }
    }
}

TEST(Collective, TheRootDrivesASharedGpuWithTheThreadsOfAll) {
    Context context{
        {"backend", "hybrid"}, {"gpu_ratio", "0.5"}, {"devices", "0"}, {"threads", "2"}, {"tune", "off"}};
    Systems few = Systems::random(usual, 10);
    int has_gpu = run(context, few) == MGSOLVE_SUCCESS;
    MPI_Allreduce(MPI_IN_PLACE, &has_gpu, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    if (!has_gpu) // on all ranks
        SKIP_WITHOUT_GPU("no GPU for every rank");
    const OnOneCpu place(0);
    const Systems expected = as_checked(Systems::random(usual, 4000));
    void *memory = nullptr;
    EXPECT_EQ(mgsolve_mpi_alloc(context, Arena::bytes_for(expected), &memory, 1, MPI_COMM_WORLD),
              MGSOLVE_SUCCESS);
    expect_solved(context, expected, Form::packed, 1, MPI_COMM_WORLD, static_cast<char *>(memory));
    EXPECT_TRUE(rank_in() != 1 || !place.confined || contains(context.last_plan, "6 CPU threads"))
        << context.log;
}

TEST(Collective, AnAllocationIsRefusedOnAllRanks) {
    Context context;
    void *memory = &context;
    EXPECT_TRUE(context.refused(mgsolve_mpi_alloc(context, -5, &memory, 0, MPI_COMM_WORLD), "bytes is -5"));
    EXPECT_TRUE(
        context.refused(mgsolve_mpi_alloc(context, 8, rank_in() == 2 ? nullptr : &memory, 0, MPI_COMM_WORLD),
                        "memory is null"));
    EXPECT_EQ(mgsolve_mpi_alloc(context, INT64_MAX, &memory, 0, MPI_COMM_WORLD), MGSOLVE_FAILED);
    EXPECT_TRUE(contains(context.message(), "out of memory"));
    EXPECT_EQ(memory, nullptr);
}

TEST(Collective, ACommunicatorIsDuplicatedOnceAndLetGoWithIt) {
    const Systems expected = as_checked(Systems::random(usual, 10));
    Context context;
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    static int copies = 0, alive = 1;
    int key = 0;
    MPI_Comm_create_keyval([](MPI_Comm, int, void *, void *, void *,
                              int *copied) { return copies++, alive++, *copied = 1, MPI_SUCCESS; },
                           [](MPI_Comm, int, void *, void *) { return alive--, MPI_SUCCESS; }, &key, nullptr);
    MPI_Comm_set_attr(comm, key, nullptr);
    for (int root = 0; root < 3; root++)
        expect_solved(context, expected, Form::packed, root, comm);
    EXPECT_EQ(copies, 1);
    MPI_Comm_free(&comm);
    EXPECT_EQ(alive, 0);
    MPI_Comm_free_keyval(&key);
}

TEST(Collective, TakesMoreRanksThanSystemsAndManyRanges) {
    Context context;
    for (int64_t count : {1, 2, 3000})
        expect_solved(context, as_checked(Systems::random(usual, count)), Form::packed, 1, MPI_COMM_WORLD);
    Systems none(usual, 0);
    const mgsolve_problem problem = problem_of(none);
    const mgsolve_batch batch = batch_of(none);
    EXPECT_EQ(mgsolve_mpi_run(context, &problem, &batch, 0, MPI_COMM_WORLD), MGSOLVE_SUCCESS);
}

TEST(Collective, LeavesTheCallersMessagesAlone) {
    MPI_Comm half = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank_in() == 1, 0, &half);
    int received = 0, sent = 42;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, half, &request);
    Context context;
    expect_solved(context, as_checked(Systems::random(usual, 50)), Form::padded, 0, half);
    MPI_Send(&sent, 1, MPI_INT, rank_in(half), 0, half);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT_EQ(received, sent);
    MPI_Comm_free(&half);
}

TEST(Collective, AllRanksReturnTheSameError) {
    Systems systems = Systems::random(usual, 30);
    mgsolve_problem problem = problem_of(systems);
    const mgsolve_batch batch = batch_of(systems);
    Context context;
    const auto call = [&](mgsolve_context *mine, int root) {
        return mgsolve_mpi_run(mine, &problem, &batch, root, MPI_COMM_WORLD);
    };
    EXPECT_TRUE(context.refused(call(context, 3), "root is 3"));
    EXPECT_TRUE(context.refused(call(context, rank_in() / 2), "root differs"));
    EXPECT_TRUE(
        context.refused(mgsolve_mpi_run(context, &problem, &batch, 0, MPI_COMM_NULL), "MPI_COMM_NULL"));
    if (rank_in() == 0)
        EXPECT_EQ(call(nullptr, 2), MGSOLVE_INVALID);
    else
        EXPECT_TRUE(context.refused(call(context, 2), "rank 0 on "));

    if (rank_in() == 2) {
        context.set("backend", "cuda");
        context.set("devices", "63");
    }
    EXPECT_TRUE(context.refused(call(context, 1), "rank 2 on "));
    problem.n = rank_in() == 1 ? 0 : 12;
    EXPECT_TRUE(context.refused(call(context, 1), "n is 0"));
}

TEST(Collective, RefusesAContextFromAnotherBuildOfTheRelease) {
    Context context;
    char *build_id = reinterpret_cast<char *>(static_cast<mgsolve_context *>(context)); // its first member
    EXPECT_TRUE(contains(build_id, MGSOLVE_VERSION "+"));
    if (rank_in() == 1)
        build_id[sizeof MGSOLVE_VERSION] = 'x';
    EXPECT_TRUE(context.refused(mgsolve_mpi_run(context, nullptr, nullptr, 0, MPI_COMM_WORLD), "one build"));
    EXPECT_TRUE(context.refused(mgsolve_mpi_load(context, nullptr, 0, MPI_COMM_WORLD), "one build"));
}

TEST(Collective, AFilesSelectorsMeetTheCallersRanks) {
    const Scratch scratch;
    Context context;
    const std::string good = scratch.write("a.conf", "threads: 1\n!#0 threads: 2\n!L1 threads: 3\n");
    const std::string bad = scratch.write("b.conf", "\n!#1 threads: 0\n");
    EXPECT_EQ(mgsolve_mpi_load(context, rank_in() == 2 ? good.c_str() : nullptr, 2, MPI_COMM_WORLD),
              MGSOLVE_SUCCESS);
    EXPECT_TRUE(context.refused(mgsolve_mpi_load(context, bad.c_str(), 0, MPI_COMM_WORLD), "b.conf:2"));
    expect_solved(context, as_checked(Systems::random(usual, 9)), Form::packed, 0, MPI_COMM_WORLD);
    const char *const threads[] = {"2 CPU threads", "3 CPU threads", "1 CPU thread"};
    EXPECT_TRUE(contains(context.last_plan, threads[rank_in()])) << context.log;
}

} // namespace

int main(int argc, char **argv) {
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    testing::InitGoogleTest(&argc, argv);
    const int failed = RUN_ALL_TESTS();
    MPI_Finalize();
    return failed;
}
