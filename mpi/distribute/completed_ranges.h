/* Systems that have ended, and what became of them. Not thread-safe. */
#ifndef MGS_MPI_DISTRIBUTE_COMPLETED_RANGES_H
#define MGS_MPI_DISTRIBUTE_COMPLETED_RANGES_H

#include "engine/status_counts.h"
#include "io/ranges.h"
#include "io/receipt.h"

/* Zeroed, it is empty. */
typedef struct mgs_completed_ranges {
    mgs_ranges ranges;
    mgs_status_counts status_counts;
    mgs_receipts receipts; /* for all of `ranges`, if the batch is hashed */
} mgs_completed_ranges;

/* After a failure `completed` is as it was. */
static inline mgs_code mgs_completed_ranges_add(mgs_completed_ranges *completed, mgs_range range,
                                                const mgs_status_counts *status_counts,
                                                const mgs_receipt *receipts, int count, mgs_error *error) {
    MGS_TRY(mgs_receipts_reserve(&completed->receipts, count, error));
    MGS_TRY(mgs_ranges_add(&completed->ranges, range, error));
    mgs_status_counts_add(&completed->status_counts, status_counts);
    return mgs_receipts_add(&completed->receipts, receipts, count, error);
}

static inline void mgs_completed_ranges_free(mgs_completed_ranges *completed) {
    mgs_ranges_free(&completed->ranges);
    mgs_receipts_free(&completed->receipts);
}

#endif
