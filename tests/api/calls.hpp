// The public API, called on the tests' batches.
#pragma once

#include "tests/support/environment.hpp"
#include "tests/support/systems.hpp"

#include <mgsolve/mgsolve.h>

#include <initializer_list>
#include <mutex>
#include <utility>

// Expects a local Context `context`, whose message explains a failure.
#define ASSERT_SUCCESS(call) ASSERT_EQ((call), MGSOLVE_SUCCESS) << context.message()

namespace mgs_test {

constexpr mgs_problem small = {MGS_FLOAT64, MGS_ROW_MAJOR, 5, 2};

// A context that keeps its log, and its kernels in a folder of its own.
class Context {
  public:
    Context(std::initializer_list<std::pair<const char *, const char *>> options = {},
            const mgsolve_context *shares_with = nullptr) {
        EXPECT_EQ(shares_with ? mgsolve_context_create_shared(shares_with, &handle_)
                              : mgsolve_context_create(&handle_),
                  MGSOLVE_SUCCESS);
        mgsolve_context_set_log(handle_, record, this);
        set("verbose", "2");
        set("cache_dir", cache_.folder().c_str());
        for (const auto &[key, value] : options)
            set(key, value);
    }
    ~Context() {
        mgsolve_context_destroy(handle_);
    }
    Context(const Context &) = delete;
    Context &operator=(const Context &) = delete;

    operator mgsolve_context *() const {
        return handle_;
    }
    void set(const char *key, const char *value) {
        EXPECT_EQ(mgsolve_context_set(handle_, key, value), MGSOLVE_SUCCESS) << message();
    }
    std::string message() const {
        return mgsolve_context_message(handle_);
    }
    testing::AssertionResult refused(mgsolve_code code, const std::string &words) const {
        if (code == MGSOLVE_INVALID && contains(message(), words))
            return testing::AssertionSuccess();
        return testing::AssertionFailure() << "code " << code << ": " << message();
    }

    std::string log, last_plan;
    int plans_made = 0;

  private:
    static void record(void *user, int, const char *line) {
        auto *self = static_cast<Context *>(user);
        const std::lock_guard<std::mutex> lock(self->mutex_);
        self->log += std::string(line) + "\n";
        if (contains(line, "planned ")) {
            self->plans_made++;
            self->last_plan = line;
        }
    }

    Scratch cache_;
    std::mutex mutex_;
    mgsolve_context *handle_ = nullptr;
};

inline mgsolve_problem problem_of(const Systems &systems, mgsolve_memory memory = MGSOLVE_HOST) {
    const mgsolve_dtype dtypes[] = {MGSOLVE_FLOAT32, MGSOLVE_FLOAT64, MGSOLVE_COMPLEX64, MGSOLVE_COMPLEX128};
    const mgs_problem &shape = systems.problem;
    return {sizeof(mgsolve_problem),
            mgsolve_operation(mgs_operation_row_of(shape.operation)->public_code + shape.transpose),
            dtypes[shape.dtype],
            shape.layout == MGS_ROW_MAJOR ? MGSOLVE_ROW_MAJOR : MGSOLVE_COLUMN_MAJOR,
            memory,
            shape.n,
            shape.nrhs,
            mgsolve_triangle(shape.triangle),
            shape.extras,
            shape.m};
}

inline mgsolve_batch batch_of(Systems &systems) {
    mgsolve_batch batch{};
    batch.size = sizeof batch;
    batch.count = systems.count;
    batch.a.data = systems.a.data();
    batch.b.data = systems.b.empty() ? nullptr : systems.b.data();
    batch.x.data = systems.x.data();
    batch.pivots.data = systems.pivots.empty() ? nullptr : systems.pivots.data();
    batch.gamma.data = systems.array(MGS_GAMMA);
    batch.damp.data = systems.array(MGS_DAMP);
    batch.residual_norms.data = systems.array(MGS_RESIDUAL_NORMS);
    batch.status = systems.status.data();
    return batch;
}

inline mgsolve_code run(mgsolve_context *context, Systems &systems) {
    const mgsolve_problem problem = problem_of(systems);
    const mgsolve_batch batch = batch_of(systems);
    return mgsolve_run(context, &problem, &batch);
}

inline Systems with_one_gamma(const Systems &plain) {
    Systems systems = plain.for_operation(shifted(MGS_OPERATION_SOLVE));
    for (int64_t system = 0; system < systems.count; system++)
        systems.set_gamma(system, {0.75, 0.5});
    return systems;
}

// What the library gives when it checks. The guard leaves nothing for the check to flag, so that is also its
// default.
inline Systems as_checked(const Systems &systems) {
    const mgs_check check = {16, 1, 0};
    return systems.solved_by_reference(mgs_operation_has_residual(systems.problem.operation) ? &check
                                                                                             : nullptr);
}

// Calls `body` with the expected results of every operation, in each type and layout.
template <class Body> void for_every_problem(int n, int64_t nrhs, int64_t count, bool checked, Body body) {
    for (mgs_dtype dtype : all_dtypes)
        for (mgs_layout layout : both_layouts)
            for (const Operation operation : every_operation()) {
                const Systems systems =
                    Systems::awkward({dtype, layout, n, nrhs}, count).for_operation(operation);
                SCOPED_TRACE(describe(systems.problem));
                body(checked ? as_checked(systems) : systems.solved_by_reference());
            }
}

} // namespace mgs_test
