/* What makes a row ok. */
#include "bench/bench.h"

#include <inttypes.h>

bool mgs_bench_checked_problem(mgs_problem *problem) {
    if (mgs_operation_reads_factors(problem->operation))
        *problem = mgs_problem_behind_factors(problem, true);
    return mgs_operation_has_residual(problem->operation);
}

mgs_code mgs_bench_judge_statuses(const mgs_problem *problem, const int32_t *status, int64_t count,
                                  mgs_error *error) {
    int64_t singular = 0, wrong = 0, first = 0;
    for (int64_t i = 0; i < count; i++) {
        if (status[i] > 0 && status[i] <= problem->n)
            singular++;
        else if (!mgs_status_is_solved(status[i]) && wrong++ == 0)
            first = i;
    }
    if (wrong)
        return mgs_error_set(
            error, MGS_FAILED, "%" PRId64 " systems are wrong; system %" PRId64 " has status %d%s", wrong,
            first, status[first], status[first] == MGS_STATUS_INACCURATE ? " (a large residual)" : "");
    /* In single precision a few random matrices in ten million are singular. */
    if (singular > (count >= 100) + count / 100000)
        return mgs_error_set(error, MGS_FAILED, "%" PRId64 " of %" PRId64 " random systems were called %s",
                             singular, count, mgs_positive_status_name(problem));
    return MGS_OK;
}

void mgs_bench_fail(mgs_bench_result *result, const mgs_error *error) {
    if (!result->failure[0])
        snprintf(result->failure, sizeof result->failure, "%.*s", (int)sizeof result->failure - 1,
                 error->message);
}
