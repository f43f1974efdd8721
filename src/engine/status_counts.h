/* What became of a set of systems. */
#ifndef MGS_ENGINE_STATUS_COUNTS_H
#define MGS_ENGINE_STATUS_COUNTS_H

#include "io/flow.h"

/* Plain data, and part of the journal's format. Zeroed, it counts no systems. */
typedef struct mgs_status_counts {
    int64_t solved, singular, nonfinite, inaccurate;
    int64_t first_flagged;   /* meaningful if any is flagged */
    double worst_residual;   /* never NaN */
    int64_t nearly_singular; /* among the solved */
} mgs_status_counts;

static inline int64_t mgs_status_counts_flagged(const mgs_status_counts *counts) {
    return counts->singular + counts->nonfinite + counts->inaccurate;
}

static inline int64_t mgs_status_counts_systems(const mgs_status_counts *counts) {
    return counts->solved + mgs_status_counts_flagged(counts);
}

mgs_status_counts mgs_status_counts_of(mgs_range range, const int32_t *status, double worst_residual);

void mgs_status_counts_add(mgs_status_counts *total, const mgs_status_counts *part);

#endif
