// The collective calls, on three ranks. No test leaves early, or the others would wait for it.
#include "tests/api/arena.hpp"

#include <mgsolve/mgsolve_mpi.h>

using namespace mgs_test;

namespace {

constexpr mgs_problem usual = {MGS_FLOAT64, MGS_COLUMN_MAJOR, 12, 2};

int rank_in(MPI_Comm comm = MPI_COMM_WORLD) {
    int rank = 0;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

void expect_solved(Context &context, const Systems &expected, Form form, int root, MPI_Comm comm) {
    if (rank_in(comm) != root) {
        EXPECT_EQ(mgsolve_mpi_run(context, nullptr, nullptr, root, comm), MGSOLVE_SUCCESS)
            << context.message();
        return;
    }
    std::vector<char> memory(Arena::bytes_for(expected));
    const Arena arena(expected, form, form == Form::packed, memory.data());
    std::memcpy(memory.data(), arena.before.data(), memory.size());
    const mgsolve_problem problem = problem_of(expected);
    EXPECT_EQ(mgsolve_mpi_run(context, &problem, &arena.batch, root, comm), MGSOLVE_SUCCESS)
        << context.message();
    EXPECT_EQ(std::memcmp(memory.data(), arena.after.data(), memory.size()), 0);
}

TEST(Collective, AnyRootGetsTheReferencesBits) {
    Context context{{"schedule", "static"}, {"tolerance", "16"}};
    const Systems given = Systems::awkward(usual, 200);
    int root = 0;
    for (mgs_operation operation : {MGS_OPERATION_SOLVE, MGS_OPERATION_INVERSE, MGS_OPERATION_LOGDET}) {
        context.set("tolerance", rank_in() == root ? "16" : "0"); // only the root's counts
        for (Form form : {Form::packed, Form::pointers})
            expect_solved(context, as_checked(given.for_operation(operation)), form, root, MPI_COMM_WORLD);
        root++;
    }
    EXPECT_EQ(context.plans_made, 3);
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
    problem = problem_of(systems.for_operation(MGS_OPERATION_LU_FACTOR));
    EXPECT_TRUE(context.refused(call(context, 1), "operation must be"));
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
