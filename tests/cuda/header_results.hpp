// The input for header_calls.cuh, and its results against the reference's first attempts.
#pragma once

#include "tests/support/systems.hpp"

extern "C" {
#include "kernels/guard/screen.h"
#include "kernels/reference/reference.h"
}

#include <algorithm>

namespace mgs_test {

struct HeaderResults {
    enum { suspect = -4, count = 3 * Systems::awkward_period };

    Systems solved, factored;
    std::vector<char> factored_x;
    std::vector<int> statuses;

    HeaderResults(bool is_definite, mgs_dtype dtype, int n)
        : solved(Systems::awkward({dtype, MGS_ROW_MAJOR, n, 1}, count)
                     .for_operation(is_definite ? MGS_OPERATION_CHOLESKY_SOLVE : MGS_OPERATION_SOLVE)),
          factored(Operation(is_definite ? MGS_OPERATION_CHOLESKY_FACTOR : MGS_OPERATION_LU_FACTOR)
                       .on(solved.problem),
                   count),
          factored_x(solved.x), statuses(size_t{3} * count, 99) {
        factored.a = solved.a;
    }

    void expect_the_reference() const {
        SCOPED_TRACE(describe(solved.problem));
        const Systems solve = attempted(solved), factor = attempted(factored);
        for (size_t i = 0; i < count; i++) {
            SCOPED_TRACE("system " + std::to_string(i));
            ASSERT_EQ(statuses[3 * i], solve.status[i]);
            ASSERT_EQ(statuses[3 * i + 1], factor.status[i]);
            if (solve.status[i] != suspect) {
                ASSERT_EQ(part(solved.x, i), part(solve.x, i));
                ASSERT_EQ(part(factored_x, i), part(solve.x, i));
            }
            if (factor.status[i] != suspect) {
                ASSERT_EQ(part(factored.x, i), part(factor.x, i));
                ASSERT_EQ(part(factored.pivots, i), part(factor.pivots, i));
            }
            ASSERT_EQ(statuses[3 * i + 2], status_of_factored_x(i, factor));
        }
        for (const int status : {0, int{suspect}})
            EXPECT_GT(std::count(solve.status.begin(), solve.status.end(), status), 0);
    }

  private:
    template <class T> static std::vector<T> part(const std::vector<T> &all, size_t system) {
        const size_t size = all.size() / count;
        return {all.data() + system * size, all.data() + (system + 1) * size};
    }

    static Systems attempted(const Systems &input) {
        Systems systems(input.problem, count);
        systems.a = input.a;
        systems.b = input.b;
        std::vector<char> workspace(mgs_reference_workspace_bytes(&systems.problem));
        const mgs_batch batch = systems.batch();
        mgs_reference_attempt(&batch, workspace.data());
        std::replace(systems.status.begin(), systems.status.end(), int{MGS_STATUS_SUSPECT}, int{suspect});
        return systems;
    }

    int status_of_factored_x(size_t system, const Systems &factor) const {
        if (factor.status[system] == suspect)
            return suspect;
        Systems again = solved;
        again.x = factored_x;
        const auto magnitude = [](Systems::Value a) {
            return std::max(std::abs(a.real()), std::abs(a.imag()));
        };
        double largest = 0, pivot = HUGE_VAL;
        for (int i = 0; i < again.problem.n; i++) {
            const auto x = again.x_at(int64_t(system), i);
            if (!std::isfinite(x.real()) || !std::isfinite(x.imag()))
                return MGS_STATUS_NONFINITE;
            largest = std::max(largest, magnitude(x));
            pivot = std::min(pivot, std::pow(magnitude(factor.x_at(int64_t(system), i, i)),
                                             mgs_problem_is_definite(&again.problem) ? 2 : 1));
        }
        const int least = mgs_dtype_is_double(again.problem.dtype) ? -1022 : -126;
        return largest > 0 && std::max(std::ilogb(largest), least) + std::ilogb(pivot) < least
                   ? MGS_STATUS_NEARLY_SINGULAR
                   : factor.status[system];
    }
};

} // namespace mgs_test
