// An engine on a given device, and batches in host memory solved by it.
#pragma once

#include "tests/support/environment.hpp"
#include "tests/support/systems.hpp"

extern "C" {
#include "engine/engine.h"
}

namespace mgs_test {

class Rig {
  public:
    // Change `plan` before the first solve. A null `device` leaves the CPU alone.
    Rig(const mgs_problem &problem, int64_t systems, mgs_device *device) {
        mgs_config defaults;
        mgs_config_defaults(&defaults);
        plan.problem = problem;
        plan.verify = MGS_VERIFY_ALL;
        plan.tolerance = 16;
        plan.options = defaults.execution;
        plan.options.backend = device ? MGS_BACKEND_CUDA : MGS_BACKEND_CPU;
        plan.systems = systems;
        plan.cores = 3;
        plan.device = device;
    }
    ~Rig() {
        close();
    }
    Rig(const Rig &) = delete;
    Rig &operator=(const Rig &) = delete;

    void set_chunk_systems(int64_t systems) {
        plan.options.chunk = systems * mgs_problem_input_bytes(&plan.problem);
    }

    mgs_code open() {
        if (plan.device && !solver_ &&
            mgs_solver_open_general(plan.device, &plan.problem, &solver_, &error) != MGS_OK)
            return error.code;
        plan.solver = solver_;
        return engine ? MGS_OK : mgs_engine_create(&plan, &engine, &error);
    }

    void close() {
        mgs_engine_destroy(engine);
        mgs_solver_close(solver_);
        engine = nullptr;
        solver_ = nullptr;
    }

    static mgs_task task_for(Systems &systems, bool pinned = false) {
        mgs_task task{};
        task.range = {0, systems.count};
        task.source.kind = MGS_SOURCE_MEMORY;
        task.source.arrays[MGS_A] = systems.a.data();
        task.source.arrays[MGS_B] = systems.b.data();
        task.sink.kind = MGS_SINK_MEMORY;
        task.sink.arrays[MGS_X] = systems.x.data();
        task.sink.arrays[MGS_STATUS] = systems.status.data();
        task.source.pinned = task.sink.pinned = pinned;
        return task;
    }

    mgs_code solve(mgs_task task) {
        mgs_code code = open();
        if (code == MGS_OK)
            code = mgs_engine_solve(engine, &task, &error);
        status_counts = task.status_counts;
        return code;
    }

    mgs_engine_config plan{};
    mgs_engine *engine = nullptr;
    mgs_status_counts status_counts{};
    mgs_error error{};

  private:
    mgs_solver *solver_ = nullptr;
};

inline constexpr mgs_check check_everything = {16, 1, 0};

inline void expect_reference(const Systems &actual, const mgs_status_counts &status_counts,
                             const mgs_check *check = &check_everything) {
    const Systems expected = actual.solved_by_reference(check);
    EXPECT_TRUE(same_results(actual, expected));
    int64_t solved = 0, singular = 0, inaccurate = 0;
    for (int32_t status : expected.status) {
        solved += mgs_status_is_solved(status);
        singular += status > 0;
        inaccurate += status == MGS_STATUS_INACCURATE;
    }
    EXPECT_EQ(status_counts.solved, solved);
    EXPECT_EQ(status_counts.singular, singular);
    EXPECT_EQ(status_counts.inaccurate, inaccurate);
    EXPECT_EQ(mgs_status_counts_systems(&status_counts), actual.count);
    EXPECT_EQ(status_counts.worst_residual, expected.worst_residual);
}

} // namespace mgs_test
