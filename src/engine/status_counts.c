#include "engine/status_counts.h"

#include "base/sizes.h"

enum { RUN = 256 }; /* statuses that are passed over together if all are zero */

static void count_run(mgs_status_counts *counts, int64_t first, const int32_t *status, int64_t length) {
    int32_t any = 0;
    for (int64_t i = 0; i < length; i++) /* this loop vectorises, and is usually the only one */
        any |= status[i];
    for (int64_t i = 0; any && i < length; i++) {
        if (status[i] == MGS_STATUS_SOLVED)
            continue;
        if (!mgs_status_is_solved(status[i]) && !mgs_status_counts_flagged(counts))
            counts->first_flagged = first + i;
        counts->singular += status[i] > 0;
        counts->nonfinite += status[i] == MGS_STATUS_NONFINITE;
        counts->inaccurate += status[i] == MGS_STATUS_INACCURATE;
        counts->nearly_singular += status[i] == MGS_STATUS_NEARLY_SINGULAR;
    }
}

mgs_status_counts mgs_status_counts_of(mgs_range range, const int32_t *status, double worst_residual) {
    mgs_status_counts counts = {.solved = range.count, .worst_residual = worst_residual};
    for (int64_t at = 0; at < range.count; at += RUN)
        count_run(&counts, range.first + at, status + at, mgs_min(RUN, range.count - at));
    counts.solved -= mgs_status_counts_flagged(&counts);
    return counts;
}

void mgs_status_counts_add(mgs_status_counts *total, const mgs_status_counts *part) {
    if (mgs_status_counts_flagged(part) &&
        (!mgs_status_counts_flagged(total) || part->first_flagged < total->first_flagged))
        total->first_flagged = part->first_flagged;
    if (part->worst_residual > total->worst_residual)
        total->worst_residual = part->worst_residual;
    total->solved += part->solved;
    total->singular += part->singular;
    total->nonfinite += part->nonfinite;
    total->inaccurate += part->inaccurate;
    total->nearly_singular += part->nearly_singular;
}
