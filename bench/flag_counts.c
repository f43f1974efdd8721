/* What makes a row ok. */
#include "bench/bench.h"

#include <inttypes.h>

void mgs_flag_counts_add(mgs_flag_counts *flag_counts, const int32_t *status, int64_t count, int n) {
    int32_t any = 0;
    for (int64_t i = 0; i < count; i++)
        any |= status[i];
    for (int64_t i = 0; any && i < count; i++) {
        if (status[i] > 0 && status[i] <= n) {
            flag_counts->singular++;
        } else if (!mgs_status_is_solved(status[i]) && flag_counts->wrong++ == 0) {
            flag_counts->first_wrong = flag_counts->systems + i;
            flag_counts->first_wrong_status = status[i];
        }
    }
    flag_counts->systems += count;
}

mgs_code mgs_flag_counts_judge(const mgs_flag_counts *flag_counts, mgs_error *error) {
    if (flag_counts->wrong)
        return mgs_error_set(
            error, MGS_FAILED, "%" PRId64 " systems are wrong; system %" PRId64 " has status %d%s",
            flag_counts->wrong, flag_counts->first_wrong, flag_counts->first_wrong_status,
            flag_counts->first_wrong_status == MGS_STATUS_INACCURATE ? " (a large residual)" : "");
    /* In single precision a few random matrices in ten million are singular. */
    if (flag_counts->singular > (flag_counts->systems >= 100) + flag_counts->systems / 100000)
        return mgs_error_set(error, MGS_FAILED,
                             "%" PRId64 " of %" PRId64 " random systems were called singular",
                             flag_counts->singular, flag_counts->systems);
    return MGS_OK;
}

void mgs_bench_fail(mgs_bench_result *result, const mgs_error *error) {
    if (!result->failure[0])
        snprintf(result->failure, sizeof result->failure, "%.*s", (int)sizeof result->failure - 1,
                 error->message);
}
