#include "tests/cuda/attempts.hpp"

extern "C" {
#include "kernels/cpu/cpu.h"
#include "kernels/guard/screen.h"
#include "kernels/reference/reference.h"
#include "tests/support/packed_copy.h"
}

#include <algorithm>
#include <memory>

namespace mgs {

mgs_batch listed_backwards(mgs_batch batch, std::vector<mgs_listed_system> &list) {
    for (int64_t i = batch.count - 1, n = batch.problem.n; i >= 0; i--)
        list.push_back({i, i * n, i * n * n});
    batch.list = list.data();
    batch.problem.extras |= MGS_EXTRA_LIST;
    return batch;
}

HostArena::HostArena(const mgs_test::Systems &expected, mgs_test::Form form, bool in_place)
    : memory(mgs_test::Arena::bytes_for(expected)), arena(expected, form, in_place, memory.data()),
      batch(mgs_gpu_batch_of_operands(&arena.operands, 0, expected.count)) {
    std::copy(arena.before.begin(), arena.before.end(), memory.begin());
}

namespace {

// Returns the systems that the kernel listed, after giving the suspects their second attempt.
std::vector<int64_t> attempt(KernelBody first, const mgs_geometry &geometry, const mgs_gpu_batch &batch,
                             mgs_test::Systems screened, double tolerance) {
    std::vector<char> workspace(mgs_reference_workspace_bytes(&batch.problem));
    const mgs_batch screened_batch = screened.batch();
    mgs_reference_attempt(&screened_batch, workspace.data());

    const int blocks = 2;
    std::vector<char> scratch(blocks * geometry.scratch_bytes, -1);
    const auto suspects = std::make_unique<mgs_suspects>();
    suspects->ended_blocks = 7;
    const mgs_solve_arguments arguments = {batch, geometry.work, scratch.empty() ? nullptr : scratch.data(),
                                           suspects.get(), tolerance};
    EXPECT_TRUE(run_on_fibres([&] { first(arguments); }, blocks, geometry.threads, geometry.shared_bytes,
                              geometry.is_cluster ? MGS_CLUSTER_BLOCKS : 1))
        << "deadlock";
    const auto *status = static_cast<const int32_t *>(batch.arrays[MGS_STATUS].data);
    EXPECT_EQ(std::vector<int32_t>(status, status + batch.count), screened.status);
    EXPECT_TRUE(tolerance > 0 ||
                suspects->count == std::count(status, status + batch.count, MGS_STATUS_SUSPECT));
    EXPECT_TRUE(suspects->ended_blocks == 0 || mgs_operation_reads_factors(batch.problem.operation));

    std::vector<int64_t> listed(suspects->systems, suspects->systems + suspects->count);
    const mgs_batch packed = packed_copy_open(&batch);
    for (const int64_t system : listed)
        if (*mgs_status_of(&packed, system) == MGS_STATUS_SUSPECT)
            mgs_cpu_retry(&packed, system, workspace.data());
    packed_copy_close(&batch, &packed);
    return listed;
}

} // namespace

void expect_first_attempt_in(mgs_test::Form form, bool in_place, KernelBody first,
                             const mgs_geometry &geometry, const mgs_test::Systems &systems) {
    SCOPED_TRACE("form " + std::to_string(int(form)) + (in_place ? ", in place" : ""));
    HostArena own(systems.solved_by_reference(), form, in_place);
    own.batch.in_place &= geometry.works_in_place;
    const mgs_check check = {0.25 / systems.problem.n, 1, 0}; // which some systems miss
    const std::vector<int64_t> listed =
        attempt(first, geometry, own.batch, systems, geometry.checks && !in_place ? check.tolerance : 0);
    EXPECT_TRUE(own.holds_results());
    if (!geometry.checks || in_place)
        return;
    const mgs_test::Systems checked = systems.solved_by_reference(&check);
    for (int64_t system = 0; system < systems.count; system++)
        EXPECT_TRUE(checked.status[system] != MGS_STATUS_INACCURATE ||
                    std::count(listed.begin(), listed.end(), system))
            << "system " << system << " was cleared, and should fail the check";
}

void expect_first_attempt(KernelBody first, const mgs_geometry &geometry, mgs_test::Systems systems,
                          bool is_listed) {
    const mgs_test::Systems given = systems;
    std::vector<mgs_listed_system> list;
    const mgs_batch batch = is_listed ? listed_backwards(systems.batch(), list) : systems.batch();
    attempt(first, geometry, mgs_gpu_batch_of(&batch), given, 0);
    EXPECT_TRUE(mgs_test::same_results(systems, given.solved_by_reference()));

    const mgs_problem &problem = given.problem;
    const int64_t turn =
        problem.n + problem.nrhs + problem.operation + problem.layout + problem.dtype + problem.refine;
    if (!is_listed && problem.n < 100)
        expect_first_attempt_in(mgs_test::every_form[1 + turn % 5], geometry.works_in_place && turn % 2,
                                first, geometry, given);
}

size_t count_unclear(KernelBody first, const mgs_geometry &geometry, mgs_test::Systems systems,
                     double tolerance) {
    const mgs_batch batch = systems.batch();
    return attempt(first, geometry, mgs_gpu_batch_of(&batch), systems, tolerance).size();
}

} // namespace mgs
