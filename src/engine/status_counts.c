#include "engine/status_counts.h"

mgs_status_counts mgs_status_counts_of(mgs_range range, const int32_t *status, double worst_residual) {
    mgs_status_counts status_counts = {.solved = range.count, .worst_residual = worst_residual};
    int32_t any_flagged = 0;
    for (int64_t i = 0; i < range.count; i++) /* this loop vectorises, and is usually the only one */
        any_flagged |= status[i];
    if (!any_flagged)
        return status_counts;

    for (int64_t i = range.count - 1; i >= 0; i--) {
        status_counts.singular += status[i] > 0;
        status_counts.nonfinite += status[i] == MGS_STATUS_NONFINITE;
        status_counts.inaccurate += status[i] == MGS_STATUS_INACCURATE;
        status_counts.nearly_singular += status[i] == MGS_STATUS_NEARLY_SINGULAR;
        if (!mgs_status_is_solved(status[i]))
            status_counts.first_flagged = range.first + i;
    }
    status_counts.solved -= mgs_status_counts_flagged(&status_counts);
    return status_counts;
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
