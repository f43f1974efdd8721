#include "engine/status_counts.h"

mgs_status_counts mgs_status_counts_of(mgs_range range, const int32_t *status, double worst_residual) {
    mgs_status_counts counts = {.solved = range.count, .worst_residual = worst_residual};
    int32_t any_flagged = 0;
    for (int64_t i = 0; i < range.count; i++) /* this loop vectorises, and is usually the only one */
        any_flagged |= status[i];
    if (!any_flagged)
        return counts;

    for (int64_t i = range.count - 1; i >= 0; i--) {
        counts.singular += status[i] > 0;
        counts.nonfinite += status[i] == MGS_STATUS_NONFINITE;
        counts.inaccurate += status[i] == MGS_STATUS_INACCURATE;
        counts.nearly_singular += status[i] == MGS_STATUS_NEARLY_SINGULAR;
        if (!mgs_status_is_solved(status[i]))
            counts.first_flagged = range.first + i;
    }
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
