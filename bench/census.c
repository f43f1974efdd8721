/* What makes a row ok. */
#include "bench/bench.h"

#include <inttypes.h>

void mgs_census_add(mgs_census *census, const int32_t *status, int64_t count, int n) {
    int32_t any = 0;
    for (int64_t i = 0; i < count; i++)
        any |= status[i];
    for (int64_t i = 0; any && i < count; i++) {
        if (status[i] > 0 && status[i] <= n) {
            census->singular++;
        } else if (!mgs_status_is_solved(status[i]) && census->wrong++ == 0) {
            census->first_wrong = census->systems + i;
            census->first_wrong_status = status[i];
        }
    }
    census->systems += count;
}

mgs_code mgs_census_judge(const mgs_census *census, mgs_error *error) {
    if (census->wrong)
        return mgs_error_set(
            error, MGS_FAILED, "%" PRId64 " systems are wrong; system %" PRId64 " has status %d%s",
            census->wrong, census->first_wrong, census->first_wrong_status,
            census->first_wrong_status == MGS_STATUS_INACCURATE ? " (a large residual)" : "");
    /* In single precision a few random matrices in ten million are singular. */
    if (census->singular > (census->systems >= 100) + census->systems / 100000)
        return mgs_error_set(error, MGS_FAILED,
                             "%" PRId64 " of %" PRId64 " random systems were called singular",
                             census->singular, census->systems);
    return MGS_OK;
}

void mgs_bench_fail(mgs_bench_result *result, const mgs_error *error) {
    if (!result->failure[0])
        snprintf(result->failure, sizeof result->failure, "%.*s", (int)sizeof result->failure - 1,
                 error->message);
}
