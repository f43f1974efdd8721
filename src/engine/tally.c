#include "engine/tally.h"

mgs_tally mgs_tally_of(mgs_range range, const int32_t *status, double worst_residual) {
    mgs_tally tally = {.solved = range.count, .worst_residual = worst_residual};
    int32_t any_flagged = 0;
    for (int64_t i = 0; i < range.count; i++) /* this loop vectorises, and is usually the only one */
        any_flagged |= status[i];
    if (!any_flagged)
        return tally;

    for (int64_t i = range.count - 1; i >= 0; i--) {
        tally.singular += status[i] > 0;
        tally.nonfinite += status[i] == MGS_STATUS_NONFINITE;
        tally.inaccurate += status[i] == MGS_STATUS_INACCURATE;
        tally.nearly_singular += status[i] == MGS_STATUS_NEARLY_SINGULAR;
        if (!mgs_status_is_solved(status[i]))
            tally.first_flagged = range.first + i;
    }
    tally.solved -= mgs_tally_flagged(&tally);
    return tally;
}

void mgs_tally_add(mgs_tally *total, const mgs_tally *part) {
    if (mgs_tally_flagged(part) && (!mgs_tally_flagged(total) || part->first_flagged < total->first_flagged))
        total->first_flagged = part->first_flagged;
    if (part->worst_residual > total->worst_residual)
        total->worst_residual = part->worst_residual;
    total->solved += part->solved;
    total->singular += part->singular;
    total->nonfinite += part->nonfinite;
    total->inaccurate += part->inaccurate;
    total->nearly_singular += part->nearly_singular;
}
