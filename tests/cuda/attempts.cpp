#include "tests/cuda/attempts.hpp"

extern "C" {
#include "kernels/cpu/cpu.h"
#include "kernels/guard/screen.h"
#include "kernels/reference/reference.h"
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

void expect_first_attempt(KernelBody first, const mgs_geometry &geometry, mgs_test::Systems systems,
                          bool is_listed) {
    mgs_test::Systems screened = systems;
    const mgs_test::Systems expected = systems.solved_by_reference();
    std::vector<char> workspace(mgs_reference_workspace_bytes(&systems.problem));
    std::vector<mgs_listed_system> list;
    const mgs_batch screened_batch = screened.batch();
    const mgs_batch batch = is_listed ? listed_backwards(systems.batch(), list) : systems.batch();
    mgs_reference_attempt(&screened_batch, workspace.data());

    const int blocks = 2;
    std::vector<char> scratch(blocks * geometry.scratch_bytes, -1);
    const auto suspects = std::make_unique<mgs_suspects>();
    suspects->ended_blocks = 7;
    const mgs_solve_arguments arguments = {batch, geometry.work, scratch.empty() ? nullptr : scratch.data(),
                                           suspects.get()};
    ASSERT_TRUE(run_on_fibres([&] { first(arguments); }, blocks, geometry.threads, geometry.shared_bytes))
        << "deadlock";
    ASSERT_EQ(systems.status, screened.status);
    ASSERT_EQ(suspects->count,
              std::count(screened.status.begin(), screened.status.end(), MGS_STATUS_SUSPECT));
    EXPECT_TRUE(suspects->ended_blocks == 0 || mgs_operation_reads_factors(systems.problem.operation));
    for (unsigned i = 0; i < suspects->count; i++)
        mgs_cpu_retry(&batch, suspects->systems[i], workspace.data());
    EXPECT_TRUE(mgs_test::same_results(systems, expected));
}

} // namespace mgs
