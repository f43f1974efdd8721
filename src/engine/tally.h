/* What became of a set of systems. */
#ifndef MGS_ENGINE_TALLY_H
#define MGS_ENGINE_TALLY_H

#include "io/flow.h"

/* Plain data. Zeroed, it counts no systems. */
typedef struct mgs_tally {
    int64_t solved, singular, nonfinite, inaccurate;
    int64_t nearly_singular; /* among the solved */
    int64_t first_flagged;   /* meaningful if any is flagged */
    double worst_residual;   /* never NaN */
} mgs_tally;

static inline int64_t mgs_tally_flagged(const mgs_tally *tally) {
    return tally->singular + tally->nonfinite + tally->inaccurate;
}

static inline int64_t mgs_tally_systems(const mgs_tally *tally) {
    return tally->solved + mgs_tally_flagged(tally);
}

mgs_tally mgs_tally_of(mgs_range range, const int32_t *status, double worst_residual);

void mgs_tally_add(mgs_tally *total, const mgs_tally *part);

#endif
